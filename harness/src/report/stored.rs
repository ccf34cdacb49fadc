//! Reads the `report.json` of an earlier run.

use std::path::Path;

use serde::Deserialize;

use super::{Report, SCHEMA_VERSION};
use crate::error::{Error, Result};
use crate::finding::FINGERPRINT_VERSION;
use crate::sys::files::{self, Limit};

#[derive(Deserialize)]
struct Versions {
    schema_version: u32,
    fingerprint_version: u32,
}

/// `path` is the file, or the output folder that holds it.
pub fn load(path: &Path) -> Result<Report> {
    let path = if path.is_dir() {
        path.join("report.json")
    } else {
        path.into()
    };
    let json = files::read_text(&path, Limit::REPORT)?;
    let not_ours = |error: serde_json::Error| {
        Error::Usage(format!(
            "{} is not a whole report.json of harness: {error}",
            path.display()
        ))
    };
    let Versions {
        schema_version,
        fingerprint_version,
    } = serde_json::from_str(&json).map_err(not_ours)?;
    if (schema_version, fingerprint_version) != (SCHEMA_VERSION, FINGERPRINT_VERSION) {
        let versions = format!(
            "schema_version {schema_version} and fingerprint_version {fingerprint_version}"
        );
        return Err(Error::Usage(format!(
            "{} has {versions}, which this harness does not know: upgrade it",
            path.display()
        )));
    }
    serde_json::from_str(&json).map_err(not_ours)
}
