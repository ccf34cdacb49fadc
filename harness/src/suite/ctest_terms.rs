//! What only a test from a CTest tree says about itself.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::ctest::LatePrograms;
use crate::output::OutputPattern;

/// How ctest would judge the test.
#[derive(Clone, Debug)]
pub struct CTestTerms {
    /// A hash of all that ctest lists about the test, by which a change to the tree is noticed.
    /// The hash of its command comes last, and is missing for as long as its program is.
    pub digest: String,
    pub program: ProgramKind,
    /// If there are any of these patterns, one of them must occur in the output.
    pub pass: Vec<OutputPattern>,
    /// None of these may occur.
    pub fail: Vec<OutputPattern>,
    /// The test has skipped itself if one of these occurs.
    pub skip: Vec<OutputPattern>,
    /// The exit status by which the test skips itself.
    pub skip_status: Option<i32>,
    /// Whether any exit status will do, as it does beside a pass pattern.
    pub ignores_status: bool,
    /// Whether to invert what the status, `pass` and `fail` say together.
    pub will_fail: bool,
    pub required_files: Vec<PathBuf>,
    pub timeout_after_match: Option<TimeoutAfterMatch>,
    pub timeout_signal: Option<TimeoutSignal>,
    pub late_programs: Arc<LatePrograms>,
}

/// Once a whole line of output completes a match, the test has `limit` from then on.
#[derive(Clone, Debug)]
pub struct TimeoutAfterMatch {
    /// All the patterns as one, in Rust's syntax.
    pub pattern: String,
    pub limit: Duration,
}

/// What the test's command gets at its timeout, and how long it then has to end by itself.
#[derive(Clone, Copy, Debug)]
pub struct TimeoutSignal {
    pub signal: Signal,
    pub grace: Duration,
}

/// What a test's command starts, which decides whether it can be a helper without saying so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramKind {
    Native,
    /// A script, or an interpreter.
    Script,
    /// A program of the system's, such as `cmake` or `diff`.
    Utility,
    /// It does not exist yet, so its kind is found out when its test starts.
    Unbuilt,
}

/// What becomes of the tests that a tree has marked DISABLED, unless an override says otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DisabledTests {
    #[default]
    Skip,
    Run,
}

/// Why a listed test is not to be started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotRun {
    Disabled,
    /// ctest could not find its program when the run began. An earlier test may yet build it.
    Unbuilt,
    /// One of its properties cannot be used, for the reason that these words give.
    Invalid(String),
}
