//! What went wrong in an attach.

use super::row::{CauseInfo, broken};
use crate::sys::Exit;

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum AttachCause {
    TargetEndedEarly { exit: Exit, sign: String },
    TargetNeverReady { sign: String },
    AttacherFailed { cycle: u32, how: String },
    AttacherLacksRights { cycle: u32, how: String },
    TargetStillTraced,
    TargetDidNotStop,
}

impl AttachCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::TargetEndedEarly { exit, sign } => broken(
                "target-ended-early",
                format!("the target {exit} before it had {sign}"),
            ),
            Self::TargetNeverReady { sign } => broken(
                "target-never-ready",
                format!("timed out waiting for the target to have {sign}"),
            )
            .with_cure(
                "correct `ready_thread` or `ready_output`; the SDK starts no attach thread if a \
                   tool is active from the start",
            ),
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
            Self::TargetStillTraced => broken(
                "target-still-traced",
                "the target was still traced when `shutdown_grace` had passed since the \
                   attacher's end",
            )
            .with_cure("make the attacher detach before it exits"),
            Self::TargetDidNotStop => broken(
                "target-did-not-stop",
                "the target was still running when `shutdown_grace` had passed since its stop \
                   signal",
            )
            .with_cure("raise `shutdown_grace`, or set `stop_signal`"),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    AttachCause;
    target_ended_early: Broken, TargetEndedEarly { exit: Exit::Code(1), sign: "SIGN".into() };
    target_never_ready: Broken, TargetNeverReady { sign: "SIGN".into() };
    attacher_failed: Broken, AttacherFailed { cycle: 1, how: "HOW".into() };
    attacher_lacks_rights: Broken, AttacherLacksRights { cycle: 1, how: "HOW".into() };
    target_still_traced: Broken, TargetStillTraced;
    target_did_not_stop: Broken, TargetDidNotStop;
}
