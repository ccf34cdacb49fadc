//! Gathers the evidence of one launch: at its checkpoints while it runs, and from its folder after.

use std::collections::{BTreeSet, HashMap};

use super::device::DeviceEvidence;
use super::exchange::Exchange;
use super::heap::HeapLists;
use super::process_modules::lacks_name;
use super::tools::ToolEvidence;
use super::{Evidence, Launched, ProcessModules, attach, events, handles, logs, modules};
use crate::finding::Sighting;
use crate::leaks::{Excusal, LeakOwner};
use crate::process::Outcome;
use crate::protocol::{Checkpoint, Reply};

pub struct Collector<'a> {
    launched: &'a Launched<'a>,
    exchange: Exchange<'a>,
    heap_lists: HeapLists<'a>,
    evidence: Evidence,
}

impl<'a> Collector<'a> {
    pub fn new(launched: &'a Launched<'a>) -> Self {
        let evidence = Evidence {
            sees_into_fibers: launched.has_slow_unwinder,
            ..Evidence::default()
        };
        Self {
            launched,
            exchange: Exchange::new(launched),
            heap_lists: HeapLists::new(launched),
            evidence,
        }
    }

    /// Returns the reply for the process that waits, if one can be given.
    pub fn answer(&mut self, pid: u32, checkpoint: &Checkpoint) -> Option<Reply> {
        log::debug!("process {pid}: checkpoint {checkpoint:?}");
        match checkpoint {
            Checkpoint::CycleEnded(cycle) => {
                self.evidence
                    .snapshots
                    .extend(self.exchange.read_snapshot(pid, *cycle));
                Some(Reply::Continue)
            }
            Checkpoint::HeapListed(list) => {
                self.heap_lists.add(pid, *list);
                Some(Reply::Continue)
            }
            Checkpoint::LeaksListed(list) => self.exchange.answer(pid, list, &mut self.evidence),
        }
    }

    /// Reads the log folder of the launch, which has ended.
    pub fn finish(mut self, mut outcome: Outcome) -> Evidence {
        let launched = self.launched;
        outcome.interrupted |= self.evidence.outcome.interrupted;
        self.evidence.lost_writes |= outcome.lacked_disk_space;
        self.evidence.outcome = outcome;
        events::read(launched, &mut self.evidence);
        handles::note_shims(launched, &mut self.evidence);
        modules::inspect(launched, &mut self.evidence);
        self.read_lists_that_never_arrived();
        logs::read(launched.folder, &self.exchange.rounds, &mut self.evidence);
        self.decide_printed_leaks();
        self.note_excusals();
        handles::read(launched, &mut self.exchange.referee, &mut self.evidence);
        self.evidence.tools = ToolEvidence::of(launched, &self.evidence.images);
        self.evidence.attached_tools = attach::tools_of(
            &self.evidence.outcome,
            &self.evidence.images,
            launched.binaries,
        );
        self.evidence.device = DeviceEvidence::of(launched, &self.evidence.images);
        self.evidence.heap = self.heap_lists.finish();
        self.evidence
    }

    /// A process that could not reach harness is unchecked, but what it listed still counts.
    fn read_lists_that_never_arrived(&mut self) {
        let mut lists = Vec::new();
        for image in &self.evidence.images {
            for checkpoint in &image.unanswered_checkpoints {
                if let Checkpoint::LeaksListed(list) = checkpoint
                    && !self.exchange.rounds.contains_key(&list.log)
                {
                    lists.push((image.pid, list.clone()));
                }
            }
        }
        for (pid, list) in lists {
            self.exchange.answer(pid, &list, &mut self.evidence);
        }
        self.exchange.close_all();
    }

    /// Applies the rules to the leaks that no checkpoint listed, and adds those that one did. The
    /// former come from a program's own checks, and from processes that lack the probe.
    fn decide_printed_leaks(&mut self) {
        let printed = self.evidence.sightings.take_all();
        let mut excused = Vec::new();
        for mut sighting in printed {
            let pids = &self.evidence.pids;
            let own_pid = sighting
                .shares
                .keys()
                .flatten()
                .copied()
                .find(|pid| pids.contains(pid));
            let modules = ProcessModules::new(self.launched, own_pid);
            // A report that the test merely printed may be about other builds of its modules.
            if own_pid.is_some() && has_nameless_frame(&sighting) {
                modules.fill_in_names(&mut [&mut sighting.block]);
                if !sighting.block.is_leak() {
                    let pids = sighting.shares.keys().flatten();
                    self.evidence.pids_without_names.extend(pids);
                }
            }
            if !sighting.block.is_leak() {
                self.evidence.sightings.insert(sighting);
                continue;
            }
            let owner = self
                .exchange
                .referee
                .owner_of(sighting.block.frames(), &modules);
            self.drop_listed_shares(&mut sighting);
            match owner {
                LeakOwner::Rule(excusal) => {
                    if own_pid.is_some() {
                        self.evidence
                            .rules_missed_by_own_checks
                            .insert(excusal.rule);
                    }
                    excused.push((excusal, sighting));
                }
                _ if sighting.shares.is_empty() => {}
                LeakOwner::Program | LeakOwner::Glibc => self.evidence.sightings.insert(sighting),
            }
        }

        self.evidence
            .sightings
            .merge(std::mem::take(&mut self.exchange.standing));
        self.evidence.excused = std::mem::take(&mut self.exchange.excused);
        for (excusal, sighting) in excused {
            if !sighting.shares.is_empty() {
                self.evidence.excused.add(excusal, sighting);
            }
        }
    }

    /// The probe's check at a process's end repeats what the program's own checks found.
    fn drop_listed_shares(&self, sighting: &mut Sighting) {
        let block = &sighting.block;
        let standing = self.exchange.standing.get(block);
        sighting.shares.retain(|pid, _| {
            let stands = standing.is_some_and(|listed| listed.shares.contains_key(pid));
            !stands && !self.exchange.excused.has(block, *pid)
        });
    }

    /// Tells each image what the rules excused in its process, so that a blinding one shows.
    fn note_excusals(&mut self) {
        let mut of_process: HashMap<Option<u32>, BTreeSet<Excusal>> = HashMap::new();
        for (excusal, pid, _) in self.evidence.excused.shares() {
            of_process.entry(pid).or_default().insert(excusal);
        }
        for image in &mut self.evidence.images {
            let checks = &mut image.checks;
            checks.excusals = of_process
                .get(&Some(image.pid))
                .cloned()
                .unwrap_or_default();
            if !checks.excusals.is_empty() || !checks.rule_rows.is_empty() {
                let source = self.launched.names.source_of_main(&image.executable);
                checks.main_source = source.unwrap_or_default();
            }
        }
    }
}

fn has_nameless_frame(sighting: &Sighting) -> bool {
    let mut frames = sighting.block.stacks.iter().flat_map(|stack| &stack.frames);
    frames.any(lacks_name)
}
