//! Exit codes. Outside scripts depend on them.

use std::process::ExitCode;

use super::Report;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// An unsuppressed finding, and no other reason.
    Findings,
    BadInput,
    /// Nothing failed, but the run does not show that all is well.
    Inconclusive,
    Signal(i32),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Findings => 1,
            Exit::BadInput => 2,
            Exit::Inconclusive => 3,
            Exit::Signal(number) => 128 | number as u8,
        })
    }
}

/// The exit code of a run, with a word on it where the tally does not explain it.
pub fn of_report(report: &Report, findings_only: bool) -> (Exit, Option<String>) {
    let summary = &report.summary;
    let gaps = (!report.run.gaps.is_empty()).then(|| {
        text::one_line(
            &format!("This run is incomplete: {}.", report.run.gaps.join("; ")),
            2000,
        )
    });
    if let Some(signal) = report.run.interrupted_by {
        (
            Exit::Signal(signal),
            Some(format!("The run was stopped by signal {signal}.")),
        )
    } else if summary.failed > 0 {
        (Exit::Findings, gaps)
    } else if gaps.is_some() {
        (Exit::Inconclusive, gaps)
    } else if summary.broken + summary.unchecked > 0 && !findings_only {
        (Exit::Inconclusive, None)
    } else if summary.tests == 0 && report.run.shard.is_some() {
        (Exit::Success, Some("This shard has no tests.".into()))
    } else if summary.tests == 0 {
        (
            Exit::Inconclusive,
            Some("No test was selected, so this run proves nothing.".into()),
        )
    } else if summary.checked == 0 && !report.run.from_saved_logs {
        (
            Exit::Inconclusive,
            Some("No test was checked, so this run proves nothing.".into()),
        )
    } else {
        (Exit::Success, None)
    }
}
