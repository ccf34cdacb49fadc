//! Reads a suite file, and points at the line of whatever is wrong with it.

use std::path::{Path, PathBuf};

use serde_saphyr::Location;

use super::format::{OneOrMany, SuiteFile, Text, Words};
use super::spanned::Spanned;
use super::{Suite, resolve, yaml_limits};
use crate::error::{Error, FileContext, Mistake, Result};
use crate::sys::files;
use crate::text;

pub fn load(path: &Path) -> Result<Suite> {
    let content = files::read_text(path, files::Limit::WRITTEN_BY_HAND)?;
    let absolute = std::path::absolute(path).cannot("find", path)?;
    let folder = absolute.parent().unwrap_or(Path::new("/"));
    let source = Source {
        path: absolute.clone(),
        folder: folder.canonicalize().cannot("find", folder)?,
        content,
    };
    source.parse().map_err(Error::Mistakes)
}

pub struct Source {
    pub path: PathBuf,
    pub folder: PathBuf,
    pub content: String,
}

impl Source {
    pub fn parse(&self) -> Result<Suite, Vec<Mistake>> {
        let options = yaml_limits::options(self.content.len());
        let file: SuiteFile = serde_saphyr::from_str_with_options(&self.content, options)
            .map_err(|error| vec![self.explain(&error)])?;
        resolve::suite(self, file)
    }

    pub fn mistake(&self, at: Location, message: impl Into<String>) -> Mistake {
        let number = |value: u64| usize::try_from(value).unwrap_or(1).max(1);
        let (line, column) = (number(at.line()), number(at.column()) - 1);
        let text = self.content.lines().nth(line - 1).unwrap_or_default();
        Mistake {
            columns: column..column + number(at.span().len()),
            ..Mistake::new(&files::shown(&self.path), line, text, message)
        }
    }

    /// The items of a list, or a single value as a list of one.
    pub fn items(&self, words: &Words) -> Vec<Text> {
        let one = |text: &str| {
            vec![Spanned::new(
                text.to_owned(),
                words.referenced,
                words.defined,
            )]
        };
        match &words.value {
            OneOrMany::Many(items) => items.clone(),
            OneOrMany::One(text) => one(text),
            OneOrMany::OneTyped => {
                let span = words.defined.span();
                let range = span
                    .byte_offset()
                    .zip(span.byte_len())
                    .map(|(start, length)| start as usize..(start + length) as usize);
                one(range
                    .and_then(|range| self.content.get(range))
                    .unwrap_or_default())
            }
        }
    }

    fn explain(&self, error: &serde_saphyr::Error) -> Mistake {
        use serde_saphyr::Error as Yaml;
        let at = error.location().unwrap_or(Location::UNKNOWN);
        if let Some(message) = yaml_limits::breach(error.original_error()) {
            return self
                .mistake(at, message)
                .help("docs/limits.md lists the limits");
        }
        match error.original_error() {
            Yaml::SerdeUnknownField {
                field, expected, ..
            } => self
                .mistake(at, format!("unknown key `{field}`"))
                .help(text::suggest(field, expected)),
            Yaml::SerdeMissingField { field, .. } => self
                .mistake(at, format!("`{field}` is missing"))
                .help(format!("add `{field}:`")),
            Yaml::DuplicateMappingKey { key, .. } => self
                .mistake(
                    at,
                    format!(
                        "the key `{}` is given twice",
                        key.as_deref().unwrap_or_default()
                    ),
                )
                .help("keep one of them"),
            _ if self
                .content
                .lines()
                .all(|line| line.trim().is_empty() || line.trim().starts_with('#')) =>
            {
                self.mistake(at, "this suite is empty")
                    .help("start with `tests:`")
            }
            other => {
                let said = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                let mistake = self.mistake(
                    at,
                    said.rsplit_once(" at line ")
                        .map_or(&*said, |(said, _)| said),
                );
                let help = if mistake.text.contains("${") && mistake.text.contains(['[', ']']) {
                    "inside [...], a word with `${…}` needs quotes"
                } else if self.content.contains('\u{a0}') {
                    "the file holds a non-breaking space, which YAML does not take for a blank"
                } else if mistake.text.contains('\t') {
                    "YAML is indented with blanks, not tabs"
                } else {
                    "docs/suites.md lists the keys and the form of their values"
                };
                mistake.help(help)
            }
        }
    }
}
