//! The `key=value` words after a `#:`, which limit a rule or say more about it.

use jiff::civil::Date;
use strum::VariantNames;

use crate::error::{Advice, NotUtf8};
use crate::text;
use crate::toolchain::VersionRange;

/// All that the annotations of one rule say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// Whether the rule's leaks belong to the shutdown window.
    pub window: bool,
    /// Whether the rule sees a leak's frames only up to the first one of the code under test.
    pub match_owner: bool,
    pub max_bytes: Option<u64>,
    pub max_objects: Option<u64>,
    /// The last day on which the rule applies.
    pub until: Option<Date>,
    pub rocm: Option<VersionRange>,
    pub issue: Option<String>,
}

impl Annotations {
    pub(super) fn set(&mut self, annotation: Annotation) {
        match annotation {
            Annotation::Window => self.window = true,
            Annotation::MatchOwner => self.match_owner = true,
            Annotation::MaxBytes(bytes) => self.max_bytes = Some(bytes),
            Annotation::MaxObjects(objects) => self.max_objects = Some(objects),
            Annotation::Until(day) => self.until = Some(day),
            Annotation::Rocm(range) => self.rocm = Some(range),
            Annotation::Issue(link) => self.issue = Some(link),
        }
    }
}

/// The word before an annotation's `=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Key {
    Window,
    Match,
    MaxBytes,
    MaxObjects,
    Until,
    Rocm,
    Issue,
}

impl Key {
    /// The key that a word starts with, in any case and with `_` for `-`.
    pub fn of(word: &str) -> Option<Self> {
        let (name, _) = split_word(word);
        name.to_lowercase().replace('_', "-").parse().ok()
    }

    pub fn is_for_leak_rules_only(self) -> bool {
        matches!(
            self,
            Self::Window | Self::Match | Self::MaxBytes | Self::MaxObjects
        )
    }

    fn examples(self) -> &'static str {
        match self {
            Self::Window => "`window=shutdown`",
            Self::Match => "`match=owner`",
            Self::MaxBytes => "`max-bytes=65536` or `max-bytes=64KiB`",
            Self::MaxObjects => "`max-objects=100`",
            Self::Until => "`until=2027-06-30`",
            Self::Rocm => "`rocm=>=7.0,<8`",
            Self::Issue => "`issue=https://example.org/123`",
        }
    }
}

/// One `key=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Annotation {
    Window,
    MatchOwner,
    MaxBytes(u64),
    MaxObjects(u64),
    Until(Date),
    Rocm(VersionRange),
    Issue(String),
}

impl Annotation {
    /// Reads one of the [`words`] after a `#:`.
    pub fn parse(word: &str) -> Result<Self, AnnotationError> {
        if text::is_garbled(word) {
            return Err(NotUtf8.into());
        }
        let (name, value) = split_word(word);
        let Some(key) = Key::of(word) else {
            return Err(AnnotationError::UnknownKey(name.into()));
        };
        let annotation = match key {
            Key::Window if value.eq_ignore_ascii_case("shutdown") => Some(Self::Window),
            Key::Match if value.eq_ignore_ascii_case("owner") => Some(Self::MatchOwner),
            Key::MaxBytes => text::byte_count(value).map(Self::MaxBytes),
            Key::MaxObjects => value.parse().ok().map(Self::MaxObjects),
            Key::Until => value.parse().ok().map(Self::Until),
            Key::Rocm => value.parse().ok().map(Self::Rocm),
            Key::Issue if !value.is_empty() => Some(Self::Issue(value.into())),
            Key::Window | Key::Match | Key::Issue => None,
        };
        annotation.ok_or_else(|| AnnotationError::InvalidValue {
            key,
            word: word.into(),
        })
    }

    /// Whether this is a link that runs on into the next annotation, as in `issue=…, until=…`.
    ///
    /// Any other value would be invalid with such an end, but a link can hold anything.
    pub fn has_swallowed_another(&self) -> bool {
        let Self::Issue(link) = self else {
            return false;
        };
        link.split_inclusive([',', ';', ':', '<', '>', '='])
            .any(|piece| piece.ends_with('=') && Key::of(piece).is_some())
    }

    pub fn key(&self) -> Key {
        match self {
            Self::Window => Key::Window,
            Self::MatchOwner => Key::Match,
            Self::MaxBytes(_) => Key::MaxBytes,
            Self::MaxObjects(_) => Key::MaxObjects,
            Self::Until(_) => Key::Until,
            Self::Rocm(_) => Key::Rocm,
            Self::Issue(_) => Key::Issue,
        }
    }
}

/// Why a word is no annotation, or none for its rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AnnotationError {
    #[error("unknown annotation `{0}`")]
    UnknownKey(String),
    #[error("`{word}` is not a valid annotation")]
    InvalidValue { key: Key, word: String },
    #[error("`window`, `match`, `max-bytes` and `max-objects` apply to leak rules only")]
    ForLeakRulesOnly,
    #[error(transparent)]
    NotUtf8(#[from] NotUtf8),
}

impl Advice for AnnotationError {
    fn help(&self) -> String {
        match self {
            Self::UnknownKey(name) => text::suggest(name, Key::VARIANTS),
            Self::InvalidValue { key, .. } => format!("write {}", key.examples()),
            Self::ForLeakRulesOnly => "remove them from this rule".into(),
            Self::NotUtf8(error) => error.help(),
        }
    }
}

/// Splits the text after a `#:` into words, forgiving blanks around `=` and after `,`, `<` and `>`.
pub fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for piece in text.split_whitespace() {
        match words.last_mut() {
            Some(word) if piece.starts_with('=') || word.ends_with(['=', ',', '<', '>']) => {
                word.push_str(piece);
            }
            _ => words.push(piece.into()),
        }
    }
    words
}

/// Whether the text holds valid annotations and nothing else.
pub fn are_all_valid(text: &str) -> bool {
    text.contains('=')
        && words(text)
            .iter()
            .all(|word| Annotation::parse(word).is_ok())
}

/// A word's key and value as they are written. The value is empty if there is no `=`.
fn split_word(word: &str) -> (&str, &str) {
    word.split_once('=').unwrap_or((word, ""))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn a_line_holds_every_annotation() {
        let line = " window=shutdown match=owner max-bytes = 2KiB rocm=>=7.0, <8 until=2027-06-30 \
                    issue=https://example.org/1?a=b";
        let mut read = Annotations::default();
        for word in words(line) {
            read.set(Annotation::parse(&word).unwrap());
        }
        assert!(read.window && read.match_owner);
        assert_eq!(read.max_bytes, Some(2048));
        assert_eq!(read.until, Some(jiff::civil::date(2027, 6, 30)));
        assert_eq!(read.issue.unwrap(), "https://example.org/1?a=b");

        let range = read.rocm.unwrap();
        let versions = ["6.4.9", "7.0.0-42", "7.10", "8.0.1"];
        let applies = versions.map(|version| range.contains(&version.parse().unwrap()));
        assert_eq!(applies, [false, true, true, false]);
    }

    #[rstest]
    #[case("0", Some(0))]
    #[case("9007199254740993b", Some((1 << 53) + 1))]
    #[case("064kib", Some(64 << 10))]
    #[case("3GIB", Some(3 << 30))]
    #[case("64K", None)]
    #[case("64KB", None)]
    #[case("1.024KiB", None)]
    #[case("1,024", None)]
    #[case("-1", None)]
    #[case("KiB", None)]
    #[case("", None)]
    #[case("18446744073709551615KiB", None)]
    fn a_size_is_exact_or_refused(#[case] text: &str, #[case] bytes: Option<u64>) {
        assert_eq!(text::byte_count(text), bytes);
    }
}
