//! Translates CMake's regular expressions into the syntax of the `regex` crate.
//!
//! They work on bytes. `.` matches a newline, `^` and `$` only the ends of the whole text, `{` is
//! literal, `\d` is a `d`, and inside brackets neither `\` nor `[` is special.

/// A translated pattern that matches nothing.
pub const NEVER: &str = r"[^\x00-\xff]";
/// No version of CMake takes more groups than this, and the limit bounds the recursion.
const MAX_GROUPS: usize = 31;

/// Why CMake refuses a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("an unmatched parenthesis")]
    Parenthesis,
    #[error("too many groups")]
    Groups,
    #[error("an unclosed `[`")]
    Bracket,
    #[error("a range that runs backwards")]
    Range,
    #[error("a `\\` at its end")]
    Backslash,
    #[error("a `*`, `+` or `?` with nothing to repeat")]
    Repeat,
}

/// The same pattern in the syntax of the `regex` crate, if CMake would take it.
pub fn translate(pattern: &str) -> Result<String, SyntaxError> {
    let mut parser = Parser {
        rest: pattern.as_bytes(),
        groups: 0,
        out: String::new(),
    };
    parser.alternatives()?;
    if parser.rest.is_empty() {
        Ok(parser.out)
    } else {
        Err(SyntaxError::Parenthesis)
    }
}

/// Whether a part of a pattern always takes a byte or more. Only such a part may have `*` or `+`.
type Consumes = bool;

/// A parser by recursive descent, which writes the translation as it reads.
struct Parser<'a> {
    rest: &'a [u8],
    /// How many groups have been opened so far.
    groups: usize,
    out: String,
}

impl Parser<'_> {
    fn take(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn take_one_of(&mut self, wanted: &[u8]) -> Option<u8> {
        if wanted.contains(self.rest.first()?) {
            self.take()
        } else {
            None
        }
    }

    fn literal(&mut self, byte: u8) {
        self.out += &format!(r"\x{byte:02x}");
    }

    /// Reads `a|b|…`, up to a `)` or the end.
    fn alternatives(&mut self) -> Result<Consumes, SyntaxError> {
        let mut all_consume = true;
        loop {
            let mut consumes = false;
            while !matches!(self.rest, [] | [b'|' | b')', ..]) {
                consumes |= self.repeated()?;
            }
            all_consume &= consumes;
            if self.take_one_of(b"|").is_none() {
                return Ok(all_consume);
            }
            self.out.push('|');
        }
    }

    /// Reads one item, and the `*`, `+` or `?` after it.
    fn repeated(&mut self) -> Result<Consumes, SyntaxError> {
        let consumes = self.single()?;
        let Some(repeat) = self.take_one_of(b"*+?") else {
            return Ok(consumes);
        };
        self.out.push(repeat.into());
        if consumes || repeat == b'?' {
            Ok(repeat == b'+')
        } else {
            Err(SyntaxError::Repeat)
        }
    }

    /// Reads one item: a group, an anchor, a class or a byte.
    fn single(&mut self) -> Result<Consumes, SyntaxError> {
        match self.take() {
            None | Some(b'*' | b'+' | b'?') => return Err(SyntaxError::Repeat),
            Some(b'(') => return self.group(),
            Some(b'^') => {
                self.out += r"(?:\A)";
                return Ok(false);
            }
            Some(b'$') => {
                self.out += r"(?:\z)";
                return Ok(false);
            }
            Some(b'.') => self.out += "(?s:.)",
            Some(b'[') => self.class()?,
            Some(b'\\') => {
                let escaped = self.take().ok_or(SyntaxError::Backslash)?;
                self.literal(escaped);
            }
            Some(byte) => self.literal(byte),
        }
        Ok(true)
    }

    /// Reads what follows a `(`.
    fn group(&mut self) -> Result<Consumes, SyntaxError> {
        self.groups += 1;
        if self.groups > MAX_GROUPS {
            return Err(SyntaxError::Groups);
        }
        self.out += "(?:";
        let consumes = self.alternatives()?;
        self.out.push(')');
        self.take_one_of(b")").ok_or(SyntaxError::Parenthesis)?;
        Ok(consumes)
    }

    /// Reads what follows a `[`.
    fn class(&mut self) -> Result<(), SyntaxError> {
        self.out.push('[');
        if self.take_one_of(b"^").is_some() {
            self.out.push('^');
        }
        // The first byte is a member whatever it is, and the end of one range may start the next.
        let mut previous = self.take().ok_or(SyntaxError::Bracket)?;
        self.literal(previous);
        loop {
            let mut byte = self.take().ok_or(SyntaxError::Bracket)?;
            if byte == b']' {
                self.out.push(']');
                return Ok(());
            }
            if byte == b'-' && !self.rest.starts_with(b"]") {
                byte = self.take().ok_or(SyntaxError::Bracket)?;
                if byte < previous {
                    return Err(SyntaxError::Range);
                }
                self.literal(previous);
                self.out.push('-');
            }
            self.literal(byte);
            previous = byte;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::output::OutputPattern;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_is_translated_can_be_searched_for(
            pattern in r"[-ab()\[\]^$.*+?|\\{}é&~\n]{0,9}",
        ) {
            let translated = translate(&pattern).unwrap_or_else(|_| NEVER.into());
            prop_assert!(OutputPattern::translated(&pattern, &translated).is_ok(), "{translated}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert_eq!(translate(&"(".repeat(1 << 20)), Err(SyntaxError::Groups));
    }
}
