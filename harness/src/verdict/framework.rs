//! Whether a gtest or Catch2 program ran any of its cases. Both may exit with 0 after running none.

use super::{Case, Cause, ConductCause};
use crate::sys::Exit;
use crate::text;

/// Catch2 3 exits with this after it has skipped every case.
const CATCH2_ALL_SKIPPED: i32 = 4;

pub fn reason_to_skip(case: &Case<'_>) -> Option<Cause> {
    let counts = case.counts;
    let has_ended_well = matches!(
        case.evidence.outcome.exit,
        Exit::Code(0 | CATCH2_ALL_SKIPPED)
    );
    let is_all_skipped = counts.skipped > 0 && counts.ran == 0 && counts.unfinished_runs == 0;
    (is_all_skipped && has_ended_well && !case.is_helper())
        .then_some(ConductCause::AllCasesSkipped.into())
}

pub fn nothing_ran(case: &Case<'_>) -> Option<Cause> {
    let counts = case.counts;
    (counts.empty_runs > 0 && counts.ran == 0 && !case.is_helper())
        .then_some(ConductCause::NoCaseRan.into())
}

/// A script may start several such programs, or one of them in shards.
pub fn notice(case: &Case<'_>) -> Option<String> {
    let counts = case.counts;
    if counts.empty_runs == 0 || counts.ran == 0 {
        return None;
    }
    let runs = text::count(counts.empty_runs, "run");
    Some(format!("{runs} of a gtest or Catch2 program had no case"))
}
