//! Finds ROCm and its version.

use std::fs;
use std::path::PathBuf;

use super::Version;

const USUAL_ROOT: &str = "/opt/rocm";

/// `ROCM_PATH`, else `/opt/rocm`, else the prefix of the ROCm programs on `PATH`.
pub fn root() -> Option<PathBuf> {
    let named = std::env::var_os("ROCM_PATH")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let prefix_of = |program| {
        Some(
            which::which(program)
                .ok()?
                .canonicalize()
                .ok()?
                .parent()?
                .parent()?
                .to_owned(),
        )
    };
    named
        .or_else(|| Some(PathBuf::from(USUAL_ROOT)).filter(|path| path.is_dir()))
        .or_else(|| {
            ["rocprofv3", "hipcc", "rocminfo"]
                .into_iter()
                .find_map(prefix_of)
        })
}

/// For a path that must be spelt out even where there is no ROCm.
pub fn root_or_usual() -> PathBuf {
    root().unwrap_or_else(|| USUAL_ROOT.into())
}

pub fn version() -> Option<Version> {
    let root = root()?;
    let read = |path: &str| fs::read_to_string(root.join(path)).ok();
    let headers = ["include/rocm-core/rocm_version.h", "include/rocm_version.h"];
    read(".info/version")
        .and_then(|text| text.parse().ok())
        .or_else(|| {
            headers
                .into_iter()
                .filter_map(read)
                .find_map(|header| version_in_header(&header))
        })
}

fn version_in_header(header: &str) -> Option<Version> {
    let part = |name: &str| {
        header
            .lines()
            .find_map(|line| {
                line.trim()
                    .strip_prefix("#define ROCM_VERSION_")?
                    .strip_prefix(name)
            })
            .map(str::trim)
    };
    format!("{}.{}.{}", part("MAJOR")?, part("MINOR")?, part("PATCH")?)
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PARTS: [&str; 3] = ["MAJOR", "MINOR", "PATCH"];

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_header_gives_its_version_only_if_it_has_every_part(
            numbers: [u32; 3],
            kept in prop::sample::subsequence(vec![0, 1, 2], 2..=3).prop_shuffle(),
            gap in "[ \t]{1,3}",
            end in " ?\r?\n",
            other in "|#define ROCM_VERSION_H_|// #define ROCM_VERSION_MAJOR 9|#define ROCM_BUILD_INFO \"1.2.3\"",
        ) {
            let define = |&at: &usize| format!("{other}{end}{gap}#define ROCM_VERSION_{}{gap}{}{end}", PARTS[at], numbers[at]);
            let [major, minor, patch] = numbers;
            let expected = (kept.len() == 3).then(|| format!("{major}.{minor}.{patch}").parse().unwrap());
            prop_assert_eq!(version_in_header(&kept.iter().map(define).collect::<String>()), expected);
        }
    }
}
