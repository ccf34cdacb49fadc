//! Tells the programs that a test is about from the utilities that it merely uses.
//!
//! A runtime preloaded into a shell or into `sort` reports their leaks, and it crashes Perl. The
//! probe is given the same lists, and has its own copy of the rule for version suffixes.

use crate::text;

/// Every program in one of these folders is a utility.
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

/// These run a script, which may load the library that a test is about.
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

/// These start the program that matters, wherever they are installed.
const LAUNCHERS: &[&str] = &[
    "sh",
    "bash",
    "dash",
    "ash",
    "ksh",
    "zsh",
    "csh",
    "tcsh",
    "fish",
    "busybox",
    "env",
    "timeout",
    "nice",
    "nohup",
    "time",
    "setsid",
    "setarch",
    "stdbuf",
    "taskset",
    "numactl",
    "xargs",
    "flock",
    "strace",
    "ltrace",
    "gdb",
    "rocgdb",
    "make",
    "gmake",
    "ninja",
    "cmake",
    "ctest",
    "mpirun",
    "mpiexec",
    "mpiexec.hydra",
    "hydra_pmi_proxy",
    "orterun",
    "orted",
    "prterun",
    "prte",
    "prted",
    "srun",
    "uv",
];

/// Scripts call these. They are listed for systems that keep them outside the usual folders.
const TOOLS: &[&str] = &[
    "coreutils",
    "cat",
    "cp",
    "mv",
    "rm",
    "ln",
    "ls",
    "mkdir",
    "mktemp",
    "touch",
    "chmod",
    "echo",
    "printf",
    "true",
    "false",
    "sleep",
    "kill",
    "seq",
    "sort",
    "uniq",
    "head",
    "tail",
    "tee",
    "cut",
    "tr",
    "wc",
    "date",
    "dirname",
    "basename",
    "readlink",
    "realpath",
    "uname",
    "expr",
    "grep",
    "sed",
    "awk",
    "gawk",
    "find",
    "diff",
    "cmp",
    "tar",
    "gzip",
    "xz",
    "jq",
    "git",
    "sqlite",
    "cc",
    "c++",
    "gcc",
    "g++",
    "cc1",
    "cc1plus",
    "collect",
    "as",
    "ld",
    "lld",
    "clang",
    "clang++",
    "amdclang",
    "amdclang++",
    "amdllvm",
    "hipcc",
    "clang-offload-bundler",
];

/// What may follow a dotted version: Python's marks for its kinds of build, and the platform that
/// Debian adds to Perl's name.
const BUILD_TAGS: &[&str] = &["d", "m", "t", "dm", "td", "-x86_64-linux-gnu"];

/// Lists the names of the utilities other than interpreters.
pub fn utilities() -> impl Iterator<Item = &'static str> {
    LAUNCHERS.iter().chain(TOOLS).copied()
}

pub fn is_interpreter(path: &str) -> bool {
    is_installed_as(path, INTERPRETERS)
}

/// Returns whether the program's purpose is to run another program or a script.
pub fn is_launcher(path: &str) -> bool {
    is_interpreter(path) || is_installed_as(path, LAUNCHERS)
}

pub fn is_in_system_folder(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Returns whether a test merely uses this program, so that no sanitizer needs to check it.
pub fn is_utility(path: &str) -> bool {
    is_launcher(path) || is_in_system_folder(path) || is_installed_as(path, TOOLS)
}

/// Returns whether the program has one of `names`, alone or followed by a version.
///
/// A name counts only for an installed program, since a test's own may well be called `timeout` or
/// `sort2`.
fn is_installed_as(path: &str, names: &[&str]) -> bool {
    let is_installed = !path.contains('/') || path.contains("/bin/") || path.contains("/libexec/");
    if !is_installed {
        return false;
    }
    let file_name = text::base_name(path);
    names
        .iter()
        .filter_map(|name| file_name.strip_prefix(name))
        .any(|suffix| suffix.is_empty() || is_version(suffix))
}

/// Returns whether all of `suffix` is a version, such as `3`, `-19`, `5.36.0` or `3.13t`.
///
/// A version is an optional `-` and then numbers joined by dots. A build tag may follow only if
/// there is a dot, because `cp2k` and `sort3d` are programs of their own.
fn is_version(suffix: &str) -> bool {
    let version = suffix.strip_prefix('-').unwrap_or(suffix);
    let tag = version.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let numbers = &version[..version.len() - tag.len()];
    if numbers.split('.').any(str::is_empty) {
        return false;
    }
    tag.is_empty() || (numbers.contains('.') && BUILD_TAGS.contains(&tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_where_programs_are_installed() {
        for path in [
            "/opt/conda/bin/python3.12",
            "/nix/x/bin/sort",
            "/usr/bin/rocminfo",
        ] {
            assert!(is_utility(path), "{path}");
        }
        for path in ["/build/sort2", "/build/bin/python-ext"] {
            assert!(!is_utility(path), "{path}");
        }
    }

    #[test]
    fn a_name_may_be_followed_by_a_version() {
        let names = "python3.12 python3.13t python3.11d python3.6m perl5.36.0 \
                     perl5.36-x86_64-linux-gnu clang-19 clang++-19 gcc-12 sqlite3 collect2 lua5.4";
        for name in names.split(' ') {
            assert!(is_utility(&format!("/x/bin/{name}")), "{name}");
        }
    }

    #[test]
    fn a_suffix_that_only_begins_as_a_version_makes_another_program() {
        let names = "cp2k cp2k.psmp cp2.psmp sh4-sim sh4.1-sim sort3d sort3.d cp- cp2. cp.2 \
                     cp2..1 python3.12-ext gcc-12é";
        for name in names.split(' ') {
            assert!(!is_utility(&format!("/x/bin/{name}")), "{name}");
        }
    }
}
