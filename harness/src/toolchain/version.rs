//! ROCm versions, and ranges of them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A ROCm version such as `7.0.2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(Vec<u32>);

/// A text does not begin with a version.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected such as 7.0.2")]
pub struct InvalidVersion;

impl FromStr for Version {
    type Err = InvalidVersion;

    /// Reads the numbers at the start of `text`. A build suffix after them is dropped.
    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let trimmed = text.trim();
        let end = trimmed
            .find(|c| !is_part_of_version(c))
            .unwrap_or(trimmed.len());
        let mut numbers = Vec::new();
        for number in trimmed[..end].trim_end_matches('.').split('.') {
            numbers.push(number.parse().map_err(|_| InvalidVersion)?);
        }
        Ok(Self(numbers))
    }
}

impl Version {
    /// Compares as many numbers as `other` has. Those that this version lacks count as 0.
    fn compare_with_start(&self, other: &Self) -> Ordering {
        let padded = self.0.iter().chain(std::iter::repeat(&0));
        padded.take(other.0.len()).cmp(&other.0)
    }
}

fn is_part_of_version(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

impl TryFrom<String> for Version {
    type Error = InvalidVersion;

    fn try_from(text: String) -> Result<Self, InvalidVersion> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<String> = self.0.iter().map(u32::to_string).collect();
        f.write_str(&numbers.join("."))
    }
}

/// Comparisons that must all hold, such as `>=7.0,<8`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionRange {
    written: String,
    bounds: Vec<Bound>,
}

/// A text is not a list of comparisons with versions.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected such as >=7.0,<8")]
pub struct InvalidVersionRange;

impl VersionRange {
    pub fn contains(&self, version: &Version) -> bool {
        self.bounds.iter().all(|bound| bound.holds_for(version))
    }
}

impl FromStr for VersionRange {
    type Err = InvalidVersionRange;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bounds: Option<Vec<Bound>> = text.split(',').map(Bound::parse).collect();
        Ok(Self {
            written: text.into(),
            bounds: bounds.ok_or(InvalidVersionRange)?,
        })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// One comparison. Its version covers all its patch levels, so `<=7.0` holds for 7.0.2.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Bound {
    allowed: &'static [Ordering],
    version: Version,
}

impl Bound {
    fn parse(text: &str) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};

        let (operator, numbers) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        let allowed: &[Ordering] = match operator {
            ">=" => &[Greater, Equal],
            "<=" => &[Less, Equal],
            ">" => &[Greater],
            "<" => &[Less],
            "!=" => &[Less, Greater],
            "" | "=" | "==" => &[Equal],
            _ => return None,
        };
        // A suffix would be dropped, and so would not mean what its writer thinks.
        if !numbers.chars().all(is_part_of_version) {
            return None;
        }
        let version = numbers.parse::<Version>().ok()?;
        Some(Self { allowed, version })
    }

    fn holds_for(&self, version: &Version) -> bool {
        self.allowed
            .contains(&version.compare_with_start(&self.version))
    }
}
