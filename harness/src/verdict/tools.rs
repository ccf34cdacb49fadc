//! Whether a test's tool library really ran: in the host, beside an application, or attached.

use super::{Case, Cause, Proof, Review, Standing, ctest};
use crate::process::AttachFailure;
use crate::text;
use crate::tool::HostReport;

/// Reviews the tools of a test that came to its end.
pub fn review(case: &Case<'_>, review: &mut Review) {
    // A validator often shares the environment that names a tool, and loads none.
    if ctest::is_helper(case) {
        review.proofs.set(&Proof::ToolLoaded, Standing::Waived);
        return;
    }
    let absent = case.evidence.absent_tools.iter().cloned();
    let mut causes: Vec<Cause> = absent.map(Cause::ToolNotLoaded).collect();
    if let Some(host) = &case.test.host {
        let cycles = host.attach_cycles.unwrap_or(0);
        if let Err(cause) = review_host(case.evidence.host.as_ref(), cycles, &mut review.notices) {
            causes.push(cause);
        }
    }
    if causes.is_empty() {
        review.proofs.set(&Proof::ToolLoaded, Standing::Shown);
    }
    review.causes.extend(causes);
}

/// Fails unless the host drove the tool through all of the `asked_cycles`, and to its end.
fn review_host(
    report: Option<&HostReport>,
    asked_cycles: u32,
    notices: &mut Vec<String>,
) -> Result<(), Cause> {
    match *report.ok_or(Cause::HostDidNotStart)? {
        HostReport::In(ref call) => Err(Cause::ToolEndedProcess(call.clone())),
        HostReport::DidNotLoad(ref error) => Err(Cause::ToolDidNotOpen(error.clone())),
        HostReport::NoEntryPoint => Err(Cause::ToolHasNoEntryPoint),
        HostReport::Declined => Err(Cause::ToolDeclined),
        HostReport::CannotAttach => Err(Cause::ToolCannotAttach),
        HostReport::SdkRefused(status) => Err(Cause::SdkRefusedTool { status }),
        HostReport::HandedToSdk if asked_cycles > 0 => Err(Cause::CyclesNeedAttachTest),
        HostReport::HandedToSdk => {
            notices.push(Cause::CyclesNeedAttachTest.info().message);
            Ok(())
        }
        HostReport::Finalized { cycles, .. } if cycles < asked_cycles => {
            Err(Cause::ToolFinalizedEarly { cycles })
        }
        HostReport::Finalized { threads_left, .. } => {
            if threads_left > 0 {
                let threads = text::count(threads_left, "output thread");
                notices.push(format!("{threads} of the tool outlived `shutdown_grace`"));
            }
            Ok(())
        }
    }
}

pub fn cause_of_attach_failure(case: &Case<'_>, failure: &AttachFailure) -> Cause {
    match *failure {
        AttachFailure::EndedEarly => Cause::TargetEndedEarly {
            exit: case.evidence.outcome.exit.clone(),
            sign: sign_of_readiness(case),
        },
        AttachFailure::NeverReady => Cause::TargetNeverReady {
            sign: sign_of_readiness(case),
        },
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
                Cause::AttacherLacksRights { cycle, how }
            } else {
                Cause::AttacherFailed { cycle, how }
            }
        }
        AttachFailure::StillTraced => Cause::TargetStillTraced,
        AttachFailure::DidNotStop => Cause::TargetDidNotStop,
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
