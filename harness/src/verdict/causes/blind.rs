//! Why a check that ran could not have seen.

use super::row::{CauseInfo, unchecked};
use crate::sanitizer::Sanitizer;

const NARROW_THE_RULE: &str = "remove the rule, or make it narrower";

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum BlindCause {
    OwnAllocator {
        program: String,
        allocator: String,
    },
    ErrorUnreported {
        program: String,
        sanitizer: Sanitizer,
    },
    OptionBlinds {
        program: String,
        option: String,
    },
    ReportsDiverted {
        program: String,
        place: String,
    },
    TrackingDisabled {
        program: String,
    },
    StackCapReached {
        program: String,
    },
    DeepBind {
        program: String,
        library: String,
    },
    FibersUnseen {
        program: String,
    },
    CanaryUnseen {
        program: String,
    },
    RuleHidesAllocator {
        rule: String,
    },
    RuleHidesProgramStart {
        rule: String,
        frame: String,
    },
    RuleHidesProgram {
        rule: String,
        path: String,
    },
    RuleHidesSourceFolder {
        rule: String,
        folder: String,
    },
    RuleHidesOperatorNew {
        rule: String,
    },
    RuleHidesEveryRace {
        rule: String,
    },
    /// In a saved log, a rule excused a leak by a frame that every leak has.
    RuleHidesSavedLog {
        rule: String,
        how: String,
    },
}

impl BlindCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::OwnAllocator { program, allocator } => unchecked(
                "own-allocator",
                format!(
                    "the runtime does not see the allocations of `{program}`, which uses {allocator}"
                ),
                "leave that allocator out of sanitizer builds",
            ),
            Self::ErrorUnreported { program, sanitizer } => unchecked(
                "error-unreported",
                format!(
                    "{sanitizer} did not report an error that was planted in a copy of `{program}`"
                ),
                "look for a rule that matches too much, and for options, rules or hooks that are \
                 compiled into the program",
            ),
            Self::OptionBlinds { program, option } => unchecked(
                "option-blinds",
                format!("`{program}` runs with `{option}`, which hides errors"),
                "take it out of the program's default options, or of the wrapper that sets it",
            ),
            Self::ReportsDiverted { program, place } => unchecked(
                "reports-diverted",
                format!(
                    "`{program}` sends its runtime's reports to {place}, where they cannot be read"
                ),
                "do not call __sanitizer_set_report_fd or __sanitizer_set_report_path, or name a \
                 file that stays",
            )
            .into_gap(),
            Self::TrackingDisabled { program } => unchecked(
                "tracking-disabled",
                format!("`{program}` left __lsan_disable on"),
                "end it with __lsan_enable",
            ),
            Self::StackCapReached { program } => unchecked(
                "stack-cap-reached",
                format!(
                    "`{program}` leaks from so many suppressed stacks that the runtime's cap of \
                       5000 may hide others"
                ),
                "fix some of the suppressed leaks, or shorten the test",
            )
            .into_gap(),
            Self::DeepBind { program, library } => unchecked(
                "deep-bind",
                format!(
                    "`{program}` loads {library} with RTLD_DEEPBIND, which takes its allocations \
                       past the runtime"
                ),
                "load it without RTLD_DEEPBIND in sanitizer builds",
            ),
            Self::FibersUnseen { program } => unchecked(
                "fibers-unseen",
                format!(
                    "`{program}` runs code on fibers, where the fast unwinder hides every leak, and \
                       no run with the slow one checked it"
                ),
                "pass `--unwinder slow`, or set `unwinder: slow` for the test",
            ),
            Self::CanaryUnseen { program } => unchecked(
                "canary-unseen",
                format!("a leak that was planted in `{program}` went unseen"),
                "see that the program does not leave __lsan_disable on, and has fewer than 5000 \
                   leaking stacks",
            ),
            Self::RuleHidesAllocator { rule } => unchecked(
                "rule-hides-allocator",
                format!(
                    "{rule} hides every leak of an allocator: it matches that allocator's own frame"
                ),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesProgramStart { rule, frame } => unchecked(
                "rule-hides-program-start",
                format!(
                    "{rule} hides every leak: it matches `{frame}`, which lies below every \
                       allocation"
                ),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesProgram { rule, path } => unchecked(
                "rule-hides-program",
                format!("{rule} hides every leak: it matches the program's own path, {path}"),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesSourceFolder { rule, folder } => unchecked(
                "rule-hides-source-folder",
                format!(
                    "{rule} hides every leak: it matches the folder of main's source, {folder}"
                ),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesOperatorNew { rule } => unchecked(
                "rule-hides-operator-new",
                format!("{rule} hides every leak made with `new`"),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesEveryRace { rule } => unchecked(
                "rule-hides-every-race",
                format!("{rule} hides every race"),
                "remove it, or make it narrower",
            ),
            Self::RuleHidesSavedLog { rule, how } => unchecked(
                "rule-hides-saved-log",
                format!("{rule} {how}"),
                NARROW_THE_RULE,
            ),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    BlindCause;
    own_allocator: Unchecked, OwnAllocator { program: "PROGRAM".into(), allocator: "ALLOCATOR".into() };
    error_unreported: Unchecked, ErrorUnreported { program: "PROGRAM".into(), sanitizer: Sanitizer::Tsan };
    option_blinds: Unchecked, OptionBlinds { program: "PROGRAM".into(), option: "OPTION".into() };
    reports_diverted: Unchecked, ReportsDiverted { program: "PROGRAM".into(), place: "PLACE".into() };
    tracking_disabled: Unchecked, TrackingDisabled { program: "PROGRAM".into() };
    stack_cap_reached: Unchecked, StackCapReached { program: "PROGRAM".into() };
    deep_bind: Unchecked, DeepBind { program: "PROGRAM".into(), library: "LIBRARY".into() };
    fibers_unseen: Unchecked, FibersUnseen { program: "PROGRAM".into() };
    canary_unseen: Unchecked, CanaryUnseen { program: "PROGRAM".into() };
    rule_hides_allocator: Unchecked, RuleHidesAllocator { rule: "RULE".into() };
    rule_hides_program_start: Unchecked, RuleHidesProgramStart { rule: "RULE".into(), frame: "FRAME".into() };
    rule_hides_program: Unchecked, RuleHidesProgram { rule: "RULE".into(), path: "PATH".into() };
    rule_hides_source_folder: Unchecked, RuleHidesSourceFolder { rule: "RULE".into(), folder: "FOLDER".into() };
    rule_hides_operator_new: Unchecked, RuleHidesOperatorNew { rule: "RULE".into() };
    rule_hides_every_race: Unchecked, RuleHidesEveryRace { rule: "RULE".into() };
    rule_hides_saved_log: Unchecked, RuleHidesSavedLog { rule: "RULE".into(), how: "HOW".into() };
}
