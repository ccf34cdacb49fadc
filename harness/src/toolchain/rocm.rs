//! Finds ROCm and its version.

use std::fs;
use std::path::{Path, PathBuf};

use super::Version;

const USUAL_ROOT: &str = "/opt/rocm";
/// These are installed in ROCm's `bin` folder.
const PROGRAMS: [&str; 3] = ["rocprofv3", "hipcc", "rocminfo"];
const VERSION_HEADERS: [&str; 2] = ["include/rocm-core/rocm_version.h", "include/rocm_version.h"];

/// Returns `ROCM_PATH`, or else `/opt/rocm`, or else the prefix of the ROCm programs on `PATH`.
pub fn root() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("ROCM_PATH")
        && !path.is_empty()
    {
        return Some(path.into());
    }
    if Path::new(USUAL_ROOT).is_dir() {
        return Some(USUAL_ROOT.into());
    }
    PROGRAMS.into_iter().find_map(prefix_of)
}

/// Returns `ROCM_ASAN_PATH`, a separate installation in which all libraries may be instrumented.
pub fn asan_root() -> Option<PathBuf> {
    let path = std::env::var_os("ROCM_ASAN_PATH").filter(|path| !path.is_empty());
    path.map(PathBuf::from)
}

/// Returns a root even where there is no ROCm, for a path that must be spelt out.
pub fn root_or_usual() -> PathBuf {
    root().unwrap_or_else(|| USUAL_ROOT.into())
}

/// Returns the installed ROCm's version, from its version file or else from a header.
pub fn version() -> Option<Version> {
    let root = root()?;
    if let Ok(text) = fs::read_to_string(root.join(".info/version"))
        && let Ok(version) = text.parse()
    {
        return Some(version);
    }
    VERSION_HEADERS
        .into_iter()
        .filter_map(|header| fs::read_to_string(root.join(header)).ok())
        .find_map(|text| version_in_header(&text))
}

/// Returns the folder above the one in which a program on `PATH` really lies.
fn prefix_of(program: &str) -> Option<PathBuf> {
    let path = which::which(program).ok()?.canonicalize().ok()?;
    Some(path.parent()?.parent()?.to_owned())
}

fn version_in_header(header: &str) -> Option<Version> {
    let major = definition(header, "ROCM_VERSION_MAJOR")?;
    let minor = definition(header, "ROCM_VERSION_MINOR")?;
    let patch = definition(header, "ROCM_VERSION_PATCH")?;
    format!("{major}.{minor}.{patch}").parse().ok()
}

/// Returns what a C header defines a macro as.
fn definition<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    header
        .lines()
        .filter_map(|line| line.trim().strip_prefix("#define "))
        .find_map(|definition| definition.strip_prefix(name))
        .map(str::trim)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};

    use super::*;

    const PARTS: [&str; 3] = ["MAJOR", "MINOR", "PATCH"];
    const OTHER_LINES: &[&str] = &[
        "",
        "#define ROCM_VERSION_H_",
        "// #define ROCM_VERSION_MAJOR 9",
        "#define ROCM_BUILD_INFO \"1.2.3\"",
    ];

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_header_gives_its_version_only_if_it_has_every_part(
            numbers: [u32; 3],
            kept in subsequence(vec![0_usize, 1, 2], 2..=3).prop_shuffle(),
            gap in "[ \t]{1,3}",
            end in " ?\r?\n",
            other in select(OTHER_LINES),
        ) {
            let mut header = String::new();
            for &index in &kept {
                let definition = format!("ROCM_VERSION_{}{gap}{}", PARTS[index], numbers[index]);
                header += &format!("{other}{end}{gap}#define {definition}{end}");
            }
            let version = version_in_header(&header).map(|version| version.to_string());
            let [major, minor, patch] = numbers;
            if kept.len() == PARTS.len() {
                prop_assert_eq!(version, Some(format!("{major}.{minor}.{patch}")));
            } else {
                prop_assert_eq!(version, None);
            }
        }
    }
}
