//! The leaks that rules excuse, and on what grounds.

use std::collections::BTreeMap;

use crate::finding::{Block, MAX_PER_TEST, Share, Sighting, Sightings};
use crate::suppressions::RuleId;

/// A rule's claim to a leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Excusal {
    pub rule: RuleId,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// The rule matches a frame that its author can be taken to have meant.
    Frame,
    /// The code under test made the allocation, and the rule matches only what called that code.
    BeyondOwner,
    /// The rule matches the allocator's own frame, and so every leak of its family.
    Allocator,
    /// A block that the rule excuses points to this one.
    Held,
}

/// The excused leaks of one process, or of all those of a test.
#[derive(Clone, Debug, Default)]
pub struct Excused {
    listed: BTreeMap<Excusal, Sightings>,
    /// How many stacks are listed. Past `MAX_PER_TEST`, leaks are only counted.
    stacks: usize,
    unlisted: BTreeMap<(Excusal, Option<u32>), Share>,
}

impl Excused {
    pub fn add(&mut self, excusal: Excusal, sighting: Sighting) {
        if let Some(sightings) = self.place_for(excusal, &sighting.block) {
            sightings.insert(sighting);
            return;
        }
        for (pid, share) in sighting.shares {
            let sum = self.unlisted.entry((excusal, pid)).or_default();
            *sum = sum.plus(share);
        }
    }

    /// Adds the result of a check, which replaces what earlier ones said of the same process.
    pub fn update(&mut self, later: Self) {
        let mut overflow = Self {
            unlisted: later.unlisted,
            stacks: MAX_PER_TEST,
            ..Self::default()
        };
        for (excusal, mut sightings) in later.listed {
            for sighting in sightings.take_all() {
                match self.place_for(excusal, &sighting.block) {
                    Some(sightings) => sightings.update(sighting),
                    None => overflow.add(excusal, sighting),
                }
            }
        }
        self.unlisted.extend(overflow.unlisted);
    }

    /// Returns `None` if the block's stack is new, and no more can be listed.
    fn place_for(&mut self, excusal: Excusal, block: &Block) -> Option<&mut Sightings> {
        let sightings = self.listed.entry(excusal).or_default();
        if sightings.get(block).is_none() {
            if self.stacks == MAX_PER_TEST {
                return None;
            }
            self.stacks += 1;
        }
        Some(sightings)
    }

    /// True if the process `pid` had this very leak excused.
    pub fn has(&self, block: &Block, pid: Option<u32>) -> bool {
        let mut known = self
            .listed
            .values()
            .filter_map(|sightings| sightings.get(block));
        known.any(|sighting| sighting.shares.contains_key(&pid))
    }

    pub fn listed(&self) -> impl Iterator<Item = (Excusal, &Sighting)> {
        self.listed.iter().flat_map(|(&excusal, sightings)| {
            sightings.iter().map(move |sighting| (excusal, sighting))
        })
    }

    /// How much each process had excused on each ground, whether or not its stack is listed.
    pub fn shares(&self) -> Vec<(Excusal, Option<u32>, Share)> {
        let mut shares = Vec::new();
        for (excusal, sighting) in self.listed() {
            for (&pid, &share) in &sighting.shares {
                shares.push((excusal, pid, share));
            }
        }
        for (&(excusal, pid), &share) in &self.unlisted {
            shares.push((excusal, pid, share));
        }
        shares
    }

    pub fn has_unlisted(&self) -> bool {
        !self.unlisted.is_empty()
    }
}
