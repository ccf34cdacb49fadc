//! A live run: it takes each test from its requirements to its record, several at a time.
//!
//! `prepare` reads all that a request names. The `dispatcher` then owns all state that changes: it
//! asks the `scheduler` which test may start, hands that to an `executor`, and records what comes
//! back. An executor makes one `attempt` after another, and each attempt carries out launch plans.

mod attempt;
mod checkpoints;
mod dispatcher;
mod executor;
mod launching;
mod prepare;
mod profiles;
mod requirements;
mod scheduler;
mod second_look;
mod trace;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

pub use prepare::{Prepared, select_tests};
pub use profiles::store_merged;
use requirements::Requirements;

use crate::binary::Binaries;
use crate::build::Builder;
use crate::coverage::Profdata;
use crate::error::{FileContext, Result};
use crate::gpu::{self, Discovery};
use crate::launch::{LaunchSettings, Planner, RuleFiles, Runtimes, Scratch, TestRules};
use crate::names::Names;
use crate::process::Input;
use crate::record::{Commit, OutDir, RunInfo, RunRequest, RunStart, StandardInput};
use crate::report::{self, Baseline, Recorder, Report};
use crate::sys::console::Console;
use crate::text;
use crate::toolchain::rocm;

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
}

/// Runs the prepared tests, and returns their report.
pub fn run(prepared: Prepared, out: &OutDir, console: &Console) -> Result<Report> {
    let started = Instant::now();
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
    };
    describe_gpus(&gpus, &prepared, &mut info);
    describe_setup(&prepared, &context.planner, &mut info);

    let start = RunStart::new(request.clone(), info, prepared.planned_tests(), catalog);
    let mut recorder = Recorder::begin(out, start, baseline.as_ref(), started)?;
    let profiles = dispatcher::dispatch(&context, prepared.jobs, &mut recorder, console)?;
    let mut report = recorder.finish()?;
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

fn launch_settings(prepared: &Prepared) -> LaunchSettings {
    let options = &prepared.request.live;
    LaunchSettings {
        sanitizers: prepared.sanitizers.clone(),
        leak_check: !options.no_leak_check,
        timeout_multiplier: options.timeout_multiplier,
        unwinder: options.unwinder,
        coverage: options.coverage,
        builds_have_coverage: prepared.toolchain.adds_coverage,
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
