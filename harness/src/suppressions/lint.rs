//! Rules that hide too much, can never match, or are not kept up.

use std::collections::HashMap;

use super::blinding::{ALLOCATOR_FRAMES, names_program_start};
use super::shadowing::Shadowing;
use super::suggest::REASON_PLACEHOLDER;
use super::{Circumstances, Inactive, Rule};

/// Words this short turn up in folder names and templates.
const SHORT_PATTERN: usize = 6;
/// Rules can be written so that the search for shadowed ones compares every pair.
const MAX_RULES_COMPARED: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    HidesEverything,
    Short,
    Dead,
    Duplicate,
    Shadowed,
    Expired,
    NoReason,
}

impl Fault {
    pub fn is_error(self) -> bool {
        self == Self::HidesEverything
    }
}

pub struct Complaint<'a> {
    pub rule: &'a Rule,
    pub fault: Fault,
    /// Follows the rule's text.
    pub message: String,
    pub help: &'static str,
}

/// `rules` are those that are used together, in their order.
pub fn lint<'a>(rules: &[&'a Rule], circumstances: &Circumstances) -> Vec<Complaint<'a>> {
    let mut complaints = Vec::new();
    let mut firsts = HashMap::new();
    let compared = &rules[..rules.len().min(MAX_RULES_COMPARED)];
    let shadowing = Shadowing::new(compared);
    for (at, &rule) in rules.iter().enumerate() {
        let mut complain = |fault, message: Option<String>, help| {
            complaints.extend(message.map(|message| Complaint {
                rule,
                fault,
                message,
                help,
            }))
        };
        let error = hides_everything(rule);
        complain(
            Fault::Short,
            short(rule).filter(|_| error.is_none()),
            "name the whole library file or function, or anchor it with ^ and $",
        );
        complain(
            Fault::HidesEverything,
            error,
            "name the function or library that is at fault",
        );
        complain(
            Fault::Dead,
            dead(rule).map(|why| format!("is dead: {why}")),
            "a pattern is a substring, with only *, a leading ^ and a trailing $",
        );
        let identity = (
            rule.rule_type,
            &rule.pattern,
            rule.annotations.rocm.as_ref().map(ToString::to_string),
        );
        let first = *firsts.entry(identity).or_insert(at);
        let twin = (first < at).then(|| rules[first]);
        complain(
            Fault::Duplicate,
            twin.map(|twin| format!("is a duplicate of {}:{}", twin.file, twin.line)),
            "keep one of them",
        );
        // A narrower rule that comes first still gets the credit, which matters if it is annotated.
        let rivals = match at {
            _ if twin.is_some() || at >= compared.len() => 0,
            _ if rule.annotations.is_for_leak_rules_only() => at,
            _ => compared.len(),
        };
        let broader = shadowing.first_over(rule, rivals);
        complain(
            Fault::Shadowed,
            broader.map(|broader| format!("is shadowed by {}", broader.cited())),
            "remove it, or make the other narrower",
        );
        let expiry = rule
            .annotations
            .until
            .filter(|_| circumstances.inactive(rule) == Some(Inactive::Expired));
        complain(
            Fault::Expired,
            expiry.map(|until| format!("expired on {until}, and is not applied")),
            "remove it, or move `until` on",
        );
        let lacks_reason = rule.reason.is_empty() || rule.reason.contains(REASON_PLACEHOLDER);
        complain(
            Fault::NoReason,
            lacks_reason.then(|| "has no reason".into()),
            "say in a comment above it why this is acceptable",
        );
    }
    complaints
}

/// Why the rule hides all of its kind, or nearly, under some supported toolchain.
pub fn hides_everything(rule: &Rule) -> Option<String> {
    let (pattern, kind) = (&rule.pattern, rule.rule_type.name());
    if pattern.matches_everything() {
        return Some(format!("hides every finding of the type `{kind}`"));
    }
    let allocator = || {
        ALLOCATOR_FRAMES
            .iter()
            .copied()
            .find(|name| pattern.matches(name))
    };
    match kind {
        "leak" => (allocator()
            .map(|name| format!("hides every leak, or nearly: it matches the allocator's frame, `{name}`")))
        .or_else(|| {
            names_program_start(pattern)
                .map(|name| format!("hides every leak: it matches `{name}`, which lies below every allocation"))
        }),
        "race" | "interceptor_via_fun" | "interceptor_via_lib" => names_program_start(pattern).map(|name| {
            format!("hides nearly everything of its type: it matches `{name}`, which lies below every stack")
        }),
        _ => None,
    }
}

fn short(rule: &Rule) -> Option<String> {
    let word = rule.pattern.as_str().trim_matches('*');
    let names_exactly = matches!(rule.rule_type.name(), "interceptor_name" | "odr_violation");
    if rule.rule_type.name() == "leak"
        && ["__GI___strdup", "__interceptor_strdup"]
            .iter()
            .any(|name| rule.pattern.matches(name))
    {
        return Some("also hides your own leaks through strdup".into());
    }
    (word.len() <= SHORT_PATTERN
        && word.chars().all(|c| c.is_ascii_alphanumeric())
        && !names_exactly)
        .then(|| {
            "is a short substring: it matches any function, file or folder that has it in its name"
                .into()
        })
}

fn dead(rule: &Rule) -> Option<&'static str> {
    let pattern = rule.pattern.as_str();
    let ends_in_line = pattern
        .rsplit_once(':')
        .is_some_and(|(file, line)| !file.ends_with(':') && line.parse::<u32>().is_ok());
    let checks = [
        (
            rule.rule_type.name() == "undefined",
            "`undefined` is no wildcard, so name the check",
        ),
        (
            pattern.trim_start_matches('^').starts_with('$'),
            "nothing comes before its `$`",
        ),
        (
            pattern.trim_end_matches('$').contains('$') && !pattern.contains("*$"),
            "a `$` ends the name, and the text after it is ignored",
        ),
        (ends_in_line, "rules never see line numbers"),
        (pattern.contains("+0x"), "rules never see offsets"),
        (
            pattern.contains('\\')
                || pattern.contains('?')
                || (pattern.contains('|') && !pattern.contains("operator")),
            "`\\`, `?` and `|` are literal",
        ),
        (
            pattern.starts_with(['"', '\'']) && pattern.ends_with(['"', '\'']),
            "its quotes are part of the pattern",
        ),
        (
            rule.rule_type.name() == "vptr_check" && pattern.contains("::"),
            "`vptr_check` sees mangled type names",
        ),
    ];
    checks
        .into_iter()
        .find(|(applies, _)| *applies)
        .map(|(_, why)| why)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Fault::*;
    use super::*;
    use crate::suppressions::file;

    #[rstest]
    #[case("leak:liblsan", &[HidesEverything])]
    #[case("leak:llvm", &[HidesEverything])]
    #[case("leak:operator new", &[HidesEverything])]
    #[case("leak:^main$", &[HidesEverything])]
    #[case("leak:libc.so", &[HidesEverything])]
    #[case("vptr:*", &[HidesEverything])]
    #[case("leak:python", &[Short])]
    #[case("leak:buffer.c:12", &[Dead])]
    #[case("undefined:my_function", &[Dead])]
    #[case("leak:my_function\nleak:my_function", &[Duplicate])]
    #[case("vptr:ns::inner::\nvptr:ns::\nfunction:ns::inner::", &[Shadowed])]
    #[case("#: until=2026-01-01\nleak:my_function", &[Expired])]
    #[case("\nleak:my_function", &[NoReason])]
    #[case("#: until=2026-01-02\nleak:^seq$\nleak:^ns::f(int*)\nleak:domain_table", &[])]
    fn each_fault_is_told(#[case] text: &str, #[case] expected: &[Fault]) {
        let rules = file::parse("f", &format!("# Why.\n{text}")).unwrap();
        let complaints = lint(
            &rules.iter().collect::<Vec<_>>(),
            &Circumstances {
                today: jiff::civil::date(2026, 1, 2),
                rocm: None,
            },
        );
        assert_eq!(
            complaints
                .iter()
                .map(|complaint| complaint.fault)
                .collect::<Vec<_>>(),
            expected
        );
    }
}
