//! AMD GPUs: which there are, which this job may use, and which each test gets.

pub mod device_asan;
mod discovery;
pub mod hip_log;
pub mod hsa;
mod topology;
pub mod visibility;

use serde::{Deserialize, Serialize};

pub use discovery::{Discovery, discover};

// One GPU, as reports show it. Doc comments here become part of the report's schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Gpu {
    /// What `ROCR_VISIBLE_DEVICES` calls it.
    pub index: usize,
    /// Such as `gfx90a`.
    pub target: String,
    /// `GPU-` and 16 hex digits, where the hardware has one.
    pub uuid: Option<String>,
}

/// Where a GPU sits on the PCI bus, which both the kernel and HSA tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PciAddress {
    domain: u64,
    /// The bus, the device and the function, in one number.
    location: u64,
}

impl Gpu {
    /// Returns whether the GPU has one of the `wanted` targets, each of which may end in `*`. If
    /// none is wanted, any GPU fits.
    pub fn fits(&self, wanted: &[String]) -> bool {
        wanted.is_empty() || wanted.iter().any(|pattern| self.has_target(pattern))
    }

    fn has_target(&self, pattern: &str) -> bool {
        match pattern.strip_suffix('*') {
            Some(start) => self.target.starts_with(start),
            None => self.target == pattern,
        }
    }
}
