//! Turns binary profiles into text, with an `llvm-profdata` that can read them.
//!
//! The binary formats change between LLVM versions, so several tools may have to be tried.

mod attempts;
mod candidates;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use attempts::{Attempts, ConversionError};

use super::format::Format;
use super::instrumentation;
use crate::error::Mistake;
use crate::sys::files;
use crate::sys::sync::lock;
use crate::text;
use crate::toolchain::Compiler;

const TOOL: &str = "llvm-profdata";
/// The environment variable in which a user names the one tool to use.
const TOOL_VARIABLE: &str = "LLVM_PROFDATA";
const MAX_ERROR_CHARACTERS: usize = 600;

/// Why profiles could not be turned into text.
#[derive(Debug, thiserror::Error)]
pub enum ProfdataError {
    #[error("cannot read {}: {source}", files::shown(path))]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("no coverage data: nothing was written to a profile, so let the program exit normally")]
    NoData,
    /// This quotes the tool, which may say anything.
    #[error("{}", text::one_line(&.0.to_string(), MAX_ERROR_CHARACTERS))]
    Conversion(#[from] ConversionError),
    /// The tool succeeded, but what it printed is no profile.
    #[error("{0}")]
    BadOutput(Box<Mistake>),
}

/// Converts profiles, and remembers which tool worked. Threads can share it.
pub struct Profdata {
    /// The command of the compiler whose own tool is tried first. It is empty if there is none.
    compiler: Vec<OsString>,
    /// For each format, the tool that has read it.
    proven_tools: Mutex<BTreeMap<Format, PathBuf>>,
}

impl Profdata {
    /// Nothing is run until there is a profile to convert.
    pub fn new(compiler: Option<&Compiler>) -> Self {
        Self {
            compiler: compiler
                .map(|compiler| compiler.words.clone())
                .unwrap_or_default(),
            proven_tools: Mutex::default(),
        }
    }

    /// Merges raw, indexed and text profiles into one text. Empty files add nothing, and it is an
    /// error if there are no others.
    ///
    /// `clang_major` is the version of the clang that built the programs, if that is known.
    pub fn to_text(
        &self,
        profiles: &[PathBuf],
        clang_major: Option<u32>,
    ) -> Result<String, ProfdataError> {
        let groups = group_by_format(profiles)?;
        if groups.is_empty() {
            return Err(ProfdataError::NoData);
        }
        let mut merged = String::new();
        for (format, paths) in groups {
            let text = self.convert(format, &paths, clang_major)?;
            if merged.is_empty() {
                merged = text;
            } else {
                append_records(&mut merged, &text)?;
            }
        }
        Ok(merged)
    }

    /// Merges profiles of one format with the first tool that can.
    fn convert(
        &self,
        format: Format,
        paths: &[&Path],
        clang_major: Option<u32>,
    ) -> Result<String, ConversionError> {
        let mut attempts = Attempts::new(paths);
        // Listing the candidates runs the compiler, which a proven tool saves.
        let proven_tool = lock(&self.proven_tools).get(&format).cloned();
        if let Some(tool) = proven_tool
            && let Some(text) = attempts.try_tool(&tool)
        {
            return Ok(text);
        }
        for tool in candidates::find(&self.compiler, clang_major) {
            if let Some(text) = attempts.try_tool(&tool) {
                lock(&self.proven_tools).insert(format, tool);
                return Ok(text);
            }
        }
        Err(attempts.into_error(format, clang_major))
    }
}

/// No one tool reads two raw versions, or merges two kinds of instrumentation, so each format is
/// converted apart. Empty files are left out.
fn group_by_format(profiles: &[PathBuf]) -> Result<BTreeMap<Format, Vec<&Path>>, ProfdataError> {
    let mut groups: BTreeMap<Format, Vec<&Path>> = BTreeMap::new();
    for path in profiles {
        let header = read_header(path).map_err(|source| ProfdataError::Unreadable {
            path: path.clone(),
            source,
        })?;
        if !header.is_empty() {
            groups.entry(Format::of(&header)).or_default().push(path);
        }
    }
    Ok(groups)
}

fn read_header(path: &Path) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    File::open(path)?
        .take(Format::HEADER_BYTES)
        .read_to_end(&mut header)?;
    Ok(header)
}

/// Appends `text` without its header, because a profile may have one only at its start.
fn append_records(merged: &mut String, text: &str) -> Result<(), ProfdataError> {
    let records = instrumentation::records(TOOL, text)
        .map_err(|mistake| ProfdataError::BadOutput(Box::new(mistake)))?;
    if let Some(first) = records.first() {
        merged.extend(text.split_inclusive('\n').skip(first.line - 1));
    }
    Ok(())
}
