//! Recognizes a rule in the reports of different runs, whose folders and lines differ.

use std::collections::HashMap;

use super::RuleResult;
use crate::text;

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
    pub(super) fn add_use(&mut self, hits: Option<u64>, bytes: Option<u64>) {
        self.hits = sum(self.hits, hits);
        self.bytes = sum(self.bytes, bytes);
    }
}
