//! harness's side of the probe's leak check: it reads each list, has `leaks` decide, and replies.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use indexmap::IndexMap;

use super::listing::{self, Listing};
use super::{CanaryFate, Evidence, Launched, ProcessModules, Snapshot, logs};
use crate::finding::{Block, Frame, Sightings, leading_frame};
use crate::leaks::{Basis, Cap, Check, Entry, Excused, LeakOwner, Next, Referee};
use crate::parse::{Item, RuleRow};
use crate::protocol::{Canary, LeakList, Reply, SNAPSHOT_LOG_PREFIX};
use crate::suppressions::Rule;
use crate::text;

/// The runtime drops further stacks than this before it applies any rule of its own.
const RUNTIMES_STACK_CAP: u64 = 5000;

/// How a check stood after one of its rounds.
#[derive(Clone, Debug, Default)]
pub struct RoundSummary {
    pub scanned: bool,
    pub rule_rows: Vec<RuleRow>,
    pub canary: CanaryFate,
    pub is_capped: bool,
}

#[derive(Default)]
struct OpenCheck {
    check: Check,
    latest: RoundSummary,
    /// The logs that hold nothing but lists of leaks, which the check's result will replace.
    raw_lists: Vec<PathBuf>,
}

/// All that the leak checks of one launch have listed so far.
pub struct Exchange<'a> {
    launched: &'a Launched<'a>,
    pub referee: Referee<'a>,
    /// The checks that await another round, by their pids.
    open: IndexMap<u32, OpenCheck>,
    /// The rounds that have been read, by the names of their logs.
    pub rounds: HashMap<String, RoundSummary>,
    pub standing: Sightings,
    pub excused: Excused,
}

impl<'a> Exchange<'a> {
    pub fn new(launched: &'a Launched<'a>) -> Self {
        Self {
            launched,
            referee: Referee::new(launched.rules),
            open: IndexMap::new(),
            rounds: HashMap::new(),
            standing: Sightings::default(),
            excused: Excused::default(),
        }
    }

    /// Returns `None` for a list that cannot be read, or whose earlier rounds are not known.
    pub fn answer(&mut self, pid: u32, list: &LeakList, evidence: &mut Evidence) -> Option<Reply> {
        let mut open = self.check_for(pid, list.round)?;
        let path = self.launched.folder.join(&list.log);
        let reply = match Listing::read(&path) {
            Ok(listing) => Some(self.add_round(&mut open, pid, list, listing, evidence)),
            Err(error) => {
                evidence.note_if_unreadable(&path, Err(error));
                None
            }
        };
        self.rounds.insert(list.log.clone(), open.latest.clone());
        if let Some(Reply::Ignore(_)) = reply {
            self.open.insert(pid, open);
        } else {
            self.close(pid, open);
        }
        reply
    }

    fn check_for(&mut self, pid: u32, round: u32) -> Option<OpenCheck> {
        let earlier = self.open.swap_remove(&pid);
        if round > 0 {
            return earlier;
        }
        if let Some(abandoned) = earlier {
            self.close(pid, abandoned);
        }
        Some(OpenCheck::default())
    }

    fn add_round(
        &mut self,
        open: &mut OpenCheck,
        pid: u32,
        list: &LeakList,
        mut listing: Listing,
        evidence: &mut Evidence,
    ) -> Reply {
        let modules = ProcessModules::new(self.launched, Some(pid));
        if let Some(canary) = &list.canary
            && let Some(block) = take_canary(&mut listing, canary)
        {
            open.latest.canary = self.judge_canary(block, canary, &modules);
        }
        let cap = cap_of(&listing, &open.latest.rule_rows);
        let entries = self.decide(&mut listing, pid, &modules);
        log::info!(
            "process {pid}: round {} of its leak check lists {}; canary: {:?}",
            list.round,
            text::count(entries.len(), "stack"),
            open.latest.canary
        );
        let next = open.check.add_round(entries, cap);

        open.latest.scanned = listing.scanned;
        open.latest.rule_rows = listing.rule_rows;
        open.latest.is_capped = next == Next::GiveUp;
        if next == Next::Done {
            listing
                .other_items
                .extend(listing.too_many_leaks.map(Item::Diagnostic));
        }
        if listing.other_items.is_empty() {
            open.raw_lists.push(self.launched.folder.join(&list.log));
        }
        for item in listing.other_items {
            logs::add_other_item(evidence, pid, item);
        }
        match next {
            Next::Ignore(addresses) => Reply::Ignore(addresses),
            Next::Done | Next::GiveUp => Reply::Continue,
        }
    }

    /// Takes the leaks out of `listing`, with their names and their owners.
    fn decide(
        &mut self,
        listing: &mut Listing,
        pid: u32,
        modules: &ProcessModules<'_>,
    ) -> Vec<Entry> {
        let mut blocks: Vec<&mut Block> =
            listing.leaks.iter_mut().map(|(block, _)| block).collect();
        modules.fill_in_names(&mut blocks);
        let mut entries = Vec::new();
        for (mut block, objects) in listing.leaks.drain(..) {
            block.pid = Some(pid);
            let owner = self.referee.owner_of(block.frames(), modules);
            self.trace_decision(pid, &block, owner);
            entries.push(Entry {
                block,
                objects,
                owner,
            });
        }
        entries
    }

    fn trace_decision(&self, pid: u32, block: &Block, owner: LeakOwner) {
        if !log::log_enabled!(log::Level::Debug) {
            return;
        }
        let decision = match owner {
            LeakOwner::Program => "no rule matches".into(),
            LeakOwner::Glibc => "glibc still has it".into(),
            LeakOwner::Rule(excusal) => {
                let rule = self.launched.rules.get(excusal.rule);
                format!("excused by {}", rule.map(Rule::cited).unwrap_or_default())
            }
        };
        let place = leading_frame(block.frames()).map(Frame::to_string);
        log::debug!(
            "process {pid}: {} of {} in {}: {decision}",
            block.kind,
            text::count(block.bytes, "byte"),
            place.unwrap_or_default()
        );
    }

    /// A rule that matches the canary's first frame would take any leak from `malloc`.
    fn judge_canary(
        &mut self,
        mut block: Block,
        canary: &Canary,
        modules: &ProcessModules<'_>,
    ) -> CanaryFate {
        if self.launched.rules.leak_rules().next().is_some() {
            for stack in &mut block.stacks {
                stack.frames.truncate(1);
            }
            modules.fill_in_names(&mut [&mut block]);
            if let LeakOwner::Rule(excusal) = self.referee.owner_of(block.frames(), modules)
                && excusal.basis == Basis::Allocator
            {
                return CanaryFate::HiddenBy(excusal.rule);
            }
        }
        if let Some(setup) = canary.setup {
            // Without the proof, later processes merely plant canaries of their own.
            let _ = self.publish_proof(setup);
        }
        CanaryFate::Seen
    }

    fn publish_proof(&self, setup: u64) -> io::Result<File> {
        let mut path = self.launched.proof_prefix.to_owned();
        path.push(setup.to_string());
        File::create(path)
    }

    /// A later check of a process repeats the leaks of an earlier one.
    fn close(&mut self, pid: u32, open: OpenCheck) {
        let (mut standing, excused) = open.check.conclude();
        log::info!(
            "process {pid}: its leak check ends with {} that no rule excuses",
            text::count(standing.iter().count(), "leak")
        );
        let rows = &open.latest.rule_rows;
        let report = listing::report(pid, &standing, &excused, rows, self.launched.rules);
        // The verdict does not rest on these files any more.
        let _ = replace(&open.raw_lists, &report);

        self.standing.has_overflowed |= standing.has_overflowed;
        for sighting in standing.take_all() {
            self.standing.update(sighting);
        }
        self.excused.update(excused);
    }

    /// Ends the checks whose processes never listed again.
    pub fn close_all(&mut self) {
        for (pid, open) in std::mem::take(&mut self.open) {
            self.close(pid, open);
        }
    }

    /// Reads the heap snapshot that the probe has just written after an attach cycle. It only
    /// informs a figure, so one that cannot be read is left out.
    pub fn read_snapshot(&mut self, pid: u32, cycle: u32) -> Option<Snapshot> {
        let path = self
            .launched
            .folder
            .join(format!("{SNAPSHOT_LOG_PREFIX}{cycle}"));
        let mut listing = Listing::read(&path).ok()?;
        // Whoever read the folder would take its excused leaks for findings.
        let _ = fs::remove_file(&path);
        let modules = ProcessModules::new(self.launched, Some(pid));
        let mut window_bytes: u64 = 0;
        for entry in self.decide(&mut listing, pid, &modules) {
            if let LeakOwner::Rule(excusal) = entry.owner
                && self.launched.rules.get(excusal.rule)?.annotations.window
            {
                window_bytes = window_bytes.saturating_add(entry.block.bytes);
            }
        }
        Some(Snapshot {
            cycle,
            window_bytes,
        })
    }
}

/// Puts one file with this content in the place of all those at `paths`.
fn replace(paths: &[PathBuf], content: &str) -> io::Result<()> {
    for path in paths {
        fs::remove_file(path)?;
    }
    match paths.last() {
        Some(path) => File::create_new(path)?.write_all(content.as_bytes()),
        None => Ok(()),
    }
}

/// Takes the canary out of the list, if it is there.
fn take_canary(listing: &mut Listing, canary: &Canary) -> Option<Block> {
    let is_planting = |frame: &Frame| frame.offset == canary.offset && frame.is_probe();
    let planted = listing
        .leaks
        .extract_if(.., |(block, _)| block.frames().iter().any(is_planting));
    // A stale pointer in one of its blocks makes another an indirect leak, with an entry of its own.
    let (block, _) = planted.last()?;
    Some(block)
}

/// The runtime's table is cumulative, and `earlier_rows` is that of the round before.
fn cap_of(listing: &Listing, earlier_rows: &[RuleRow]) -> Cap {
    let objects_in = |rows: &[RuleRow]| {
        rows.iter()
            .fold(0, |sum: u64, row| sum.saturating_add(row.objects))
    };
    let newly_suppressed = objects_in(&listing.rule_rows).saturating_sub(objects_in(earlier_rows));
    let is_full = listing.too_many_leaks.is_some();
    if newly_suppressed >= RUNTIMES_STACK_CAP || (is_full && newly_suppressed > 0) {
        Cap::ReachedByRuntimesRules
    } else if is_full {
        Cap::ReachedByList
    } else {
        Cap::NotReached
    }
}
