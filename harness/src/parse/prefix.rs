//! What CI systems and launchers put before each line. The part of it that names the writer (a
//! rank, a test, a container) keeps interleaved reports apart; blanks and times say nothing.

/// The characters of `text` that can name a writer, each with the offset just past it.
fn significant(text: &str) -> impl Iterator<Item = (usize, char)> + '_ {
    let (mut at, mut number_end) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let next = text[at..].chars().next()?;
            if next.is_ascii_digit() && at >= number_end {
                let length = text[at..]
                    .bytes()
                    .take_while(|byte| b"0123456789:.,-+/TZ".contains(byte))
                    .count();
                number_end = at + length;
                if is_time(&text[at..number_end]) {
                    at = number_end;
                    continue;
                }
            }
            at += next.len_utf8();
            if !next.is_whitespace() && next != '\u{feff}' {
                return Some((at, next));
            }
        }
    })
}

/// `12:00:01` with anything around it, or seconds such as `3.141`.
fn is_time(number: &str) -> bool {
    let is_clock = |w: &[u8]| {
        w[1] == b':' && w[4] == b':' && [0, 2, 3, 5].iter().all(|&at| w[at].is_ascii_digit())
    };
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    number.as_bytes().windows(6).any(is_clock)
        || number
            .trim_end_matches(':')
            .split_once('.')
            .is_some_and(|(whole, part)| is_digits(whole) && is_digits(part))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Writer(String);

impl Writer {
    pub fn of(prefix: &str) -> Self {
        Self(significant(prefix).map(|(_, c)| c).collect())
    }

    /// The rest of `line`, if this writer wrote it.
    pub fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        let mut end = 0;
        let mut found = significant(line);
        for wanted in self.0.chars() {
            (end, _) = found.next().filter(|&(_, c)| c == wanted)?;
        }
        // A time that follows the name is still prefix.
        let rest = line[end..].trim_start();
        let word = rest.split_whitespace().next().unwrap_or_default();
        let is_stamp =
            word.contains([':', '.']) && significant(word).all(|(_, c)| "[]()".contains(c));
        Some(if is_stamp { &rest[word.len()..] } else { rest }.trim())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A report's first line may carry more before it than the others do, or less.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        a.starts_with(b) || b.starts_with(a)
    }

    /// Equal but for numbers, as when every line carries a counter.
    pub fn resembles(&self, other: &Self) -> bool {
        let letters = |writer: &Self| writer.0.replace(|c: char| c.is_ascii_digit(), "");
        letters(self) == letters(other)
    }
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
        let writer = Writer::of("[10:00:00] 1: ");
        assert_eq!(
            writer.strip("[10:00:07] 1: READ of size 4"),
            Some("READ of size 4")
        );
        assert_eq!(writer.strip("[10:00:07] 12: READ of size 4"), None);
        assert_eq!(
            Writer::of("2026-01-02T03:04:05Z ").strip("2026-01-02T03:04:06Z 64 : 0x7b"),
            Some("64 : 0x7b")
        );
    }
}
