//! Reports to GitHub Actions, with annotations on the source and a summary for the step.

mod annotations;
mod summary;

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) use annotations::annotations;
pub(super) use summary::summary;

use super::Report;
use crate::error::{FileContext, Result};
use crate::text;

/// GitHub drops the whole summary of a step that writes more.
const MAX_SUMMARY_BYTES: u64 = 1 << 20;
/// A list of tests is cut after this many.
const MAX_NAMES: usize = 5;

/// The step of a workflow that harness runs in.
pub struct Step {
    /// The folder of the repository, which the paths of annotations are relative to.
    workspace: String,
    summary_file: Option<PathBuf>,
}

impl Step {
    /// Returns `None` outside GitHub Actions. `here` stands in for a workspace that is not named.
    pub fn from_environment(here: &str) -> Option<Self> {
        if env::var_os("GITHUB_ACTIONS")? != "true" {
            return None;
        }
        Some(Self {
            workspace: env::var("GITHUB_WORKSPACE").unwrap_or_else(|_| here.into()),
            summary_file: env::var_os("GITHUB_STEP_SUMMARY")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
        })
    }

    /// Returns the lines to print. Relative paths in the report's stacks start at `here`.
    pub fn annotations(&self, report: &Report, here: &str) -> String {
        annotations(report, here, &self.workspace)
    }

    /// Adds the report to the step's summary, if the step has one.
    pub fn append_summary(&self, report: &Report) -> Result<()> {
        match &self.summary_file {
            Some(path) => append_summary(report, path).cannot("write", path),
            None => Ok(()),
        }
    }
}

fn append_summary(report: &Report, path: &Path) -> io::Result<()> {
    let mut file = File::options().append(true).create(true).open(path)?;
    // Earlier commands of the step share the file, and its limit.
    let free_bytes = MAX_SUMMARY_BYTES.saturating_sub(file.metadata()?.len());
    file.write_all(summary(report, free_bytes as usize).as_bytes())
}

/// Wraps `text` in lines that keep the runner from obeying anything in it. Its lines stay as they
/// are. It cannot hold the token that ends the pause, because the token is its own hash.
pub fn without_commands(text: &str) -> String {
    let token = text::sha256(text.as_bytes());
    let lines = text.trim_end_matches('\n');
    format!("::stop-commands::{token}\n{lines}\n::{token}::\n")
}
