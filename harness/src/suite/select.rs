//! Chooses which of a suite's tests run.

use std::fmt;
use std::str::FromStr;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Test, TestIndex};

/// A regular expression for the names of tests. It is stored and compared as it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NamePattern(Regex);

impl NamePattern {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Whether the pattern occurs anywhere in `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl PartialEq for NamePattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for NamePattern {}

impl FromStr for NamePattern {
    type Err = regex::Error;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        Regex::new(pattern).map(Self)
    }
}

impl TryFrom<String> for NamePattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        pattern.parse()
    }
}

impl From<NamePattern> for String {
    fn from(pattern: NamePattern) -> Self {
        pattern.as_str().to_owned()
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The tests that a user asks for, where the default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// If there are any, a test's name must match one of them.
    pub filter: Vec<NamePattern>,
    /// A test's name must match none of them.
    pub exclude: Vec<NamePattern>,
    /// If there are any, a test must have one of them.
    pub label: Vec<String>,
    /// A test must have none of them.
    pub exclude_label: Vec<String>,
}

impl Selection {
    /// Selects the test with this very name. The pattern is one printable line.
    pub fn of_one(name: &str) -> Self {
        let mut pattern = String::from("^");
        for character in name.chars() {
            match character {
                // Many names have these two, and a backslash is hard to read once it is quoted.
                '-' => pattern.push('-'),
                '.' => pattern += "[.]",
                _ if character.is_control() => {
                    pattern += &format!(r"\x{{{:x}}}", u32::from(character));
                }
                _ => pattern += &regex::escape(&character.to_string()),
            }
        }
        pattern.push('$');
        // A name that is too long for a pattern leaves the selection open, which still has its test.
        Self {
            filter: pattern.parse().into_iter().collect(),
            ..Self::default()
        }
    }

    /// The wanted tests and those that they need, in the suite's order.
    pub fn apply(&self, tests: Vec<Test>) -> Vec<Test> {
        with_their_needs(tests, |test| self.wants(test))
    }

    fn wants(&self, test: &Test) -> bool {
        (self.filter.is_empty() || is_named(test, &self.filter))
            && (self.label.is_empty() || is_labelled(test, &self.label))
            && !is_named(test, &self.exclude)
            && !is_labelled(test, &self.exclude_label)
    }
}

/// The wanted tests and those that they need, in the suite's order.
pub fn with_their_needs(tests: Vec<Test>, is_wanted: impl Fn(&Test) -> bool) -> Vec<Test> {
    let by_name = TestIndex::new(&tests);
    let mut is_chosen = vec![false; tests.len()];
    let mut pending: Vec<usize> = (0..tests.len())
        .filter(|&index| is_wanted(&tests[index]))
        .collect();
    while let Some(index) = pending.pop() {
        if is_chosen[index] {
            continue;
        }
        is_chosen[index] = true;
        pending.extend(by_name.find(&tests[index].depends_on));
        pending.extend(by_name.find(&tests[index].brings));
    }

    let mut chosen = Vec::new();
    for (index, test) in tests.into_iter().enumerate() {
        if is_chosen[index] {
            chosen.push(test);
        }
    }
    chosen
}

fn is_named(test: &Test, patterns: &[NamePattern]) -> bool {
    patterns.iter().any(|pattern| pattern.matches(&test.name))
}

fn is_labelled(test: &Test, labels: &[String]) -> bool {
    labels.iter().any(|label| test.labels.contains(label))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stored_selection_is_read_back() {
        let selection = Selection {
            filter: vec![r"^a\.b$".parse().unwrap()],
            label: vec!["gpu".into()],
            ..Selection::default()
        };
        let stored = serde_json::to_value(&selection).unwrap();
        assert_eq!(stored["filter"], json!([r"^a\.b$"]));
        assert_eq!(selection, serde_json::from_value(stored).unwrap());
        assert!(serde_json::from_value::<Selection>(json!({"filter": ["("]})).is_err());
    }
}
