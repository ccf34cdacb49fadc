//! Reads one saved log to its end, in whichever form it is.

use std::io::{self, BufReader, Cursor, Read};

use super::decoding::LogText;
use super::json_lines::{self, JsonLines, MAX_RECORD_BYTES};
use super::xml::{self, Text};
use crate::parse;
use crate::verdict::{LogCause, SavedLog};

const BUFFER_BYTES: usize = 64 << 10;
/// An XML document names its root within this many bytes.
const START_BYTES: u64 = 4 << 10;

pub fn read(raw: impl Read, saved: &mut SavedLog<'_>) -> io::Result<()> {
    let mut text = LogText::new(raw)?;
    let mut start = Vec::new();
    // What was read before an error is still judged.
    let mut started = text.by_ref().take(START_BYTES).read_to_end(&mut start);
    if started.is_ok() && json_lines::may_be_document(&start) {
        let mut limited = text.by_ref().take(MAX_RECORD_BYTES);
        started = limited.read_to_end(&mut start);
        if limited.limit() > 0 {
            start = json_lines::one_per_line(&start).unwrap_or(start);
        }
    }
    let is_xml = xml::is_test_results(&start);
    // A reader that has failed once may wait for ever when it is asked again.
    let rest = text
        .by_ref()
        .take(if started.is_ok() { u64::MAX } else { 0 });
    let whole = Cursor::new(start).chain(rest);
    let finished = if is_xml {
        let buffered = BufReader::with_capacity(BUFFER_BYTES, whole);
        xml::read(buffered, |part| read_part_of_xml(part, saved))
    } else {
        read_lines(whole, saved)
    };
    note_if_not_text(&text, saved);
    started.and(finished)
}

/// Each part is parsed by itself, so that no report runs on into the output of the next test.
fn read_part_of_xml(part: Text<'_>, saved: &mut SavedLog<'_>) -> io::Result<()> {
    match part {
        Text::Plain(text) => parse::parse_saved(text.as_bytes(), saved),
        Text::Embedded(bytes) => {
            let mut text = LogText::new(bytes)?;
            let result = read_lines(&mut text, saved);
            note_if_not_text(&text, saved);
            result
        }
    }
}

fn read_lines(text: impl Read, saved: &mut SavedLog<'_>) -> io::Result<()> {
    let lines = JsonLines::new(BufReader::with_capacity(BUFFER_BYTES, text));
    parse::parse_saved(lines, saved)
}

fn note_if_not_text(text: &LogText<'_>, saved: &mut SavedLog<'_>) {
    if !text.is_text() {
        saved.add_cause(LogCause::NotText.into());
    }
}
