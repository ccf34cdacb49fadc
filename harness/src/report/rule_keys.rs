//! Recognizes a rule in the reports of different runs, whose folders and lines differ.

use std::collections::HashMap;

use super::RuleResult;
use crate::text;
use crate::verdict::RuleUse;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RuleKey {
    file_name: String,
    rule: String,
    /// How many rules with the same text precede it in files of that name.
    repeat: usize,
}

pub fn rule_keys(rules: &[RuleResult]) -> Vec<RuleKey> {
    let mut times_seen: HashMap<(&str, &str), usize> = HashMap::new();
    let mut keys = Vec::new();
    for rule in rules {
        let file_name = text::base_name(&rule.file);
        let repeat = times_seen.entry((file_name, &rule.rule)).or_default();
        keys.push(RuleKey {
            file_name: file_name.into(),
            rule: rule.rule.clone(),
            repeat: *repeat,
        });
        *repeat += 1;
    }
    keys
}

/// Adds two counts. The sum is unknown only if both are.
pub fn sum(total: Option<u64>, more: Option<u64>) -> Option<u64> {
    match more {
        Some(more) => Some(more.saturating_add(total.unwrap_or(0))),
        None => total,
    }
}

impl RuleResult {
    pub(super) fn add_use(&mut self, used: RuleUse) {
        self.add_counts(Some(used.hits), Some(used.bytes), used.bytes_beyond_owner);
    }

    /// Adds what the same rule did in another run.
    pub(super) fn absorb(&mut self, other: Self) {
        self.add_counts(other.hits, other.bytes, other.bytes_beyond_owner);
        self.findings.extend(other.findings);
        self.inactive = self.inactive.and(other.inactive);
        self.match_owner &= other.match_owner;
    }

    fn add_counts(&mut self, hits: Option<u64>, bytes: Option<u64>, bytes_beyond_owner: u64) {
        self.hits = sum(self.hits, hits);
        self.bytes = sum(self.bytes, bytes);
        self.bytes_beyond_owner = self.bytes_beyond_owner.saturating_add(bytes_beyond_owner);
    }
}
