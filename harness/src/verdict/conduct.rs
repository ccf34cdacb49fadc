//! Whether the test itself went as it should: its logs, its end, its status and its output.

use indexmap::IndexSet;

use super::{
    Case, Cause, ConductCause, LogCause, Proof, Review, Standing, StartCause, Status, attach,
    ctest, expected, framework, tools,
};
use crate::process::LaunchFailure;
use crate::sanitizer::SANITIZER_EXIT_CODE;
use crate::suite::ExpectedExit;
use crate::sys::Exit;
use crate::text;

/// Shows that the logs are whole, or says what is missing from them.
pub fn review_logs(case: &Case<'_>, review: &mut Review) {
    let evidence = case.evidence;
    let mut causes = Vec::new();
    if evidence.lost_writes {
        causes.push(LogCause::LostWrites.into());
    }
    if evidence.sightings.has_overflowed {
        causes.push(LogCause::TooManyFindingsInTest.into());
    }
    // A test that we stopped, or that never started, leaves its logs in any state.
    if evidence.was_cut_short() {
        review.causes.extend(causes);
        return;
    }
    causes.extend(
        evidence
            .unreadable
            .iter()
            .cloned()
            .map(LogCause::LogUnreadable)
            .map(Cause::from),
    );
    causes.extend(
        evidence
            .unknown_events
            .iter()
            .cloned()
            .map(LogCause::UnknownEvent)
            .map(Cause::from),
    );
    for image in evidence
        .images
        .iter()
        .filter(|image| !image.unanswered_checkpoints.is_empty())
    {
        causes.push(
            LogCause::CheckpointUnanswered {
                program: image.name().into(),
            }
            .into(),
        );
    }
    if causes.is_empty() {
        review.proofs.set(&Proof::LogReadWhole, Standing::Shown);
    }
    review.causes.extend(causes);
}

/// Shows that the test ran to its end, and that its tools did, or says what happened instead.
pub fn review(case: &Case<'_>, has_findings: bool, review: &mut Review) {
    let first = review.causes.len();
    review_end(case, has_findings, review);
    // A fatal line explains whatever else went wrong. Alone it is no fault, since a test may
    // expect a process to abort.
    let is_broken = |cause: &Cause| cause.info().status == Status::Broken;
    if let Some(message) = &case.evidence.tools.fatal_message
        && !case.evidence.outcome.interrupted
        && review.causes[first..].iter().any(is_broken)
    {
        let cause = ConductCause::FatalLogLine(message.clone());
        review.causes.insert(first, cause.into());
    }
}

fn review_end(case: &Case<'_>, has_findings: bool, review: &mut Review) {
    let outcome = &case.evidence.outcome;
    if !outcome.stragglers.is_empty() {
        let names: IndexSet<String> = outcome
            .stragglers
            .iter()
            .map(|process| text::one_line(&process.name, 40))
            .collect();
        review.notices.push(format!(
            "stopped what was still running when `shutdown_grace` ended: {}",
            text::listing(names, 5)
        ));
    }
    if outcome.is_stuck {
        review.causes.push(ConductCause::SurvivedKill.into());
    }
    if let Some(cause) = early_end(case) {
        review.causes.push(cause);
        return;
    }
    if was_ended_by_sanitizer(case) && !expected::ended_a_process(case) {
        // The status and the missing output are then the sanitizer's doing, and its review says why.
        return;
    }
    if let Some(cause) = reason_to_skip(case) {
        review.causes.push(cause);
        return;
    }

    // The tools come first, because what went wrong in one explains a status or missing output.
    if !expected::ended_the_test(case) {
        tools::review(case, review);
    }
    let mut causes = Vec::from_iter(wrong_result(case, has_findings));
    causes.extend(wrong_output(case));
    causes.extend(framework::nothing_ran(case));
    review.notices.extend(framework::notice(case));
    if causes.is_empty() && !outcome.is_stuck {
        review.proofs.set(&Proof::RanToEnd, Standing::Shown);
    }
    review.causes.extend(causes);
}

/// How the test, having run, said that it is to count as skipped.
pub fn reason_to_skip(case: &Case<'_>) -> Option<Cause> {
    ctest::reason_to_skip(case).or_else(|| framework::reason_to_skip(case))
}

/// What kept the test from coming to an end whose status and output could be judged.
fn early_end(case: &Case<'_>) -> Option<Cause> {
    let outcome = &case.evidence.outcome;
    if let Some(failure) = &outcome.failure {
        return Some(cause_of_failure(failure));
    }
    if outcome.interrupted {
        return Some(ConductCause::Interrupted.into());
    }
    if let Some(failure) = &outcome.attach_failure
        && !was_ended_by_sanitizer(case)
    {
        return Some(attach::cause_of_failure(case, failure));
    }
    if let Some(limit) = outcome.timed_out {
        let hang = case.evidence.diagnosis();
        return Some(ConductCause::TimedOut { limit, hang }.into());
    }
    if case.output_matches.is_none() {
        return Some(ConductCause::OutputNotSearched.into());
    }
    None
}

fn cause_of_failure(failure: &LaunchFailure) -> Cause {
    match failure {
        LaunchFailure::CouldNotStart(error) => StartCause::CouldNotStart(error.clone()).into(),
        LaunchFailure::LostSupervisor(error) => ConductCause::SupervisorLost(error.clone()).into(),
        LaunchFailure::OutputOverLimit => ConductCause::OutputTooLarge.into(),
        LaunchFailure::OutputNotSaved(error) => ConductCause::OutputNotSaved(error.clone()).into(),
    }
}

fn was_ended_by_sanitizer(case: &Case<'_>) -> bool {
    let evidence = case.evidence;
    if evidence.images.iter().any(|image| image.died) {
        return true;
    }
    let never_began = evidence
        .images
        .iter()
        .any(|image| image.runtime.is_some() && !image.reached_main);
    evidence.has_failed_runtime() && (never_began || has_sanitizer_exit_code(case))
}

fn has_sanitizer_exit_code(case: &Case<'_>) -> bool {
    case.evidence.outcome.exit == Exit::Code(SANITIZER_EXIT_CODE)
}

/// Judges the exit status and, for a test from CTest, the patterns that stand in for it.
fn wrong_result(case: &Case<'_>, has_findings: bool) -> Option<Cause> {
    // TSan lets the program finish, and then replaces its status.
    let is_status_lost =
        (has_findings && has_sanitizer_exit_code(case)) || expected::ended_the_test(case);
    let wrong_exit = if is_status_lost {
        None
    } else {
        wrong_exit(case)
    };
    match &case.test.ctest {
        Some(terms) => ctest::wrong_result(case, terms, wrong_exit, is_status_lost),
        None => wrong_exit,
    }
}

fn wrong_exit(case: &Case<'_>) -> Option<Cause> {
    let exit = &case.evidence.outcome.exit;
    // A target with no handler dies of its stop signal, as it would without us.
    if let Some(attach) = &case.test.attach
        && ExpectedExit::Signal(attach.stop_signal).accepts(exit)
    {
        return None;
    }
    if case
        .test
        .expect_exit
        .iter()
        .any(|expected| expected.accepts(exit))
    {
        return None;
    }
    let expected: Vec<String> = case
        .test
        .expect_exit
        .iter()
        .map(ToString::to_string)
        .collect();
    Some(
        ConductCause::WrongExit {
            exit: exit.clone(),
            expected: expected.join(" or "),
        }
        .into(),
    )
}

fn wrong_output(case: &Case<'_>) -> Vec<Cause> {
    let mut causes = Vec::new();
    for pattern in &case.test.expect_output {
        if !case.has_output(pattern) {
            causes.push(ConductCause::OutputMissing(pattern.to_string()).into());
        }
    }
    for pattern in &case.test.reject_output {
        if case.has_output(pattern) {
            causes.push(ConductCause::OutputRejected(pattern.to_string()).into());
        }
    }
    causes
}
