//! What `window=shutdown` rules excused in one test.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Case, RuleUse};
use crate::evidence::Snapshot;
use crate::suppressions::{Rule, RuleId, RuleSet};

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
        let growth = window_bytes(last, case.rules).saturating_sub(window_bytes(first, case.rules));
        window.bytes_per_cycle = growth.checked_div(last.cycle.saturating_sub(first.cycle).into());
    }
    Some(window)
}

/// A run with rules has the window's bytes in its table, and a second look among its leaks.
fn window_bytes(snapshot: &Snapshot, rules: &RuleSet) -> u64 {
    let mut bytes: u64 = 0;
    for row in &snapshot.rule_rows {
        if is_of_window(rules.leak_rule(&row.pattern)) {
            bytes = bytes.saturating_add(row.bytes);
        }
    }
    for leak in snapshot.leaks.iter() {
        if is_of_window(rules.covering(&leak.block)) {
            bytes = bytes.saturating_add(leak.bytes());
        }
    }
    bytes
}

fn is_of_window(found: Option<(RuleId, &Rule)>) -> bool {
    found.is_some_and(|(_, rule)| rule.annotations.window)
}
