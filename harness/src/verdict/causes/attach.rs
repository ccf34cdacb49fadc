//! What went wrong in an attach.

use std::time::Duration;

use super::row::{CauseInfo, broken, unchecked};
use crate::hang::Diagnosis;
use crate::sys::Exit;
use crate::text;

const WAIVER: &str = "if this is expected, say `expect_tool: false` under `attach`";

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum AttachCause {
    TargetEndedEarly {
        exit: Exit,
        sign: String,
    },
    TargetNeverReady {
        sign: String,
        hang: Diagnosis,
    },
    AttacherFailed {
        cycle: u32,
        how: String,
    },
    AttacherLacksRights {
        cycle: u32,
        how: String,
    },
    AttacherLacksRuntime {
        cycle: u32,
        how: String,
    },
    AttacherMetSymbolizer {
        cycle: u32,
        how: String,
    },
    AttacherDidNotEnd {
        cycle: u32,
        limit: Duration,
        hang: Diagnosis,
    },
    TargetStillTraced,
    TargetDidNotStop(Diagnosis),
    NoToolEntered,
    HooksNotAskedFor {
        tool: String,
    },
    DetachDidNotRun {
        tool: String,
        ran: u32,
        due: u32,
    },
    DetachDidNotReturn {
        tool: String,
    },
}

impl AttachCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::TargetEndedEarly { exit, sign } => broken(
                "target-ended-early",
                format!("the target {exit} before it had {sign}"),
            ),
            Self::TargetNeverReady { sign, hang } => broken(
                "target-never-ready",
                format!("timed out waiting for the target to have {sign}"),
            )
            .with_cure(
                "correct `ready_thread` or `ready_output`; the SDK starts no attach thread if a \
                   tool is active from the start",
            )
            .with_hang(hang),
            Self::AttacherFailed { cycle, how } => broken(
                "attacher-failed",
                format!("in cycle {cycle} the attacher {how}"),
            ),
            Self::AttacherLacksRights { cycle, how } => broken(
                "attacher-lacks-rights",
                format!("the attacher has no ptrace rights: in cycle {cycle} it {how}"),
            )
            .with_cure(
                "grant ptrace rights: run as root or with CAP_SYS_PTRACE (docker: --cap-add \
                   SYS_PTRACE), or lower kernel.yama.ptrace_scope",
            ),
            Self::AttacherLacksRuntime { cycle, how } => broken(
                "attacher-lacks-runtime",
                format!("the attacher loads a sanitized library: in cycle {cycle} it {how}"),
            )
            .with_cure(
                "preload that library's runtime: begin the attacher's command with `env \
                   LD_PRELOAD=RUNTIME ASAN_OPTIONS=detect_leaks=0`",
            ),
            Self::AttacherMetSymbolizer { cycle, how } => broken(
                "attacher-met-symbolizer",
                format!(
                    "in cycle {cycle}, with a runtime's symbolizer among the test's processes, \
                       the attacher {how}"
                ),
            )
            .with_cure(
                "if it failed on that process, have it leave the target's children alone, or fix \
                   the report for which the runtime needed names",
            ),
            Self::AttacherDidNotEnd { cycle, limit, hang } => broken(
                "attacher-did-not-end",
                format!(
                    "timed out after {}, with the attacher of cycle {cycle} still running",
                    text::duration(*limit)
                ),
            )
            .with_cure(format!(
                "see in attacher.{cycle}.log which call it waits for; raise `timeout` only if \
                   that call is slow, and not stuck"
            ))
            .with_hang(hang),
            Self::NoToolEntered => unchecked(
                "no-tool-entered",
                "the attacher succeeded, but no tool library entered the target",
                format!("check that it attaches to `${{pid}}`, and passes on a failure; {WAIVER}"),
            ),
            Self::HooksNotAskedFor { tool } => unchecked(
                "hooks-not-asked-for",
                format!(
                    "{tool} is in the target, but its rocprofiler_configure_attach was not seen \
                       to be called"
                ),
                format!(
                    "check that its rocprofiler_configure accepts, and that the SDK can attach; \
                       {WAIVER}"
                ),
            ),
            Self::DetachDidNotRun { tool, ran, due } => unchecked(
                "detach-did-not-run",
                format!("the detach hook of {tool} ran in {ran} of {due} cycles"),
                format!("look for an error in attacher.*.log and in the target's output; {WAIVER}"),
            ),
            Self::DetachDidNotReturn { tool } => broken(
                "detach-did-not-return",
                format!("the detach hook of {tool} was called, and never returned"),
            )
            .with_cure("look in that hook for a deadlock, or for what ends the process"),
            Self::TargetStillTraced => broken(
                "target-still-traced",
                "the target was still traced when `shutdown_grace` had passed since the \
                   attacher's end",
            )
            .with_cure("make the attacher detach before it exits"),
            Self::TargetDidNotStop(hang) => broken(
                "target-did-not-stop",
                "the target was still running when `shutdown_grace` had passed since its stop \
                   signal",
            )
            .with_cure("raise `shutdown_grace`, or set `stop_signal`")
            .with_hang(hang),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    AttachCause;
    target_ended_early: Broken, TargetEndedEarly { exit: Exit::Code(1), sign: "SIGN".into() };
    target_never_ready: Broken, TargetNeverReady { sign: "SIGN".into(), hang: Diagnosis::default() };
    attacher_failed: Broken, AttacherFailed { cycle: 1, how: "HOW".into() };
    attacher_lacks_rights: Broken, AttacherLacksRights { cycle: 1, how: "HOW".into() };
    attacher_lacks_runtime: Broken, AttacherLacksRuntime { cycle: 1, how: "HOW".into() };
    attacher_met_symbolizer: Broken, AttacherMetSymbolizer { cycle: 1, how: "HOW".into() };
    attacher_did_not_end: Broken, AttacherDidNotEnd { cycle: 1, limit: Duration::from_secs(60), hang: Diagnosis::default() };
    no_tool_entered: Unchecked, NoToolEntered;
    hooks_not_asked_for: Unchecked, HooksNotAskedFor { tool: "TOOL".into() };
    detach_did_not_run: Unchecked, DetachDidNotRun { tool: "TOOL".into(), ran: 1, due: 2 };
    detach_did_not_return: Broken, DetachDidNotReturn { tool: "TOOL".into() };
    target_still_traced: Broken, TargetStillTraced;
    target_did_not_stop: Broken, TargetDidNotStop(Diagnosis::default());
}
