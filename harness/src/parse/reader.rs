//! Cuts a stream of bytes into lines, and skips those that cannot belong to a report.

use std::borrow::Cow;
use std::io::{self, Read};

use super::frame::FrameLine;
use super::patterns::{self, TRIGGERS};
use super::streams::Streams;
use super::{Item, Source, token};
use crate::text;

/// The size of the buffer. A longer line is read in pieces.
pub const MAX_LINE_BYTES: usize = 256 << 10;
/// A long line is cut at least this far before the end of the buffer, and this far before a
/// trigger near that end, so that no report's first line is cut in two.
const CUT_MARGIN_BYTES: usize = 4 << 10;
/// This much on each side of a cut is more than any token needs to be recognized.
const SEAM_BYTES: usize = 1 << 10;
const NO_BREAK_SPACE: &str = "\u{a0}";

/// Does what [`parse_from`] does for a live test's output.
pub fn parse(input: impl Read, emit: impl FnMut(Item)) -> io::Result<()> {
    parse_from(Source::Output, input, emit)
}

/// Calls `emit` for everything that the runtimes wrote into `input`.
///
/// If reading fails, what was read until then is still emitted.
pub fn parse_from(source: Source, mut input: impl Read, emit: impl FnMut(Item)) -> io::Result<()> {
    let mut streams = Streams::new(source, emit);
    let mut buffer = Vec::new();
    loop {
        let wanted = MAX_LINE_BYTES - buffer.len();
        let result = input.by_ref().take(wanted as u64).read_to_end(&mut buffer);
        if result.is_err() || buffer.len() < MAX_LINE_BYTES {
            add_lines(&mut streams, &with_plain_blanks(source, &buffer));
            streams.finish();
            result?;
            return Ok(());
        }
        // The last line may be incomplete, so it waits for the next round.
        let mut end = start_of_last_line(&buffer);
        if end == 0 {
            end = cut_long_line(&mut streams, &buffer);
        }
        add_lines(&mut streams, &with_plain_blanks(source, &buffer[..end]));
        buffer.drain(..end);
    }
}

/// A log that was copied from a web page has no-break spaces in place of its blanks.
fn with_plain_blanks(source: Source, bytes: &[u8]) -> Cow<'_, [u8]> {
    if source != Source::Saved || memchr::memmem::find(bytes, NO_BREAK_SPACE.as_bytes()).is_none() {
        return bytes.into();
    }
    decode(bytes)
        .replace(NO_BREAK_SPACE, " ")
        .into_bytes()
        .into()
}

/// Returns where to cut a line that fills the whole buffer, and reports a cut that does harm.
fn cut_long_line<F: FnMut(Item)>(streams: &mut Streams<F>, buffer: &[u8]) -> usize {
    let mut cut = buffer.len() - CUT_MARGIN_BYTES;
    let search_start = cut - CUT_MARGIN_BYTES;
    if let Some(trigger) = TRIGGERS.find(&buffer[search_start..]) {
        cut = cut.min(search_start + trigger.start() - CUT_MARGIN_BYTES);
    }
    // Stepping back from one trigger may lead to another. A cut frame does harm too, because a
    // rule could match its stump although it does not match the whole frame.
    if cuts_token(buffer, cut) || (!streams.is_idle() && cuts_frame(buffer, cut)) {
        streams.emit(Item::past_limit(format!(
            "a line of it is longer than the limit of {} KiB",
            MAX_LINE_BYTES >> 10
        )));
    }
    cut
}

fn cuts_token(buffer: &[u8], cut: usize) -> bool {
    let around_cut = String::from_utf8_lossy(&buffer[cut - SEAM_BYTES..cut + SEAM_BYTES]);
    let seam = text::strip_escapes(&around_cut);
    if !TRIGGERS.is_match(&seam) {
        return false;
    }
    token::recognize(&seam).is_some() || patterns::count_report_starts(&seam) > 0
}

fn cuts_frame(buffer: &[u8], cut: usize) -> bool {
    FrameLine::may_begin_in(&String::from_utf8_lossy(&buffer[..cut]))
}

/// Hands on the lines of `bytes` without their terminal escapes. These go before the search for
/// triggers, because `grep --color` puts them in the middle of one.
fn add_lines<F: FnMut(Item)>(streams: &mut Streams<F>, mut bytes: &[u8]) {
    let mut plain_line = Vec::new();
    while let Some(escape) = memchr::memchr(text::ESCAPE, bytes) {
        let start = start_of_last_line(&bytes[..escape]);
        let end = escape + end_of_first_line(&bytes[escape..]);
        add_plain_lines(streams, &bytes[..start]);
        plain_line.clear();
        text::append_without_escapes(&mut plain_line, &bytes[start..end]);
        add_plain_lines(streams, &plain_line);
        bytes = &bytes[end..];
    }
    add_plain_lines(streams, bytes);
}

/// Hands on the lines of `bytes`. While no report is open, it skips to the next trigger.
fn add_plain_lines<F: FnMut(Item)>(streams: &mut Streams<F>, bytes: &[u8]) {
    // One search through all the lines is much faster than a search for each.
    let mut triggers = TRIGGERS
        .find_iter(bytes)
        .map(|trigger| trigger.start())
        .peekable();
    let mut start = 0;
    while start < bytes.len() {
        if streams.needs_only_triggers() {
            let Some(&next_trigger) = triggers.peek() else {
                return;
            };
            start += start_of_last_line(&bytes[start..next_trigger]);
        }
        let end = start + end_of_first_line(&bytes[start..]);
        if end > start {
            let mut trigger_count = 0;
            while triggers.next_if(|&trigger| trigger < end).is_some() {
                trigger_count += 1;
            }
            streams.add_line(decode(&bytes[start..end]).trim_end(), trigger_count);
        }
        start = end + 1;
    }
}

/// Gives the same result as `String::from_utf8_lossy`, but is faster on valid text.
fn decode(line: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(line) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(line),
    }
}

fn start_of_last_line(bytes: &[u8]) -> usize {
    memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |index| index + 1)
}

fn end_of_first_line(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}
