//! A live run: it takes each test from its requirements to its verdict, several at a time.

mod attempt;
mod devices;
mod execute;
mod invocation;
mod profiles;
mod requirements;
mod retry;
mod rules;
mod runtime_choice;
mod scheduler;
mod second_look;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::Instant;

pub use profiles::store_merged;
pub use requirements::Requirements;
pub use rules::TestRules;
use scheduler::{Scheduler, Step};

use crate::binary::Binaries;
use crate::build::Builder;
use crate::coverage::{Profdata, Profile};
use crate::error::{Error, Result};
use crate::gpu;
use crate::launch::{Runtimes, Scratch};
use crate::process::Slot;
use crate::record::OutDir;
use crate::report::progress::Progress;
use crate::report::{Assembly, Baseline, RunInfo, TestDetails};
use crate::sanitizer::Sanitizers;
use crate::suite::shard::Shard;
use crate::suite::{Suite, Test, Unwinder};
use crate::symbolizer;
use crate::sys::Interrupt;
use crate::sys::console::Console;
use crate::sys::sync::lock;
use crate::text;
use crate::toolchain::Toolchain;
use crate::verdict::{Problem, Verdict};

/// Gives the command line that runs the named test again.
pub type Reproduce = Box<dyn Fn(&str) -> Vec<OsString> + Sync>;

pub struct Settings {
    /// Empty: whatever each test's binaries link.
    pub sanitizers: Sanitizers,
    pub leak_check: bool,
    pub jobs: usize,
    pub timeout_multiplier: f64,
    /// In place of each test's own.
    pub unwinder: Option<Unwinder>,
    pub baseline: Option<Baseline>,
    /// Only some of the suite's tests were selected.
    pub is_partial: bool,
    pub shard: Option<Shard>,
    pub retries: u32,
    /// For every test, and not only those with `must_run`.
    pub coverage: bool,
    pub require_gpu: bool,
    pub shares_symbolizer: bool,
    pub toolchain: Toolchain,
    pub cache: Option<PathBuf>,
    pub reproduce: Reproduce,
}

/// What all the tests of a run share.
struct Context<'a> {
    suite: &'a Suite,
    settings: &'a Settings,
    out: &'a OutDir,
    rules: &'a TestRules,
    rule_files: rules::GeneratedFiles,
    symbolizer: Option<symbolizer::Service>,
    scratch: Scratch,
    builder: Builder<'a>,
    requirements: Requirements<'a>,
    runtimes: Runtimes<'a>,
    binaries: Binaries,
    profdata: Profdata,
    /// The text profile of each test that has one.
    profiles: Mutex<Vec<PathBuf>>,
    gpus: &'a gpu::Discovery,
    /// The GPUs of each test that asked for some, by its position.
    allotments: Mutex<HashMap<usize, Vec<gpu::Gpu>>>,
    device_asan_folders: OnceLock<Vec<PathBuf>>,
    interrupt: &'a Interrupt,
}

struct State<'a, 'b> {
    scheduler: Scheduler<'a>,
    assembly: Assembly<'b>,
    failure: Option<Error>,
}

pub struct Ran<'a> {
    pub assembly: Assembly<'a>,
    /// Of all the tests that had one, or why they could not be merged.
    pub profile: Result<Profile, String>,
}

/// Runs `suite.tests`, and fills in what `info` says about a live run.
pub fn run<'a>(
    suite: &'a Suite,
    settings: &'a Settings,
    rules: &TestRules,
    out: &OutDir,
    console: &Console,
    info: &mut RunInfo,
) -> Result<Ran<'a>> {
    let interrupt = Interrupt::get();
    let (scratch, gpus) = (Scratch::create()?, &gpu::discover());
    let context = Context {
        suite,
        settings,
        out,
        rules,
        rule_files: rules.generate(out, &scratch)?,
        // Without it the run is only slower.
        symbolizer: settings
            .shares_symbolizer
            .then(|| symbolizer::Service::start(scratch.path()).ok())
            .flatten(),
        scratch,
        builder: Builder::new(
            suite,
            &settings.toolchain,
            settings.sanitizers.clone(),
            settings.cache.clone(),
        ),
        requirements: Requirements::new(suite, &settings.toolchain, &settings.sanitizers),
        runtimes: Runtimes::new(&settings.toolchain),
        binaries: Binaries::default(),
        profdata: Profdata::new(Some(&settings.toolchain.cc)),
        profiles: Mutex::default(),
        gpus,
        allotments: Mutex::default(),
        device_asan_folders: OnceLock::new(),
        interrupt,
    };
    info.shard.clone_from(&settings.shard);
    info.gpus.clone_from(&gpus.gpus);
    if settings.require_gpu && gpus.gpus.is_empty() {
        info.gaps.push(format!(
            "--require-gpu found no GPU: {}",
            gpus.remarks.join("; ")
        ));
    } else if gpus.has_hardware {
        info.notices.extend(gpus.remarks.iter().cloned());
    }
    let common = attempt::common_options(&context);
    info.options = attempt::by_name(&common);
    info.notices
        .extend(suite.notices.iter().cloned().chain(common.notices));
    (info.is_partial, info.no_leak_check) = (settings.is_partial, !settings.leak_check);

    let state = Mutex::new(State {
        scheduler: Scheduler::new(&suite.tests, settings.jobs, gpus),
        assembly: Assembly::new(settings.baseline.as_ref()),
        failure: None,
    });
    let (changed, progress) = (Condvar::new(), Progress::new(console, suite.tests.len()));
    let run_info = &*info;
    std::thread::scope(|scope| {
        // This thread works too, so a machine that refuses more of them only runs slower.
        let work = || work(&context, run_info, &state, &changed, &progress);
        (1..settings.jobs.min(suite.tests.len()))
            .for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });

    info.interrupted_by = interrupt.signal();
    let State {
        scheduler,
        mut assembly,
        failure,
    } = state.into_inner().unwrap_or_else(PoisonError::into_inner);
    for position in scheduler.waiting() {
        let test = &suite.tests[position];
        assembly.add(
            position,
            &test.name,
            details_of(settings, test),
            Verdict::of_problem(Problem::skipped("the run was interrupted before it")),
        );
    }
    failure.map_or_else(
        || {
            Ok(Ran {
                assembly,
                profile: store_merged(&context.profdata, &lock(&context.profiles), out),
            })
        },
        Err,
    )
}

fn details_of(settings: &Settings, test: &Test) -> TestDetails {
    TestDetails {
        labels: test.labels.clone(),
        reproduce: text::shell_line((settings.reproduce)(&test.name)),
        ..TestDetails::default()
    }
}

fn work(
    context: &Context<'_>,
    info: &RunInfo,
    state: &Mutex<State<'_, '_>>,
    changed: &Condvar,
    progress: &Progress<'_>,
) {
    let mut slot = Slot::new(context.interrupt, context.out.tests_lock());
    let mut shared = lock(state);
    while context.interrupt.signal().is_none() && shared.failure.is_none() {
        let (position, obstacle) = match shared.scheduler.next() {
            Step::Done => break,
            Step::Wait => {
                shared = changed.wait(shared).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            Step::Skip { position, reason } => (position, Some(reason)),
            Step::Run { position, gpus } => {
                lock(&context.allotments).extend((!gpus.is_empty()).then_some((position, gpus)));
                (position, None)
            }
        };
        drop(shared);

        let (test, start) = (&context.suite.tests[position], Instant::now());
        progress.started(&test.name);
        let mut details = details_of(context.settings, test);
        let verdict = match obstacle {
            Some(obstacle) => Verdict::of_problem(Problem::skipped(obstacle)),
            None => retry::execute(context, &mut slot, position, &mut details),
        };
        details.seconds = text::seconds(start.elapsed());
        details
            .notices
            .retain(|notice| !info.notices.contains(notice));
        if details.options == info.options {
            details.options.clear();
        }

        shared = lock(state);
        let State {
            scheduler,
            assembly,
            failure,
        } = &mut *shared;
        let result = assembly.add(position, &test.name, details, verdict);
        scheduler.finish(position, &result.details);
        progress.finished(result);
        if let Err(source) = context.out.add_to_journal(result) {
            *failure = Some(Error::File {
                action: "write to",
                path: context.out.path().into(),
                source,
            });
        }
        changed.notify_all();
    }
}
