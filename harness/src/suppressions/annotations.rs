//! The `#:` line above a rule.

use jiff::civil::Date;

use crate::text;
use crate::toolchain::VersionRange;

const KEYS: &[&str] = &[
    "window",
    "max-bytes",
    "max-objects",
    "until",
    "rocm",
    "issue",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    pub window: bool,
    pub max_bytes: Option<u64>,
    pub max_objects: Option<u64>,
    /// The last day on which the rule applies.
    pub until: Option<Date>,
    pub rocm: Option<VersionRange>,
    pub issue: Option<String>,
}

/// What is wrong, and what to write instead.
pub type Complaint = (String, String);

impl Annotations {
    pub fn add_line(&mut self, line: &str) -> Result<(), Complaint> {
        // People put blanks around `=` and after commas.
        let tight = line.split_whitespace().collect::<Vec<_>>().join(" ");
        let tight = tight
            .replace(" =", "=")
            .replace("= ", "=")
            .replace(", ", ",")
            .replace("< ", "<")
            .replace("> ", ">");
        tight.split_whitespace().try_for_each(|word| self.add(word))
    }

    fn add(&mut self, word: &str) -> Result<(), Complaint> {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        let bad = |example: &str| {
            (
                format!("`{word}` is not a valid annotation"),
                format!("write `{example}`"),
            )
        };
        match key.to_lowercase().replace('_', "-").as_str() {
            "window" if value.eq_ignore_ascii_case("shutdown") => self.window = true,
            "window" => return Err(bad("window=shutdown")),
            "max-bytes" => {
                self.max_bytes = Some(
                    byte_count(value).ok_or_else(|| bad("max-bytes=65536` or `max-bytes=64KiB"))?,
                )
            }
            "max-objects" => {
                self.max_objects = Some(value.parse().map_err(|_| bad("max-objects=100"))?)
            }
            "until" => self.until = Some(value.parse().map_err(|_| bad("until=2027-06-30"))?),
            "rocm" => self.rocm = Some(value.parse().map_err(|()| bad("rocm=>=7.0,<8"))?),
            "issue" if !value.is_empty() => self.issue = Some(value.into()),
            "issue" => return Err(bad("issue=https://example.org/123")),
            _ => {
                return Err((
                    format!("unknown annotation `{key}`"),
                    text::suggest(key, KEYS),
                ));
            }
        }
        Ok(())
    }

    pub fn is_for_leak_rules_only(&self) -> bool {
        self.window || self.max_bytes.is_some() || self.max_objects.is_some()
    }
}

fn byte_count(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let shift = [("", 0), ("B", 0), ("KiB", 10), ("MiB", 20), ("GiB", 30)]
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit))?
        .1;
    number.parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_every_annotation() {
        let mut read = Annotations::default();
        read.add_line(
            " window=shutdown max-bytes = 2KiB rocm=>=7.0, <8 until=2027-06-30 issue=https://example.org/1?a=b",
        )
        .unwrap();
        assert!(read.window);
        assert_eq!(
            (read.max_bytes, read.until),
            (Some(2048), Some(jiff::civil::date(2027, 6, 30)))
        );
        assert_eq!(read.issue.unwrap(), "https://example.org/1?a=b");
        let applies = |version: &str| {
            read.rocm
                .as_ref()
                .unwrap()
                .contains(&version.parse().unwrap())
        };
        assert_eq!(
            ["6.4.9", "7.0.0-42", "7.10", "8.0.1"].map(applies),
            [false, true, true, false]
        );
    }
}
