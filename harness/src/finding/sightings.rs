//! A test's report blocks. A sighting is one block with all its exact repeats, from any process.

use indexmap::set::MutableValues;
use indexmap::{IndexMap, IndexSet};

use super::{Block, ByIdentity, Identity, MAX_PER_TEST};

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

    pub fn plus(self, other: Self) -> Self {
        Self {
            blocks: self.blocks.saturating_add(other.blocks),
            bytes: self.bytes.saturating_add(other.bytes),
            objects: self.objects.saturating_add(other.objects),
        }
    }
}

/// One report, and how much of it each process had.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub block: Block,
    /// Each process's part, by its pid. UBSan's reports name none.
    pub shares: IndexMap<Option<u32>, Share>,
}

impl Sighting {
    pub fn of(block: Block) -> Self {
        let shares = [(block.pid, Share::of(&block))].into();
        Self { block, shares }
    }

    pub fn total(&self) -> Share {
        self.shares
            .values()
            .copied()
            .fold(Share::default(), Share::plus)
    }

    pub fn bytes(&self) -> u64 {
        self.total().bytes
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
    /// True if there were more than `MAX_PER_TEST`, and the rest were dropped.
    pub has_overflowed: bool,
}

impl Sightings {
    pub fn add(&mut self, block: Block) {
        self.insert(Sighting::of(block));
    }

    /// Adds a sighting's shares to those of an equal one, if there is one.
    pub fn insert(&mut self, sighting: Sighting) {
        match self.held.get_full_mut2(&Identity(&sighting.block)) {
            Some((_, ByIdentity(known))) => {
                for (pid, share) in sighting.shares {
                    known.add(pid, share);
                }
            }
            None => self.put(sighting),
        }
    }

    /// Keeps a sighting, in place of an equal one if there is one.
    pub fn put(&mut self, sighting: Sighting) {
        if self.held.len() < MAX_PER_TEST || self.held.contains(&Identity(&sighting.block)) {
            self.held.replace(ByIdentity(sighting));
        } else {
            self.has_overflowed = true;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.has_overflowed |= other.has_overflowed;
        for ByIdentity(sighting) in other.held {
            self.insert(sighting);
        }
    }

    /// Adds a later check of the same process, which repeats the leaks of the one before.
    pub fn supersede_with(&mut self, later: Self) {
        self.has_overflowed |= later.has_overflowed;
        for ByIdentity(sighting) in later.held {
            self.put(sighting);
        }
    }

    /// Like `supersede_with` for one sighting, but the shares of other processes stay.
    pub fn update(&mut self, later: Sighting) {
        match self.held.get_full_mut2(&Identity(&later.block)) {
            Some((_, ByIdentity(known))) => known.shares.extend(later.shares),
            None => self.put(later),
        }
    }

    /// The sighting of this report, from whichever process.
    pub fn get(&self, block: &Block) -> Option<&Sighting> {
        let ByIdentity(known) = self.held.get(&Identity(block))?;
        Some(known)
    }

    /// Takes every sighting out. That some were dropped is still remembered.
    pub fn take_all(&mut self) -> Vec<Sighting> {
        self.held
            .drain(..)
            .map(|ByIdentity(sighting)| sighting)
            .collect()
    }

    /// True if this very report is here already. One without a pid matches any process's.
    pub fn has(&self, block: &Block) -> bool {
        self.get(block)
            .is_some_and(|known| block.pid.is_none() || known.shares.contains_key(&block.pid))
    }

    pub fn retain(&mut self, keep: impl Fn(&Sighting) -> bool) {
        self.held.retain(|ByIdentity(sighting)| keep(sighting));
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Sighting> + Clone {
        self.held.iter().map(|ByIdentity(sighting)| sighting)
    }
}
