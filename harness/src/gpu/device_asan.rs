//! Finds what ASan needs to check code on the GPU.

use std::path::{Path, PathBuf};

use crate::sanitizer::Sanitizer;
use crate::toolchain::{Compiler, rocm};

/// Where ROCm keeps its compiler, which differs between its versions.
const COMPILERS: [&str; 4] = [
    "llvm/bin/amdclang",
    "lib/llvm/bin/amdclang",
    "bin/amdclang",
    "llvm/bin/clang",
];

/// Finds the shared ASan runtime of the compiler in a ROCm installation.
pub fn runtime(root: &Path) -> Option<PathBuf> {
    COMPILERS
        .into_iter()
        .map(|compiler| root.join(compiler))
        .filter(|path| path.is_file())
        .find_map(|path| Compiler::new(&path.to_string_lossy()).runtime(Sanitizer::Asan))
}

/// Returns the folders that go to the front of `LD_LIBRARY_PATH`: that of ROCm's instrumented
/// libraries, and that of the runtime which they need.
pub fn library_folders() -> Vec<PathBuf> {
    let mut roots = Vec::new();
    let mut library_candidates = Vec::new();
    // This names a separate installation, in which all the libraries may be instrumented.
    if let Some(root) = std::env::var_os("ROCM_ASAN_PATH").map(PathBuf::from) {
        library_candidates.push(root.join("lib/asan"));
        library_candidates.push(root.join("lib"));
        roots.push(root);
    }
    if let Some(root) = rocm::root() {
        library_candidates.push(root.join("lib/asan"));
        roots.push(root);
    }

    let mut folders = Vec::new();
    if let Some(libraries) = library_candidates
        .into_iter()
        .find(|folder| folder.is_dir())
    {
        folders.push(libraries);
    }
    if let Some(runtime) = roots.iter().find_map(|root| runtime(root))
        && let Some(folder) = runtime.parent()
    {
        folders.push(folder.to_owned());
    }
    folders
}
