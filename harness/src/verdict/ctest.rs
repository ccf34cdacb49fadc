//! Judges a test's conduct as ctest would. Findings are judged apart, so nothing here can hide one.

use super::{Case, Problem};
use crate::evidence::Image;
use crate::suite::{CTestTerms, ProgramKind};
use crate::sys::Exit;
use crate::text;

/// Only a test that exited can ask to be skipped.
pub fn reason_to_skip(case: &Case<'_>) -> Option<String> {
    let (Some(terms), Exit::Code(status)) = (&case.test.ctest, &case.evidence.outcome.exit) else {
        return None;
    };
    if terms.skip_status == Some(*status) {
        return Some(format!("it exited with {status}, its SKIP_RETURN_CODE"));
    }
    let pattern = terms.skip.iter().find(|pattern| case.has_output(pattern))?;
    Some(format!(
        "its output has `{pattern}`, a SKIP_REGULAR_EXPRESSION"
    ))
}

/// `status_is_lost`: the sanitizer replaced the program's own.
pub fn problem(
    case: &Case<'_>,
    terms: &CTestTerms,
    wrong_exit: Option<Problem>,
    status_is_lost: bool,
) -> Option<Problem> {
    // Neither WILL_FAIL nor a pass pattern excuses a signal.
    if wrong_exit.is_some() && !matches!(case.evidence.outcome.exit, Exit::Code(_)) {
        return wrong_exit;
    }
    let failure = wrong_output(case, terms).or(wrong_exit.filter(|_| !terms.ignores_status));
    if !terms.will_fail {
        return failure;
    }
    let has_succeeded = failure.is_none() && (terms.ignores_status || !status_is_lost);
    has_succeeded.then(|| Problem::broken("it succeeded, and WILL_FAIL says that it must not"))
}

fn wrong_output(case: &Case<'_>, terms: &CTestTerms) -> Option<Problem> {
    if let Some(pattern) = terms.fail.iter().find(|pattern| case.has_output(pattern)) {
        return Some(Problem::broken(format!(
            "its output has `{pattern}`, a FAIL_REGULAR_EXPRESSION"
        )));
    }
    (!terms.pass.is_empty() && !terms.pass.iter().any(|pattern| case.has_output(pattern))).then(
        || {
            let wanted = text::listing(terms.pass.iter().map(|pattern| format!("`{pattern}`")), 3);
            Problem::broken(format!(
                "its output has no PASS_REGULAR_EXPRESSION: {wanted}"
            ))
        },
    )
}

/// Whether it turned out to be a helper, without having said so.
pub fn is_helper(case: &Case<'_>) -> bool {
    let images = &case.evidence.images;
    let is_plain = |image: &Image| {
        image.runtime.is_none() && !image.has_static_runtime && image.instrumented.is_empty()
    };
    match case
        .test
        .ctest
        .as_ref()
        .filter(|_| case.test.tools.is_empty())
        .map(|terms| terms.program)
    {
        None | Some(ProgramKind::Native) => false,
        Some(ProgramKind::Script) => images.iter().all(is_plain),
        // `env` or `timeout` in front of a native binary does not make it a helper.
        Some(ProgramKind::Utility) => images
            .iter()
            .all(|image| is_plain(image) && image.is_utility),
    }
}
