//! `run` and `exec`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use super::again::{self, TypedFlags};
use super::common::{CommonArgs, Output};
use super::source::{SelectionArgs, SuiteArgs, source_of};
use crate::error::Result;
use crate::record::{CommandSource, LiveOptions, OsText, RunRequest, Source, StandardInput};
use crate::report::exit::{ExitCode, Strictness};
use crate::run::{self, Prepared};
use crate::sanitizer::Sanitizer;
use crate::suite::{self, Unwinder};
use crate::sys::console::Console;
use crate::tool::TOOL_LIST;
use crate::toolchain::Linkage;

/// The flags that `run` and `exec` share.
#[derive(clap::Args)]
struct LiveArgs {
    /// Under asan, look for memory errors only
    #[arg(long)]
    no_leak_check: bool,
    /// Apply UBSan's rules in harness instead of the runtime, which does not count their hits
    #[arg(long)]
    count_ubsan_rules: bool,
    /// Exit 3 if no GPU is found, so that a dead driver is not a green night
    #[arg(long)]
    require_gpu: bool,
    /// Report each HIP, HSA, comgr or hiprtc resource that was never released
    #[arg(long)]
    track_handles: bool,
    /// Exit 3 if any test is skipped
    #[arg(long)]
    fail_on_skip: bool,
    /// Show which functions ran, from the LLVM profiles of clang builds
    #[arg(long)]
    coverage: bool,
    /// Has no effect, and is accepted for the scripts that give it
    #[arg(long = "no-symbolizer-cache", hide = true)]
    _no_symbolizer_cache: bool,
    /// Scale every timeout and shutdown grace
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = positive_number)]
    timeout_multiplier: f64,
    /// Run a broken test again, up to N times; one that then passes is shown as flaky
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// How the stacks of allocations are taken [default: the test's, else auto]
    #[arg(long, value_name = "HOW")]
    unwinder: Option<Unwinder>,
    /// The C compiler, for builds and for finding runtimes [default: cc]
    #[arg(long, value_name = "COMMAND", env = "CC", hide_env_values = true)]
    cc: Option<String>,
}

#[derive(clap::Args)]
#[command(mut_arg("suite", |suite| {
    suite.required_unless_present_any(["rerun_failed", "resume"])
}))]
pub struct RunArgs {
    // It comes first, because clap takes each of the other fields out of what was typed.
    #[command(flatten)]
    typed: TypedFlags,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    live: LiveArgs,
    /// The C++ compiler [default: the C compiler's sibling]
    #[arg(long, value_name = "COMMAND", env = "CXX", hide_env_values = true)]
    cxx: Option<String>,
    /// How builds link the runtime [default: as the compiler does]
    #[arg(long, value_name = "HOW")]
    runtime_linkage: Option<Linkage>,
    /// Where builds are kept [default: ~/.cache/harness]
    #[arg(
        long,
        value_name = "DIR",
        env = "HARNESS_CACHE_DIR",
        hide_env_values = true
    )]
    cache_dir: Option<PathBuf>,
    /// How many tests run at a time [default: one per core; for a CTest tree, 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run the failed, broken, unchecked and unfinished tests of this earlier run, with its suite
    /// and flags
    #[arg(long, value_name = "RUN_DIR")]
    rerun_failed: Option<PathBuf>,
    /// Finish this run, which was stopped or killed, and write one report for all its tests
    #[arg(long, value_name = "RUN_DIR")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(clap::Args)]
pub struct ExecArgs {
    #[command(flatten)]
    common: CommonArgs,
    #[command(flatten)]
    live: LiveArgs,
    /// How long the command may run [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = suite::parse_duration)]
    timeout: Option<Duration>,
    /// Preload the runtime into the command even if it is an interpreter
    #[arg(long)]
    preload_runtime: bool,
    /// A program that may end without a leak check (repeatable)
    #[arg(long, value_name = "NAME")]
    allow_unchecked: Vec<String>,
    /// A rocprofiler tool library that the command must load (repeatable)
    #[arg(long = "tool", value_name = "LIBRARY")]
    tools: Vec<PathBuf>,
    /// A library that must be loaded, and have the sanitizers' checks (repeatable)
    #[arg(long, value_name = "LIBRARY")]
    instrumented: Vec<PathBuf>,
    /// The command and its arguments. It is given harness's standard input, unless that is a
    /// terminal
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected a number above 0")]
struct NotPositive;

fn positive_number(text: &str) -> Result<f64, NotPositive> {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() && number > 0.0 => Ok(number),
        _ => Err(NotPositive),
    }
}

impl LiveArgs {
    fn into_options(self) -> LiveOptions {
        LiveOptions {
            no_leak_check: self.no_leak_check,
            count_ubsan_rules: self.count_ubsan_rules,
            require_gpu: self.require_gpu,
            track_handles: self.track_handles,
            fail_on_skip: self.fail_on_skip,
            coverage: self.coverage,
            timeout_multiplier: self.timeout_multiplier,
            retries: self.retries,
            unwinder: self.unwinder,
            cc: self.cc,
            inherited_options: inherited_options(),
            inherited_tools: inherited_tools(),
            ..LiveOptions::default()
        }
    }
}

pub fn inherited_tools() -> Option<OsText> {
    let list = std::env::var_os(TOOL_LIST)?;
    (!list.is_empty()).then(|| OsText::new(list))
}

pub fn inherited_options() -> BTreeMap<String, OsText> {
    let mut options = BTreeMap::new();
    for variable in Sanitizer::ALL.map(Sanitizer::options_variable) {
        if let Some(value) = std::env::var_os(variable) {
            options.insert(variable.into(), OsText::new(value));
        }
    }
    options
}

impl RunArgs {
    pub fn carry_out(self, console: &Console) -> Result<ExitCode> {
        if let Some(earlier) = &self.rerun_failed {
            self.typed
                .check_beside("--rerun-failed", &["--out", "--jobs"])?;
            let out = self.typed.has("--out").then_some(self.common.output.out);
            return again::rerun_failed(earlier, out, self.jobs, console);
        }
        if let Some(earlier) = &self.resume {
            self.typed.check_beside("--resume", &["--jobs"])?;
            return again::resume(earlier, self.jobs, console);
        }
        run(&self.into_request()?, console)
    }

    pub fn into_request(self) -> Result<RunRequest> {
        let live = LiveOptions {
            cxx: self.cxx,
            runtime_linkage: self.runtime_linkage,
            cache_dir: self.cache_dir.map(OsText::new),
            jobs: self.jobs,
            ..self.live.into_options()
        };
        self.common
            .into_request(source_of(self.suite, self.selection)?, live)
    }
}

impl ExecArgs {
    pub fn into_request(self, input: StandardInput) -> Result<RunRequest> {
        let source = Source::Command(CommandSource {
            argv: self.command.into_iter().map(OsText::new).collect(),
            timeout: self.timeout,
            preload_runtime: self.preload_runtime,
            allow_unchecked: self.allow_unchecked,
            tools: self.tools.into_iter().map(OsText::new).collect(),
            instrumented: self.instrumented.into_iter().map(OsText::new).collect(),
            input,
        });
        self.common.into_request(source, self.live.into_options())
    }
}

pub fn run(request: &RunRequest, console: &Console) -> Result<ExitCode> {
    let prepared = Prepared::new(request.clone())?;
    let output = Output::claim(request.out.as_path(), Strictness::of(request))?;
    let report = run::run(prepared, &output.folder, console)?;
    output.conclude(&report, console)
}
