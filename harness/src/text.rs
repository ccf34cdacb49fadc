//! Turning bytes into text, and values into words.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::time::Duration;

use sha2::{Digest, Sha256};

/// Decodes a file as editors save it: by its BOM, else as UTF-8, else as Windows-1252. Lines end in `\n`.
pub fn decode(bytes: &[u8]) -> String {
    let fallback = if str::from_utf8(bytes).is_ok() {
        encoding_rs::UTF_8
    } else {
        encoding_rs::WINDOWS_1252
    };
    let (text, _, _) = fallback.decode(bytes);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// As `decode`, but a file that needs no change is not copied.
pub fn decode_owned(bytes: Vec<u8>) -> String {
    match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') && !text.contains('\r') => text,
        Ok(text) => decode(text.as_bytes()),
        Err(error) => decode(error.as_bytes()),
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// "did you mean …?" if a choice is close to `word`, else the list of choices.
pub fn suggest<S: AsRef<str>>(word: &str, choices: &[S]) -> String {
    let likeness =
        |choice: &str| strsim::jaro_winkler(&word.to_lowercase(), &choice.to_lowercase());
    let names = choices.iter().map(AsRef::as_ref);
    match names
        .clone()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    {
        Some(best) if likeness(best) > 0.8 => format!("did you mean `{best}`?"),
        Some(_) => format!(
            "expected one of {}",
            listing(names.map(|name| format!("`{name}`")), 40)
        ),
        None => "none is defined".into(),
    }
}

/// "a, b and 3 more".
pub fn listing<S: AsRef<str>>(items: impl IntoIterator<Item = S>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(limit)
        .map(|item| item.as_ref().to_owned())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "1 test", "2 tests".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number if noun.ends_with('s') => format!("{number} {noun}es"),
        number => format!("{number} {noun}s"),
    }
}

pub fn duration(duration: Duration) -> String {
    let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    humantime::format_duration(Duration::from_millis(millis)).to_string()
}

/// To the millisecond.
pub fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

/// Spells out the characters that a terminal would obey or XML cannot hold. Tabs and line feeds stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |c: char| {
        if is_unsafe(c) {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.replace("\r\n", "\n").chars().map(spell).collect()
}

/// `text` on one line, cut after `limit` characters.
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

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A command as one would type it.
pub fn shell_line<S: AsRef<OsStr>>(words: impl IntoIterator<Item = S>) -> String {
    let quote = |word: S| {
        let word = word.as_ref().to_string_lossy();
        if is_plain_shell_word(&word) {
            word.into_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

pub fn is_plain_shell_word(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-+=.,/:@%".contains(c))
}

pub const ESCAPE: u8 = 0x1b;

/// Removes colour codes and other terminal escape sequences.
pub fn strip_escapes(line: &str) -> String {
    let mut plain = Vec::with_capacity(line.len());
    append_without_escapes(&mut plain, line.as_bytes());
    String::from_utf8_lossy(&plain).into_owned()
}

pub fn append_without_escapes(plain: &mut Vec<u8>, mut line: &[u8]) {
    while let Some(escape) = memchr::memchr(ESCAPE, line) {
        plain.extend_from_slice(&line[..escape]);
        line = match &line[escape + 1..] {
            [b'[', tail @ ..] => tail
                .iter()
                .position(u8::is_ascii_alphabetic)
                .map_or(&[], |end| &tail[end + 1..]),
            [b'(', set, tail @ ..] if set.is_ascii() => tail,
            sequence => sequence,
        };
    }
    plain.extend_from_slice(line);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn files_decode_as_editors_save_them() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb\r"), "a\nb\n");
        assert_eq!(decode(b"\xff\xfea\0\n\0"), "a\n");
        assert_eq!(decode(b"caf\xe9"), "café");
    }

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\0\tb\n"), "a\\u{1b}[2J\\u{0}\tb\n");
        assert_eq!(one_line("éé\néé", 5), "éé\\né…");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_encoding_and_line_end_gives_the_same_text(lines in prop::collection::vec("[ -~é€]{1,5}", 0..5), end in "\n|\r|\r\n") {
            let saved = lines.join(&end);
            let marked = format!("\u{feff}{saved}");
            let encodings = [
                saved.clone().into_bytes(),
                marked.clone().into_bytes(),
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            ];
            for bytes in encodings {
                prop_assert_eq!(decode_owned(bytes), lines.join("\n"));
            }
            let legacy = format!("é {saved}");
            prop_assert_eq!(decode(&encoding_rs::WINDOWS_1252.encode(&legacy).0), format!("é {}", lines.join("\n")));
        }

        #[test]
        fn any_bytes_decode_alike_with_or_without_a_copy(bytes in prop::collection::vec(prop::sample::select(b"a\r\n\0\xef\xbb\xbf\xff\xfe".to_vec()), 0..8)) {
            prop_assert_eq!(decode(&bytes), decode_owned(bytes));
        }

        #[test]
        fn a_shell_line_splits_into_its_words(words in prop::collection::vec("[a'\" \\\\$#\n*é]{0,5}", 0..4)) {
            prop_assert_eq!(shlex::split(&shell_line(&words)), Some(words));
        }
    }
}
