//! The ROCm installation.

pub mod rocm;
