//! Watches a test's output, while it comes, for the line that gives the test a new timeout.

use std::time::Duration;

use crate::output::{OutputPattern, PatternSearch};

/// As in ctest, the pattern sees all the output so far, but only when a line has ended.
pub struct AwaitedLine<'a> {
    search: PatternSearch<'a>,
    /// How long the test has after that line.
    pub timeout: Duration,
}

impl<'a> AwaitedLine<'a> {
    pub fn new(pattern: &'a OutputPattern, timeout: Duration) -> Self {
        Self {
            search: pattern.search(),
            timeout,
        }
    }

    /// Takes the next piece of the output, and returns true if the line ends in it.
    pub fn is_in(&mut self, output: &[u8]) -> bool {
        for line in output.split_inclusive(|&byte| byte == b'\n') {
            self.search.feed(line);
            if line.ends_with(b"\n") && self.search.has_matched() {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::not_before_the_line_ends("go", &["go", " on", "\n"], 2)]
    #[case::across_lines(r"a\nb", &["a\n", "b\n"], 1)]
    #[case::at_the_end_of_any_line(r"a\n\z", &["b\n", "a\nb\n"], 1)]
    fn the_match_is_seen_with_its_line(
        #[case] pattern: &str,
        #[case] pieces: &[&str],
        #[case] expected: usize,
    ) {
        let pattern = OutputPattern::translated(pattern, pattern).unwrap();
        let mut line = AwaitedLine::new(&pattern, Duration::ZERO);
        let found = pieces.iter().position(|piece| line.is_in(piece.as_bytes()));
        assert_eq!(found, Some(expected));
    }
}
