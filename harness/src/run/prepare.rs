//! Reads all that a request names. A mistake in any of it stops the run before its folder is cleared.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;
use std::path::Path;

use super::foreground::Foreground;
use super::resume::{self, Resumed};
use super::secrets;
use crate::coverage::Samples;
use crate::error::{Error, Result};
use crate::id::TestId;
use crate::launch::TestRules;
use crate::record::{
    CommandSource, Inputs, PlannedTest, RunInfo, RunRequest, RunStart, Source, StoredRun,
    SuiteSource,
};
use crate::report::{self, Baseline};
use crate::sanitizer::{Sanitizer, Sanitizers, UserOptions};
use crate::suite::shard::Shard;
use crate::suite::{self, CommandLine, PreloadRuntime, Suite, Template, Test};
use crate::suppressions::Catalog;
use crate::sys::files::{self, Limit};
use crate::sys::limits;
use crate::text;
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
    inputs: Inputs,
    /// The tests that went wrong before, so that the run is incomplete if it skips one.
    pub(super) must_not_skip: Vec<String>,
    pub(super) foreground: Option<Foreground>,
    pub(super) resumed: Option<Resumed>,
}

/// What the repetition of an earlier run takes from that run, besides its request.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// These tests, with those that they need, take the place of the request's selection and shard.
    pub names: Option<&'a [String]>,
    /// This takes the place of what the suite file holds.
    pub suite_text: Option<&'a str>,
}

/// How the tests of a run relate to those of its suite.
#[derive(Default)]
pub struct Selected {
    pub is_filtered: bool,
    pub is_partial: bool,
    pub shard: Option<Shard>,
}

/// A test that cannot open a file or start a process would look broken, so fewer run at a time.
fn jobs_within_limits(wanted: usize, suite: &mut Suite) -> usize {
    let Some(shortage) = limits::make_space_for(wanted.min(suite.tests.len())) else {
        return wanted;
    };
    suite.notices.push(format!(
        "ran {} at a time and not {wanted}, because {} allows no more",
        text::count(shortage.jobs, "test"),
        shortage.limit
    ));
    shortage.jobs
}

impl Prepared {
    pub fn new(request: RunRequest) -> Result<Self> {
        Self::within(request, Scope::default())
    }

    pub fn within(request: RunRequest, scope: Scope<'_>) -> Result<Self> {
        let folder = request.folder.as_path();
        let (mut suite, mut inputs) = load_whole(&request.source, folder, scope.suite_text)?;
        let selected = match scope.names {
            Some(names) => keep_named(&mut suite, names),
            None => keep_selected(&mut suite, &request.source)?,
        };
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
        let wanted_jobs = match options.jobs {
            Some(jobs) => jobs.get(),
            None if suite.prefers_one_job => 1,
            None => std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        };
        let jobs = jobs_within_limits(wanted_jobs, &mut suite);

        let baseline = Baseline::of_request(&request)?;
        let mut catalog = Catalog::for_rocm(request.rocm_version.clone());
        inputs.baseline_sha256 = baseline.as_ref().and_then(|known| known.sha256.clone());
        let inherited = UserOptions::of_variables(|name| {
            Some(options.inherited_options.get(name)?.as_os_str().into())
        });
        let mut rules = TestRules::load(&suite, &request.rule_paths(), inherited, &mut catalog)?;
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
            inputs,
            must_not_skip: Vec::new(),
            foreground: None,
            resumed: None,
        })
    }

    pub fn test_count(&self) -> usize {
        self.suite.tests.len()
    }

    /// The environment variables whose values the tests take.
    pub fn variables(&self) -> BTreeSet<&str> {
        secrets::variables_of(&self.suite)
    }

    /// Makes the run incomplete unless it has, and does not skip, each of these tests.
    pub fn insist_on(&mut self, names: Vec<String>) {
        self.must_not_skip = names;
    }

    /// Has a test shown while it runs, once. Returns whether it is one that a debugger can run.
    pub fn bring_to_foreground(&mut self, name: &str, is_debugged: bool) -> Result<bool> {
        let Some(position) = self.suite.tests.iter().position(|test| test.name == name) else {
            return Err(Error::Usage(format!(
                "the test `{name}` is no longer there"
            )));
        };
        let test = &mut self.suite.tests[position];
        let can_be_debugged = test.attach.is_none();
        if is_debugged && !can_be_debugged {
            return Err(Error::Usage(format!(
                "`{name}` is an `attach:` test, whose attacher cannot trace a process that gdb \
                 holds: replay it without --gdb, or debug the tool library in a `tool:` test"
            )));
        }
        test.retries = Some(0);
        if is_debugged {
            // Both are listed by the leak check's machinery.
            test.max_growth = None;
            test.track_handles = false;
        }
        self.jobs = 1;
        self.must_not_skip = vec![name.into()];
        self.foreground = Some(Foreground {
            position,
            is_debugged,
        });
        Ok(can_be_debugged)
    }

    /// Makes this the continuation of a stopped run, and returns how many tests are to run. The
    /// error lists what has changed since that run began.
    pub fn resume(&mut self, mut stopped: StoredRun) -> Result<usize, Vec<String>> {
        let now = self.start(RunInfo::starting_now("", &self.sanitizers, &self.catalog));
        let changes = resume::changes(&stopped.start, &now);
        if !changes.is_empty() {
            return Err(changes);
        }
        // The request knows where the folder is now.
        stopped.start.request = now.request;
        self.must_not_skip.clone_from(&stopped.start.must_not_skip);
        if let (Some(baseline), Some(path)) = (&mut self.baseline, &stopped.start.run.baseline) {
            baseline.path.clone_from(path);
        }
        let resumed = Resumed::of(stopped, &self.suite.tests, self.jobs);
        Ok(self.resumed.insert(resumed).to_run.len())
    }

    /// The first line of the run's journal.
    pub(super) fn start(&self, info: RunInfo) -> RunStart {
        let mut request = self.request.clone();
        for list in request.live.inherited_options.values_mut() {
            *list = secrets::public_options(list);
        }
        let mut start = RunStart::new(request, info, self.planned_tests(), &self.catalog);
        start.inputs = Some(self.inputs.clone());
        start.must_not_skip.clone_from(&self.must_not_skip);
        start
    }

    fn planned_tests(&self) -> Vec<PlannedTest> {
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
    let (mut suite, _) = load_whole(source, folder, None)?;
    let selected = keep_selected(&mut suite, source)?;
    Ok((suite, selected))
}

fn load_whole(source: &Source, folder: &Path, suite_text: Option<&str>) -> Result<(Suite, Inputs)> {
    let mut inputs = Inputs::default();
    let suite = match source {
        Source::Suite {
            suite: SuiteSource::File(path),
            disabled_tests,
            ..
        } => {
            let text = match suite_text {
                Some(text) => text.into(),
                None => files::read_text(path.as_path(), Limit::WRITTEN_BY_HAND)?,
            };
            inputs.suite = Some(text.clone());
            suite::load(path.as_path(), text, *disabled_tests)?
        }
        Source::Suite {
            suite: SuiteSource::CTest { build_dir, config },
            disabled_tests,
            ..
        } => suite::ctest::load(build_dir.as_path(), config.as_deref(), *disabled_tests)?,
        Source::Command(command) => Suite::of_tests("exec", folder.into(), vec![test_of(command)]),
        Source::Logs(_) => {
            return Err(Error::Usage(
                "saved logs cannot be run: use `triage`".into(),
            ));
        }
    };
    for test in &suite.tests {
        if let Some(terms) = &test.ctest {
            inputs
                .ctest_tests
                .insert(test.name.clone(), terms.digest.clone());
        }
    }
    Ok((suite, inputs))
}

fn keep_selected(suite: &mut Suite, source: &Source) -> Result<Selected> {
    let Source::Suite {
        selection,
        shard,
        balance,
        ..
    } = source
    else {
        return Ok(Selected::default());
    };
    let whole = suite.tests.len();
    suite.tests = selection.apply(std::mem::take(&mut suite.tests));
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
    Ok(selected)
}

fn keep_named(suite: &mut Suite, names: &[String]) -> Selected {
    let whole = suite.tests.len();
    let names: BTreeSet<&String> = names.iter().collect();
    let tests = std::mem::take(&mut suite.tests);
    suite.tests = suite::with_their_needs(tests, |test| names.contains(&test.name));
    let is_partial = suite.tests.len() < whole;
    Selected {
        is_filtered: is_partial,
        is_partial,
        shard: None,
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
