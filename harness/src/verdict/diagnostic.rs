//! What it means for a test when a runtime says that it did not do its job.

use super::Cause;
use crate::parse::{Diagnostic, DiagnosticKind};

/// `None` where the check still stands.
pub fn cause_of(diagnostic: &Diagnostic) -> Option<Cause> {
    let line = diagnostic.line.trim_end_matches('.').to_owned();
    Some(match diagnostic.kind {
        DiagnosticKind::ThreadNotSuspended => return None,
        DiagnosticKind::RuntimeNotFirst => Cause::RuntimeNotFirst(line),
        DiagnosticKind::MixedRuntimes => Cause::RuntimesMet(line),
        DiagnosticKind::AddressSpace => Cause::NoAddressSpace(line),
        DiagnosticKind::BadRulesOrOptions => Cause::OptionsRefused(line),
        DiagnosticKind::LogUnwritable => Cause::RuntimeLogUnwritable(line),
        DiagnosticKind::DeepBind => Cause::LibraryRefused(line),
        DiagnosticKind::CheckFailed => Cause::RuntimeFailed(line),
        DiagnosticKind::LeakCheckFailed => Cause::LeakCheckFailed(line),
        DiagnosticKind::TooManyLeaks => Cause::TooManyLeaks(line),
        DiagnosticKind::PastLimit => Cause::ReportPastLimit(line),
        DiagnosticKind::Fragment => Cause::ReportFragment(line),
    })
}
