//! Whether the handles of every process were tracked, and listed at its end.

use super::{Case, HandleCause, Proof, Review, Standing, conduct, leak_check};
use crate::evidence::handles::{GapReason, HandleGap};
use crate::text::base_name;

pub fn review(case: &Case<'_>, review: &mut Review) {
    // A test that was cut short, or that skipped itself, has its cause already.
    if !case.test.track_handles
        || case.evidence.was_cut_short()
        || conduct::reason_to_skip(case).is_some()
    {
        return;
    }
    let mut causes = Vec::new();
    let mut standing = Standing::Shown;
    for gap in &case.evidence.handles.gaps {
        if is_allowed(case, gap) {
            standing = Standing::ShownInPart;
        } else {
            causes.push(cause_of(gap));
        }
    }
    if causes.is_empty() {
        review.proofs.set(&Proof::Handles, standing);
    }
    for cause in causes {
        let cause = cause.into();
        if !review.causes.contains(&cause) {
            review.causes.push(cause);
        }
    }
}

/// A process that its runtime ended has a finding or a cause of its own.
fn is_allowed(case: &Case<'_>, gap: &HandleGap) -> bool {
    let mut images = case.evidence.images.iter();
    let image = images.rfind(|image| image.pid == gap.pid && image.executable == gap.program);
    match image {
        Some(image) => image.died || leak_check::is_declared(case, image),
        None => case.allows_unchecked(&gap.program),
    }
}

fn cause_of(gap: &HandleGap) -> HandleCause {
    let program = base_name(&gap.program).into();
    match &gap.reason {
        GapReason::NotTracked => HandleCause::NotTracked { program },
        GapReason::NotListed => HandleCause::NotListed { program },
        GapReason::Partial => HandleCause::Lost { program },
        GapReason::Bypassed { library } => HandleCause::Bypassed {
            program,
            library: library.clone(),
        },
    }
}
