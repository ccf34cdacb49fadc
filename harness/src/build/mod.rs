//! Compiles a suite's workloads with the chosen sanitizer's flags, through a cache.

mod builder;
mod cache;
mod toolchain;

pub use builder::Builder;
pub use toolchain::{Compiler, Family, Linkage, Toolchain};
