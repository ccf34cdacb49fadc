//! Finds saved logs, and opens them.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::{Error, FileContext, Result};
use crate::output::OUTPUT_FILE;
use crate::protocol::EVENTS_FILE;
use crate::record::{OsText, OutDir};
use crate::sys::Interruptible;

const STDIN_ARGUMENT: &str = "-";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Log {
    StandardInput,
    File(PathBuf),
}

/// A folder stands for every file below it, except hidden ones and those in the output folder.
pub fn find_logs(arguments: &[OsText], out: &Path) -> Result<Vec<Log>> {
    // An output folder that does not exist yet holds nothing.
    let out = out.canonicalize().ok();
    let mut logs = Vec::new();
    for argument in arguments.iter().map(OsText::as_path) {
        if argument.as_os_str() == STDIN_ARGUMENT {
            logs.push(Log::StandardInput);
        } else if out
            .as_ref()
            .is_some_and(|out| OutDir::would_clear(out, argument))
        {
            return Err(Error::Usage(format!(
                "{} would be cleared with the output folder: choose another --out",
                argument.display()
            )));
        } else if argument.metadata().cannot("read", argument)?.is_dir() {
            logs.extend(logs_below(argument, out.as_deref())?);
        } else {
            logs.push(Log::File(argument.into()));
        }
    }
    let mut seen = HashSet::new();
    logs.retain(|log| seen.insert(log.canonical()));
    Ok(logs)
}

fn logs_below(folder: &Path, out: Option<&Path>) -> Result<Vec<Log>> {
    let is_in_out = |path: &Path| {
        out.is_some_and(|out| path.canonicalize().is_ok_and(|path| path.starts_with(out)))
    };
    // If the user names a folder within the output folder, they mean the logs in it.
    let leaves_out_reports = !is_in_out(folder);
    let is_wanted = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let holds_reports =
            leaves_out_reports && entry.file_type().is_dir() && is_in_out(entry.path());
        entry.depth() == 0 || !(is_hidden || holds_reports)
    };

    let mut logs = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(io::Error::from).cannot("read", folder)?;
        if entry.file_type().is_file() && !is_probes_record(entry.path()) {
            logs.push(Log::File(entry.into_path()));
        }
    }
    if logs.is_empty() {
        return Err(Error::Usage(format!(
            "the folder {} holds no log",
            folder.display()
        )));
    }
    Ok(logs)
}

/// The log folder of a live test also holds the probe's record, which is no text and has no report.
fn is_probes_record(path: &Path) -> bool {
    path.ends_with(EVENTS_FILE) && path.with_file_name(OUTPUT_FILE).is_file()
}

impl Log {
    /// The name of its test.
    pub fn name(&self) -> String {
        match self {
            Self::StandardInput => "stdin".into(),
            Self::File(path) => path.to_string_lossy().into_owned(),
        }
    }

    /// The word that names it on a command line.
    pub fn argument(&self) -> OsText {
        match self {
            Self::StandardInput => OsText::new(STDIN_ARGUMENT),
            Self::File(path) => OsText::new(path),
        }
    }

    /// The same value for every name of one file.
    fn canonical(&self) -> Self {
        match self {
            Self::File(path) => path
                .canonicalize()
                .map_or_else(|_| self.clone(), Self::File),
            Self::StandardInput => Self::StandardInput,
        }
    }

    pub fn open(&self) -> io::Result<impl Read> {
        match self {
            Self::StandardInput => Interruptible::stdin(),
            Self::File(path) => Interruptible::any(path),
        }
    }
}
