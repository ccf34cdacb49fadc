//! Compiles a suite's workloads with the chosen sanitizer's flags, through a cache.
//!
//! `builder` decides whether a build must run, `steps` words and runs its commands, `headers` finds
//! out what they read, and `cache` keeps the product.

mod builder;
mod cache;
mod error;
mod headers;
mod steps;

pub use builder::Builder;
pub use error::BuildError;
