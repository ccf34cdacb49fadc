//! Cuts a stream of bytes into chunks of whole lines, and makes each ready to be parsed.
//!
//! Nothing here depends on what earlier lines said, so it can be done on another thread.

use std::io::{self, Read};

use super::frame::FrameLine;
use super::triggers::{self, Trigger};
use super::{Source, patterns, token};
use crate::text;

/// The size of a chunk. A longer line is read in pieces.
pub const MAX_LINE_BYTES: usize = 256 << 10;
/// A long line is cut at least this far before the end of the buffer, and this far before a
/// trigger near that end, so that no report's first line is cut in two.
const CUT_MARGIN_BYTES: usize = 4 << 10;
/// This much on each side of a cut is more than any token needs to be recognized.
const SEAM_BYTES: usize = 1 << 10;
const NO_BREAK_SPACE: &str = "\u{a0}";

/// What the end of a chunk cuts in two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Nothing,
    Token,
    /// A rule could match the stump of a frame although it does not match the whole.
    Frame,
}

/// Reads an input to its end, chunk by chunk.
pub struct Chunks<R> {
    input: R,
    /// The start of the line that the latest chunk had no room for.
    rest: Vec<u8>,
    /// Set once the input has ended or failed.
    outcome: Option<io::Result<()>>,
}

impl<R: Read> Chunks<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            rest: Vec::new(),
            outcome: None,
        }
    }

    /// Reads the next chunk into `bytes`, which may be the buffer of an earlier one. If reading
    /// fails, what was read until then is the last chunk.
    pub fn read(&mut self, mut bytes: Vec<u8>) -> RawChunk {
        bytes.clear();
        bytes.append(&mut self.rest);
        let wanted = MAX_LINE_BYTES - bytes.len();
        let result = self
            .input
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut bytes);
        if result.is_err() || bytes.len() < MAX_LINE_BYTES {
            self.outcome = Some(result.map(drop));
            return RawChunk {
                bytes,
                cut: Cut::Nothing,
            };
        }
        // The last line may be incomplete, so it waits for the next round.
        let (end, cut) = match start_of_last_line(&bytes) {
            0 => cut_long_line(&bytes),
            end => (end, Cut::Nothing),
        };
        self.rest.extend_from_slice(&bytes[end..]);
        bytes.truncate(end);
        RawChunk { bytes, cut }
    }

    pub fn has_ended(&self) -> bool {
        self.outcome.is_some()
    }

    /// Says why the input could not be read to its end, if it could not.
    pub fn finish(self) -> io::Result<()> {
        self.outcome.unwrap_or(Ok(()))
    }
}

/// Returns where to cut a line that fills the whole buffer, and what harm that does.
fn cut_long_line(buffer: &[u8]) -> (usize, Cut) {
    let mut end = buffer.len() - CUT_MARGIN_BYTES;
    let search_start = end - CUT_MARGIN_BYTES;
    if let Some(trigger) = triggers::find(&buffer[search_start..]).first() {
        end = end.min(search_start + trigger.start - CUT_MARGIN_BYTES);
    }
    // Stepping back from one trigger may lead to another.
    if cuts_token(buffer, end) {
        (end, Cut::Token)
    } else if FrameLine::may_begin_in(&String::from_utf8_lossy(&buffer[..end])) {
        (end, Cut::Frame)
    } else {
        (end, Cut::Nothing)
    }
}

fn cuts_token(buffer: &[u8], cut: usize) -> bool {
    let around_cut = String::from_utf8_lossy(&buffer[cut - SEAM_BYTES..cut + SEAM_BYTES]);
    let seam = text::strip_escapes(&around_cut);
    if triggers::find(seam.as_bytes()).is_empty() {
        return false;
    }
    token::recognize(&seam).is_some() || patterns::count_report_starts(&seam) > 0
}

/// Lines as they were read.
pub struct RawChunk {
    bytes: Vec<u8>,
    cut: Cut,
}

/// Lines as plain text, with the places of the triggers in them.
pub struct Chunk {
    pub text: String,
    pub triggers: Vec<Trigger>,
    pub cut: Cut,
}

impl RawChunk {
    pub fn prepare(self, source: Source) -> Chunk {
        // Escapes go before the search for triggers, because `grep --color` puts them in the middle
        // of one.
        let mut text = String::from_utf8(without_escapes(self.bytes))
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        // A log that was copied from a web page has no-break spaces in place of its blanks.
        if source == Source::Saved
            && memchr::memmem::find(text.as_bytes(), NO_BREAK_SPACE.as_bytes()).is_some()
        {
            text = text.replace(NO_BREAK_SPACE, " ");
        }
        Chunk {
            // One search through all the lines is much faster than a search for each.
            triggers: triggers::find(text.as_bytes()),
            text,
            cut: self.cut,
        }
    }
}

/// Removes terminal escapes. One that is unfinished ends with its line.
fn without_escapes(bytes: Vec<u8>) -> Vec<u8> {
    let mut plain = Vec::new();
    let mut rest = bytes.as_slice();
    while let Some(escape) = memchr::memchr(text::ESCAPE, rest) {
        let end = escape + end_of_first_line(&rest[escape..]);
        plain.reserve(rest.len());
        plain.extend_from_slice(&rest[..escape]);
        text::append_without_escapes(&mut plain, &rest[escape..end]);
        rest = &rest[end..];
    }
    if rest.len() == bytes.len() {
        return bytes;
    }
    plain.extend_from_slice(rest);
    plain
}

pub fn start_of_last_line(bytes: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |index| index + 1)
}

pub fn end_of_first_line(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}
