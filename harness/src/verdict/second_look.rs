//! Judges the leaks whose stacks the fast unwinder cut off, by a rerun with the slow one.
//!
//! A rerun excuses a leak only by showing the same allocation site, with at least as many bytes,
//! under a rule. A leak that merely did not recur still fails.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::mem;

use indexmap::IndexMap;

use crate::evidence::Evidence;
use crate::finding::{
    Block, Fingerprint, Frame, INDIRECT_LEAK, PROBE_FILE_NAME, SHIM_FILE_NAME, Share, Sighting,
    Sightings, Stack,
};
use crate::leaks::{Basis, Excusal, allocator_length};
use crate::text::base_name;

/// A call by its module's name and its offset, which are the same in every run.
type Site = (String, u64);

/// The calls that led to an allocator, whose own address depends on the unwinder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Callers(Vec<Site>);

impl Callers {
    pub fn of(frames: &[Frame]) -> Self {
        let site = |frame: &Frame| (base_name(&frame.module).to_owned(), frame.offset);
        let mut sites: Vec<Site> = frames.iter().map(site).collect();
        // The frames of inlined functions share an address.
        sites.dedup();
        Self(sites)
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn starts_with(&self, innermost: &Self) -> bool {
        self.0.starts_with(&innermost.0)
    }
}

/// A leak from the slow-unwinder rerun, with the bytes not yet matched to a first-run leak.
struct RerunLeak<'a> {
    block: &'a Block,
    /// How many leaks the rerun listed before it.
    rank: usize,
    excusal: Option<Excusal>,
    bytes: u64,
    objects: u64,
}

struct RerunLeaks<'a> {
    /// In this order, the stacks that begin alike lie side by side.
    by_callers: BTreeMap<Vec<Site>, Vec<RerunLeak<'a>>>,
    count: usize,
}

impl<'a> RerunLeaks<'a> {
    fn of(rerun: &'a Evidence) -> Self {
        let mut leaks = Self {
            by_callers: BTreeMap::new(),
            count: 0,
        };
        for sighting in rerun
            .sightings
            .iter()
            .filter(|sighting| sighting.block.is_leak())
        {
            leaks.add(sighting, None);
        }
        for (excusal, sighting) in rerun.excused.listed() {
            if sighting.block.is_leak() {
                leaks.add(sighting, Some(excusal));
            }
        }
        leaks
    }

    fn add(&mut self, sighting: &'a Sighting, excusal: Option<Excusal>) {
        let frames = sighting.block.frames();
        let callers = Callers::of(&frames[allocator_length(frames)..]);
        let Share { bytes, objects, .. } = sighting.total();
        let alike = self.by_callers.entry(callers.0).or_default();
        alike.push(RerunLeak {
            block: &sighting.block,
            rank: self.count,
            excusal,
            bytes,
            objects,
        });
        self.count += 1;
    }

    /// Those that a first-run leak of this kind, whose stack begins with `callers`, may be.
    fn candidates(&mut self, callers: &Callers, kind: &str) -> Vec<&mut RerunLeak<'a>> {
        // A stack without callers says nothing, so it can only be another one without any.
        let begins_alike = |whole: &[Site]| {
            whole.starts_with(&callers.0) && whole.is_empty() == callers.0.is_empty()
        };
        let from_here = self.by_callers.range_mut(callers.0.clone()..);
        let alike = from_here.take_while(|(whole, _)| begins_alike(whole));
        let mut candidates = Vec::new();
        for leak in alike.flat_map(|(_, leaks)| leaks) {
            // Nothing points to a direct leak, so no excused block can hold it.
            let is_held = leak
                .excusal
                .is_some_and(|excusal| excusal.basis == Basis::Held);
            if !is_held || kind == INDIRECT_LEAK {
                candidates.push(leak);
            }
        }
        // Whatever no rule covers is matched first, so that it always fails.
        candidates.sort_by_key(|leak| (leak.excusal.is_some(), leak.block.kind != kind, leak.rank));
        candidates
    }

    /// What was excused in the first run is there again, and can vouch for nothing else.
    fn set_aside(&mut self, first: &Evidence, callers_of: &impl Fn(&Sighting) -> Callers) {
        let listed = first.excused.listed();
        let mut excused: Vec<_> = listed
            .filter(|(_, sighting)| sighting.block.is_leak())
            .map(|(_, sighting)| (callers_of(sighting), sighting))
            .collect();
        excused.sort_by_key(|(callers, _)| Reverse(callers.0.len()));
        for (callers, sighting) in excused {
            let mut bytes = sighting.bytes();
            for leak in self.candidates(&callers, &sighting.block.kind) {
                if leak.excusal.is_some() {
                    bytes -= take(&mut leak.bytes, bytes);
                }
            }
        }
    }
}

/// The leaks for which a rerun is made.
#[derive(Default)]
pub struct Questions {
    pub leaks: Sightings,
    /// Those of `leaks` that the baseline knows by their cut-off stacks. A whole stack would give
    /// them another fingerprint, so they keep their own unless a rule excuses them.
    pub known_as_they_stand: Sightings,
}

/// Replaces each leak of `first` that is in question by what `rerun` shows of it.
///
/// `callers_of` gives the part of a first-run stack that can be trusted.
pub fn resolve(
    first: &mut Evidence,
    rerun: &Evidence,
    questions: &Questions,
    callers_of: impl Fn(&Sighting) -> Callers,
) {
    let mut rerun_leaks = RerunLeaks::of(rerun);
    rerun_leaks.set_aside(first, &callers_of);

    // Any indirect leak may be held by a block that only the rerun shows under a rule.
    let mut groups: IndexMap<(Callers, String), Vec<Sighting>> = IndexMap::new();
    for sighting in first.sightings.take_all() {
        if questions.leaks.get(&sighting.block).is_some() || sighting.block.kind == INDIRECT_LEAK {
            let key = (callers_of(&sighting), sighting.block.kind.clone());
            groups.entry(key).or_default().push(sighting);
        } else {
            first.sightings.insert(sighting);
        }
    }
    for ((callers, kind), group) in groups {
        let candidates = rerun_leaks.candidates(&callers, &kind);
        let rerun_bytes: u64 = candidates.iter().map(|leak| leak.bytes).sum();
        let is_questioned = group.iter().any(|leak| {
            questions.leaks.get(&leak.block).is_some()
                && questions.known_as_they_stand.get(&leak.block).is_none()
        });
        let may_change = is_questioned || candidates.iter().any(|leak| leak.excusal.is_some());
        if may_change && rerun_bytes >= group.iter().map(Sighting::bytes).sum::<u64>().max(1) {
            match_bytes(&group, candidates, first);
            continue;
        }
        for mut sighting in group {
            if is_questioned {
                let result = what_the_rerun_did(&callers, &candidates, first, rerun);
                add_rerun_to(&mut sighting.block, &result, &candidates);
            }
            first.sightings.insert(sighting);
        }
    }
    add_unmet(&mut first.sightings, rerun, |block| !block.is_leak());

    // What the rerun lost may be the very leak that no rule covers.
    first.sightings.has_overflowed |= rerun.sightings.has_overflowed;
    first.lost_writes |= rerun.lost_writes;
    first.outcome.interrupted |= rerun.outcome.interrupted;
    if !rerun.snapshots.is_empty() {
        first.snapshots.clone_from(&rerun.snapshots);
    }
}

/// Takes as much of `wanted` out of `from` as there is, and returns how much that was.
fn take(from: &mut u64, wanted: u64) -> u64 {
    let taken = wanted.min(*from);
    *from -= taken;
    taken
}

/// Gives `first` the bytes and processes of the group, under the rerun's stacks.
fn match_bytes(group: &[Sighting], candidates: Vec<&mut RerunLeak<'_>>, first: &mut Evidence) {
    let mut candidates = candidates
        .into_iter()
        .filter(|leak| leak.bytes > 0)
        .peekable();
    for (pid, mut left) in group.iter().flat_map(|sighting| sighting.shares.clone()) {
        while left.bytes > 0
            && let Some(leak) = candidates.peek_mut()
        {
            let bytes = take(&mut leak.bytes, left.bytes);
            left.bytes -= bytes;
            let wanted_objects = if left.bytes == 0 {
                left.objects
            } else {
                leak.objects
            };
            let objects = take(&mut left.objects, wanted_objects);
            take(&mut leak.objects, objects);
            let blocks = mem::take(&mut left.blocks).max(1);
            let matched = Sighting {
                block: leak.block.clone(),
                shares: IndexMap::from([(
                    pid,
                    Share {
                        blocks,
                        bytes,
                        objects,
                    },
                )]),
            };
            match leak.excusal {
                Some(excusal) => first.excused.add(excusal, matched),
                None => first.sightings.insert(matched),
            }
            if leak.bytes == 0 {
                candidates.next();
            }
        }
    }
}

/// Why the rerun does not explain a leak, in words that follow "a rerun with the slow unwinder".
fn what_the_rerun_did(
    callers: &Callers,
    candidates: &[&mut RerunLeak<'_>],
    first: &Evidence,
    rerun: &Evidence,
) -> String {
    if !candidates.is_empty() {
        return "leaked less here".into();
    }
    if !has_gone_alike(first, rerun) {
        return "went otherwise, so it shows nothing: see that the test can run twice".into();
    }
    let mut loaded = HashSet::from([PROBE_FILE_NAME, SHIM_FILE_NAME]);
    for image in &rerun.images {
        loaded.insert(image.name());
        loaded.extend(image.modules.iter().map(|path| base_name(path)));
    }
    let mut modules = callers.0.iter().map(|(module, _)| module.as_str());
    match modules.find(|module| !loaded.contains(module)) {
        Some("") => "has no address in common with it: use `--unwinder slow`".into(),
        Some(module) => format!("had no module named {module} to compare: use `--unwinder slow`"),
        None => "did not leak here".into(),
    }
}

/// True if the rerun ended as the first run did, and as many of its processes were checked.
fn has_gone_alike(first: &Evidence, rerun: &Evidence) -> bool {
    let checked = |evidence: &Evidence| {
        evidence
            .images
            .iter()
            .filter(|image| image.checks.returned)
            .count()
    };
    !rerun.was_cut_short()
        && rerun.outcome.exit == first.outcome.exit
        && checked(rerun) >= checked(first)
}

fn add_rerun_to(block: &mut Block, result: &str, candidates: &[&mut RerunLeak<'_>]) {
    block.details.push(format!(
        "this stack is cut off, and a rerun with the slow unwinder {result}"
    ));
    for leak in candidates.iter().take(2) {
        block.stacks.push(Stack {
            title: "in the rerun, allocated at:".into(),
            frames: leak.block.frames().to_vec(),
        });
    }
}

/// Adds the reports of one sort that only the rerun met, since a rerun never hides what it found.
fn add_unmet(known: &mut Sightings, rerun: &Evidence, is_of_sort: impl Fn(&Block) -> bool) {
    let met: HashSet<Fingerprint> = known
        .iter()
        .map(|sighting| Fingerprint::of(&sighting.block))
        .collect();
    for sighting in rerun.sightings.iter() {
        if is_of_sort(&sighting.block) && !met.contains(&Fingerprint::of(&sighting.block)) {
            known.insert(sighting.clone());
        }
    }
}

/// Adds the leaks that the fast unwinder hid altogether. `is_checked` says that the rerun shows a
/// leak check that could have seen them.
pub fn add_leaks_on_fibers(first: &mut Evidence, rerun: &Evidence, is_checked: bool) {
    add_unmet(&mut first.sightings, rerun, Block::is_leak);
    if is_checked && has_gone_alike(first, rerun) {
        first.excused = rerun.excused.clone();
        first.sees_into_fibers = true;
    }
}
