//! `merge`.

use std::collections::HashSet;
use std::path::PathBuf;

use super::common::{self, OutArgs};
use crate::coverage::{PROFILE_FILE, Profdata};
use crate::error::{Error, FileContext, Result};
use crate::report;
use crate::report::exit::Exit;
use crate::run;
use crate::sys::console::Console;

#[derive(clap::Args)]
pub struct MergeArgs {
    #[command(flatten)]
    output: OutArgs,
    /// Output folders of shards, or of whole runs
    #[arg(value_name = "RUN_DIR", required = true)]
    runs: Vec<PathBuf>,
}

pub fn merge(args: &MergeArgs, console: &Console) -> Result<Exit> {
    let mut profiles = Vec::new();
    let (mut parts, mut gaps, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for run in &args.runs {
        // A shard that crashed leaves no report.
        if !run.is_file() && !run.join("report.json").exists() {
            gaps.push(format!("{} holds no report.json", run.display()));
            continue;
        }
        let real = run.canonicalize().cannot("open", run)?;
        let folder = if real.is_file() {
            real.parent().unwrap_or(&real)
        } else {
            &real
        };
        if args
            .output
            .out
            .canonicalize()
            .is_ok_and(|out| out == folder)
        {
            return Err(Error::Usage(format!(
                "merging into {} would overwrite that run: choose another --out",
                run.display()
            )));
        }
        if !seen.insert(real.clone()) {
            gaps.push(format!("{} was given twice", run.display()));
            continue;
        }
        let mut part = report::load(run)?;
        profiles.extend(Some(folder.join(PROFILE_FILE)).filter(|profile| profile.is_file()));
        // The logs stay where they are.
        let logs = part.tests.iter_mut().flat_map(|test| {
            test.details.logs.iter_mut().chain(
                test.details
                    .broken_attempts
                    .iter_mut()
                    .flat_map(|attempt| &mut attempt.logs),
            )
        });
        logs.for_each(|logs| *logs = folder.join(&*logs).to_string_lossy().into_owned());
        parts.push(part);
    }
    if parts.is_empty() {
        return Err(Error::Usage(format!(
            "nothing to merge: {}",
            gaps.join("; ")
        )));
    }
    let has_coverage = parts.iter().any(|part| part.coverage.is_some());
    let mut merged = report::merge(parts, gaps, args.output.baseline()?.as_ref());
    let out = args.output.claim()?;
    if has_coverage {
        report::add_coverage(
            &mut merged,
            run::store_merged(&Profdata::new(None), &profiles, &out),
            None,
        );
    }
    common::conclude(&merged, &out, &args.output, console)
}
