//! What `window=shutdown` rules excused in one test.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Case, RuleUse};
use crate::suppressions::{RuleId, RuleSet};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Window {
    pub objects: u64,
    pub bytes: u64,
    /// The growth from the end of the first attach cycle to the end of the last. A process that
    /// lives on really loses these bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_per_cycle: Option<u64>,
}

/// `None` if no rule of the window was hit.
pub fn total(rules: &RuleSet, rule_uses: &BTreeMap<RuleId, RuleUse>) -> Option<Window> {
    let mut total = RuleUse::default();
    for (&id, &used) in rule_uses {
        if used.hits > 0 && rules.get(id).is_some_and(|rule| rule.annotations.window) {
            total.add(used);
        }
    }
    if total.hits == 0 {
        return None;
    }
    Some(Window {
        objects: total.hits,
        bytes: total.bytes,
        bytes_per_cycle: None,
    })
}

/// The total, with its growth if the test took snapshots after several attach cycles.
pub fn measure(case: &Case<'_>, rule_uses: &BTreeMap<RuleId, RuleUse>) -> Option<Window> {
    let mut window = total(case.rules, rule_uses)?;
    if let [first, .., last] = case.evidence.snapshots.as_slice() {
        let growth = last.window_bytes.saturating_sub(first.window_bytes);
        window.bytes_per_cycle = growth.checked_div(last.cycle.saturating_sub(first.cycle).into());
    }
    Some(window)
}
