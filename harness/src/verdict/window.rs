//! What `window=shutdown` rules excused in one test.

use serde::{Deserialize, Serialize};

use super::{Case, RuleUse, Verdict};
use crate::evidence::Snapshot;
use crate::suppressions::{Rule, RuleId, RuleSet};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Window {
    pub objects: u64,
    pub bytes: u64,
    /// From the end of the first attach cycle to the end of the last. A process that lives on really loses these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_per_cycle: Option<u64>,
}

pub fn total(rules: &RuleSet, verdict: &Verdict) -> Option<Window> {
    let mut total = RuleUse::default();
    verdict
        .rule_uses
        .iter()
        .filter(|(id, _)| rules.get(**id).is_some_and(|rule| rule.annotations.window))
        .for_each(|(_, used)| total.add(*used));
    (total.hits > 0).then_some(Window {
        objects: total.hits,
        bytes: total.bytes,
        bytes_per_cycle: None,
    })
}

pub fn measure(case: &Case<'_>, verdict: &Verdict) -> Option<Window> {
    let bytes_per_cycle = match &*case.evidence.snapshots {
        [first, .., last] => window_bytes(last, case.rules)
            .saturating_sub(window_bytes(first, case.rules))
            .checked_div((last.cycle - first.cycle).into()),
        _ => None,
    };
    total(case.rules, verdict).map(|window| Window {
        bytes_per_cycle,
        ..window
    })
}

/// A run with rules has them in its table, and a second look among its leaks.
fn window_bytes(snapshot: &Snapshot, rules: &RuleSet) -> u64 {
    let is_window =
        |rule: Option<(RuleId, &Rule)>| rule.is_some_and(|(_, rule)| rule.annotations.window);
    let counted = snapshot
        .rule_rows
        .iter()
        .filter(|row| is_window(rules.leak_rule(&row.pattern)))
        .map(|row| row.bytes);
    let listed = snapshot
        .leaks
        .iter()
        .filter(|leak| is_window(rules.covering(&leak.block)))
        .map(|leak| leak.bytes());
    counted.chain(listed).fold(0, u64::saturating_add)
}
