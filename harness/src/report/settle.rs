//! The last step of every report: it holds the findings against the baseline, asks each test's
//! verdict for its status, and puts things in order.

use std::collections::{HashMap, HashSet};

use super::excused::notices_of_overreach;
use super::{Baseline, Report, Summary, TestResult, describe, fixed};
use crate::finding::{Disposition, Finding, Fingerprint};
use crate::text;
use crate::verdict::Status;

const MAX_REASON_CHARACTERS: usize = 500;

pub fn settle(report: &mut Report, baseline: Option<&Baseline>) {
    if let Some(baseline) = baseline {
        let largest_shares = largest_shares(&report.tests);
        for finding in &mut report.findings {
            let largest_share = largest_shares
                .get(&finding.fingerprint)
                .copied()
                .unwrap_or(0);
            baseline.mark(finding, largest_share);
        }
        report.run.baseline = Some(baseline.path.clone());
    }
    decide_statuses(report, baseline.is_some());
    put_in_order(&mut report.findings, &report.tests);
    report.summary = Summary::of(&report.tests);
    let notices = notices_of_overreach(&report.rules);
    report.run.notices.extend(notices);
    if let Some(baseline) = baseline {
        fixed::list(baseline, report);
    }
}

/// For each finding, the most occurrences that any one test had of it.
pub fn largest_shares(tests: &[TestResult]) -> HashMap<Fingerprint, u64> {
    let mut largest: HashMap<Fingerprint, u64> = HashMap::new();
    for share in tests.iter().flat_map(|test| &test.unsuppressed) {
        let known = largest.entry(share.fingerprint.clone()).or_default();
        *known = share.occurrences.max(*known);
    }
    largest
}

fn decide_statuses(report: &mut Report, has_baseline: bool) {
    let mut new_findings = HashMap::new();
    for finding in &report.findings {
        if finding.disposition == Disposition::Unsuppressed {
            new_findings.insert(
                &finding.fingerprint,
                (finding.headline(), spared_tests(finding)),
            );
        }
    }
    for test in &mut report.tests {
        let mut headlines = Vec::new();
        for share in &test.unsuppressed {
            if let Some((headline, spared)) = new_findings.get(&share.fingerprint)
                && !spared.contains(test.name.as_str())
            {
                headlines.push(describe::with_cases(headline, &share.cases));
            }
        }
        let has_failed_before = test.status == Status::Failed;
        test.status = test.verdict.status(!headlines.is_empty());
        // A failure that stands keeps the wording of the test's own occurrence.
        let keeps_reason = has_failed_before && test.status == Status::Failed && !has_baseline;
        if !keeps_reason {
            test.reason = explain(test, &headlines);
        }
    }
}

/// The tests that met only known variants of a finding, and so do not fail by it.
fn spared_tests(finding: &Finding) -> HashSet<&str> {
    let mut spared = HashSet::new();
    for variant in finding.variants.iter().filter(|variant| variant.is_known) {
        spared.extend(variant.tests.iter().map(String::as_str));
    }
    for variant in finding.variants.iter().filter(|variant| !variant.is_known) {
        for test in &variant.tests {
            spared.remove(test.as_str());
        }
    }
    spared
}

/// Words a test's status. `headlines` are those of the findings that fail it.
pub fn explain(test: &TestResult, headlines: &[String]) -> String {
    let mut reason = match (headlines, test.verdict.problems()) {
        ([only], _) => only.clone(),
        ([first, others @ ..], _) => format!("{first}, and {} more", others.len()),
        ([], [problem, ..]) => match &problem.cure {
            Some(cure) if problem.status == Status::Unchecked => {
                format!("{}. To cure: {cure}", problem.cause)
            }
            _ => problem.cause.clone(),
        },
        ([], []) => explain_pass(test),
    };
    if test.is_flaky() {
        reason = format!(
            "flaky: at first, {}; then {reason}",
            test.details.broken_attempts[0].reason
        );
    }
    text::one_line(&reason, MAX_REASON_CHARACTERS)
}

fn explain_pass(test: &TestResult) -> String {
    if !test.expected_findings.is_empty() {
        let headlines = test.expected_findings.iter().map(Finding::headline);
        format!(
            "checked; found the expected {}",
            text::listing(headlines, 2)
        )
    } else if !test.unsuppressed.is_empty() {
        format!(
            "{} from the baseline",
            text::count(test.unsuppressed.len(), "known finding")
        )
    } else if !test.checked {
        "no unsuppressed finding, and no proof of a check".into()
    } else if test.rule_hits.is_empty() {
        "checked".into()
    } else {
        format!("checked; {} hit", text::count(test.rule_hits.len(), "rule"))
    }
}

/// Sorts the gravest findings first, and then as the suite meets them, so that the order does not
/// depend on which test finished first. A finding's tests that fail by it come before the others.
fn put_in_order(findings: &mut [Finding], tests: &[TestResult]) {
    let mut positions = HashMap::new();
    let mut first_seen = HashMap::new();
    for (position, test) in tests.iter().enumerate() {
        positions.insert(test.name.as_str(), position);
        for fingerprint in &test.findings {
            let rank = first_seen.len();
            first_seen.entry(fingerprint).or_insert(rank);
        }
    }
    for finding in findings.iter_mut() {
        let spared: HashSet<String> = spared_tests(finding)
            .into_iter()
            .map(String::from)
            .collect();
        finding.change_tests(|names| {
            names.sort_by_key(|name| (spared.contains(name), positions.get(name.as_str())));
        });
    }
    findings.sort_by_key(|finding| (finding.disposition, first_seen.get(&finding.fingerprint)));
}
