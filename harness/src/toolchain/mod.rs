//! What is installed on this machine: compilers, ROCm, and the programs that a test merely uses.

pub mod amdclang;
mod compiler;
mod flags;
pub mod programs;
pub mod rocm;
mod version;

pub use compiler::{Compiler, CompilerError, Family};
pub use flags::{LinkError, Linkage, Linked, Toolchain};
pub use version::{Version, VersionRange};
