//! Finds the parts of ROCm's own LLVM, which is seldom on `PATH`.
//!
//! Only its ASan runtime watches HSA's allocations and prints the reports of a GPU. Its versions are
//! numbered as upstream's are, so a system clang of the same number is no substitute.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::compiler::runtime_names;
use super::{Compiler, Family, rocm};
use crate::sanitizer::Sanitizer;

/// Where ROCm keeps its LLVM, which differs between its versions.
const LLVM_FOLDERS: [&str; 2] = ["lib/llvm", "llvm"];
const COMPILERS: [&str; 4] = [
    "llvm/bin/amdclang",
    "lib/llvm/bin/amdclang",
    "bin/amdclang",
    "llvm/bin/clang",
];

fn roots() -> impl Iterator<Item = PathBuf> {
    rocm::asan_root().into_iter().chain(rocm::root())
}

/// Finds its shared runtime for a sanitizer, in the version `major` if one is given.
pub fn runtime(sanitizer: Sanitizer, major: Option<u32>) -> Option<PathBuf> {
    roots().find_map(|root| {
        runtime_by_compiler(&root, sanitizer, major)
            .or_else(|| runtime_by_layout(&root, sanitizer, major))
    })
}

fn runtime_by_compiler(root: &Path, sanitizer: Sanitizer, major: Option<u32>) -> Option<PathBuf> {
    for path in COMPILERS.map(|compiler| root.join(compiler)) {
        let compiler = Compiler::new(&path.to_string_lossy());
        if path.is_file()
            && major.is_none_or(|major| compiler.is_clang(major))
            && let Some(runtime) = compiler.runtime(sanitizer)
        {
            return Some(runtime);
        }
    }
    None
}

/// A machine that only runs tests may have the runtimes without a compiler to ask.
fn runtime_by_layout(root: &Path, sanitizer: Sanitizer, major: Option<u32>) -> Option<PathBuf> {
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let mut candidates = Vec::new();
    for llvm in LLVM_FOLDERS {
        let Ok(versions) = fs::read_dir(root.join(llvm).join("lib/clang")) else {
            continue;
        };
        for version in versions.flatten() {
            // The folder is called `19`, or in older releases `17.0.0`.
            let name = version.file_name().to_string_lossy().into_owned();
            let its_major = name.split('.').next().and_then(|part| part.parse().ok());
            if major.is_some() && its_major != major {
                continue;
            }
            for system in ["linux", &triple] {
                for file in runtime_names(Family::Clang, sanitizer) {
                    let path = version.path().join("lib").join(system).join(file);
                    candidates.extend(path.canonicalize().map(|path| (its_major, path)));
                }
            }
        }
    }
    candidates.into_iter().max().map(|(_, path)| path)
}

/// Finds its llvm-symbolizer. Unlike Debian's runtimes, its own have no path to one built in.
pub fn symbolizer() -> Option<&'static Path> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        for root in roots() {
            for llvm in LLVM_FOLDERS {
                let path = root.join(llvm).join("bin/llvm-symbolizer");
                if path.is_file() {
                    return std::path::absolute(path).ok();
                }
            }
        }
        None
    });
    FOUND.as_deref()
}
