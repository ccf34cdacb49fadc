//! One line of the doctor's report.

use std::fmt;

use anstyle::AnsiColor;

use crate::text;

#[derive(Debug, PartialEq, Eq)]
pub enum State {
    Fine,
    /// Absent or unknown, and no fault.
    Note,
    Problem {
        cure: String,
    },
}

#[derive(Debug)]
pub struct Check {
    pub subject: &'static str,
    pub seen: String,
    pub state: State,
}

impl Check {
    pub fn fine(subject: &'static str, seen: impl Into<String>) -> Self {
        Self {
            subject,
            seen: seen.into(),
            state: State::Fine,
        }
    }

    pub fn note(subject: &'static str, seen: impl Into<String>) -> Self {
        Self {
            subject,
            seen: seen.into(),
            state: State::Note,
        }
    }

    pub fn problem(
        subject: &'static str,
        seen: impl Into<String>,
        cure: impl Into<String>,
    ) -> Self {
        Self {
            subject,
            seen: seen.into(),
            state: State::Problem { cure: cure.into() },
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_CHARACTERS: usize = 600;
        let (word, colour) = match self.state {
            State::Fine => ("ok", AnsiColor::Green),
            State::Note => ("note", AnsiColor::Cyan),
            State::Problem { .. } => ("problem", AnsiColor::Red),
        };
        let style = colour.on_default().bold();
        writeln!(
            f,
            "{style}{word:<8}{style:#}{:<12}{}",
            self.subject,
            text::one_line(&self.seen, MAX_CHARACTERS)
        )?;
        match &self.state {
            State::Problem { cure } => {
                writeln!(f, "{:20}cure: {}", "", text::one_line(cure, MAX_CHARACTERS))
            }
            State::Fine | State::Note => Ok(()),
        }
    }
}
