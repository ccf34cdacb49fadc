//! How far a suite's YAML may nest, and how much its aliases may multiply it.

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Options};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 16_000_000;

/// The allowance grows with the file: a large suite may use an anchor in every test, and a small bomb is stopped early.
pub fn options(file_bytes: usize) -> Options {
    let nodes = (250_000 + 4 * file_bytes).min(MAX_NODES);
    // A list or map is two events, and a key that a merge overrides is replayed without becoming a node.
    let events = 4 * nodes;
    let mut options = Options::default();
    options.with_snippet = false;
    options.alias_limits.max_total_replayed_events = events;
    if let Some(budget) = &mut options.budget {
        budget.enforce_alias_anchor_ratio = false;
        budget.max_depth = MAX_DEPTH;
        (
            budget.max_nodes,
            budget.max_aliases,
            budget.max_anchors,
            budget.max_merge_keys,
        ) = (nodes, nodes, nodes, nodes);
        (budget.max_events, budget.max_recorded_anchor_events) = (events, events);
        budget.max_total_scalar_bytes = (64 << 20) + 64 * file_bytes;
    }
    options
}

/// The message, if `error` is about a limit.
pub fn breach(error: &Error) -> Option<String> {
    match error {
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        }
        | Error::AliasReplayStackDepthExceeded { .. } => Some(format!(
            "this is nested deeper than the limit of {MAX_DEPTH} levels"
        )),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            Some("with its aliases written out, this suite is larger than the limit".into())
        }
        _ => None,
    }
}
