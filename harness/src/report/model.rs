//! `report.json`. Fields may be added, and none may be renamed, removed or given another meaning.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::Coverage;
use crate::finding::{FINGERPRINT_VERSION, Finding, Fingerprint, TestCase};
use crate::id::TestId;
use crate::record::{RuleResult, RunInfo, TestDetails};
use crate::suppressions::{RuleFile, RuleId};
use crate::verdict::{Status, Verdict, Window};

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
    /// The baseline's findings that this run did not meet, although it would have.
    #[serde(default)]
    pub fixed: Vec<Finding>,
    /// The baseline's findings that this run did not report, and does not show to be fixed.
    #[serde(default)]
    pub unconfirmed: Vec<Unconfirmed>,
    /// Null unless it was measured.
    pub coverage: Option<Coverage>,
}

impl Report {
    /// A report with no tests yet.
    pub(super) fn new(run: RunInfo, rules: Vec<RuleResult>, rule_files: Vec<RuleFile>) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            fingerprint_version: FINGERPRINT_VERSION,
            run,
            summary: Summary::default(),
            tests: Vec::new(),
            findings: Vec::new(),
            rules,
            rule_files,
            fixed: Vec::new(),
            unconfirmed: Vec::new(),
            coverage: None,
        }
    }

    pub fn findings_by_fingerprint(&self) -> HashMap<&Fingerprint, &Finding> {
        self.findings
            .iter()
            .map(|finding| (&finding.fingerprint, finding))
            .collect()
    }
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
    /// The acquires and releases of GPU handles that were seen, if any test tracked those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracked_calls: Option<u64>,
}

impl Summary {
    pub fn of(tests: &[TestResult]) -> Self {
        let mut summary = Self {
            tests: tests.len(),
            ..Self::default()
        };
        for test in tests {
            match test.status {
                Status::Failed => summary.failed += 1,
                Status::Broken => summary.broken += 1,
                Status::Unchecked => summary.unchecked += 1,
                Status::Skipped => summary.skipped += 1,
                Status::Passed => summary.passed += 1,
            }
            if test.checked {
                summary.checked += 1;
            } else if test.status == Status::Passed {
                summary.passed_without_check += 1;
            }
            if let Some(calls) = test.details.tracked_calls {
                summary.tracked_calls =
                    Some(calls.saturating_add(summary.tracked_calls.unwrap_or(0)));
            }
            if test.is_flaky() {
                summary.flaky += 1;
            }
        }
        summary
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct TestResult {
    /// It is unique in the report, for which `merge` may have added a suffix.
    pub name: String,
    pub status: Status,
    /// True if the sanitizer looked, and could have seen.
    pub checked: bool,
    /// The status explained in one line.
    pub reason: String,
    /// The findings that it met, of every disposition.
    pub findings: Vec<Fingerprint>,
    #[serde(default)]
    pub id: TestId,
    /// This test's part in the findings that no rule excuses.
    #[serde(default)]
    pub unsuppressed: Vec<FindingShare>,
    /// What `expect_finding` asked for and got. These are in no other list of the report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected_findings: Vec<Finding>,
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(default)]
    pub rule_hits: Vec<RuleHit>,
    /// The rules that are compiled into the program and that hid something.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub built_in_rule_hits: BTreeSet<String>,
    /// What `window=shutdown` rules excused.
    pub window: Option<Window>,
    #[serde(flatten)]
    pub details: TestDetails,
}

impl TestResult {
    pub fn is_flaky(&self) -> bool {
        self.status == Status::Passed && !self.details.broken_attempts.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FindingShare {
    pub fingerprint: Fingerprint,
    pub occurrences: u64,
    pub bytes: u64,
    pub objects: u64,
    /// The gtest or Catch2 cases of this test in which it came.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub cases: BTreeSet<TestCase>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct RuleHit {
    /// An index into the report's `rules`.
    pub rule: RuleId,
    pub hits: u64,
    pub bytes: u64,
}

/// A finding of the baseline whose absence from this run shows nothing.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Unconfirmed {
    pub fingerprint: Fingerprint,
    pub headline: String,
    /// Why it may still be there.
    pub reason: String,
}
