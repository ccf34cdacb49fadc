//! What each rule hid.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Report, RuleResult};
use crate::finding::{Finding, Fingerprint};
use crate::suppressions::RuleId;
use crate::text;

/// Leads from a rule to the findings of which it excused something, and back.
pub struct Excused<'a> {
    /// These are in the order of the report's rules.
    findings: Vec<Vec<&'a Finding>>,
    rules: HashMap<&'a Fingerprint, Vec<RuleId>>,
}

impl<'a> Excused<'a> {
    pub fn of(report: &'a Report) -> Self {
        let by_fingerprint = report.findings_by_fingerprint();
        let mut findings = Vec::new();
        let mut rules: HashMap<&Fingerprint, Vec<RuleId>> = HashMap::new();
        for (index, rule) in report.rules.iter().enumerate() {
            let mut of_rule = Vec::new();
            for fingerprint in &rule.findings {
                if let Some(&finding) = by_fingerprint.get(fingerprint) {
                    of_rule.push(finding);
                    rules.entry(fingerprint).or_default().push(RuleId(index));
                }
            }
            // The counts of a finding that is not suppressed are of what no rule excused.
            of_rule.sort_by_key(|finding| {
                Reverse((finding.is_suppressed(), finding.bytes, finding.occurrences))
            });
            findings.push(of_rule);
        }
        Self { findings, rules }
    }

    /// The largest come first.
    pub fn findings_of(&self, rule: RuleId) -> &[&'a Finding] {
        self.findings.get(rule.0).map_or(&[], Vec::as_slice)
    }

    pub fn rules_of(&self, finding: &Finding) -> &[RuleId] {
        let rules = self.rules.get(&finding.fingerprint);
        rules.map_or(&[], Vec::as_slice)
    }
}

/// One notice for each rule that excused leaks of the code under test by a frame of their callers.
pub fn notices_of_overreach(rules: &[RuleResult]) -> Vec<String> {
    let mut notices = Vec::new();
    for rule in rules.iter().filter(|rule| rule.bytes_beyond_owner > 0) {
        notices.push(format!(
            "`{}` ({}:{}) hid {} that the code under test allocated, as in a callback, and that \
             code was only called from what the rule names. To cure: put `#: match=owner` above \
             the rule, or move to the shipped rocprofiler/v3 set",
            text::one_line(&rule.rule, 120),
            rule.file,
            rule.line,
            text::count(rule.bytes_beyond_owner, "byte")
        ));
    }
    notices
}
