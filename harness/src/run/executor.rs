//! Takes one test at a time from its requirements to its record, and runs a broken one again.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Instant;

use super::Context;
use super::attempt::Attempt;
use crate::gpu::Gpu;
use crate::process::Slot;
use crate::record::{BrokenAttempt, TestRecord};
use crate::sanitizer::Sanitizer;
use crate::suite::{NotRun, Test};
use crate::sys::Interrupt;
use crate::text;
use crate::verdict::{Cause, Judgement, StartCause};

/// A test that may start now.
pub struct Assignment {
    pub position: usize,
    /// The GPUs that it has to itself.
    pub gpus: Vec<Gpu>,
}

/// What comes of an assignment.
pub struct Executed {
    pub record: TestRecord,
    /// The text profile of each attempt that has one.
    pub profiles: Vec<PathBuf>,
}

/// A debugger that could not be started leaves a cause of its own.
fn was_started(record: &TestRecord) -> bool {
    record.has_run() && !record.judgement.verdict.could_not_start()
}

/// Looks again for a program that was missing when the run began.
fn with_late_program(test: &Test) -> Result<Test, StartCause> {
    let terms = test.ctest.as_ref().ok_or(StartCause::Unbuilt)?;
    match terms.late_programs.complete(test) {
        Ok(completed) => completed.ok_or(StartCause::Unbuilt),
        Err(error) => Err(StartCause::InvalidCTestEntry(error.to_string())),
    }
}

pub struct Executor<'a> {
    context: &'a Context<'a>,
    slot: Slot<'a>,
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            slot: Slot::new(Interrupt::get(), context.out.tests_lock()),
        }
    }

    pub fn execute(&mut self, assignment: &Assignment) -> Executed {
        let started = Instant::now();
        let test = &self.context.planner.suite.tests[assignment.position];
        let mut executed = match self.runnable(test) {
            Ok(test) => self.attempt_until_settled(&test, assignment),
            Err(cause) => Executed {
                record: TestRecord::not_run(assignment.position, cause),
                profiles: Vec::new(),
            },
        };
        executed.record.details.seconds = text::seconds(started.elapsed());
        let record = &mut executed.record;
        if let Some(terms) = &test.ctest
            && record.has_run()
        {
            terms.late_programs.note_that_a_test_ran();
        }
        if self.context.planner.settings.debugged == Some(record.position) && was_started(record) {
            // The user may have done anything to the program, so only its findings count.
            record.judgement.verdict = Judgement::not_run(StartCause::UnderDebugger.into()).verdict;
        }
        self.context.secrets.hide_in_record(record);
        executed
    }

    /// The test as it is to run, or else why it cannot.
    fn runnable<'t>(&self, test: &'t Test) -> Result<Cow<'t, Test>, Cause> {
        let context = self.context;
        if Interrupt::get().signal().is_some() {
            return Err(StartCause::InterruptedBefore.into());
        }
        if test.not_run == Some(NotRun::Disabled) {
            return Err(StartCause::Disabled.into());
        }
        if !test.leak_check
            && context
                .planner
                .settings
                .sanitizers
                .iter()
                .eq([Sanitizer::Lsan])
        {
            return Err(StartCause::NothingToCheck.into());
        }
        context.requirements.check(test, &context.builder)?;

        // ctest reports the rest as "Not Run", and counts that as a failure.
        let test = match &test.not_run {
            Some(NotRun::Unbuilt) => Cow::Owned(with_late_program(test)?),
            Some(NotRun::Invalid(error)) => {
                return Err(StartCause::InvalidCTestEntry(error.to_string()).into());
            }
            Some(NotRun::Disabled) | None => Cow::Borrowed(test),
        };
        let mut required_files = test.ctest.iter().flat_map(|terms| &terms.required_files);
        match required_files.find(|file| !file.exists()) {
            Some(missing) => {
                Err(StartCause::RequiredFileMissing(missing.display().to_string()).into())
            }
            None => Ok(test),
        }
    }

    fn attempt_until_settled(&mut self, test: &Test, assignment: &Assignment) -> Executed {
        let retries = test.retries.unwrap_or(self.context.request.live.retries) as usize;
        let mut broken_attempts = Vec::new();
        let mut profiles = Vec::new();
        loop {
            let Executed {
                mut record,
                profiles: new_profiles,
            } = Attempt::new(self.context, &mut self.slot, assignment, test).run();
            profiles.extend(new_profiles);
            // A test that never started, for want of its build or its program, would not start the
            // next time either.
            let may_retry = record.has_run()
                && broken_attempts.len() < retries
                && Interrupt::get().signal().is_none();
            match record.judgement.reason_to_retry() {
                Some(problem) if may_retry => {
                    broken_attempts.push(BrokenAttempt {
                        reason: problem.cause.clone(),
                        logs: record.details.logs,
                    });
                }
                _ => {
                    record.details.broken_attempts = broken_attempts;
                    return Executed { record, profiles };
                }
            }
        }
    }
}
