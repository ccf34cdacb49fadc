//! Defines one line of the doctor's report, and how it is printed.

use std::fmt::{self, Display};

use anstyle::AnsiColor;

use crate::text::one_line;

const STATE_WIDTH: usize = 8;
const SUBJECT_WIDTH: usize = 12;
const MAX_CHARACTERS: usize = 600;

/// How a check came out.
#[derive(Debug, PartialEq, Eq)]
pub enum State {
    Fine,
    /// Something is absent or unknown, but nothing is wrong.
    Note,
    Problem {
        cure: String,
    },
}

/// One thing that the doctor has looked at.
#[derive(Debug)]
pub struct Check {
    /// What was looked at. An indented subject belongs to the compiler above it.
    pub subject: &'static str,
    /// What the doctor saw there.
    pub seen: String,
    pub state: State,
}

impl Check {
    pub fn fine(subject: &'static str, seen: impl Display) -> Self {
        Self::new(subject, seen, State::Fine)
    }

    pub fn note(subject: &'static str, seen: impl Display) -> Self {
        Self::new(subject, seen, State::Note)
    }

    pub fn problem(subject: &'static str, seen: impl Display, cure: impl Into<String>) -> Self {
        Self::new(subject, seen, State::Problem { cure: cure.into() })
    }

    fn new(subject: &'static str, seen: impl Display, state: State) -> Self {
        Self {
            subject,
            seen: seen.to_string(),
            state,
        }
    }
}

impl Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (word, colour) = match self.state {
            State::Fine => ("ok", AnsiColor::Green),
            State::Note => ("note", AnsiColor::Cyan),
            State::Problem { .. } => ("problem", AnsiColor::Red),
        };
        let style = colour.on_default().bold();
        write!(f, "{style}{word:<STATE_WIDTH$}{style:#}")?;
        write!(f, "{:<SUBJECT_WIDTH$}", self.subject)?;
        writeln!(f, "{}", one_line(&self.seen, MAX_CHARACTERS))?;
        if let State::Problem { cure } = &self.state {
            let indent = " ".repeat(STATE_WIDTH + SUBJECT_WIDTH);
            writeln!(f, "{indent}cure: {}", one_line(cure, MAX_CHARACTERS))?;
        }
        Ok(())
    }
}
