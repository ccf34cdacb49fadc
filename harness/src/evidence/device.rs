//! What the files that a test loaded say about its code for the GPU.

use super::{Image, Launched};

#[derive(Debug, Default)]
pub struct DeviceEvidence {
    /// True if some module may hold device code for a target on which ASan can check.
    pub may_have_xnack_code: bool,
}

impl DeviceEvidence {
    pub fn of(launched: &Launched<'_>, images: &[Image]) -> Self {
        let modules = images.iter().flat_map(|image| &image.instrumented);
        let mut binaries = modules.filter_map(|module| launched.binaries.get(&module.path));
        Self {
            may_have_xnack_code: binaries.any(|binary| binary.may_have_xnack_code),
        }
    }
}
