//! Leaks whose stacks the fast unwinder cut off, judged by a rerun with the slow one.
//!
//! A rerun excuses a leak only by showing the same allocation site, with at least as many bytes,
//! under a rule. One that merely did not recur still fails.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;

use super::findings::{is_ours, rows_without_canary};
use crate::evidence::{Evidence, Share, Sighting, Sightings};
use crate::finding::{Block, Fingerprint, Frame, Owner, Stack};
use crate::suppressions::{RuleId, RuleSet};
use crate::text;

/// Below one of these lies nothing that a rule should name.
const ENTRY_POINTS: &[&str] = &[
    "main",
    "start_thread",
    "call_init",
    "__run_exit_handlers",
    "__cxa_finalize",
];

/// Frames by module and offset, which are the same in every run.
pub type Site = Vec<(String, u64)>;

fn site(frames: &[Frame]) -> Site {
    // Frame 0 is the allocator, whose address depends on the unwinder.
    frames
        .iter()
        .skip(1)
        .map(|frame| (text::base_name(&frame.module).to_owned(), frame.offset))
        .collect()
}

/// The part of a stack that can be trusted, if that is not all of it.
///
/// A function without a frame pointer either ends the stack or, worse, makes it skip its caller.
pub fn cut_off(
    frames: &[Frame],
    host: Option<&str>,
    has_frame_pointer: impl Fn(&Frame) -> bool,
) -> Option<Site> {
    let mut has_passed_program = false;
    for (at, frame) in frames.iter().enumerate().skip(1) {
        let owner = frame.owner();
        let starts_thread =
            frames[at - 1].function.contains("_M_run") || frame.function.contains("__thread_proxy");
        if ENTRY_POINTS.contains(&&*frame.function)
            || starts_thread
            || Some(&*frame.module) == host
            || (owner == Owner::Runtime && has_passed_program && at + 2 >= frames.len())
        {
            return None;
        }
        has_passed_program |= owner == Owner::Program;
        if frame.is_probe()
            && has_passed_program
            && frames
                .get(at + 1)
                .is_some_and(|below| below.owner() == Owner::System)
        {
            return None;
        }
        if !has_frame_pointer(frame) {
            let inlined = frames[at..]
                .iter()
                .take_while(|other| other.offset == frame.offset && other.module == frame.module)
                .count();
            return Some(site(&frames[..at + inlined]));
        }
    }
    Some(site(frames)).filter(|site| !site.is_empty())
}

/// Bytes of the rerun that a leak of the first run can be booked to.
struct Room<'a> {
    block: &'a Block,
    rule: Option<RuleId>,
    bytes: u64,
    objects: u64,
}

/// Replaces each cut-off leak in `first` by what `second`, a run without leak rules, shows of it.
pub fn resolve(
    first: &mut Evidence,
    second: &Evidence,
    rules: &RuleSet,
    cut_off: impl Fn(&Block) -> Option<Site>,
) {
    let mut groups: IndexMap<Site, Vec<Sighting>> = IndexMap::new();
    let mut kept = Sightings::default();
    for sighting in first.sightings.iter().cloned() {
        match cut_off(&sighting.block) {
            Some(site) => groups.entry(site).or_default().push(sighting),
            None => kept.insert(sighting),
        }
    }
    let whole = second
        .sightings
        .iter()
        .filter(|sighting| sighting.block.is_leak() && !is_ours(sighting));
    let whole: Vec<_> = whole
        .map(|sighting| {
            (
                sighting,
                site(sighting.block.frames()),
                rules.covering(&sighting.block).map(|(id, _)| id),
            )
        })
        .collect();

    // What the first run already excused cannot vouch for more.
    let mut unclaimed: HashMap<RuleId, u64> = HashMap::new();
    whole
        .iter()
        .filter_map(|(sighting, _, rule)| Some(((*rule)?, sighting.bytes())))
        .for_each(|(rule, bytes)| *unclaimed.entry(rule).or_default() += bytes);
    for row in first.images.iter().flat_map(rows_without_canary) {
        rules.leak_rule(&row.pattern).map(|(id, _)| {
            unclaimed
                .entry(id)
                .and_modify(|bytes| *bytes = bytes.saturating_sub(row.bytes))
        });
    }

    for (start, group) in groups {
        let mut left = unclaimed.clone();
        let mut rooms: Vec<Room<'_>> = Vec::new();
        for (sighting, _, rule) in whole.iter().filter(|(_, site, _)| site.starts_with(&start)) {
            let bytes = rule
                .and_then(|rule| left.get_mut(&rule))
                .map_or(sighting.bytes(), |left| take(left, sighting.bytes()));
            rooms.push(Room {
                block: &sighting.block,
                rule: *rule,
                bytes,
                objects: sighting.objects(),
            });
        }
        // Whatever no rule covers is booked first, so that it always fails.
        rooms.sort_by_key(|room| room.rule.is_some());
        if rooms.iter().map(|room| room.bytes).sum::<u64>()
            >= group.iter().map(Sighting::bytes).sum()
        {
            for booked in book(&group, rooms.into()) {
                booked.excused_by.map(|rule| {
                    unclaimed
                        .entry(rule)
                        .and_modify(|bytes| *bytes = bytes.saturating_sub(booked.bytes()))
                });
                kept.insert(booked);
            }
        } else {
            group
                .into_iter()
                .for_each(|sighting| kept.insert(unexplained(sighting, &rooms)));
        }
    }
    // A rerun never hides what it found.
    let news = second
        .sightings
        .iter()
        .filter(|sighting| !sighting.block.is_leak());
    let fingerprints: HashSet<_> = kept
        .iter()
        .map(|sighting| Fingerprint::of(&sighting.block))
        .collect();
    news.filter(|sighting| !fingerprints.contains(&Fingerprint::of(&sighting.block)))
        .for_each(|sighting| kept.insert(sighting.clone()));
    // What the rerun lost may be the very leak that no rule covers.
    kept.has_overflowed |= first.sightings.has_overflowed || second.sightings.has_overflowed;
    first.lost_writes |= second.lost_writes;
    first.outcome.interrupted |= second.outcome.interrupted;
    first.sightings = kept;
}

fn take(from: &mut u64, wanted: u64) -> u64 {
    let taken = wanted.min(*from);
    *from -= taken;
    taken
}

/// The first run's bytes and processes, under the rerun's stacks.
fn book(group: &[Sighting], mut rooms: VecDeque<Room<'_>>) -> Vec<Sighting> {
    let mut booked = Vec::new();
    rooms.retain(|room| room.bytes > 0);
    for (pid, mut share) in group.iter().flat_map(|sighting| sighting.shares.clone()) {
        while let Some(room) = rooms.front_mut().filter(|_| share.bytes > 0) {
            let bytes = take(&mut room.bytes, share.bytes);
            share.bytes -= bytes;
            let wanted = if share.bytes == 0 {
                share.objects
            } else {
                room.objects
            };
            let objects = take(&mut share.objects, wanted);
            room.objects = room.objects.saturating_sub(objects);
            let blocks = std::mem::take(&mut share.blocks).max(1);
            booked.push(Sighting {
                block: room.block.clone(),
                shares: [(
                    pid,
                    Share {
                        blocks,
                        bytes,
                        objects,
                    },
                )]
                .into(),
                excused_by: room.rule,
            });
            rooms.pop_front_if(|room| room.bytes == 0);
        }
    }
    booked
}

fn unexplained(mut sighting: Sighting, rooms: &[Room<'_>]) -> Sighting {
    let note = if rooms.is_empty() {
        "a rerun with the slow unwinder did not leak here"
    } else {
        "a rerun with the slow unwinder leaked less here"
    };
    sighting
        .block
        .details
        .push(format!("this stack is cut off, and {note}"));
    let seen = rooms.iter().take(2).map(|room| Stack {
        title: "in the rerun, allocated at:".into(),
        frames: room.block.frames().to_vec(),
    });
    sighting.block.stacks.extend(seen);
    sighting
}
