//! Builds the report from verdicts as they arrive, in any order.

use std::collections::{BTreeMap, HashMap};

use super::{
    Baseline, FindingShare, Report, RuleHit, RuleResult, RunInfo, SCHEMA_VERSION, Summary, TestDetails, TestResult,
};
use crate::finding::{Disposition, FINGERPRINT_VERSION, Finding, Findings};
use crate::suppressions::{Catalog, RuleId};
use crate::text;
use crate::verdict::{RuleUse, Status, Verdict};

const MAX_REASON_CHARACTERS: usize = 500;

#[derive(Default)]
pub struct Assembly<'a> {
    baseline: Option<&'a Baseline>,
    tests: BTreeMap<usize, TestResult>,
    findings: Findings,
    rule_uses: BTreeMap<RuleId, RuleUse>,
}

impl<'a> Assembly<'a> {
    pub fn new(baseline: Option<&'a Baseline>) -> Self {
        Self { baseline, ..Self::default() }
    }

    pub fn add(&mut self, position: usize, name: &str, mut details: TestDetails, verdict: Verdict) -> &TestResult {
        let findings = verdict.findings.into_vec();
        let unsuppressed: Vec<&Finding> =
            findings.iter().filter(|finding| finding.disposition == Disposition::Unsuppressed).collect();
        let share = |finding: &&Finding| FindingShare {
            fingerprint: finding.fingerprint.clone(),
            occurrences: finding.occurrences,
            bytes: finding.bytes,
            objects: finding.objects,
        };
        details.unsuppressed = unsuppressed.iter().map(share).collect();
        details.problems = verdict.problems;
        details.window = verdict.window;
        details.notices =
            details.notices.into_iter().chain(verdict.notices).collect::<indexmap::IndexSet<_>>().into_iter().collect();
        let used = verdict.rule_uses.iter().filter(|(_, used)| used.hits > 0);
        details.rule_hits = used.map(|(&rule, used)| RuleHit { rule, hits: used.hits, bytes: used.bytes }).collect();
        verdict.rule_uses.into_iter().for_each(|(id, used)| self.rule_uses.entry(id).or_default().add(used));

        // For now: whether a finding gained locations shows only in the whole run.
        let new: Vec<&Finding> = unsuppressed
            .into_iter()
            .filter(|finding| !self.baseline.is_some_and(|baseline| baseline.knows(finding)))
            .collect();
        let (status, reason) = conclude(&new, &details, verdict.checked);
        let fingerprints = findings.iter().map(|finding| finding.fingerprint.clone()).collect();
        findings.into_iter().for_each(|finding| self.findings.add(Finding { tests: vec![name.into()], ..finding }));
        let result =
            TestResult { name: name.into(), status, checked: verdict.checked, reason, findings: fingerprints, details };
        self.tests.entry(position).or_insert(result)
    }

    pub fn finish(self, run: RunInfo, catalog: &Catalog) -> Report {
        let tests: Vec<TestResult> = self.tests.into_values().collect();
        let rules = catalog.rules().enumerate().map(|(index, rule)| {
            let used = self.rule_uses.get(&RuleId(index));
            RuleResult {
                rule: rule.to_string(),
                file: rule.file.clone(),
                line: rule.line,
                window: rule.annotations.window,
                hits: used.map(|used| used.hits),
                bytes: used.map(|used| used.bytes),
                sanitizer: rule.rule_type.sanitizer(),
                reason: rule.reason.clone(),
                max_bytes: rule.annotations.max_bytes,
                max_objects: rule.annotations.max_objects,
                until: rule.annotations.until.map(|date| date.to_string()),
                issue: rule.annotations.issue.clone(),
                inactive: catalog.circumstances.inactive(rule),
            }
        });
        let mut report = Report {
            schema_version: SCHEMA_VERSION,
            fingerprint_version: FINGERPRINT_VERSION,
            run,
            summary: Summary::default(),
            findings: self.findings.into_vec(),
            rules: rules.collect(),
            fixed: Vec::new(),
            coverage: None,
            rule_files: catalog.files().to_vec(),
            tests,
        };
        settle(&mut report, self.baseline);
        report
    }
}

/// Holds the run's findings against the baseline, and gives each test the status that follows.
pub fn settle(report: &mut Report, baseline: Option<&Baseline>) {
    if let Some(baseline) = baseline {
        report.findings.iter_mut().for_each(|finding| baseline.mark(finding));
        report.run.baseline = Some(baseline.path.clone());
    }
    let new = report.findings.iter().filter(|finding| finding.disposition == Disposition::Unsuppressed);
    let new: HashMap<_, _> = new.map(|finding| (&finding.fingerprint, finding)).collect();
    for test in &mut report.tests {
        let own: Vec<&Finding> =
            test.details.unsuppressed.iter().filter_map(|share| new.get(&share.fingerprint).copied()).collect();
        let (status, reason) = conclude(&own, &test.details, test.checked);
        // A failure keeps the wording of the test's own occurrence.
        if status != Status::Failed || test.status != Status::Failed || baseline.is_some() {
            (test.status, test.reason) = (status, reason);
        }
    }
    report.findings = in_order(std::mem::take(&mut report.findings), &report.tests);
    report.summary = Summary::of(&report.tests);
    if let Some(baseline) = baseline {
        report.fixed = baseline.fixed(report);
    }
}

/// A test's status and its reason.
fn conclude(unsuppressed: &[&Finding], details: &TestDetails, checked: bool) -> (Status, String) {
    let (status, reason) = match (unsuppressed, details.problems.first()) {
        ([only], _) => (Status::Failed, only.headline()),
        ([first, rest @ ..], _) => (Status::Failed, format!("{}, and {} more", first.headline(), rest.len())),
        ([], Some(problem)) => match problem.cure.as_ref().filter(|_| problem.status == Status::Unchecked) {
            Some(cure) => (problem.status, format!("{}. To cure: {cure}", problem.cause)),
            None => (problem.status, problem.cause.clone()),
        },
        ([], None) if !details.unsuppressed.is_empty() => {
            (Status::Passed, format!("{} from the baseline", text::count(details.unsuppressed.len(), "known finding")))
        }
        ([], None) if !checked => (Status::Passed, "no unsuppressed finding, and no proof of a check".into()),
        ([], None) if details.rule_hits.is_empty() => (Status::Passed, "checked".into()),
        ([], None) => (Status::Passed, format!("checked; {} hit", text::count(details.rule_hits.len(), "rule"))),
    };
    let flaky = details.broken_attempts.first().filter(|_| status == Status::Passed);
    let reason =
        flaky.map_or_else(|| reason.clone(), |attempt| format!("flaky: at first, {}; then {reason}", attempt.reason));
    (status, text::one_line(&reason, MAX_REASON_CHARACTERS))
}

/// Gravest first, then as the suite meets them: the order does not depend on which test finished first.
fn in_order(mut findings: Vec<Finding>, tests: &[TestResult]) -> Vec<Finding> {
    let positions: HashMap<&str, usize> = tests.iter().enumerate().map(|(at, test)| (test.name.as_str(), at)).collect();
    let mut first_seen = HashMap::new();
    for (at, fingerprint) in tests.iter().flat_map(|test| &test.findings).enumerate() {
        first_seen.entry(fingerprint).or_insert(at);
    }
    findings.iter_mut().for_each(|finding| finding.tests.sort_by_key(|name| positions.get(name.as_str())));
    findings.sort_by_key(|finding| (finding.disposition, first_seen.get(&finding.fingerprint)));
    findings
}
