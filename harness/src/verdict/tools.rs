//! Whether a test's tool library really ran: in the host, beside an application, or attached.

use super::{Case, Problem, Verdict};
use crate::process::AttachFailure;
use crate::text;
use crate::tool::HostReport;

pub const PTRACE_CURE: &str = "grant ptrace rights: run as root or with CAP_SYS_PTRACE (docker: --cap-add SYS_PTRACE), or lower kernel.yama.ptrace_scope";

/// For a test that ran to its end.
pub fn review(case: &Case<'_>, verdict: &mut Verdict) {
    if let Some(host) = &case.test.host {
        let (problem, notice) = review_host(case.evidence.host.as_ref(), host.attach_cycles);
        // First: it explains an exit status or missing output.
        verdict.problems.splice(..0, problem);
        verdict.notices.extend(notice);
    }
    let absent = case.evidence.absent_tools.iter().map(|tool| {
        let cure = "ROCm drops a tool silently: check its path and dependencies, and that the application starts a runtime that links rocprofiler-register";
        Problem::unchecked(format!("no process loaded {tool}"), cure)
    });
    verdict.problems.splice(..0, absent);
}

fn review_host(
    report: Option<&HostReport>,
    cycles: Option<u32>,
) -> (Option<Problem>, Option<String>) {
    const NEEDS_ATTACH_TEST: &str = "the tool links the rocprofiler SDK and was handed to it, so attach cycles need an `attach:` test";
    let problem = match report {
        None => Problem::broken("the host process did not start"),
        Some(HostReport::In(call)) => {
            Problem::broken(format!("the tool ended the process in {call}"))
        }
        Some(HostReport::DidNotLoad(cause)) => {
            Problem::broken(format!("the tool library did not load: {cause}"))
        }
        Some(HostReport::NoEntryPoint) => {
            Problem::broken("the library has no `rocprofiler_configure`")
                .with_cure("export it with C linkage and default visibility")
        }
        Some(HostReport::Declined) => {
            Problem::broken("the tool declined: `rocprofiler_configure` returned null")
                .with_cure("give the test the `env` that enables the tool")
        }
        Some(HostReport::CannotAttach) => Problem::broken(
            "the tool has no attach hooks: `rocprofiler_configure_attach` is missing or declined",
        )
        .with_cure("set `attach_cycles: 0` for a tool that does not attach"),
        Some(HostReport::SdkRefused(status)) => Problem::broken(format!(
            "the SDK refused the tool: `rocprofiler_force_configure` returned {status}"
        )),
        Some(HostReport::HandedToSdk) if cycles.is_some_and(|cycles| cycles > 0) => {
            Problem::unchecked(
                NEEDS_ATTACH_TEST,
                "remove `attach_cycles` here, and add such a test",
            )
        }
        Some(HostReport::HandedToSdk) => return (None, Some(NEEDS_ATTACH_TEST.into())),
        Some(&HostReport::Finalized { cycles: ran, .. })
            if cycles.is_some_and(|cycles| ran < cycles) =>
        {
            Problem::broken(format!(
                "the tool finalized itself after {}",
                text::count(ran, "attach cycle")
            ))
        }
        Some(&HostReport::Finalized { threads_left, .. }) => {
            return (
                None,
                (threads_left > 0).then(|| {
                    format!(
                        "{} of the tool outlived `shutdown_grace`",
                        text::count(threads_left, "output thread")
                    )
                }),
            );
        }
    };
    (Some(problem), None)
}

pub fn attach_problem(case: &Case<'_>, failure: &AttachFailure) -> Problem {
    let attach = case.test.attach.as_ref();
    let thread = attach
        .and_then(|attach| attach.ready_thread.as_ref())
        .map(|name| format!("a thread named `{name}`"));
    let output = attach
        .and_then(|attach| attach.ready_output.as_ref())
        .map(|pattern| format!("the output `{pattern}`"));
    let sign = thread
        .into_iter()
        .chain(output)
        .collect::<Vec<_>>()
        .join(" and ");
    match failure {
        AttachFailure::EndedEarly => Problem::broken(format!("the target {} before it had {sign}", case.evidence.outcome.exit)),
        AttachFailure::NeverReady => Problem::broken(format!("timed out waiting for the target to have {sign}"))
            .with_cure("correct `ready_thread` or `ready_output`; the SDK starts no attach thread if a tool is active from the start"),
        AttachFailure::Attacher { cycle, how, last_words, lacks_rights } => {
            let said = last_words.as_ref().map(|words| format!(": {words}")).unwrap_or_default();
            match lacks_rights {
                true => Problem::broken(format!("the attacher has no ptrace rights: in cycle {cycle} it {how}{said}")).with_cure(PTRACE_CURE),
                false => Problem::broken(format!("in cycle {cycle} the attacher {how}{said}")),
            }
        }
        AttachFailure::StillTraced => Problem::broken("the target was still traced when `shutdown_grace` had passed since the attacher's end")
            .with_cure("make the attacher detach before it exits"),
        AttachFailure::DidNotStop => {
            Problem::broken("the target was still running when `shutdown_grace` had passed since its stop signal").with_cure("raise `shutdown_grace`, or set `stop_signal`")
        }
    }
}
