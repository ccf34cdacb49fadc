//! Follows one process's leak check through its rounds.
//!
//! An ignored block is a root, so what it holds is missing from the next list. Further rounds are
//! needed only to learn that of an indirect leak, or to get past the runtime's cap on stacks. Most
//! checks need none, so the first list usually comes without addresses.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use super::{Basis, Excusal, Excused, LeakOwner};
use crate::finding::{Block, INDIRECT_LEAK, Sighting, Sightings};
use crate::suppressions::RuleId;

/// So many rounds ignore the blocks of one rule each, which shows which rule's blocks hold a leak.
/// Later rounds ignore all that is left, and credit the rule with the most blocks.
const ROUNDS_OF_ONE_RULE: u32 = 8;
const MAX_ROUNDS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeakedObject {
    pub address: u64,
    pub bytes: u64,
}

/// The objects with one stack in one list.
pub struct Entry {
    pub block: Block,
    /// It is empty in a list without addresses.
    pub objects: Vec<LeakedObject>,
    pub owner: LeakOwner,
}

/// Whether a list may lack stacks, because the runtime takes only so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cap {
    NotReached,
    /// The list is full. The next one has space only if some of its blocks are ignored.
    ReachedByList,
    /// The runtime's own rules took that many. It skips their stacks in the next round.
    ReachedByRuntimesRules,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Done,
    /// Another round is due, in which the blocks at these addresses are ignored.
    Ignore(Vec<u64>),
    /// Another round would be due, but there have been too many.
    GiveUp,
}

#[derive(Default)]
pub struct Check {
    rounds: u32,
    /// The first list, if it had no addresses.
    overview: Vec<Entry>,
    /// The addresses that were listed in any round so far.
    seen: HashSet<u64>,
    excused: Excused,
    /// The addresses that each rule excuses, and that the runtime does not ignore yet.
    to_ignore: BTreeMap<RuleId, Vec<u64>>,
    /// The rule whose blocks were ignored last.
    last_ignored: Option<RuleId>,
    /// The leaks that no rule matches.
    unmatched: Vec<Entry>,
    /// For each indirect one of those that is no longer listed, the rule whose blocks hold it.
    holders: HashMap<u64, RuleId>,
    /// True while the next list is awaited.
    is_waiting: bool,
}

impl Check {
    pub fn add_round(&mut self, list: Vec<Entry>, cap: Cap) -> Next {
        self.rounds += 1;
        if list.iter().any(|entry| entry.objects.is_empty()) {
            return self.add_overview(list, cap);
        }
        // This list repeats the overview. Only a direct leak must not vanish with a stale pointer.
        self.overview
            .retain(|entry| entry.owner == LeakOwner::Program && !is_indirect(entry));

        let listed_indirect = unmatched_indirect_addresses(&list);
        for entry in list {
            self.add_entry(entry);
        }
        for address in unmatched_indirect_addresses(&self.unmatched) {
            if listed_indirect.contains(&address) {
                self.holders.remove(&address);
            } else if let Some(rule) = self.last_ignored {
                self.holders.entry(address).or_insert(rule);
            }
        }

        let may_change = cap == Cap::ReachedByList || !listed_indirect.is_empty();
        let is_due =
            cap == Cap::ReachedByRuntimesRules || (may_change && !self.to_ignore.is_empty());
        self.is_waiting = is_due;
        if !is_due {
            Next::Done
        } else if self.rounds == MAX_ROUNDS {
            Next::GiveUp
        } else {
            Next::Ignore(self.take_addresses_to_ignore())
        }
    }

    fn add_overview(&mut self, list: Vec<Entry>, cap: Cap) -> Next {
        let is_any_excused = list
            .iter()
            .any(|entry| matches!(entry.owner, LeakOwner::Rule(_)));
        let may_change = cap == Cap::ReachedByList || list.iter().any(is_unmatched_indirect);
        self.is_waiting = cap == Cap::ReachedByRuntimesRules || (may_change && is_any_excused);
        self.overview = list;
        match (self.is_waiting, self.rounds) {
            (false, _) => Next::Done,
            (true, 1) => Next::Ignore(Vec::new()),
            (true, _) => Next::GiveUp,
        }
    }

    fn add_entry(&mut self, mut entry: Entry) {
        entry
            .objects
            .retain(|object| self.seen.insert(object.address));
        if entry.objects.is_empty() {
            return;
        }
        match entry.owner {
            LeakOwner::Program => self.unmatched.push(entry),
            LeakOwner::Rule(excusal) => {
                let addresses = entry.objects.iter().map(|object| object.address);
                self.to_ignore
                    .entry(excusal.rule)
                    .or_default()
                    .extend(addresses);
                self.excused
                    .add(excusal, sighting_of(entry.block, &entry.objects));
            }
            LeakOwner::Glibc => {}
        }
    }

    /// The rule with the most blocks goes first, which keeps the later lists short.
    fn take_addresses_to_ignore(&mut self) -> Vec<u64> {
        let largest = self
            .to_ignore
            .iter()
            .max_by_key(|(_, addresses)| addresses.len());
        let Some((&rule, _)) = largest else {
            return Vec::new();
        };
        self.last_ignored = Some(rule);
        if self.rounds <= ROUNDS_OF_ONE_RULE {
            return self.to_ignore.remove(&rule).unwrap_or_default();
        }
        mem::take(&mut self.to_ignore)
            .into_values()
            .flatten()
            .collect()
    }

    /// Returns the leaks that stand, and those that are excused.
    ///
    /// If the check broke off, an indirect leak may be either, and is left out. Its process shows
    /// no finished check, so the test cannot pass.
    pub fn conclude(mut self) -> (Sightings, Excused) {
        let mut standing = Sightings::default();
        for entry in self.unmatched {
            let mut by_holder: BTreeMap<Option<RuleId>, Vec<LeakedObject>> = BTreeMap::new();
            for object in entry.objects {
                let holder = self.holders.get(&object.address).copied();
                by_holder.entry(holder).or_default().push(object);
            }
            for (holder, objects) in by_holder {
                let sighting = sighting_of(entry.block.clone(), &objects);
                match holder {
                    Some(rule) => self.excused.add(
                        Excusal {
                            rule,
                            basis: Basis::Held,
                        },
                        sighting,
                    ),
                    None if self.is_waiting && sighting.block.kind == INDIRECT_LEAK => {}
                    None => standing.insert(sighting),
                }
            }
        }
        for entry in self.overview {
            match entry.owner {
                LeakOwner::Rule(excusal) => self.excused.add(excusal, Sighting::of(entry.block)),
                LeakOwner::Program if self.is_waiting && is_indirect(&entry) => {}
                LeakOwner::Program if standing.get(&entry.block).is_none() => {
                    standing.add(entry.block)
                }
                LeakOwner::Program | LeakOwner::Glibc => {}
            }
        }
        (standing, self.excused)
    }
}

fn is_indirect(entry: &Entry) -> bool {
    entry.block.kind == INDIRECT_LEAK
}

fn is_unmatched_indirect(entry: &Entry) -> bool {
    entry.owner == LeakOwner::Program && is_indirect(entry)
}

fn unmatched_indirect_addresses(entries: &[Entry]) -> HashSet<u64> {
    let mut addresses = HashSet::new();
    for entry in entries {
        if is_unmatched_indirect(entry) {
            addresses.extend(entry.objects.iter().map(|object| object.address));
        }
    }
    addresses
}

/// `objects` may be only some of those that the block counts.
fn sighting_of(mut block: Block, objects: &[LeakedObject]) -> Sighting {
    block.objects = objects.len() as u64;
    block.bytes = 0;
    for object in objects {
        block.bytes = block.bytes.saturating_add(object.bytes);
    }
    Sighting::of(block)
}
