//! The form of one row of the verdict table.

use crate::verdict::Status;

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
