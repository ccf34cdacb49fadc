//! Runs a broken test again. One with a finding is never run again, so a retry cannot erase it.

use super::{Context, devices, execute};
use crate::process::Slot;
use crate::report::{BrokenAttempt, TestDetails};
use crate::verdict::{Status, Verdict};

pub fn execute(
    context: &Context<'_>,
    slot: &mut Slot<'_>,
    position: usize,
    details: &mut TestDetails,
) -> Verdict {
    let test = &context.suite.tests[position];
    let retries = test.retries.unwrap_or(context.settings.retries) as usize;
    let mut fresh = details.clone();
    loop {
        let mut verdict =
            execute::execute(context, slot, position, details).unwrap_or_else(Verdict::of_problem);
        // A test that never started, for want of its build or its program, would not start next time either.
        let may_retry = details.exit.is_some()
            && fresh.broken_attempts.len() < retries
            && context.interrupt.signal().is_none();
        match verdict
            .problems
            .first()
            .filter(|problem| problem.status == Status::Broken)
        {
            Some(problem) if may_retry && !verdict.may_have_finding() => {
                fresh.broken_attempts.push(BrokenAttempt {
                    reason: problem.cause.clone(),
                    logs: details.logs.take(),
                });
                *details = fresh.clone();
            }
            _ => {
                if let Some(problem) =
                    devices::device_blindness(context, test, details).filter(|_| verdict.checked)
                {
                    verdict.checked = false;
                    verdict.problems.push(problem);
                }
                return verdict;
            }
        }
    }
}
