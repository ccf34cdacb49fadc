//! Tells the leaks that harness brought about from the program's.
//!
//! The canary is a leak that the probe plants to show that the check can see one. It has a rule of
//! its own in last place, so it reaches a report only if something is wrong.

use crate::evidence::{Image, Sighting};
use crate::finding::Frame;
use crate::parse::RuleRow;
use crate::suppressions::{CANARY_BLOCKS, CANARY_BYTES, CANARY_PATTERN, Pattern};

/// True for the canary, and for the file name that an unloaded library's profile runtime kept.
pub fn is_ours(sighting: &Sighting) -> bool {
    let caller = sighting.block.frames().get(1);
    let is_profile_name = caller.is_some_and(|frame| frame.function == "parseAndSetFilename");
    is_canary(sighting) || (sighting.block.is_leak() && is_profile_name)
}

pub fn is_canary(sighting: &Sighting) -> bool {
    let block = &sighting.block;
    let is_planted = block.frames().iter().take(3).any(Frame::is_probe);
    block.is_leak() && block.bytes.is_multiple_of(CANARY_BYTES) && is_planted
}

/// The row of the runtime's table that took the canary: its own, or that of a blinding rule.
pub fn row_that_took_it(image: &Image) -> Option<&RuleRow> {
    if !image.checks.has_canary {
        return None;
    }
    let rows = &image.checks.rule_rows;
    if let Some(own) = rows.iter().find(|row| row.pattern == CANARY_PATTERN) {
        return Some(own);
    }
    let large_enough = rows.iter().filter(|row| row.bytes >= CANARY_BYTES);
    large_enough.max_by_key(|row| hides_allocator(image, row))
}

fn hides_allocator(image: &Image, row: &RuleRow) -> bool {
    let pattern = Pattern::new(row.pattern.as_str());
    let hides_runtime = image
        .runtime
        .as_ref()
        .is_some_and(|runtime| pattern.matches(&runtime.path));
    hides_runtime || pattern.matches("__interceptor_malloc")
}

/// The runtime's table of used rules, as it would be if no canary had been planted.
pub fn rows_without_it(image: &Image) -> Vec<RuleRow> {
    let taker = row_that_took_it(image);
    let mut rows = Vec::new();
    for row in &image.checks.rule_rows {
        let mut own = row.clone();
        if taker == Some(row) {
            let blocks = CANARY_BLOCKS.min(row.bytes / CANARY_BYTES).min(row.objects);
            own.objects -= blocks;
            own.bytes -= blocks * CANARY_BYTES;
        }
        if own.objects > 0 && own.pattern != CANARY_PATTERN {
            rows.push(own);
        }
    }
    rows
}
