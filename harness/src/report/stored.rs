//! Reads what an earlier run stored.

use std::fmt;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::fold::Fold;
use super::{Report, RunInfo, SCHEMA_VERSION, migrate};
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

/// The `run` of the report that [`load_run`] gives. It reads only the top of a report as harness
/// writes it, and so does not show that the rest is whole.
pub fn load_run_info(path: &Path) -> Result<Option<RunInfo>> {
    let file = report_file(path);
    let mut info = None;
    if file.is_file()
        && let Ok(reader) = Limit::REPORT.open(&file)
    {
        // The parser complains of the part that is left unread, so only `info` tells of success.
        let _ = serde_json::Deserializer::from_reader(BufReader::new(reader))
            .deserialize_map(UpToRun(&mut info));
    }
    match info {
        Some(info) => Ok(Some(info)),
        None => Ok(load_run(path)?.map(|report| report.run)),
    }
}

/// Reads a report's fields until it has `run`.
struct UpToRun<'a>(&'a mut Option<RunInfo>);

impl<'de> Visitor<'de> for UpToRun<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a report")
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<(), Fields::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            if name == "run" {
                *self.0 = Some(fields.next_value()?);
                break;
            }
            fields.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

fn report_file(path: &Path) -> PathBuf {
    if path.is_dir() {
        path.join(out_dir::JSON)
    } else {
        path.into()
    }
}

pub(super) fn load_with_text(path: &Path) -> Result<(Report, String)> {
    let file = report_file(path);
    let json = files::read_text(&file, Limit::REPORT)?;
    let not_ours = |error: serde_json::Error| {
        Error::Usage(format!(
            "{} is not a whole report.json of harness: {error}",
            file.display()
        ))
    };
    let parsed = serde_json::from_str::<Report>(&json);
    let versions = match &parsed {
        Ok(report) => Versions {
            schema_version: report.schema_version,
            fingerprint_version: report.fingerprint_version,
        },
        // A later version may have another shape, and is not to be called damaged.
        Err(_) => serde_json::from_str(&json).map_err(not_ours)?,
    };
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
    let mut report = parsed.map_err(not_ours)?;
    migrate::fill_in(&mut report);
    Ok((report, json))
}
