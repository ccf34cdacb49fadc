//! The patterns that a test's output is searched for.

use std::fmt;
use std::sync::Arc;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};

/// A regular expression that can search output of any size without holding it.
#[derive(Clone, Debug)]
pub struct OutputPattern {
    written: String,
    automaton: Arc<DFA>,
    has_plain_line_ends: bool,
}

impl OutputPattern {
    /// `^` and `$` match at each line.
    pub fn new(pattern: &str) -> Result<Self, String> {
        Self::translated(pattern, &format!("(?mR){pattern}"))
    }

    /// `pattern` is what is searched for, and `written` what messages show.
    pub fn translated(written: &str, pattern: &str) -> Result<Self, String> {
        let automaton = DFA::builder()
            .syntax(syntax::Config::new().unicode(false).utf8(false))
            .thompson(
                thompson::Config::new()
                    .utf8(false)
                    .nfa_size_limit(Some(1 << 20)),
            )
            .build(pattern)
            .map_err(|error| {
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
                        error.source()
                    });
                let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                cause
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .to_owned()
            })?;
        Ok(Self {
            written: written.into(),
            automaton: Arc::new(automaton),
            has_plain_line_ends: false,
        })
    }

    /// Sees the output as ctest does: CR LF and NUL become LF, and the last line ends in one too.
    pub fn with_plain_line_ends(self) -> Self {
        Self {
            has_plain_line_ends: true,
            ..self
        }
    }

    pub fn memory_usage(&self) -> usize {
        size_of::<DFA>() + self.automaton.get_nfa().memory_usage()
    }

    pub fn search(&self) -> PatternSearch<'_> {
        let mut cache = self.automaton.create_cache();
        let state = self
            .automaton
            .start_state(&mut cache, &start::Config::new())
            .ok();
        PatternSearch {
            automaton: &self.automaton,
            cache,
            state,
            line: self.has_plain_line_ends.then(OpenLine::default),
        }
    }
}

impl fmt::Display for OutputPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// The automaton has no quit bytes and no limit on cache resets, so its steps cannot fail.
#[derive(Clone)]
pub struct PatternSearch<'a> {
    automaton: &'a DFA,
    cache: Cache,
    state: Option<LazyStateID>,
    /// Only where line ends are made plain.
    line: Option<OpenLine>,
}

#[derive(Clone, Copy, Default)]
struct OpenLine {
    has_begun: bool,
    /// Carriage returns that are dropped if the line ends here.
    held_returns: usize,
}

impl PatternSearch<'_> {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.undecided_state().is_none() {
                return;
            }
            match (self.line, byte) {
                (None, _) => self.step(byte),
                (Some(_), b'\n' | 0) => {
                    self.line = Some(OpenLine::default());
                    self.step(b'\n');
                }
                (Some(line), b'\r') => {
                    self.line = Some(OpenLine {
                        has_begun: true,
                        held_returns: line.held_returns + 1,
                    });
                }
                (Some(line), _) => {
                    self.line = Some(OpenLine {
                        has_begun: true,
                        held_returns: 0,
                    });
                    self.continue_line(line, byte);
                }
            }
        }
    }

    fn undecided_state(&self) -> Option<LazyStateID> {
        self.state
            .filter(|state| !state.is_match() && !state.is_dead())
    }

    fn step(&mut self, byte: u8) {
        if let Some(state) = self.undecided_state() {
            self.state = self.automaton.next_state(&mut self.cache, state, byte).ok();
        }
    }

    fn continue_line(&mut self, line: OpenLine, byte: u8) {
        (0..line.held_returns).for_each(|_| self.step(b'\r'));
        self.step(byte);
    }

    /// Whether what was fed so far matches, if it is all that there is.
    pub fn has_matched(&self) -> bool {
        // A step may reset the cache, and with it the state that further feeding needs.
        let mut ended = self.clone();
        if let Some(line) = self.line.filter(|line| line.has_begun) {
            ended.continue_line(line, b'\n');
        }
        ended.state.is_some_and(|state| {
            state.is_match()
                || self
                    .automaton
                    .next_eoi_state(&mut ended.cache, state)
                    .is_ok_and(|end| end.is_match())
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_match_may_span_chunks_and_lines() {
        let matches = |pattern: &str, chunks: &[&[u8]]| {
            let pattern = OutputPattern::new(pattern).unwrap();
            let mut search = pattern.search();
            chunks.iter().for_each(|chunk| search.feed(chunk));
            search.has_matched()
        };
        assert!(matches(
            r"^\d+ café$",
            &[b"\xff\n1", "2 café".as_bytes(), b"\r\nmore"]
        ));
        assert!(matches(r"a\nb$", &[b"a\n", b"b"]));
        assert!(!matches(r"\bok\b", &[b"broken ok", b"ay"]));
        assert_eq!(OutputPattern::new("(").unwrap_err(), "unclosed group");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_search_in_chunks_agrees_with_one_in_the_whole(pattern in "\\^?([ab.]|\\\\n|\\\\b|a\\*|\\(a\\|bb\\)){1,4}\\$?", chunks in prop::collection::vec("[ab \r\n]{0,3}", 0..5)) {
            let ours = OutputPattern::new(&pattern).unwrap();
            let mut search = ours.search();
            chunks.iter().for_each(|chunk| search.feed(chunk.as_bytes()));
            let model = regex::bytes::Regex::new(&format!("(?mR-u){pattern}"))?;
            prop_assert_eq!(search.has_matched(), model.is_match(chunks.concat().as_bytes()));
        }
    }
}
