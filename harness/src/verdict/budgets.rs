//! `max-bytes` and `max-objects`. Going over one, in any one process, is a finding.

use std::collections::BTreeMap;

use super::RuleUse;
use crate::finding::{Block, Finding, Fingerprint, Reporter};
use crate::suppressions::{Rule, RuleId, RuleSet};

const OVER_BUDGET: &str = "leak-over-budget";

/// One rule in one process. The reports that name no process share an account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub rule: RuleId,
    pub pid: Option<u32>,
}

/// What each rule excused in each process.
pub type Charges = BTreeMap<Account, RuleUse>;

pub fn overruns(rules: &RuleSet, charges: &Charges) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (account, &used) in charges {
        let Some(charged) = rules.get(account.rule) else {
            continue;
        };
        // The runtime credits the first of two equal rules, but the budget of either holds.
        let mut equal_rules = rules.leak_rules_with(charged.pattern.as_str());
        if let Some(finding) = equal_rules.find_map(|(_, rule)| overrun(rule, used)) {
            findings.push(finding);
        }
    }
    findings
}

fn overrun(rule: &Rule, used: RuleUse) -> Option<Finding> {
    let excess = if let Some(limit) = rule.annotations.max_bytes
        && used.bytes > limit
    {
        format!(
            "{} bytes in one process, over its budget max-bytes={limit}",
            used.bytes
        )
    } else if let Some(limit) = rule.annotations.max_objects
        && used.hits > limit
    {
        format!(
            "{} objects in one process, over its budget max-objects={limit}",
            used.hits
        )
    } else {
        return None;
    };
    let mut block = Block::new(
        Reporter::Lsan,
        OVER_BUDGET,
        format!("{} excused {excess}", rule.cited()),
    );
    block.bytes = used.bytes;
    block.objects = used.hits;
    Some(Finding {
        fingerprint: Fingerprint::of_text(OVER_BUDGET, &rule.to_string()),
        ..Finding::new(block, None)
    })
}
