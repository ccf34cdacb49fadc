//! Splits LLVM's text profiles into the lines that carry meaning.

use crate::error::Mistake;

/// One line of a profile, with what a mistake needs to point at it.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub file: &'a str,
    /// The first line of the file has the number 1.
    pub number: usize,
    /// The line with its indentation, but without trailing blanks.
    pub text: &'a str,
}

impl<'a> Line<'a> {
    /// The line without its indentation.
    pub fn content(&self) -> &'a str {
        self.text.trim_start()
    }

    /// The length of the indentation in bytes.
    pub fn indent(&self) -> usize {
        self.text.len() - self.content().len()
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.file, self.number, self.text, message)
    }
}

/// Returns the lines of `text` that are neither blank nor comments.
pub fn meaningful_lines<'a>(file: &'a str, text: &'a str) -> impl Iterator<Item = Line<'a>> {
    text.lines()
        .enumerate()
        .map(move |(index, line)| Line {
            file,
            number: index + 1,
            text: line.trim_end(),
        })
        .filter(|line| !line.text.is_empty() && !line.content().starts_with('#'))
}

/// Parses digits only, whereas `str::parse` would take a sign too.
pub fn decimal(text: &str) -> Option<u64> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}
