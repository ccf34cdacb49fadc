//! What ELF files say: which sanitizers they were built with, where their debug info is, which
//! of their functions keep a frame pointer, and what code they carry for a GPU.

mod accesses;
mod checks;
mod code;
mod debug_info;
pub mod device;
mod elf;
mod identity;
mod inspect;
#[cfg(test)]
mod tests;
mod unsupported;
mod unwind;
mod uses;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use debug_info::{separate_debug_file, supplementary_debug_file};
pub use identity::{FileIdentity, locate};
pub use unsupported::UnsupportedBuild;
pub use unwind::UnwindTables;
pub use uses::{death_test_functions, sets_signal_handler};

use self::device::{ArchiveSearch, CodeObject, Packaging, Unreadable};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::sys::sync::lock;
use crate::text;

/// What a program or a shared library says about how it was built.
#[derive(Clone, Debug, Default)]
pub struct Binary {
    /// The sanitizers whose flag some of its code was compiled with. LSan leaves no trace.
    pub compiled_for: Sanitizers,
    /// Those of them whose checks it has, or for which it has nothing to check.
    pub instrumented: Sanitizers,
    /// It exports checks, as a library with gcc's static UBSan does.
    pub defines_checks: bool,
    /// The functions of `_FORTIFY_SOURCE` that it calls, and into which no sanitizer sees.
    pub fortified: Vec<String>,
    pub unsupported: Option<UnsupportedBuild>,
    /// A sanitizer's runtime is linked into the file itself.
    pub has_static_runtime: bool,
    /// The names of the libraries that it links.
    pub needed: Vec<String>,
    /// The folders in which it asks the loader to look, with `$ORIGIN` replaced.
    pub runpath: Vec<PathBuf>,
    pub is_library: bool,
    /// It defines `rocprofiler_configure`.
    pub is_tool: bool,
    /// It was built with clang's `-fprofile-instr-generate`.
    pub has_profile_counters: bool,
    /// Where it keeps its code for a GPU, if it has any.
    pub device_code: Option<Packaging>,
    /// The major version of the clang that built it.
    pub clang: Option<u32>,
    /// ROCm's own clang built it, or a part of it.
    pub is_by_amdclang: bool,
}

impl Binary {
    /// Returns the shared runtime that it links, with that runtime's sanitizer. UBSan's is returned
    /// only if there is no other, nor does a library leave another for its host to bring.
    pub fn named_runtime(&self) -> Option<(&str, Sanitizer)> {
        let mut ubsan = None;
        for name in &self.needed {
            match runtime_kind(name) {
                Some(Sanitizer::Ubsan) => ubsan = ubsan.or(Some((name.as_str(), Sanitizer::Ubsan))),
                Some(sanitizer) => return Some((name, sanitizer)),
                None => {}
            }
        }
        let needs_other = self
            .compiled_for
            .main()
            .is_some_and(|main| main != Sanitizer::Ubsan);
        ubsan.filter(|_| !(self.is_library && needs_other))
    }

    /// Returns the sanitizer whose runtime must be in a process before this library is loaded.
    pub fn runtime_needed_first(&self) -> Option<Sanitizer> {
        if self.has_static_runtime {
            return None;
        }
        let named = self.named_runtime().map(|(_, sanitizer)| sanitizer);
        if named.is_some_and(|sanitizer| sanitizer != Sanitizer::Ubsan) {
            return named;
        }
        // gcc's UBSan can be loaded late, whether it is shared or part of the library.
        let brings_ubsan = named.is_some() || self.defines_checks;
        let needed = self.compiled_for.main()?;
        (needed != Sanitizer::Ubsan || !brings_ubsan).then_some(needed)
    }

    /// Returns whether it has a sanitizer's checks or its runtime.
    pub fn is_sanitized(&self) -> bool {
        self.has_static_runtime || !self.compiled_for.is_empty() || self.named_runtime().is_some()
    }

    /// Returns where the loader would find `name` before it turns to the system's folders.
    pub fn find_library(&self, name: &str, library_path: Option<&OsStr>) -> Option<PathBuf> {
        if name.contains('/') {
            return Some(name.into());
        }
        let mut folders = Vec::new();
        if let Some(list) = library_path {
            folders.extend(std::env::split_paths(list));
        }
        folders.extend_from_slice(&self.runpath);
        folders
            .iter()
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
    }
}

/// Returns the sanitizer whose shared runtime has this file name, in gcc's or in clang's spelling.
pub fn runtime_kind(path: &str) -> Option<Sanitizer> {
    let file_name = text::base_name(path);
    let mut sanitizers = Sanitizer::ALL.into_iter();
    if let Some(rest) = file_name.strip_prefix("libclang_rt.") {
        return sanitizers.find(|sanitizer| rest.starts_with(sanitizer.name()));
    }
    let (stem, _) = file_name.strip_prefix("lib")?.split_once(".so")?;
    sanitizers.find(|sanitizer| stem == sanitizer.name())
}

/// Returns whether all of `texts` are among the constants of the file at `path`.
pub fn has_constants(path: &Path, texts: &[&str]) -> bool {
    let Some(file) = elf::ElfFile::open(path) else {
        return false;
    };
    let constants = file.parse().and_then(|elf| elf.section(".rodata"));
    constants.is_some_and(|section| texts.iter().all(|text| section.contains(text.as_bytes())))
}

/// Remembers what files say, so that each version of a file is read once.
#[derive(Default)]
pub struct Binaries {
    files: Mutex<HashMap<FileIdentity, Option<Arc<Binary>>>>,
    /// The objects in each file's bundles, by the GPU that loads them.
    bundles: Mutex<HashMap<(FileIdentity, String), CodeObjects>>,
}

type CodeObjects = Arc<[CodeObject]>;

impl Binaries {
    /// Returns `None` for what is not a readable ELF file.
    pub fn get(&self, path: impl AsRef<Path>) -> Option<Arc<Binary>> {
        let path = locate(path.as_ref());
        let identity = FileIdentity::of(&path)?;
        if let Some(known) = lock(&self.files).get(&identity) {
            return known.clone();
        }
        // The lock is not held meanwhile, so that a large file does not hold up other tests.
        let binary = inspect::inspect(&path).map(Arc::new);
        lock(&self.files).insert(identity, binary.clone());
        binary
    }

    /// Returns the code objects of a file that a GPU such as `gfx90a` loads while XNACK is on.
    pub fn device_code(
        &self,
        path: &Path,
        gpu: &str,
        search: &ArchiveSearch,
    ) -> Result<CodeObjects, Unreadable> {
        // An archive can change while the file that refers to it does not, so it is read anew.
        let packaging = self.get(path).and_then(|binary| binary.device_code);
        let key = FileIdentity::of(path)
            .filter(|_| packaging == Some(Packaging::Bundles))
            .map(|identity| (identity, gpu.to_owned()));
        if let Some(key) = &key
            && let Some(known) = lock(&self.bundles).get(key)
        {
            return Ok(known.clone());
        }
        let objects = CodeObjects::from(device::read(path, gpu, search)?);
        if let Some(key) = key {
            lock(&self.bundles).insert(key, objects.clone());
        }
        Ok(objects)
    }
}
