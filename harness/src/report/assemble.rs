//! Builds the report from verdicts as they arrive, in any order.

use std::collections::{BTreeMap, HashMap};

use super::{
    Baseline, FindingShare, Report, RuleHit, RuleResult, RunInfo, SCHEMA_VERSION, Summary,
    TestDetails, TestResult,
};
use crate::finding::{Disposition, FINGERPRINT_VERSION, Finding, Findings, MAX_PER_RUN};
use crate::suppressions::{Catalog, RuleId};
use crate::text;
use crate::verdict::{RuleUse, Status, Verdict, gaps};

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
        Self {
            baseline,
            ..Self::default()
        }
    }

    pub fn add(
        &mut self,
        position: usize,
        name: &str,
        mut details: TestDetails,
        verdict: Verdict,
    ) -> &TestResult {
        details.problems = verdict.problems;
        let (mut fingerprints, mut new, mut has_dropped) = (Vec::new(), Vec::new(), false);
        for finding in verdict.findings.into_vec() {
            let is_unsuppressed = finding.disposition == Disposition::Unsuppressed;
            // For now: whether a finding gained locations shows only in the whole run.
            let is_new = is_unsuppressed
                && !self
                    .baseline
                    .is_some_and(|baseline| baseline.knows(&finding));
            // Past the limit too, a test keeps one finding to fail by.
            let limit = if is_new && new.is_empty() {
                usize::MAX
            } else {
                MAX_PER_RUN
            };
            let Finding {
                occurrences,
                bytes,
                objects,
                ..
            } = finding;
            let share = FindingShare {
                fingerprint: finding.fingerprint.clone(),
                occurrences,
                bytes,
                objects,
            };
            let headline = is_new.then(|| finding.headline());
            if self.findings.add_within(
                Finding {
                    tests: vec![name.into()],
                    ..finding
                },
                limit,
            ) {
                fingerprints.push(share.fingerprint.clone());
                details
                    .unsuppressed
                    .extend(is_unsuppressed.then_some(share));
                new.extend(headline);
            } else if is_unsuppressed {
                has_dropped = true;
            } else {
                details.notices.push(format!(
                    "only the run's first {MAX_PER_RUN} suppressed findings are listed"
                ));
            }
        }
        if has_dropped {
            details.problems.push(gaps::too_many_in_run());
            details.problems.sort_by_key(|problem| problem.status);
        }
        let checked = verdict.checked && !has_dropped;
        details.window = verdict.window;
        details.notices = details
            .notices
            .into_iter()
            .chain(verdict.notices)
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect();
        let used = verdict.rule_uses.iter().filter(|(_, used)| used.hits > 0);
        details.rule_hits = used
            .map(|(&rule, used)| RuleHit {
                rule,
                hits: used.hits,
                bytes: used.bytes,
            })
            .collect();
        verdict
            .rule_uses
            .into_iter()
            .for_each(|(id, used)| self.rule_uses.entry(id).or_default().add(used));

        let (status, reason) = conclude(&new, &details, checked);
        let result = TestResult {
            name: name.into(),
            status,
            checked,
            reason,
            findings: fingerprints,
            details,
        };
        self.tests.entry(position).or_insert(result)
    }

    pub fn finish(self, mut run: RunInfo, catalog: &Catalog) -> Report {
        let tests: Vec<TestResult> = self.tests.into_values().collect();
        run.gaps.extend(gaps_of(&tests));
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

/// "`a`, `b`: CAUSE", for the first few causes.
fn gaps_of(tests: &[TestResult]) -> Vec<String> {
    let mut names: indexmap::IndexMap<&str, Vec<String>> = indexmap::IndexMap::new();
    for test in tests {
        for problem in test
            .details
            .problems
            .iter()
            .filter(|problem| problem.is_gap)
        {
            names
                .entry(&problem.cause)
                .or_default()
                .push(format!("`{}`", text::one_line(&test.name, 80)));
        }
    }
    names
        .into_iter()
        .take(10)
        .map(|(cause, names)| format!("{}: {cause}", text::listing(names, 3)))
        .collect()
}

/// Holds the run's findings against the baseline, and gives each test the status that follows.
pub fn settle(report: &mut Report, baseline: Option<&Baseline>) {
    if let Some(baseline) = baseline {
        report
            .findings
            .iter_mut()
            .for_each(|finding| baseline.mark(finding));
        report.run.baseline = Some(baseline.path.clone());
    }
    let new = report
        .findings
        .iter()
        .filter(|finding| finding.disposition == Disposition::Unsuppressed);
    let new: HashMap<_, _> = new.map(|finding| (&finding.fingerprint, finding)).collect();
    for test in &mut report.tests {
        let own: Vec<String> = test
            .details
            .unsuppressed
            .iter()
            .filter_map(|share| Some(new.get(&share.fingerprint)?.headline()))
            .collect();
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

/// A test's status and its reason, from the headlines of the findings that fail it.
fn conclude(unsuppressed: &[String], details: &TestDetails, checked: bool) -> (Status, String) {
    let (status, reason) = match (unsuppressed, details.problems.first()) {
        ([only], _) => (Status::Failed, only.clone()),
        ([first, rest @ ..], _) => (Status::Failed, format!("{first}, and {} more", rest.len())),
        ([], Some(problem)) => match problem
            .cure
            .as_ref()
            .filter(|_| problem.status == Status::Unchecked)
        {
            Some(cure) => (
                problem.status,
                format!("{}. To cure: {cure}", problem.cause),
            ),
            None => (problem.status, problem.cause.clone()),
        },
        ([], None) if !details.unsuppressed.is_empty() => (
            Status::Passed,
            format!(
                "{} from the baseline",
                text::count(details.unsuppressed.len(), "known finding")
            ),
        ),
        ([], None) if !checked => (
            Status::Passed,
            "no unsuppressed finding, and no proof of a check".into(),
        ),
        ([], None) if details.rule_hits.is_empty() => (Status::Passed, "checked".into()),
        ([], None) => (
            Status::Passed,
            format!(
                "checked; {} hit",
                text::count(details.rule_hits.len(), "rule")
            ),
        ),
    };
    let flaky = details
        .broken_attempts
        .first()
        .filter(|_| status == Status::Passed);
    let reason = flaky.map_or_else(
        || reason.clone(),
        |attempt| format!("flaky: at first, {}; then {reason}", attempt.reason),
    );
    (status, text::one_line(&reason, MAX_REASON_CHARACTERS))
}

/// Gravest first, then as the suite meets them: the order does not depend on which test finished first.
fn in_order(mut findings: Vec<Finding>, tests: &[TestResult]) -> Vec<Finding> {
    let positions: HashMap<&str, usize> = tests
        .iter()
        .enumerate()
        .map(|(at, test)| (test.name.as_str(), at))
        .collect();
    let mut first_seen = HashMap::new();
    for (at, fingerprint) in tests.iter().flat_map(|test| &test.findings).enumerate() {
        first_seen.entry(fingerprint).or_insert(at);
    }
    findings.iter_mut().for_each(|finding| {
        finding
            .tests
            .sort_by_key(|name| positions.get(name.as_str()))
    });
    findings.sort_by_key(|finding| (finding.disposition, first_seen.get(&finding.fingerprint)));
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{Block, Fingerprint, Reporter};
    use crate::suppressions::Circumstances;

    #[test]
    fn past_the_limit_of_a_run_a_test_still_fails() {
        let verdict = |numbers: std::ops::Range<usize>| {
            let mut verdict = Verdict {
                checked: true,
                ..Verdict::default()
            };
            let finding = Finding::new(Block::new(Reporter::Asan, "SEGV", ""), None);
            let fingerprints = numbers.map(|number| Fingerprint::of_text("", &number.to_string()));
            fingerprints.for_each(|fingerprint| {
                verdict.findings.add(Finding {
                    fingerprint,
                    ..finding.clone()
                })
            });
            verdict
        };
        let mut assembly = Assembly::default();
        assembly.add(0, "fills", TestDetails::default(), verdict(0..MAX_PER_RUN));
        assembly.add(
            1,
            "late",
            TestDetails::default(),
            verdict(MAX_PER_RUN..MAX_PER_RUN + 5),
        );
        let report = assembly.finish(RunInfo::default(), &Catalog::new(Circumstances::now(None)));

        assert_eq!(
            (report.summary.failed, report.findings.len()),
            (2, MAX_PER_RUN + 1)
        );
        assert!(
            report.run.gaps[0].starts_with("`late`: the run has more than the limit"),
            "{:?}",
            report.run.gaps
        );
    }
}
