//! All that a run knows about one test once it has finished.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::hang::Hang;
use crate::id::TestId;
use crate::sanitizer::Sanitizers;
use crate::sys::Exit;
use crate::verdict::{Cause, Judgement};

/// A test that a run sets out to judge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedTest {
    pub id: TestId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
}

/// One finished test. It holds no status, since that depends on the baseline too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestRecord {
    /// The test's index among the run's planned tests.
    pub position: usize,
    pub details: TestDetails,
    pub judgement: Judgement,
}

impl TestRecord {
    /// The record of a test that `cause` kept from running.
    pub fn not_run(position: usize, cause: Cause) -> Self {
        Self {
            position,
            details: TestDetails::default(),
            judgement: Judgement::not_run(cause),
        }
    }

    /// True if its command was started.
    pub fn has_run(&self) -> bool {
        self.details.exit.is_some()
    }
}

/// How a test was run. These fields are part of `tests[]` in `report.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TestDetails {
    pub notices: Vec<String>,
    pub labels: Vec<String>,
    pub command: String,
    /// A shell line that repeats the run for this test alone, from the same working directory.
    pub reproduce: String,
    pub seconds: f64,
    pub exit: Option<Exit>,
    /// The attempts before the one that counts.
    pub broken_attempts: Vec<BrokenAttempt>,
    /// Its log folder: relative to the output folder, and absolute in a merged report.
    pub logs: Option<String>,
    /// The start and end of what it printed.
    pub output: String,
    /// The stacks of what harness had to stop, at the timeout or at the end of the grace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hang: Option<Hang>,
    pub runtimes: Vec<String>,
    pub instrumented_modules: BTreeMap<String, Sanitizers>,
    pub coverage: Option<TestCoverage>,
    /// The acquires and releases of GPU handles that were seen, if those were tracked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracked_calls: Option<u64>,
    /// Its `*SAN_OPTIONS`, only where they differ from the run's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct BrokenAttempt {
    pub reason: String,
    pub logs: Option<String>,
}

/// How many functions ran in one test.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestCoverage {
    /// The number of instrumented functions, or 0 without data.
    pub functions: usize,
    pub executed: usize,
    /// Why some of the data is missing.
    pub missing: Vec<String>,
}
