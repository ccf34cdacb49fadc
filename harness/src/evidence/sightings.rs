//! A test's report blocks. Equal ones from many processes are held once.

use indexmap::IndexMap;

use crate::finding::{Block, Frame};

/// One block's part in a sighting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub pid: Option<u32>,
    pub bytes: u64,
    pub objects: u64,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub block: Block,
    pub shares: Vec<Share>,
    /// The rule that a second look showed it under.
    pub excused_by: Option<crate::suppressions::RuleId>,
}

impl Sighting {
    pub fn bytes(&self) -> u64 {
        self.shares.iter().fold(0, |sum, share| sum.saturating_add(share.bytes))
    }

    pub fn objects(&self) -> u64 {
        self.shares.iter().fold(0, |sum, share| sum.saturating_add(share.objects))
    }
}

/// The kind, and the frames of the first two stacks.
type Key = (String, Vec<Frame>);

#[derive(Clone, Debug, Default)]
pub struct Sightings(IndexMap<Key, Sighting>);

fn key(block: &Block) -> Key {
    let second = block.stacks.get(1).map(|stack| stack.frames.as_slice()).unwrap_or_default();
    (block.kind.clone(), [block.frames(), second].concat())
}

impl Sightings {
    pub fn add(&mut self, block: Block) {
        let share = Share { pid: block.pid, bytes: block.bytes, objects: block.objects };
        self.0
            .entry(key(&block))
            .or_insert_with(|| Sighting { block, shares: Vec::new(), excused_by: None })
            .shares
            .push(share);
    }

    pub fn insert(&mut self, sighting: Sighting) {
        self.0
            .entry(key(&sighting.block))
            .and_modify(|known| known.shares.extend(&sighting.shares))
            .or_insert(sighting);
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_values().for_each(|sighting| self.insert(sighting));
    }

    /// For the checks of one process: each repeats the leaks of the one before.
    pub fn supersede_with(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// Whether this very report is here already. UBSan's reports carry no pid.
    pub fn has(&self, block: &Block) -> bool {
        let is_same_process = |share: &Share| block.pid.is_none() || share.pid == block.pid;
        self.0.get(&key(block)).is_some_and(|sighting| sighting.shares.iter().any(is_same_process))
    }

    pub fn retain(&mut self, keep: impl Fn(&Sighting) -> bool) {
        self.0.retain(|_, sighting| keep(sighting));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sighting> + Clone {
        self.0.values()
    }
}
