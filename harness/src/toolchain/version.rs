//! ROCm versions, and ranges of them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// A ROCm version such as `7.0.2`. A build suffix is dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(Vec<u32>);

impl FromStr for Version {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers = text
            .trim()
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .next()
            .unwrap_or_default();
        numbers
            .trim_end_matches('.')
            .split('.')
            .map(|part| part.parse().map_err(drop))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(u32::to_string)
                .collect::<Vec<_>>()
                .join("."),
        )
    }
}

/// Comparisons that must all hold. A bound covers all its patch levels: `<=7.0` holds for 7.0.2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionRange {
    text: String,
    bounds: Vec<(&'static [Ordering], Version)>,
}

impl VersionRange {
    pub fn contains(&self, version: &Version) -> bool {
        self.bounds.iter().all(|(allowed, bound)| {
            let padded = version
                .0
                .iter()
                .chain(std::iter::repeat(&0))
                .take(bound.0.len());
            allowed.contains(&padded.cmp(&bound.0))
        })
    }
}

impl FromStr for VersionRange {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        use Ordering::{Equal, Greater, Less};
        let bound = |part: &str| {
            let (operator, version) =
                part.split_at(part.find(|c: char| c.is_ascii_digit()).ok_or(())?);
            let allowed: &[Ordering] = match operator {
                ">=" => &[Greater, Equal],
                "<=" => &[Less, Equal],
                ">" => &[Greater],
                "<" => &[Less],
                "!=" => &[Less, Greater],
                "" | "=" | "==" => &[Equal],
                _ => return Err(()),
            };
            version
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
                .then_some((allowed, version.parse()?))
                .ok_or(())
        };
        Ok(Self {
            text: text.into(),
            bounds: text.split(',').map(bound).collect::<Result<_, _>>()?,
        })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
