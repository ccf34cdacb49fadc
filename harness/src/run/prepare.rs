//! Reads all that a request names. A mistake in any of it stops the run before its folder is cleared.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;

use crate::coverage::Samples;
use crate::error::{Error, Result};
use crate::id::TestId;
use crate::launch::TestRules;
use crate::record::{CommandSource, PlannedTest, RunRequest, Source, SuiteSource};
use crate::report::{self, Baseline};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suite::shard::Shard;
use crate::suite::{self, CommandLine, DisabledTests, PreloadRuntime, Suite, Template, Test};
use crate::suppressions::Catalog;
use crate::tool::TOOL_LIST;
use crate::toolchain::Toolchain;
use crate::verdict::Status;

/// A request with its files read, and its defaults worked out.
pub struct Prepared {
    pub(super) request: RunRequest,
    /// It holds only the tests that are to run.
    pub(super) suite: Suite,
    pub(super) selected: Selected,
    /// If it is empty, whatever each test's binaries link counts.
    pub(super) sanitizers: Sanitizers,
    pub(super) jobs: usize,
    pub(super) toolchain: Toolchain,
    pub(super) catalog: Catalog,
    pub(super) rules: TestRules,
    pub(super) baseline: Option<Baseline>,
    pub(super) samples: Option<Samples>,
}

/// How the tests of a run relate to those of its suite.
#[derive(Default)]
pub struct Selected {
    pub is_filtered: bool,
    pub is_partial: bool,
    pub shard: Option<Shard>,
}

impl Prepared {
    pub fn new(request: RunRequest) -> Result<Self> {
        let (mut suite, selected) = select_tests(&request.source, request.folder.as_path())?;
        ask_for_inherited_tools(&request, &mut suite.tests);
        let options = &request.live;
        for test in &mut suite.tests {
            test.track_handles |= options.track_handles;
        }
        let sanitizers = request
            .sanitizers
            .as_ref()
            .or(suite.sanitizers.as_ref())
            .cloned()
            .unwrap_or_default();
        check_sanitizers(&sanitizers, &suite, options.no_leak_check)?;

        let mut toolchain = Toolchain::new(
            options.cc.as_deref(),
            options.cxx.as_deref(),
            options.runtime_linkage,
        );
        toolchain.adds_coverage =
            options.coverage || suite.tests.iter().any(|test| !test.must_run.is_empty());
        let jobs = match options.jobs {
            Some(jobs) => jobs.get(),
            None if suite.prefers_one_job => 1,
            None => std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        };

        let baseline = Baseline::of_request(&request)?;
        let mut catalog = Catalog::for_rocm(request.rocm_version.clone());
        let mut rules = TestRules::load(&suite, &request.rule_paths(), &mut catalog)?;
        if options.count_ubsan_rules {
            rules.count_ubsan_rules();
        }
        let samples = request
            .samples
            .as_ref()
            .map(|path| Samples::load(path.as_path()))
            .transpose()?;
        Ok(Self {
            request,
            suite,
            selected,
            sanitizers,
            jobs,
            toolchain,
            catalog,
            rules,
            baseline,
            samples,
        })
    }

    pub(super) fn planned_tests(&self) -> Vec<PlannedTest> {
        let mut arguments = Vec::new();
        if let Source::Command(command) = &self.request.source {
            let words = command.argv.iter().skip(1);
            arguments.extend(words.map(|word| word.as_os_str().to_string_lossy().into_owned()));
        }
        let mut planned = Vec::new();
        for test in &self.suite.tests {
            let id = TestId {
                name: test.name.clone(),
                variant: self.sanitizers.to_string(),
                arguments: arguments.clone(),
            };
            planned.push(PlannedTest {
                id,
                labels: test.labels.clone(),
            });
        }
        planned
    }
}

/// Makes an inherited tool list the tests' own, so that they must be seen to load it.
fn ask_for_inherited_tools(request: &RunRequest, tests: &mut [Test]) {
    let Some(list) = &request.live.inherited_tools else {
        return;
    };
    let is_exec = matches!(request.source, Source::Command(_));
    for test in tests {
        // A suite's test that has tools of its own means those alone. `--tool` adds to the list.
        let has_own_tools = test.env.contains_key(TOOL_LIST)
            || test.host.is_some()
            || test.attach.is_some()
            || !test.tools.is_empty();
        if is_exec || !has_own_tools {
            test.env
                .insert(TOOL_LIST.into(), Some(Template::literal(list)));
        }
    }
}

fn check_sanitizers(sanitizers: &Sanitizers, suite: &Suite, no_leak_check: bool) -> Result<()> {
    if no_leak_check && sanitizers.iter().eq([Sanitizer::Lsan]) {
        return Err(Error::Usage(
            "lsan checks only for leaks, so --no-leak-check would leave nothing to check".into(),
        ));
    }
    let builds = suite.builds_behind(suite.tests.iter().flat_map(Test::templates));
    if sanitizers.is_empty() && builds.iter().any(|build| build.sanitize) {
        return Err(Error::Usage(
            "this suite builds its workloads, so it needs a sanitizer: pass --sanitizer, or add \
             `sanitizer:` to it"
                .into(),
        ));
    }
    Ok(())
}

/// Loads the suite of a source, with only the selected tests. A command runs in `folder`.
pub fn select_tests(source: &Source, folder: &Path) -> Result<(Suite, Selected)> {
    match source {
        Source::Suite {
            suite,
            disabled_tests,
            selection,
            shard,
            balance,
        } => {
            let mut suite = load_suite(suite, *disabled_tests)?;
            let whole = suite.tests.len();
            suite.tests = selection.apply(suite.tests);
            let mut selected = Selected {
                is_filtered: suite.tests.len() < whole,
                ..Selected::default()
            };
            let seconds = match balance {
                Some(report) => seconds_by_test(report.as_path())?,
                None => HashMap::new(),
            };
            // With nothing selected at all, an empty shard is no excuse.
            if let Some(shard) = shard
                && !suite.tests.is_empty()
            {
                selected.shard = Some(shard.apply(&mut suite.tests, &seconds));
            }
            selected.is_partial = suite.tests.len() < whole;
            Ok((suite, selected))
        }
        Source::Command(command) => {
            let suite = Suite::of_tests("exec", folder.into(), vec![test_of(command)]);
            Ok((suite, Selected::default()))
        }
        Source::Logs(_) => Err(Error::Usage(
            "saved logs cannot be run: use `triage`".into(),
        )),
    }
}

fn load_suite(source: &SuiteSource, disabled_tests: DisabledTests) -> Result<Suite> {
    match source {
        SuiteSource::File(path) => suite::load(path.as_path(), disabled_tests),
        SuiteSource::CTest { build_dir, config } => {
            suite::ctest::load(build_dir.as_path(), config.as_deref(), disabled_tests)
        }
    }
}

/// How long each test that ran took in an earlier report.
fn seconds_by_test(path: &Path) -> Result<HashMap<String, f64>> {
    let tests = report::load(path)?.tests.into_iter();
    let that_ran = tests.filter(|test| test.status != Status::Skipped);
    Ok(that_ran
        .map(|test| (test.name, test.details.seconds))
        .collect())
}

fn test_of(command: &CommandSource) -> Test {
    let program = command
        .argv
        .first()
        .and_then(|program| program.as_path().file_name());
    let name = program.map_or("command".into(), |name| name.to_string_lossy().into_owned());
    let words = command.argv.iter().map(Template::literal).collect();
    let mut test = Test::new(name, CommandLine::Words(words));
    if let Some(timeout) = command.timeout {
        test.timeout = timeout;
    }
    test.allow_unchecked.clone_from(&command.allow_unchecked);
    test.tools = command.tools.iter().map(Template::literal).collect();
    test.instrumented = command.instrumented.iter().map(Template::literal).collect();
    if command.preload_runtime {
        test.preload_runtime = PreloadRuntime::Asked;
    }
    test
}
