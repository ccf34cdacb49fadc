//! Tells who wrote a line, from what CI systems and launchers put before it.
//!
//! Part of such a prefix names the writer: a rank, a test or a container. That part keeps
//! interleaved reports apart. Blanks and times change from line to line, so they are left out.

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Whoever wrote a line, named by the line's prefix without its blanks and times.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Writer {
    /// `None` stands for no prefix. With AVX-512, libc takes some 100 ns to compare two empty
    /// strings, because their addresses are not mapped.
    name: Option<String>,
}

impl Writer {
    pub fn of(prefix: &str) -> Self {
        // Most frames have only their indentation before them.
        if prefix.bytes().all(|byte| byte == b' ') {
            return Self::default();
        }
        let name: String = NameCharacters::of(prefix).collect();
        Self {
            name: Some(name).filter(|name| !name.is_empty()),
        }
    }

    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("")
    }

    /// Returns `line` without its prefix, if this writer could have written it.
    pub fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        let mut characters = NameCharacters::of(line);
        for wanted in self.name().chars() {
            if characters.next()? != wanted {
                return None;
            }
        }
        let rest = characters.rest().trim_start();
        // A time that follows the name still belongs to the prefix. None starts with a letter.
        if rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return Some(rest.trim_end());
        }
        let first_word = rest.split_whitespace().next().unwrap_or_default();
        if is_timestamp(first_word) {
            return Some(rest[first_word.len()..].trim());
        }
        Some(rest.trim())
    }

    /// The length of the name in bytes.
    pub fn name_length(&self) -> usize {
        self.name().len()
    }

    /// True if one name starts with the other. A report's first line may carry more before it
    /// than its other lines do, or less.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.name().starts_with(other.name()) || other.name().starts_with(self.name())
    }

    /// True if the names differ only in their numbers, as when every line carries a counter.
    pub fn resembles(&self, other: &Self) -> bool {
        self.name_without_digits().eq(other.name_without_digits())
    }

    fn name_without_digits(&self) -> impl Iterator<Item = u8> {
        self.name().bytes().filter(|byte| !byte.is_ascii_digit())
    }
}

/// Iterates over the characters of a text that can name a writer.
struct NameCharacters<'a> {
    text: &'a str,
    index: usize,
    /// The end of the latest number. No time starts in the middle of a number.
    number_end: usize,
}

impl<'a> NameCharacters<'a> {
    fn of(text: &'a str) -> Self {
        Self {
            text,
            index: 0,
            number_end: 0,
        }
    }

    /// The text after the character that was returned last.
    fn rest(&self) -> &'a str {
        &self.text[self.index..]
    }
}

impl Iterator for NameCharacters<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        loop {
            let rest = self.rest();
            let character = rest.chars().next()?;
            if character.is_ascii_digit() && self.index >= self.number_end {
                let number = leading_number(rest);
                self.number_end = self.index + number.len();
                if is_time(number) {
                    self.index = self.number_end;
                    continue;
                }
            }
            self.index += character.len_utf8();
            if !character.is_whitespace() && character != BYTE_ORDER_MARK {
                return Some(character);
            }
        }
    }
}

/// The digits at the start of `text`, with the punctuation that dates and times have.
fn leading_number(text: &str) -> &str {
    let length = text
        .bytes()
        .take_while(|byte| b"0123456789:.,-+/TZ".contains(byte))
        .count();
    &text[..length]
}

/// True if `word` is nothing but a time, perhaps in brackets.
fn is_timestamp(word: &str) -> bool {
    word.contains([':', '.']) && NameCharacters::of(word).all(|c| "[]()".contains(c))
}

fn is_time(number: &str) -> bool {
    contains_clock_time(number) || is_seconds(number)
}

/// True for `12:00:01` with anything around it.
fn contains_clock_time(number: &str) -> bool {
    number.as_bytes().windows(6).any(|window| {
        matches!(
            window,
            [
                b'0'..=b'9',
                b':',
                b'0'..=b'9',
                b'0'..=b'9',
                b':',
                b'0'..=b'9'
            ]
        )
    })
}

/// True for seconds with a fraction, such as `3.141`.
fn is_seconds(number: &str) -> bool {
    let Some((whole, fraction)) = number.trim_end_matches(':').split_once('.') else {
        return false;
    };
    is_digits(whole) && is_digits(fraction)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_do_not_name_a_writer_but_ranks_do() {
        assert_eq!(
            Writer::of("2026-01-02T03:04:05.678Z 7: "),
            Writer::of("2026-01-02T03:04:06.001Z 7:     ")
        );
        assert_eq!(Writer::of("#12 9.98 "), Writer::of("#12 10.02 "));
        assert_ne!(Writer::of("[1,0]<stderr>:"), Writer::of("[1,1]<stderr>:"));
    }

    #[test]
    fn a_writer_strips_only_its_own_lines() {
        let rank = Writer::of("[10:00:00] 1: ");
        assert_eq!(
            rank.strip("[10:00:07] 1: READ of size 4"),
            Some("READ of size 4")
        );
        assert_eq!(rank.strip("[10:00:07] 12: READ of size 4"), None);

        let nameless = Writer::of("2026-01-02T03:04:05Z ");
        assert_eq!(
            nameless.strip("2026-01-02T03:04:06Z 64 : 0x7b"),
            Some("64 : 0x7b")
        );
    }
}
