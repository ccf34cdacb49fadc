//! Gathers the LLVM profiles of a test, and then of the run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::Context;
use super::launching::Finished;
use crate::binary::{Binaries, Binary};
use crate::coverage::{PROFILE_FILE, Profdata, ProfdataError, Profile};
use crate::error::{Error, Mistake};
use crate::evidence::Image;
use crate::launch::RAW_PROFILE_FOLDER;
use crate::record::{OutDir, TestCoverage};
use crate::sys::files;
use crate::text;
use crate::verdict::Measured;

const MAX_REASONS_FOR_MISSING_DATA: usize = 100;

/// Why some profiles could not be made into one.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Convert(#[from] ProfdataError),
    #[error("{0}")]
    Parse(Box<Mistake>),
    #[error(transparent)]
    Write(#[from] Error),
}

/// Reads the profiles that a launch wrote. The path of their merged text is added to `stored`.
pub fn measure(context: &Context<'_>, finished: &Finished, stored: &mut Vec<PathBuf>) -> Measured {
    let binaries = &context.planner.binaries;
    let folder = finished.plan.folder();
    let raw_profiles = raw_profiles_in(&folder.join(RAW_PROFILE_FOLDER));
    let mut missing = IndexSet::new();
    let mut clang = None;
    for image in finished.evidence.started_images() {
        let paths = std::iter::once(&image.executable).chain(&image.modules);
        let counting: Vec<Arc<Binary>> = paths
            .filter_map(|path| with_counters(binaries, path))
            .collect();
        if counting.is_empty() {
            continue;
        }
        clang = clang.or_else(|| counting.iter().find_map(|binary| binary.clang));
        if missing.len() < MAX_REASONS_FOR_MISSING_DATA
            && let Some(reason) = why_data_is_missing(image, &raw_profiles, binaries)
        {
            missing.insert(reason);
        }
    }

    let mut measured = Measured {
        missing: missing.into_iter().collect(),
        ..Measured::default()
    };
    if !raw_profiles.is_empty() {
        let path = folder.join(PROFILE_FILE);
        match merge_into(&path, &context.profdata, &raw_profiles, clang) {
            Ok(profile) => {
                measured.profile = profile;
                stored.push(path);
            }
            Err(error) => measured.missing.push(error.to_string()),
        }
    }
    measured
}

/// An empty file is left by a process that opened its profile and never wrote it.
fn raw_profiles_in(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let written = entries
        .flatten()
        .filter(|entry| entry.metadata().is_ok_and(|file| file.len() > 0));
    written.map(|entry| entry.path()).collect()
}

fn with_counters(binaries: &Binaries, path: &str) -> Option<Arc<Binary>> {
    binaries
        .get(path)
        .filter(|binary| binary.has_profile_counters)
}

fn why_data_is_missing(
    image: &Image,
    raw_profiles: &[PathBuf],
    binaries: &Binaries,
) -> Option<String> {
    let program = image.name();
    if !image.ended && !image.died {
        return Some(format!(
            "`{program}` was killed, or left by a raw system call, before it wrote its profile"
        ));
    }
    if let Some(path) = image
        .unflushed
        .iter()
        .find(|path| with_counters(binaries, path).is_some())
    {
        return Some(format!(
            "{} is stripped, so its profile could not be written when `{program}` ended without \
             exit",
            text::base_name(path)
        ));
    }
    let own_prefix = format!("{}-", image.pid);
    let mut names = raw_profiles.iter().filter_map(|path| path.file_name());
    if names.any(|name| name.as_encoded_bytes().starts_with(own_prefix.as_bytes())) {
        return None;
    }
    Some(format!(
        "`{program}` wrote no profile: it defines __llvm_profile_runtime, or lost \
         LLVM_PROFILE_FILE"
    ))
}

pub fn summary(measured: &Measured) -> TestCoverage {
    let profile = &measured.profile;
    TestCoverage {
        functions: profile.function_count(),
        executed: profile.ran().count(),
        missing: measured.missing.clone(),
    }
}

/// Merges text profiles into the output folder's own.
pub fn store_merged(
    profdata: &Profdata,
    profiles: &[PathBuf],
    out: &OutDir,
) -> Result<Profile, MergeError> {
    if profiles.is_empty() {
        return Ok(Profile::default());
    }
    merge_into(&out.path().join(PROFILE_FILE), profdata, profiles, None)
}

/// `clang` is the major version that wrote raw profiles, whose format only its own tools read.
fn merge_into(
    path: &Path,
    profdata: &Profdata,
    profiles: &[PathBuf],
    clang: Option<u32>,
) -> Result<Profile, MergeError> {
    let text = profdata.to_text(profiles, clang)?;
    let profile =
        Profile::parse(PROFILE_FILE, &text).map_err(|mistake| MergeError::Parse(mistake.into()))?;
    files::write_atomically(path, |file| file.write_all(text.as_bytes()))?;
    Ok(profile)
}
