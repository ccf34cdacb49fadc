//! How the evidence is not whole.

use super::row::{CauseInfo, unchecked};
use crate::finding::{MAX_PER_RUN, MAX_PER_TEST};

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum LogCause {
    LostWrites,
    LogUnreadable(String),
    UnknownEvent(String),
    CheckpointUnanswered { program: String },
    TooManyFindingsInTest,
    TooManyFindingsInRun,
    SavedLogUnreadable(String),
    SavedLogTooLarge(String),
    SavedLogShortened(String),
    SavedLogPacked,
    NotText,
    ReportPastLimit(String),
    ReportFragment(String),
}

impl LogCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::LostWrites => unchecked(
                "lost-writes",
                "its logs could not be written in full, so a finding may be lost",
                "free the output folder's disk, or lift the quota, `ulimit -f` or `ulimit -n`",
            )
            .into_gap(),
            Self::LogUnreadable(error) => unchecked(
                "log-unreadable",
                format!("a log could not be read: {error}"),
                "keep the test from removing the output folder",
            ),
            Self::UnknownEvent(event) => unchecked(
                "unknown-event",
                format!("the probe's record holds `{event}`, which harness does not know"),
                "keep the test from writing into its log folder, and from preloading another \
                   harness's probe",
            ),
            Self::CheckpointUnanswered { program } => unchecked(
                "checkpoint-unanswered",
                format!("`{program}` stopped at a checkpoint, and got no answer from harness"),
                "let it connect to a Unix socket in the temporary folder, and keep a descriptor \
                   free",
            ),
            Self::TooManyFindingsInTest => unchecked(
                "too-many-findings-in-test",
                format!(
                    "it has more than the limit of {MAX_PER_TEST} distinct findings, and the \
                       rest were dropped"
                ),
                "fix some of them, or split the test",
            )
            .into_gap(),
            Self::TooManyFindingsInRun => unchecked(
                "too-many-findings-in-run",
                format!(
                    "the run has more than the limit of {MAX_PER_RUN} distinct findings, and \
                       some of this test's were dropped"
                ),
                "fix some of them, or split the run",
            )
            .into_gap(),
            Self::SavedLogUnreadable(error) => unchecked(
                "saved-log-unreadable",
                format!("the log could not be read: {error}"),
                "give it whole, as text or gzip",
            ),
            Self::SavedLogTooLarge(error) => unchecked(
                "saved-log-too-large",
                format!("the log could not be read: {error}"),
                "split it into smaller files",
            )
            .into_gap(),
            Self::SavedLogShortened(line) => unchecked(
                "saved-log-shortened",
                format!("a part of the log was left out when it was saved: {line}"),
                "give the whole log; CTest keeps it in Testing/Temporary/LastTest.log",
            ),
            Self::SavedLogPacked => unchecked(
                "saved-log-packed",
                "the log quotes XML in which a test's output is packed",
                "give CTest's XML as a file of its own",
            ),
            Self::NotText => unchecked(
                "not-text",
                "the log holds NUL bytes or packed data, so it is not text, or not all of it is",
                "unpack it, or save it as UTF-8; if a program printed those bytes, remove them \
                   first",
            ),
            Self::ReportPastLimit(line) => unchecked(
                "report-past-limit",
                format!("a report could not be read whole: {line}"),
                "keep other output out of the reports' lines",
            )
            .into_gap(),
            Self::ReportFragment(line) => unchecked(
                "report-fragment",
                format!("only part of a report is there: {line}"),
                "get the whole log",
            ),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    LogCause;
    lost_writes: Unchecked, LostWrites;
    log_unreadable: Unchecked, LogUnreadable("ERROR".into());
    unknown_event: Unchecked, UnknownEvent("EVENT".into());
    checkpoint_unanswered: Unchecked, CheckpointUnanswered { program: "PROGRAM".into() };
    too_many_findings_in_test: Unchecked, TooManyFindingsInTest;
    too_many_findings_in_run: Unchecked, TooManyFindingsInRun;
    saved_log_unreadable: Unchecked, SavedLogUnreadable("ERROR".into());
    saved_log_too_large: Unchecked, SavedLogTooLarge("ERROR".into());
    saved_log_shortened: Unchecked, SavedLogShortened("LINE".into());
    saved_log_packed: Unchecked, SavedLogPacked;
    not_text: Unchecked, NotText;
    report_past_limit: Unchecked, ReportPastLimit("LINE".into());
    report_fragment: Unchecked, ReportFragment("LINE".into());
}
