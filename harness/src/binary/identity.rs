//! Tells one version of a file from another without reading it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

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
