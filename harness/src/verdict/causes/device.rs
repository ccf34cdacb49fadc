//! What is amiss with the GPUs, or with the code for them.

use super::row::{CauseInfo, or_allow, skipped, unchecked};
use crate::text;

const MAX_NAME_CHARACTERS: usize = 200;
const BUILD_CURE: &str = "build with -fsanitize=address -shared-libsan and an --offload-arch for \
    this GPU that ends in :xnack+";

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum DeviceCause {
    TooFewGpus {
        needed: String,
        available: Vec<String>,
    },
    NoDeviceCode {
        target: String,
    },
    DeviceCodeNotInstrumented {
        file: String,
        target: String,
        kernel: String,
    },
    DeviceCodeUnreadable {
        file: String,
        reason: String,
    },
    HipNotInstrumented {
        library: String,
    },
    XnackOff,
    UnknownKernelRan {
        kernel: String,
    },
    NoKernelRan,
}

impl DeviceCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::TooFewGpus { needed, available } => skipped(
                "too-few-gpus",
                format!("needs {needed}, and {}", gpus_at_hand(available)),
            ),
            Self::NoDeviceCode { target } => unchecked(
                "no-device-code",
                format!(
                    "no loaded file has a kernel with ASan's checks for {target}, so nothing was \
                     checked on the GPU"
                ),
                BUILD_CURE,
            ),
            Self::DeviceCodeNotInstrumented {
                file,
                target,
                kernel,
            } => unchecked(
                "device-code-not-instrumented",
                format!(
                    "{file} has code for {target} without ASan's checks, such as the kernel `{}`",
                    text::one_line(kernel, MAX_NAME_CHARACTERS)
                ),
                or_allow(
                    &format!("{BUILD_CURE}, without -fno-gpu-sanitize or -Xarch_host"),
                    file,
                ),
            ),
            Self::DeviceCodeUnreadable { file, reason } => unchecked(
                "device-code-unreadable",
                format!("the device code of {file} cannot be read: {reason}"),
                or_allow("rebuild or reinstall it, with code for this very GPU", file),
            ),
            Self::HipNotInstrumented { library } => unchecked(
                "hip-not-instrumented",
                format!("{library} was built without ASan, so it cannot pass on a kernel's report"),
                "install ROCm's ASan libraries, or name them in ROCM_ASAN_PATH; if an RPATH leads \
                 to another HIP, as PyTorch's does, put the instrumented one in the test's \
                 LD_PRELOAD",
            ),
            Self::XnackOff => unchecked(
                "xnack-off",
                "the test turns HSA_XNACK off, and without it HIP loads no instrumented kernel",
                "remove HSA_XNACK from the test's `env`",
            ),
            Self::UnknownKernelRan { kernel } => {
                let kernel = text::one_line(kernel, MAX_NAME_CHARACTERS);
                unchecked(
                    "unknown-kernel-ran",
                    format!(
                        "HIP dispatched the kernel `{kernel}`, which is in no loaded file, so \
                         nothing shows that it has checks"
                    ),
                    or_allow(
                        "link it into the program, in place of hipModuleLoad or hiprtc",
                        &kernel,
                    ),
                )
            }
            Self::NoKernelRan => unchecked(
                "no-kernel-ran",
                "HIP's log shows no dispatch of a kernel that has ASan's checks",
                "have the test launch one, or drop `device_asan`; if it does launch one, set \
                 AMD_LOG_LEVEL in its `env`, and harness does without the log",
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
    no_device_code: Unchecked, NoDeviceCode { target: "TARGET".into() };
    device_code_not_instrumented: Unchecked,
        DeviceCodeNotInstrumented { file: "FILE".into(), target: "TARGET".into(), kernel: "KERNEL".into() };
    device_code_unreadable: Unchecked, DeviceCodeUnreadable { file: "FILE".into(), reason: "REASON".into() };
    hip_not_instrumented: Unchecked, HipNotInstrumented { library: "LIBRARY".into() };
    xnack_off: Unchecked, XnackOff;
    unknown_kernel_ran: Unchecked, UnknownKernelRan { kernel: "KERNEL".into() };
    no_kernel_ran: Unchecked, NoKernelRan;
}
