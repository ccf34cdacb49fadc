//! Why the growth of a test with `max_growth` is not known.

use super::row::{CauseInfo, unchecked};

/// A `cycle` is the first one after which the heap was not listed in full.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum GrowthCause {
    GrowthNeedsLeakCheck,
    HeapNotListed { cycle: u32 },
    HeapStayedLocked { cycle: u32 },
    HeapCopyFailed { cycle: u32 },
    HeapListLost { cycle: u32, error: String },
    HeapHasTooManyStacks { cycle: u32 },
    HeapListIsBlind { cycle: u32 },
    WindowRuleHidesGrowth { rule: String },
    LiveHandlesNotListed { cycle: u32 },
}

impl GrowthCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::GrowthNeedsLeakCheck => unchecked(
                "growth-needs-leak-check",
                "`max_growth` needs a runtime that can list the heap, and the test ran without \
                 a leak check",
                "run it under lsan or asan, as `requires: {sanitizer: [lsan, asan]}` demands, \
                 and leave its leak check on",
            ),
            Self::HeapNotListed { cycle } => unchecked(
                "heap-not-listed",
                format!("the heap was not listed after cycle {cycle}, so its growth is not known"),
                "see that the process lives through every cycle, has a runtime with a leak \
                 check, and is not a child that only forked",
            ),
            Self::HeapStayedLocked { cycle } => unchecked(
                "heap-stayed-locked",
                format!(
                    "after cycle {cycle}, some thread held a lock of the allocator or the loader \
                     each time that the process was copied to list its heap"
                ),
                "let the program's threads pause between their allocations and calls of `dlopen`",
            ),
            Self::HeapCopyFailed { cycle } => unchecked(
                "heap-copy-failed",
                format!(
                    "the copy of the process that was to list its heap after cycle {cycle} could \
                     not start, died, or took over two minutes"
                ),
                "see that the process may fork and use ptrace, and that no block from `malloc` \
                 is pinned or write-protected between two cycles",
            ),
            Self::HeapListLost { cycle, error } => unchecked(
                "heap-list-lost",
                format!("the list of the heap after cycle {cycle} is lost: {error}"),
                "give the output folder 200 bytes of space for each live block",
            ),
            Self::HeapHasTooManyStacks { cycle } => unchecked(
                "heap-has-too-many-stacks",
                format!("after cycle {cycle}, the heap had more stacks than 64 lists could hold"),
                "shorten the stacks with the option `malloc_context_size`",
            ),
            Self::HeapListIsBlind { cycle } => unchecked(
                "heap-list-is-blind",
                format!(
                    "after cycle {cycle}, the runtime could not be made to list blocks that are \
                     still reachable"
                ),
                "use the runtime of gcc 12 or clang 19, with its own `malloc`, and with no \
                 `__lsan_disable` in force",
            ),
            Self::WindowRuleHidesGrowth { rule } => unchecked(
                "window-rule-hides-growth",
                format!("the runtime applied {rule} itself, and so hid blocks that may grow"),
                "measure growth with a program that has no leak rules or leak checks of its own",
            ),
            Self::LiveHandlesNotListed { cycle } => unchecked(
                "live-handles-not-listed",
                format!("the live handles were not listed in full after cycle {cycle}"),
                "see that the output folder has space, or set `track_handles: false`",
            ),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    GrowthCause;
    growth_needs_leak_check: Unchecked, GrowthNeedsLeakCheck;
    heap_not_listed: Unchecked, HeapNotListed { cycle: 2 };
    heap_stayed_locked: Unchecked, HeapStayedLocked { cycle: 2 };
    heap_copy_failed: Unchecked, HeapCopyFailed { cycle: 2 };
    heap_list_lost: Unchecked, HeapListLost { cycle: 2, error: "ERROR".into() };
    heap_has_too_many_stacks: Unchecked, HeapHasTooManyStacks { cycle: 2 };
    heap_list_is_blind: Unchecked, HeapListIsBlind { cycle: 2 };
    window_rule_hides_growth: Unchecked, WindowRuleHidesGrowth { rule: "RULE".into() };
    live_handles_not_listed: Unchecked, LiveHandlesNotListed { cycle: 2 };
}
