//! What is amiss with the GPUs, or with the code for them.

use super::row::{CauseInfo, skipped, unchecked};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum DeviceCause {
    TooFewGpus {
        needed: String,
        available: Vec<String>,
    },
    NoDeviceCode,
}

impl DeviceCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::TooFewGpus { needed, available } => skipped(
                "too-few-gpus",
                format!("needs {needed}, and {}", gpus_at_hand(available)),
            ),
            Self::NoDeviceCode => unchecked(
                "no-device-code",
                "no instrumented module has device code for an xnack+ target, so nothing was \
                   checked on the GPU",
                "build with -fsanitize=address -shared-libsan and an --offload-arch that ends in \
                   :xnack+",
            ),
        }
    }
}

fn gpus_at_hand(targets: &[String]) -> String {
    if targets.is_empty() {
        "there is none".into()
    } else {
        format!("this job has {}", text::listing(targets, 8))
    }
}

#[cfg(test)]
super::manual::examples! {
    DeviceCause;
    too_few_gpus: Skipped, TooFewGpus { needed: "NEEDED".into(), available: Vec::new() };
    no_device_code: Unchecked, NoDeviceCode;
}
