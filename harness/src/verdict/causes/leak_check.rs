//! Why a process had no leak check.

use super::row::{CauseInfo, or_allow, unchecked};
use crate::hang::Diagnosis;
use crate::sanitizer::Sanitizer;
use crate::sys::Exit;

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum LeakCheckCause {
    NoLeakRuntime,
    OtherRuntime { program: String, runtime: Sanitizer },
    RuntimeNotPreloaded { program: String },
    CannotPreload { program: String },
    EndedInsideMalloc { program: String },
    LeakCheckSwitchedOff { program: String },
    LeakLogNotOpened { program: String },
    OutlivedGrace { program: String, hang: Diagnosis },
    KilledBeforeLeakCheck { program: String, exit: Exit },
    EndedWithoutLeakCheck { program: String },
}

impl LeakCheckCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::NoLeakRuntime => unchecked(
                "no-leak-runtime",
                "no process of the test had a leak-checking runtime",
                "build it with -fsanitize=leak; for a script that loads the code under test, set \
                   `preload_runtime: true` (exec: --preload-runtime); mark a test that only \
                   checks files `helper: true`",
            ),
            Self::OtherRuntime { program, runtime } => unchecked(
                "other-runtime",
                format!(
                    "`{program}` ran without a leak check: it has the {runtime} runtime, and a \
                       second cannot be added"
                ),
                link_or_allow(program),
            ),
            Self::RuntimeNotPreloaded { program } => unchecked(
                "runtime-not-preloaded",
                format!(
                    "`{program}` ran without a leak check: it has its own malloc, or no \
                       liblsan.so could be preloaded"
                ),
                link_or_allow(program),
            ),
            Self::CannotPreload { program } => unchecked(
                "cannot-preload",
                format!(
                    "`{program}` ran without a leak check: it is static or set-uid, or did not \
                       load, so nothing can be preloaded"
                ),
                or_allow(
                    "run a copy that is linked dynamically and is not set-uid",
                    program,
                ),
            ),
            Self::EndedInsideMalloc { program } => unchecked(
                "ended-inside-malloc",
                format!(
                    "`{program}` ended inside malloc, as from a signal handler, where no leak \
                       check can run"
                ),
                or_allow(
                    "let the handler set a flag, and leave from the main loop",
                    program,
                ),
            ),
            Self::LeakCheckSwitchedOff { program } => unchecked(
                "leak-check-switched-off",
                format!("the leak check in `{program}` is switched off"),
                or_allow("remove its `__lsan_is_turned_off`", program),
            ),
            Self::LeakLogNotOpened { program } => unchecked(
                "leak-log-not-opened",
                format!("the leak check in `{program}` could not open its log"),
                "keep a descriptor free and the output folder writable",
            ),
            Self::OutlivedGrace { program, hang } => unchecked(
                "outlived-grace",
                format!(
                    "`{program}` outlived `shutdown_grace` and was stopped before its leak check"
                ),
                or_allow("make it exit, or raise `shutdown_grace`", program),
            )
            .with_hang(hang),
            Self::KilledBeforeLeakCheck { program, exit } => unchecked(
                "killed-before-leak-check",
                format!("`{program}` {exit} before its leak check"),
                or_allow("let it exit by itself", program),
            ),
            Self::EndedWithoutLeakCheck { program } => unchecked(
                "ended-without-leak-check",
                format!(
                    "`{program}` ended without a leak check: by a signal, by a raw exit system \
                       call, under a seccomp filter that forbids one, or unable to write its logs"
                ),
                or_allow("let it end through exit or _exit", program),
            ),
        }
    }
}

fn link_or_allow(program: &str) -> String {
    format!("link it with -fsanitize=leak, or add `allow_unchecked: [{program}]` to the test")
}

#[cfg(test)]
super::manual::examples! {
    LeakCheckCause;
    no_leak_runtime: Unchecked, NoLeakRuntime;
    other_runtime: Unchecked, OtherRuntime { program: "PROGRAM".into(), runtime: Sanitizer::Tsan };
    runtime_not_preloaded: Unchecked, RuntimeNotPreloaded { program: "PROGRAM".into() };
    cannot_preload: Unchecked, CannotPreload { program: "PROGRAM".into() };
    ended_inside_malloc: Unchecked, EndedInsideMalloc { program: "PROGRAM".into() };
    leak_check_switched_off: Unchecked, LeakCheckSwitchedOff { program: "PROGRAM".into() };
    leak_log_not_opened: Unchecked, LeakLogNotOpened { program: "PROGRAM".into() };
    outlived_grace: Unchecked, OutlivedGrace { program: "PROGRAM".into(), hang: Diagnosis::default() };
    killed_before_leak_check: Unchecked, KilledBeforeLeakCheck { program: "PROGRAM".into(), exit: Exit::Signal(9) };
    ended_without_leak_check: Unchecked, EndedWithoutLeakCheck { program: "PROGRAM".into() };
}
