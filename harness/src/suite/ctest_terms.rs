//! What only a test from a CTest tree says about itself.

use std::path::PathBuf;

use crate::output::OutputPattern;

/// How ctest would judge the test.
#[derive(Clone, Debug)]
pub struct CTestTerms {
    pub program: ProgramKind,
    /// Any one of them must occur.
    pub pass: Vec<OutputPattern>,
    pub fail: Vec<OutputPattern>,
    pub skip: Vec<OutputPattern>,
    pub skip_status: Option<i32>,
    pub ignores_status: bool,
    /// Inverts what the status, `pass` and `fail` say together.
    pub will_fail: bool,
    pub required_files: Vec<PathBuf>,
}

/// What a test's command starts, which decides whether it can be a helper without saying so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    Native,
    /// Or an interpreter.
    Script,
    /// Such as `cmake` or `diff`.
    Utility,
}

/// Why a listed test is not to be started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotRun {
    Disabled,
    Unbuilt,
    Invalid(String),
}
