//! The runtimes' pattern language, quirks included.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(String);

impl Pattern {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A substring search with `*`, a leading `^` and `$`. Each piece binds to its first
    /// occurrence and never backtracks, so `foo$` misses `foo_bar_foo`. Text after `$` is ignored.
    pub fn matches(&self, name: &str) -> bool {
        if name.is_empty() {
            return false;
        }
        let (mut at_start, mut pattern) = self
            .0
            .strip_prefix('^')
            .map_or((false, &*self.0), |rest| (true, rest));
        let (mut rest, mut after_star) = (name, false);
        while !pattern.is_empty() {
            if let Some(after) = pattern.strip_prefix('*') {
                (pattern, at_start, after_star) = (after, false, true);
                continue;
            }
            if pattern.starts_with('$') {
                return rest.is_empty() || after_star;
            }
            let (piece, after) =
                pattern.split_at(pattern.find(['*', '$']).unwrap_or(pattern.len()));
            match rest.find(piece) {
                Some(at) if at == 0 || !at_start => rest = &rest[at + piece.len()..],
                _ => return false,
            }
            (pattern, at_start, after_star) = (after, false, false);
        }
        true
    }

    pub fn matches_everything(&self) -> bool {
        self.matches("\u{1}")
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("bar", "foo_bar_foo", true)]
    #[case("Bar", "foo_bar_foo", false)]
    #[case("foo$", "foo_bar_foo", false)]
    #[case("^foo*foo$", "foo_bar_foo", true)]
    #[case("^bar", "foo_bar_foo", false)]
    #[case("^*bar", "foo_bar_foo", true)]
    #[case("bar_foo$ignored", "foo_bar_foo", true)]
    #[case("$", "foo", false)]
    #[case("f?o", "foo", false)]
    #[case("^", "foo", true)]
    #[case("*", "", false)]
    fn matching_has_the_runtimes_quirks(
        #[case] pattern: &str,
        #[case] name: &str,
        #[case] matches: bool,
    ) {
        assert_eq!(Pattern::new(pattern).matches(name), matches);
    }
}
