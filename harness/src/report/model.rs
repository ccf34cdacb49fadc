//! `report.json`. Fields may be added; none may be renamed, removed or given another meaning.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::{Coverage, TestCoverage};
use crate::finding::{Finding, Fingerprint};
use crate::gpu::Gpu;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suite::shard::Shard;
use crate::suppressions::{Inactive, RuleFile, RuleId};
use crate::sys::Exit;
use crate::verdict::{Problem, Status, Window};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Report {
    pub schema_version: u32,
    pub fingerprint_version: u32,
    pub run: RunInfo,
    pub summary: Summary,
    pub tests: Vec<TestResult>,
    pub findings: Vec<Finding>,
    pub rules: Vec<RuleResult>,
    pub rule_files: Vec<RuleFile>,
    /// The baseline's findings that this run did not meet, although it checked their tests.
    #[serde(default)]
    pub fixed: Vec<Finding>,
    /// Null unless it was measured.
    pub coverage: Option<Coverage>,
}

impl Report {
    pub fn findings_by_fingerprint(&self) -> HashMap<&Fingerprint, &Finding> {
        self.findings
            .iter()
            .map(|finding| (&finding.fingerprint, finding))
            .collect()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct RunInfo {
    pub name: String,
    /// Saved logs carry no proof that a check ran.
    pub from_saved_logs: bool,
    /// The report that tells known findings from new ones.
    pub baseline: Option<String>,
    /// Only some of the suite's tests were selected.
    pub is_partial: bool,
    pub no_leak_check: bool,
    pub harness_version: String,
    pub host: String,
    /// RFC 3339.
    pub started: String,
    pub seconds: f64,
    pub sanitizers: Sanitizers,
    /// The `*SAN_OPTIONS` of a test that sets none, with `LOGS` for its log folder.
    pub options: BTreeMap<String, String>,
    pub notices: Vec<String>,
    /// The signal that stopped the run.
    pub interrupted_by: Option<i32>,
    /// Why the run cannot be green whatever its tests say: a missing shard, or a missing GPU.
    pub gaps: Vec<String>,
    pub shard: Option<Shard>,
    pub gpus: Vec<Gpu>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Summary {
    pub tests: usize,
    pub failed: usize,
    pub broken: usize,
    pub unchecked: usize,
    pub skipped: usize,
    pub passed: usize,
    /// Those of `passed` that carry no proof: helpers and saved logs.
    pub passed_without_check: usize,
    pub checked: usize,
    /// Those of `passed` that were broken at first.
    pub flaky: usize,
}

impl Summary {
    pub fn of(tests: &[TestResult]) -> Self {
        let count = |status| tests.iter().filter(|test| test.status == status).count();
        Self {
            tests: tests.len(),
            failed: count(Status::Failed),
            broken: count(Status::Broken),
            unchecked: count(Status::Unchecked),
            skipped: count(Status::Skipped),
            passed: count(Status::Passed),
            passed_without_check: tests
                .iter()
                .filter(|test| test.status == Status::Passed && !test.checked)
                .count(),
            flaky: tests.iter().filter(|test| test.is_flaky()).count(),
            checked: tests.iter().filter(|test| test.checked).count(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestResult {
    pub name: String,
    pub status: Status,
    /// The sanitizer looked, and could have seen.
    pub checked: bool,
    /// One line.
    pub reason: String,
    /// Of every disposition.
    pub findings: Vec<Fingerprint>,
    #[serde(flatten)]
    pub details: TestDetails,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TestDetails {
    /// This test's part in the findings that no rule excuses.
    pub unsuppressed: Vec<FindingShare>,
    /// Gravest first.
    pub problems: Vec<Problem>,
    pub notices: Vec<String>,
    pub labels: Vec<String>,
    pub command: String,
    pub reproduce: String,
    pub seconds: f64,
    pub exit: Option<Exit>,
    /// Those before the one that counts.
    pub broken_attempts: Vec<BrokenAttempt>,
    /// Relative to the output folder; absolute in a merged report.
    pub logs: Option<String>,
    /// The start and end of what it printed.
    pub output: String,
    pub runtimes: Vec<String>,
    pub instrumented_modules: BTreeMap<String, Sanitizers>,
    pub rule_hits: Vec<RuleHit>,
    /// What `window=shutdown` rules excused.
    pub window: Option<Window>,
    pub coverage: Option<TestCoverage>,
    /// Only where they differ from the run's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FindingShare {
    pub fingerprint: Fingerprint,
    pub occurrences: u64,
    pub bytes: u64,
    pub objects: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RuleHit {
    /// A position in the report's `rules`.
    pub rule: RuleId,
    pub hits: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RuleResult {
    pub rule: String,
    pub file: String,
    pub line: usize,
    pub window: bool,
    /// Leaked objects for a leak rule, reports for any other. Null where no runtime told.
    pub hits: Option<u64>,
    pub bytes: Option<u64>,
    pub sanitizer: Sanitizer,
    pub reason: String,
    pub max_bytes: Option<u64>,
    pub max_objects: Option<u64>,
    pub until: Option<String>,
    pub issue: Option<String>,
    /// Why the rule was not applied.
    pub inactive: Option<Inactive>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct BrokenAttempt {
    pub reason: String,
    pub logs: Option<String>,
}

impl TestResult {
    pub fn is_flaky(&self) -> bool {
        self.status == Status::Passed && !self.details.broken_attempts.is_empty()
    }
}
