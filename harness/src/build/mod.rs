//! Compiles a suite's workloads with the chosen sanitizer's flags, through a cache.

mod builder;
mod cache;

pub use builder::Builder;
