//! How a test did not go as it should.

use std::time::Duration;

use super::row::{CauseInfo, NOTHING_WAKES_IT, broken, skipped, unchecked};
use crate::hang::{Diagnosis, Outlook};
use crate::process::MAX_OUTPUT_GIB;
use crate::sys::Exit;
use crate::text;
use crate::verdict::Proof;

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum ConductCause {
    SupervisorLost(String),
    OutputTooLarge,
    OutputNotSaved(String),
    Interrupted,
    TimedOut {
        limit: Duration,
        hang: Diagnosis,
    },
    SurvivedKill,
    FatalLogLine(String),
    WrongExit {
        exit: Exit,
        expected: String,
    },
    OutputNotSearched,
    OutputMissing(String),
    OutputRejected(String),
    CTestSkipStatus {
        status: i32,
    },
    CTestSkipPattern(String),
    CTestFailPattern(String),
    CTestNoPassPattern(String),
    CTestWillFail,
    NoCaseRan,
    AllCasesSkipped,
    /// No review showed this proof, and none named a cause.
    ProofNotShown(Proof),
}

impl ConductCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::SupervisorLost(error) => broken(
                "supervisor-lost",
                format!("lost its supervisor process: {error}"),
            ),
            Self::OutputTooLarge => broken(
                "output-too-large",
                format!("printed more than the limit of {MAX_OUTPUT_GIB} GiB"),
            ),
            Self::OutputNotSaved(error) => broken(
                "output-not-saved",
                format!("its output could not be saved: {error}"),
            ),
            Self::Interrupted => broken("interrupted", "was interrupted"),
            Self::TimedOut { limit, hang } => broken(
                "timed-out",
                format!("timed out after {}", text::duration(*limit)),
            )
            .with_cure(if hang.outlook == Outlook::Blocked {
                NOTHING_WAKES_IT
            } else {
                "if the stacks show that it is slow and not stuck, raise `timeout`, or pass \
                 --timeout-multiplier"
            })
            .with_hang(hang),
            Self::SurvivedKill => broken("survived-kill", "one of its processes survived SIGKILL")
                .with_cure("look for a hung GPU in the kernel log"),
            Self::FatalLogLine(message) => {
                broken("fatal-log-line", format!("logged a fatal error: {message}"))
            }
            Self::WrongExit { exit, expected } => {
                broken("wrong-exit", format!("{exit}; expected {expected}"))
            }
            Self::OutputNotSearched => broken(
                "output-not-searched",
                "its output could not be searched to the end",
            ),
            Self::OutputMissing(pattern) => broken(
                "output-missing",
                format!("its output lacks the expected `{pattern}`"),
            ),
            Self::OutputRejected(pattern) => broken(
                "output-rejected",
                format!("its output has the rejected `{pattern}`"),
            ),
            Self::CTestSkipStatus { status } => skipped(
                "ctest-skip-status",
                format!("it exited with {status}, its SKIP_RETURN_CODE"),
            ),
            Self::CTestSkipPattern(pattern) => skipped(
                "ctest-skip-pattern",
                format!("its output has `{pattern}`, a SKIP_REGULAR_EXPRESSION"),
            ),
            Self::CTestFailPattern(pattern) => broken(
                "ctest-fail-pattern",
                format!("its output has `{pattern}`, a FAIL_REGULAR_EXPRESSION"),
            ),
            Self::CTestNoPassPattern(patterns) => broken(
                "ctest-no-pass-pattern",
                format!("its output has no PASS_REGULAR_EXPRESSION: {patterns}"),
            ),
            Self::CTestWillFail => broken(
                "ctest-will-fail",
                "it succeeded, and WILL_FAIL says that it must not",
            ),
            Self::NoCaseRan => unchecked(
                "no-case-ran",
                "its gtest or Catch2 program ran no case",
                "correct the filter that selects its cases, or mark a test that is to run none \
                 `helper: true`",
            ),
            Self::AllCasesSkipped => skipped(
                "all-cases-skipped",
                "its gtest or Catch2 program skipped all its cases",
            ),
            Self::ProofNotShown(proof) => unchecked(
                "proof-not-shown",
                format!("the proof `{proof}` is not shown, and the evidence does not say why"),
                "read the test's logs, and report this to harness's maintainers",
            ),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    ConductCause;
    supervisor_lost: Broken, SupervisorLost("ERROR".into());
    output_too_large: Broken, OutputTooLarge;
    output_not_saved: Broken, OutputNotSaved("ERROR".into());
    interrupted: Broken, Interrupted;
    timed_out: Broken, TimedOut { limit: Duration::from_secs(600), hang: Diagnosis::default() };
    survived_kill: Broken, SurvivedKill;
    fatal_log_line: Broken, FatalLogLine("MESSAGE".into());
    wrong_exit: Broken, WrongExit { exit: Exit::Code(1), expected: "EXPECTED".into() };
    output_not_searched: Broken, OutputNotSearched;
    output_missing: Broken, OutputMissing("PATTERN".into());
    output_rejected: Broken, OutputRejected("PATTERN".into());
    ctest_skip_status: Skipped, CTestSkipStatus { status: 77 };
    ctest_skip_pattern: Skipped, CTestSkipPattern("PATTERN".into());
    ctest_fail_pattern: Broken, CTestFailPattern("PATTERN".into());
    ctest_no_pass_pattern: Broken, CTestNoPassPattern("PATTERNS".into());
    ctest_will_fail: Broken, CTestWillFail;
    no_case_ran: Unchecked, NoCaseRan;
    all_cases_skipped: Skipped, AllCasesSkipped;
    proof_not_shown: Unchecked, ProofNotShown(Proof::LeakCheck);
}
