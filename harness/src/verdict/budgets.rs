//! `max-bytes` and `max-objects`: going over one, in any one process, is a finding.

use std::collections::BTreeMap;

use super::RuleUse;
use crate::finding::{Block, Finding, Fingerprint, Reporter};
use crate::suppressions::{Rule, RuleId, RuleSet};

pub const OVER_BUDGET: &str = "leak-over-budget";

/// What each rule excused in each process.
pub type Charges = BTreeMap<(RuleId, Option<u32>), RuleUse>;

pub fn overruns(rules: &RuleSet, charges: &Charges) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (&(charged, _), used) in charges {
        let pattern = rules.get(charged).map(|rule| &rule.pattern);
        // The runtime credits the first of two equal rules, but the budget of either holds.
        findings.extend(
            rules
                .leak_rules()
                .filter(|(_, rule)| Some(&rule.pattern) == pattern)
                .find_map(|(_, rule)| overrun(rule, *used)),
        );
    }
    findings
}

fn overrun(rule: &Rule, used: RuleUse) -> Option<Finding> {
    let budgets = [
        ("max-bytes", rule.annotations.max_bytes, used.bytes, "bytes"),
        (
            "max-objects",
            rule.annotations.max_objects,
            used.hits,
            "objects",
        ),
    ];
    let (key, limit, amount, unit) =
        budgets.into_iter().find_map(|(key, limit, amount, unit)| {
            Some((key, limit.filter(|&limit| amount > limit)?, amount, unit))
        })?;
    let message = format!(
        "{} excused {amount} {unit} in one process, over its budget {key}={limit}",
        rule.cited()
    );
    let block = Block {
        bytes: used.bytes,
        objects: used.hits,
        ..Block::new(Reporter::Lsan, OVER_BUDGET, message)
    };
    Some(Finding {
        fingerprint: Fingerprint::of_text(OVER_BUDGET, &rule.to_string()),
        ..Finding::new(block, None)
    })
}
