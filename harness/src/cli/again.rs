//! `run --rerun-failed` and `run --resume`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::common::{self, DEFAULT_OUT, Output};
use super::earlier::{self, EarlierFolder, PresentVariables, say};
use super::live::{self, RunArgs};
use super::next_step::Origin;
use crate::error::{Error, FileContext, Result};
use crate::record::{OsText, OutDir, Source, StoredRun, out_dir};
use crate::report::exit::{self, ExitCode, Strictness};
use crate::report::{self, Report};
use crate::run::{self, Prepared, Scope};
use crate::suite::Selection;
use crate::sys::console::Console;
use crate::text;
use crate::tool::TOOL_LIST;
use crate::verdict::Status;

/// The flags of `run` that were typed. clap's own conflicts would also count a `CC` that is set.
pub struct TypedFlags(Vec<String>);

impl FromArgMatches for TypedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut typed = Vec::new();
        for flag in RunArgs::augment_args(Command::new("run")).get_arguments() {
            if matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
                typed.push(match flag.get_long() {
                    Some(name) => format!("--{name}"),
                    None => "a suite file".into(),
                });
            }
        }
        Ok(Self(typed))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for TypedFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl TypedFlags {
    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|typed| typed == flag)
    }

    /// Fails if anything but `flag` and the `allowed` ones was typed.
    pub fn check_beside(&self, flag: &str, allowed: &[&str]) -> Result<()> {
        let mut typed = self.0.iter();
        match typed.find(|other| *other != flag && !allowed.contains(&other.as_str())) {
            None => Ok(()),
            Some(other) => Err(Error::Usage(format!(
                "{flag} takes the suite and the flags from that run, so it cannot be given \
                 {other}; it accepts only {}",
                allowed.join(" and ")
            ))),
        }
    }
}

pub fn rerun_failed(
    run_dir: &Path,
    out: Option<PathBuf>,
    jobs: Option<NonZeroUsize>,
    console: &Console,
) -> Result<ExitCode> {
    let folder = EarlierFolder::find(run_dir)?;
    if OutDir::is_in_use(&folder.path) {
        return Err(Error::Usage(format!(
            "the run in {} is still going: wait for its end",
            folder.shown()
        )));
    }
    let start = folder.read()?.start;
    let named_out = out.unwrap_or_else(|| default_out(&folder));
    folder.check_apart_from(&named_out)?;
    let out = std::path::absolute(&named_out).cannot("find", &named_out)?;

    let report = report::load_run(&folder.path)?
        .ok_or_else(|| Error::Usage(format!("{} was cleared just now", folder.shown())))?;
    let strictness = Strictness::of(&start.request);
    let wanted = Wanted::of(&report, strictness, &start.must_not_skip);
    if wanted.names.is_empty() {
        return Ok(nothing_to_rerun(&folder, &report, strictness, console));
    }

    let mut request = folder.enter(&start.request, console)?;
    earlier::take_variables(&mut request, PresentVariables::Win);
    earlier::restore_input(&mut request)?;
    request.out = OsText::new(&out);
    request.live.jobs = jobs.or(request.live.jobs);
    if let Source::Suite {
        selection,
        shard,
        balance,
        ..
    } = &mut request.source
    {
        (*selection, *shard, *balance) = (Selection::default(), None, None);
    }
    let scope = Scope {
        names: Some(&wanted.names),
        suite_text: None,
    };
    let mut prepared = Prepared::within(request, scope)?;
    if prepared.test_count() == 0 {
        return Err(Error::Usage(format!(
            "the suite no longer has any of the tests to run again: {}",
            text::listing(wanted.names.iter().map(|name| format!("`{name}`")), 5)
        )));
    }
    prepared.insist_on(wanted.must_not_skip);

    let output = Output::claim(&out, strictness)?.named(named_out);
    let line = format!(
        "Running {} of {} again.",
        text::count(prepared.test_count(), "test"),
        folder.shown()
    );
    say(console, &line);
    let report = run::run(prepared, &output.folder, console)?;
    output.conclude(&report, console)
}

/// The usual folder or, if the run lies in that, a new one which no run clears.
fn default_out(earlier: &EarlierFolder) -> PathBuf {
    let usual = Path::new(DEFAULT_OUT);
    let holds_run = usual.canonicalize();
    if !holds_run.is_ok_and(|usual| earlier.path.starts_with(usual)) {
        return usual.into();
    }
    let mut number = 1;
    loop {
        let folder = usual.join(out_dir::AGAIN).join(format!("rerun-{number}"));
        if !folder.exists() {
            return folder;
        }
        number += 1;
    }
}

/// The tests of a report that a rerun is for.
#[derive(Default)]
struct Wanted {
    names: Vec<String>,
    /// Those of them that went wrong, so that the rerun proves nothing if it skips them.
    must_not_skip: Vec<String>,
}

impl Wanted {
    /// `owed_before` are the tests that the report's own run was not to skip.
    fn of(report: &Report, strictness: Strictness, owed_before: &[String]) -> Self {
        let mut wanted = Self::default();
        let has_broken = (report.tests.iter()).any(|test| test.verdict.has_problem(Status::Broken));
        for test in &report.tests {
            let name = &test.id.name;
            let is_owed = match test.status {
                Status::Failed | Status::Broken | Status::Unchecked => true,
                Status::Skipped => owed_before.contains(name),
                Status::Passed => continue,
            };
            if is_owed {
                wanted.must_not_skip.push(name.clone());
            }
            if is_owed
                || strictness.fail_on_skip
                || test.verdict.is_unfinished()
                || (has_broken && test.verdict.lacks_dependency())
            {
                wanted.names.push(name.clone());
            }
        }
        wanted
    }
}

/// A run can be red without a test that went wrong, and running nothing does not make it green.
fn nothing_to_rerun(
    folder: &EarlierFolder,
    report: &Report,
    strictness: Strictness,
    console: &Console,
) -> ExitCode {
    let line = format!(
        "Nothing to run again: no test of {} failed, or was broken, unchecked or unfinished.",
        folder.shown()
    );
    say(console, &line);
    let (code, explanation) = exit::of_report(report, strictness);
    if code == ExitCode::Success {
        return code;
    }
    say(console, &explanation.unwrap_or_default());
    ExitCode::Inconclusive
}

pub fn resume(run_dir: &Path, jobs: Option<NonZeroUsize>, console: &Console) -> Result<ExitCode> {
    let folder = EarlierFolder::find(run_dir)?;
    // Only a folder that holds a run is locked, and only under the lock is its journal final.
    folder.read()?;
    let out = OutDir::reopen(&folder.path)?;
    let stored = folder.read()?;
    let strictness = Strictness::of(&stored.start.request);
    if is_complete(&stored) && folder.path.join(out_dir::JSON).is_file() {
        let line = format!("The run in {} is complete already.", folder.shown());
        say(console, &line);
        let origin = Origin {
            out: &folder.named,
            has_journal: true,
        };
        let report = report::load(&folder.path)?;
        return Ok(common::announce(&report, origin, strictness, console));
    }

    let mut request = folder.enter(&stored.start.request, console)?;
    earlier::take_variables(&mut request, PresentVariables::FillIn);
    if request.live.inherited_tools.is_none() && live::inherited_tools().is_some() {
        return Err(Error::Usage(format!(
            "cannot resume {}: {TOOL_LIST} is set, and was not when the run began",
            folder.shown()
        )));
    }
    earlier::restore_input(&mut request)?;
    request.live.jobs = jobs.or(request.live.jobs);
    // The shard is not worked out again, since the report that balanced it may have changed.
    let planned = stored.start.tests.iter();
    let names: Vec<String> = planned.map(|test| test.id.name.clone()).collect();
    let scope = Scope {
        names: Some(&names),
        suite_text: None,
    };
    let mut prepared = Prepared::within(request, scope)?;
    let left = prepared.resume(stored).map_err(|changes| {
        Error::Usage(format!(
            "cannot resume {}, whose one report must mean one thing: {}. Undo that, or run what \
             is left with --rerun-failed",
            folder.shown(),
            text::listing(changes, 10)
        ))
    })?;

    let output = Output::of(out, folder.named.clone(), strictness);
    let line = format!(
        "Resuming {}: {left} of {} to run.",
        folder.shown(),
        text::count(names.len(), "test")
    );
    say(console, &line);
    let report = run::run(prepared, &output.folder, console)?;
    output.conclude(&report, console)
}

/// True if the run came to its end by itself, and no test of it was cut short.
fn is_complete(run: &StoredRun) -> bool {
    let mut records = run.records.iter();
    run.end.is_some_and(|end| end.interrupted_by.is_none())
        && run.records.len() >= run.start.tests.len()
        && !records.any(|record| record.judgement.verdict.is_unfinished())
}
