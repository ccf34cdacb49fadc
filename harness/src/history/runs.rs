//! Puts stored runs in the order of their starts, without reading more than the top of each.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use crate::error::{Error, FileContext, Result};
use crate::report::{self, Report, RunInfo};
use crate::text;

/// A stored run that is yet to be read.
pub struct Listed {
    pub start: Timestamp,
    pub path: PathBuf,
    parts: Vec<String>,
}

/// The runs to read, the earliest first.
#[derive(Default)]
pub struct Listing {
    pub runs: Vec<Listed>,
    /// Why some of the paths are left out.
    pub notices: Vec<String>,
}

impl Listing {
    pub fn of(paths: &[PathBuf]) -> Result<Self> {
        let mut listing = Self::default();
        let mut all = Vec::new();
        for path in paths {
            path.metadata().cannot("open", path)?;
            match report::load_run_info(path)? {
                Some(info) => all.push(Listed::new(path, &info)?),
                None => listing.notices.push(no_run_in(path)),
            }
        }
        if all.is_empty() {
            return Err(Error::Usage(text::listing(&listing.notices, 5)));
        }
        // A merged report starts with its first part, and must be met before that.
        all.sort_by(|a, b| {
            (a.start, b.parts.len(), &a.path).cmp(&(b.start, a.parts.len(), &b.path))
        });
        let mut parts_seen = HashSet::new();
        for same_start in all.chunk_by(|a, b| a.start == b.start) {
            listing.add_distinct(same_start, &mut parts_seen)?;
        }
        Ok(listing)
    }

    fn add_distinct(&mut self, runs: &[Listed], parts_seen: &mut HashSet<String>) -> Result<()> {
        let mut hashes = HashSet::new();
        for run in runs {
            let mut is_new = false;
            for part in &run.parts {
                is_new |= parts_seen.insert(part.clone());
            }
            // An older report has no exact start, so only its content tells it from another.
            if run.parts.is_empty() {
                is_new = runs.len() == 1 || hashes.insert(run.hash()?);
            }
            if is_new {
                self.runs.push(Listed {
                    start: run.start,
                    path: run.path.clone(),
                    parts: Vec::new(),
                });
            } else {
                self.notices.push(format!(
                    "{} was given twice, or is part of a merged report, and counts once",
                    run.path.display()
                ));
            }
        }
        Ok(())
    }
}

impl Listed {
    fn new(path: &Path, info: &RunInfo) -> Result<Self> {
        let nanos = SignedDuration::from_nanos(info.started_nanos.unwrap_or(0).into());
        let second = info.started.parse::<Timestamp>();
        let Ok(start) = second.and_then(|second| second.checked_add(nanos)) else {
            return Err(Error::Usage(format!(
                "{} has no place in a history: its `run.started` is `{}`, which is no time in \
                 RFC 3339",
                path.display(),
                text::one_line(&info.started, 60)
            )));
        };
        Ok(Self {
            start,
            path: path.into(),
            parts: info.parts(),
        })
    }

    pub fn load(&self) -> Result<Report> {
        report::load_run(&self.path)?.ok_or_else(|| Error::Usage(no_run_in(&self.path)))
    }

    fn hash(&self) -> Result<String> {
        let bytes = serde_json::to_vec(&self.load()?).map_err(Error::unusable)?;
        Ok(text::sha256(&bytes))
    }
}

fn no_run_in(path: &Path) -> String {
    format!("{} holds no report.json, and no journal", path.display())
}
