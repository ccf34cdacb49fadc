//! What it means for a test when a runtime says that it did not do its job.

use super::{Cause, LogCause, RuntimeCause};
use crate::parse::{Diagnostic, DiagnosticKind};

/// `None` where the check still stands.
pub fn cause_of(diagnostic: &Diagnostic) -> Option<Cause> {
    let line = diagnostic.line.trim_end_matches('.').to_owned();
    Some(match diagnostic.kind {
        DiagnosticKind::ThreadNotSuspended => return None,
        DiagnosticKind::RuntimeNotFirst => RuntimeCause::RuntimeNotFirst(line).into(),
        DiagnosticKind::MixedRuntimes => RuntimeCause::RuntimesMet(line).into(),
        DiagnosticKind::AddressSpace => RuntimeCause::NoAddressSpace(line).into(),
        DiagnosticKind::BadRulesOrOptions => RuntimeCause::OptionsRefused(line).into(),
        DiagnosticKind::LogUnwritable => RuntimeCause::RuntimeLogUnwritable(line).into(),
        DiagnosticKind::DeepBind => RuntimeCause::LibraryRefused(line).into(),
        DiagnosticKind::CheckFailed => RuntimeCause::RuntimeFailed(line).into(),
        DiagnosticKind::LeakCheckFailed => RuntimeCause::LeakCheckFailed(line).into(),
        DiagnosticKind::TooManyLeaks => RuntimeCause::TooManyLeaks(line).into(),
        DiagnosticKind::MemoryLimit => RuntimeCause::OverMemoryLimit(line).into(),
        DiagnosticKind::ThreadAfterFork => RuntimeCause::ThreadAfterFork(line).into(),
        DiagnosticKind::NotLoaded => RuntimeCause::RuntimeNotLoaded(line).into(),
        DiagnosticKind::NotUnderstood => RuntimeCause::RuntimeNotUnderstood(line).into(),
        DiagnosticKind::LastWords => RuntimeCause::RuntimeFailed(line).into(),
        DiagnosticKind::Shortened => LogCause::SavedLogShortened(line).into(),
        DiagnosticKind::Packed => LogCause::SavedLogPacked.into(),
        DiagnosticKind::PastLimit => LogCause::ReportPastLimit(line).into(),
        DiagnosticKind::Fragment => LogCause::ReportFragment(line).into(),
    })
}
