//! The lines that carry meaning in LLVM's text profiles.

use crate::error::Mistake;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub file: &'a str,
    pub number: usize,
    /// With its indentation.
    pub text: &'a str,
}

impl Line<'_> {
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.file, self.number, self.text, message)
    }
}

/// Without blank lines and comments.
pub fn lines<'a>(file: &'a str, text: &'a str) -> impl Iterator<Item = Line<'a>> {
    let all = text.lines().zip(1..).map(move |(text, number)| Line {
        file,
        number,
        text: text.trim_end(),
    });
    all.filter(|line| !line.text.is_empty() && !line.text.trim_start().starts_with('#'))
}

/// Digits only: `str::parse` would take a sign too.
pub fn decimal(text: &str) -> Option<u64> {
    text.starts_with(|c: char| c.is_ascii_digit())
        .then(|| text.parse().ok())?
}
