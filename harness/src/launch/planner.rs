//! Makes the plan for one launch of a test.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use super::options::OptionRequest;
use super::{
    LEAK_RULES_FILE, LaunchPlan, PlanError, RuleFiles, RuntimeChoice, Runtimes, Scratch, TestRules,
    rules,
};
use crate::binary::Binaries;
use crate::gpu::{Discovery, Gpu};
use crate::output::OUTPUT_FILE;
use crate::process::{AttachJob, Input, Invocation, Job, NewTimeout, TimeoutSignal};
use crate::protocol::{REPORT_LOG_PREFIX, SETTINGS_VARIABLE, Settings};
use crate::sanitizer::{LeakCheck, Options, Sanitizer, Sanitizers, UserOptions};
use crate::suite::{Suite, Test, Unwinder, Values};
use crate::suppressions;
use crate::tool::rocprofv3;

/// The folder, within a test's log folder, into which its LLVM profiles are written.
pub const RAW_PROFILE_FOLDER: &str = "profiles";
/// Stands for the log folder where options are recorded or compared.
const LOGS: &str = "LOGS";
/// The slow unwinder makes an allocation 25 times dearer, but no test does only that.
const SECOND_LOOK_SLOWDOWN: f64 = 10.0;

/// What the run's request says about all of its launches.
pub struct LaunchSettings {
    /// If it is empty, whatever each test's binaries link counts.
    pub sanitizers: Sanitizers,
    pub leak_check: bool,
    pub timeout_multiplier: f64,
    /// It takes the place of each test's own.
    pub unwinder: Option<Unwinder>,
    /// True if every test's coverage is measured, and not only that of those with `must_run`.
    pub coverage: bool,
    /// True if the suite's builds write LLVM profiles, whether or not a test wants them.
    pub builds_have_coverage: bool,
    pub input: Input,
    /// The position of the test that runs under a debugger.
    pub debugged: Option<usize>,
}

/// What the plans of all the tests of a run are made from.
pub struct Planner<'a> {
    pub suite: &'a Suite,
    pub settings: LaunchSettings,
    pub rules: &'a TestRules,
    pub rule_files: RuleFiles,
    pub scratch: &'a Scratch,
    pub runtimes: Runtimes<'a>,
    pub binaries: Binaries,
    pub gpus: &'a Discovery,
    /// ROCm's ASan libraries, which are looked for when a test first needs them.
    pub device_asan_folders: OnceLock<Vec<PathBuf>>,
}

/// One start of one test.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// It differs from the suite's only if its program was built during the run.
    pub test: &'a Test,
    /// The test's index in the suite.
    pub position: usize,
    /// The absolute path of its log folder.
    pub folder: &'a Path,
    pub purpose: Purpose,
    /// The GPUs that it has to itself.
    pub gpus: &'a [Gpu],
    /// The choice of an earlier launch, if this one is to keep or correct that.
    pub runtime: Option<&'a RuntimeChoice>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Verdict,
    /// A rerun with the slow unwinder, which shows whole stacks.
    SecondLook,
    /// A rerun in which the runtime has the plain leak rules, for a program that runs leak checks
    /// of its own and acts on their result.
    OwnChecks,
}

impl Planner<'_> {
    pub fn plan(&self, launch: Launch<'_>, values: Values<'_>) -> Result<LaunchPlan, PlanError> {
        let draft = Draft {
            planner: self,
            test: launch.test,
            launch,
            values,
        };
        draft.plan()
    }

    /// The options of a test that sets nothing itself.
    pub fn common_options(&self) -> Options {
        let user = &self.rules.inherited;
        let request = OptionRequest {
            user,
            log_prefix: &format!("{LOGS}/{REPORT_LOG_PREFIX}"),
            rule_files: self.rule_files.common(),
            leak_check: self.leak_check(user),
            slow_unwinder: self.settings.unwinder == Some(Unwinder::Slow),
        };
        request.generate()
    }

    /// The leak check of a test that does not turn it off.
    fn leak_check(&self, user: &UserOptions) -> LeakCheck {
        let asked = &self.settings.sanitizers;
        if !self.settings.leak_check {
            LeakCheck::Off
        } else if asked.is_empty() || asked.checks_leaks() {
            LeakCheck::Owed
        } else if user.is_off("detect_leaks") {
            LeakCheck::Off
        } else {
            LeakCheck::Incidental
        }
    }
}

/// A plan in the making. Its methods are spread over the files of this module by subject.
pub(super) struct Draft<'a> {
    pub planner: &'a Planner<'a>,
    pub test: &'a Test,
    pub launch: Launch<'a>,
    pub values: Values<'a>,
}

impl Draft<'_> {
    fn plan(&self) -> Result<LaunchPlan, PlanError> {
        let mut command = self.command()?;
        let runtime = match self.launch.runtime {
            Some(choice) => choice.clone(),
            None => self.choose_runtime(&command)?,
        };
        self.preload_through_rocprofv3(&mut command, &runtime)?;
        let attach = self.attach_job(&runtime)?;

        let mut user = self.planner.rules.inherited.clone();
        rules::add_options_of(self.test, self.planner.suite, self.values, &mut user);
        self.spare_tsan_its_handlers(&command, &runtime, &mut user);
        let rule_files = self.rule_files(LOGS);
        let has_slow_unwinder = self.is_second_look()
            || self.unwinder() == Unwinder::Slow
            || user.is_off("fast_unwind_on_malloc");
        let request = OptionRequest {
            user: &user,
            log_prefix: &format!("{LOGS}/{REPORT_LOG_PREFIX}"),
            rule_files: &rule_files,
            leak_check: self.leak_check(&user),
            slow_unwinder: has_slow_unwinder,
        };
        let mut shown = request.generate();
        self.spare_target_the_symbolizer(&mut shown);
        let probe = self.probe_settings(&runtime, &request, &shown)?;
        self.add_probe(&mut command, &probe, &runtime);

        let mut notices = shown.notices.clone();
        let proves_detach = self
            .test
            .attach
            .as_ref()
            .is_some_and(|keys| keys.expect_tool);
        if !proves_detach && attach.as_ref().is_some_and(trusts_rocprofv3s_status) {
            notices.push(
                "rocprofv3 exits 0 after a failed detach: add `expect_output: 'Detaching from .* \
                 :: success'` under `attach`"
                    .into(),
            );
        }
        Ok(LaunchPlan {
            expected_tools: self.expected_tools(&command),
            is_under_rocprofv3: rocprofv3::application(&command.argv).is_some()
                && !self.test.helper,
            has_slow_unwinder,
            is_second_look: self.is_second_look(),
            allows_second_look: self.unwinder() == Unwinder::Auto && !has_slow_unwinder,
            runtimes_leak_rules: probe.runtime_has_leak_rules.then(|| {
                suppressions::generate_plain_leak_rules(
                    self.planner.rules.of_test(self.launch.position),
                )
            }),
            job: Job {
                command,
                output: self.launch.folder.join(OUTPUT_FILE).into(),
                timeout: self.scaled(self.test.timeout),
                new_timeout: self.new_timeout(),
                timeout_signal: self.timeout_signal(),
                shutdown_grace: self.scaled(self.test.shutdown_grace),
                kill_grace: self.test.kill_grace,
                attach,
                input: self.planner.settings.input,
                checkpoint_socket: probe.checkpoint_socket.clone(),
            },
            probe,
            runtime,
            gpus: self.gpus_at_hand().to_vec(),
            shown_options: shown.by_variable(),
            notices,
        })
    }

    fn is_second_look(&self) -> bool {
        self.launch.purpose == Purpose::SecondLook
    }

    /// A process has only one tracer, so the leak check cannot stop its threads under a debugger.
    fn is_debugged(&self) -> bool {
        self.planner.settings.debugged == Some(self.launch.position)
    }

    fn unwinder(&self) -> Unwinder {
        self.planner.settings.unwinder.unwrap_or(self.test.unwinder)
    }

    fn measures_coverage(&self) -> bool {
        !self.is_second_look() && (self.planner.settings.coverage || !self.test.must_run.is_empty())
    }

    /// True if the tool host is to take a heap snapshot after each attach cycle.
    pub fn takes_snapshots(&self) -> bool {
        let rules = self.planner.rules.of_test(self.launch.position);
        self.test.host.is_some()
            && !self.is_debugged()
            && rules.iter().any(|(_, rule)| rule.annotations.window)
    }

    pub fn scaled(&self, limit: Duration) -> Duration {
        let slowdown = if self.is_second_look() {
            SECOND_LOOK_SLOWDOWN
        } else {
            1.0
        };
        let seconds = limit.as_secs_f64() * self.planner.settings.timeout_multiplier * slowdown;
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
    }

    fn new_timeout(&self) -> Option<NewTimeout> {
        let after_match = self.test.ctest.as_ref()?.timeout_after_match.as_ref()?;
        Some(NewTimeout {
            pattern: after_match.pattern.clone(),
            limit: self.scaled(after_match.limit),
        })
    }

    fn timeout_signal(&self) -> Option<TimeoutSignal> {
        let asked = self.test.ctest.as_ref()?.timeout_signal?;
        Some(TimeoutSignal {
            signal: asked.signal as i32,
            grace: self.scaled(asked.grace),
        })
    }

    /// `folder` is the log folder as the options name it.
    fn rule_files(&self, folder: &str) -> BTreeMap<Sanitizer, String> {
        let mut files = self
            .planner
            .rule_files
            .of_test(self.launch.position)
            .clone();
        if self.launch.purpose == Purpose::OwnChecks {
            files.insert(Sanitizer::Lsan, format!("{folder}/{LEAK_RULES_FILE}"));
        }
        files
    }

    fn leak_check(&self, user: &UserOptions) -> LeakCheck {
        if self.test.leak_check && !self.is_debugged() {
            self.planner.leak_check(user)
        } else {
            LeakCheck::Off
        }
    }

    /// `request` gave the options that are `shown`. The real ones name the folder.
    fn probe_settings(
        &self,
        runtime: &RuntimeChoice,
        request: &OptionRequest<'_>,
        shown: &Options,
    ) -> Result<Settings, PlanError> {
        let scratch = self.planner.scratch;
        let folder = scratch
            .for_options(self.launch.folder)
            .map_err(PlanError::cannot_prepare(self.launch.folder))?;
        let log_prefix = &format!("{folder}/{REPORT_LOG_PREFIX}");
        let mut options = OptionRequest {
            log_prefix,
            rule_files: &self.rule_files(&folder),
            ..*request
        }
        .generate();
        self.spare_target_the_symbolizer(&mut options);
        // Whether a canary is seen depends on the rules, whoever applies them.
        let shared_rule_files = self.planner.rule_files.of_test(self.launch.position);
        let mut settings = Settings {
            folder: folder.into(),
            real_folder: self.launch.folder.into(),
            library: scratch.probe().into(),
            shim: scratch
                .shim()
                .filter(|_| self.test.track_handles)
                .map(OsString::from),
            runtime: None,
            subject: runtime.subject.clone(),
            preload_interpreters: runtime.is_asked,
            leak_check: request.leak_check,
            coverage: self.measures_coverage(),
            proof_prefix: scratch
                .proof_prefix(&(&shown.whole, shared_rule_files))
                .into(),
            whole: options.whole,
            forced: options.forced,
            runtime_has_leak_rules: self.launch.purpose == Purpose::OwnChecks,
            is_debugged: self.is_debugged(),
            lists_heap: self.test.max_growth.is_some(),
            stop_signal: self
                .test
                .attach
                .as_ref()
                .map(|attach| attach.stop_signal as i32),
            checkpoint_socket: None,
        };
        if let Some(path) = &runtime.path {
            settings.runtime = Some(self.listable(Path::new(path))?);
        }
        if settings.leak_check != LeakCheck::Off {
            settings.checkpoint_socket =
                Some(scratch.checkpoint_socket(self.launch.position).into());
        }
        Ok(settings)
    }

    /// A name for `library` that a list such as `LD_PRELOAD` can hold.
    pub fn listable(&self, library: &Path) -> Result<OsString, PlanError> {
        let name = self
            .planner
            .scratch
            .for_library_list(library)
            .map_err(PlanError::cannot_prepare(library))?;
        Ok(name.into())
    }

    /// Puts the probe and the options into the command's environment.
    fn add_probe(&self, command: &mut Invocation, probe: &Settings, runtime: &RuntimeChoice) {
        let own_preload = command.variable("LD_PRELOAD").unwrap_or_default();
        command.set(
            "LD_PRELOAD",
            probe.preload_list(&own_preload, runtime.goes_first),
        );
        // Python keeps small objects in arenas that no leak check scans, so whatever they hold
        // would look leaked.
        if probe.leak_check != LeakCheck::Off && command.variable("PYTHONMALLOC").is_none() {
            command.set("PYTHONMALLOC", "malloc");
        }
        if probe.coverage {
            // `%m` gives each module a file of its own, and makes a forked child add to its parent's.
            let raw_profiles = Path::new(&probe.folder).join(RAW_PROFILE_FOLDER);
            command.set("LLVM_PROFILE_FILE", raw_profiles.join("%p-%m.profraw"));
        } else if self.planner.settings.builds_have_coverage {
            // A second look, or a test that was built so for another's sake, would write into its
            // working directory.
            command.set("LLVM_PROFILE_FILE", "/dev/null");
        }
        command.set(SETTINGS_VARIABLE, &probe.folder);
        for (sanitizer, options) in &probe.whole {
            command.set(sanitizer.options_variable(), options);
        }
    }
}

fn trusts_rocprofv3s_status(attach: &AttachJob) -> bool {
    attach.expect_output.is_empty() && rocprofv3::is_attacher(&attach.attacher.argv)
}
