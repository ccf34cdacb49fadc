//! The files that a running process has mapped.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;

use indexmap::IndexSet;
use nix::unistd::Pid;

/// The programs and libraries of a process. One that has ended has none.
pub fn mapped_code(pid: Pid) -> Vec<OsString> {
    // procfs refuses the whole file if one path in it is not UTF-8.
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let paths: IndexSet<&OsStr> = maps
        .split(|&byte| byte == b'\n')
        .filter_map(path_of_code)
        .collect();
    paths.into_iter().map(OsString::from).collect()
}

/// A file that is merely being read is mapped too, but not for execution.
fn path_of_code(line: &[u8]) -> Option<&OsStr> {
    let permissions = line.split(|&byte| byte == b' ').nth(1)?;
    let start = line.iter().position(|&byte| byte == b'/')?;
    permissions
        .contains(&b'x')
        .then(|| OsStr::from_bytes(&line[start..]))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "1000-2000 r-xp 00001000 fe:01 7    /a b/tool.so",
        Some("/a b/tool.so")
    )]
    #[case("1000-2000 r--p 00000000 fe:01 7    /x/tool.so", None)]
    #[case("1000-2000 r-xp 00000000 00:00 0    [vdso]", None)]
    #[case("", None)]
    fn only_files_that_can_run_count(#[case] line: &str, #[case] path: Option<&str>) {
        assert_eq!(path_of_code(line.as_bytes()), path.map(OsStr::new));
    }
}
