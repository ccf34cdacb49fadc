//! What is installed on this machine: compilers, ROCm, and the programs that a test merely uses.

mod compiler;
pub mod programs;
pub mod rocm;
mod version;

pub use compiler::{Compiler, Family, Linkage, Toolchain};
pub use version::{Version, VersionRange};
