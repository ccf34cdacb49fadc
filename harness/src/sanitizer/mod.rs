//! The sanitizers that a run can ask for.

pub mod option_list;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use option_list::UserOptions;

use crate::text;

/// What a process exits with when its runtime ends it. Leak checks never do.
pub const SANITIZER_EXIT_CODE: i32 = 86;
/// The option that names the program which turns addresses into names.
pub const SYMBOLIZER_OPTION: &str = "external_symbolizer_path";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeakCheck {
    Off,
    /// Not asked for, but a leak counts if a runtime finds one.
    Incidental,
    /// Every process with a runtime must prove it.
    Owed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    pub whole: BTreeMap<Sanitizer, String>,
    /// The end of `whole`, which the probe appends again if a wrapper changes the variable.
    pub forced: BTreeMap<Sanitizer, String>,
    pub notices: Vec<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Sanitizer {
    Asan,
    Lsan,
    Ubsan,
    Tsan,
}

impl Sanitizer {
    pub const ALL: [Self; 4] = [Self::Asan, Self::Lsan, Self::Ubsan, Self::Tsan];

    pub fn name(self) -> &'static str {
        match self {
            Self::Asan => "asan",
            Self::Lsan => "lsan",
            Self::Ubsan => "ubsan",
            Self::Tsan => "tsan",
        }
    }

    /// The word after `-fsanitize=`.
    pub fn compiler_word(self) -> &'static str {
        match self {
            Self::Asan => "address",
            Self::Lsan => "leak",
            Self::Ubsan => "undefined",
            Self::Tsan => "thread",
        }
    }

    pub fn symbolizer_variable(self) -> String {
        format!("{}_SYMBOLIZER_PATH", self.name().to_uppercase())
    }

    pub fn options_variable(self) -> &'static str {
        match self {
            Self::Asan => "ASAN_OPTIONS",
            Self::Lsan => "LSAN_OPTIONS",
            Self::Ubsan => "UBSAN_OPTIONS",
            Self::Tsan => "TSAN_OPTIONS",
        }
    }

    pub fn checks_leaks(self) -> bool {
        matches!(self, Self::Asan | Self::Lsan)
    }
}

impl fmt::Display for Sanitizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Sanitizer {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let word = word.trim().to_lowercase();
        Self::ALL
            .into_iter()
            .find(|one| one.name() == word || one.compiler_word() == word)
            .ok_or_else(|| {
                format!(
                    "unknown sanitizer `{word}`: {}",
                    text::suggest(&word, &Self::ALL.map(Self::name))
                )
            })
    }
}

/// Sanitizers that can share a process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Sanitizers(BTreeSet<Sanitizer>);

impl Sanitizers {
    pub fn contains(&self, sanitizer: Sanitizer) -> bool {
        self.0.contains(&sanitizer)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Sanitizer> + '_ {
        self.0.iter().copied()
    }

    /// The one whose runtime serves them all.
    pub fn main(&self) -> Option<Sanitizer> {
        [
            Sanitizer::Asan,
            Sanitizer::Tsan,
            Sanitizer::Lsan,
            Sanitizer::Ubsan,
        ]
        .into_iter()
        .find(|&one| self.contains(one))
    }

    pub fn checks_leaks(&self) -> bool {
        self.iter().any(Sanitizer::checks_leaks)
    }
}

impl FromIterator<Sanitizer> for Sanitizers {
    fn from_iter<I: IntoIterator<Item = Sanitizer>>(sanitizers: I) -> Self {
        Self(sanitizers.into_iter().collect())
    }
}

impl fmt::Display for Sanitizers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .iter()
                .map(Sanitizer::name)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

impl FromStr for Sanitizers {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let sanitizers: Self = list
            .split([',', '+'])
            .map(str::parse)
            .collect::<Result<_, _>>()?;
        if sanitizers.contains(Sanitizer::Tsan) && sanitizers.checks_leaks() {
            return Err(
                "tsan cannot share a process with asan or lsan: run them one after the other"
                    .into(),
            );
        }
        Ok(sanitizers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_take_either_name_and_refuse_what_cannot_be_combined() {
        assert_eq!(
            "undefined+ASan".parse::<Sanitizers>().unwrap().to_string(),
            "asan,ubsan"
        );
        assert!(
            "tsan,lsan"
                .parse::<Sanitizers>()
                .unwrap_err()
                .contains("cannot share")
        );
        assert!(
            "ubsna"
                .parse::<Sanitizers>()
                .unwrap_err()
                .contains("`ubsan`")
        );
    }
}
