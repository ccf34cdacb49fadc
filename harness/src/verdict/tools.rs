//! Whether a test's tool library really ran: in the host, or beside an application.

use super::{Case, Cause, Proof, Review, Standing, ToolCause, ctest};
use crate::sanitizer::Sanitizer;
use crate::text;
use crate::tool::{HostReport, Markers};

/// Reviews the tools of a test that came to its end.
pub fn review(case: &Case<'_>, review: &mut Review) {
    // A validator often shares the environment that names a tool, and loads none.
    if ctest::is_helper(case) {
        review.proofs.set(&Proof::ToolLoaded, Standing::Waived);
        return;
    }
    review.notices.extend(notices_of_missing_checks(case));
    let absent = case.evidence.tools.absent.iter().cloned();
    let mut causes: Vec<Cause> = absent
        .map(ToolCause::ToolNotLoaded)
        .map(Cause::from)
        .collect();
    if let Some(host) = &case.test.host {
        let cycles = host.attach_cycles.unwrap_or(0);
        if let Err(cause) = review_host(
            case.evidence.tools.host.as_ref(),
            cycles,
            &mut review.notices,
        ) {
            causes.push(cause);
        }
    }
    if causes.is_empty() {
        review.proofs.set(&Proof::ToolLoaded, Standing::Shown);
    }
    review.causes.extend(causes);
}

/// Names the tools that lack a sanitizer's checks, since those of the application hide that.
fn notices_of_missing_checks(case: &Case<'_>) -> Vec<String> {
    let mut notices = Vec::new();
    for (path, instrumented) in &case.evidence.tools.loaded {
        for sanitizer in case.sanitizers().iter() {
            if sanitizer != Sanitizer::Lsan && !instrumented.contains(sanitizer) {
                let tool = text::one_line(text::base_name(path), 200);
                notices.push(format!(
                    "the tool {tool} is not instrumented for {sanitizer}, so errors in its own \
                     code can go unseen"
                ));
            }
        }
    }
    notices
}

/// Fails unless the host drove the tool through all of the `asked_cycles`, and to its end.
fn review_host(
    report: Option<&HostReport>,
    asked_cycles: u32,
    notices: &mut Vec<String>,
) -> Result<(), Cause> {
    match *report.ok_or(ToolCause::HostDidNotStart)? {
        HostReport::In(ref call) => Err(ToolCause::ToolEndedProcess(call.clone()).into()),
        HostReport::DidNotLoad(ref error) => Err(ToolCause::ToolDidNotOpen(error.clone()).into()),
        HostReport::NoEntryPoint => Err(ToolCause::ToolHasNoEntryPoint.into()),
        HostReport::Declined => Err(ToolCause::ToolDeclined.into()),
        HostReport::CannotAttach => Err(ToolCause::ToolCannotAttach.into()),
        HostReport::SdkRefused(status) => Err(ToolCause::SdkRefusedTool { status }.into()),
        HostReport::HandedToSdk | HostReport::RoctxUnusable(_) | HostReport::Emitted(_)
            if asked_cycles > 0 =>
        {
            Err(ToolCause::CyclesNeedAttachTest.into())
        }
        HostReport::HandedToSdk => {
            notices.push(nothing_was_emitted(
                "there is no roctx library beside the SDK",
            ));
            Ok(())
        }
        HostReport::RoctxUnusable(ref error) => {
            let error = text::one_line(error, 300);
            notices.push(nothing_was_emitted(&format!(
                "its roctx library is unusable: {error}"
            )));
            Ok(())
        }
        HostReport::Emitted(Markers {
            marks,
            ranges,
            threads,
        }) => {
            notices.push(format!(
                "the SDK ran the tool, and the host emitted {marks} roctx markers and {ranges} \
                 ranges from {threads} threads; callbacks for anything else need `tools:`, and \
                 attach cycles need an `attach:` test"
            ));
            Ok(())
        }
        HostReport::Finalized { cycles, .. } if cycles < asked_cycles => {
            Err(ToolCause::ToolFinalizedEarly { cycles }.into())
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

fn nothing_was_emitted(reason: &str) -> String {
    format!(
        "the SDK ran the tool's configure, initialize and finalize, but the host emitted nothing \
         for its callbacks and buffers, because {reason}"
    )
}
