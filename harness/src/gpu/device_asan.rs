//! What ASan needs to check code on the GPU.

use std::path::{Path, PathBuf};

use crate::sanitizer::Sanitizer;
use crate::toolchain::{Compiler, rocm};

/// The shared ASan runtime of ROCm's own compiler.
pub fn runtime(root: &Path) -> Option<PathBuf> {
    let compilers = [
        "llvm/bin/amdclang",
        "lib/llvm/bin/amdclang",
        "bin/amdclang",
        "llvm/bin/clang",
    ]
    .map(|path| root.join(path));
    compilers
        .iter()
        .filter(|path| path.is_file())
        .find_map(|path| Compiler::new(&path.to_string_lossy()).runtime(Sanitizer::Asan))
}

/// The instrumented ROCm libraries and the runtime that they need, for the front of `LD_LIBRARY_PATH`.
pub fn library_folders() -> Vec<PathBuf> {
    let (root, own_tree) = (
        rocm::root(),
        std::env::var_os("ROCM_ASAN_PATH").map(PathBuf::from),
    );
    let candidates = own_tree
        .iter()
        .flat_map(|tree| [tree.join("lib/asan"), tree.join("lib")])
        .chain(root.iter().map(|root| root.join("lib/asan")));
    let libraries = candidates.into_iter().find(|folder| folder.is_dir());
    let runtime = own_tree
        .iter()
        .chain(&root)
        .find_map(|root| Some(runtime(root)?.parent()?.to_owned()));
    libraries.into_iter().chain(runtime).collect()
}
