//! Tells the user why a rule may not have done what they expect of it.

use indexmap::IndexSet;

use super::Case;
use super::findings::{RUNTIMES_OWN_RULES, Tally};
use crate::finding::{Finding, MAX_PER_TEST, Owner, UNKNOWN_MODULE};
use crate::suppressions::{Rule, RuleSet};
use crate::text::{self, base_name};

const MAX_NAMES: usize = 3;

/// The notices of a live test.
pub fn of_launch(case: &Case<'_>, tally: &Tally) -> Vec<String> {
    let mut notices = Vec::new();
    notices.extend(of_stripped_modules(case.rules, tally));
    notices.extend(of_unknown_module(case.rules, tally));
    notices.extend(of_own_checks(case));
    notices.extend(super::blindness::reports::notices(case));
    let mut rows = case
        .evidence
        .images
        .iter()
        .flat_map(|image| &image.checks.rule_rows);
    if let Some(row) = rows.find(|row| RUNTIMES_OWN_RULES.contains(&row.pattern.as_str())) {
        notices.push(format!(
            "`leak:{}`, a rule of the runtime's own that is meant for glibc, hid {} bytes",
            row.pattern, row.bytes
        ));
    }
    if case.evidence.excused.has_unlisted() {
        notices.push(format!(
            "only the first {MAX_PER_TEST} suppressed findings are listed"
        ));
    }
    notices
}

fn failing_leaks(tally: &Tally) -> impl Iterator<Item = &Finding> {
    tally
        .findings
        .iter()
        .filter(|finding| finding.obeys_leak_rules() && !finding.is_suppressed())
}

fn unused_leak_rules<'a>(rules: &'a RuleSet, tally: &Tally) -> Vec<&'a Rule> {
    let mut unused = Vec::new();
    for (id, rule) in rules.leak_rules() {
        if tally.rule_uses.get(&id).is_none_or(|used| used.hits == 0) {
            unused.push(rule);
        }
    }
    unused
}

/// A leak came from a module that has lost its names, while rules that name functions went unused.
pub fn of_stripped_modules(rules: &RuleSet, tally: &Tally) -> Option<String> {
    let modules: IndexSet<&str> = failing_leaks(tally)
        .filter_map(stripped_module_of)
        .collect();
    if modules.is_empty() {
        return None;
    }
    let mut candidates = unused_leak_rules(rules, tally);
    candidates.retain(|rule| may_name_function(rule));
    if candidates.is_empty() {
        return None;
    }
    // A team's own rules are usually read last, and a window's rules are for a tool.
    candidates.reverse();
    candidates.sort_by_key(|rule| rule.annotations.window);
    Some(format!(
        "a leak comes from functions without names in {}, which is stripped, so a rule for one of \
         them cannot match; if that is what {} is for, install the debug symbols, or name the \
         library in a `match=owner` rule",
        text::listing(modules, MAX_NAMES),
        text::listing(candidates.iter().map(|rule| rule.cited()), MAX_NAMES),
    ))
}

/// The module that made the allocation, if any of its frames has no name.
fn stripped_module_of(leak: &Finding) -> Option<&str> {
    let frames = leak.frames();
    let module = &frames
        .iter()
        .find(|frame| frame.owner() == Owner::Program)?
        .module;
    let mut its_frames = frames.iter().filter(|frame| frame.module == *module);
    let is_stripped = !module.is_empty() && its_frames.any(|frame| frame.is_nameless());
    is_stripped.then(|| base_name(module))
}

/// Paths have slashes and dots, and the name of a library begins with `lib`.
fn may_name_function(rule: &Rule) -> bool {
    let pattern = rule.pattern.as_str();
    let is_library = pattern.starts_with("lib") && !pattern.contains(['_', ':']);
    !pattern.contains(['/', '.']) && !is_library && pattern != UNKNOWN_MODULE
}

fn of_unknown_module(rules: &RuleSet, tally: &Tally) -> Option<String> {
    failing_leaks(tally).next()?;
    let unused = unused_leak_rules(rules, tally);
    let rule = unused
        .iter()
        .find(|rule| rule.pattern.as_str().contains("unknown module"))?;
    Some(format!(
        "{} matched nothing, because harness keeps the names of unloaded libraries: name the \
         library in its place",
        rule.cited()
    ))
}

fn of_own_checks(case: &Case<'_>) -> Option<String> {
    let missed = case.evidence.rules_missed_by_own_checks.iter();
    let mut rules = missed.filter_map(|&id| case.rules.get(id));
    let rule = rules.find(|rule| rule.annotations.match_owner)?;
    Some(format!(
        "a leak check that the program runs itself saw what {} excuses, because no runtime knows \
         `match=owner`: if the program acts on that, give it a plain rule, or leave the check to \
         harness",
        rule.cited()
    ))
}
