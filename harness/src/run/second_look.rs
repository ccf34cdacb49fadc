//! Runs a test once more, with the slow unwinder, if a leak's stack was cut off.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::attempt::{Attempt, Finished, Purpose};
use crate::binary;
use crate::finding::{Block, Frame};
use crate::process::Slot;
use crate::verdict::is_ours;
use crate::verdict::second_look::{cut_off, resolve};

/// Returns a notice if it ran.
pub fn take(attempt: &Attempt<'_>, slot: &mut Slot<'_>, first: &mut Finished) -> Option<String> {
    let outcome = &first.evidence.outcome;
    if !first.wants_second_look
        || outcome.interrupted
        || outcome.timed_out.is_some()
        || outcome.failure.is_some()
    {
        return None;
    }
    let leaks = || {
        first
            .evidence
            .sightings
            .iter()
            .filter(|sighting| !is_ours(sighting))
            .map(|sighting| &sighting.block)
            .filter(|block| block.is_leak())
    };
    let with_frame_pointer = frame_pointers(leaks().flat_map(Block::frames));
    let has_frame_pointer = |frame: &Frame| {
        with_frame_pointer
            .get(&frame.module)
            .is_some_and(|offsets| offsets.contains(&frame.offset))
    };
    let host = attempt
        .test()
        .host
        .as_ref()
        .and(first.choice.subject.as_ref())
        .map(|path| path.to_string_lossy().into_owned());
    let site = |block: &Block| {
        cut_off(block.frames(), host.as_deref(), has_frame_pointer).filter(|_| block.is_leak())
    };
    leaks().find_map(site)?;

    let again = Attempt {
        folder: attempt.folder.join("second-look"),
        purpose: Purpose::SecondLook,
        ..*attempt
    };
    let second = again.run(slot, Some(first.choice.clone())).ok()?.evidence;
    resolve(
        &mut first.evidence,
        &second,
        attempt.context.rules.of_test(attempt.position),
        site,
    );
    if !second.snapshots.is_empty() {
        first.evidence.snapshots = second.snapshots;
    }
    Some(
        "ran twice: a leak's stack was cut off, so it got a second look with the slow unwinder"
            .into(),
    )
}

/// For each module, the call sites in functions that keep a frame pointer.
fn frame_pointers<'a>(frames: impl Iterator<Item = &'a Frame>) -> HashMap<String, HashSet<u64>> {
    let mut sites: HashMap<&str, HashSet<u64>> = HashMap::new();
    frames.for_each(|frame| _ = sites.entry(&frame.module).or_default().insert(frame.offset));
    sites
        .into_iter()
        .filter_map(|(module, offsets)| {
            Some((
                module.to_owned(),
                binary::with_frame_pointer(Path::new(module), &offsets)?,
            ))
        })
        .collect()
}
