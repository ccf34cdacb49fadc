//! One attempt at a test, in a log folder of its own: its builds, its launches and its judgement.
//!
//! An attempt launches the test again if a library turns out to need another runtime, if the program
//! runs leak checks of its own that need the rules, or if whole stacks could change the verdict.

mod builds;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use self::builds::Inspector;
use super::executor::{Assignment, Executed};
use super::launching::{self, Finished};
use super::second_look::{CutOffLeaks, Prospects};
use super::{Context, profiles, trace};
use crate::build::BuildError;
use crate::error::FileContext;
use crate::finding::INDIRECT_LEAK;
use crate::launch::{Launch, PlanError, Purpose, RuntimeChoice};
use crate::output::{self, OUTPUT_FILE};
use crate::process::Slot;
use crate::record::{StandardInput, TestDetails, TestRecord};
use crate::sanitizer::LeakCheck;
use crate::suite::{Late, Template, Test, ValueError};
use crate::text;
use crate::toolchain::programs;
use crate::verdict::{self, Case, Cause, Judgement, Measured, Proof, StartCause, second_look};

const OUTPUT_BYTES_WHEN_WRONG: u64 = 16 << 10;
const OUTPUT_BYTES_WHEN_CLEAN: u64 = 1 << 10;

pub struct Attempt<'a, 'slot> {
    context: &'a Context<'a>,
    slot: &'a mut Slot<'slot>,
    assignment: &'a Assignment,
    test: &'a Test,
    details: TestDetails,
    profiles: Vec<PathBuf>,
    /// What the test's `instrumented` names, with its variables filled in.
    libraries: Vec<OsString>,
}

impl<'a, 'slot> Attempt<'a, 'slot> {
    pub fn new(
        context: &'a Context<'a>,
        slot: &'a mut Slot<'slot>,
        assignment: &'a Assignment,
        test: &'a Test,
    ) -> Self {
        Self {
            context,
            slot,
            assignment,
            test,
            details: TestDetails::default(),
            profiles: Vec::new(),
            libraries: Vec::new(),
        }
    }

    pub fn run(mut self) -> Executed {
        let judgement = self.launch_and_judge().unwrap_or_else(Judgement::not_run);
        let record = TestRecord {
            position: self.assignment.position,
            details: self.details,
            judgement,
        };
        Executed {
            record,
            profiles: self.profiles,
        }
    }

    /// The error is what kept the test from running.
    fn launch_and_judge(&mut self) -> Result<Judgement, Cause> {
        let folder = self.make_log_folder()?;
        self.build(&folder)?;
        let values = |late: &Late| value_of(late, &folder, self.context);
        self.libraries =
            Template::all_words(&self.test.instrumented, &values).map_err(PlanError::Value)?;
        let mut finished = self.launch(&folder, Purpose::Verdict, None)?;
        if let Some(choice) = self.corrected_runtime(&finished) {
            finished = self.launch_with_runtime(finished, &folder, &choice)?;
        }
        if self.needs_rules_in_runtime(&finished) {
            finished = self.launch_with_rules_in_runtime(finished, &folder)?;
        }
        self.take_second_look(&mut finished, &folder);
        finished.evidence.trace_cases();

        let mut coverage = None;
        if finished.plan.probe.coverage {
            let measured = profiles::measure(self.context, &finished, &mut self.profiles);
            self.details.coverage = Some(profiles::summary(&measured));
            coverage = Some(measured);
        }
        let judgement = self.judge(&finished, coverage.as_ref());
        self.describe(finished, &judgement);
        Ok(judgement)
    }

    fn make_log_folder(&mut self) -> Result<PathBuf, Cause> {
        let out = self.context.out;
        let relative = out
            .new_log_folder(self.assignment.position, &self.test.name)
            .map_err(|error| StartCause::CannotPrepare {
                what: "its log folder".into(),
                error: error.to_string(),
            })?;
        let folder = out.path().join(&relative);
        self.details.logs = Some(relative);
        Ok(folder)
    }

    /// Builds what the test names. The compiler's messages become the output of one that fails.
    fn build(&mut self, folder: &Path) -> Result<(), Cause> {
        let variables = self
            .test
            .templates()
            .flat_map(|template| template.late_variables());
        for build in variables.filter(|late| matches!(late, Late::Build(_))) {
            let Err(error) = self.context.builder.value(build) else {
                continue;
            };
            let messages = error.downcast_ref().map_or("", BuildError::messages);
            let log = folder.join("build.log");
            if fs::write(&log, messages).is_ok() {
                self.details.output =
                    output::excerpt(&log, OUTPUT_BYTES_WHEN_WRONG).unwrap_or_default();
            }
            return Err(StartCause::BuildFailed(error.to_string()).into());
        }
        Ok(())
    }

    fn launch(
        &mut self,
        folder: &Path,
        purpose: Purpose,
        runtime: Option<&RuntimeChoice>,
    ) -> Result<Finished, Cause> {
        let context = self.context;
        let launch = Launch {
            test: self.test,
            position: self.assignment.position,
            folder,
            purpose,
            gpus: &self.assignment.gpus,
            runtime,
        };
        let plan = context
            .planner
            .plan(launch, &|late| value_of(late, folder, context))?;
        trace::before_launch(&self.test.name, purpose, &plan);
        let mut finished = launching::carry_out(plan, launch.position, self.slot, context)?;
        trace::after_launch(&self.test.name, &finished.evidence);
        builds::explain_deaths(&mut finished);
        Ok(finished)
    }

    /// The choice for one more launch, if a library turned out to need another runtime.
    fn corrected_runtime(&self, finished: &Finished) -> Option<RuntimeChoice> {
        let is_asked = finished.plan.runtime.is_asked;
        for image in &finished.evidence.images {
            let is_eligible =
                !image.is_utility || (is_asked && programs::is_interpreter(&image.executable));
            let has_own_runtime = image
                .runtime
                .as_ref()
                .is_some_and(|runtime| !runtime.preloaded);
            if is_eligible
                && !has_own_runtime
                && let Some(library) = image.libraries_without_runtime.first()
            {
                return self
                    .context
                    .planner
                    .corrected_runtime(&finished.plan, &library.path);
            }
        }
        None
    }

    fn launch_with_runtime(
        &mut self,
        first: Finished,
        folder: &Path,
        choice: &RuntimeChoice,
    ) -> Result<Finished, Cause> {
        let runtime = choice.path.as_deref().unwrap_or_default().display();
        if *self.context.request.standard_input() == StandardInput::Stream {
            // The proof would be for a run on other input than the user gave.
            self.details.notices.push(format!(
                "a library that it loads needs {runtime} first, and it was not run again with \
                 that, because its standard input can be read only once"
            ));
            return Ok(first);
        }
        self.details.notices.push(format!(
            "ran twice, because a library that it loads needs {runtime} first; `preload_runtime` \
             can name it from the start"
        ));
        let mut second =
            self.launch(&folder.join("with-runtime"), Purpose::Verdict, Some(choice))?;
        second.evidence.keep_findings_of(first.evidence);
        Ok(second)
    }

    /// True if the program's own leak check met a leak that a plain rule excuses, which it would not
    /// have under a bare runtime, and the test went wrong.
    fn needs_rules_in_runtime(&self, finished: &Finished) -> bool {
        let rules = self.context.planner.rules.of_test(self.assignment.position);
        let missed = finished.evidence.rules_missed_by_own_checks.iter();
        let mut missed_rules = missed.filter_map(|&id| rules.get(id));
        missed_rules.any(|rule| !rule.annotations.match_owner)
            && *self.context.request.standard_input() != StandardInput::Stream
            && !self.judge(finished, None).is_clean()
    }

    fn launch_with_rules_in_runtime(
        &mut self,
        mut first: Finished,
        folder: &Path,
    ) -> Result<Finished, Cause> {
        let notice = "ran twice, because it runs leak checks of its own: the second time the \
                      runtime had the leak rules, so what they excused has no stacks";
        self.details.notices.push(notice.into());
        let runtime = Some(&first.plan.runtime);
        let mut second = self.launch(&folder.join("with-rules"), Purpose::OwnChecks, runtime)?;
        // The program's own checks could not show which indirect leaks an excused block holds.
        first
            .evidence
            .sightings
            .retain(|sighting| sighting.block.kind != INDIRECT_LEAK);
        second.evidence.keep_findings_of(first.evidence);
        Ok(second)
    }

    /// Runs the test again with the slow unwinder, if whole stacks could change its verdict.
    fn take_second_look(&mut self, first: &mut Finished, folder: &Path) {
        let Finished { plan, evidence, .. } = first;
        let has_fibers = plan.probe.leak_check == LeakCheck::Owed
            && evidence
                .images
                .iter()
                .any(|image| image.checks.scanned && image.has_fibers());
        let has_leaks = evidence
            .sightings
            .iter()
            .any(|sighting| sighting.block.is_leak());
        let has_growth = verdict::growth::is_over_limit(self.test, &evidence.heap);
        if plan.has_slow_unwinder || !(has_leaks || has_growth || has_fibers) {
            return;
        }
        let launched = launching::launched(plan, self.assignment.position, self.context);
        let prospects = Prospects {
            baseline: self.context.baseline,
            host: self
                .test
                .host
                .as_ref()
                .and(plan.subject())
                .and_then(Path::to_str),
            is_rerun_due: has_fibers,
        };
        let cut_off = CutOffLeaks::find(&launched, evidence, &prospects);
        let is_growth_in_question = has_growth && cut_off.has_growth(evidence, prospects.host);

        let mut rerun = None;
        if plan.allows_second_look
            && !evidence.was_cut_short()
            && (has_fibers || is_growth_in_question || cut_off.is_any_in_question())
        {
            // Without the rerun the leaks stand as they are, which is the safe side.
            let folder = folder.join("second-look");
            rerun = self
                .launch(&folder, Purpose::SecondLook, Some(&plan.runtime))
                .ok();
        }
        cut_off.mark_the_rest(evidence, rerun.is_some());
        let Some(rerun) = rerun else {
            return;
        };
        cut_off.resolve(evidence, &rerun.evidence);
        let reason = if has_fibers {
            let is_checked = self
                .judge(&rerun, None)
                .verdict
                .proofs()
                .shows(&Proof::LeakCheck);
            second_look::add_leaks_on_fibers(evidence, &rerun.evidence, is_checked);
            verdict::growth::add_growth_on_fibers(&mut evidence.heap, &rerun.evidence.heap);
            "it runs code on fibers"
        } else {
            "a leak's stack was cut off"
        };
        self.details.notices.push(format!(
            "ran twice: {reason}, so it got a second look with the slow unwinder"
        ));
    }

    fn judge(&self, finished: &Finished, coverage: Option<&Measured>) -> Judgement {
        let planner = &self.context.planner;
        let patterns: Vec<_> = self.test.output_patterns().collect();
        let output_matches =
            output::search_output(&finished.plan.folder().join(OUTPUT_FILE), &patterns).ok();
        let inspector = Inspector {
            finished,
            launched: launching::launched(&finished.plan, self.assignment.position, self.context),
        };
        verdict::judge(&Case {
            test: self.test,
            asked: &planner.settings.sanitizers,
            owes_leak_check: finished.plan.probe.leak_check == LeakCheck::Owed,
            rules: planner.rules.of_test(self.assignment.position),
            evidence: &finished.evidence,
            builds: &inspector.builds(),
            libraries: &inspector.required_libraries(&self.libraries),
            counts: builds::case_counts(finished),
            output_matches: output_matches.as_deref(),
            coverage,
        })
    }

    /// Fills in how the launch that counts was run.
    fn describe(&mut self, finished: Finished, judgement: &Judgement) {
        let Finished {
            plan,
            evidence,
            notices,
        } = finished;
        let details = &mut self.details;
        let secrets = &self.context.secrets;
        details.command = text::shell_line(secrets.hide_in_command(&plan.job.command.argv));
        details.tracked_calls = self.test.track_handles.then_some(evidence.handles.calls);
        details.exit = Some(evidence.outcome.exit);
        details.hang = evidence.hang;
        if let Ok(relative) = plan.folder().strip_prefix(self.context.out.path()) {
            details.logs = Some(relative.to_string_lossy().into_owned());
        }
        let limit = if judgement.is_clean() {
            OUTPUT_BYTES_WHEN_CLEAN
        } else {
            OUTPUT_BYTES_WHEN_WRONG
        };
        details.output =
            output::excerpt(&plan.folder().join(OUTPUT_FILE), limit).unwrap_or_default();

        let mut runtimes = IndexSet::new();
        for image in evidence.images {
            if let Some(runtime) = image.runtime {
                runtimes.insert(runtime.path);
            }
            for module in image.instrumented {
                details
                    .instrumented_modules
                    .insert(module.path, module.sanitizers);
            }
        }
        details.runtimes = runtimes.into_iter().collect();
        details.options = plan.shown_options;
        details.notices.extend(plan.notices);
        details.notices.extend(notices);
    }
}

/// The words of a variable for the launch whose logs go into `folder`.
fn value_of(
    late: &Late,
    folder: &Path,
    context: &Context<'_>,
) -> Result<Vec<OsString>, ValueError> {
    if *late != Late::TestDir {
        return context.builder.value(late);
    }
    let test_dir = folder.join("work");
    fs::create_dir_all(&test_dir)
        .cannot("create", &test_dir)
        .map_err(ValueError::failed)?;
    Ok(vec![test_dir.into()])
}
