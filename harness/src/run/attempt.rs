//! One attempt at a test, in a log folder of its own: its builds, its launches and its judgement.
//!
//! An attempt launches the test again if a library turns out to need another runtime, and once more
//! if a leak's stack was cut off.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::executor::{Assignment, Executed};
use super::launching::{self, Finished};
use super::{Context, profiles, second_look};
use crate::build::BuildError;
use crate::error::FileContext;
use crate::launch::{Launch, Purpose, RuntimeChoice};
use crate::output::{self, OUTPUT_FILE};
use crate::process::Slot;
use crate::record::{StandardInput, TestDetails, TestRecord};
use crate::sanitizer::LeakCheck;
use crate::suite::{Late, Test, ValueError};
use crate::text;
use crate::toolchain::programs;
use crate::verdict::{self, Case, Cause, Judgement, Measured};

const OUTPUT_BYTES_WHEN_WRONG: u64 = 16 << 10;
const OUTPUT_BYTES_WHEN_CLEAN: u64 = 1 << 10;

pub struct Attempt<'a, 'slot> {
    context: &'a Context<'a>,
    slot: &'a mut Slot<'slot>,
    assignment: &'a Assignment,
    test: &'a Test,
    details: TestDetails,
    profiles: Vec<PathBuf>,
}

impl<'a, 'slot> Attempt<'a, 'slot> {
    pub fn new(
        context: &'a Context<'a>,
        slot: &'a mut Slot<'slot>,
        assignment: &'a Assignment,
    ) -> Self {
        let test = &context.planner.suite.tests[assignment.position];
        Self {
            context,
            slot,
            assignment,
            test,
            details: TestDetails::default(),
            profiles: Vec::new(),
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
        let mut finished = self.launch(&folder, Purpose::Verdict, None)?;
        if let Some(choice) = self.corrected_runtime(&finished) {
            finished = self.launch_with_runtime(finished, &folder, &choice)?;
        }
        self.take_second_look(&mut finished, &folder);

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
            .map_err(|error| Cause::CannotPrepare {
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
            return Err(Cause::BuildFailed(error.to_string()));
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
            position: self.assignment.position,
            folder,
            purpose,
            gpus: &self.assignment.gpus,
            runtime,
        };
        let plan = context
            .planner
            .plan(launch, &|late| value_of(late, folder, context))?;
        let input = context.request.standard_input();
        Ok(launching::carry_out(
            plan,
            input,
            self.slot,
            &context.planner.binaries,
        )?)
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

    fn take_second_look(&mut self, first: &mut Finished, folder: &Path) {
        let Some(cut_off) = second_look::CutOffLeaks::find(self.test, first) else {
            return;
        };
        let rerun = self.launch(
            &folder.join("second-look"),
            Purpose::SecondLook,
            Some(&first.plan.runtime),
        );
        // Without the rerun the leaks stand as they are, which is the safe side.
        if let Ok(rerun) = rerun {
            let rules = self.context.planner.rules.of_test(self.assignment.position);
            cut_off.resolve(&mut first.evidence, rerun.evidence, rules);
            let notice = "ran twice: a leak's stack was cut off, so it got a second look with the \
                          slow unwinder";
            self.details.notices.push(notice.into());
        }
    }

    fn judge(&self, finished: &Finished, coverage: Option<&Measured>) -> Judgement {
        let planner = &self.context.planner;
        let patterns: Vec<_> = self.test.output_patterns().collect();
        let output_matches =
            output::search_output(&finished.plan.folder().join(OUTPUT_FILE), &patterns).ok();
        verdict::judge(&Case {
            test: self.test,
            asked: &planner.settings.sanitizers,
            owes_leak_check: finished.plan.probe.leak_check == LeakCheck::Owed,
            rules: planner.rules.of_test(self.assignment.position),
            evidence: &finished.evidence,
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
        details.command = text::shell_line(&plan.job.command.argv);
        details.exit = Some(evidence.outcome.exit);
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
