//! `replay`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::common::{self, Output};
use super::earlier::{self, EarlierFolder, PresentVariables, say};
use super::next_step;
use crate::error::{Error, FileContext, Result};
use crate::process::debugger::DEBUGGER;
use crate::record::{OsText, RunRequest, RunStart, Source, StandardInput, SuiteSource};
use crate::report::exit::{self, ExitCode, Strictness};
use crate::report::{self, Report, terminal};
use crate::run::{self, Prepared, Scope};
use crate::sys::console::Console;
use crate::sys::files::{self, Limit};
use crate::sys::guard;
use crate::text;

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// Start the test under gdb, and stop at a sanitizer's report. Leaks cannot be checked there
    #[arg(long)]
    gdb: bool,
    /// Keep the reports and logs of the replay in this folder [default: none are kept]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The output folder of an earlier run. It is left as it is
    #[arg(value_name = "RUN_DIR")]
    run: PathBuf,
    /// The test's name, which a run of one test does not need
    #[arg(value_name = "TEST")]
    test: Option<String>,
}

pub fn replay(args: &ReplayArgs, console: &Console) -> Result<ExitCode> {
    let (folder, asked) = find_run(args)?;
    let start = folder.read()?.start;
    let planned: Vec<&str> = start.tests.iter().map(|test| &*test.id.name).collect();
    let name = choose(asked.as_deref(), &planned, &folder)?.to_owned();
    if args.gdb && which::which(DEBUGGER).is_err() {
        return Err(Error::Usage(format!("--gdb needs {DEBUGGER} on PATH")));
    }

    let temporary = tempfile::tempdir().cannot("create a folder in", std::env::temp_dir())?;
    let named_out = args.out.as_deref().unwrap_or(temporary.path());
    let out = std::path::absolute(named_out).cannot("find", named_out)?;
    folder.check_apart_from(&out)?;
    guard::remove_if_killed(temporary.path());

    let mut request = folder.enter(&start.request, console)?;
    earlier::take_variables(&mut request, PresentVariables::Win);
    if args.gdb {
        check_input_for_debugger(&request)?;
    } else {
        earlier::restore_input(&mut request)?;
    }
    request.out = OsText::new(&out);
    let mut strictness = Strictness::of(&request);
    // The debugger leaves the test unchecked, and no flag may turn that into a pass.
    strictness.findings_only &= !args.gdb;

    let names = [name.clone()];
    let scope = Scope {
        names: Some(&names),
        suite_text: stored_suite(&start),
    };
    let mut prepared = Prepared::within(request, scope)?;
    let can_be_debugged = prepared.bring_to_foreground(&name, args.gdb)?;
    introduce(&prepared, &start, args.gdb, console);

    let output = Output::claim(&out, strictness)?.named(named_out.into());
    let report = run::run(prepared, &output.folder, console)?;
    let here = common::working_directory();
    if args.out.is_some() {
        report::write_all(&report, &output.folder, &here)?;
        let kept = named_out.to_string_lossy();
        console.print(&terminal::conclusion(&report, &kept, &here));
    } else {
        console.print(&terminal::conclusion(&report, "", &here));
    }

    let (code, explanation) = exit::of_report(&report, strictness);
    if let Some(sentence) = explanation {
        say(console, &sentence);
    }
    if code == ExitCode::Findings && !args.gdb && can_be_debugged && stops_a_debugger(&report) {
        let mut words = next_step::replay(next_step::operand(&folder.named), &name);
        words.insert(1, OsString::from("--gdb"));
        common::print_next_step(words, console);
    }
    Ok(code)
}

/// A merged report leads on to the run that had the test, under the name that it has there.
fn find_run(args: &ReplayArgs) -> Result<(EarlierFolder, Option<String>)> {
    let folder = EarlierFolder::find(&args.run)?;
    let Some(merged) = folder.report_without_journal()? else {
        return Ok((folder, args.test.clone()));
    };
    let names: Vec<&str> = merged.tests.iter().map(|test| &*test.name).collect();
    let name = choose(args.test.as_deref(), &names, &folder)?;
    let test = merged.tests.iter().find(|test| test.name == name);
    match test.and_then(|test| Some((test, next_step::run_folder_of(test)?))) {
        Some((test, part)) => Ok((EarlierFolder::find(part)?, Some(test.id.name.clone()))),
        None => Ok((folder, args.test.clone())),
    }
}

fn choose<'a>(asked: Option<&str>, names: &[&'a str], folder: &EarlierFolder) -> Result<&'a str> {
    let folder = folder.shown();
    match (asked, names) {
        (None, [only]) => Ok(only),
        (None, _) => Err(Error::Usage(format!(
            "name the test of {folder} to replay: {}",
            text::suggest("", names)
        ))),
        (Some(asked), _) => {
            let found = names.iter().copied().find(|name| *name == asked);
            found.ok_or_else(|| {
                let advice = text::suggest(asked, names);
                Error::Usage(format!("{folder} has no test `{asked}`: {advice}"))
            })
        }
    }
}

fn stored_suite(start: &RunStart) -> Option<&str> {
    start.inputs.as_ref()?.suite.as_deref()
}

fn check_input_for_debugger(request: &RunRequest) -> Result<()> {
    match request.standard_input() {
        StandardInput::Nothing | StandardInput::File { path: Some(_), .. } => Ok(()),
        StandardInput::File { path: None, .. } | StandardInput::Stream => Err(Error::Usage(
            "the command read harness's standard input, which gdb needs for itself: run `exec` \
             with its input redirected from a file, and replay that"
                .into(),
        )),
    }
}

/// Says in what the replay may differ from the run.
fn introduce(prepared: &Prepared, start: &RunStart, is_debugged: bool, console: &Console) {
    if let Source::Suite {
        suite: SuiteSource::File(path),
        ..
    } = &start.request.source
        && let Some(stored) = stored_suite(start)
        && has_changed(path.as_path(), stored)
    {
        let line = format!(
            "{} has changed since the run. This is the test as it was; `run --rerun-failed` takes \
             it as it is now.",
            path.as_path().display()
        );
        say(console, &line);
    }
    let variables = prepared.variables();
    if !variables.is_empty() {
        let names = text::listing(variables, 10);
        let line = format!("Taken from this environment, since a run stores no values: {names}.");
        say(console, &line);
    }
    if is_debugged {
        let line = "Leaks cannot be checked under gdb, because the leak check must trace the \
                    program itself.";
        say(console, line);
    }
}

/// A pipe is not opened, since it may never end.
fn has_changed(suite: &Path, stored: &str) -> bool {
    suite.is_file()
        && files::read_text(suite, Limit::WRITTEN_BY_HAND).is_ok_and(|now| now != stored)
}

/// True if a finding is reported where it happens, as a leak is not.
fn stops_a_debugger(report: &Report) -> bool {
    let mut findings = report.findings.iter();
    findings.any(|finding| !finding.is_suppressed() && !finding.obeys_leak_rules())
}
