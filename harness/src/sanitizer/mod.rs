//! The sanitizers that a run can ask for, and the options that their runtimes take.

mod effect;
pub mod option_list;
mod user_options;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use effect::Effect;
pub use user_options::{UserOption, UserOptions};

use crate::text;

/// What a process exits with when its runtime ends it. A leak check never ends a process.
pub const SANITIZER_EXIT_CODE: i32 = 86;
/// The option that names the program which turns addresses into names.
pub const SYMBOLIZER_OPTION: &str = "external_symbolizer_path";

/// What a test asks of the leak check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeakCheck {
    Off,
    /// No check is asked for, but a leak counts if a runtime finds one.
    Incidental,
    /// Every process with a runtime must prove that it was checked.
    Owed,
}

/// The values of the four `*SAN_OPTIONS` variables that a test is started with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    pub whole: BTreeMap<Sanitizer, String>,
    /// The end of `whole`, which the probe appends again if a wrapper changes the variable.
    pub forced: BTreeMap<Sanitizer, String>,
    /// What became of the user's own options, where that may surprise them.
    pub notices: Vec<String>,
}

impl Options {
    /// The whole values, by the names of their variables.
    pub fn by_variable(&self) -> BTreeMap<String, String> {
        let mut values = BTreeMap::new();
        for (sanitizer, value) in &self.whole {
            values.insert(sanitizer.options_variable().into(), value.clone());
        }
        values
    }
}

/// One of the sanitizers that harness can run under.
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
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Sanitizer {
    Asan,
    Lsan,
    Ubsan,
    Tsan,
}

impl Sanitizer {
    pub const ALL: [Self; 4] = [Self::Asan, Self::Lsan, Self::Ubsan, Self::Tsan];

    /// The name in flags, suites and reports, such as `asan`.
    pub fn name(self) -> &'static str {
        self.into()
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

    /// The environment variable that holds the runtime's options.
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

/// Why a text names no sanitizer, or none that can run together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidSanitizer {
    #[error("unknown sanitizer `{0}`: {advice}", advice = suggest_name(.0))]
    Unknown(String),
    #[error("tsan cannot share a process with asan or lsan: run them one after the other")]
    CannotShare,
}

fn suggest_name(word: &str) -> String {
    text::suggest(word, &Sanitizer::ALL.map(Sanitizer::name))
}

impl FromStr for Sanitizer {
    type Err = InvalidSanitizer;

    /// Takes our name or the compiler's word, in any case.
    fn from_str(word: &str) -> Result<Self, InvalidSanitizer> {
        let word = word.trim().to_lowercase();
        Self::ALL
            .into_iter()
            .find(|known| known.name() == word || known.compiler_word() == word)
            .ok_or(InvalidSanitizer::Unknown(word))
    }
}

/// Sanitizers that can share a process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
        use Sanitizer::{Asan, Lsan, Tsan, Ubsan};
        [Asan, Tsan, Lsan, Ubsan]
            .into_iter()
            .find(|&sanitizer| self.contains(sanitizer))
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
        let names: Vec<&str> = self.iter().map(Sanitizer::name).collect();
        f.write_str(&names.join(","))
    }
}

impl FromStr for Sanitizers {
    type Err = InvalidSanitizer;

    /// Takes names that are separated by `,` or `+`.
    fn from_str(list: &str) -> Result<Self, InvalidSanitizer> {
        let mut sanitizers = Self::default();
        for word in list.split([',', '+']) {
            sanitizers.0.insert(word.parse()?);
        }
        if sanitizers.contains(Sanitizer::Tsan) && sanitizers.checks_leaks() {
            return Err(InvalidSanitizer::CannotShare);
        }
        Ok(sanitizers)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;

    fn refusal(list: &str) -> String {
        list.parse::<Sanitizers>().unwrap_err().to_string()
    }

    #[test]
    fn lists_take_either_name_and_refuse_what_cannot_be_combined() {
        let sanitizers: Sanitizers = "undefined+ASan".parse().unwrap();
        assert_eq!(sanitizers.to_string(), "asan,ubsan");
        assert!(refusal("tsan,lsan").contains("cannot share"));
        assert!(refusal("ubsna").contains("`ubsan`"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_of_sanitizers_is_read_back(
            chosen in subsequence(&Sanitizer::ALL, 1..4),
            separator in " ?[,+] ?",
        ) {
            let together = Sanitizers::from_iter(chosen.clone());
            let expected = if together.contains(Sanitizer::Tsan) && together.checks_leaks() {
                Err(InvalidSanitizer::CannotShare)
            } else {
                Ok(together)
            };
            for spell in [Sanitizer::name, Sanitizer::compiler_word] {
                let words: Vec<_> = chosen.iter().rev().copied().map(spell).collect();
                prop_assert_eq!(&words.join(&separator).parse(), &expected);
            }
        }
    }
}
