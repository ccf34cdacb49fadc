//! Exit codes. Outside scripts depend on them.

use super::Report;
use crate::record::RunRequest;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitCode {
    Success,
    /// There is an unsuppressed finding. Nothing else gives this code.
    Findings,
    BadInput,
    /// Nothing failed, but the run does not show that all is well.
    Inconclusive,
    Signal(i32),
}

impl From<ExitCode> for std::process::ExitCode {
    fn from(code: ExitCode) -> Self {
        Self::from(match code {
            ExitCode::Success => 0,
            ExitCode::Findings => 1,
            ExitCode::BadInput => 2,
            ExitCode::Inconclusive => 3,
            ExitCode::Signal(number) => 128 | number as u8,
        })
    }
}

/// What a run's flags say about tests that neither passed nor failed.
#[derive(Clone, Copy, Debug)]
pub struct Strictness {
    /// Broken and unchecked tests are tolerated.
    pub findings_only: bool,
    /// Skipped tests are not.
    pub fail_on_skip: bool,
}

impl Strictness {
    pub fn of(request: &RunRequest) -> Self {
        Self {
            findings_only: request.findings_only,
            fail_on_skip: request.live.fail_on_skip,
        }
    }
}

/// The exit code of a run, with a sentence on it where the tally does not explain it.
pub fn of_report(report: &Report, strictness: Strictness) -> (ExitCode, Option<String>) {
    let summary = &report.summary;
    if let Some(signal) = report.run.interrupted_by {
        return (
            ExitCode::Signal(signal),
            Some(format!("The run was stopped by signal {signal}.")),
        );
    }
    if !report.run.gaps.is_empty() {
        let code = if summary.failed > 0 {
            ExitCode::Findings
        } else {
            ExitCode::Inconclusive
        };
        let sentence = format!("This run is incomplete: {}.", report.run.gaps.join("; "));
        return (code, Some(text::one_line(&sentence, 2000)));
    }
    if summary.failed > 0 {
        return (ExitCode::Findings, None);
    }
    if summary.broken + summary.unchecked > 0 && !strictness.findings_only {
        return (ExitCode::Inconclusive, None);
    }
    if summary.skipped > 0 && strictness.fail_on_skip {
        let skipped = text::count(summary.skipped, "skipped test");
        let sentence = format!("This run has {skipped}, and --fail-on-skip allows none.");
        return (ExitCode::Inconclusive, Some(sentence));
    }
    if summary.tests == 0 && report.run.shard.is_some() {
        return (ExitCode::Success, Some("This shard has no tests.".into()));
    }
    match reason_that_nothing_is_shown(report) {
        Some(reason) => (
            ExitCode::Inconclusive,
            Some(format!("{reason}, so this run proves nothing.")),
        ),
        None => (ExitCode::Success, None),
    }
}

/// A green run needs one shown proof, whatever is waived.
fn reason_that_nothing_is_shown(report: &Report) -> Option<&'static str> {
    let tests = &report.tests;
    if tests.is_empty() {
        Some("No test was selected")
    } else if report.run.from_saved_logs {
        let is_any_whole = tests.iter().any(|test| test.verdict.is_of_whole_log());
        if is_any_whole {
            None
        } else {
            Some("No log was read and understood in full")
        }
    } else if report.summary.checked == 0 {
        Some("No test was checked")
    } else {
        None
    }
}
