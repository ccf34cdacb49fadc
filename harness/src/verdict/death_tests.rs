//! Excuses the children that gtest's death tests kill on purpose.
//!
//! Such a child is a further process of a program that holds death tests, all of whose cases
//! passed. Only its signal is excused: whatever a check finds in it stands.

use std::collections::HashMap;
use std::ops::Range;

use crate::evidence::{Evidence, Image, Lineage};
use crate::finding::Block;
use crate::output::CaseCounts;
use crate::text;

/// The kinds of report that only say which signal came.
const SIGNALS: [&str; 6] = ["SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP"];

/// Lists the addresses of a file's functions that hold a death test.
pub type FindFunctions<'a> = &'a dyn Fn(&str) -> Vec<Range<u64>>;

/// A cheap test that spares most launches a look into their programs.
pub fn may_have_any(evidence: &Evidence) -> bool {
    !candidates(evidence).is_empty()
}

/// The indexes of the images that did not end in order, while an earlier one of their program did.
fn candidates(evidence: &Evidence) -> Vec<usize> {
    let mut found = Vec::new();
    let mut parents: Vec<&str> = Vec::new();
    for (index, image) in evidence.images.iter().enumerate() {
        let has_parent = parents.contains(&image.executable.as_str());
        if image.ended && !image.died {
            if !has_parent && image.lineage == Lineage::Started {
                parents.push(&image.executable);
            }
            continue;
        }
        let stragglers = &evidence.outcome.stragglers;
        let was_stopped = stragglers.iter().any(|process| process.pid == image.pid);
        let is_in_question = image.died || image.lineage == Lineage::Started;
        if has_parent && is_in_question && image.reached_main && !was_stopped {
            found.push(index);
        }
    }
    found
}

/// Takes the intended deaths out of the evidence, and returns a notice if there were any.
pub fn excuse(
    evidence: &mut Evidence,
    counts: CaseCounts,
    find: FindFunctions<'_>,
) -> Option<String> {
    let have_all_passed = counts.ran > 0 && counts.failed == 0 && counts.unfinished_runs == 0;
    if !have_all_passed || evidence.was_cut_short() {
        return None;
    }
    let mut functions = DeathTests {
        find,
        known: HashMap::new(),
    };
    let mut excused = 0;
    for index in candidates(evidence) {
        let image = &evidence.images[index];
        let pid = Some(image.pid);
        if image.died {
            let Some(last) = evidence
                .sightings
                .iter()
                .rfind(|sighting| sighting.shares.contains_key(&pid))
            else {
                continue;
            };
            if !functions.meant(&last.block) {
                continue;
            }
            let block = last.block.clone();
            for mut sighting in evidence.sightings.take_all() {
                if sighting.block == block {
                    sighting.shares.shift_remove(&pid);
                }
                if !sighting.shares.is_empty() {
                    evidence.sightings.insert(sighting);
                }
            }
        } else if !functions.are_in(image) {
            continue;
        }
        // In either of gtest's styles the child only repeats a part of its parent, and owes no proof.
        let image = &mut evidence.images[index];
        image.died = false;
        image.lineage = Lineage::Forked;
        excused += 1;
    }
    (excused > 0).then(|| {
        let deaths = text::count(excused, "death");
        format!("took {deaths} by a signal for the work of gtest's death tests, which passed")
    })
}

struct DeathTests<'a> {
    find: FindFunctions<'a>,
    known: HashMap<String, Vec<Range<u64>>>,
}

impl DeathTests<'_> {
    fn of(&mut self, path: &str) -> &[Range<u64>] {
        let find = self.find;
        self.known.entry(path.into()).or_insert_with(|| find(path))
    }

    fn are_in(&mut self, image: &Image) -> bool {
        !self.of(&image.executable).is_empty()
    }

    /// True if the report is of a signal that came beneath a function with a death test.
    fn meant(&mut self, report: &Block) -> bool {
        let is_signal = SIGNALS
            .iter()
            .any(|kind| report.kind.eq_ignore_ascii_case(kind));
        is_signal
            && report.frames().iter().any(|frame| {
                let functions = self.of(&frame.module);
                functions.iter().any(|range| range.contains(&frame.offset))
            })
    }
}
