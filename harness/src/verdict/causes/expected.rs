//! Why a test with `expect_finding` did not show that finding.

use super::row::{CauseInfo, broken};
use crate::sanitizer::Sanitizer;
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum ExpectedCause {
    /// `instead` are the kinds of the test's other findings.
    NotFound {
        kind: String,
        instead: Vec<String>,
    },
    HiddenByRule {
        kind: String,
        rule: String,
    },
    NeedsSanitizer {
        kind: String,
        seen_by: &'static [Sanitizer],
    },
    NeedsSetting {
        kind: String,
        setting: &'static str,
    },
}

impl ExpectedCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::NotFound { kind, instead } => {
                let mut message = format!("the expected {kind} was not found");
                if !instead.is_empty() {
                    message += &format!(", but {} was", text::listing(instead, 5));
                }
                broken("expected-finding-missing", message).with_cure(
                    "see that the planted bug still runs, is not optimized away, and matches no \
                     rule; if so, do not trust this machine's passes",
                )
            }
            Self::HiddenByRule { kind, rule } => broken(
                "expected-finding-hidden",
                format!("the expected {kind} is hidden by {rule}"),
            )
            .with_cure("narrow that rule, since it would hide a real bug like this one too"),
            Self::NeedsSanitizer { kind, seen_by } => {
                let names: Vec<&str> = seen_by.iter().map(|one| one.name()).collect();
                broken(
                    "expected-finding-needs-sanitizer",
                    format!("only {} can find the expected {kind}", names.join(" or ")),
                )
                .with_cure(format!(
                    "add `requires: {{sanitizer: [{}]}}`, which skips the test under the others",
                    names.join(", ")
                ))
            }
            Self::NeedsSetting { kind, setting } => broken(
                "expected-finding-not-looked-for",
                format!("nothing looked for the expected {kind}"),
            )
            .with_cure(format!("run the test with {setting}")),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    ExpectedCause;
    expected_finding_missing: Broken, NotFound { kind: "KIND".into(), instead: Vec::new() };
    expected_finding_hidden: Broken, HiddenByRule { kind: "KIND".into(), rule: "RULE".into() };
    expected_finding_needs_sanitizer: Broken, NeedsSanitizer { kind: "KIND".into(), seen_by: &[crate::sanitizer::Sanitizer::Asan] };
    expected_finding_not_looked_for: Broken, NeedsSetting { kind: "KIND".into(), setting: "SETTING" };
}
