//! `merge`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::common::{OutArgs, Output};
use crate::coverage::{PROFILE_FILE, Profdata};
use crate::error::{Error, FileContext, Result};
use crate::report::exit::{ExitCode, Strictness};
use crate::report::{self, Baseline, Report};
use crate::run;
use crate::sys::console::Console;

#[derive(clap::Args)]
pub struct MergeArgs {
    #[command(flatten)]
    output: OutArgs,
    /// Exit 3 if any test was skipped
    #[arg(long)]
    fail_on_skip: bool,
    /// Output folders of shards, or of whole runs. One that was killed counts as far as it got
    #[arg(value_name = "RUN_DIR", required = true)]
    runs: Vec<PathBuf>,
}

/// What has been read of the runs to merge.
#[derive(Default)]
struct Parts {
    reports: Vec<Report>,
    profiles: Vec<PathBuf>,
    /// Why some of the arguments gave no report.
    gaps: Vec<String>,
    seen: HashSet<PathBuf>,
}

pub fn merge(args: &MergeArgs, console: &Console) -> Result<ExitCode> {
    let out = &args.output.out;
    let mut parts = Parts::default();
    for run in &args.runs {
        parts.add(run, out)?;
    }
    if parts.reports.is_empty() {
        return Err(Error::Usage(format!(
            "nothing to merge: {}",
            parts.gaps.join("; ")
        )));
    }
    let baseline = args
        .output
        .baseline
        .as_deref()
        .map(Baseline::load)
        .transpose()?;
    let has_coverage = parts.reports.iter().any(|part| part.coverage.is_some());
    let mut merged = report::merge(parts.reports, parts.gaps, baseline.as_ref());

    let strictness = Strictness {
        findings_only: args.output.findings_only,
        fail_on_skip: args.fail_on_skip,
    };
    let output = Output::claim(out, strictness)?;
    if has_coverage {
        let profile = run::store_merged(&Profdata::new(None), &parts.profiles, &output.folder);
        report::add_coverage(&mut merged, profile, None);
    }
    output.conclude(&merged, console)
}

impl Parts {
    /// `run` is an output folder, or the `report.json` in one.
    fn add(&mut self, run: &Path, out: &Path) -> Result<()> {
        let Some(mut report) = report::load_run(run)? else {
            self.gaps.push(format!(
                "{} holds no report.json, and no journal",
                run.display()
            ));
            return Ok(());
        };
        let real = run.canonicalize().cannot("open", run)?;
        let folder = if real.is_file() {
            real.parent().unwrap_or(&real)
        } else {
            &real
        };
        if out.canonicalize().is_ok_and(|out| out == folder) {
            return Err(Error::Usage(format!(
                "merging into {} would overwrite that run: choose another --out",
                run.display()
            )));
        }
        if !self.seen.insert(real.clone()) {
            self.gaps.push(format!("{} was given twice", run.display()));
            return Ok(());
        }

        let profile = folder.join(PROFILE_FILE);
        if profile.is_file() {
            self.profiles.push(profile);
        }
        make_log_paths_absolute(&mut report, folder);
        self.reports.push(report);
        Ok(())
    }
}

/// The logs stay where they are, in the `folder` of their own run.
fn make_log_paths_absolute(report: &mut Report, folder: &Path) {
    for test in &mut report.tests {
        let details = &mut test.details;
        let of_earlier_attempts = details
            .broken_attempts
            .iter_mut()
            .map(|attempt| &mut attempt.logs);
        for logs in of_earlier_attempts.chain([&mut details.logs]).flatten() {
            *logs = folder.join(&logs).to_string_lossy().into_owned();
        }
    }
}
