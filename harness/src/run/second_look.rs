//! Finds the leaks whose stacks the fast unwinder cut off, by the unwind tables of their modules.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::launching::Finished;
use crate::binary;
use crate::evidence::Evidence;
use crate::finding::{Block, Frame};
use crate::suite::Test;
use crate::suppressions::RuleSet;
use crate::verdict::is_ours;
use crate::verdict::second_look::{self, Callers};

/// What tells the whole stacks of a launch from those that are cut off.
pub struct CutOffLeaks {
    /// For each module, the call sites in functions that keep a frame pointer.
    with_frame_pointer: HashMap<String, HashSet<u64>>,
    /// The tool host's executable, in a `tool:` test.
    host: Option<String>,
}

impl CutOffLeaks {
    /// Returns `None` unless the launch has such a leak, and may be repeated for it.
    pub fn find(test: &Test, first: &Finished) -> Option<Self> {
        if !first.plan.allows_second_look || first.evidence.was_cut_short() {
            return None;
        }
        let sightings = first.evidence.sightings.iter();
        let own_leaks = sightings.filter(|sighting| sighting.block.is_leak() && !is_ours(sighting));
        let leaks: Vec<&Block> = own_leaks.map(|sighting| &sighting.block).collect();
        let host = if test.host.is_some() {
            first.plan.subject()
        } else {
            None
        };
        let cut_off = Self {
            with_frame_pointer: sites_with_frame_pointer(&leaks),
            host: host.map(|path| path.to_string_lossy().into_owned()),
        };
        let is_any_cut_off = leaks
            .iter()
            .any(|leak| cut_off.trusted_part(leak).is_some());
        is_any_cut_off.then_some(cut_off)
    }

    /// Replaces each cut-off leak in `first` by what the `rerun` shows of it.
    pub fn resolve(&self, first: &mut Evidence, rerun: Evidence, rules: &RuleSet) {
        second_look::resolve(first, &rerun, rules, |block| self.trusted_part(block));
        if !rerun.snapshots.is_empty() {
            first.snapshots = rerun.snapshots;
        }
    }

    fn trusted_part(&self, block: &Block) -> Option<Callers> {
        if !block.is_leak() {
            return None;
        }
        second_look::trusted_part(block.frames(), self.host.as_deref(), |frame| {
            self.has_frame_pointer(frame)
        })
    }

    fn has_frame_pointer(&self, frame: &Frame) -> bool {
        self.with_frame_pointer
            .get(&frame.module)
            .is_some_and(|offsets| offsets.contains(&frame.offset))
    }
}

fn sites_with_frame_pointer(leaks: &[&Block]) -> HashMap<String, HashSet<u64>> {
    let mut sites: HashMap<&str, HashSet<u64>> = HashMap::new();
    for frame in leaks.iter().flat_map(|leak| leak.frames()) {
        sites.entry(&frame.module).or_default().insert(frame.offset);
    }
    let mut with_frame_pointer = HashMap::new();
    for (module, offsets) in sites {
        if let Some(found) = binary::with_frame_pointer(Path::new(module), &offsets) {
            with_frame_pointer.insert(module.to_owned(), found);
        }
    }
    with_frame_pointer
}
