//! Adds up how much each rule was used, over one run or many, to show which rules can go.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use jiff::civil::Date;
use serde::Serialize;

use crate::coverage::{Profile, readable_names};
use crate::finding::{Finding, Fingerprint, Stack};
use crate::report::excused::Excused;
use crate::report::rule_keys::{RuleKey, rule_keys, sum};
use crate::report::{Report, RuleResult};
use crate::suppressions::{Inactive, Pattern, RuleId};

/// What the runs show about a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleState {
    /// The rule excused something.
    Used,
    /// The rule's hits were counted, and there were none.
    Unused,
    /// No runtime told how often the rule was hit.
    Unknown,
    /// The rule is past its `until` date.
    Expired,
    /// No run had a ROCm in the rule's range.
    OtherRocm,
}

/// What the profiles show about the functions that an unused rule names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CodeState {
    /// All of them ran and needed no rule, so the rule can go.
    Ran,
    /// At least one never ran, so the lack of hits shows nothing.
    NeverRan,
}

/// One rule over all the runs. `suppressions audit --json` prints these fields.
#[derive(Debug, Serialize)]
pub struct AuditedRule {
    pub rule: String,
    pub file: String,
    pub line: usize,
    pub window: bool,
    pub state: RuleState,
    /// This is `None` if no run counted the rule, as are the bytes.
    pub hits: Option<u64>,
    pub bytes: Option<u64>,
    /// The names of the tests in which the rule was hit.
    pub tests: BTreeSet<String>,
    /// Only an unused rule that names a function in the runs' profiles has this.
    pub code: Option<CodeState>,
    /// The number of runs that had the rule.
    pub runs: usize,
    /// The part of `bytes` that the rule matched only by a frame beyond the code under test.
    pub bytes_beyond_owner: u64,
    /// What the rule hid. The largest come first.
    pub findings: Vec<AuditedFinding>,
}

/// A finding of which a rule excused some occurrence, over all the runs.
#[derive(Debug, Serialize)]
pub struct AuditedFinding {
    pub fingerprint: Fingerprint,
    pub kind: String,
    pub headline: String,
    /// The counts are of the runs in which the finding was suppressed. Where rules share a finding,
    /// each has all of it.
    pub occurrences: u64,
    pub bytes: u64,
    pub objects: u64,
    /// True if some run also met it where no rule excused it.
    pub is_also_reported: bool,
    /// These are of an excused occurrence, if any run kept one.
    pub stacks: Vec<Stack>,
}

/// The use of rules in the runs that have been added so far.
#[derive(Default)]
pub struct Audit {
    rules: IndexMap<RuleKey, AuditedRule>,
    pub runs: usize,
    /// The number of tests that were skipped or proved nothing, and might have used a rule.
    pub silent_tests: usize,
}

impl Audit {
    /// Adds one run. `today` decides whether a rule has expired since.
    pub fn add(&mut self, report: &Report, today: Date) {
        self.runs += 1;
        // Saved logs never carry a proof, so its absence says nothing about them.
        if !report.run.from_saved_logs {
            self.silent_tests += report.summary.tests.saturating_sub(report.summary.checked);
        }
        // A test names a rule by its position in the report, which differs from that in the audit.
        let mut audit_indices = Vec::new();
        let excused = Excused::of(report);
        for (index, key) in rule_keys(&report.rules).into_iter().enumerate() {
            let rule = &report.rules[index];
            let entry = self.rules.entry(key);
            audit_indices.push(entry.index());
            let audited = entry.or_insert_with(|| AuditedRule::without_runs(rule));
            audited.add_run(rule, today);
            audited.add_findings(excused.findings_of(RuleId(index)));
        }
        for test in &report.tests {
            for hit in &test.rule_hits {
                if let Some(&index) = audit_indices.get(hit.rule.0) {
                    self.rules[index].tests.insert(test.name.clone());
                }
            }
        }
    }

    /// Notes for each unused rule whether the functions that it names ran.
    pub fn explain_unused(&mut self, profile: &Profile) {
        let ran: Vec<String> = profile.ran().flat_map(readable_names).collect();
        let never_ran: Vec<String> = profile.never_ran().flat_map(readable_names).collect();
        for audited in self.rules.values_mut() {
            if audited.state != RuleState::Unused {
                continue;
            }
            let pattern = audited.pattern();
            // A rule can go only if every function that it names ran.
            audited.code = if never_ran.iter().any(|name| pattern.matches(name)) {
                Some(CodeState::NeverRan)
            } else if ran.iter().any(|name| pattern.matches(name)) {
                Some(CodeState::Ran)
            } else {
                None
            };
        }
    }

    /// Returns the rules in the order in which they were first met.
    pub fn rules(&self) -> impl Iterator<Item = &AuditedRule> {
        self.rules.values()
    }
}

impl AuditedRule {
    fn without_runs(rule: &RuleResult) -> Self {
        Self {
            rule: rule.rule.clone(),
            file: rule.file.clone(),
            line: rule.line,
            window: rule.window,
            // This holds until a run applies the rule.
            state: RuleState::OtherRocm,
            hits: None,
            bytes: None,
            tests: BTreeSet::new(),
            code: None,
            runs: 0,
            bytes_beyond_owner: 0,
            findings: Vec::new(),
        }
    }

    /// Adds the rule's findings in one run.
    fn add_findings(&mut self, findings: &[&Finding]) {
        let mut positions = HashMap::new();
        for (position, known) in self.findings.iter().enumerate() {
            positions.insert(known.fingerprint.clone(), position);
        }
        for finding in findings {
            match positions.get(&finding.fingerprint) {
                Some(&position) => self.findings[position].add_run(finding),
                None => self.findings.push(AuditedFinding::of(finding)),
            }
        }
        self.findings
            .sort_by_key(|finding| Reverse((finding.bytes, finding.occurrences)));
    }

    fn add_run(&mut self, rule: &RuleResult, today: Date) {
        self.runs += 1;
        self.hits = sum(self.hits, rule.hits);
        self.bytes = sum(self.bytes, rule.bytes);
        self.bytes_beyond_owner = self
            .bytes_beyond_owner
            .saturating_add(rule.bytes_beyond_owner);
        if has_expired(rule, today) {
            self.state = RuleState::Expired;
            return;
        }
        match self.hits {
            Some(0) => self.state = RuleState::Unused,
            Some(_) => self.state = RuleState::Used,
            None if rule.inactive.is_none() => self.state = RuleState::Unknown,
            // A run that did not apply the rule tells nothing new about it.
            None => {}
        }
    }

    /// The part of the rule after its type.
    fn pattern(&self) -> Pattern {
        let (_rule_type, pattern) = self.rule.split_once(':').unwrap_or_default();
        Pattern::new(pattern)
    }
}

impl AuditedFinding {
    fn of(finding: &Finding) -> Self {
        let mut audited = Self {
            fingerprint: finding.fingerprint.clone(),
            kind: finding.kind.clone(),
            headline: finding.headline(),
            occurrences: 0,
            bytes: 0,
            objects: 0,
            is_also_reported: false,
            stacks: finding.stacks.clone(),
        };
        audited.add_run(finding);
        audited
    }

    fn add_run(&mut self, finding: &Finding) {
        // Such a finding consists of the occurrences that no rule excused.
        if !finding.is_suppressed() {
            self.is_also_reported = true;
            return;
        }
        if self.is_also_reported && self.occurrences == 0 {
            self.headline = finding.headline();
            self.stacks.clone_from(&finding.stacks);
        }
        self.occurrences = self.occurrences.saturating_add(finding.occurrences);
        self.bytes = self.bytes.saturating_add(finding.bytes);
        self.objects = self.objects.saturating_add(finding.objects);
    }
}

/// True if the rule had expired at the time of its run, or has since.
fn has_expired(rule: &RuleResult, today: Date) -> bool {
    if rule.inactive == Some(Inactive::Expired) {
        return true;
    }
    let Some(until) = &rule.until else {
        return false;
    };
    until.parse::<Date>().is_ok_and(|last_day| last_day < today)
}
