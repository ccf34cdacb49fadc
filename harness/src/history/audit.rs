//! How much each rule was used, over one run or many.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::Serialize;

use crate::coverage::{Profile, readable_names};
use crate::report::rule_keys::{RuleKey, rule_keys, sum};
use crate::report::{Report, RuleResult};
use crate::suppressions::{Inactive, Pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Used,
    /// It was counted, and never hit.
    Unused,
    /// No runtime told.
    Unknown,
    Expired,
    /// No run had a ROCm in its range.
    OtherRocm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// It ran and needed no rule, so the rule can go.
    Ran,
    NeverRan,
}

#[derive(Debug, Serialize)]
pub struct AuditedRule {
    pub rule: String,
    pub file: String,
    pub line: usize,
    pub window: bool,
    pub state: State,
    pub hits: Option<u64>,
    pub bytes: Option<u64>,
    pub tests: BTreeSet<String>,
    /// For an unused rule that names a function in the runs' profiles.
    pub code: Option<Code>,
    /// The runs that had the rule.
    pub runs: usize,
}

#[derive(Default)]
pub struct Audit {
    rules: IndexMap<RuleKey, AuditedRule>,
    pub runs: usize,
    /// Tests that were skipped or proved nothing, and might have used a rule.
    pub silent_tests: usize,
}

impl Audit {
    pub fn add(&mut self, report: &Report, today: Date) {
        self.runs += 1;
        self.silent_tests += if report.run.from_saved_logs {
            0
        } else {
            report.summary.tests - report.summary.checked.min(report.summary.tests)
        };
        let add_rule = |(key, rule): (RuleKey, &RuleResult)| {
            let entry = self.rules.entry(key);
            let position = entry.index();
            entry
                .or_insert_with(|| AuditedRule::unseen(rule))
                .add(rule, today);
            position
        };
        let positions: Vec<usize> = rule_keys(&report.rules)
            .into_iter()
            .zip(&report.rules)
            .map(add_rule)
            .collect();
        for test in &report.tests {
            for &position in test
                .details
                .rule_hits
                .iter()
                .filter_map(|hit| positions.get(hit.rule.0))
            {
                self.rules[position].tests.insert(test.name.clone());
            }
        }
    }

    /// A rule can go only if every function that it names ran.
    pub fn explain_unused(&mut self, profile: &Profile) {
        let functions: Vec<_> = profile
            .functions()
            .map(|(name, executed)| (readable_names(name), executed))
            .collect();
        for rule in self
            .rules
            .values_mut()
            .filter(|rule| rule.state == State::Unused)
        {
            let pattern =
                Pattern::new(rule.rule.split_once(':').map_or("", |(_, pattern)| pattern));
            let named = functions
                .iter()
                .filter(|(names, _)| names.iter().any(|name| pattern.matches(name)));
            rule.code = named
                .map(|(_, executed)| *executed)
                .min()
                .map(|all_ran| if all_ran { Code::Ran } else { Code::NeverRan });
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = &AuditedRule> + Clone {
        self.rules.values()
    }
}

impl AuditedRule {
    fn unseen(rule: &RuleResult) -> Self {
        let (file, tests) = (rule.file.clone(), BTreeSet::new());
        Self {
            rule: rule.rule.clone(),
            file,
            line: rule.line,
            window: rule.window,
            state: State::OtherRocm,
            hits: None,
            bytes: None,
            tests,
            code: None,
            runs: 0,
        }
    }

    fn add(&mut self, rule: &RuleResult, today: Date) {
        (self.hits, self.bytes, self.runs) = (
            sum(self.hits, rule.hits),
            sum(self.bytes, rule.bytes),
            self.runs + 1,
        );
        let has_expired = rule.inactive == Some(Inactive::Expired)
            || rule
                .until
                .as_ref()
                .and_then(|until| until.parse::<Date>().ok())
                .is_some_and(|until| until < today);
        self.state = match self.hits {
            _ if has_expired => State::Expired,
            Some(1..) => State::Used,
            Some(0) => State::Unused,
            None if rule.inactive.is_some() => self.state,
            None => State::Unknown,
        };
    }
}
