//! A test's report blocks. Equal ones from many processes are held once.

use indexmap::set::MutableValues;
use indexmap::{IndexMap, IndexSet};

use crate::finding::{Block, ByIdentity, Identity, MAX_PER_TEST};
use crate::suppressions::RuleId;

/// One process's part in a sighting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub blocks: u64,
    pub bytes: u64,
    pub objects: u64,
}

impl Share {
    pub fn of(block: &Block) -> Self {
        Self {
            blocks: 1,
            bytes: block.bytes,
            objects: block.objects,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            blocks: self.blocks.saturating_add(other.blocks),
            bytes: self.bytes.saturating_add(other.bytes),
            objects: self.objects.saturating_add(other.objects),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub block: Block,
    /// By pid.
    pub shares: IndexMap<Option<u32>, Share>,
    /// The rule that a second look showed it under.
    pub excused_by: Option<RuleId>,
}

impl Sighting {
    pub fn total(&self) -> Share {
        self.shares
            .values()
            .copied()
            .fold(Share::default(), Share::plus)
    }

    pub fn bytes(&self) -> u64 {
        self.total().bytes
    }

    pub fn objects(&self) -> u64 {
        self.total().objects
    }

    fn add(&mut self, pid: Option<u32>, share: Share) {
        let known = self.shares.entry(pid).or_default();
        *known = known.plus(share);
    }
}

impl AsRef<Block> for Sighting {
    fn as_ref(&self) -> &Block {
        &self.block
    }
}

#[derive(Clone, Debug, Default)]
pub struct Sightings {
    held: IndexSet<ByIdentity<Sighting>>,
    /// There were more than `MAX_PER_TEST`, and the rest were dropped.
    pub has_overflowed: bool,
}

impl Sightings {
    pub fn add(&mut self, block: Block) {
        let (pid, share) = (block.pid, Share::of(&block));
        match self.held.get_full_mut2(&Identity(&block)) {
            Some((_, known)) => known.0.add(pid, share),
            None => self.put(Sighting {
                block,
                shares: [(pid, share)].into(),
                excused_by: None,
            }),
        }
    }

    pub fn insert(&mut self, sighting: Sighting) {
        match self.held.get_full_mut2(&Identity(&sighting.block)) {
            Some((_, known)) => sighting
                .shares
                .into_iter()
                .for_each(|(pid, share)| known.0.add(pid, share)),
            None => self.put(sighting),
        }
    }

    /// In place of an equal one.
    fn put(&mut self, sighting: Sighting) {
        if self.held.len() < MAX_PER_TEST || self.held.contains(&Identity(&sighting.block)) {
            self.held.replace(ByIdentity(sighting));
        } else {
            self.has_overflowed = true;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.has_overflowed |= other.has_overflowed;
        other
            .held
            .into_iter()
            .for_each(|keyed| self.insert(keyed.0));
    }

    /// For the checks of one process: each repeats the leaks of the one before.
    pub fn supersede_with(&mut self, later: Self) {
        self.has_overflowed |= later.has_overflowed;
        later.held.into_iter().for_each(|keyed| self.put(keyed.0));
    }

    /// Whether this very report is here already. UBSan's reports carry no pid.
    pub fn has(&self, block: &Block) -> bool {
        self.held
            .get(&Identity(block))
            .is_some_and(|keyed| block.pid.is_none() || keyed.0.shares.contains_key(&block.pid))
    }

    pub fn retain(&mut self, keep: impl Fn(&Sighting) -> bool) {
        self.held.retain(|keyed| keep(&keyed.0));
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Sighting> + Clone {
        self.held.iter().map(|keyed| &keyed.0)
    }
}
