//! Turns sightings into findings, and counts what each rule excused.

use serde::{Deserialize, Serialize};

use super::budgets::{self, Charges};
use super::{Case, Verdict};
use crate::evidence::{Image, Share, Sighting};
use crate::finding::{Block, Finding, Frame, Reporter};
use crate::parse::RuleRow;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suppressions::{
    CANARY_BLOCKS, CANARY_BYTES, CANARY_PATTERN, Pattern, Rule, RuleId, RuleSet,
};
use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleUse {
    /// Leaked objects for a leak rule, reports for any other.
    pub hits: u64,
    pub bytes: u64,
}

impl RuleUse {
    pub fn of(block: &Block, share: Share) -> Self {
        Self {
            hits: if block.is_leak() {
                share.objects
            } else {
                share.blocks
            },
            bytes: share.bytes,
        }
    }

    pub fn add(&mut self, other: Self) {
        *self = Self {
            hits: self.hits.saturating_add(other.hits),
            bytes: self.bytes.saturating_add(other.bytes),
        };
    }
}

pub fn gather(case: &Case<'_>, verdict: &mut Verdict) {
    let counted = counting_runtimes(case);
    let has_ubsan = case
        .evidence
        .images
        .iter()
        .any(|image| image.is_instrumented_for(Sanitizer::Ubsan));
    let is_counted = |rule: &Rule| {
        (counted.contains(rule.rule_type.sanitizer()) && rule.is_matched_by_harness())
            || (has_ubsan && case.rules.holds_back(rule))
    };
    let countable = case.rules.iter().filter(|(_, rule)| is_counted(rule));
    verdict.rule_uses = countable.map(|(id, _)| (id, RuleUse::default())).collect();

    let mut charges = Charges::new();
    for sighting in case
        .evidence
        .sightings
        .iter()
        .filter(|sighting| !is_ours(sighting))
    {
        let rule = excusing_rule(case, sighting);
        let finding = Finding::new(sighting.block.clone(), rule.map(|(_, rule)| rule.excuse()));
        let Share {
            blocks,
            bytes,
            objects,
        } = sighting.total();
        verdict.findings.add(Finding {
            occurrences: blocks,
            bytes,
            objects,
            ..finding
        });
        for ((pid, share), (id, _)) in sighting
            .shares
            .iter()
            .filter_map(|share| Some((share, rule?)))
        {
            charges
                .entry((id, *pid))
                .or_default()
                .add(RuleUse::of(&sighting.block, *share));
        }
    }
    for (image, row) in case
        .evidence
        .images
        .iter()
        .flat_map(|image| rows_without_canary(image).map(move |row| (image, row)))
    {
        match case.rules.leak_rule(&row.pattern) {
            Some((id, _)) => charges
                .entry((id, Some(image.pid)))
                .or_default()
                .add(RuleUse {
                    hits: row.objects,
                    bytes: row.bytes,
                }),
            None if RUNTIMES_OWN_RULES.contains(&&*row.pattern) => {}
            None => verdict.notices.push(format!(
                "`leak:{}`, a rule that is compiled into the program, hid leaks",
                text::one_line(&row.pattern, 200)
            )),
        }
    }
    settle(case.rules, &charges, verdict);
    count_race_rules(case.rules, &case.evidence.race_rule_rows, verdict);
}

pub fn count_race_rules(rules: &RuleSet, rows: &[RuleRow], verdict: &mut Verdict) {
    for row in rows {
        if let Some((id, _)) = rules
            .iter()
            .find(|(_, rule)| rule.to_string() == row.pattern)
        {
            verdict.rule_uses.entry(id).or_default().add(RuleUse {
                hits: row.objects,
                bytes: 0,
            });
        }
    }
}

/// Adds what the rules excused to their counts, and a finding for each budget that it broke.
pub fn settle(rules: &RuleSet, charges: &Charges, verdict: &mut Verdict) {
    charges
        .iter()
        .for_each(|((id, _), used)| verdict.rule_uses.entry(*id).or_default().add(*used));
    budgets::overruns(rules, charges)
        .into_iter()
        .for_each(|finding| verdict.findings.add(finding));
}

/// Only these say which rules were hit, so only for them does silence mean zero.
fn counting_runtimes(case: &Case<'_>) -> Sanitizers {
    let of_image = |image: &Image| match image.has_runtime(|kind| kind == Sanitizer::Tsan) {
        true => image.ended.then_some(Sanitizer::Tsan),
        false => image.checks.scanned.then_some(Sanitizer::Lsan),
    };
    case.evidence.images.iter().filter_map(of_image).collect()
}

const RUNTIMES_OWN_RULES: [&str; 2] = ["*tls_get_addr*", "*dlerror*"];

/// The runtimes apply their rules before they print. UBSan does not in a fatal build, and no
/// runtime does once it has lost our options.
pub fn excusing_rule<'a>(case: &Case<'a>, sighting: &Sighting) -> Option<(RuleId, &'a Rule)> {
    if let Some(id) = sighting.excused_by {
        return case.rules.get(id).map(|rule| (id, rule));
    }
    let had_our_rules =
        |pid: &Option<u32>| pid.is_some_and(|pid| case.evidence.pids.contains(&pid));
    let is_runtimes_word =
        sighting.block.reporter != Reporter::Ubsan && sighting.shares.keys().all(had_our_rules);
    if is_runtimes_word {
        None
    } else {
        case.rules.covering(&sighting.block)
    }
}

/// A leak that harness brought about: the canary, or the file name of an unloaded library's profile runtime.
pub fn is_ours(sighting: &Sighting) -> bool {
    let is_profile_name = sighting
        .block
        .frames()
        .get(1)
        .is_some_and(|frame| frame.function == "parseAndSetFilename");
    is_canary(sighting) || (sighting.block.is_leak() && is_profile_name)
}

/// It shows among the leaks only when its own rule missed it.
pub fn is_canary(sighting: &Sighting) -> bool {
    let is_planted = sighting.block.frames().iter().take(3).any(Frame::is_probe);
    sighting.block.is_leak() && sighting.block.bytes.is_multiple_of(CANARY_BYTES) && is_planted
}

/// The row that took the canary: its own, or that of a rule which hides the allocator.
pub fn canary_row(image: &Image) -> Option<&RuleRow> {
    let rows = image.checks.has_canary.then_some(&image.checks.rule_rows)?;
    let own = rows.iter().find(|row| row.pattern == CANARY_PATTERN);
    own.or_else(|| {
        rows.iter()
            .filter(|row| row.bytes >= CANARY_BYTES)
            .max_by_key(|row| hides_allocator(image, row))
    })
}

fn hides_allocator(image: &Image, row: &RuleRow) -> bool {
    let pattern = Pattern::new(&*row.pattern);
    pattern.matches("__interceptor_malloc")
        || image
            .runtime
            .as_ref()
            .is_some_and(|runtime| pattern.matches(&runtime.path))
}

pub fn rows_without_canary(image: &Image) -> impl Iterator<Item = RuleRow> + '_ {
    let taker = canary_row(image);
    let subtract = move |row: &RuleRow| {
        let blocks = if taker == Some(row) {
            CANARY_BLOCKS.min(row.bytes / CANARY_BYTES).min(row.objects)
        } else {
            0
        };
        RuleRow {
            objects: row.objects - blocks,
            bytes: row.bytes - blocks * CANARY_BYTES,
            ..row.clone()
        }
    };
    image
        .checks
        .rule_rows
        .iter()
        .map(subtract)
        .filter(|row| row.objects > 0 && row.pattern != CANARY_PATTERN)
}
