//! What a test must show in order to pass.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sanitizer::Sanitizer;

/// One thing that a test can owe. A report spells it as [`fmt::Display`] does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Proof {
    /// The command ended by itself, with the status and the output that the test expects.
    RanToEnd,
    /// Every log was written in full, read to its end, and understood.
    LogReadWhole,
    /// A process reached `main` with this sanitizer's runtime, and with code compiled for it.
    Instrumented(Sanitizer),
    /// Every process with a runtime ran a leak check that could have seen a leak.
    LeakCheck,
    /// It stands in for the two above where no sanitizer was asked for and none was linked.
    AnySanitizer,
    /// Every tool library that the test names was loaded, and a hosted one was driven to its end.
    ToolLoaded,
    /// A tool entered the target of an `attach:` test, and its detach hook ran in each cycle.
    Attached,
    /// The live heap was listed in full after each attach cycle.
    GrowthMeasured,
    /// An instrumented module has code that checks on the GPU.
    DeviceCode,
    /// Every process had its GPU handles tracked, and listed those that it left.
    Handles,
    /// Each kind of `expect_finding` was found.
    ExpectedFinding,
    /// This library of `instrumented` was loaded, and has the checks of each sanitizer.
    Library(String),
    /// This function of `must_run` ran.
    Ran(String),
    /// A proof that a later harness wrote into a report.
    Unknown(String),
}

const LIBRARY_PREFIX: &str = "library:";
const FUNCTION_PREFIX: &str = "ran:";

impl Proof {
    /// True if it says that a sanitizer looked.
    fn is_of_sanitizer(&self) -> bool {
        matches!(
            self,
            Self::Instrumented(_) | Self::LeakCheck | Self::AnySanitizer
        )
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RanToEnd => f.write_str("ran-to-end"),
            Self::LogReadWhole => f.write_str("log-read-whole"),
            Self::Instrumented(sanitizer) => sanitizer.fmt(f),
            Self::LeakCheck => f.write_str("leak-check"),
            Self::AnySanitizer => f.write_str("any-sanitizer"),
            Self::ToolLoaded => f.write_str("tool-loaded"),
            Self::Attached => f.write_str("attached"),
            Self::Handles => f.write_str("handles"),
            Self::GrowthMeasured => f.write_str("growth-measured"),
            Self::DeviceCode => f.write_str("device-code"),
            Self::ExpectedFinding => f.write_str("expected-finding"),
            Self::Library(name) => write!(f, "{LIBRARY_PREFIX}{name}"),
            Self::Ran(function) => write!(f, "{FUNCTION_PREFIX}{function}"),
            Self::Unknown(word) => f.write_str(word),
        }
    }
}

impl From<Proof> for String {
    fn from(proof: Proof) -> Self {
        proof.to_string()
    }
}

impl From<String> for Proof {
    fn from(word: String) -> Self {
        match word.as_str() {
            "ran-to-end" => Self::RanToEnd,
            "log-read-whole" => Self::LogReadWhole,
            "asan" => Self::Instrumented(Sanitizer::Asan),
            "ubsan" => Self::Instrumented(Sanitizer::Ubsan),
            "tsan" => Self::Instrumented(Sanitizer::Tsan),
            "leak-check" => Self::LeakCheck,
            "any-sanitizer" => Self::AnySanitizer,
            "tool-loaded" => Self::ToolLoaded,
            "attached" => Self::Attached,
            "handles" => Self::Handles,
            "growth-measured" => Self::GrowthMeasured,
            "device-code" => Self::DeviceCode,
            "expected-finding" => Self::ExpectedFinding,
            _ => {
                if let Some(function) = word.strip_prefix(FUNCTION_PREFIX) {
                    Self::Ran(function.into())
                } else if let Some(name) = word.strip_prefix(LIBRARY_PREFIX) {
                    Self::Library(name.into())
                } else {
                    Self::Unknown(word)
                }
            }
        }
    }
}

/// How far the evidence goes for one proof.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Standing {
    Shown,
    /// It is shown for some processes, and the others were allowed to end without it.
    ShownInPart,
    /// The test says that it need not show this, as a helper does.
    Waived,
    #[serde(other)]
    Missing,
}

/// The proofs that a test owes, each with its standing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Proofs(#[schemars(with = "BTreeMap<String, Standing>")] BTreeMap<Proof, Standing>);

impl Proofs {
    /// Each of them starts as missing.
    pub fn owing(owed: impl IntoIterator<Item = Proof>) -> Self {
        Self(
            owed.into_iter()
                .map(|proof| (proof, Standing::Missing))
                .collect(),
        )
    }

    /// Does nothing if the proof is not owed.
    pub fn set(&mut self, proof: &Proof, standing: Standing) {
        if let Some(owed) = self.0.get_mut(proof) {
            *owed = standing;
        }
    }

    /// `None` if the proof is not owed.
    pub fn standing(&self, proof: &Proof) -> Option<Standing> {
        self.0.get(proof).copied()
    }

    /// True if it is shown for every process of the test.
    pub fn shows(&self, proof: &Proof) -> bool {
        self.standing(proof) == Some(Standing::Shown)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn first_missing(&self) -> Option<&Proof> {
        let (proof, _) = self
            .0
            .iter()
            .find(|(_, standing)| **standing == Standing::Missing)?;
        Some(proof)
    }

    /// True if the test owes a sanitizer's proof, and none of those is waived or missing.
    ///
    /// A planted bug that was found shows as much by itself, even if its process then waived the
    /// leak check by dying.
    pub(super) fn show_that_sanitizers_looked(&self) -> bool {
        let has_seen_planted_bug = self.shows(&Proof::ExpectedFinding);
        let mut has_looked = false;
        for (proof, standing) in &self.0 {
            if proof.is_of_sanitizer() {
                match standing {
                    Standing::Shown | Standing::ShownInPart => has_looked = true,
                    Standing::Waived if has_seen_planted_bug => has_looked = true,
                    Standing::Waived | Standing::Missing => return false,
                }
            }
        }
        has_looked
    }
}

impl fmt::Display for Proofs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (proof, standing)) in self.0.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{proof} {standing}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_proofs_are_read_back() {
        let mut proofs = Proofs::owing([
            Proof::RanToEnd,
            Proof::LogReadWhole,
            Proof::Instrumented(Sanitizer::Asan),
            Proof::Instrumented(Sanitizer::Ubsan),
            Proof::Instrumented(Sanitizer::Tsan),
            Proof::LeakCheck,
            Proof::AnySanitizer,
            Proof::ToolLoaded,
            Proof::Attached,
            Proof::GrowthMeasured,
            Proof::DeviceCode,
            Proof::Handles,
            Proof::ExpectedFinding,
            Proof::Library("liba.so".into()),
            Proof::Ran("ns::f".into()),
        ]);
        proofs.set(&Proof::LeakCheck, Standing::ShownInPart);
        let stored = serde_json::to_string(&proofs).unwrap();
        assert!(
            stored.contains(r#""leak-check":"shown-in-part""#),
            "{stored}"
        );
        assert_eq!(proofs, serde_json::from_str(&stored).unwrap());
    }

    #[test]
    fn a_standing_that_is_not_known_is_no_proof() {
        let proofs: Proofs = serde_json::from_str(r#"{"asan": "hinted"}"#).unwrap();
        assert_eq!(
            proofs.first_missing(),
            Some(&Proof::Instrumented(Sanitizer::Asan))
        );
    }
}
