//! Reads the lists of live blocks and handles that the probe writes after each attach cycle.

use std::fs;
use std::path::Path;

use indexmap::IndexMap;

use super::listing::Listing;
use super::{Launched, ProcessModules, handles};
use crate::finding::{Block, Curve, above_host};
use crate::leaks::growth::{self, Track};
use crate::leaks::{LeakOwner, Referee, allocator_length};
use crate::protocol::{
    CANARY_BLOCK_BYTES, HEAP_LOG_PREFIX, HeapList, HeapState, LIVE_HANDLES_PREFIX,
};

/// What the lists of one launch show.
#[derive(Clone, Debug, Default)]
pub struct HeapEvidence {
    /// The process that was listed.
    pub pid: Option<u32>,
    /// How many cycles in a row, from the first on, have a whole list.
    pub cycles: u32,
    /// What was wrong with the list after those, if it arrived.
    pub fault: Option<HeapFault>,
    /// The stacks that keep growing, by however little.
    pub growing: Vec<Track>,
}

/// Why a list is not whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HeapFault {
    /// The probe said so.
    State(HeapState),
    Unreadable(String),
    NoCanary,
    /// The runtime had this rule of the shutdown window, and left out what it matches.
    WindowRule(String),
    HandlesMissing,
}

/// A stack by its modules and offsets, since a symbolizer may start between two cycles. For
/// handles, the message says of which type they are.
type Key = (Vec<(String, u64)>, String);

/// The lists so far.
pub struct HeapLists<'a> {
    launched: &'a Launched<'a>,
    tracks: IndexMap<Key, Track>,
    evidence: HeapEvidence,
}

impl<'a> HeapLists<'a> {
    pub fn new(launched: &'a Launched<'a>) -> Self {
        Self {
            launched,
            tracks: IndexMap::new(),
            evidence: HeapEvidence::default(),
        }
    }

    pub fn add(&mut self, pid: u32, list: HeapList) {
        let [heap, handles] = [HEAP_LOG_PREFIX, LIVE_HANDLES_PREFIX]
            .map(|prefix| self.launched.folder.join(format!("{prefix}{}", list.cycle)));
        if self.evidence.fault.is_none() && list.cycle.checked_sub(1) == Some(self.evidence.cycles)
        {
            match (
                self.read_heap(list.state, &heap),
                self.read_handles(pid, &handles),
            ) {
                (Ok(blocks), Ok(handles)) => self.add_cycle(pid, blocks.into_iter().chain(handles)),
                (Err(fault), _) | (_, Err(fault)) => self.evidence.fault = Some(fault),
            }
        }
        // Whoever read the folder would take every live block for a leak.
        let _ = fs::remove_file(heap);
        let _ = fs::remove_file(handles);
    }

    fn read_handles(&self, pid: u32, path: &Path) -> Result<Vec<Block>, HeapFault> {
        if !self.launched.tracks_handles {
            return Ok(Vec::new());
        }
        let modules = ProcessModules::new(self.launched, Some(pid));
        match handles::read_list(path, pid, &modules) {
            Ok(list) if list.is_whole => Ok(list.blocks),
            _ => Err(HeapFault::HandlesMissing),
        }
    }

    fn read_heap(&self, state: HeapState, path: &Path) -> Result<Vec<Block>, HeapFault> {
        if state != HeapState::Listed {
            return Err(HeapFault::State(state));
        }
        let listing =
            Listing::read(path).map_err(|error| HeapFault::Unreadable(error.to_string()))?;
        for row in listing.rule_rows {
            if let Some((_, rule)) = self.launched.rules.leak_rule(&row.pattern)
                && rule.annotations.window
            {
                return Err(HeapFault::WindowRule(rule.cited()));
            }
        }
        let blocks: Vec<Block> = listing.leaks.into_iter().map(|(block, _)| block).collect();
        if !blocks.iter().any(is_canary) {
            return Err(HeapFault::NoCanary);
        }
        Ok(blocks)
    }

    fn add_cycle(&mut self, pid: u32, blocks: impl Iterator<Item = Block>) {
        for block in blocks {
            let (bytes, objects) = (block.bytes, block.objects);
            let track = self.tracks.entry(key_of(&block)).or_insert(Track {
                block,
                curve: Curve::default(),
                excusal: None,
            });
            track
                .curve
                .add(self.evidence.cycles as usize, bytes, objects);
        }
        self.evidence.pid = Some(pid);
        self.evidence.cycles += 1;
    }

    /// Only the few stacks that ever changed get their names.
    pub fn finish(self) -> HeapEvidence {
        let mut changing = Vec::new();
        for mut track in self.tracks.into_values() {
            track.curve.set_cycles(self.evidence.cycles as usize);
            let amounts = track.curve.amounts();
            if amounts.iter().any(|amount| *amount != amounts[0]) {
                changing.push(track);
            }
        }
        let modules = ProcessModules::new(self.launched, self.evidence.pid);
        let mut blocks: Vec<&mut Block> =
            changing.iter_mut().map(|track| &mut track.block).collect();
        modules.fill_in_names(&mut blocks);

        // The process lives on after a detach, so the shutdown window excuses nothing here.
        let mut referee = Referee::without_window(self.launched.rules);
        let mut tracks = Vec::new();
        for mut track in changing {
            let frames = track.block.frames();
            let owner = if track.is_of_handles() {
                referee.owner_of_handle(frames, &modules)
            } else if above_host(frames).len() <= allocator_length(frames) {
                // The tool host has allocated it for itself.
                continue;
            } else {
                referee.owner_of(frames, &modules)
            };
            match owner {
                LeakOwner::Glibc => continue,
                LeakOwner::Rule(excusal) => track.excusal = Some(excusal),
                LeakOwner::Program => {}
            }
            tracks.push(track);
        }
        HeapEvidence {
            growing: growth::growing(tracks, &modules),
            ..self.evidence
        }
    }
}

fn is_canary(block: &Block) -> bool {
    let frames = block.frames();
    let caller = frames.get(allocator_length(frames));
    block.bytes == CANARY_BLOCK_BYTES && caller.is_some_and(|frame| frame.is_probe())
}

fn key_of(block: &Block) -> Key {
    let frames = block.frames().iter();
    let mut sites: Vec<_> = frames
        .map(|frame| (frame.module.clone(), frame.offset))
        .collect();
    // The frames of inlined functions share an address.
    sites.dedup();
    (sites, block.message.clone())
}
