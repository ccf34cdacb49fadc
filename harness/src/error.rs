//! Why a command could not do its job. All of these end in exit code 2.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("cannot {action} {}: {source}", path.display())]
    File {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    #[error("{}", .0.iter().map(Mistake::to_string).collect::<Vec<_>>().join("\n"))]
    Mistakes(Vec<Mistake>),
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::Mistakes(vec![mistake])
    }
}

pub trait FileContext<T> {
    /// Completes "cannot ACTION PATH".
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

/// Something wrong on one line of a user's file.
#[derive(Clone, Debug)]
pub struct Mistake {
    pub file: String,
    pub line: usize,
    pub text: String,
    /// In characters, from 0.
    pub columns: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Mistake {
    /// A file of another kind has one on every line.
    pub const MOST: usize = 100;
    /// It goes first, because only the first few are shown.
    pub const TOO_MANY: &str = "too many mistakes: the rest of the file was not checked";

    pub fn new(file: &str, line: usize, text: &str, message: impl Into<String>) -> Self {
        let indent = text.chars().take_while(|c| c.is_whitespace()).count();
        let columns = indent..text.trim_end().chars().count();
        Self {
            file: file.into(),
            line,
            text: text.into(),
            columns,
            message: message.into(),
            help: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn render(&self, level: Level<'static>) -> String {
        let shown: String = self
            .text
            .chars()
            .take(300)
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let byte = |column: usize| {
            shown
                .char_indices()
                .nth(column)
                .map_or(shown.len(), |(byte, _)| byte)
        };
        let span = byte(self.columns.start)..byte(self.columns.end.max(self.columns.start + 1));
        let snippet = Snippet::source(&shown)
            .path(&self.file)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(span));
        let help = self
            .help
            .as_ref()
            .map(|help| Level::HELP.message(text::printable(help)));
        let group = level
            .primary_title(text::one_line(&self.message, 400))
            .element(snippet)
            .elements(help);
        Renderer::styled().render(&[group])
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}
