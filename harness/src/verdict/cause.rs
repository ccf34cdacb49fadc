//! Every reason, other than a finding, for which a test does not pass.
//!
//! `table.rs` gives each its code, its status and its words, and docs/causes.md lists them.

use std::time::Duration;

use super::{Proof, Status};
use crate::launch::PlanError;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::sys::Exit;

/// Why a test does not pass. A `program` is a file name, and a `rule` is cited with its place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum Cause {
    // The test was not started.
    Disabled,
    NothingToCheck,
    RequirementUnmet(String),
    /// A variable in a requirement has no value, so the requirement cannot be tried.
    RequirementUnknown(String),
    TooFewGpus {
        needed: String,
        available: Vec<String>,
    },
    DependencyNotMet {
        test: String,
        status: Status,
    },
    InterruptedBefore,
    /// harness was killed while the test waited or ran.
    NotInJournal,
    Unbuilt,
    /// A CTest property of the test cannot be understood.
    InvalidCTestEntry(String),
    RequiredFileMissing(String),
    /// A build that the test names has failed.
    BuildFailed(String),
    /// A variable in the command or the environment has no value.
    VariableWithoutValue(String),
    NoWorkingDirectory(String),
    EmptyCommand,
    ProgramNotFound(String),
    ProgramNotExecutable(String),
    ProgramNotOnPath(String),
    RuntimeNotFound(String),
    HostNotFound(String),
    CannotPrepare {
        what: String,
        error: String,
    },
    CouldNotStart(String),

    // The test did not go as it should.
    SupervisorLost(String),
    OutputTooLarge,
    OutputNotSaved(String),
    Interrupted,
    TimedOut {
        limit: Duration,
    },
    SurvivedKill,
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

    // A tool library or an attach went wrong.
    ToolNotLoaded(String),
    HostDidNotStart,
    ToolEndedProcess(String),
    ToolDidNotOpen(String),
    ToolHasNoEntryPoint,
    ToolDeclined,
    ToolCannotAttach,
    SdkRefusedTool {
        status: i32,
    },
    CyclesNeedAttachTest,
    ToolFinalizedEarly {
        cycles: u32,
    },
    TargetEndedEarly {
        exit: Exit,
        sign: String,
    },
    TargetNeverReady {
        sign: String,
    },
    AttacherFailed {
        cycle: u32,
        how: String,
    },
    AttacherLacksRights {
        cycle: u32,
        how: String,
    },
    TargetStillTraced,
    TargetDidNotStop,

    // The evidence is not whole.
    LostWrites,
    LogUnreadable(String),
    UnknownEvent(String),
    CheckpointUnanswered {
        program: String,
    },
    TooManyFindingsInTest,
    TooManyFindingsInRun,
    SavedLogUnreadable(String),
    SavedLogTooLarge(String),
    NotText,
    ReportPastLimit(String),
    ReportFragment(String),

    // A runtime said that it failed. Each of these holds the line in which it did.
    RuntimeNotFirst(String),
    RuntimesMet(String),
    NoAddressSpace(String),
    OptionsRefused(String),
    RuntimeLogUnwritable(String),
    LibraryRefused(String),
    RuntimeFailed(String),
    LeakCheckFailed(String),
    TooManyLeaks(String),

    // A sanitizer was not there, or not to the end.
    NoSanitizer,
    NotBuiltWith {
        sanitizer: Sanitizer,
        built_with: Sanitizers,
    },
    NotInstrumented {
        sanitizer: Sanitizer,
    },
    ProbeNeverRan {
        program: String,
    },
    LibraryLacksRuntime {
        program: String,
        library: String,
        needs: Sanitizer,
    },
    TwoRuntimes {
        program: String,
    },
    StaticRuntimeStripped {
        program: String,
    },
    EndedBeforeMain {
        program: String,
    },
    DiedOfFinding {
        program: String,
        kind: String,
    },
    DiedOfExcusedFinding {
        program: String,
        kind: String,
        rule: String,
    },
    DiedWithoutReport {
        program: String,
    },
    NoDeviceCode,

    // A process had no leak check.
    NoLeakRuntime,
    OtherRuntime {
        program: String,
        runtime: Sanitizer,
    },
    RuntimeNotPreloaded {
        program: String,
    },
    CannotPreload {
        program: String,
    },
    EndedInsideMalloc {
        program: String,
    },
    LeakCheckSwitchedOff {
        program: String,
    },
    LeakLogNotOpened {
        program: String,
    },
    OutlivedGrace {
        program: String,
    },
    KilledBeforeLeakCheck {
        program: String,
        exit: Exit,
    },
    EndedWithoutLeakCheck {
        program: String,
    },

    // A check ran, but could not have seen.
    OwnAllocator {
        program: String,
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

    // Something else that the test owes is not shown.
    FunctionNeverRan {
        function: String,
        missing_data: Option<String>,
    },
    NoCoverageData {
        function: String,
        missing_data: Option<String>,
    },
    FunctionNotInProfile {
        function: String,
        missing_data: Option<String>,
    },
    /// No review showed this proof, and none named a cause.
    ProofNotShown(Proof),
}

impl From<PlanError> for Cause {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Value(error) => Self::VariableWithoutValue(error.to_string()),
            PlanError::NoWorkingDirectory(path) => {
                Self::NoWorkingDirectory(path.display().to_string())
            }
            PlanError::EmptyCommand => Self::EmptyCommand,
            PlanError::ProgramNotFound(name) => Self::ProgramNotFound(name.display().to_string()),
            PlanError::ProgramNotExecutable(name) => {
                Self::ProgramNotExecutable(name.display().to_string())
            }
            PlanError::ProgramNotOnPath(name) => Self::ProgramNotOnPath(name.display().to_string()),
            PlanError::RuntimeNotFound(path) => Self::RuntimeNotFound(path.display().to_string()),
            PlanError::HostNotFound(error) => Self::HostNotFound(error.to_string()),
            PlanError::CannotPrepare { path, error } => Self::CannotPrepare {
                what: path.display().to_string(),
                error: error.to_string(),
            },
        }
    }
}
