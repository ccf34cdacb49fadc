//! Why a leak check that ran to its end could not have seen a leak.

pub mod reports;

use super::{BlindCause, Case, Cause};
use crate::evidence::{CanaryFate, Image};
use crate::leaks::Basis;
use crate::parse::RuleRow;
use crate::protocol::CANARY_BLOCK_BYTES;
use crate::suppressions::{Pattern, RuleId, names_allocator, names_program_start};
use crate::text::base_name;

/// A leak rule as it bears on one process, from a rule file or from the program itself.
struct Suspect<'a> {
    pattern: &'a Pattern,
    cited: String,
    /// False for a `match=owner` rule, which sees no frame of the runtime, of libc, or of a caller.
    sees_every_frame: bool,
    has_excused: bool,
}

pub fn of(case: &Case<'_>, image: &Image) -> Option<Cause> {
    let program = image.name().to_owned();
    if image.checks.not_intercepted || image.setup.own_allocator.is_some() {
        Some(reports::own_allocator(image))
    } else if image.checks.untracked {
        Some(BlindCause::TrackingDisabled { program }.into())
    } else if image.checks.capped {
        Some(BlindCause::StackCapReached { program }.into())
    } else if let Some(library) = image.deep_bound.first() {
        Some(
            BlindCause::DeepBind {
                program,
                library: base_name(library).into(),
            }
            .into(),
        )
    } else {
        hidden_canary(case, image).or_else(|| blinding_rule(case, image))
    }
}

/// The row of the runtime's table that most likely took a canary which no list showed.
pub fn row_that_took_canary(image: &Image) -> Option<&RuleRow> {
    if !image.checks.has_canary || image.checks.canary != CanaryFate::Unseen {
        return None;
    }
    let large_enough = image
        .checks
        .rule_rows
        .iter()
        .filter(|row| row.bytes >= CANARY_BLOCK_BYTES);
    large_enough.max_by_key(|row| hides_allocator(image, &Pattern::new(&row.pattern)))
}

fn hidden_canary(case: &Case<'_>, image: &Image) -> Option<Cause> {
    if !image.checks.has_canary {
        return None;
    }
    match (image.checks.canary, row_that_took_canary(image)) {
        (CanaryFate::Seen, _) => None,
        (CanaryFate::HiddenBy(rule), _) => hidden_by(case, rule),
        (CanaryFate::Unseen, Some(row)) => Some(
            BlindCause::RuleHidesAllocator {
                rule: cite(case, &row.pattern),
            }
            .into(),
        ),
        (CanaryFate::Unseen, None) => Some(
            BlindCause::CanaryUnseen {
                program: image.name().into(),
            }
            .into(),
        ),
    }
}

fn hidden_by(case: &Case<'_>, rule: RuleId) -> Option<Cause> {
    Some(
        BlindCause::RuleHidesAllocator {
            rule: case.rules.get(rule)?.cited(),
        }
        .into(),
    )
}

/// A rule that matches a frame which all the program's allocations have, or all of one family.
fn blinding_rule(case: &Case<'_>, image: &Image) -> Option<Cause> {
    let checks = &image.checks;
    let has_row = |pattern: &Pattern| {
        checks
            .rule_rows
            .iter()
            .any(|row| row.pattern == pattern.as_str())
    };
    let built_in_lines = checks.built_in_rules.lines();
    let built_in_patterns = built_in_lines.filter_map(|line| line.trim().strip_prefix("leak:"));
    let built_in: Vec<Pattern> = built_in_patterns.map(Pattern::new).collect();

    let runtime = image.runtime.as_ref().map_or("", |runtime| &runtime.path);
    let paths = [runtime, &image.executable, source_folder(image)];
    let mut suspects = Vec::new();
    for (id, rule) in case.rules.leak_rules_that_may_blind(&paths) {
        suspects.push(Suspect {
            pattern: &rule.pattern,
            cited: rule.cited(),
            sees_every_frame: !rule.annotations.match_owner,
            has_excused: has_row(&rule.pattern)
                || checks.excusals.iter().any(|excusal| excusal.rule == id),
        });
    }
    for pattern in &built_in {
        suspects.push(Suspect {
            pattern,
            cited: cite(case, pattern.as_str()),
            sees_every_frame: true,
            has_excused: has_row(pattern),
        });
    }
    if let Some(cause) = suspects
        .into_iter()
        .find_map(|suspect| how_it_blinds(suspect, image))
    {
        return Some(cause);
    }
    let by_allocator = checks
        .excusals
        .iter()
        .find(|excusal| excusal.basis == Basis::Allocator)?;
    hidden_by(case, by_allocator.rule)
}

fn how_it_blinds(suspect: Suspect<'_>, image: &Image) -> Option<Cause> {
    let Suspect {
        pattern,
        cited: rule,
        ..
    } = suspect;
    if suspect.sees_every_frame {
        if names_allocator(pattern).is_some_and(|name| name.starts_with("operator new")) {
            return Some(BlindCause::RuleHidesOperatorNew { rule }.into());
        }
        if let Some(frame) = names_program_start(pattern) {
            return Some(
                BlindCause::RuleHidesProgramStart {
                    rule,
                    frame: frame.into(),
                }
                .into(),
            );
        }
        if hides_allocator(image, pattern) {
            return Some(BlindCause::RuleHidesAllocator { rule }.into());
        }
    }
    if pattern.matches(&image.executable) {
        return Some(
            BlindCause::RuleHidesProgram {
                rule,
                path: image.executable.clone(),
            }
            .into(),
        );
    }
    let folder = source_folder(image);
    if suspect.has_excused && pattern.matches(folder) {
        return Some(
            BlindCause::RuleHidesSourceFolder {
                rule,
                folder: folder.into(),
            }
            .into(),
        );
    }
    None
}

fn source_folder(image: &Image) -> &str {
    let source = &image.checks.main_source;
    source.rfind('/').map_or("", |slash| &source[..=slash])
}

fn hides_allocator(image: &Image, pattern: &Pattern) -> bool {
    let runtime = image.runtime.as_ref();
    names_allocator(pattern).is_some()
        || runtime.is_some_and(|runtime| pattern.matches(&runtime.path))
}

fn cite(case: &Case<'_>, pattern: &str) -> String {
    match case.rules.leak_rule(pattern) {
        Some((_, rule)) => rule.cited(),
        None => format!("`leak:{pattern}` (compiled in through __lsan_default_suppressions)"),
    }
}
