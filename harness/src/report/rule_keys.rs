//! Recognizes a rule in the reports of different runs.

use std::collections::HashMap;

use super::RuleResult;
use crate::text;

/// File name, text, and which of that text in the file it is: folders and lines differ between runs.
pub type RuleKey = (String, String, usize);

pub fn rule_keys(rules: &[RuleResult]) -> Vec<RuleKey> {
    let mut seen: HashMap<_, usize> = HashMap::new();
    let keys = rules.iter().map(|rule| {
        let name = text::base_name(&rule.file);
        (
            name.to_owned(),
            rule.rule.clone(),
            *seen
                .entry((name, &rule.rule))
                .and_modify(|repeat| *repeat += 1)
                .or_default(),
        )
    });
    keys.collect()
}

/// Unknown only if both are.
pub fn sum(total: Option<u64>, more: Option<u64>) -> Option<u64> {
    more.map(|more| more.saturating_add(total.unwrap_or(0)))
        .or(total)
}
