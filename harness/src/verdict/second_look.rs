//! Judges the leaks whose stacks the fast unwinder cut off, by a rerun with the slow one.
//!
//! A rerun excuses a leak only by showing the same allocation site, with at least as many bytes,
//! under a rule. A leak that merely did not recur still fails.

use std::collections::{HashMap, HashSet, VecDeque};
use std::mem;

use indexmap::IndexMap;

use super::canary;
use crate::evidence::{Evidence, Share, Sighting, Sightings};
use crate::finding::{Block, Fingerprint, Frame, Owner, Stack};
use crate::suppressions::{RuleId, RuleSet};
use crate::text;

/// Below one of these functions lies nothing that a rule should name.
const ENTRY_POINTS: &[&str] = &[
    "main",
    "start_thread",
    "call_init",
    "__run_exit_handlers",
    "__cxa_finalize",
];

/// The callers of an allocator, by module name and offset, which are the same in every run.
pub type Callers = Vec<(String, u64)>;

fn callers(frames: &[Frame]) -> Callers {
    // Frame 0 is the allocator, whose address depends on the unwinder.
    let beyond_allocator = frames.iter().skip(1);
    beyond_allocator
        .map(|frame| (text::base_name(&frame.module).to_owned(), frame.offset))
        .collect()
}

/// The part of a stack that can be trusted, if that is not all of it.
///
/// A function without a frame pointer either ends the stack or, worse, makes it skip its caller.
/// `host` is the module of the tool host, whose frames end the stack of a hosted tool.
pub fn trusted_part(
    frames: &[Frame],
    host: Option<&str>,
    has_frame_pointer: impl Fn(&Frame) -> bool,
) -> Option<Callers> {
    let mut has_passed_program = false;
    for (index, frame) in frames.iter().enumerate().skip(1) {
        has_passed_program |= frame.owner() == Owner::Program;
        if Some(frame.module.as_str()) == host
            || is_entry_point(frames, index)
            || (has_passed_program && is_start_in_runtime(frames, index))
        {
            return None;
        }
        if !has_frame_pointer(frame) {
            let is_inlined_here =
                |other: &&Frame| other.offset == frame.offset && other.module == frame.module;
            let inlined = frames[index..].iter().take_while(is_inlined_here).count();
            return Some(callers(&frames[..index + inlined]));
        }
    }
    if frames.len() > 1 {
        Some(callers(frames))
    } else {
        None
    }
}

/// True if the frame at `index`, which is not the first, is where a program or a thread began.
fn is_entry_point(frames: &[Frame], index: usize) -> bool {
    let function = frames[index].function.as_str();
    ENTRY_POINTS.contains(&function)
        || function.contains("__thread_proxy")
        || frames[index - 1].function.contains("_M_run")
}

/// True if the frame at `index` is a runtime's start of a thread, or the probe's start of `main`.
fn is_start_in_runtime(frames: &[Frame], index: usize) -> bool {
    let frame = &frames[index];
    let is_near_bottom = index + 2 >= frames.len();
    let is_called_by_system = frames
        .get(index + 1)
        .is_some_and(|caller| caller.owner() == Owner::System);
    (frame.owner() == Owner::Runtime && is_near_bottom) || (frame.is_probe() && is_called_by_system)
}

/// A leak from the slow-unwinder rerun, with the bytes not yet matched to a first-run leak.
#[derive(Clone)]
struct RerunLeak<'a> {
    block: &'a Block,
    callers: Callers,
    rule: Option<RuleId>,
    bytes: u64,
    objects: u64,
}

/// For each rule, the bytes of the rerun that it can still vouch for.
type Allowances = HashMap<RuleId, u64>;

/// Replaces each cut-off leak in `first` by what `rerun`, a run without leak rules, shows of it.
pub fn resolve(
    first: &mut Evidence,
    rerun: &Evidence,
    rules: &RuleSet,
    trusted_part: impl Fn(&Block) -> Option<Callers>,
) {
    let mut cut_off: IndexMap<Callers, Vec<Sighting>> = IndexMap::new();
    let mut resolved = Sightings::default();
    for sighting in first.sightings.iter().cloned() {
        match trusted_part(&sighting.block) {
            Some(callers) => cut_off.entry(callers).or_default().push(sighting),
            None => resolved.insert(sighting),
        }
    }

    let rerun_leaks = leaks_of(rerun, rules);
    let mut allowances = allowances(&rerun_leaks, first, rules);
    for (callers, group) in cut_off {
        let candidates = candidates_for(&callers, &rerun_leaks, allowances.clone());
        let rerun_bytes: u64 = candidates.iter().map(|leak| leak.bytes).sum();
        if rerun_bytes < group.iter().map(Sighting::bytes).sum() {
            for sighting in group {
                resolved.insert(unexplained(sighting, &candidates));
            }
            continue;
        }
        for sighting in match_bytes(&group, candidates) {
            if let Some(allowance) = sighting
                .excused_by
                .and_then(|rule| allowances.get_mut(&rule))
            {
                take(allowance, sighting.bytes());
            }
            resolved.insert(sighting);
        }
    }
    add_errors_of(rerun, &mut resolved);

    // What the rerun lost may be the very leak that no rule covers.
    resolved.has_overflowed |= first.sightings.has_overflowed || rerun.sightings.has_overflowed;
    first.lost_writes |= rerun.lost_writes;
    first.outcome.interrupted |= rerun.outcome.interrupted;
    first.sightings = resolved;
}

fn leaks_of<'a>(rerun: &'a Evidence, rules: &RuleSet) -> Vec<RerunLeak<'a>> {
    let mut leaks = Vec::new();
    for sighting in rerun.sightings.iter() {
        if sighting.block.is_leak() && !canary::is_ours(sighting) {
            let total = sighting.total();
            leaks.push(RerunLeak {
                block: &sighting.block,
                callers: callers(sighting.block.frames()),
                rule: rules.covering(&sighting.block).map(|(id, _)| id),
                bytes: total.bytes,
                objects: total.objects,
            });
        }
    }
    leaks
}

/// What each rule covers in the rerun, less what it had already excused in the first run.
fn allowances(rerun_leaks: &[RerunLeak<'_>], first: &Evidence, rules: &RuleSet) -> Allowances {
    let mut allowances = Allowances::new();
    for leak in rerun_leaks {
        if let Some(rule) = leak.rule {
            *allowances.entry(rule).or_default() += leak.bytes;
        }
    }
    for row in first.images.iter().flat_map(canary::rows_without_it) {
        if let Some((rule, _)) = rules.leak_rule(&row.pattern)
            && let Some(allowance) = allowances.get_mut(&rule)
        {
            take(allowance, row.bytes);
        }
    }
    allowances
}

/// The rerun's leaks whose stacks begin with `callers`, each cut down to its rule's allowance.
fn candidates_for<'a>(
    callers: &Callers,
    rerun_leaks: &[RerunLeak<'a>],
    mut allowances: Allowances,
) -> Vec<RerunLeak<'a>> {
    let mut candidates = Vec::new();
    for leak in rerun_leaks
        .iter()
        .filter(|leak| leak.callers.starts_with(callers))
    {
        let mut candidate = leak.clone();
        if let Some(allowance) = leak.rule.and_then(|rule| allowances.get_mut(&rule)) {
            candidate.bytes = take(allowance, leak.bytes);
        }
        candidates.push(candidate);
    }
    // Whatever no rule covers is matched first, so that it always fails.
    candidates.sort_by_key(|leak| leak.rule.is_some());
    candidates
}

/// Takes as much of `wanted` out of `from` as there is, and returns how much that was.
fn take(from: &mut u64, wanted: u64) -> u64 {
    let taken = wanted.min(*from);
    *from -= taken;
    taken
}

/// The first run's bytes and processes, under the rerun's stacks.
fn match_bytes(group: &[Sighting], candidates: Vec<RerunLeak<'_>>) -> Vec<Sighting> {
    let mut candidates: VecDeque<_> = candidates
        .into_iter()
        .filter(|leak| leak.bytes > 0)
        .collect();
    let mut matched = Vec::new();
    for (pid, mut left) in group.iter().flat_map(|sighting| sighting.shares.clone()) {
        while left.bytes > 0
            && let Some(leak) = candidates.front_mut()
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
            matched.push(Sighting {
                block: leak.block.clone(),
                shares: IndexMap::from([(
                    pid,
                    Share {
                        blocks,
                        bytes,
                        objects,
                    },
                )]),
                excused_by: leak.rule,
            });
            if leak.bytes == 0 {
                candidates.pop_front();
            }
        }
    }
    matched
}

/// Adds to a leak that stays cut off what the rerun showed in its place.
fn unexplained(mut sighting: Sighting, candidates: &[RerunLeak<'_>]) -> Sighting {
    let result = if candidates.is_empty() {
        "did not leak here"
    } else {
        "leaked less here"
    };
    sighting.block.details.push(format!(
        "this stack is cut off, and a rerun with the slow unwinder {result}"
    ));
    for leak in candidates.iter().take(2) {
        sighting.block.stacks.push(Stack {
            title: "in the rerun, allocated at:".into(),
            frames: leak.block.frames().to_vec(),
        });
    }
    sighting
}

/// Adds the errors that only the rerun met, since a rerun never hides what it found.
fn add_errors_of(rerun: &Evidence, resolved: &mut Sightings) {
    let met: HashSet<Fingerprint> = resolved
        .iter()
        .map(|sighting| Fingerprint::of(&sighting.block))
        .collect();
    for sighting in rerun.sightings.iter() {
        if !sighting.block.is_leak() && !met.contains(&Fingerprint::of(&sighting.block)) {
            resolved.insert(sighting.clone());
        }
    }
}
