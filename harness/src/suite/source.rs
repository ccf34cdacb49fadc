//! Reads a suite file, and points at the line of whatever is wrong with it.

use std::path::{Path, PathBuf};

use serde_saphyr::Location;

use super::format::{OneOrMany, Text, Words};
use super::{DisabledTests, Suite, resolve, yaml};
use crate::error::{Error, FileContext, Mistake, Result};
use crate::sys::files;

/// Checks `content`, which is or was the text of the suite at `path`.
pub fn load(path: &Path, content: String, disabled_tests: DisabledTests) -> Result<Suite> {
    let path = std::path::absolute(path).cannot("find", path)?;
    let parent = path.parent().unwrap_or(Path::new("/"));
    let folder = parent.canonicalize().cannot("find", parent)?;
    let source = Source {
        path,
        folder,
        content,
    };
    source.parse(disabled_tests).map_err(Error::Mistakes)
}

/// The text of a suite file, and where it lies.
pub struct Source {
    pub path: PathBuf,
    /// The canonical path of the file's folder.
    pub folder: PathBuf,
    pub content: String,
}

impl Source {
    pub fn parse(&self, disabled_tests: DisabledTests) -> Result<Suite, Vec<Mistake>> {
        resolve::suite(self, yaml::read(self)?, disabled_tests)
    }

    /// A mistake that underlines what stands at `location`.
    pub fn mistake(&self, location: Location, message: impl Into<String>) -> Mistake {
        let number = at_least_one(location.line());
        let line = self.content.lines().nth(number - 1).unwrap_or_default();
        let start = at_least_one(location.column()) - 1;
        Mistake {
            columns: start..start + at_least_one(location.span().len()),
            ..Mistake::new(&files::shown(&self.path), number, line, message)
        }
    }

    /// The items of a list, or a single value as a list of one.
    pub fn items(&self, words: &Words) -> Vec<Text> {
        let only = match &words.value {
            OneOrMany::Many(items) => return items.clone(),
            OneOrMany::One(text) => text,
            OneOrMany::OneTyped => self.text_at(words.defined).unwrap_or_default(),
        };
        vec![words.with_value(only.to_owned())]
    }

    fn text_at(&self, location: Location) -> Option<&str> {
        let start = location.span().byte_offset()? as usize;
        let length = location.span().byte_len()? as usize;
        self.content.get(start..start + length)
    }
}

/// A location that is not known has zeros, which then stand for the file's first character.
fn at_least_one(number: u64) -> usize {
    usize::try_from(number).unwrap_or(1).max(1)
}
