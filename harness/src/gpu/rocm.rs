//! Finds ROCm and its version.

use std::fs;
use std::path::PathBuf;

use crate::suppressions::Version;

/// `ROCM_PATH`, else `/opt/rocm`, else the prefix of the ROCm programs on `PATH`.
pub fn root() -> Option<PathBuf> {
    let named = std::env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let prefix_of = |program| Some(which::which(program).ok()?.canonicalize().ok()?.parent()?.parent()?.to_owned());
    named
        .or_else(|| Some(PathBuf::from("/opt/rocm")).filter(|path| path.is_dir()))
        .or_else(|| ["rocprofv3", "hipcc", "rocminfo"].into_iter().find_map(prefix_of))
}

pub fn version() -> Option<Version> {
    let root = root()?;
    let read = |path: &str| fs::read_to_string(root.join(path)).ok();
    let from_header = |header: String| {
        let part = |name: &str| {
            header
                .lines()
                .find_map(|line| line.trim().strip_prefix("#define ROCM_VERSION_")?.strip_prefix(name))
                .map(str::trim)
        };
        format!("{}.{}.{}", part("MAJOR")?, part("MINOR")?, part("PATCH")?).parse().ok()
    };
    let headers = ["include/rocm-core/rocm_version.h", "include/rocm_version.h"];
    read(".info/version")
        .and_then(|text| text.parse().ok())
        .or_else(|| headers.into_iter().filter_map(read).find_map(from_header))
}
