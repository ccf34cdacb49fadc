//! The form of one row of the verdict table.

use crate::hang::{Diagnosis, Outlook, Phase};
use crate::verdict::Status;

pub(super) const NOTHING_WAKES_IT: &str =
    "its threads wait with no time limit, so see in the stacks what should have woken them";

/// One row of the table.
pub(in crate::verdict) struct CauseInfo {
    pub code: &'static str,
    pub status: Status,
    pub message: String,
    pub cure: Option<String>,
    /// True if a finding may have been lost, which makes the whole run incomplete.
    pub is_gap: bool,
}

impl CauseInfo {
    fn new(code: &'static str, status: Status, message: String) -> Self {
        Self {
            code,
            status,
            message,
            cure: None,
            is_gap: false,
        }
    }

    pub(super) fn with_cure(self, cure: impl Into<String>) -> Self {
        Self {
            cure: Some(cure.into()),
            ..self
        }
    }

    /// Adds what the stacks of a hang show. Where more time cannot help, that replaces the cure.
    pub(super) fn with_hang(mut self, hang: &Diagnosis) -> Self {
        self.message += &hang.to_string();
        match (hang.outlook, hang.phase) {
            (Outlook::Deadlocked, _) => self.with_cure(
                "break the circle of threads that wait for each other, which the stacks show",
            ),
            (Outlook::Blocked, Some(Phase::LeakCheck)) => self.with_cure(
                "the check waits for a thread or a lock, so see in the stacks what holds that",
            ),
            (Outlook::Blocked, Some(_)) => self.with_cure(NOTHING_WAKES_IT),
            _ => self,
        }
    }

    pub(super) fn into_gap(self) -> Self {
        Self {
            is_gap: true,
            ..self
        }
    }
}

pub(super) fn skipped(code: &'static str, message: impl Into<String>) -> CauseInfo {
    CauseInfo::new(code, Status::Skipped, message.into())
}

pub(super) fn broken(code: &'static str, message: impl Into<String>) -> CauseInfo {
    CauseInfo::new(code, Status::Broken, message.into())
}

/// Whatever leaves a test unchecked must come with a cure.
pub(super) fn unchecked(
    code: &'static str,
    message: impl Into<String>,
    cure: impl Into<String>,
) -> CauseInfo {
    CauseInfo::new(code, Status::Unchecked, message.into()).with_cure(cure)
}

pub(super) fn or_allow(cure: &str, program: &str) -> String {
    format!(
        "{cure}; if this is expected, say `allow_unchecked: [{program}]` (exec: --allow-unchecked)"
    )
}
