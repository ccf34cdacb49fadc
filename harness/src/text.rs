//! Turns bytes into text, and values into words for people.

mod shell;

use std::borrow::Cow;
use std::time::Duration;

use bytesize::Unit;
use sha2::{Digest, Sha256};

pub use shell::{is_plain_shell_word, shell_line};

/// The byte that starts a terminal's escape sequence.
pub const ESCAPE: u8 = 0x1b;

/// A choice that is more like a word than this, from 0 to 1, is taken for what was meant.
const CLOSE_LIKENESS: f64 = 0.8;
const MAX_CHOICES_SHOWN: usize = 40;

/// Decodes a file as UTF-8, or as its byte-order mark says, and makes every line end in `\n`.
///
/// A byte that does not decode becomes U+FFFD, which [`is_garbled`] finds.
pub fn decode(bytes: &[u8]) -> String {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Gives the same text as [`decode`], without copying a file that needs no change.
pub fn decode_owned(bytes: Vec<u8>) -> String {
    match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') && !text.contains('\r') => text,
        Ok(text) => decode(text.as_bytes()),
        Err(error) => decode(error.as_bytes()),
    }
}

/// Whether decoded text has lost a byte that was not UTF-8.
pub fn is_garbled(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER)
}

/// The SHA-256 hash, in lower-case hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Advice on an unknown word: "did you mean …?" if a choice is close to it, or else the choices.
pub fn suggest<S: AsRef<str>>(word: &str, choices: &[S]) -> String {
    let word = word.to_lowercase();
    let likeness = |choice: &str| strsim::jaro_winkler(&word, &choice.to_lowercase());
    let closest = choices
        .iter()
        .map(AsRef::as_ref)
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let Some(closest) = closest else {
        return "none is defined".into();
    };
    if likeness(closest) > CLOSE_LIKENESS {
        return format!("did you mean `{closest}`?");
    }
    let quoted = choices.iter().map(|name| format!("`{}`", name.as_ref()));
    format!("expected one of {}", listing(quoted, MAX_CHOICES_SHOWN))
}

/// Names the first `limit` items and counts the rest, as in "a, b and 3 more".
pub fn listing<S: AsRef<str>>(items: impl IntoIterator<Item = S>, limit: usize) -> String {
    let mut items = items.into_iter();
    let mut shown = Vec::new();
    for item in items.by_ref().take(limit) {
        shown.push(item.as_ref().to_owned());
    }
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A number with its noun, as in "1 test" and "2 tests".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number if noun.ends_with('s') => format!("{number} {noun}es"),
        number => format!("{number} {noun}s"),
    }
}

/// A duration in words, to the millisecond, as in "1m 30s".
pub fn duration(duration: Duration) -> String {
    let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    humantime::format_duration(Duration::from_millis(millis)).to_string()
}

/// A duration in seconds, to the millisecond.
pub fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

/// Spells out the characters that a terminal would obey or that XML cannot hold.
///
/// Tabs and line feeds stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut spelt = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_unprintable(character) {
            spelt.extend(character.escape_default());
        } else {
            spelt.push(character);
        }
    }
    spelt.into()
}

fn is_unprintable(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    }
}

/// Puts `text` on one printable line, and cuts it after `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let line = printable(text).replace('\n', "\\n").replace('\t', " ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// What follows the last `/` of a path.
pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Removes colour codes and other terminal escape sequences.
pub fn strip_escapes(line: &str) -> String {
    let mut plain = Vec::with_capacity(line.len());
    append_without_escapes(&mut plain, line.as_bytes());
    String::from_utf8_lossy(&plain).into_owned()
}

/// Does what [`strip_escapes`] does, into a buffer that the caller can use again.
pub fn append_without_escapes(plain: &mut Vec<u8>, mut line: &[u8]) {
    while let Some(escape) = memchr::memchr(ESCAPE, line) {
        plain.extend_from_slice(&line[..escape]);
        line = skip_sequence(&line[escape + 1..]);
    }
    plain.extend_from_slice(line);
}

/// Takes the bytes after an escape, and returns those after the sequence that it starts.
fn skip_sequence(bytes: &[u8]) -> &[u8] {
    match bytes {
        // A control sequence, such as a colour, ends with a letter.
        [b'[', rest @ ..] => match rest.iter().position(u8::is_ascii_alphabetic) {
            Some(letter) => &rest[letter + 1..],
            None => &[],
        },
        [b'(', character_set, rest @ ..] if character_set.is_ascii() => rest,
        _ => bytes,
    }
}

/// Reads a whole number of bytes, KiB, MiB or GiB.
///
/// `K` and `KB` mean 1000 to some people and 1024 to others, and `1.024` may be a fraction or hold
/// a thousands separator, so neither is taken.
pub fn byte_count(text: &str) -> Option<u64> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit());
    let Some(unit_start) = unit_start else {
        return text.parse().ok();
    };
    let number: u64 = text[..unit_start].parse().ok()?;
    match text[unit_start..].parse().ok()? {
        unit @ (Unit::Byte | Unit::KibiByte | Unit::MebiByte | Unit::GibiByte) => {
            number.checked_mul(unit * 1)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    #[test]
    fn files_decode_as_editors_save_them() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb\r"), "a\nb\n");
        assert_eq!(decode(b"\xff\xfea\0\n\0"), "a\n");
    }

    #[test]
    fn a_byte_that_is_not_utf8_changes_nothing_around_it() {
        let text = decode(b"caf\xc3\xa9\ncaf\xe9\n#");
        assert_eq!(text, "café\ncaf\u{fffd}\n#");
        assert!(is_garbled(&text));
    }

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\0\tb\n"), "a\\u{1b}[2J\\u{0}\tb\n");
        assert_eq!(one_line("éé\néé", 5), "éé\\né…");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_marked_encoding_and_line_end_gives_the_same_text(
            lines in vec("[ -~é€]{1,5}", 0..5),
            line_end in "\n|\r|\r\n",
        ) {
            let saved = lines.join(&line_end);
            let marked = format!("\u{feff}{saved}");
            let encodings = [
                saved.into_bytes(),
                marked.clone().into_bytes(),
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            ];
            for bytes in encodings {
                prop_assert_eq!(decode_owned(bytes), lines.join("\n"));
            }
        }

        #[test]
        fn any_bytes_decode_alike_with_or_without_a_copy(
            bytes in vec(select(b"a\r\n\0\xef\xbb\xbf\xff\xfe".to_vec()), 0..8),
        ) {
            prop_assert_eq!(decode(&bytes), decode_owned(bytes));
        }
    }
}
