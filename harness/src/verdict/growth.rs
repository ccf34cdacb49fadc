//! Holds the stacks that keep growing against `max_growth`, and says whether all were seen.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::IndexMap;

use super::budgets::{Account, Charges};
use super::findings::Tally;
use super::second_look::Callers;
use super::{Case, GrowthCause, Proof, Review, RuleUse, Standing, expected};
use crate::evidence::{HeapEvidence, HeapFault};
use crate::finding::{Block, Curve, Finding, GROWTH, Reporter, Share};
use crate::leaks::growth::Track;
use crate::leaks::{Basis, Excusal, allocator_length};
use crate::protocol::HeapState;
use crate::suite::Test;
use crate::suppressions::Rule;
use crate::text;

pub(super) fn review(case: &Case<'_>, review: &mut Review) {
    let Some(limit) = case.test.max_growth else {
        return;
    };
    let heap = &case.evidence.heap;
    if heap.fault.is_none() && heap.cycles == case.test.attach_cycles() {
        review.proofs.set(&Proof::GrowthMeasured, Standing::Shown);
    } else if heap.fault.is_some()
        || !(case.evidence.was_cut_short() || expected::ended_a_process(case))
    {
        review.causes.push(cause(case).into());
    }
    let standing = standing_tracks(case);
    if !standing.is_empty() && !is_over(&standing, limit) {
        review.notices.push(format!(
            "the heap grows by {} per cycle, in {}, which is within max_growth={limit}",
            text::count(bytes_per_cycle(&standing), "byte"),
            text::count(standing.len(), "stack")
        ));
    }
}

fn cause(case: &Case<'_>) -> GrowthCause {
    let heap = &case.evidence.heap;
    let cycle = heap.cycles.saturating_add(1);
    let has_leak_check = case.evidence.images.iter().any(|one| one.checks_leaks());
    match heap.fault.clone() {
        None if !has_leak_check || !case.owes_leak_check => GrowthCause::GrowthNeedsLeakCheck,
        None | Some(HeapFault::State(HeapState::Listed)) => GrowthCause::HeapNotListed { cycle },
        Some(HeapFault::State(HeapState::Locked)) => GrowthCause::HeapStayedLocked { cycle },
        Some(HeapFault::State(HeapState::CopyFailed)) => GrowthCause::HeapCopyFailed { cycle },
        Some(HeapFault::State(HeapState::TooManyStacks)) => {
            GrowthCause::HeapHasTooManyStacks { cycle }
        }
        Some(HeapFault::State(HeapState::NotWritten)) => GrowthCause::HeapListLost {
            cycle,
            error: "it could not be written".into(),
        },
        Some(HeapFault::Unreadable(error)) => GrowthCause::HeapListLost { cycle, error },
        Some(HeapFault::State(HeapState::UnknownRuntime) | HeapFault::NoCanary) => {
            GrowthCause::HeapListIsBlind { cycle }
        }
        Some(HeapFault::HandlesMissing) => GrowthCause::LiveHandlesNotListed { cycle },
        Some(HeapFault::WindowRule(rule)) => GrowthCause::WindowRuleHidesGrowth { rule },
    }
}

/// Adds a finding for each stack that grows, if they are over the limit together. Those that rules
/// excuse are shown if they would have brought the test over it.
pub(super) fn add_findings(case: &Case<'_>, tally: &mut Tally, charges: &mut Charges) {
    let heap = &case.evidence.heap;
    let Some(limit) = case.test.max_growth else {
        return;
    };
    if !is_over(&Vec::from_iter(&heap.growing), limit) {
        return;
    }
    let standing = standing_tracks(case);
    if is_over(&standing, limit) {
        let total = text::count(bytes_per_cycle(&standing), "byte");
        for track in &standing {
            let mut finding = finding(case, track, None);
            if track.curve.has_sizes() {
                finding.details.push(format!(
                    "the test grows by {total} per cycle in all, and has max_growth={limit}"
                ));
            }
            tally.findings.add(finding);
        }
    }

    let mut own_charges = Charges::new();
    for track in &heap.growing {
        let Some(excusal) = excusal_of(case, track) else {
            continue;
        };
        let finding = finding(case, track, case.rules.get(excusal.rule));
        let share = Share {
            blocks: 1,
            bytes: finding.bytes,
            objects: finding.objects.max(1),
        };
        let account = Account {
            rule: excusal.rule,
            pid: heap.pid,
        };
        let used = own_charges.entry(account).or_default();
        used.add(RuleUse::of_leak(excusal, share));
        tally.note_excused(excusal.rule, finding.fingerprint.clone());
        tally.findings.add(finding);
    }
    // Blocks that grow and are lost have been charged by the leak check already.
    for (account, own) in own_charges {
        let used = charges.entry(account).or_default();
        used.hits = used.hits.max(own.hits);
        used.bytes = used.bytes.max(own.bytes);
        used.bytes_beyond_owner = used.bytes_beyond_owner.max(own.bytes_beyond_owner);
    }
}

fn standing_tracks<'a>(case: &Case<'a>) -> Vec<&'a Track> {
    let growing = case.evidence.heap.growing.iter();
    growing
        .filter(|track| excusal_of(case, track).is_none())
        .collect()
}

/// A list of the live heap does not show what holds a block, but the leak check at the end does.
fn excusal_of(case: &Case<'_>, track: &Track) -> Option<Excusal> {
    if track.excusal.is_some() {
        return track.excusal;
    }
    let callers = Callers::of(track.block.frames());
    let (excusal, _) = case.evidence.excused.listed().find(|(excusal, sighting)| {
        let rule = case.rules.get(excusal.rule);
        excusal.basis == Basis::Held
            && rule.is_some_and(|rule| !rule.annotations.window)
            && Callers::of(sighting.block.frames()) == callers
            && track.curve.bytes.last() <= Some(&sighting.bytes())
    })?;
    Some(excusal)
}

/// True if the stacks that no rule matches grow by more than `test` allows.
pub fn is_over_limit(test: &Test, heap: &HeapEvidence) -> bool {
    let unmatched = heap.growing.iter().filter(|track| track.excusal.is_none());
    test.max_growth
        .is_some_and(|limit| is_over(&Vec::from_iter(unmatched), limit))
}

/// No number of bytes can allow for handles that have no size.
fn is_over(tracks: &[&Track], limit: u64) -> bool {
    bytes_per_cycle(tracks) > limit || tracks.iter().any(|track| !track.curve.has_sizes())
}

fn bytes_per_cycle(tracks: &[&Track]) -> u64 {
    let rates = tracks.iter().map(|track| track.curve.bytes_per_cycle());
    rates.fold(0, u64::saturating_add)
}

fn finding(case: &Case<'_>, track: &Track, rule: Option<&Rule>) -> Finding {
    let curve = &track.curve;
    let mut block = Block::new(Reporter::Lsan, GROWTH, describe(curve));
    block.bytes = curve.bytes_per_cycle();
    block.objects = curve.objects_per_cycle();
    block.stacks.clone_from(&track.block.stacks);
    if track.is_of_handles() {
        block.details.push(track.block.message.clone());
    }
    let mut finding = Finding::new(block, rule.map(Rule::excuse));
    finding.curves.push(Curve {
        test: case.test.name.clone(),
        ..curve.clone()
    });
    finding
}

/// "adds 100 bytes per cycle, from 100 after the first to 600 after 6".
fn describe(curve: &Curve) -> String {
    let gain = if curve.has_sizes() {
        text::count(curve.bytes_per_cycle(), "byte")
    } else {
        text::count(curve.objects_per_cycle(), "handle")
    };
    let amounts = curve.amounts();
    format!(
        "adds {gain} per cycle, from {} after cycle 1 to {} after cycle {}",
        amounts.first().unwrap_or(&0),
        amounts.last().unwrap_or(&0),
        amounts.len()
    )
}

/// Replaces the stacks of `first` by the whole ones of a rerun with the slow unwinder, where a rule
/// excuses some of those. Growth that the rerun shows less of stays as it is.
///
/// `callers_of` gives the part of a first-run stack that can be trusted.
pub fn resolve(
    first: &mut HeapEvidence,
    rerun: &HeapEvidence,
    callers_of: impl Fn(&Track) -> Callers,
) {
    let mut groups: IndexMap<Callers, Vec<Track>> = IndexMap::new();
    for track in std::mem::take(&mut first.growing) {
        if track.is_of_handles() {
            first.growing.push(track);
        } else {
            groups.entry(callers_of(&track)).or_default().push(track);
        }
    }
    groups.sort_by_cached_key(|callers, _| Reverse(callers.depth()));

    let mut unclaimed: Vec<&Track> = rerun.growing.iter().collect();
    for (callers, group) in groups {
        let is_same = |track: &mut &Track| {
            let frames = track.block.frames();
            Callers::of(&frames[allocator_length(frames)..]).starts_with(&callers)
        };
        let whole: Vec<&Track> = unclaimed.extract_if(.., is_same).collect();
        if whole.iter().any(|track| track.excusal.is_some())
            && bytes_per_cycle(&whole) >= bytes_per_cycle(&Vec::from_iter(&group))
        {
            first.growing.extend(whole.into_iter().cloned());
        } else {
            first.growing.extend(group);
        }
    }
}

/// Adds the growth on fibers, which only the rerun with the slow unwinder can have seen.
pub fn add_growth_on_fibers(first: &mut HeapEvidence, rerun: &HeapEvidence) {
    let caller = |track: &Track| {
        let frames = track.block.frames();
        let callers = &frames[allocator_length(frames)..];
        Callers::of(&callers[..allocator_length(callers)])
    };
    let met: HashSet<Callers> = first.growing.iter().map(caller).collect();
    for track in &rerun.growing {
        if !met.contains(&caller(track)) {
            first.growing.push(track.clone());
        }
    }
    if rerun.cycles < first.cycles {
        first.cycles = rerun.cycles;
        first.fault.clone_from(&rerun.fault);
    }
}
