//! The files that an address's names come from.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::binary::{DebugInfo, FileIdentity};

/// A module and its debug files, as they were at one time.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Module {
    /// Its own file first. A debug file that is missing counts too, since it may appear.
    pub files: Vec<(PathBuf, Option<FileIdentity>)>,
    pub build_id: Option<Vec<u8>>,
}

impl Module {
    /// `None` if the names rest on files that we cannot watch.
    pub fn at(path: &Path) -> Option<Self> {
        let own = (path.to_owned(), FileIdentity::of(path));
        let info = DebugInfo::of(path).filter(|info| !info.is_split)?;
        let others = info
            .other_places
            .into_iter()
            .map(|place| (place.clone(), FileIdentity::of(&place)));
        let module = Self {
            files: [own].into_iter().chain(others).collect(),
            build_id: info.build_id,
        };
        let is_split = |path| DebugInfo::of(path).is_some_and(|info| info.is_split);
        let has_split_part = module.debug_files().any(is_split);
        (!has_split_part).then_some(module)
    }

    fn debug_files(&self) -> impl Iterator<Item = &Path> {
        self.files
            .iter()
            .skip(1)
            .filter(|(_, file)| file.is_some())
            .map(|(path, _)| path.as_path())
    }

    pub fn is_unchanged(&self) -> bool {
        self.files
            .iter()
            .all(|(path, file)| FileIdentity::of(path) == *file)
    }

    /// A build id alone is not enough: `strip` keeps it, and a linker can be told which to write.
    pub fn is_copy_of(&self, original: &Self) -> bool {
        let (Some((path, _)), Some((originals_path, _))) =
            (self.files.first(), original.files.first())
        else {
            return false;
        };
        self.debug_files().eq(original.debug_files())
            && have_same_bytes(path, originals_path).unwrap_or(false)
            && self.is_unchanged()
            && original.is_unchanged()
    }
}

fn have_same_bytes(left: &Path, right: &Path) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(128 << 10, file));
    let (mut left, mut right) = (open(left)?, open(right)?);
    loop {
        let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
