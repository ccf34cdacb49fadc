//! The runtimes' pattern language, quirks included.

use std::fmt;

/// What follows a rule's colon.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(String);

impl Pattern {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Searches `name` for the pattern, which may hold `*`, a leading `^`, and a `$`.
    ///
    /// Each piece between stars binds to its first occurrence and never backtracks, so `foo$`
    /// misses `foo_bar_foo`. Whatever follows a `$` is ignored.
    pub fn matches(&self, name: &str) -> bool {
        if name.is_empty() {
            return false;
        }
        let mut is_anchored = self.0.starts_with('^');
        let mut pattern = self.0.strip_prefix('^').unwrap_or(&self.0);
        let mut unmatched = name;
        let mut follows_star = false;
        while !pattern.is_empty() {
            if pattern.starts_with('$') {
                return unmatched.is_empty() || follows_star;
            }
            if let Some(after_star) = pattern.strip_prefix('*') {
                pattern = after_star;
                follows_star = true;
            } else {
                let piece_end = pattern.find(['*', '$']).unwrap_or(pattern.len());
                let piece = &pattern[..piece_end];
                let Some(index) = unmatched.find(piece) else {
                    return false;
                };
                if is_anchored && index > 0 {
                    return false;
                }
                unmatched = &unmatched[index + piece.len()..];
                pattern = &pattern[piece_end..];
                follows_star = false;
            }
            is_anchored = false;
        }
        true
    }

    /// The literal parts, each of which occurs in any name that the pattern matches.
    pub fn pieces(&self) -> Vec<&str> {
        let unanchored = self.0.strip_prefix('^').unwrap_or(&self.0);
        let (body, _) = unanchored.split_once('$').unwrap_or((unanchored, ""));
        body.split('*').filter(|piece| !piece.is_empty()).collect()
    }

    /// The first of `names` that the pattern matches.
    pub fn first_match<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names.iter().copied().find(|name| self.matches(name))
    }

    /// Whether it matches any name at all, as `*` and `^` do.
    pub fn matches_everything(&self) -> bool {
        // No rule can spell a control character, so only such a pattern matches this name.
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
