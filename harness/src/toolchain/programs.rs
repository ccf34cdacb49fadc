//! Tells the programs that a test is about from the utilities that it merely uses.
//!
//! A runtime preloaded into a shell or into `sort` reports their leaks, and it crashes Perl. The
//! probe is given the same lists, and has its own copy of the rule for version suffixes.

use std::env;
use std::path::{Path, PathBuf};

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

/// Conda, Python, Spack, Nix and ROCm leave one of these at the top of a tree that they install.
const MANAGED_TREE_MARKS: &[&str] = &[
    "conda-meta",
    "pyvenv.cfg",
    ".spack/spec.json",
    ".links",
    ".info/version",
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

/// Returns whether a program outside the system's folders was installed, and is not the project's.
///
/// It was if it belongs to a package manager's tree. Otherwise it must lie outside the working
/// directories of harness and of the test, and be an interpreter or share a prefix with a folder
/// on harness's own `PATH`.
pub fn is_installed(program: &Path, test_folder: &Path) -> bool {
    let is_managed = |folder: &Path| {
        MANAGED_TREE_MARKS
            .iter()
            .any(|mark| folder.join(mark).exists())
    };
    if program.ancestors().skip(1).any(is_managed) {
        return true;
    }
    let home = env::home_dir();
    for folder in [Path::new("."), test_folder] {
        // The root and the home folder hold far more than a project.
        if let Ok(folder) = folder.canonicalize()
            && folder.parent().is_some()
            && Some(&folder) != home.as_ref()
            && program.starts_with(&folder)
        {
            return false;
        }
    }
    is_interpreter(&program.to_string_lossy()) || is_beside_search_path(program)
}

fn is_beside_search_path(program: &Path) -> bool {
    let Some(name) = program.file_name() else {
        return false;
    };
    let search_path = env::var_os("PATH").unwrap_or_default();
    for folder in env::split_paths(&search_path) {
        // A folder of links, such as /usr/local/bin, may lead to a program in any prefix.
        let is_linked = folder
            .join(name)
            .canonicalize()
            .is_ok_and(|real| real == program);
        let real = folder.canonicalize().unwrap_or_else(|_| PathBuf::new());
        let prefix = real.parent().filter(|prefix| prefix.parent().is_some());
        let is_in_prefix = prefix.is_some_and(|prefix| {
            ["bin", "libexec", "lib"]
                .iter()
                .any(|part| program.starts_with(prefix.join(part)))
        });
        if is_linked || is_in_prefix {
            return true;
        }
    }
    false
}

/// Returns whether this program has the folder or the name of one that a test merely uses.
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
