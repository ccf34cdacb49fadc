//! Checks ROCm and the GPUs. Their absence is only noted, because harness works without them.

use super::check::Check;
use crate::gpu;
use crate::sanitizer::Sanitizer;
use crate::text;
use crate::toolchain::{amdclang, rocm};

const MAX_LISTED_GPUS: usize = 16;

/// Says where ROCm is installed, and in which version.
pub fn installation() -> Check {
    const SUBJECT: &str = "ROCm";
    let Some(root) = rocm::root() else {
        return Check::note(SUBJECT, "not found; if it is installed, set ROCM_PATH");
    };
    let folder = root.display();
    if let Some(version) = rocm::version() {
        return Check::fine(SUBJECT, format!("{version} in {folder}"));
    }
    if !root.is_dir() {
        let seen = format!("{folder} is not a folder");
        return Check::problem(SUBJECT, seen, "correct or unset ROCM_PATH");
    }
    let seen = format!("in {folder}, of unknown version: `rocm=` rules need --rocm-version");
    Check::note(SUBJECT, seen)
}

/// Looks for the runtime that device-side ASan needs. Without ROCm there is nothing to check.
pub fn amdclang() -> Option<Check> {
    const SUBJECT: &str = "amdclang";
    rocm::root()?;
    let check = match amdclang::runtime(Sanitizer::Asan, None) {
        Some(runtime) => Check::fine(SUBJECT, format!("ASan runtime: {}", runtime.display())),
        None => Check::note(
            SUBJECT,
            "no shared ASan runtime; for device ASan, install ROCm's own LLVM or set ROCM_PATH",
        ),
    };
    Some(check)
}

/// Lists the GPUs that tests can use, with whatever was noticed in looking for them.
pub fn gpus() -> Check {
    const SUBJECT: &str = "GPUs";
    let discovery = gpu::discover();
    let mut seen = if discovery.gpus.is_empty() && !discovery.lost.is_empty() {
        String::from("none usable, so a run with tests that need one is incomplete")
    } else if discovery.gpus.is_empty() {
        String::from("none, so tests that need one are skipped")
    } else {
        let targets = discovery.gpus.iter().map(|gpu| &gpu.target);
        let listed = text::listing(targets, MAX_LISTED_GPUS);
        format!("{}: {listed}", discovery.gpus.len())
    };
    for remark in &discovery.remarks {
        seen += &format!("; {remark}");
    }
    if discovery.gpus.is_empty() || !discovery.remarks.is_empty() {
        Check::note(SUBJECT, seen)
    } else {
        Check::fine(SUBJECT, seen)
    }
}
