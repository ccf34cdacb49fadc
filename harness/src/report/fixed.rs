//! Which of the baseline's findings a run shows to be fixed.
//!
//! Silence counts only if each test that had the finding ran to its end with that sanitizer's
//! proof, and no rule could have hidden it. Any other finding that was not met is unconfirmed, and
//! so is one that the run met only as suppressed.

use std::collections::HashMap;
use std::sync::Arc;

use super::excused::Excused;
use super::reach::Reach;
use super::{Baseline, Report, TestResult, Unconfirmed};
use crate::finding::{Finding, Frame, GROWTH, INDIRECT_LEAK, Reporter};
use crate::sanitizer::Sanitizer;
use crate::suppressions::{Rule, RuleId, RuleSet};
use crate::text::{self, base_name};
use crate::verdict::Proof;

/// Why a finding's absence from a run does not show that it is gone.
#[derive(Debug, thiserror::Error)]
pub enum Doubt {
    #[error("a saved log does not show that the code ran and was checked")]
    SavedLog,
    #[error("the baseline does not say which test had it")]
    NoTest,
    #[error("`{0}` is not in this run")]
    NotRun(String),
    #[error("`{0}` still has it, and now expects it")]
    Expected(String),
    #[error("`{0}` did not run to its end")]
    NotEnded(String),
    #[error("`{0}` has no whole proof that {1} looked")]
    NotChecked(String, &'static str),
    #[error("{0} is no longer loaded and instrumented")]
    NotInstrumented(String),
    #[error("`{0}` may hide it")]
    MayBeHidden(String),
    #[error("`{0}` may hide it: the run has its fingerprint as suppressed")]
    Suppressed(String),
}

/// Fills in the report's `fixed` and `unconfirmed`.
pub fn list(baseline: &Baseline, report: &mut Report) {
    let comparison = Comparison::new(baseline, report);
    let met = report.findings_by_fingerprint();
    let mut absent: Vec<_> = baseline
        .findings()
        .filter(|(fingerprint, _)| met.get(fingerprint).is_none_or(|now| now.is_suppressed()))
        .collect();
    absent.sort_by_key(|(fingerprint, _)| *fingerprint);

    let mut fixed = Vec::new();
    let mut unconfirmed = Vec::new();
    for (fingerprint, finding) in absent {
        let confirmation = match met.get(fingerprint) {
            Some(suppressed) => {
                let excuse = suppressed.suppressed_by.as_ref();
                let rule = excuse.map_or("a rule", |excuse| &excuse.rule);
                Err(Doubt::Suppressed(rule.into()))
            }
            None => comparison.confirm(finding),
        };
        match confirmation {
            Ok(()) => fixed.push(finding.clone()),
            Err(doubt) => unconfirmed.push(Unconfirmed {
                fingerprint: finding.fingerprint.clone(),
                headline: finding.headline(),
                reason: text::one_line(&doubt.to_string(), 300),
            }),
        }
    }
    report.fixed = fixed;
    report.unconfirmed = unconfirmed;
}

/// A run, prepared for questions about the baseline's findings.
struct Comparison<'a> {
    baseline: &'a Baseline,
    /// The run's tests by the names in their ids.
    tests: HashMap<&'a str, Vec<&'a TestResult>>,
    sight: Sight,
}

impl<'a> Comparison<'a> {
    fn new(baseline: &'a Baseline, report: &'a Report) -> Self {
        let mut tests: HashMap<&str, Vec<&TestResult>> = HashMap::new();
        for test in &report.tests {
            tests.entry(&test.id.name).or_default().push(test);
        }
        Self {
            baseline,
            tests,
            sight: Sight::of(report),
        }
    }

    fn confirm(&self, finding: &Finding) -> Result<(), Doubt> {
        if self.sight.is_of_saved_logs {
            return Err(Doubt::SavedLog);
        }
        if finding.tests.is_empty() {
            return Err(Doubt::NoTest);
        }
        for name in &finding.tests {
            let old = self.baseline.test(name).ok_or(Doubt::NoTest)?;
            self.confirm_for_test(finding, old)?;
        }
        Ok(())
    }

    /// Asks the test's successors under the same sanitizers or, if there are none, under any.
    fn confirm_for_test(&self, finding: &Finding, old: &TestResult) -> Result<(), Doubt> {
        let namesakes = self
            .tests
            .get(old.id.name.as_str())
            .map_or(&[][..], Vec::as_slice);
        let successors = namesakes
            .iter()
            .filter(|test| test.id.arguments == old.id.arguments);
        let (same, others): (Vec<&TestResult>, Vec<&TestResult>) =
            successors.partition(|test| test.id == old.id);
        for test in &same {
            self.confirm_by(finding, old, test)?;
        }
        if !same.is_empty() {
            return Ok(());
        }

        let mut doubt = Doubt::NotRun(old.name.clone());
        for test in others {
            match self.confirm_by(finding, old, test) {
                Ok(()) => return Ok(()),
                Err(other) => doubt = other,
            }
        }
        Err(doubt)
    }

    /// Succeeds if `test` would have met the finding that `old` had.
    fn confirm_by(
        &self,
        finding: &Finding,
        old: &TestResult,
        test: &TestResult,
    ) -> Result<(), Doubt> {
        let earlier = Earlier { finding, test: old };
        self.sight
            .would_have_met(earlier, self.baseline.leaks_of(old), test)
    }
}

/// A finding, and a test that had it in another run.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub finding: &'a Finding,
    pub test: &'a TestResult,
}

/// What a run could have met, apart from the proofs of its tests. It outlives the run's report.
pub struct Sight {
    is_of_saved_logs: bool,
    rules: Vec<AppliedRule>,
}

struct AppliedRule {
    id: RuleId,
    /// It has no annotations, so a `match=owner` rule matches by any frame, unless its reach shows
    /// better.
    rule: Arc<Rule>,
    /// True if each test says whether it hit the rule.
    is_counted: bool,
    reach: Option<Reach>,
}

impl Sight {
    pub fn of(report: &Report) -> Self {
        let mut rules = Vec::new();
        let excused = Excused::of(report);
        for (index, result) in report.rules.iter().enumerate() {
            if result.inactive.is_none()
                && let Some(rule) = Rule::from_text(&result.rule)
            {
                rules.push(AppliedRule {
                    id: RuleId(index),
                    rule: Arc::new(rule),
                    is_counted: result.hits.is_some()
                        && matches!(result.sanitizer, Sanitizer::Lsan | Sanitizer::Tsan),
                    reach: Reach::of(RuleId(index), result, &excused),
                });
            }
        }
        Self {
            is_of_saved_logs: report.run.from_saved_logs,
            rules,
        }
    }

    /// Succeeds if `test`, of this run, would have met the finding. `leaks` are the earlier test's.
    pub fn would_have_met<'a>(
        &self,
        earlier: Earlier<'_>,
        mut leaks: impl Iterator<Item = &'a Finding>,
        test: &TestResult,
    ) -> Result<(), Doubt> {
        let Earlier { finding, test: old } = earlier;
        if self.is_of_saved_logs {
            return Err(Doubt::SavedLog);
        }
        let mut expected = test.expected_findings.iter();
        if expected.any(|one| one.fingerprint == finding.fingerprint) {
            return Err(Doubt::Expected(test.name.clone()));
        }
        let proofs = test.verdict.proofs();
        if !proofs.shows(&Proof::RanToEnd) {
            return Err(Doubt::NotEnded(test.name.clone()));
        }
        let has_proof = needed_proof(finding).is_none_or(|proof| proofs.shows(&proof));
        let has_device_proof = finding.device.is_none() || proofs.shows(&Proof::DeviceCode);
        if !test.checked || !has_proof || !has_device_proof {
            return Err(Doubt::NotChecked(
                test.name.clone(),
                finding.sanitizer.name(),
            ));
        }
        if let Some(module) = module_without_checks(finding, old, test) {
            return Err(Doubt::NotInstrumented(module.into()));
        }

        let mut hiding = self.rule_that_may_hide(finding, test);
        if hiding.is_none() && finding.kind == INDIRECT_LEAK {
            // A rule that excuses a block also excuses what that block holds.
            hiding = leaks.find_map(|holder| self.rule_that_may_hide(holder, test));
        }
        match hiding {
            Some(rule) => Err(Doubt::MayBeHidden(rule)),
            None => Ok(()),
        }
    }

    fn rule_that_may_hide(&self, finding: &Finding, test: &TestResult) -> Option<String> {
        let rules = self.rules_in_question(finding, test);
        // Matching copies the finding's stacks, which is wasted if there is no rule.
        rules.iter().next()?;
        rule_that_covers(&rules, finding).map(Rule::to_string)
    }

    /// The rules that were hit in `test`, and those whose hits nothing counted, unless the run
    /// shows that `finding` is out of their reach.
    fn rules_in_question(&self, finding: &Finding, test: &TestResult) -> RuleSet {
        let mut rules = Vec::new();
        for applied in &self.rules {
            let is_hit = test.rule_hits.iter().any(|hit| hit.rule == applied.id);
            let reach = applied.reach.as_ref();
            if (is_hit || !applied.is_counted)
                && !reach.is_some_and(|reach| reach.excludes(finding))
            {
                rules.push((applied.id, Arc::clone(&applied.rule)));
            }
        }
        // A compiled-in rule has no place in the report, so its id leads nowhere.
        for rule in test
            .built_in_rule_hits
            .iter()
            .filter_map(|text| Rule::from_text(text))
        {
            rules.push((RuleId(usize::MAX), Arc::new(rule)));
        }
        rules.into_iter().collect()
    }
}

/// `None` for a report that no sanitizer of ours makes, which any checked test would have met.
fn needed_proof(finding: &Finding) -> Option<Proof> {
    match finding.sanitizer {
        Reporter::Lsan if finding.kind == GROWTH => Some(Proof::GrowthMeasured),
        Reporter::Lsan => Some(Proof::LeakCheck),
        Reporter::Handles => Some(Proof::Handles),
        Reporter::Asan => Some(Proof::Instrumented(Sanitizer::Asan)),
        Reporter::Ubsan => Some(Proof::Instrumented(Sanitizer::Ubsan)),
        Reporter::Tsan => Some(Proof::Instrumented(Sanitizer::Tsan)),
        Reporter::Gpu | Reporter::Other => None,
    }
}

/// The library in which the finding lay, if that had the sanitizer's checks and now has none.
fn module_without_checks<'f>(
    finding: &'f Finding,
    old: &TestResult,
    test: &TestResult,
) -> Option<&'f str> {
    let Some(Proof::Instrumented(sanitizer)) = needed_proof(finding) else {
        return None;
    };
    let has_checks = |result: &TestResult, name: &str| {
        let mut modules = result.details.instrumented_modules.iter();
        modules.any(|(path, sanitizers)| {
            base_name(path).starts_with(name) && sanitizers.contains(sanitizer)
        })
    };
    let mut modules = finding.variants.iter().flat_map(|variant| &variant.modules);
    modules
        .find(|name| has_checks(old, name) && !has_checks(test, name))
        .map(String::as_str)
}

fn rule_that_covers<'r>(rules: &'r RuleSet, finding: &Finding) -> Option<&'r Rule> {
    for variant in &finding.variants {
        let block = finding.block_of(variant);
        if let Some((_, rule)) = rules.covering(&block) {
            return Some(rule);
        }
        // Our matcher cannot follow every type of rule, so any frame's name may do for those.
        let names: Vec<_> = block
            .stacks
            .iter()
            .flat_map(|stack| &stack.frames)
            .flat_map(Frame::names)
            .collect();
        for (_, rule) in rules
            .iter()
            .filter(|(_, rule)| !rule.is_matched_by_harness())
        {
            if rule.rule_type.sanitizer().name() == finding.sanitizer.name()
                && names.iter().any(|name| rule.pattern.matches(name))
            {
                return Some(rule);
            }
        }
    }
    None
}
