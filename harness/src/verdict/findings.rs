//! Turns sightings into findings, and counts what each rule excused.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::budgets::{self, Account, Charges};
use super::{Case, blindness, growth};
use crate::finding::{Finding, Findings, Fingerprint, Reporter, Share, Sighting};
use crate::leaks::{Basis, Excusal};
use crate::parse::RuleRow;
use crate::sanitizer::Sanitizer;
use crate::suppressions::{Rule, RuleId, RuleSet};

/// The leak rules that every runtime has built in, for the loader's own blocks.
pub const RUNTIMES_OWN_RULES: [&str; 2] = ["*tls_get_addr*", "*dlerror*"];

/// How much one rule excused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleUse {
    /// Leaked objects for a leak rule, and reports for any other.
    pub hits: u64,
    pub bytes: u64,
    /// The part of `bytes` that the rule matched only by a frame beyond the code under test.
    #[serde(default)]
    pub bytes_beyond_owner: u64,
}

impl RuleUse {
    pub fn of_reports(count: u64) -> Self {
        Self {
            hits: count,
            ..Self::default()
        }
    }

    /// What a rule is charged for a leak. As under a runtime, that is nothing for one that its blocks
    /// only hold.
    pub fn of_leak(excusal: Excusal, share: Share) -> Self {
        if excusal.basis == Basis::Held {
            return Self::default();
        }
        let is_beyond_owner = excusal.basis == Basis::BeyondOwner;
        Self {
            hits: share.objects,
            bytes: share.bytes,
            bytes_beyond_owner: if is_beyond_owner { share.bytes } else { 0 },
        }
    }

    pub fn of_row(row: &RuleRow) -> Self {
        Self {
            hits: row.objects,
            bytes: row.bytes,
            bytes_beyond_owner: 0,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.hits = self.hits.saturating_add(other.hits);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.bytes_beyond_owner = self
            .bytes_beyond_owner
            .saturating_add(other.bytes_beyond_owner);
    }
}

/// The findings of one test, and what its rules excused.
#[derive(Default)]
pub struct Tally {
    pub findings: Findings,
    pub rule_uses: BTreeMap<RuleId, RuleUse>,
    pub rule_findings: BTreeMap<RuleId, BTreeSet<Fingerprint>>,
    pub built_in_rule_hits: BTreeSet<String>,
}

impl Tally {
    /// Records that `rule` excused some occurrence of a finding.
    pub fn note_excused(&mut self, rule: RuleId, fingerprint: Fingerprint) {
        self.rule_findings
            .entry(rule)
            .or_default()
            .insert(fingerprint);
    }

    /// Adds the charges to their rules' counts, and a finding for each budget that they break.
    pub fn settle(&mut self, rules: &RuleSet, charges: &Charges) {
        for (account, used) in charges {
            self.rule_uses.entry(account.rule).or_default().add(*used);
        }
        for finding in budgets::overruns(rules, charges) {
            self.findings.add(finding);
        }
    }

    /// Counts a row of TSan's table of used rules. Returns false if it is for none of `rules`.
    pub fn count_race_rule(&mut self, rules: &RuleSet, row: &RuleRow) -> bool {
        let Some((id, _)) = rules
            .candidates(&row.pattern)
            .find(|(_, rule)| rule.to_string() == row.pattern)
        else {
            return false;
        };
        self.rule_uses
            .entry(id)
            .or_default()
            .add(RuleUse::of_row(row));
        true
    }
}

pub fn gather(case: &Case<'_>) -> Tally {
    let mut tally = Tally::default();
    for id in counted_rules(case) {
        tally.rule_uses.insert(id, RuleUse::default());
    }

    let mut charges = Charges::new();
    add_sightings(case, &mut tally, &mut charges);
    add_excused_leaks(case, &mut tally, &mut charges);
    add_runtimes_leak_rows(case, &mut tally, &mut charges);
    growth::add_findings(case, &mut tally, &mut charges);
    tally.settle(case.rules, &charges);

    for row in &case.evidence.race_rule_rows {
        if !tally.count_race_rule(case.rules, row) {
            tally.built_in_rule_hits.insert(row.pattern.clone());
        }
    }
    tally
}

fn add_sightings(case: &Case<'_>, tally: &mut Tally, charges: &mut Charges) {
    for sighting in case.evidence.sightings.iter() {
        let excusing = excusing_rule(case, sighting);
        let finding = Finding::of_sighting(sighting, excusing.map(|(_, rule)| rule.excuse()))
            .in_cases(case.evidence.cases.case_of(&sighting.block));
        if let Some((rule, _)) = excusing {
            tally.note_excused(rule, finding.fingerprint.clone());
            for (&pid, share) in &sighting.shares {
                let used = charges.entry(Account { rule, pid }).or_default();
                used.add(RuleUse::of_reports(share.blocks));
            }
        }
        tally.findings.add(finding);
    }
}

fn add_excused_leaks(case: &Case<'_>, tally: &mut Tally, charges: &mut Charges) {
    let excused = &case.evidence.excused;
    for (excusal, sighting) in excused.listed() {
        let excuse = case.rules.get(excusal.rule).map(Rule::excuse);
        let mut finding = Finding::of_sighting(sighting, excuse);
        if excusal.basis == Basis::Held {
            finding
                .details
                .push("a block that the rule excuses holds it".into());
        }
        tally.note_excused(excusal.rule, finding.fingerprint.clone());
        tally.findings.add(finding);
    }
    for (excusal, pid, share) in excused.shares() {
        let used = charges
            .entry(Account {
                rule: excusal.rule,
                pid,
            })
            .or_default();
        used.add(RuleUse::of_leak(excusal, share));
    }
}

/// Counts what the runtimes excused themselves, by rules that were compiled in or handed to them.
fn add_runtimes_leak_rows(case: &Case<'_>, tally: &mut Tally, charges: &mut Charges) {
    for image in &case.evidence.images {
        let taker = blindness::row_that_took_canary(image);
        for row in image
            .checks
            .rule_rows
            .iter()
            .filter(|&row| Some(row) != taker)
        {
            if let Some((rule, _)) = case.rules.leak_rule(&row.pattern) {
                let used = charges
                    .entry(Account {
                        rule,
                        pid: Some(image.pid),
                    })
                    .or_default();
                used.add(RuleUse::of_row(row));
            } else if !RUNTIMES_OWN_RULES.contains(&row.pattern.as_str()) {
                tally
                    .built_in_rule_hits
                    .insert(format!("leak:{}", row.pattern));
            }
        }
    }
}

/// The rules whose hits were counted. Only for those does silence mean zero.
fn counted_rules(case: &Case<'_>) -> Vec<RuleId> {
    let mut counting = BTreeSet::new();
    let mut has_ubsan = false;
    for image in &case.evidence.images {
        has_ubsan |= image.is_instrumented_for(Sanitizer::Ubsan);
        if image.has_runtime(Sanitizer::Tsan) && image.ended {
            counting.insert(Sanitizer::Tsan);
        } else if image.checks.scanned {
            counting.insert(Sanitizer::Lsan);
        }
    }
    let mut counted = Vec::new();
    for (id, rule) in case.rules.iter() {
        let by_runtime =
            counting.contains(&rule.rule_type.sanitizer()) && rule.is_matched_by_harness();
        if by_runtime || (has_ubsan && case.rules.holds_back(rule)) {
            counted.push(id);
        }
    }
    counted
}

/// The rule that excuses an error which a runtime printed. `leaks` has decided on the leaks.
///
/// The runtimes apply their rules before they print, so what they print stands. The exceptions are
/// UBSan, which ignores rules in a fatal build, a process that has lost our options, and one whose
/// runtime had no names to match.
pub fn excusing_rule<'a>(case: &Case<'a>, sighting: &Sighting) -> Option<(RuleId, &'a Rule)> {
    if sighting.block.obeys_leak_rules() {
        return None;
    }
    let mut pids = sighting.shares.keys();
    let evidence = case.evidence;
    let could_match =
        |pid| evidence.pids.contains(&pid) && !evidence.pids_without_names.contains(&pid);
    let has_applied_our_rules = pids.all(|pid| pid.is_some_and(could_match));
    if has_applied_our_rules && sighting.block.reporter != Reporter::Ubsan {
        return None;
    }
    case.rules.covering(&sighting.block)
}
