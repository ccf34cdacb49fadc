//! Whether the attacher of an `attach:` test did its job.

use super::{AttachCause, Case, Cause};
use crate::process::AttachFailure;

pub fn cause_of_failure(case: &Case<'_>, failure: &AttachFailure) -> Cause {
    match *failure {
        AttachFailure::EndedEarly => AttachCause::TargetEndedEarly {
            exit: case.evidence.outcome.exit.clone(),
            sign: sign_of_readiness(case),
        }
        .into(),
        AttachFailure::NeverReady => AttachCause::TargetNeverReady {
            sign: sign_of_readiness(case),
        }
        .into(),
        AttachFailure::Attacher {
            cycle,
            ref how,
            ref last_words,
            lacks_rights,
        } => {
            let how = match last_words {
                Some(words) => format!("{how}: {words}"),
                None => how.to_string(),
            };
            if lacks_rights {
                AttachCause::AttacherLacksRights { cycle, how }.into()
            } else {
                AttachCause::AttacherFailed { cycle, how }.into()
            }
        }
        AttachFailure::StillTraced => AttachCause::TargetStillTraced.into(),
        AttachFailure::DidNotStop => AttachCause::TargetDidNotStop.into(),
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
