//! The ways in which a build, or a variable that the builder supplies, can fail.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use crate::suite::ValueError;
use crate::toolchain::{CompilerError, LinkError};

/// A build that failed. It displays as a summary of one line.
#[derive(Debug, thiserror::Error)]
#[error("the build `{name}` failed: {failure}")]
pub struct BuildError {
    pub(super) name: String,
    pub(super) failure: BuildFailure,
}

impl BuildError {
    /// Returns the command that failed and all that it printed, or nothing if no command did.
    pub fn messages(&self) -> &str {
        match &self.failure {
            BuildFailure::StepFailed { messages, .. } => messages,
            _ => "",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum BuildFailure {
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Compiler(#[from] CompilerError),
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("cannot use the cache {}: {source}; name another with --cache-dir", folder.display())]
    Cache { folder: PathBuf, source: io::Error },
    #[error("its command is empty")]
    EmptyCommand,
    #[error("cannot run `{}`: {source}", program.display())]
    CannotRun {
        program: OsString,
        source: io::Error,
    },
    #[error("{summary}")]
    StepFailed {
        /// The first line that speaks of an error, or else the exit status.
        summary: String,
        messages: String,
    },
    #[error("its command did not write `${{output}}`")]
    NoOutput,
}

/// Why a variable has no value, though no build has failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum VariableError {
    #[error("no build is named `{0}`")]
    NoSuchBuild(String),
    #[error("the compiler has no shared runtime for `${{runtime}}`")]
    NoSharedRuntime,
}
