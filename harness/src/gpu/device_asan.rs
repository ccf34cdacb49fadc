//! Finds what ASan needs to check code on the GPU.

use std::path::PathBuf;

use crate::sanitizer::Sanitizer;
use crate::toolchain::{amdclang, rocm};

/// Instrumented device code loads only while this variable is 1.
pub const XNACK_VARIABLE: &str = "HSA_XNACK";

/// What a test gets unless its own `env` says otherwise. ASan cannot see into a block that PyTorch
/// hands out again, nor check the buffer instructions that Triton would use.
pub const VARIABLES: [(&str, &str); 5] = [
    (XNACK_VARIABLE, "1"),
    ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
    ("PYTORCH_NO_HIP_MEMORY_CACHING", "1"),
    ("TRITON_ENABLE_ASAN", "1"),
    ("AMDGCN_USE_BUFFER_OPS", "0"),
];

/// Where an installation that is instrumented as a whole keeps the libraries that ROCm's need.
const DEPENDENCY_FOLDERS: [&str; 2] = ["lib/llvm/lib", "lib/rocm_sysdeps/lib"];

/// Returns the folders that go to the front of `LD_LIBRARY_PATH`: those of ROCm's instrumented
/// libraries, and that of the runtime which they need.
pub fn library_folders() -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    let mut dependencies = Vec::new();
    if let Some(root) = rocm::asan_root() {
        candidates.extend([root.join("lib/asan"), root.join("lib")]);
        dependencies.extend(DEPENDENCY_FOLDERS.map(|folder| root.join(folder)));
    }
    candidates.extend(rocm::root().map(|root| root.join("lib/asan")));

    let mut folders = Vec::new();
    folders.extend(candidates.into_iter().find(|folder| folder.is_dir()));
    folders.extend(dependencies.into_iter().filter(|folder| folder.is_dir()));
    if let Some(runtime) = amdclang::runtime(Sanitizer::Asan, None)
        && let Some(folder) = runtime.parent()
    {
        folders.push(folder.to_owned());
    }
    folders
}
