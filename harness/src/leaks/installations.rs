//! Tells the libraries that came with the system or with ROCm by their paths.

use std::path::{Component, Path, PathBuf};

use super::Modules;
use crate::finding::Frame;

/// `/usr/local` is left out, because that is where people install the code that they work on.
const SYSTEM_PREFIXES: [&str; 2] = ["/", "/usr"];
/// The folders in `/opt` whose names begin like this hold ROCm, and the libdrm that comes with it.
const USUAL_FOLDERS: [&str; 2] = ["rocm", "amdgpu"];
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib32"];

/// The places in which libraries are installed.
#[derive(Clone, Debug, Default)]
pub struct Installations {
    /// The ROCm installations that lie elsewhere than usual.
    pub rocm_roots: Vec<PathBuf>,
}

impl Installations {
    pub fn holds(&self, library: &Path) -> bool {
        let library = without_parent_steps(library);
        let is_of_system = |prefix: &&str| library.strip_prefix(prefix).is_ok_and(starts_with_lib);
        if SYSTEM_PREFIXES.iter().any(is_of_system) {
            return true;
        }
        let mut roots = self
            .rocm_roots
            .iter()
            .cloned()
            .chain(usual_root_of(&library));
        roots.any(|root| library.strip_prefix(root).is_ok_and(is_library_of_rocm))
    }
}

/// A saved log gives only paths, so its stacks are taken as they stand.
impl Modules for Installations {
    fn is_under_test(&self, module: &str) -> bool {
        !self.holds(Path::new(module))
    }

    fn shows_caller(&self, _frame: &Frame) -> bool {
        true
    }
}

fn starts_with_lib(relative: &Path) -> bool {
    LIBRARY_FOLDERS
        .iter()
        .any(|folder| relative.starts_with(folder))
}

/// `relative` starts at ROCm's root. Tests and samples may be built in the root's other folders.
fn is_library_of_rocm(relative: &Path) -> bool {
    let is_in_root_itself = relative.iter().count() == 1;
    is_in_root_itself || starts_with_lib(relative) || relative.starts_with("llvm/lib")
}

fn usual_root_of(library: &Path) -> Option<PathBuf> {
    let name = library.strip_prefix("/opt").ok()?.iter().next()?.to_str()?;
    let (stem, _version) = name.split_once('-').unwrap_or((name, ""));
    USUAL_FOLDERS
        .contains(&stem)
        .then(|| Path::new("/opt").join(name))
}

/// The loader names a library that a run path led to as in `/opt/rocm/bin/../lib/libhsa.so`.
fn without_parent_steps(path: &Path) -> PathBuf {
    let mut direct = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir || !direct.pop() {
            direct.push(component);
        }
    }
    direct
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("/lib/x86_64-linux-gnu/libdrm.so.2", true)]
    #[case("/usr/lib64/libdrm.so.2", true)]
    #[case("/opt/rocm-7.1.0/bin/../lib/libamdhip64.so.7", true)]
    #[case("/opt/rocm/llvm/lib/libomptarget.so", true)]
    #[case("/opt/amdgpu/lib/x86_64-linux-gnu/libdrm.so.2", true)]
    #[case("/sw/rocm/lib/libamdhip64.so.7", true)]
    #[case("/sw/rocm/build/libtool.so", false)]
    #[case("/opt/rocm/bin/rocminfo", false)]
    #[case("/opt/rocmtools/lib/libtool.so", false)]
    #[case("/usr/lib/../../home/a/libtool.so", false)]
    #[case("/usr/local/lib/libtool.so", false)]
    #[case("/library/libtool.so", false)]
    #[case("lib/libtool.so", false)]
    #[case("", false)]
    fn only_libraries_of_the_system_and_of_rocm_are_installed(
        #[case] path: &str,
        #[case] is_installed: bool,
    ) {
        let installations = Installations {
            rocm_roots: vec!["/sw/rocm".into()],
        };
        assert_eq!(installations.holds(Path::new(path)), is_installed);
    }
}
