//! Cuts a byte stream into lines, skipping what cannot belong to a report.

use std::io::{self, Read};

use super::streams::Streams;
use super::token::TRIGGERS;
use super::{Item, prefix};

/// Also the longest line. A longer one is read in pieces.
const BUFFER_BYTES: usize = 256 << 10;
/// Pieces overlap so that no report's first line is cut in two.
const OVERLAP_BYTES: usize = 4 << 10;

/// Calls `emit` for everything that the runtimes wrote into `input`.
pub fn parse(mut input: impl Read, emit: impl FnMut(Item)) -> io::Result<()> {
    let mut streams = Streams::new(emit);
    let mut buffer = Vec::new();
    loop {
        let room = BUFFER_BYTES - buffer.len();
        let result = input.by_ref().take(room as u64).read_to_end(&mut buffer);
        if !matches!(result, Ok(read) if read == room) {
            add_lines(&mut streams, &buffer);
            streams.finish();
            return result.map(drop);
        }
        let end = memchr::memrchr2(b'\n', b'\r', &buffer).map_or_else(|| end_of_piece(&buffer), |at| at + 1);
        add_lines(&mut streams, &buffer[..end]);
        buffer.drain(..end);
    }
}

fn end_of_piece(buffer: &[u8]) -> usize {
    let end = buffer.len() - OVERLAP_BYTES;
    let near_end = TRIGGERS.find(&buffer[end - OVERLAP_BYTES..]).map(|found| end - OVERLAP_BYTES + found.start());
    near_end.map_or(end, |trigger| end.min(trigger - OVERLAP_BYTES))
}

fn add_lines<F: FnMut(Item)>(streams: &mut Streams<F>, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        if streams.is_idle() {
            let Some(trigger) = TRIGGERS.find(bytes) else { return };
            bytes = &bytes[memchr::memrchr2(b'\n', b'\r', &bytes[..trigger.start()]).map_or(0, |at| at + 1)..];
        }
        let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
        let line = &bytes[..end];
        if !line.is_empty() {
            let text = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
            match memchr::memchr(0x1b, line) {
                Some(_) => streams.add_line(prefix::strip_escapes(&text).trim_end()),
                None => streams.add_line(text.trim_end()),
            }
        }
        bytes = bytes.get(end + 1..).unwrap_or_default();
    }
}
