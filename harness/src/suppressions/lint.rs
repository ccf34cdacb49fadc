//! Finds rules that hide too much, can never match, or are not kept up.

use std::collections::HashMap;
use std::fmt;

use jiff::civil::Date;

use super::blinding::{Blinding, Breadth, is_meant_for_toolchain};
use super::placement::AnnotationLint;
use super::rule_type::RuleType;
use super::shadowing::Shadowing;
use super::suggest::REASON_PLACEHOLDER;
use super::{Circumstances, Inactive, Rule};
use crate::error::{Advice, Mistake};

/// Words this short turn up in folder names and templates.
const SHORT_PATTERN: usize = 6;
/// Rules can be written so that the search for shadowed ones compares every pair.
const MAX_RULES_COMPARED: usize = 5000;
/// These are on a stack only under a runtime that leaves `strdup` to libc, as gcc's LSan does.
const STRDUP_FRAMES: &[&str] = &["__GI___strdup", "__GI___strndup"];

/// One thing that `suppressions lint` says of a rule.
pub struct Lint<'a> {
    pub rule: &'a Rule,
    pub kind: LintKind<'a>,
}

impl Lint<'_> {
    /// The lint in the form that `suppressions lint` draws.
    pub fn to_mistake(&self) -> Mistake {
        let Self { rule, kind } = self;
        let message = format!("`{rule}` {kind}");
        Mistake::new(&rule.file, rule.line, &rule.to_string(), message).help(kind.help())
    }

    /// The lint as a run shows it.
    pub fn to_warning(&self) -> String {
        let rule = self.rule.cited();
        match self.kind {
            // In a run, the canary decides whether the rule does hide them.
            LintKind::HidesEverything(blinding) => format!("warning: {rule} can hide {blinding}"),
            LintKind::Annotation(lint) => format!("warning: {rule} {lint} ({})", lint.help()),
            kind => format!("warning: {rule} {kind}"),
        }
    }
}

/// What a lint is about. Its `Display` follows the text of the rule.
#[derive(Clone, Copy, Debug)]
pub enum LintKind<'a> {
    HidesEverything(Blinding),
    HidesStrdup,
    Short,
    Broad(Breadth),
    Dead(DeadPattern),
    PassedOver,
    Duplicate { of: &'a Rule },
    Shadowed { by: &'a Rule },
    Expired { on: Date },
    NoReason,
    Annotation(&'a AnnotationLint),
}

impl LintKind<'_> {
    /// Whether `suppressions lint` fails on it. All the others are warnings.
    pub fn is_error(self) -> bool {
        matches!(self, Self::HidesEverything(_))
    }

    /// Whether it is only a matter of keeping the file tidy.
    pub fn is_upkeep(self) -> bool {
        matches!(
            self,
            Self::Duplicate { .. } | Self::Shadowed { .. } | Self::NoReason
        )
    }
}

impl fmt::Display for LintKind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HidesEverything(blinding) => write!(f, "hides {blinding}"),
            Self::HidesStrdup => f.write_str("also hides your own leaks through strdup"),
            Self::Short => f.write_str(
                "is a short substring: it matches any function, file or folder that has it in \
                 its name",
            ),
            Self::Broad(how) => write!(f, "also hides bugs in your own code: {how}"),
            Self::Dead(why) => write!(f, "is dead: {why}"),
            Self::PassedOver => f.write_str(
                "can never match what it names: `match=owner` passes over the sanitizer runtime, \
                 libc and the C++ standard library",
            ),
            Self::Duplicate { of } => write!(f, "is a duplicate of {}:{}", of.file, of.line),
            Self::Shadowed { by } => write!(f, "is shadowed by {}", by.cited()),
            Self::Expired { on } => write!(f, "expired on {on}, and is not applied"),
            Self::NoReason => f.write_str("has no reason"),
            Self::Annotation(lint) => lint.fmt(f),
        }
    }
}

impl Advice for LintKind<'_> {
    fn help(&self) -> String {
        let help = match self {
            Self::Annotation(lint) => return lint.help(),
            Self::HidesEverything(_) | Self::Broad(_) => {
                "name the function or library that is at fault"
            }
            Self::HidesStrdup | Self::Short => {
                "name the whole library file or function, or anchor it with ^ and $"
            }
            Self::Dead(_) => "a pattern is a substring, with only *, a leading ^ and a trailing $",
            Self::PassedOver => "name the function or library that called it",
            Self::Duplicate { .. } => "keep one of them",
            Self::Shadowed { .. } => "remove it, or make the other narrower",
            Self::Expired { .. } => "remove it, or move `until` on",
            Self::NoReason => "say in a comment above it why this is acceptable",
        };
        help.into()
    }
}

/// Why a rule can never match what its author had in mind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum DeadPattern {
    #[strum(to_string = "`undefined` is no wildcard, so name the check")]
    UndefinedType,
    #[strum(to_string = "nothing comes before its `$`")]
    NothingBeforeEnd,
    #[strum(to_string = "a `$` ends the name, and the text after it is ignored")]
    TextAfterEnd,
    #[strum(to_string = "rules never see line numbers")]
    LineNumber,
    #[strum(to_string = "rules never see offsets")]
    Offset,
    #[strum(to_string = "`\\`, `?` and `|` are literal")]
    RegularExpression,
    #[strum(to_string = "its quotes are part of the pattern")]
    Quoted,
    #[strum(to_string = "`vptr_check` sees mangled type names")]
    UnmangledType,
}

impl DeadPattern {
    fn of(rule: &Rule) -> Option<Self> {
        const QUOTES: [char; 2] = ['"', '\''];
        let pattern = rule.pattern.as_str();
        let has_alternatives = pattern.contains('|') && !pattern.contains("operator");
        if rule.rule_type.name() == "undefined" {
            Some(Self::UndefinedType)
        } else if pattern.trim_start_matches('^').starts_with('$') {
            Some(Self::NothingBeforeEnd)
        } else if pattern.trim_end_matches('$').contains('$') && !pattern.contains("*$") {
            Some(Self::TextAfterEnd)
        } else if ends_in_line_number(pattern) {
            Some(Self::LineNumber)
        } else if pattern.contains("+0x") {
            Some(Self::Offset)
        } else if pattern.contains(['\\', '?']) || has_alternatives {
            Some(Self::RegularExpression)
        } else if pattern.starts_with(QUOTES) && pattern.ends_with(QUOTES) {
            Some(Self::Quoted)
        } else if rule.rule_type.name() == "vptr_check" && pattern.contains("::") {
            Some(Self::UnmangledType)
        } else {
            None
        }
    }
}

fn ends_in_line_number(pattern: &str) -> bool {
    pattern
        .rsplit_once(':')
        .is_some_and(|(file, line)| !file.ends_with(':') && line.parse::<u32>().is_ok())
}

/// Lints rules that are used together. Their order matters, as it does to a runtime.
pub fn check<'a>(rules: &[&'a Rule], circumstances: &Circumstances) -> Vec<Lint<'a>> {
    let compared = &rules[..rules.len().min(MAX_RULES_COMPARED)];
    let shadowing = Shadowing::new(compared);
    let mut first_indices = HashMap::new();
    let mut lints = Vec::new();
    for (index, &rule) in rules.iter().enumerate() {
        let mut add = |kind| lints.push(Lint { rule, kind });
        if let Some(kind) = too_broad(rule) {
            add(kind);
        }
        if let Some(why) = DeadPattern::of(rule) {
            add(LintKind::Dead(why));
        }
        if is_passed_over(rule) {
            add(LintKind::PassedOver);
        }

        let rocm = rule.annotations.rocm.as_ref().map(ToString::to_string);
        let identity = (
            rule.rule_type,
            &rule.pattern,
            rule.annotations.match_owner,
            rocm,
        );
        let first = *first_indices.entry(identity).or_insert(index);
        if first < index {
            add(LintKind::Duplicate { of: rules[first] });
        } else if let Some(by) = shadowing.first_over(rule, rivals(rule, index, compared.len())) {
            add(LintKind::Shadowed { by });
        }

        if circumstances.inactive(rule) == Some(Inactive::Expired)
            && let Some(on) = rule.annotations.until
        {
            add(LintKind::Expired { on });
        }
        if rule.reason.is_empty() || rule.reason.contains(REASON_PLACEHOLDER) {
            add(LintKind::NoReason);
        }
        for lint in &rule.annotation_lints {
            add(LintKind::Annotation(lint));
        }
    }
    lints
}

fn is_passed_over(rule: &Rule) -> bool {
    rule.annotations.match_owner && is_meant_for_toolchain(&rule.pattern)
}

/// How many of the first `compared` rules could shadow the one at `index`.
fn rivals(rule: &Rule, index: usize, compared: usize) -> usize {
    let annotations = &rule.annotations;
    let has_budget = annotations.max_bytes.is_some() || annotations.max_objects.is_some();
    if index >= compared {
        0
    } else if annotations.window || has_budget {
        // A narrower rule that comes first still gets the credit, which its annotations need.
        index
    } else {
        compared
    }
}

/// Says how the rule hides all of its type, or nearly, in words that follow the rule's text.
pub fn hides_everything(rule: &Rule) -> Option<String> {
    let blinding = Blinding::of(rule)?;
    Some(LintKind::HidesEverything(blinding).to_string())
}

/// The worst way in which a rule matches more than its author can have meant.
fn too_broad(rule: &Rule) -> Option<LintKind<'static>> {
    if let Some(blinding) = Blinding::of(rule) {
        return Some(LintKind::HidesEverything(blinding));
    }
    let sees_libc = rule.rule_type == RuleType::LEAK && !rule.annotations.match_owner;
    if sees_libc && rule.pattern.first_match(STRDUP_FRAMES).is_some() {
        return Some(LintKind::HidesStrdup);
    }
    let word = rule.pattern.as_str().trim_matches('*');
    let is_short = word.len() <= SHORT_PATTERN && word.chars().all(|c| c.is_ascii_alphanumeric());
    let sees_one_name = matches!(rule.rule_type.name(), "interceptor_name" | "odr_violation");
    if is_short && !sees_one_name && !is_passed_over(rule) {
        return Some(LintKind::Short);
    }
    Breadth::of(rule).map(LintKind::Broad)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::suppressions::file;

    #[rstest]
    #[case("leak:liblsan", Some("hides every leak"))]
    #[case("leak:llvm", Some("hides every leak"))]
    #[case("leak:operator new", Some("hides every leak"))]
    #[case("leak:^main$", Some("hides every leak"))]
    #[case("leak:libc.so", Some("hides every leak"))]
    #[case("vptr:*", Some("hides every finding"))]
    #[case("leak:strdup", Some("hides every leak from `strdup`"))]
    #[case("leak:^realloc$", Some("hides every leak from `realloc`"))]
    #[case("leak:my_realloc\nleak:^pool_calloc$", None)]
    #[case("leak:__GI___strdup", Some("also hides your own"))]
    #[case("leak:* #: match=owner", Some("hides every finding"))]
    #[case("leak:.so #: match=owner", Some("hides every leak"))]
    #[case("leak:^main$ #: match=owner", None)]
    #[case("leak:^open$ #: match=owner", None)]
    #[case("leak:_malloc #: match=owner", None)]
    #[case("leak:malloc #: match=owner", Some("can never match"))]
    #[case("leak:operator new #: match=owner", Some("can never match"))]
    #[case("leak:libc.so #: match=owner", Some("can never match"))]
    #[case("leak:liblsan #: match=owner", Some("can never match"))]
    #[case("leak:^std::vector #: match=owner", Some("can never match"))]
    #[case("leak:__GI___strdup #: match=owner", Some("can never match"))]
    #[case("leak:libvendor #: match=owner\nleak:libvendor.so", None)]
    #[case("leak:^my_init$ #: match=owner\nleak:^my_init$", None)]
    #[case(
        "leak:libvendor #: match=owner\nleak:libvendor",
        Some("is shadowed by `leak:libvendor` (f:3)")
    )]
    #[case(
        "leak:libvendor.so #: match=owner\nleak:libvendor #: match=owner",
        Some("is shadowed by `leak:libvendor` (f:3)")
    )]
    #[case(
        "leak:libvendor #: match=owner\nleak:libvendor #: match=owner",
        Some("is a duplicate")
    )]
    #[case("race:libstdc++", Some("also hides bugs"))]
    #[case("race:std::thread", Some("also hides bugs"))]
    #[case("leak:/usr/include", Some("also hides bugs"))]
    #[case("race:*.cpp", Some("also hides bugs"))]
    #[case("shift-base:.hpp$", Some("also hides bugs"))]
    #[case("race:vendor/*.cpp\nrace_top:libstdc++\nleak:std::locale::_Impl", None)]
    #[case("leak:python", Some("is a short substring"))]
    #[case("leak:buffer.c:12", Some("is dead: rules never see line numbers"))]
    #[case("undefined:my_function", Some("is dead: `undefined`"))]
    #[case("leak:my_function\nleak:my_function", Some("is a duplicate of f:2"))]
    #[case(
        "vptr:ns::inner::\nvptr:ns::\nfunction:ns::inner::",
        Some("is shadowed")
    )]
    #[case("#: until=2026-01-01\nleak:my_function", Some("expired on 2026-01-01"))]
    #[case("\nleak:my_function", Some("has no reason"))]
    #[case("leak:my_function #: until=soon", Some("ignores an annotation"))]
    #[case(
        "#: until=2026-01-02\nleak:^seq$\nleak:^ns::f(int*)\nleak:domain_table",
        None
    )]
    fn each_lint_is_told(#[case] text: &str, #[case] expected: Option<&str>) {
        let rules = file::parse("f", &format!("# Why.\n{text}")).unwrap();
        let circumstances = Circumstances {
            today: jiff::civil::date(2026, 1, 2),
            rocm: None,
        };
        let lints = check(&Vec::from_iter(&rules), &circumstances);
        let said: Vec<_> = lints.iter().map(|lint| lint.kind.to_string()).collect();
        match expected {
            Some(start) => assert!(said.len() == 1 && said[0].starts_with(start), "{said:?}"),
            None => assert!(said.is_empty(), "{said:?}"),
        }
    }
}
