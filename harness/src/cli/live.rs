//! `run` and `exec`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::ValueEnum;

use super::common::{self, CommonArgs};
use super::selection::SelectionArgs;
use super::source::SourceArgs;
use crate::error::{Error, FileContext, Result};
use crate::report;
use crate::report::exit::Exit;
use crate::run::{self, Settings, TestRules};
use crate::sanitizer::Sanitizer;
use crate::suite::{self, CommandLine, PreloadRuntime, Suite, Template, Test, Unwinder};
use crate::sys::console::Console;
use crate::text;
use crate::toolchain::{Linkage, Toolchain};

#[derive(clap::Args)]
pub struct LiveArgs {
    #[command(flatten)]
    common: CommonArgs,
    /// Under asan, look for memory errors only
    #[arg(long)]
    no_leak_check: bool,
    /// Apply UBSan's rules in harness instead of the runtime, which does not count their hits
    #[arg(long)]
    count_ubsan_rules: bool,
    /// Exit 3 if no GPU is found, so that a dead driver is not a green night
    #[arg(long)]
    require_gpu: bool,
    /// Show which functions ran, from the LLVM profiles of clang builds
    #[arg(long)]
    coverage: bool,
    /// Let each clang process start its own llvm-symbolizer, as it does without harness
    #[arg(long)]
    no_symbolizer_cache: bool,
    /// Scale every timeout and shutdown grace
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = positive_number)]
    timeout_multiplier: f64,
    /// How the stacks of allocations are taken [default: the test's, else auto]
    #[arg(long, value_name = "HOW")]
    unwinder: Option<Unwinder>,
    /// The C compiler, for builds and for finding runtimes [default: cc]
    #[arg(long, value_name = "COMMAND", env = "CC", hide_env_values = true)]
    cc: Option<String>,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    source: SourceArgs,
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
    /// Run a broken test again, up to N times; one that then passes is shown as flaky
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(clap::Args)]
pub struct ExecArgs {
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
    /// The command and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn positive_number(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a number above 0")
}

impl LiveArgs {
    fn again(&self, command: &str) -> Vec<OsString> {
        let mut words = self.common.again(command);
        words.extend(self.no_leak_check.then(|| "--no-leak-check".into()));
        words.extend(flag(
            "--timeout-multiplier",
            Some(self.timeout_multiplier.to_string()).filter(|text| text != "1"),
        ));
        words.extend(self.coverage.then(|| "--coverage".into()));
        words.extend(flag("--unwinder", self.unwinder.and_then(name_of)));
        words.extend(flag("--cc", self.cc.as_ref()));
        words
    }

    fn settings(
        &self,
        suite: &Suite,
        mut toolchain: Toolchain,
        reproduce: impl Fn(&str) -> Vec<OsString> + Sync + 'static,
    ) -> Result<Settings> {
        let sanitizers = self
            .common
            .sanitizer
            .clone()
            .or_else(|| suite.sanitizers.clone())
            .unwrap_or_default();
        if self.no_leak_check && sanitizers.iter().eq([Sanitizer::Lsan]) {
            return Err(Error::Usage(
                "lsan checks only for leaks, so --no-leak-check would leave nothing to check"
                    .into(),
            ));
        }
        let builds = suite.builds_behind(suite.tests.iter().flat_map(Test::templates));
        if sanitizers.is_empty() && builds.iter().any(|build| build.sanitize) {
            return Err(Error::Usage(
                "this suite builds its workloads, so it needs a sanitizer: pass --sanitizer, or add `sanitizer:` to it"
                    .into(),
            ));
        }
        toolchain.adds_coverage =
            self.coverage || suite.tests.iter().any(|test| !test.must_run.is_empty());
        let (leak_check, timeout_multiplier) = (!self.no_leak_check, self.timeout_multiplier);
        Ok(Settings {
            sanitizers,
            leak_check,
            jobs: 1,
            timeout_multiplier,
            unwinder: self.unwinder,
            baseline: self.common.output.baseline()?,
            is_partial: false,
            shard: None,
            retries: 0,
            coverage: self.coverage,
            require_gpu: self.require_gpu,
            shares_symbolizer: !self.no_symbolizer_cache,
            toolchain,
            cache: None,
            reproduce: Box::new(reproduce),
        })
    }
}

fn name_of(value: impl ValueEnum) -> Option<String> {
    value
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
}

fn flag(name: &str, value: Option<impl Into<OsString>>) -> Vec<OsString> {
    value
        .map(|value| vec![name.into(), value.into()])
        .unwrap_or_default()
}

pub fn run(args: RunArgs, console: &Console) -> Result<Exit> {
    let mut suite = args.source.load()?;
    let all_tests = suite.tests.len();
    let shard = args.selection.apply(&mut suite)?;

    let linkage = args.runtime_linkage.and_then(name_of);
    let again = [
        args.live.again("run"),
        flag("--cxx", args.cxx.as_ref()),
        flag("--runtime-linkage", linkage),
    ]
    .concat();
    let source = args.source.again();
    let reproduce = move |name: &str| {
        let only = format!(
            "^{}$",
            regex::escape(name).replace(r"\-", "-").replace('\n', r"\n")
        );
        [
            again.clone(),
            vec!["--filter".into(), only.into()],
            source.clone(),
        ]
        .concat()
    };
    let toolchain = Toolchain::new(
        args.live.cc.as_deref(),
        args.cxx.as_deref(),
        args.runtime_linkage,
    );
    let jobs = args
        .jobs
        .or_else(|| {
            std::thread::available_parallelism()
                .ok()
                .filter(|_| !suite.prefers_one_job)
        })
        .map_or(1, NonZeroUsize::get);
    let settings = Settings {
        jobs,
        cache: args.cache_dir,
        is_partial: suite.tests.len() < all_tests,
        shard,
        retries: args.retries,
        ..args.live.settings(&suite, toolchain, reproduce)?
    };
    run_suite(&suite, &settings, &args.live, console)
}

pub fn exec(args: ExecArgs, console: &Console) -> Result<Exit> {
    let name = args
        .command
        .first()
        .and_then(|program| Path::new(program).file_name())
        .unwrap_or("command".as_ref());
    let mut test = Test::new(
        name.to_string_lossy().into_owned(),
        CommandLine::Words(args.command.iter().map(Template::literal).collect()),
    );
    test.timeout = args.timeout.unwrap_or(test.timeout);
    test.allow_unchecked.clone_from(&args.allow_unchecked);
    if args.preload_runtime {
        test.preload_runtime = PreloadRuntime::Asked;
    }
    let suite = Suite::of_tests(
        "exec",
        std::env::current_dir().cannot("find", "the working directory")?,
        vec![test],
    );

    let mut again = [
        args.live.again("exec"),
        flag("--timeout", args.timeout.map(text::duration)),
    ]
    .concat();
    again.extend(args.preload_runtime.then(|| "--preload-runtime".into()));
    again.extend(
        args.allow_unchecked
            .iter()
            .flat_map(|name| flag("--allow-unchecked", Some(name))),
    );
    again.extend(["--".into()].into_iter().chain(args.command));
    let settings = args.live.settings(
        &suite,
        Toolchain::new(args.live.cc.as_deref(), None, None),
        move |_| again.clone(),
    )?;
    run_suite(&suite, &settings, &args.live, console)
}

fn run_suite(
    suite: &Suite,
    settings: &Settings,
    args: &LiveArgs,
    console: &Console,
) -> Result<Exit> {
    let mut catalog = args.common.rocm.catalog();
    let mut rules = TestRules::load(suite, &args.common.suppressions, &mut catalog)?;
    rules.count_ubsan_rules(args.count_ubsan_rules);
    let samples = args.common.samples()?;
    let out = args.common.output.claim()?;

    let (mut info, start) = (
        common::run_info(&suite.name, &settings.sanitizers, &catalog),
        Instant::now(),
    );
    let ran = run::run(suite, settings, &rules, &out, console, &mut info)?;
    info.seconds = text::seconds(start.elapsed());
    let mut report = ran.assembly.finish(info, &catalog);
    if settings.coverage
        || report
            .tests
            .iter()
            .any(|test| test.details.coverage.is_some())
    {
        report::add_coverage(&mut report, ran.profile, samples.as_ref());
    }
    samples
        .iter()
        .for_each(|samples| report::order_by_heat(&mut report, samples));
    common::conclude(&report, &out, &args.common.output, console)
}
