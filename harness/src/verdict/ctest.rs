//! Judges a test's conduct as ctest would. Findings are judged apart, so nothing here can hide one.

use super::{Case, Cause, ConductCause};
use crate::evidence::Image;
use crate::suite::{CTestTerms, ProgramKind};
use crate::sys::Exit;
use crate::text;

/// How the test asked to be skipped. Only one that exited can ask that.
pub fn reason_to_skip(case: &Case<'_>) -> Option<Cause> {
    let terms = case.test.ctest.as_ref()?;
    let Exit::Code(status) = case.evidence.outcome.exit else {
        return None;
    };
    if terms.skip_status == Some(status) {
        return Some(ConductCause::CTestSkipStatus { status }.into());
    }
    let pattern = terms.skip.iter().find(|pattern| case.has_output(pattern))?;
    Some(ConductCause::CTestSkipPattern(pattern.to_string()).into())
}

/// Why ctest would call the test failed. The status is lost if a sanitizer has replaced it.
pub fn wrong_result(
    case: &Case<'_>,
    terms: &CTestTerms,
    wrong_exit: Option<Cause>,
    is_status_lost: bool,
) -> Option<Cause> {
    // Neither WILL_FAIL nor a pass pattern excuses a signal.
    let has_exited = matches!(case.evidence.outcome.exit, Exit::Code(_));
    if wrong_exit.is_some() && !has_exited {
        return wrong_exit;
    }
    let mut failure = wrong_output(case, terms);
    if failure.is_none() && !terms.ignores_status {
        failure = wrong_exit;
    }
    if !terms.will_fail {
        return failure;
    }
    let has_succeeded = failure.is_none() && (terms.ignores_status || !is_status_lost);
    if has_succeeded {
        Some(ConductCause::CTestWillFail.into())
    } else {
        None
    }
}

fn wrong_output(case: &Case<'_>, terms: &CTestTerms) -> Option<Cause> {
    if let Some(pattern) = terms.fail.iter().find(|pattern| case.has_output(pattern)) {
        return Some(ConductCause::CTestFailPattern(pattern.to_string()).into());
    }
    if terms.pass.is_empty() || terms.pass.iter().any(|pattern| case.has_output(pattern)) {
        return None;
    }
    let quoted = terms.pass.iter().map(|pattern| format!("`{pattern}`"));
    Some(ConductCause::CTestNoPassPattern(text::listing(quoted, 3)).into())
}

/// True if the test turned out to be a helper. A CTest tree has no way to say so itself.
pub fn is_helper(case: &Case<'_>) -> bool {
    let Some(terms) = &case.test.ctest else {
        return false;
    };
    if !case.test.tools.is_empty() {
        return false;
    }
    // Neither a script nor `env` in front of a native program of the project's makes it a helper.
    let evidence = case.evidence;
    let runs_project = evidence
        .images
        .iter()
        .filter(|image| !image.is_utility)
        .map(|image| &image.executable)
        .chain(
            evidence
                .unentered
                .iter()
                .filter(|program| program.is_workload)
                .map(|program| &program.path),
        )
        .any(|path| !case.builds.is_of_rocm(path));
    terms.program != ProgramKind::Native && !runs_project && evidence.images.iter().all(is_plain)
}

fn is_plain(image: &Image) -> bool {
    image.runtime.is_none() && !image.has_static_runtime && image.instrumented.is_empty()
}
