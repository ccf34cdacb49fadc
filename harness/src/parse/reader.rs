//! Cuts a byte stream into lines, skipping what cannot belong to a report.

use std::io::{self, Read};

use super::Item;
use super::frame::FrameLine;
use super::streams::Streams;
use super::token::{self, TRIGGERS};
use crate::text;

/// Also the size of the buffer. A longer line is read in pieces.
pub const MAX_LINE_BYTES: usize = 256 << 10;
/// Pieces overlap so that no report's first line is cut in two.
const OVERLAP_BYTES: usize = 4 << 10;
/// On each side of a cut, more than any token needs to be recognized.
const SEAM_BYTES: usize = 1 << 10;

/// Calls `emit` for everything that the runtimes wrote into `input`.
pub fn parse(mut input: impl Read, emit: impl FnMut(Item)) -> io::Result<()> {
    let mut streams = Streams::new(emit);
    let mut buffer = Vec::new();
    loop {
        let room = MAX_LINE_BYTES - buffer.len();
        let result = input.by_ref().take(room as u64).read_to_end(&mut buffer);
        if !matches!(result, Ok(read) if read == room) {
            add_lines(&mut streams, &buffer);
            streams.finish();
            return result.map(drop);
        }
        let end = match line_start(&buffer) {
            0 => add_piece(&mut streams, &buffer),
            end => {
                add_lines(&mut streams, &buffer[..end]);
                end
            }
        };
        buffer.drain(..end);
    }
}

/// Reads the start of a line that fills the buffer, and returns how much that was.
fn add_piece<F: FnMut(Item)>(streams: &mut Streams<F>, buffer: &[u8]) -> usize {
    let latest = buffer.len() - OVERLAP_BYTES;
    let near_end = TRIGGERS
        .find(&buffer[latest - OVERLAP_BYTES..])
        .map(|found| latest - OVERLAP_BYTES + found.start());
    let end = near_end.map_or(latest, |trigger| latest.min(trigger - OVERLAP_BYTES));
    // Stepping back from one trigger may lead to another.
    let seam = text::strip_escapes(&String::from_utf8_lossy(
        &buffer[end - SEAM_BYTES..end + SEAM_BYTES],
    ));
    let cuts_token = TRIGGERS.is_match(&seam)
        && (token::recognize(&seam).is_some() || token::reports_begun(&seam) > 0);
    // A rule could match the stump of a frame, though not the frame.
    let cuts_frame = || FrameLine::may_begin(&String::from_utf8_lossy(&buffer[..end]));
    if cuts_token || (!streams.is_idle() && cuts_frame()) {
        streams.pass_limit(format!(
            "a line of it is longer than the limit of {} KiB",
            MAX_LINE_BYTES >> 10
        ));
    }
    add_lines(streams, &buffer[..end]);
    end
}

/// Escapes go first, because `grep --color` puts them in the middle of a trigger.
fn add_lines<F: FnMut(Item)>(streams: &mut Streams<F>, mut bytes: &[u8]) {
    let mut plain = Vec::new();
    while let Some(escape) = memchr::memchr(text::ESCAPE, bytes) {
        let (start, end) = (
            line_start(&bytes[..escape]),
            escape + line_end(&bytes[escape..]),
        );
        add_plain_lines(streams, &bytes[..start]);
        plain.clear();
        text::append_without_escapes(&mut plain, &bytes[start..end]);
        add_plain_lines(streams, &plain);
        bytes = &bytes[end..];
    }
    add_plain_lines(streams, bytes);
}

fn add_plain_lines<F: FnMut(Item)>(streams: &mut Streams<F>, bytes: &[u8]) {
    // One search through all the lines is much faster than one for each.
    let mut triggers = TRIGGERS
        .find_iter(bytes)
        .map(|trigger| trigger.start())
        .peekable();
    let mut start = 0;
    while start < bytes.len() {
        if streams.is_idle() {
            let Some(&trigger) = triggers.peek() else {
                return;
            };
            start += line_start(&bytes[start..trigger]);
        }
        let end = start + line_end(&bytes[start..]);
        let line = &bytes[start..end];
        if !line.is_empty() {
            let text =
                str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
            streams.add_line(
                text.trim_end(),
                std::iter::from_fn(|| triggers.next_if(|&at| at < end)).count(),
            );
        }
        start = end + 1;
    }
}

/// Of the last line.
fn line_start(bytes: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |at| at + 1)
}

/// Of the first line.
fn line_end(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}
