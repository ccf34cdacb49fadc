//! Whether the test itself went as it should: its end, its status and its output.

use super::{Case, Problem, Verdict, ctest, tools};
use crate::sanitizer::SANITIZER_EXIT_CODE;
use crate::suite::ExpectedExit;
use crate::sys::Exit;
use crate::text;

pub fn review(case: &Case<'_>, verdict: &mut Verdict) {
    let outcome = &case.evidence.outcome;
    if !outcome.stragglers.is_empty() {
        let names: indexmap::IndexSet<_> = outcome
            .stragglers
            .iter()
            .map(|(_, name)| text::one_line(name, 40))
            .collect();
        verdict.notices.push(format!(
            "stopped what was still running when `shutdown_grace` ended: {}",
            text::listing(names, 5)
        ));
    }
    if outcome.is_stuck {
        verdict.problems.push(
            Problem::broken("one of its processes survived SIGKILL")
                .with_cure("look for a hung GPU in the kernel log"),
        );
    }
    if let Some(failure) = &outcome.failure {
        verdict.problems.push(Problem::broken(failure));
    } else if outcome.interrupted {
        verdict.problems.push(Problem::broken("was interrupted"));
    } else if let Some(failure) = outcome
        .attach_failure
        .as_ref()
        .filter(|_| !was_ended_by_sanitizer(case))
    {
        verdict.problems.push(tools::attach_problem(case, failure));
    } else if let Some(limit) = outcome.timed_out {
        let cause = format!("timed out after {}", text::duration(limit));
        verdict.problems.push(
            Problem::broken(cause).with_cure("raise `timeout`, or pass --timeout-multiplier"),
        );
    } else if case.output_matches.is_none() {
        verdict.problems.push(Problem::broken(
            "its output could not be searched to the end",
        ));
    } else if !was_ended_by_sanitizer(case) {
        // TSan lets the program finish, and then replaces its status.
        let has_our_status = outcome.exit == Exit::Code(SANITIZER_EXIT_CODE)
            && verdict.findings.iter().next().is_some();
        if let Some(reason) = ctest::reason_to_skip(case) {
            return verdict.problems.push(Problem::skipped(reason));
        }
        let wrong_exit = unexpected_exit(case).filter(|_| !has_our_status);
        verdict.problems.extend(match &case.test.ctest {
            Some(terms) => ctest::problem(case, terms, wrong_exit, has_our_status),
            None => wrong_exit,
        });
        verdict.problems.extend(unexpected_output(case));
        // A validator often shares the environment that names a tool, and loads none.
        if !ctest::is_helper(case) {
            tools::review(case, verdict);
        }
    }
}

/// Then the status and the missing output are the sanitizer's doing, and the proof says why.
fn was_ended_by_sanitizer(case: &Case<'_>) -> bool {
    let evidence = case.evidence;
    let never_began = evidence
        .images
        .iter()
        .any(|image| image.runtime.is_some() && !image.reached_main);
    evidence.images.iter().any(|image| image.died)
        || (evidence.has_failed_runtime()
            && (never_began || evidence.outcome.exit == Exit::Code(SANITIZER_EXIT_CODE)))
}

fn unexpected_exit(case: &Case<'_>) -> Option<Problem> {
    let (expected, exit) = (&case.test.expect_exit, &case.evidence.outcome.exit);
    // A target with no handler dies of its stop signal, as it would without us.
    if case
        .test
        .attach
        .as_ref()
        .is_some_and(|attach| ExpectedExit::Signal(attach.stop_signal).accepts(exit))
    {
        return None;
    }
    let wanted = expected
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(" or ");
    (!expected.iter().any(|expected| expected.accepts(exit)))
        .then(|| Problem::broken(format!("{exit}; expected {wanted}")))
}

fn unexpected_output(case: &Case<'_>) -> Vec<Problem> {
    let missing = case
        .test
        .expect_output
        .iter()
        .filter(|pattern| !case.has_output(pattern));
    let present = case
        .test
        .reject_output
        .iter()
        .filter(|pattern| case.has_output(pattern));
    let missing = missing.map(|pattern| format!("its output lacks the expected `{pattern}`"));
    missing
        .chain(present.map(|pattern| format!("its output has the rejected `{pattern}`")))
        .map(Problem::broken)
        .collect()
}
