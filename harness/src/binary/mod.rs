//! What ELF files say: which sanitizers they were built with, where their debug info is, and which
//! of their functions keep a frame pointer.

mod checks;
mod debug_info;
mod elf;
mod identity;
mod inspect;
#[cfg(test)]
mod tests;
mod unwind;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use debug_info::{separate_debug_file, supplementary_debug_file};
pub use identity::FileIdentity;
pub use unwind::with_frame_pointer;

use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::sys::sync::lock;
use crate::text;

/// What a program or a shared library says about how it was built.
#[derive(Clone, Debug, Default)]
pub struct Binary {
    /// The sanitizers whose checks were compiled into its code. LSan has no checks.
    pub instrumented: Sanitizers,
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
    /// It was built with ASan, and has device code for an `xnack+` target or compressed device
    /// code, which does not show its target.
    pub may_have_xnack_code: bool,
    /// The major version of the clang that built it.
    pub clang: Option<u32>,
}

impl Binary {
    /// Returns the shared runtime that it links, with that runtime's sanitizer. UBSan's is returned
    /// only if there is no other.
    pub fn named_runtime(&self) -> Option<(&str, Sanitizer)> {
        let mut ubsan = None;
        for name in &self.needed {
            match runtime_kind(name) {
                Some(Sanitizer::Ubsan) => ubsan = ubsan.or(Some((name.as_str(), Sanitizer::Ubsan))),
                Some(sanitizer) => return Some((name, sanitizer)),
                None => {}
            }
        }
        ubsan
    }

    /// Returns the sanitizer whose runtime must be in a process before this library is loaded.
    pub fn runtime_needed_first(&self) -> Option<Sanitizer> {
        if self.has_static_runtime {
            return None;
        }
        match self.named_runtime() {
            // gcc's libubsan can be loaded late.
            Some((_, Sanitizer::Ubsan)) => None,
            Some((_, sanitizer)) => Some(sanitizer),
            None => self.instrumented.main(),
        }
    }

    /// Returns whether it has a sanitizer's checks or its runtime.
    pub fn is_sanitized(&self) -> bool {
        self.has_static_runtime || !self.instrumented.is_empty() || self.named_runtime().is_some()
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

/// Remembers what files say, so that each version of a file is read once.
#[derive(Default)]
pub struct Binaries(Mutex<HashMap<FileIdentity, Option<Arc<Binary>>>>);

impl Binaries {
    /// Returns `None` for what is not a readable ELF file.
    pub fn get(&self, path: impl AsRef<Path>) -> Option<Arc<Binary>> {
        let identity = FileIdentity::of(path.as_ref())?;
        if let Some(known) = lock(&self.0).get(&identity) {
            return known.clone();
        }
        // The lock is not held meanwhile, so that a large file does not hold up other tests.
        let binary = inspect::inspect(path.as_ref()).map(Arc::new);
        lock(&self.0).insert(identity, binary.clone());
        binary
    }
}
