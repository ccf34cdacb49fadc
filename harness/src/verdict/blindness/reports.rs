//! Why a process could not have reported an error, and what narrowed its sight.

use indexmap::{IndexMap, IndexSet};

use crate::evidence::Image;
use crate::sanitizer::option_list::{self, Item};
use crate::sanitizer::{Effect, Sanitizer, Sanitizers};
use crate::suppressions::{Pattern, hides_every_race};
use crate::text;
use crate::verdict::{BlindCause, Case, Cause};

const MAX_CITED_CHARS: usize = 100;

/// One option that is in effect in a process.
struct Setting {
    variable: Sanitizer,
    text: String,
    effect: Effect,
}

/// The causes against the processes in which a sanitizer was to look.
pub fn hindrances(case: &Case<'_>) -> Vec<Cause> {
    let sanitizers = case.sanitizers();
    let mut causes = Vec::new();
    for image in &case.evidence.images {
        let looking = looking_in(image, &sanitizers);
        causes.extend(why_blind(case, image, &looking));
        if let Some(place) = image.lost_logs.first() {
            let place = if place.is_empty() {
                "a closed descriptor"
            } else {
                place
            };
            causes.push(
                BlindCause::ReportsDiverted {
                    program: image.name().into(),
                    place: place.into(),
                }
                .into(),
            );
        }
    }
    causes
}

/// Those of `sanitizers` that have checks in the image. The leak check has a review of its own.
fn looking_in(image: &Image, sanitizers: &Sanitizers) -> Sanitizers {
    let is_served = |sanitizer| sanitizer == Sanitizer::Ubsan || image.has_runtime(sanitizer);
    sanitizers
        .iter()
        .filter(|&sanitizer| sanitizer != Sanitizer::Lsan)
        .filter(|&sanitizer| is_served(sanitizer) && image.is_instrumented_for(sanitizer))
        .collect()
}

/// A cause that names an allocator, an option or a rule says more than a silent canary.
fn why_blind(case: &Case<'_>, image: &Image, looking: &Sanitizers) -> Option<Cause> {
    let program = image.name().to_owned();
    let watches_memory = looking.contains(Sanitizer::Asan) || looking.contains(Sanitizer::Tsan);
    if watches_memory && image.setup.own_allocator.is_some() {
        return Some(own_allocator(image));
    }
    let mut settings = settings_of(image).into_iter();
    if watches_memory
        && let Some(setting) = settings.find(|setting| setting.effect == Effect::Blinds)
    {
        return Some(
            BlindCause::OptionBlinds {
                program,
                option: setting.text,
            }
            .into(),
        );
    }
    if looking.contains(Sanitizer::Tsan)
        && let Some(rule) = rule_against_every_race(case, image)
    {
        return Some(BlindCause::RuleHidesEveryRace { rule }.into());
    }
    let sanitizer = looking
        .iter()
        .find(|sanitizer| image.setup.unreported.contains(sanitizer))?;
    Some(BlindCause::ErrorUnreported { program, sanitizer }.into())
}

pub(super) fn own_allocator(image: &Image) -> Cause {
    let allocator = match &image.setup.own_allocator {
        Some(allocator) => format!("the `{}` in {}", allocator.function, allocator.module),
        None => "another `malloc`".into(),
    };
    BlindCause::OwnAllocator {
        program: image.name().into(),
        allocator,
    }
    .into()
}

fn rule_against_every_race(case: &Case<'_>, image: &Image) -> Option<String> {
    let mut rules = case.rules.iter();
    if let Some((_, rule)) = rules.find(|(_, rule)| hides_every_race(rule, &image.executable)) {
        return Some(rule.cited());
    }
    for line in &image.setup.built_in_rules {
        if let Some(("race" | "race_top", pattern)) = line.split_once(':')
            && Pattern::new(pattern).matches(&image.executable)
        {
            let line = text::one_line(line, MAX_CITED_CHARS);
            return Some(format!(
                "`{line}` (compiled in through __tsan_default_suppressions)"
            ));
        }
    }
    None
}

/// The last value of each option, in the variables that the image's runtime reads.
fn settings_of(image: &Image) -> Vec<Setting> {
    let mut settings = Vec::new();
    for (&variable, list) in &image.setup.options {
        let is_read = match variable {
            Sanitizer::Asan | Sanitizer::Tsan => image.has_runtime(variable),
            Sanitizer::Lsan => image.checks_leaks(),
            Sanitizer::Ubsan => true,
        };
        let mut values = IndexMap::new();
        for item in option_list::split(list) {
            if is_read && let Item::Setting { name, value } = item {
                values.insert(name, value);
            }
        }
        for (name, value) in values {
            settings.push(Setting {
                variable,
                text: text::one_line(&option_list::write(name, value), MAX_CITED_CHARS),
                effect: Effect::of(name, value),
            });
        }
    }
    settings
}

pub fn notices(case: &Case<'_>) -> IndexSet<String> {
    let sanitizers = case.sanitizers();
    let mut notices = IndexSet::new();
    for image in case.evidence.started_images() {
        for setting in settings_of(image) {
            let said = format!(
                "{}: `{}`",
                setting.variable.options_variable(),
                setting.text
            );
            notices.extend(setting.effect.notice(&said));
        }
        let looking = looking_in(image, &sanitizers);
        if looking.contains(Sanitizer::Asan) {
            if image.setup.misses_use_after_return {
                notices.insert(
                    "ASan does not look for a use after return unless ASAN_OPTIONS has \
                     `detect_stack_use_after_return=1`"
                        .into(),
                );
            }
            // Unlike TSan, ASan does not say what its rules have hidden.
            for rule in &image.setup.built_in_rules {
                let rule = text::one_line(rule, MAX_CITED_CHARS);
                notices.insert(format!(
                    "`{rule}`, a rule that is compiled into the program, may hide reports"
                ));
            }
        }
        for subject in &image.setup.untried {
            if subject
                .parse()
                .ok()
                .is_none_or(|sanitizer| looking.contains(sanitizer))
            {
                notices.insert(format!(
                    "`{subject}` could not be tried in a copy of `{}`, so no canary vouches for it",
                    image.name()
                ));
            }
        }
    }
    notices
}
