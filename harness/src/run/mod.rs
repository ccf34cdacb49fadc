//! A live run: it takes each test from its requirements to its record, several at a time.
//!
//! `prepare` reads all that a request names. The `dispatcher` then owns all state that changes: it
//! asks the `scheduler` which test may start, hands that to an `executor`, and records what comes
//! back. An executor makes one `attempt` after another, and each attempt carries out launch plans.

mod attempt;
mod checkpoints;
mod dispatcher;
mod executor;
mod foreground;
mod launching;
mod prepare;
mod profiles;
mod requirements;
mod resume;
mod scheduler;
mod second_look;
mod secrets;
mod trace;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

pub use prepare::{Prepared, Scope, select_tests};
pub use profiles::store_merged;
use requirements::Requirements;
use resume::Resumed;
use scheduler::Scheduler;
use secrets::Secrets;
pub use secrets::public_options;

use crate::binary::Binaries;
use crate::build::Builder;
use crate::coverage::{PROFILE_FILE, Profdata};
use crate::error::{FileContext, Result};
use crate::gpu::{self, Discovery};
use crate::launch::{LaunchSettings, Planner, RuleFiles, Runtimes, Scratch, TestRules};
use crate::names::Names;
use crate::process::Input;
use crate::record::{Commit, OutDir, RunInfo, RunRequest, StandardInput};
use crate::report::{self, Baseline, Recorder, Report};
use crate::sys::console::Console;
use crate::text;
use crate::toolchain::rocm;
use crate::verdict::Status;

/// What all the tests of a run share. Apart from caches, nothing in it changes.
struct Context<'a> {
    request: &'a RunRequest,
    out: &'a OutDir,
    planner: Planner<'a>,
    builder: Builder<'a>,
    requirements: Requirements<'a>,
    profdata: Profdata,
    baseline: Option<&'a Baseline>,
    names: Names,
    rocm_root: Option<PathBuf>,
    secrets: Secrets,
    /// The position of the test whose output is shown while it runs.
    foreground: Option<usize>,
}

/// Runs the prepared tests, and returns their report.
pub fn run(mut prepared: Prepared, out: &OutDir, console: &Console) -> Result<Report> {
    let started = Instant::now();
    let resumed = prepared.resumed.take();
    if let Some(resumed) = &resumed {
        out.clear_unfinished(&resumed.kept.iter().map(|record| record.position).collect())?;
    }
    let Prepared {
        request,
        suite,
        sanitizers,
        toolchain,
        rules,
        catalog,
        samples,
        baseline,
        ..
    } = &prepared;
    let mut info = RunInfo::starting_now(&suite.name, sanitizers, catalog);
    info.commit = Commit::of_folder(&suite.folder);

    trace::start(&prepared);
    let scratch = Scratch::create()?;
    let gpus = gpu::discover();
    let cache = request
        .live
        .cache_dir
        .as_ref()
        .map(|folder| folder.as_path().into());
    let context = Context {
        request,
        out,
        planner: Planner {
            suite,
            settings: launch_settings(&prepared),
            rules,
            rule_files: write_rule_files(rules, out, &scratch)?,
            scratch: &scratch,
            runtimes: Runtimes::new(toolchain),
            binaries: Binaries::default(),
            gpus: &gpus,
            device_asan_folders: OnceLock::new(),
        },
        builder: Builder::new(suite, toolchain, sanitizers.clone(), cache),
        requirements: Requirements::new(suite, toolchain, sanitizers),
        profdata: Profdata::new(Some(&toolchain.cc)),
        baseline: baseline.as_ref(),
        names: Names::default(),
        rocm_root: rocm::root(),
        secrets: Secrets::of(suite, &request.live.inherited_options),
        foreground: prepared.foreground.map(|test| test.position),
    };
    describe_gpus(&gpus, &prepared, &mut info);
    describe_setup(&prepared, &context.planner, &mut info);
    context.secrets.hide_in_run(&mut info);

    let mut scheduler = Scheduler::new(&suite.tests, prepared.jobs, &gpus);
    let mut profiles = Vec::new();
    let known = baseline.as_ref();
    let mut recorder = match resumed {
        None => Recorder::begin(out, prepared.start(info), known, started)?,
        Some(mut resumed) => {
            take_over(&mut resumed, info, &mut scheduler);
            profiles = profiles_of(&resumed, out);
            let Resumed {
                start,
                kept,
                seconds,
                ..
            } = resumed;
            Recorder::resume(out, start, kept, seconds, known, started)?
        }
    };
    profiles.extend(dispatcher::dispatch(
        &context,
        scheduler,
        &mut recorder,
        console,
    )?);
    let mut report = recorder.finish()?;
    add_gaps_for_skips(&mut report, &prepared.must_not_skip);
    if request.live.coverage
        || report
            .tests
            .iter()
            .any(|test| test.details.coverage.is_some())
    {
        let merged = store_merged(&context.profdata, &profiles, out);
        report::add_coverage(&mut report, merged, samples.as_ref());
    }
    if let Some(samples) = samples {
        report::order_by_heat(&mut report, samples);
    }
    Ok(report)
}

/// Passes over what a stopped run has finished. `here` is what this machine adds to that run.
fn take_over(resumed: &mut Resumed, here: RunInfo, scheduler: &mut Scheduler<'_>) {
    for record in &resumed.kept {
        if !resumed.to_run.contains(&record.position) {
            scheduler.pass_over(record);
        }
    }
    let first = &mut resumed.start.run;
    let notice = "the code under test had another commit when the run was resumed".to_owned();
    if first.commit != here.commit && !first.notices.contains(&notice) {
        first.notices.push(notice);
    }
    // A requeued job may have come to a node whose GPUs are dead.
    for gap in here.gaps {
        if !first.gaps.contains(&gap) {
            first.gaps.push(gap);
        }
    }
}

/// The text profiles that the finished tests of a stopped run have left.
fn profiles_of(resumed: &Resumed, out: &OutDir) -> Vec<PathBuf> {
    let mut profiles = Vec::new();
    for record in &resumed.kept {
        let earlier = record.details.broken_attempts.iter();
        let attempts = earlier.map(|attempt| &attempt.logs);
        for logs in attempts.chain([&record.details.logs]).flatten() {
            profiles.push(out.path().join(logs).join(PROFILE_FILE));
        }
    }
    profiles.retain(|profile| profile.is_file());
    profiles
}

/// A test that is repeated because it went wrong must run, or a green run would claim a fix.
fn add_gaps_for_skips(report: &mut Report, must_not_skip: &[String]) {
    let tests = report.tests.iter();
    let not_skipped = tests.filter(|test| test.status != Status::Skipped);
    let judged: HashSet<&String> = not_skipped.map(|test| &test.id.name).collect();
    let missed = must_not_skip.iter().filter(|name| !judged.contains(name));
    let names: Vec<String> = missed.map(|name| format!("`{name}`")).collect();
    if !names.is_empty() && report.run.interrupted_by.is_none() {
        let names = text::listing(names, 5);
        let gap = format!("it was to repeat {names}, which it skipped or the suite no longer has");
        report.run.gaps.push(gap);
    }
}

fn launch_settings(prepared: &Prepared) -> LaunchSettings {
    let options = &prepared.request.live;
    LaunchSettings {
        sanitizers: prepared.sanitizers.clone(),
        leak_check: !options.no_leak_check,
        timeout_multiplier: options.timeout_multiplier,
        unwinder: options.unwinder,
        coverage: options.coverage,
        builds_have_coverage: prepared.toolchain.adds_coverage,
        debugged: prepared
            .foreground
            .filter(|test| test.is_debugged)
            .map(|test| test.position),
        input: match prepared.request.standard_input() {
            StandardInput::Nothing => Input::Null,
            StandardInput::File { .. } | StandardInput::Stream => Input::Inherited,
        },
    }
}

fn write_rule_files(rules: &TestRules, out: &OutDir, scratch: &Scratch) -> Result<RuleFiles> {
    let folder = scratch
        .for_options(out.path())
        .cannot("link to", out.path())?;
    rules.write_files(|name, content| {
        let relative = out
            .new_rule_file(name, content)
            .cannot("write the rules into", out.path())?;
        Ok(format!("{folder}/{relative}"))
    })
}

fn describe_gpus(discovery: &Discovery, prepared: &Prepared, info: &mut RunInfo) {
    info.gpus.clone_from(&discovery.gpus);
    let remarks = discovery.remarks.join("; ");
    let needs = prepared
        .suite
        .tests
        .iter()
        .filter(|test| test.not_run.is_none());
    let deprived = needs
        .filter(|test| discovery.has_lost(test.gpus.count, &test.gpus.targets))
        .count();
    if prepared.request.live.require_gpu && discovery.gpus.is_empty() {
        info.gaps
            .push(format!("--require-gpu found no GPU: {remarks}"));
    } else if deprived > 0 {
        let tests = text::count(deprived, "test");
        info.gaps.push(format!(
            "{tests} could not have the GPUs of this machine: {remarks} (to run without them, \
             leave them out of ROCR_VISIBLE_DEVICES, which may be empty)"
        ));
    } else if discovery.has_hardware {
        info.notices.extend_from_slice(&discovery.remarks);
    }
}

fn describe_setup(prepared: &Prepared, planner: &Planner<'_>, info: &mut RunInfo) {
    info.shard.clone_from(&prepared.selected.shard);
    info.is_filtered = prepared.selected.is_filtered;
    info.is_partial = prepared.selected.is_partial;
    info.no_leak_check = prepared.request.live.no_leak_check;
    let options = planner.common_options();
    info.options = options.by_variable();
    info.notices.extend_from_slice(&prepared.suite.notices);
    info.notices.extend(options.notices);
    if let Some(notice) = notice_of_input(prepared.request.standard_input()) {
        info.notices.push(notice.into());
    }
}

/// Says what handing on standard input means for a second run of the command.
fn notice_of_input(input: &StandardInput) -> Option<&'static str> {
    match input {
        StandardInput::Nothing => None,
        StandardInput::File { path: Some(_), .. } => Some(
            "the command was given harness's standard input: a second run, and the `reproduce` \
             line, read that file again",
        ),
        StandardInput::File { path: None, .. } => Some(
            "the command was given harness's standard input: a second run reads it again, and the \
             `reproduce` line must be given the same input",
        ),
        StandardInput::Stream => Some(
            "the command was given harness's standard input, which can be read only once: a \
             second look gets what is left of it, and the `reproduce` line must be given the same \
             input; redirect it from a file to make runs repeatable",
        ),
    }
}
