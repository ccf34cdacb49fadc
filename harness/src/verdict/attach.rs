//! Whether the attacher of an `attach:` test did its job: by its own account, and by the target's.

use super::{AttachCause, Case, Cause, Proof, Review, Standing};
use crate::evidence::attach::{AttachedTool, Hooks};
use crate::process::{AttachFailure, Hindrance};

/// Shows that a tool entered the target and was detached in each cycle, or says what is missing.
pub fn review(case: &Case<'_>, review: &mut Review) {
    let Some(attach) = &case.test.attach else {
        return;
    };
    if !attach.expect_tool || case.test.helper {
        review.proofs.set(&Proof::Attached, Standing::Waived);
        return;
    }
    let evidence = case.evidence;
    let tools = &evidence.attached_tools;
    let mut causes = Vec::new();
    if tools.is_empty() {
        causes.push(AttachCause::NoToolEntered);
    }
    causes.extend(
        tools
            .iter()
            .filter_map(|tool| shortfall(tool, attach.cycles)),
    );
    if causes.is_empty() && evidence.outcome.attach_failure.is_none() {
        review.proofs.set(&Proof::Attached, Standing::Shown);
    }

    // A test that ended early has a cause already, which explains the cycles that it lacks.
    if evidence.outcome.interrupted || evidence.images.iter().any(|image| image.died) {
        return;
    }
    if evidence.was_cut_short() || evidence.outcome.attach_failure.is_some() {
        causes.retain(|cause| matches!(cause, AttachCause::DetachDidNotReturn { .. }));
    }
    review.causes.extend(causes.into_iter().map(Cause::from));
}

/// What the tool's hooks lack of `cycles` whole cycles.
fn shortfall(tool: &AttachedTool, cycles: u32) -> Option<AttachCause> {
    let name = tool.name.clone();
    let calls = match tool.hooks {
        Hooks::Absent => return None,
        Hooks::NotAskedFor => return Some(AttachCause::HooksNotAskedFor { tool: name }),
        Hooks::Watched(calls) => calls,
    };
    if calls.detaches_ended < calls.detaches_begun {
        return Some(AttachCause::DetachDidNotReturn { tool: name });
    }
    let due = cycles.max(calls.attaches);
    if calls.has_detach && calls.detaches_ended < due {
        return Some(AttachCause::DetachDidNotRun {
            tool: name,
            ran: calls.detaches_ended,
            due,
        });
    }
    None
}

pub fn cause_of_failure(case: &Case<'_>, failure: &AttachFailure) -> Cause {
    match *failure {
        AttachFailure::EndedEarly => AttachCause::TargetEndedEarly {
            exit: case.evidence.outcome.exit.clone(),
            sign: sign_of_readiness(case),
        }
        .into(),
        AttachFailure::NeverReady => AttachCause::TargetNeverReady {
            sign: sign_of_readiness(case),
            hang: case.evidence.diagnosis(),
        }
        .into(),
        AttachFailure::Attacher {
            cycle,
            ref how,
            ref last_words,
            hindrance,
        } => {
            let how = match last_words {
                Some(words) => format!("{how}: {words}"),
                None => how.to_string(),
            };
            match hindrance {
                None => AttachCause::AttacherFailed { cycle, how },
                Some(Hindrance::NoRights) => AttachCause::AttacherLacksRights { cycle, how },
                Some(Hindrance::NoRuntime) => AttachCause::AttacherLacksRuntime { cycle, how },
                Some(Hindrance::Symbolizer) => AttachCause::AttacherMetSymbolizer { cycle, how },
            }
            .into()
        }
        AttachFailure::AttacherDidNotEnd { cycle } => AttachCause::AttacherDidNotEnd {
            cycle,
            limit: case.evidence.outcome.timed_out.unwrap_or(case.test.timeout),
            hang: case.evidence.diagnosis(),
        }
        .into(),
        AttachFailure::StillTraced => AttachCause::TargetStillTraced.into(),
        AttachFailure::DidNotStop => {
            AttachCause::TargetDidNotStop(case.evidence.diagnosis()).into()
        }
    }
}

/// What the target was to have before the attacher started.
fn sign_of_readiness(case: &Case<'_>) -> String {
    let mut signs = Vec::new();
    if let Some(attach) = &case.test.attach {
        if let Some(name) = &attach.ready_thread {
            signs.push(format!("a thread named `{name}`"));
        }
        if let Some(pattern) = &attach.ready_output {
            signs.push(format!("the output `{pattern}`"));
        }
    }
    signs.join(" and ")
}
