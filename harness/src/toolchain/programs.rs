//! Tells the programs that a test is about from those that it merely uses.
//!
//! A runtime preloaded into a shell or into `sort` reports their leaks, and crashes Perl. The
//! probe applies the same lists (probe/settings.c).

use crate::text;

pub const SYSTEM_FOLDERS: &[&str] = &[
    "/bin/",
    "/sbin/",
    "/lib/",
    "/lib64/",
    "/usr/bin/",
    "/usr/sbin/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/libexec/",
];
pub const INTERPRETERS: &[&str] = &[
    "python",
    "pypy",
    "platform-python",
    "perl",
    "ruby",
    "tclsh",
    "lua",
    "node",
    "java",
];

/// They start the program that matters, wherever they are installed.
#[rustfmt::skip]
const LAUNCHERS: &[&str] = &[
    "sh", "bash", "dash", "ash", "ksh", "zsh", "csh", "tcsh", "fish", "busybox", "env", "timeout", "nice", "nohup", "time",
    "setsid", "setarch", "stdbuf", "taskset", "numactl", "xargs", "flock", "strace", "ltrace", "gdb", "rocgdb", "make",
    "gmake", "ninja", "cmake", "ctest", "mpirun", "mpiexec", "mpiexec.hydra", "hydra_pmi_proxy", "orterun", "orted",
    "prterun", "prte", "prted", "srun", "uv",
];
/// What scripts call, for systems that keep them outside the usual folders.
#[rustfmt::skip]
const TOOLS: &[&str] = &[
    "coreutils", "cat", "cp", "mv", "rm", "ln", "ls", "mkdir", "mktemp", "touch", "chmod", "echo", "printf", "true",
    "false", "sleep", "kill", "seq", "sort", "uniq", "head", "tail", "tee", "cut", "tr", "wc", "date", "dirname",
    "basename", "readlink", "realpath", "uname", "expr", "grep", "sed", "awk", "gawk", "find", "diff", "cmp", "tar",
    "gzip", "xz", "jq", "git", "sqlite", "cc", "c++", "gcc", "g++", "cc1", "cc1plus", "collect", "as", "ld", "lld", "clang",
    "clang++", "amdclang", "amdclang++", "amdllvm", "hipcc", "clang-offload-bundler",
];

pub fn utilities() -> impl Iterator<Item = &'static str> {
    LAUNCHERS.iter().chain(TOOLS).copied()
}

/// The name may be followed by a version: `python3.12`, `clang-19`. It counts only for an installed
/// program, since a test's own may well be called `timeout` or `sort2`.
fn is_named<'a>(path: &str, mut names: impl Iterator<Item = &'a str>) -> bool {
    let is_version = |rest: &str| {
        rest.strip_prefix('-')
            .unwrap_or(rest)
            .chars()
            .next()
            .is_none_or(|first| first.is_ascii_digit())
    };
    let is_installed = !path.contains('/') || path.contains("/bin/") || path.contains("/libexec/");
    is_installed
        && names.any(|name| {
            text::base_name(path)
                .strip_prefix(name)
                .is_some_and(is_version)
        })
}

pub fn is_interpreter(path: &str) -> bool {
    is_named(path, INTERPRETERS.iter().copied())
}

pub fn is_launcher(path: &str) -> bool {
    is_interpreter(path) || is_named(path, LAUNCHERS.iter().copied())
}

pub fn is_in_system_folder(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

pub fn is_utility(path: &str) -> bool {
    is_interpreter(path) || is_in_system_folder(path) || is_named(path, utilities())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_where_programs_are_installed() {
        let paths = [
            "/opt/conda/bin/python3.12",
            "/nix/x/bin/sort",
            "/usr/bin/rocminfo",
            "/build/sort2",
            "/build/bin/python-ext",
        ];
        assert_eq!(paths.map(is_utility), [true, true, true, false, false]);
    }
}
