//! Finds the leaks whose stacks the fast unwinder cut off, and those of them for which it matters.

use std::cell::OnceCell;
use std::collections::HashSet;

use indexmap::IndexSet;

use crate::evidence::{Evidence, Launched, ProcessModules};
use crate::finding::{Finding, Sighting, Sightings};
use crate::leaks::View;
use crate::report::{Baseline, CutOffLeak};
use crate::suppressions::Rule;
use crate::verdict::growth;
use crate::verdict::second_look::{self, Callers, Questions};

/// The name of a function in libc that calls nothing but the allocator, so that no stack can end
/// before it. Rule files name it for the blocks that `atexit` keeps.
const NEXT_TO_ALLOCATOR: &str = "__new_exitfn";

/// The leaks of a launch whose stacks are cut off.
pub struct CutOffLeaks<'a> {
    launched: &'a Launched<'a>,
    /// Those that a whole stack might show under a rule, or in the baseline.
    questions: Questions,
    /// Those that fail whatever the rest of their stacks is.
    others: Sightings,
}

/// What might be said of a leak if its whole stack were known.
pub struct Prospects<'a> {
    pub baseline: Option<&'a Baseline>,
    /// The tool host's executable, in a `tool:` test.
    pub host: Option<&'a str>,
    /// True if the test is run again in any case.
    pub is_rerun_due: bool,
}

impl<'a> CutOffLeaks<'a> {
    pub fn find(
        launched: &'a Launched<'a>,
        evidence: &Evidence,
        prospects: &Prospects<'_>,
    ) -> Self {
        let mut cut_off = Self {
            launched,
            questions: Questions::default(),
            others: Sightings::default(),
        };
        let (plain_may_match, owner_may_match) = (OnceCell::new(), OnceCell::new());
        for sighting in evidence
            .sightings
            .iter()
            .filter(|sighting| sighting.block.is_leak())
        {
            let modules = cut_off.modules_of(sighting);
            let view = View::of(sighting.block.frames(), &modules);
            if !view.is_cut_off(prospects.host) {
                continue;
            }
            let has_owner = view.has_owner(&modules);
            let may_match = |match_owner| some_rule_may_match(launched, evidence, match_owner);
            let finding = || Finding::of_sighting(sighting, None);
            let in_baseline = prospects
                .baseline
                .map(|baseline| baseline.of_cut_off_leak(&finding(), has_owner));
            let is_in_question = prospects.is_rerun_due
                || in_baseline == Some(CutOffLeak::MayBeKnown)
                || *plain_may_match.get_or_init(|| may_match(false))
                || (!has_owner && *owner_may_match.get_or_init(|| may_match(true)));
            if in_baseline == Some(CutOffLeak::Known) && !prospects.is_rerun_due {
                cut_off
                    .questions
                    .known_as_they_stand
                    .insert(sighting.clone());
            }
            if is_in_question {
                cut_off.questions.leaks.insert(sighting.clone());
            } else {
                cut_off.others.insert(sighting.clone());
            }
        }
        cut_off
    }

    pub fn is_any_in_question(&self) -> bool {
        self.questions.leaks.iter().next().is_some()
    }

    /// True if a stack that keeps growing is cut off, and a rule may match the rest of it.
    pub fn has_growth(&self, evidence: &Evidence, host: Option<&str>) -> bool {
        let modules = ProcessModules::new(self.launched, evidence.heap.pid);
        let (mut is_cut_off, mut lacks_owner) = (false, false);
        for track in &evidence.heap.growing {
            let view = View::of(track.block.frames(), &modules);
            if track.excusal.is_none() && !track.is_of_handles() && view.is_cut_off(host) {
                is_cut_off = true;
                lacks_owner |= !view.has_owner(&modules);
            }
        }
        (is_cut_off && some_rule_may_match(self.launched, evidence, false))
            || (lacks_owner && some_rule_may_match(self.launched, evidence, true))
    }

    /// Replaces each leak in question by what the `rerun` shows of it.
    pub fn resolve(&self, first: &mut Evidence, rerun: &Evidence) {
        second_look::resolve(first, rerun, &self.questions, |sighting| {
            let modules = self.modules_of(sighting);
            Callers::of(View::of(sighting.block.frames(), &modules).callers())
        });
        let modules = ProcessModules::new(self.launched, first.heap.pid);
        growth::resolve(&mut first.heap, &rerun.heap, |track| {
            Callers::of(View::of(track.block.frames(), &modules).callers())
        });
    }

    /// Says of each leak that got no second look that its stack is not whole.
    pub fn mark_the_rest(&self, evidence: &mut Evidence, was_rerun: bool) {
        for mut sighting in evidence.sightings.take_all() {
            let block = &mut sighting.block;
            let is_unresolved = !was_rerun && self.questions.leaks.get(block).is_some();
            if is_unresolved || self.others.get(block).is_some() {
                let detail = "this stack is cut off, or skips callers, at a function without a \
                              frame pointer: `--unwinder slow` shows it whole";
                block.details.push(detail.into());
            }
            evidence.sightings.insert(sighting);
        }
    }

    fn modules_of(&self, sighting: &Sighting) -> ProcessModules<'a> {
        let pid = sighting.shares.keys().flatten().next().copied();
        ProcessModules::new(self.launched, pid)
    }
}

/// True if a leak rule, with or without `match=owner`, may match a frame in some loaded module.
fn some_rule_may_match(launched: &Launched<'_>, evidence: &Evidence, match_owner: bool) -> bool {
    let mut modules = IndexSet::new();
    let leaking: HashSet<u32> = evidence
        .sightings
        .iter()
        .flat_map(|sighting| sighting.shares.keys().flatten().copied())
        .chain(evidence.heap.pid)
        .collect();
    // A child that only forked has the modules of an image with the same program.
    let programs: HashSet<&str> = evidence
        .images
        .iter()
        .filter(|image| leaking.contains(&image.pid))
        .map(|image| image.executable.as_str())
        .collect();
    for image in &evidence.images {
        if programs.is_empty() || programs.contains(image.executable.as_str()) {
            modules.insert(image.executable.as_str());
            modules.extend(image.modules.iter().map(String::as_str));
        }
    }
    let leak_rules = launched.rules.leak_rules().map(|(_, rule)| rule);
    let rules = leak_rules.filter(|rule| rule.annotations.match_owner == match_owner);
    // Only so many modules keep their tables in memory, so each is asked about all rules at once.
    modules.iter().any(|module| {
        let mut rules = rules.clone();
        rules.any(|rule| may_match_in(launched, rule, module))
    })
}

fn may_match_in(launched: &Launched<'_>, rule: &Rule, module: &str) -> bool {
    let pieces = rule.pattern.pieces();
    // The runtime may know the module by a relative path, which an anchored pattern can match.
    let is_in_path = pieces.iter().all(|piece| module.contains(piece));
    is_in_path || (pieces != [NEXT_TO_ALLOCATOR] && launched.names.may_name(module, &pieces))
}
