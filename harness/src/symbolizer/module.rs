//! The files that the names of a module's addresses come from.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::binary::{DebugInfo, FileIdentity};

/// What lay at a path at one time.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WatchedFile {
    pub path: PathBuf,
    /// This is `None` if there was no file.
    pub identity: Option<FileIdentity>,
}

impl WatchedFile {
    fn now(path: PathBuf) -> Self {
        let identity = FileIdentity::of(&path);
        Self { path, identity }
    }

    fn is_unchanged(&self) -> bool {
        FileIdentity::of(&self.path) == self.identity
    }
}

/// A program or library and its debug files, as they were at one time.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Module {
    own_file: WatchedFile,
    /// A place that has no debug file is watched too, since one may appear.
    debug_places: Vec<WatchedFile>,
    pub build_id: Option<Vec<u8>>,
}

impl Module {
    /// Returns `None` if the module's names rest on files that cannot be watched.
    pub fn read(path: &Path) -> Option<Self> {
        // The identity is taken first, so that a change during the reading is noticed later.
        let own_file = WatchedFile::now(path.to_owned());
        let info = DebugInfo::of(path)?;
        if info.is_split {
            return None;
        }
        let module = Self {
            own_file,
            debug_places: info
                .other_places
                .into_iter()
                .map(WatchedFile::now)
                .collect(),
            build_id: info.build_id,
        };
        for debug_file in module.debug_files() {
            if DebugInfo::of(debug_file).is_some_and(|separate| separate.is_split) {
                return None;
            }
        }
        Some(module)
    }

    /// Lists the module's own file and every place where a debug file may be.
    pub fn files(&self) -> impl Iterator<Item = &WatchedFile> {
        std::iter::once(&self.own_file).chain(&self.debug_places)
    }

    pub fn is_unchanged(&self) -> bool {
        self.files().all(WatchedFile::is_unchanged)
    }

    /// Returns whether both modules have the same bytes and the same debug files.
    ///
    /// An equal build id is not enough: `strip` keeps it, and a linker can be told which to write.
    pub fn is_copy_of(&self, original: &Self) -> bool {
        self.debug_files().eq(original.debug_files())
            && have_same_bytes(&self.own_file.path, &original.own_file.path).unwrap_or(false)
            && self.is_unchanged()
            && original.is_unchanged()
    }

    /// Lists the debug files that exist.
    fn debug_files(&self) -> impl Iterator<Item = &Path> {
        self.debug_places
            .iter()
            .filter(|place| place.identity.is_some())
            .map(|file| file.path.as_path())
    }
}

fn have_same_bytes(left_path: &Path, right_path: &Path) -> io::Result<bool> {
    const BUFFER_BYTES: usize = 128 << 10;

    let mut left = BufReader::with_capacity(BUFFER_BYTES, File::open(left_path)?);
    let mut right = BufReader::with_capacity(BUFFER_BYTES, File::open(right_path)?);
    loop {
        let left_bytes = left.fill_buf()?;
        let right_bytes = right.fill_buf()?;
        let length = left_bytes.len().min(right_bytes.len());
        if length == 0 {
            return Ok(left_bytes.is_empty() && right_bytes.is_empty());
        }
        if left_bytes[..length] != right_bytes[..length] {
            return Ok(false);
        }
        left.consume(length);
        right.consume(length);
    }
}
