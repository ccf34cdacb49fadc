//! Turns a stack into the rows that a card shows.

use serde::Serialize;

use super::capped::Capped;
use super::snippets::SourceLine;
use crate::finding::{Frame, Owner, qualified_name};
use crate::report::outline::{self, BRIEF_FRAMES, Row};
use crate::report::paths;
use crate::text;

const MAX_FRAMES: usize = 32;
const MAX_FOLDED_FRAMES: usize = 256;

/// How much of a stack is on the page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Every frame is there, and folds can be opened.
    Whole,
    /// Only the frames that explain the finding are there.
    Brief,
}

#[derive(Serialize)]
pub struct StackView<'a> {
    pub title: &'a str,
    pub rows: Vec<StackRow>,
    /// The source lines around the leading frame.
    pub source: &'a [SourceLine],
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum StackRow {
    Frame {
        number: usize,
        frame: FrameRow,
    },
    Fold {
        /// The number of the first of the frames.
        number: usize,
        words: String,
        frames: Capped<FrameRow>,
    },
}

#[derive(Serialize)]
pub struct FrameRow {
    function: String,
    place: String,
    role: Role,
}

/// How much a frame is stressed. The names are also classes in the style sheet.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Leader,
    Program,
    Library,
}

/// Paths are shown relative to `here`.
pub fn rows(frames: &[Frame], depth: Depth, here: &str) -> Vec<StackRow> {
    let (room, folded_limit) = match depth {
        Depth::Whole => (MAX_FRAMES, MAX_FOLDED_FRAMES),
        Depth::Brief => (BRIEF_FRAMES, 0),
    };
    let leader = outline::leader_number(frames);
    let mut rows = Vec::new();
    for row in outline::outline(frames, room) {
        rows.push(match row {
            Row::Frame(number) => {
                let mut frame = FrameRow::of(&frames[number], here);
                if Some(number) == leader {
                    frame.role = Role::Leader;
                }
                StackRow::Frame { number, frame }
            }
            Row::Fold(fold) => StackRow::Fold {
                number: fold.numbers.start,
                words: fold.words(),
                frames: Capped::of(&frames[fold.numbers], folded_limit, |frame| {
                    FrameRow::of(frame, here)
                }),
            },
        });
    }
    rows
}

impl FrameRow {
    fn of(frame: &Frame, here: &str) -> Self {
        Self {
            function: text::one_line(&frame.function, 300),
            place: text::one_line(paths::relative(&frame.place(), here), 300),
            role: if frame.owner() == Owner::Program {
                Role::Program
            } else {
                Role::Library
            },
        }
    }

    /// A heading names the function without its parameters.
    pub fn for_heading(frame: &Frame, here: &str) -> Self {
        Self {
            function: text::one_line(&qualified_name(&frame.function), 200),
            ..Self::of(frame, here)
        }
    }
}
