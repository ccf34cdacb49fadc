//! Finds the comments on a line of a rule file, and tells annotations from prose.

use super::annotations::{self, Key};

/// What starts annotations.
pub const MARKER: &str = "#:";

/// Splits a line before the `#` of its comment.
///
/// A `#` starts a comment only after a blank, because `{lambda()#1}` is part of a name.
pub fn split(line: &str) -> (&str, &str) {
    for (index, _) in line.match_indices('#') {
        let (before, comment) = line.split_at(index);
        if before.ends_with(char::is_whitespace) {
            return (before.trim_end(), comment);
        }
    }
    (line, "")
}

/// Splits a comment into its parts, each of which starts with a `#`.
///
/// A part ends where another comment or a marker starts, so `# why #: until=…` has two.
pub fn parts(comment: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (index, _) in comment.match_indices('#') {
        let (before, rest) = comment.split_at(index);
        let starts_part = before.ends_with(char::is_whitespace) || rest.starts_with(MARKER);
        if starts_part && index > start {
            parts.push(&comment[start..index]);
            start = index;
        }
    }
    if start < comment.len() {
        parts.push(&comment[start..]);
    }
    parts
}

/// Whether a part of a comment seems to be meant as an annotation.
///
/// That is so if it starts with a colon and a key, as `# : until=…` does, or if it consists of
/// valid annotations and lacks only the colon.
pub fn resembles_annotation(part: &str) -> bool {
    let text = part.trim_start_matches('#').trim_start();
    let Some(after_colon) = text.strip_prefix(':') else {
        return annotations::are_all_valid(text);
    };
    annotations::words(after_colon)
        .first()
        .is_some_and(|word| word.contains('=') || Key::of(word).is_some())
}

/// Whether a pattern runs into an annotation, for lack of a blank between them.
pub fn is_glued_to(pattern: &str) -> bool {
    pattern.contains(MARKER) || pattern.split('#').skip(1).any(resembles_annotation)
}
