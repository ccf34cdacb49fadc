//! Finds a file, and tells one version of it from another without reading it.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::text;

/// A file as it is at one time. Its inode alone would not do, since a test may rebuild it in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileIdentity {
    device: u64,
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl FileIdentity {
    /// Returns `None` for what is not a regular file.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|found| found.is_file())?;
        Some(Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec(),
        })
    }
}

/// Returns the file that `path` stands for, if it came through text and was not UTF-8.
///
/// The probe's record and the runtimes' logs are read as text, which garbles such a name. It is
/// restored from its folder, provided that only one name there reads like it.
pub fn locate(path: &Path) -> Cow<'_, Path> {
    if !path.to_str().is_some_and(text::is_garbled) {
        return path.into();
    }
    let mut found = PathBuf::new();
    for part in path {
        match only_name_like(part, &found) {
            Some(name) => found.push(name),
            None => found.push(part),
        }
    }
    found.into()
}

fn only_name_like(part: &OsStr, folder: &Path) -> Option<OsString> {
    let garbled = part.to_str().filter(|part| text::is_garbled(part))?;
    let entries = Path::new(".").join(folder).read_dir().ok()?;
    let mut alike = entries
        .flatten()
        .map(|entry| entry.file_name())
        .filter(|name| name.to_string_lossy() == garbled);
    let first = alike.next()?;
    alike.next().is_none().then_some(first)
}
