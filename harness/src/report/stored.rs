//! Reads what an earlier run stored.

use std::path::Path;

use serde::Deserialize;

use super::fold::Fold;
use super::{Report, SCHEMA_VERSION, migrate};
use crate::error::{Error, Result};
use crate::finding::FINGERPRINT_VERSION;
use crate::record::{StoredRun, out_dir};
use crate::sys::files::{self, Limit};

#[derive(Deserialize)]
struct Versions {
    schema_version: u32,
    fingerprint_version: u32,
}

/// Reads a `report.json`. `path` is the file, or the output folder that holds it.
pub fn load(path: &Path) -> Result<Report> {
    let (report, _) = load_with_text(path)?;
    Ok(report)
}

/// As [`load`], but a folder whose run was killed gives the report of its journal.
///
/// Returns `None` if there is neither a report nor a journal.
pub fn load_run(path: &Path) -> Result<Option<Report>> {
    if path.is_file() || path.join(out_dir::JSON).exists() {
        return load(path).map(Some);
    }
    Ok(StoredRun::read(path)?.map(Fold::of_journal))
}

pub(super) fn load_with_text(path: &Path) -> Result<(Report, String)> {
    let file = if path.is_dir() {
        path.join(out_dir::JSON)
    } else {
        path.into()
    };
    let json = files::read_text(&file, Limit::REPORT)?;
    let not_ours = |error: serde_json::Error| {
        Error::Usage(format!(
            "{} is not a whole report.json of harness: {error}",
            file.display()
        ))
    };
    let versions: Versions = serde_json::from_str(&json).map_err(not_ours)?;
    if versions.schema_version != SCHEMA_VERSION
        || versions.fingerprint_version != FINGERPRINT_VERSION
    {
        return Err(Error::Usage(format!(
            "{} has schema_version {} and fingerprint_version {}, which this harness does not \
             know: upgrade it",
            file.display(),
            versions.schema_version,
            versions.fingerprint_version
        )));
    }
    let mut report = serde_json::from_str(&json).map_err(not_ours)?;
    migrate::fill_in(&mut report);
    Ok((report, json))
}
