//! Chooses the findings that become results, and the tests that each result lists.

use std::collections::HashSet;

use super::FEW_TESTS;
use super::detail::{Detail, TestNames};
use super::result::Subject;
use crate::finding::{Disposition, Finding};
use crate::report::{Report, describe};

pub struct Choice<'a> {
    /// What each result is about, and its tests.
    pub results: Vec<(Subject<'a>, Vec<&'a str>)>,
    /// How many new and known findings there was no room for.
    pub left_out: usize,
}

/// What a rule excuses is never chosen: GitHub ignores `suppressions`, and would open an alert.
pub fn choose(report: &Report, detail: Detail) -> Choice<'_> {
    let mut new = describe::findings_with(report, Disposition::Unsuppressed);
    let mut known = describe::findings_with(report, Disposition::Known);
    let total = new.len() + known.len();
    let mut new_left_out = Vec::new();
    if new.len() > detail.results {
        put_first_of_each_test_first(&mut new);
        // One result is kept for telling of the others.
        new_left_out = new.split_off(detail.results - 1);
        known.clear();
    }
    known.truncate(detail.results - new.len());

    let mut names = Names {
        which: detail.test_names,
        listed: HashSet::new(),
    };
    let mut results = Vec::new();
    for &finding in new.iter().chain(&known) {
        results.push((Subject::Finding(finding), names.of(finding)));
    }
    if !new_left_out.is_empty() {
        let count = new_left_out.len();
        results.push((Subject::LeftOut { count }, names.unlisted(&new_left_out)));
    }
    Choice {
        results,
        left_out: total - new.len() - known.len(),
    }
}

/// Orders the findings so that a cut leaves as many tests as it can with a finding to fail by.
fn put_first_of_each_test_first(findings: &mut Vec<&Finding>) {
    let mut tests = HashSet::new();
    let mut firsts = Vec::new();
    let mut others = Vec::new();
    for &finding in findings.iter() {
        let count_before = tests.len();
        tests.extend(&finding.tests);
        if tests.len() > count_before {
            firsts.push(finding);
        } else {
            others.push(finding);
        }
    }
    firsts.append(&mut others);
    *findings = firsts;
}

/// The tests that the results so far have listed.
struct Names<'a> {
    which: TestNames,
    listed: HashSet<&'a str>,
}

impl<'a> Names<'a> {
    fn of(&mut self, finding: &'a Finding) -> Vec<&'a str> {
        let mut names = Vec::new();
        for (position, name) in finding.tests.iter().enumerate() {
            let is_first_mention = self.listed.insert(name);
            let is_listed = match self.which {
                TestNames::All => true,
                TestNames::EachOnce => position < FEW_TESTS || is_first_mention,
                TestNames::FirstFew => position < FEW_TESTS,
            };
            if is_listed {
                names.push(name.as_str());
            }
        }
        names
    }

    fn unlisted(&mut self, findings: &[&'a Finding]) -> Vec<&'a str> {
        let mut names = Vec::new();
        for name in findings.iter().flat_map(|finding| &finding.tests) {
            if self.listed.insert(name) {
                names.push(name.as_str());
            }
        }
        if self.which == TestNames::FirstFew {
            names.truncate(FEW_TESTS);
        }
        names
    }
}
