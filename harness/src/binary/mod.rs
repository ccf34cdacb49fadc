//! What an ELF file says about the sanitizers that it was built with.

mod debug_info;
mod elf;
mod inspect;
#[cfg(test)]
mod properties;
mod unwind;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use debug_info::{DebugInfo, SymbolizerHabits};
pub use unwind::with_frame_pointer;

use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::sys::sync::lock;
use crate::text;

#[derive(Clone, Debug, Default)]
pub struct Binary {
    /// The sanitizers whose checks were compiled into its code. LSan has none.
    pub instrumented: Sanitizers,
    pub has_static_runtime: bool,
    pub needed: Vec<String>,
    pub runpath: Vec<PathBuf>,
    pub is_library: bool,
    /// It defines `rocprofiler_configure`.
    pub is_tool: bool,
    pub has_profile_counters: bool,
    /// It has device code for an `xnack+` target, or compressed device code, which does not tell.
    pub may_have_xnack_code: bool,
    /// The major version of the clang that built it.
    pub clang: Option<u32>,
}

impl Binary {
    /// The shared runtime that it names, with that runtime's sanitizer.
    pub fn named_runtime(&self) -> Option<(&str, Sanitizer)> {
        self.needed
            .iter()
            .filter_map(|name| Some((name.as_str(), runtime_kind(name)?)))
            .min_by_key(|(_, kind)| *kind == Sanitizer::Ubsan)
    }

    /// The runtime that must be in a process before this library is loaded. gcc's libubsan can come late.
    pub fn runtime_needed_first(&self) -> Option<Sanitizer> {
        match self.named_runtime() {
            _ if self.has_static_runtime => None,
            Some((_, kind)) => Some(kind).filter(|kind| *kind != Sanitizer::Ubsan),
            None => self.instrumented.main(),
        }
    }

    pub fn is_sanitized(&self) -> bool {
        self.has_static_runtime || !self.instrumented.is_empty() || self.named_runtime().is_some()
    }

    /// Where the loader would find `name` before it turns to the system's folders.
    pub fn find_library(&self, name: &str, library_path: Option<&OsStr>) -> Option<PathBuf> {
        if name.contains('/') {
            return Some(name.into());
        }
        let folders = library_path
            .into_iter()
            .flat_map(std::env::split_paths)
            .chain(self.runpath.iter().cloned());
        folders
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())
    }
}

/// Which sanitizer's runtime a library of this name is.
pub fn runtime_kind(path: &str) -> Option<Sanitizer> {
    let name = text::base_name(path);
    let is_gccs = |sanitizer: Sanitizer| {
        name.strip_prefix("lib")
            .and_then(|rest| rest.strip_prefix(sanitizer.name()))
            .is_some_and(|rest| rest.starts_with(".so"))
    };
    let is_clangs = |sanitizer: Sanitizer| {
        name.strip_prefix("libclang_rt.")
            .is_some_and(|rest| rest.starts_with(sanitizer.name()))
    };
    Sanitizer::ALL
        .into_iter()
        .find(|&sanitizer| is_gccs(sanitizer) || is_clangs(sanitizer))
}

/// Device, inode, size and change time: a test may rebuild a file in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct FileIdentity(u64, u64, u64, i64, i64);

impl FileIdentity {
    /// `None` for what is not a file.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some(Self(
            file.dev(),
            file.ino(),
            file.size(),
            file.ctime(),
            file.ctime_nsec(),
        ))
    }
}

/// Reads each file once.
#[derive(Default)]
pub struct Binaries(Mutex<HashMap<FileIdentity, Option<Arc<Binary>>>>);

impl Binaries {
    /// `None` for what is not a readable ELF file.
    pub fn get(&self, path: impl AsRef<Path>) -> Option<Arc<Binary>> {
        let path = path.as_ref();
        let identity = FileIdentity::of(path)?;
        let known = || lock(&self.0);
        if let Some(binary) = known().get(&identity) {
            return binary.clone();
        }
        let binary = inspect::inspect(path).map(Arc::new);
        known().insert(identity, binary.clone());
        binary
    }
}
