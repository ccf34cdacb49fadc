//! Lists UBSan's checks: how each words its message, what it is called, and which type of rule
//! covers it.

/// The kind of a report whose message fits no known check.
pub const UNKNOWN_CHECK: &str = "undefined-behavior";

/// Names the check that wrote `message`. A saved log holds only the message, unless the run set
/// `report_error_type`.
pub fn kind_of_message(message: &str) -> &'static str {
    for check in CHECKS {
        if check.phrases.iter().all(|phrase| message.contains(phrase)) {
            return check.kind;
        }
    }
    UNKNOWN_CHECK
}

/// Every kind that a report of UBSan can have.
pub fn kinds() -> impl Iterator<Item = &'static str> {
    CHECKS.iter().map(|check| check.kind).chain([UNKNOWN_CHECK])
}

/// The word before the colon in a rule that suppresses reports of this `kind`.
pub fn rule_type_of_kind(kind: &str) -> Option<&'static str> {
    let check = CHECKS.iter().find(|check| check.kind == kind)?;
    Some(check.rule_type)
}

/// True if rules of this type suppress any of the checks.
pub fn has_rule_type(rule_type: &str) -> bool {
    CHECKS.iter().any(|check| check.rule_type == rule_type)
}

struct Check {
    /// The check's message contains all of these.
    phrases: &'static [&'static str],
    kind: &'static str,
    rule_type: &'static str,
}

/// The order matters, because a message goes to the first check that it fits.
const CHECKS: &[Check] = &[
    Check {
        phrases: &["unsigned integer overflow: "],
        kind: "unsigned-integer-overflow",
        rule_type: "unsigned-integer-overflow",
    },
    Check {
        phrases: &["signed integer overflow: "],
        kind: "signed-integer-overflow",
        rule_type: "signed-integer-overflow",
    },
    Check {
        phrases: &["negation of ", "cast to an unsigned"],
        kind: "signed-integer-overflow",
        rule_type: "signed-integer-overflow",
    },
    Check {
        phrases: &["negation of ", "cannot be represented"],
        kind: "unsigned-integer-overflow",
        rule_type: "unsigned-integer-overflow",
    },
    Check {
        phrases: &["division of ", "cannot be represented"],
        kind: "signed-integer-overflow",
        rule_type: "signed-integer-overflow",
    },
    Check {
        phrases: &["division by zero"],
        kind: "integer-divide-by-zero",
        rule_type: "integer-divide-by-zero",
    },
    Check {
        phrases: &["division by zero"],
        kind: "float-divide-by-zero",
        rule_type: "float-divide-by-zero",
    },
    Check {
        phrases: &["shift exponent "],
        kind: "invalid-shift-exponent",
        rule_type: "shift-exponent",
    },
    Check {
        phrases: &["left shift of "],
        kind: "invalid-shift-base",
        rule_type: "shift-base",
    },
    Check {
        phrases: &["index ", " out of bounds for type"],
        kind: "out-of-bounds-index",
        rule_type: "bounds",
    },
    Check {
        phrases: &["access out of bounds"],
        kind: "local-out-of-bounds",
        rule_type: "local-bounds",
    },
    Check {
        phrases: &["misaligned address"],
        kind: "misaligned-pointer-use",
        rule_type: "alignment",
    },
    Check {
        phrases: &["assumption of ", " alignment"],
        kind: "alignment-assumption",
        rule_type: "alignment",
    },
    Check {
        phrases: &["with insufficient space"],
        kind: "insufficient-object-size",
        rule_type: "object-size",
    },
    Check {
        phrases: &["does not point to an object of type"],
        kind: "dynamic-type-mismatch",
        rule_type: "vptr",
    },
    Check {
        phrases: &["applying zero offset to null"],
        kind: "nullptr-with-offset",
        rule_type: "pointer-overflow",
    },
    Check {
        phrases: &["applying non-zero offset", "produced null"],
        kind: "nullptr-after-nonzero-offset",
        rule_type: "pointer-overflow",
    },
    Check {
        phrases: &["applying non-zero offset"],
        kind: "nullptr-with-nonzero-offset",
        rule_type: "pointer-overflow",
    },
    Check {
        phrases: &[" overflowed to "],
        kind: "pointer-overflow",
        rule_type: "pointer-overflow",
    },
    Check {
        phrases: &["null pointer passed as argument"],
        kind: "invalid-null-argument",
        rule_type: "nonnull-attribute",
    },
    Check {
        phrases: &["null pointer passed as argument"],
        kind: "invalid-null-argument-with-nullability",
        rule_type: "nullability-arg",
    },
    Check {
        phrases: &["null pointer returned from"],
        kind: "invalid-null-return",
        rule_type: "returns-nonnull-attribute",
    },
    Check {
        phrases: &["null pointer returned from"],
        kind: "invalid-null-return-with-nullability",
        rule_type: "nullability-return",
    },
    Check {
        phrases: &["_Nonnull binding to"],
        kind: "null-pointer-use-with-nullability",
        rule_type: "nullability-assign",
    },
    Check {
        phrases: &[" null pointer of type"],
        kind: "null-pointer-use",
        rule_type: "null",
    },
    Check {
        phrases: &["not a valid value for type 'bool'"],
        kind: "invalid-bool-load",
        rule_type: "bool",
    },
    Check {
        phrases: &["not a valid value for type '_Bool'"],
        kind: "invalid-bool-load",
        rule_type: "bool",
    },
    Check {
        phrases: &["not a valid value for type"],
        kind: "invalid-enum-load",
        rule_type: "enum",
    },
    Check {
        phrases: &["outside the range of representable"],
        kind: "float-cast-overflow",
        rule_type: "float-cast-overflow",
    },
    Check {
        phrases: &["through pointer to incorrect function type"],
        kind: "function-type-mismatch",
        rule_type: "function",
    },
    Check {
        phrases: &["reached an unreachable"],
        kind: "unreachable-call",
        rule_type: "unreachable",
    },
    Check {
        phrases: &["reached the end of a value-returning"],
        kind: "missing-return",
        rule_type: "return",
    },
    Check {
        phrases: &["variable length array bound"],
        kind: "non-positive-vla-index",
        rule_type: "vla-bound",
    },
    Check {
        phrases: &["passing zero to "],
        kind: "invalid-builtin-use",
        rule_type: "invalid-builtin-use",
    },
    Check {
        phrases: &["control flow integrity check"],
        kind: "cfi-bad-type",
        rule_type: "cfi",
    },
    Check {
        phrases: &["implicit conversion from"],
        kind: "implicit-signed-integer-truncation",
        rule_type: "implicit-signed-integer-truncation",
    },
    Check {
        phrases: &["implicit conversion from"],
        kind: "implicit-unsigned-integer-truncation",
        rule_type: "implicit-unsigned-integer-truncation",
    },
    Check {
        phrases: &["implicit conversion from"],
        kind: "implicit-integer-sign-change",
        rule_type: "implicit-integer-sign-change",
    },
];
