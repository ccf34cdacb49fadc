//! The word before a rule's colon, which says what sanitizer the rule belongs to.

use std::fmt;

use crate::error::Advice;
use crate::parse::ubsan;
use crate::sanitizer::Sanitizer;
use crate::text;

const TYPES: &[(Sanitizer, &[&str])] = &[
    (Sanitizer::Lsan, &["leak"]),
    (Sanitizer::Asan, ASAN_TYPES),
    (Sanitizer::Tsan, TSAN_TYPES),
    (Sanitizer::Ubsan, UBSAN_TYPES),
];

const ASAN_TYPES: &[&str] = &[
    "interceptor_name",
    "interceptor_via_fun",
    "interceptor_via_lib",
    "odr_violation",
    "alloc_dealloc_mismatch",
];

const TSAN_TYPES: &[&str] = &[
    "race",
    "race_top",
    "mutex",
    "thread",
    "signal",
    "called_from_lib",
    "deadlock",
];

const UBSAN_TYPES: &[&str] = &[
    "alignment",
    "bool",
    "bounds",
    "cfi",
    "enum",
    "float-cast-overflow",
    "float-divide-by-zero",
    "function",
    "implicit-integer-sign-change",
    "implicit-signed-integer-truncation",
    "implicit-unsigned-integer-truncation",
    "implicit-signed-integer-truncation,implicit-integer-sign-change",
    "integer-divide-by-zero",
    "invalid-builtin-use",
    "invalid-objc-cast",
    "local-bounds",
    "nonnull-attribute",
    "null",
    "nullability-arg",
    "nullability-assign",
    "nullability-return",
    "object-size",
    "pointer-overflow",
    "return",
    "returns-nonnull-attribute",
    "shift-base",
    "shift-exponent",
    "signed-integer-overflow",
    "undefined",
    "unreachable",
    "unsigned-integer-overflow",
    "vla-bound",
    "vptr",
    "vptr_check",
];

/// A type that some runtime knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuleType {
    name: &'static str,
    sanitizer: Sanitizer,
}

impl RuleType {
    pub const LEAK: Self = Self {
        name: "leak",
        sanitizer: Sanitizer::Lsan,
    };

    /// Finds the type of this name, in any case.
    pub fn parse(word: &str) -> Result<Self, UnknownRuleType> {
        for &(sanitizer, names) in TYPES {
            if let Some(name) = names.iter().find(|name| name.eq_ignore_ascii_case(word)) {
                return Ok(Self { name, sanitizer });
            }
        }
        Err(UnknownRuleType(word.into()))
    }

    /// The name as the runtimes spell it.
    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn sanitizer(self) -> Sanitizer {
        self.sanitizer
    }
}

impl fmt::Display for RuleType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// No runtime has a rule type of this name.
#[derive(Debug, thiserror::Error)]
#[error("`{0}:` is not a valid rule type")]
pub struct UnknownRuleType(String);

impl Advice for UnknownRuleType {
    fn help(&self) -> String {
        let Self(word) = self;
        if let Some(members) = members_of_group(word) {
            return format!("say {members}");
        }
        if let Some(rule_type) = ubsan::rule_type_of_kind(word) {
            return format!("that is the finding's kind; its rule type is `{rule_type}`");
        }
        let names: Vec<_> = TYPES.iter().flat_map(|(_, names)| *names).collect();
        text::suggest(word, &names)
    }
}

/// The types to write for a name that `-fsanitize=` accepts and a rule file does not.
fn members_of_group(word: &str) -> Option<&'static str> {
    match word.to_ascii_lowercase().as_str() {
        "shift" => Some("`shift-base` or `shift-exponent`"),
        "integer" => Some(
            "`signed-integer-overflow`, `unsigned-integer-overflow` or `integer-divide-by-zero`",
        ),
        "builtin" => Some("`invalid-builtin-use`"),
        "implicit-conversion" => Some(
            "`implicit-signed-integer-truncation`, `implicit-unsigned-integer-truncation` or \
             `implicit-integer-sign-change`",
        ),
        "nullability" => Some("`nullability-arg`, `nullability-assign` or `nullability-return`"),
        _ => None,
    }
}
