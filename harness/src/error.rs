//! Why a command could not do its job. All of these errors end in exit code 2.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::text;

/// How much of a mistake's line, and of its message, is shown.
const MAX_LINE_CHARACTERS: usize = 300;
const MAX_MESSAGE_CHARACTERS: usize = 400;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What stops a command before it can give a verdict.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command line asks for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    /// An input cannot be used, for a reason that a module has a type of its own for.
    #[error(transparent)]
    Unusable(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot {action} {}: {source}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{}", one_per_line(.0))]
    Mistakes(Vec<Mistake>),
}

impl Error {
    /// Wraps a module's own error.
    pub fn unusable(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Unusable(Box::new(error))
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::Mistakes(vec![mistake])
    }
}

fn one_per_line(mistakes: &[Mistake]) -> String {
    let lines: Vec<String> = mistakes.iter().map(Mistake::to_string).collect();
    lines.join("\n")
}

/// Adds to an I/O error what was being done, and to which file.
pub trait FileContext<T> {
    /// The error will read "cannot ACTION PATH", followed by the system's reason.
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> FileContext<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::File {
            action,
            path: path.as_ref().to_owned(),
            source,
        })
    }
}

/// An error in a user's file that knows its cure. Its `Display` says what is wrong.
pub trait Advice: fmt::Display {
    /// Says what to do about it.
    fn help(&self) -> String;
}

/// A part of a file that has a meaning holds a byte that is not UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this line holds a byte that is not UTF-8")]
pub struct NotUtf8;

impl Advice for NotUtf8 {
    fn help(&self) -> String {
        "save the file as UTF-8, and type the character shown as \u{fffd} again".into()
    }
}

/// Something wrong on one line of a user's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub file: String,
    /// The line's number, from 1.
    pub line: usize,
    /// The line itself.
    pub text: String,
    /// The characters to underline, counted from 0.
    pub columns: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Mistake {
    /// A file is given up on after this many, since a file of another kind has one on every line.
    pub const MOST: usize = 100;
    /// The message for giving up. It goes first, because only the first few mistakes are shown.
    pub const TOO_MANY: &str = "too many mistakes: the rest of the file was not checked";

    /// A mistake that underlines the whole of `text`, without the blanks around it.
    pub fn new(file: &str, line: usize, text: &str, message: impl Into<String>) -> Self {
        let indent = text.chars().take_while(|c| c.is_whitespace()).count();
        Self {
            file: file.into(),
            line,
            text: text.into(),
            columns: indent..text.trim_end().chars().count(),
            message: message.into(),
            help: None,
        }
    }

    /// A mistake whose message and help are those of `error`.
    pub fn of(file: &str, line: usize, text: &str, error: &impl Advice) -> Self {
        Self::new(file, line, text, error.to_string()).help(error.help())
    }

    /// Adds what to do about it.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Draws the mistake with its line, as a compiler would.
    pub fn render(&self, level: Level<'static>) -> String {
        let shown: String = self
            .text
            .chars()
            .take(MAX_LINE_CHARACTERS)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let start = byte_of_column(&shown, self.columns.start);
        let end = byte_of_column(&shown, self.columns.end.max(self.columns.start + 1));
        let snippet = Snippet::source(&shown)
            .path(&self.file)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(start..end));

        let title = text::one_line(&self.message, MAX_MESSAGE_CHARACTERS);
        let mut group = level.primary_title(title).element(snippet);
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(text::printable(help)));
        }
        Renderer::styled().render(&[group])
    }
}

fn byte_of_column(line: &str, column: usize) -> usize {
    match line.char_indices().nth(column) {
        Some((byte, _)) => byte,
        None => line.len(),
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)?;
        if let Some(help) = &self.help {
            write!(f, " ({help})")?;
        }
        Ok(())
    }
}
