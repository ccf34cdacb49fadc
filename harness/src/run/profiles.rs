//! Gathers the LLVM profiles of a test, and then of the run.

use std::fs;
use std::path::{Path, PathBuf};

use super::Context;
use super::attempt::{Attempt, Finished, Purpose};
use crate::coverage::{PROFILE_FILE, Profdata, Profile};
use crate::evidence::{Image, Lineage};
use crate::process::Invocation;
use crate::record::OutDir;
use crate::report::TestCoverage;
use crate::sys::files;
use crate::sys::sync::lock;
use crate::text;
use crate::verdict::Measured;

const RAW_FOLDER: &str = "profiles";

impl Attempt<'_> {
    pub fn measures_coverage(&self) -> bool {
        self.purpose == Purpose::Verdict
            && (self.context.settings.coverage || !self.test().must_run.is_empty())
    }

    /// `folder` is the log folder, under a name without `%`.
    pub fn set_profile_file(&self, command: &mut Invocation, folder: &str) {
        if self.measures_coverage() {
            // `%m` gives each module a file of its own, and makes a forked child add to its parent's.
            command.set(
                "LLVM_PROFILE_FILE",
                format!("{folder}/{RAW_FOLDER}/%p-%m.profraw"),
            );
        } else if self.context.settings.toolchain.adds_coverage {
            // A second look, or a test that was built so for another's sake, would write into its working directory.
            command.set("LLVM_PROFILE_FILE", "/dev/null");
        }
    }
}

pub fn measure(context: &Context<'_>, finished: &Finished) -> Measured {
    let entries = fs::read_dir(finished.folder.join(RAW_FOLDER))
        .into_iter()
        .flatten()
        .flatten();
    let raw: Vec<PathBuf> = entries
        .filter(|entry| entry.metadata().is_ok_and(|file| file.len() > 0))
        .map(|entry| entry.path())
        .collect();
    let profiled = |path: &String| {
        context
            .binaries
            .get(path)
            .filter(|binary| binary.has_profile_counters)
    };
    let images = || {
        finished
            .evidence
            .images
            .iter()
            .filter(|image| image.lineage == Lineage::Started)
    };
    let modules = |image: &Image| {
        std::iter::once(&image.executable)
            .chain(&image.modules)
            .filter_map(profiled)
            .collect::<Vec<_>>()
    };

    let has_written = |image: &Image| {
        raw.iter().any(|file| {
            file.file_name().is_some_and(|name| {
                name.to_string_lossy()
                    .starts_with(&format!("{}-", image.pid))
            })
        })
    };
    let gap = |image: &Image| {
        match image.unflushed.iter().find(|path| profiled(path).is_some()) {
        _ if !image.ended && !image.died => {
            Some(format!("`{}` was killed, or left by a raw system call, before it wrote its profile", image.name()))
        }
        Some(path) => Some(format!(
            "{} is stripped, so its profile could not be written when `{}` ended without exit",
            text::base_name(path),
            image.name()
        )),
        None => (!has_written(image)).then(|| {
            format!("`{}` wrote no profile: it defines __llvm_profile_runtime, or lost LLVM_PROFILE_FILE", image.name())
        }),
    }
    };
    let gaps: indexmap::IndexSet<String> = images()
        .filter(|image| !modules(image).is_empty())
        .filter_map(gap)
        .take(100)
        .collect();
    let mut measured = Measured {
        missing: gaps.into_iter().collect(),
        ..Measured::default()
    };
    if !raw.is_empty() {
        let clang = images().flat_map(modules).find_map(|binary| binary.clang);
        match store(context, &raw, clang, &finished.folder.join(PROFILE_FILE)) {
            Ok(profile) => measured.profile = profile,
            Err(cause) => measured.missing.push(cause),
        }
    }
    measured
}

fn store(
    context: &Context<'_>,
    raw: &[PathBuf],
    clang: Option<u32>,
    path: &Path,
) -> Result<Profile, String> {
    let text = context.profdata.to_text(raw, clang)?;
    let profile = Profile::parse(PROFILE_FILE, &text).map_err(|mistake| mistake.to_string())?;
    fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    lock(&context.profiles).push(path.into());
    Ok(profile)
}

pub fn summary(measured: &Measured) -> TestCoverage {
    let executed = measured
        .profile
        .functions()
        .filter(|(_, executed)| *executed)
        .count();
    TestCoverage {
        functions: measured.profile.functions().count(),
        executed,
        missing: measured.missing.clone(),
    }
}

/// Merges text profiles into the output folder's own.
pub fn store_merged(
    profdata: &Profdata,
    profiles: &[PathBuf],
    out: &OutDir,
) -> Result<Profile, String> {
    if profiles.is_empty() {
        return Ok(Profile::default());
    }
    let text = profdata.to_text(profiles, None)?;
    let written = files::write_atomically(&out.path().join(PROFILE_FILE), |file| {
        file.write_all(text.as_bytes())
    });
    written.map_err(|error| error.to_string())?;
    Profile::parse(PROFILE_FILE, &text).map_err(|mistake| mistake.to_string())
}
