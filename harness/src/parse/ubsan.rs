//! UBSan's checks: how each words its message, what it is called, and which rule type covers it.

pub const UNKNOWN_CHECK: &str = "undefined-behavior";

struct Check {
    /// Fragments that the message contains, all of them.
    message: &'static [&'static str],
    kind: &'static str,
    rule_type: &'static str,
}

const fn check(
    message: &'static [&'static str],
    kind: &'static str,
    rule_type: &'static str,
) -> Check {
    Check {
        message,
        kind,
        rule_type,
    }
}

/// The first that fits wins. A saved log has only the message, unless `report_error_type` was set.
const CHECKS: &[Check] = &[
    check(
        &["unsigned integer overflow: "],
        "unsigned-integer-overflow",
        "unsigned-integer-overflow",
    ),
    check(
        &["signed integer overflow: "],
        "signed-integer-overflow",
        "signed-integer-overflow",
    ),
    check(
        &["negation of ", "cast to an unsigned"],
        "signed-integer-overflow",
        "signed-integer-overflow",
    ),
    check(
        &["negation of ", "cannot be represented"],
        "unsigned-integer-overflow",
        "unsigned-integer-overflow",
    ),
    check(
        &["division of ", "cannot be represented"],
        "signed-integer-overflow",
        "signed-integer-overflow",
    ),
    check(
        &["division by zero"],
        "integer-divide-by-zero",
        "integer-divide-by-zero",
    ),
    check(
        &["division by zero"],
        "float-divide-by-zero",
        "float-divide-by-zero",
    ),
    check(
        &["shift exponent "],
        "invalid-shift-exponent",
        "shift-exponent",
    ),
    check(&["left shift of "], "invalid-shift-base", "shift-base"),
    check(
        &["index ", " out of bounds for type"],
        "out-of-bounds-index",
        "bounds",
    ),
    check(
        &["access out of bounds"],
        "local-out-of-bounds",
        "local-bounds",
    ),
    check(
        &["misaligned address"],
        "misaligned-pointer-use",
        "alignment",
    ),
    check(
        &["assumption of ", " alignment"],
        "alignment-assumption",
        "alignment",
    ),
    check(
        &["with insufficient space"],
        "insufficient-object-size",
        "object-size",
    ),
    check(
        &["does not point to an object of type"],
        "dynamic-type-mismatch",
        "vptr",
    ),
    check(
        &["applying zero offset to null"],
        "nullptr-with-offset",
        "pointer-overflow",
    ),
    check(
        &["applying non-zero offset", "produced null"],
        "nullptr-after-nonzero-offset",
        "pointer-overflow",
    ),
    check(
        &["applying non-zero offset"],
        "nullptr-with-nonzero-offset",
        "pointer-overflow",
    ),
    check(&[" overflowed to "], "pointer-overflow", "pointer-overflow"),
    check(
        &["null pointer passed as argument"],
        "invalid-null-argument",
        "nonnull-attribute",
    ),
    check(
        &["null pointer passed as argument"],
        "invalid-null-argument-with-nullability",
        "nullability-arg",
    ),
    check(
        &["null pointer returned from"],
        "invalid-null-return",
        "returns-nonnull-attribute",
    ),
    check(
        &["null pointer returned from"],
        "invalid-null-return-with-nullability",
        "nullability-return",
    ),
    check(
        &["_Nonnull binding to"],
        "null-pointer-use-with-nullability",
        "nullability-assign",
    ),
    check(&[" null pointer of type"], "null-pointer-use", "null"),
    check(
        &["not a valid value for type 'bool'"],
        "invalid-bool-load",
        "bool",
    ),
    check(
        &["not a valid value for type '_Bool'"],
        "invalid-bool-load",
        "bool",
    ),
    check(&["not a valid value for type"], "invalid-enum-load", "enum"),
    check(
        &["outside the range of representable"],
        "float-cast-overflow",
        "float-cast-overflow",
    ),
    check(
        &["through pointer to incorrect function type"],
        "function-type-mismatch",
        "function",
    ),
    check(
        &["reached an unreachable"],
        "unreachable-call",
        "unreachable",
    ),
    check(
        &["reached the end of a value-returning"],
        "missing-return",
        "return",
    ),
    check(
        &["variable length array bound"],
        "non-positive-vla-index",
        "vla-bound",
    ),
    check(
        &["passing zero to "],
        "invalid-builtin-use",
        "invalid-builtin-use",
    ),
    check(&["control flow integrity check"], "cfi-bad-type", "cfi"),
    check(
        &["implicit conversion from"],
        "implicit-signed-integer-truncation",
        "implicit-signed-integer-truncation",
    ),
    check(
        &["implicit conversion from"],
        "implicit-unsigned-integer-truncation",
        "implicit-unsigned-integer-truncation",
    ),
    check(
        &["implicit conversion from"],
        "implicit-integer-sign-change",
        "implicit-integer-sign-change",
    ),
];

pub fn kind_of_message(message: &str) -> &'static str {
    let fits = |check: &&Check| {
        check
            .message
            .iter()
            .all(|fragment| message.contains(fragment))
    };
    CHECKS
        .iter()
        .find(fits)
        .map_or(UNKNOWN_CHECK, |check| check.kind)
}

pub fn rule_type_of_kind(kind: &str) -> Option<&'static str> {
    CHECKS
        .iter()
        .find(|check| check.kind == kind)
        .map(|check| check.rule_type)
}

pub fn has_rule_type(rule_type: &str) -> bool {
    CHECKS.iter().any(|check| check.rule_type == rule_type)
}
