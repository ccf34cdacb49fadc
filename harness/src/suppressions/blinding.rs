//! Rules that would blind a run in ways that the canary cannot expose.

use super::{Pattern, Rule};

/// Frames below every allocation of the main thread, or of every other.
const PROGRAM_START: &[&str] = &[
    "main",
    "_start",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "/lib/x86_64-linux-gnu/libc.so.6",
    "/lib64/libc.so.6",
    "start_thread",
];
const OPERATOR_NEW: &[&str] = &["operator new(unsigned long)", "operator new[](unsigned long)"];

/// The start-up frame that a leak pattern names, if any.
pub fn names_program_start(pattern: &Pattern) -> Option<&'static str> {
    PROGRAM_START.iter().copied().find(|name| pattern.matches(name))
}

/// The canary comes from `malloc`.
pub fn hides_operator_new(pattern: &Pattern) -> bool {
    OPERATOR_NEW.iter().any(|name| pattern.matches(name))
}

pub fn hides_every_race(rule: &Rule, program: &str) -> bool {
    rule.rule_type.name().starts_with("race") && (rule.pattern.matches_everything() || rule.pattern.matches(program))
}
