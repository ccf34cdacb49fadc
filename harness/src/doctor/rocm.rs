//! ROCm and the GPUs. Their absence is no fault: harness works without them.

use super::check::Check;
use crate::gpu;
use crate::text;
use crate::toolchain::rocm;

pub fn installation() -> Check {
    const SUBJECT: &str = "ROCm";
    let Some(root) = rocm::root() else {
        return Check::note(SUBJECT, "not found; if it is installed, set ROCM_PATH");
    };
    let shown = root.display();
    match rocm::version() {
        Some(version) => Check::fine(SUBJECT, format!("{version} in {shown}")),
        None if root.is_dir() => Check::note(
            SUBJECT,
            format!("in {shown}, of unknown version: `rocm=` rules need --rocm-version"),
        ),
        None => Check::problem(
            SUBJECT,
            format!("{shown} is not a folder"),
            "correct or unset ROCM_PATH",
        ),
    }
}

/// Nothing without ROCm.
pub fn amdclang() -> Option<Check> {
    const SUBJECT: &str = "amdclang";
    let root = rocm::root()?;
    Some(match gpu::device_asan::runtime(&root) {
        Some(runtime) => Check::fine(SUBJECT, format!("ASan runtime: {}", runtime.display())),
        None => Check::note(
            SUBJECT,
            "no shared ASan runtime; for device ASan, install ROCm's own LLVM or set ROCM_PATH",
        ),
    })
}

pub fn gpus() -> Check {
    const SUBJECT: &str = "GPUs";
    let discovery = gpu::discover();
    let found = match discovery.gpus.len() {
        0 => "none, so tests that need one are skipped".into(),
        count => format!(
            "{count}: {}",
            text::listing(discovery.gpus.iter().map(|gpu| &gpu.target), 16)
        ),
    };
    let is_fine = !discovery.gpus.is_empty() && discovery.remarks.is_empty();
    let seen = [vec![found], discovery.remarks].concat().join("; ");
    if is_fine {
        Check::fine(SUBJECT, seen)
    } else {
        Check::note(SUBJECT, seen)
    }
}
