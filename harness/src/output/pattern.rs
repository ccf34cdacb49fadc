//! The patterns that a test's output is searched for.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};

const MAX_AUTOMATON_BYTES: usize = 1 << 20;

/// A regular expression that can search output of any size without holding it.
#[derive(Clone, Debug)]
pub struct OutputPattern {
    written: String,
    automaton: Arc<DFA>,
    has_plain_line_ends: bool,
}

/// Why a regular expression cannot be searched for, in a few words such as "unclosed group".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidPattern(String);

impl InvalidPattern {
    /// The innermost error draws the pattern, and gives its reason on the last line.
    fn new(mut error: &dyn Error) -> Self {
        while let Some(source) = error.source() {
            error = source;
        }
        let drawing = error.to_string();
        let reason = drawing.lines().last().unwrap_or_default();
        Self(reason.trim_start_matches("error: ").to_owned())
    }
}

impl OutputPattern {
    /// A pattern as a suite writes it, in which `^` and `$` match at each line.
    pub fn new(pattern: &str) -> Result<Self, InvalidPattern> {
        Self::translated(pattern, &format!("(?mR){pattern}"))
    }

    /// A pattern that searches for `translation`, and that messages show as `written`.
    pub fn translated(written: &str, translation: &str) -> Result<Self, InvalidPattern> {
        let on_bytes = syntax::Config::new().unicode(false).utf8(false);
        let within_limit = thompson::Config::new()
            .utf8(false)
            .nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
        let automaton = DFA::builder()
            .syntax(on_bytes)
            .thompson(within_limit)
            .build(translation)
            .map_err(|error| InvalidPattern::new(&error))?;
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

    /// Roughly the bytes that the pattern takes, which its clones share.
    pub fn memory_usage(&self) -> usize {
        size_of::<DFA>() + self.automaton.get_nfa().memory_usage()
    }

    /// Starts a search, which is then fed the output piece by piece.
    pub fn search(&self) -> PatternSearch<'_> {
        let mut cache = self.automaton.create_cache();
        let start = self
            .automaton
            .start_state(&mut cache, &start::Config::new());
        PatternSearch {
            pattern: self,
            cache,
            state: start.ok(),
            line: OpenLine::default(),
        }
    }
}

impl fmt::Display for OutputPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// A search that is under way.
#[derive(Clone)]
pub struct PatternSearch<'a> {
    pattern: &'a OutputPattern,
    cache: Cache,
    /// This would be `None` after a failed step. The automaton has no quit bytes and no limit on
    /// cache resets, so its steps cannot fail.
    state: Option<LazyStateID>,
    /// The line is kept track of only where line ends are made plain.
    line: OpenLine,
}

/// The line that the output has not ended yet.
#[derive(Clone, Copy, Default)]
struct OpenLine {
    has_begun: bool,
    /// The carriage returns that are dropped if the line ends here.
    held_returns: usize,
}

impl PatternSearch<'_> {
    /// Searches the next piece of the output.
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.undecided_state().is_none() {
                return;
            }
            if self.pattern.has_plain_line_ends {
                self.step_with_plain_line_ends(byte);
            } else {
                self.step(byte);
            }
        }
    }

    /// Whether what was fed so far matches, if it is all that there is.
    pub fn has_matched(&self) -> bool {
        // A step may reset the cache, and with it the state that further feeding needs.
        let mut ended = self.clone();
        if ended.line.has_begun {
            ended.release_held_returns();
            ended.step(b'\n');
        }
        let Some(state) = ended.state else {
            return false;
        };
        if state.is_match() {
            return true;
        }
        let automaton = &self.pattern.automaton;
        let end = automaton.next_eoi_state(&mut ended.cache, state);
        end.is_ok_and(|end| end.is_match())
    }

    /// The state, as long as further output can still change the answer.
    fn undecided_state(&self) -> Option<LazyStateID> {
        self.state
            .filter(|state| !state.is_match() && !state.is_dead())
    }

    fn step(&mut self, byte: u8) {
        if let Some(state) = self.undecided_state() {
            let automaton = &self.pattern.automaton;
            self.state = automaton.next_state(&mut self.cache, state, byte).ok();
        }
    }

    fn step_with_plain_line_ends(&mut self, byte: u8) {
        match byte {
            b'\n' | 0 => {
                self.line = OpenLine::default();
                self.step(b'\n');
            }
            b'\r' => {
                self.line.has_begun = true;
                self.line.held_returns += 1;
            }
            _ => {
                self.line.has_begun = true;
                self.release_held_returns();
                self.step(byte);
            }
        }
    }

    fn release_held_returns(&mut self) {
        for _ in 0..self.line.held_returns {
            self.step(b'\r');
        }
        self.line.held_returns = 0;
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn matches(pattern: &str, chunks: &[impl AsRef<[u8]>]) -> bool {
        let pattern = OutputPattern::new(pattern).unwrap();
        let mut search = pattern.search();
        for chunk in chunks {
            search.feed(chunk.as_ref());
        }
        search.has_matched()
    }

    #[test]
    fn a_match_may_span_chunks_and_lines() {
        let chunks: [&[u8]; 3] = [b"\xff\n1", "2 café".as_bytes(), b"\r\nmore"];
        assert!(matches(r"^\d+ café$", &chunks));
        assert!(matches(r"a\nb$", &["a\n", "b"]));
        assert!(!matches(r"\bok\b", &["broken ok", "ay"]));
    }

    #[test]
    fn an_invalid_pattern_is_explained_in_a_few_words() {
        let error = OutputPattern::new("(").unwrap_err();
        assert_eq!(error.to_string(), "unclosed group");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_search_in_chunks_agrees_with_one_in_the_whole(
            pattern in r"\^?([ab.]|\\n|\\b|a\*|\(a\|bb\)){1,4}\$?",
            chunks in vec("[ab \r\n]{0,3}", 0..5),
        ) {
            let model = regex::bytes::Regex::new(&format!("(?mR-u){pattern}"))?;
            let expected = model.is_match(chunks.concat().as_bytes());
            prop_assert_eq!(matches(&pattern, &chunks), expected);
        }
    }
}
