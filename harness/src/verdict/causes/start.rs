//! Why a test was not started.

use super::row::{CauseInfo, broken, skipped, unchecked};
use crate::launch::PlanError;
use crate::verdict::Status;

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum StartCause {
    Disabled,
    NothingToCheck,
    RequirementUnmet(String),
    /// A variable in a requirement has no value, so the requirement cannot be tried.
    RequirementUnknown(String),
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
    /// It was not started as a run starts it, but by `replay --gdb`.
    UnderDebugger,
}

impl StartCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::Disabled => skipped("disabled", "it is DISABLED")
                .with_cure("pass --run-disabled, or say `disabled: false` in an override"),
            Self::NothingToCheck => skipped(
                "nothing-to-check",
                "its leak check is off, and lsan checks nothing else",
            ),
            Self::RequirementUnmet(requirement) => {
                skipped("requirement-unmet", format!("needs {requirement}"))
            }
            Self::RequirementUnknown(error) => skipped("requirement-unknown", error),
            Self::DependencyNotMet { test, status } => skipped(
                "dependency-not-met",
                format!("it depends on `{test}`, which was {}", status.name()),
            ),
            Self::InterruptedBefore => {
                skipped("interrupted-before", "the run was interrupted before it")
            }
            Self::NotInJournal => skipped(
                "not-in-journal",
                "the run ended before this test was recorded",
            ),
            Self::Unbuilt => broken("ctest-program-missing", "ctest cannot find its program")
                .with_cure("build it; in a multi-config tree, pass --ctest-config"),
            Self::InvalidCTestEntry(error) => broken("ctest-entry-invalid", error),
            Self::RequiredFileMissing(path) => broken(
                "required-file-missing",
                format!("it requires the missing {path}"),
            ),
            Self::BuildFailed(summary) => broken("build-failed", summary),
            Self::VariableWithoutValue(error) => broken("variable-without-value", error),
            Self::NoWorkingDirectory(path) => broken(
                "no-working-directory",
                format!("its working directory, {path}, does not exist"),
            ),
            Self::EmptyCommand => broken("empty-command", "its command is empty"),
            Self::ProgramNotFound(program) => broken(
                "program-not-found",
                format!("the program `{program}` was not found"),
            ),
            Self::ProgramNotExecutable(program) => broken(
                "program-not-executable",
                format!("`{program}` is not executable"),
            ),
            Self::ProgramNotOnPath(program) => broken(
                "program-not-on-path",
                format!(
                    "`{program}` is not on PATH; for the file in the working directory, write \
                       `./{program}`"
                ),
            ),
            Self::RuntimeNotFound(path) => broken(
                "runtime-not-found",
                format!("the runtime to preload, {path}, does not exist"),
            ),
            Self::HostNotFound(error) => broken(
                "host-not-found",
                format!("cannot find harness itself, to host the tool: {error}"),
            ),
            Self::CannotPrepare { what, error } => {
                broken("cannot-prepare", format!("cannot prepare {what}: {error}")).into_gap()
            }
            Self::CouldNotStart(error) => {
                broken("could-not-start", format!("could not be started: {error}"))
            }
            Self::UnderDebugger => unchecked(
                "under-debugger",
                "it ran under gdb, where leaks cannot be checked and nothing is proved",
                "replay it without --gdb for a verdict",
            ),
        }
    }
}

impl From<PlanError> for StartCause {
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

#[cfg(test)]
super::manual::examples! {
    StartCause;
    disabled: Skipped, Disabled;
    nothing_to_check: Skipped, NothingToCheck;
    requirement_unmet: Skipped, RequirementUnmet("REQUIREMENT".into());
    requirement_unknown: Skipped, RequirementUnknown("ERROR".into());
    dependency_not_met: Skipped, DependencyNotMet { test: "TEST".into(), status: Status::Broken };
    interrupted_before: Skipped, InterruptedBefore;
    not_in_journal: Skipped, NotInJournal;
    ctest_program_missing: Broken, Unbuilt;
    ctest_entry_invalid: Broken, InvalidCTestEntry("ERROR".into());
    required_file_missing: Broken, RequiredFileMissing("PATH".into());
    build_failed: Broken, BuildFailed("THE BUILD AND HOW IT FAILED".into());
    variable_without_value: Broken, VariableWithoutValue("ERROR".into());
    no_working_directory: Broken, NoWorkingDirectory("PATH".into());
    empty_command: Broken, EmptyCommand;
    program_not_found: Broken, ProgramNotFound("PROGRAM".into());
    program_not_executable: Broken, ProgramNotExecutable("PROGRAM".into());
    program_not_on_path: Broken, ProgramNotOnPath("PROGRAM".into());
    runtime_not_found: Broken, RuntimeNotFound("PATH".into());
    host_not_found: Broken, HostNotFound("ERROR".into());
    cannot_prepare: Broken, CannotPrepare { what: "WHAT".into(), error: "ERROR".into() };
    could_not_start: Broken, CouldNotStart("ERROR".into());
    under_debugger: Unchecked, UnderDebugger;
}
