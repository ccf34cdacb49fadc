//! Judges a test by its evidence. Nothing here touches the system.

mod budgets;
mod conduct;
mod ctest;
mod diagnostic;
mod findings;
pub mod gaps;
mod leak_proof;
pub mod must_run;
mod proof;
mod saved_log;
pub mod second_look;
mod tools;
mod window;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use findings::{RuleUse, is_ours};
pub use must_run::Measured;
pub use saved_log::SavedLog;
pub use window::Window;

use crate::evidence::Evidence;
use crate::finding::{Disposition, Findings};
use crate::output::OutputPattern;
use crate::sanitizer::Sanitizers;
use crate::suite::Test;
use crate::suppressions::{RuleId, RuleSet};

/// The first that applies wins.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Failed,
    Broken,
    Unchecked,
    Skipped,
    Passed,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Broken => "broken",
            Self::Unchecked => "unchecked",
            Self::Skipped => "skipped",
            Self::Passed => "passed",
        }
    }
}

/// Anything but a finding that keeps a test from passing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Problem {
    pub status: Status,
    pub cause: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cure: Option<String>,
    /// It makes the whole run incomplete. A report holds this as one of the run's `gaps`.
    #[serde(skip)]
    pub is_gap: bool,
}

impl Problem {
    pub fn broken(cause: impl Into<String>) -> Self {
        Self {
            status: Status::Broken,
            cause: cause.into(),
            cure: None,
            is_gap: false,
        }
    }

    pub fn unchecked(cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self {
            status: Status::Unchecked,
            cause: cause.into(),
            cure: Some(cure.into()),
            is_gap: false,
        }
    }

    pub fn skipped(cause: impl Into<String>) -> Self {
        Self {
            status: Status::Skipped,
            cause: cause.into(),
            cure: None,
            is_gap: false,
        }
    }

    /// `what` could not be written, so the test did not run.
    pub fn unwritable(what: impl std::fmt::Display, error: &std::io::Error) -> Self {
        Self::broken(format!("{what}: {error}")).into_gap()
    }

    pub fn into_gap(self) -> Self {
        Self {
            is_gap: true,
            ..self
        }
    }

    pub fn with_cure(self, cure: impl Into<String>) -> Self {
        Self {
            cure: Some(cure.into()),
            ..self
        }
    }
}

pub struct Case<'a> {
    pub test: &'a Test,
    /// Empty: whatever the test's binaries link.
    pub asked: &'a Sanitizers,
    pub leak_check: bool,
    pub rules: &'a RuleSet,
    pub evidence: &'a Evidence,
    /// Whether each of the test's `output_patterns` occurred, if the output could be searched.
    pub output_matches: Option<&'a [bool]>,
}

impl Case<'_> {
    /// `pattern` is one of the test's own.
    fn has_output(&self, pattern: &OutputPattern) -> bool {
        self.test
            .output_patterns()
            .zip(self.output_matches.unwrap_or_default())
            .any(|(own, found)| *found && std::ptr::eq(own, pattern))
    }
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub findings: Findings,
    pub problems: Vec<Problem>,
    pub notices: Vec<String>,
    /// The sanitizers that were to look.
    pub sanitizers: Sanitizers,
    /// They did, and could have seen.
    pub checked: bool,
    pub rule_uses: BTreeMap<RuleId, RuleUse>,
    pub window: Option<Window>,
}

impl Verdict {
    pub fn of_problem(problem: Problem) -> Self {
        Self {
            problems: vec![problem],
            ..Self::default()
        }
    }

    /// It has an unsuppressed one, or may have lost one.
    pub fn may_have_finding(&self) -> bool {
        self.has_unsuppressed_finding() || self.problems.iter().any(|problem| problem.is_gap)
    }

    pub fn has_unsuppressed_finding(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.disposition == Disposition::Unsuppressed)
    }
}

pub fn judge(case: &Case<'_>) -> Verdict {
    let mut verdict = Verdict::default();
    findings::gather(case, &mut verdict);
    verdict.window = window::measure(case, &verdict);
    verdict.problems.extend(gaps::review(case.evidence));
    conduct::review(case, &mut verdict);
    proof::review(case, &mut verdict);
    verdict.checked &= !verdict
        .problems
        .iter()
        .any(|problem| matches!(problem.status, Status::Unchecked | Status::Skipped));
    verdict.problems = without_repeats(verdict.problems);
    verdict
}

/// A thousand processes may each have the same problem. Gaps are the last to be dropped, and the gravest comes first.
fn without_repeats(mut problems: Vec<Problem>) -> Vec<Problem> {
    const MAX_PROBLEMS: usize = 10;
    problems.sort_by_key(|problem| (!problem.is_gap, problem.status));
    let mut kept = Vec::new();
    for problem in problems {
        if kept.len() < MAX_PROBLEMS && !kept.contains(&problem) {
            kept.push(problem);
        }
    }
    kept.sort_by_key(|problem| problem.status);
    kept
}
