//! The word before a rule's colon, which says what sanitizer the rule belongs to.

use std::fmt;

use crate::parse::ubsan;
use crate::sanitizer::Sanitizer;
use crate::text;

#[rustfmt::skip]
const TYPES: &[(Sanitizer, &[&str])] = &[
    (Sanitizer::Lsan, &["leak"]),
    (Sanitizer::Asan, &["interceptor_name", "interceptor_via_fun", "interceptor_via_lib", "odr_violation", "alloc_dealloc_mismatch"]),
    (Sanitizer::Tsan, &["race", "race_top", "mutex", "thread", "signal", "called_from_lib", "deadlock"]),
    (Sanitizer::Ubsan, &[
        "alignment", "bool", "bounds", "cfi", "enum", "float-cast-overflow", "float-divide-by-zero", "function",
        "implicit-integer-sign-change", "implicit-signed-integer-truncation", "implicit-unsigned-integer-truncation",
        "implicit-signed-integer-truncation,implicit-integer-sign-change", "integer-divide-by-zero",
        "invalid-builtin-use", "invalid-objc-cast", "local-bounds", "nonnull-attribute", "null", "nullability-arg",
        "nullability-assign", "nullability-return", "object-size", "pointer-overflow", "return",
        "returns-nonnull-attribute", "shift-base", "shift-exponent", "signed-integer-overflow", "undefined",
        "unreachable", "unsigned-integer-overflow", "vla-bound", "vptr", "vptr_check",
    ]),
];

/// Names that `-fsanitize=` accepts and a rule file does not.
const GROUPS: &[(&str, &str)] = &[
    ("shift", "say `shift-base` or `shift-exponent`"),
    (
        "integer",
        "say `signed-integer-overflow`, `unsigned-integer-overflow` or `integer-divide-by-zero`",
    ),
    ("builtin", "say `invalid-builtin-use`"),
    (
        "implicit-conversion",
        "say `implicit-signed-integer-truncation`, `implicit-unsigned-integer-truncation` or `implicit-integer-sign-change`",
    ),
    (
        "nullability",
        "say `nullability-arg`, `nullability-assign` or `nullability-return`",
    ),
];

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

    fn all() -> impl Iterator<Item = Self> {
        TYPES
            .iter()
            .flat_map(|&(sanitizer, names)| names.iter().map(move |name| Self { name, sanitizer }))
    }

    /// The error is advice on what to write instead.
    pub fn parse(word: &str) -> Result<Self, String> {
        Self::all()
            .find(|known| known.name.eq_ignore_ascii_case(word))
            .ok_or_else(|| {
                if let Some((_, advice)) = GROUPS
                    .iter()
                    .find(|(group, _)| group.eq_ignore_ascii_case(word))
                {
                    return (*advice).into();
                }
                match ubsan::rule_type_of_kind(word) {
                    Some(rule_type) => {
                        format!("that is the finding's kind; its rule type is `{rule_type}`")
                    }
                    None => text::suggest(word, &Self::all().map(Self::name).collect::<Vec<_>>()),
                }
            })
    }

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
