//! Judges a test by its evidence. Nothing here touches the system.
//!
//! A test owes a list of [`Proof`]s. The reviews in this module read the evidence, mark the proofs
//! that it shows, and name a [`Cause`] for whatever stands in the way. `causes` says what each
//! cause means, and `decide` in `status.rs` is the one function that gives a [`Status`].

mod attach;
mod blindness;
mod budgets;
mod builds;
mod case;
mod causes;
mod conduct;
mod ctest;
pub mod death_tests;
mod device;
mod diagnostic;
mod expected;
mod findings;
mod framework;
pub mod growth;
mod handles;
mod hints;
mod leak_check;
mod libraries;
mod must_run;
mod proof;
mod sanitizer_proof;
mod saved_log;
pub mod second_look;
mod status;
mod stored_uses;
#[cfg(test)]
mod tests;
mod tools;
mod window;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use builds::Builds;
pub use case::Case;
pub use causes::{
    AttachCause, BlindCause, Cause, ConductCause, CoverageCause, DeviceCause, ExpectedCause,
    GrowthCause, HandleCause, LeakCheckCause, LogCause, RuntimeCause, SanitizerCause, StartCause,
    ToolCause,
};
pub use findings::RuleUse;
pub use libraries::RequiredLibrary;
pub use must_run::Measured;
pub use proof::{Proof, Proofs, Standing};
pub use saved_log::SavedLog;
pub use status::{Problem, Status, Verdict};
pub use window::Window;

use crate::finding::{Disposition, Finding, Fingerprint};
use crate::suppressions::RuleId;
use crate::text;

/// All that the evidence of one test says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// What `expect_finding` asked for. These are not among `findings`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected_findings: Vec<Finding>,
    /// Every rule whose hits were counted, also where there were none.
    #[serde(with = "stored_uses")]
    pub rule_uses: BTreeMap<RuleId, RuleUse>,
    /// The findings of which each rule excused some occurrence.
    #[serde(default)]
    pub rule_findings: BTreeMap<RuleId, BTreeSet<Fingerprint>>,
    /// The rules that are compiled into the program and that hid something.
    pub built_in_rule_hits: BTreeSet<String>,
    pub window: Option<Window>,
    pub notices: Vec<String>,
}

impl Judgement {
    /// The judgement of a test that `cause` kept from running.
    pub fn not_run(cause: Cause) -> Self {
        let review = Review {
            proofs: Proofs::owing([Proof::RanToEnd]),
            causes: vec![cause],
            notices: Vec::new(),
            expected_findings: Vec::new(),
        };
        review.conclude(findings::Tally::default(), None)
    }

    /// True if there is neither a problem nor a finding that no rule excuses.
    pub fn is_clean(&self) -> bool {
        self.verdict.problems().is_empty() && !self.has_unsuppressed_finding()
    }

    /// What broke the test, if running it again can erase no finding, not even a lost one.
    pub fn reason_to_retry(&self) -> Option<&Problem> {
        let problems = self.verdict.problems();
        if self.has_unsuppressed_finding() || problems.iter().any(Problem::is_gap) {
            return None;
        }
        problems
            .iter()
            .find(|problem| problem.status == Status::Broken)
    }

    fn has_unsuppressed_finding(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.disposition != Disposition::Suppressed)
    }
}

/// What the reviews of one test have established so far.
struct Review {
    proofs: Proofs,
    causes: Vec<Cause>,
    notices: Vec<String>,
    expected_findings: Vec<Finding>,
}

impl Review {
    fn conclude(mut self, tally: findings::Tally, window: Option<Window>) -> Judgement {
        for rule in &tally.built_in_rule_hits {
            let hidden = if rule.starts_with("leak:") {
                "leaks"
            } else {
                "reports"
            };
            let rule = text::one_line(rule, 200);
            self.notices.push(format!(
                "`{rule}`, a rule that is compiled into the program, hid {hidden}"
            ));
        }
        Judgement {
            verdict: Verdict::new(self.proofs, &self.causes),
            findings: tally.findings.into_vec(),
            expected_findings: self.expected_findings,
            rule_uses: tally.rule_uses,
            rule_findings: tally.rule_findings,
            built_in_rule_hits: tally.built_in_rule_hits,
            window,
            notices: self.notices,
        }
    }
}

/// Judges a test that was started.
pub fn judge(case: &Case<'_>) -> Judgement {
    let mut tally = findings::gather(case);
    let window = window::measure(case, &tally.rule_uses);
    let mut review = Review {
        proofs: Proofs::owing(case.owed()),
        causes: Vec::new(),
        notices: Vec::new(),
        expected_findings: Vec::new(),
    };
    conduct::review_logs(case, &mut review);
    conduct::review(case, tally.findings.iter().next().is_some(), &mut review);
    attach::review(case, &mut review);
    sanitizer_proof::review(case, &mut review);
    libraries::review(case, &mut review);
    handles::review(case, &mut review);
    growth::review(case, &mut review);
    must_run::review(case, &mut review);
    expected::review(case, &mut tally, &mut review);
    review.notices.extend(builds::notices(case));
    review.notices.extend(hints::of_launch(case, &tally));
    review.conclude(tally, window)
}
