//! Hands on the lines of an input, and skips those that cannot belong to a report.

use std::io::{self, Read};
use std::sync::mpsc::{self, TrySendError};
use std::thread;

use super::chunks::{
    Chunk, Chunks, Cut, MAX_LINE_BYTES, RawChunk, end_of_first_line, start_of_last_line,
};
use super::streams::Streams;
use super::triggers::TriggerCount;
use super::{Item, Sink, Source};

/// The reading thread may be this many chunks ahead of the parsing one.
const MAX_WAITING_CHUNKS: usize = 4;

/// Does what [`parse_from`] does for a live test's output.
pub fn parse(input: impl Read, emit: impl FnMut(Item)) -> io::Result<()> {
    parse_from(Source::Output, input, emit)
}

/// Calls `emit` for everything that the runtimes wrote into `input`.
///
/// If reading fails, what was read until then is still emitted.
pub fn parse_from(source: Source, input: impl Read, mut emit: impl FnMut(Item)) -> io::Result<()> {
    let mut chunks = Chunks::new(input);
    let mut streams = Streams::new(source, &mut emit);
    let mut buffer = Vec::new();
    while !chunks.has_ended() {
        let chunk = chunks.read(buffer).prepare(source);
        add_chunk(&mut streams, &chunk);
        buffer = chunk.text.into_bytes();
    }
    streams.finish();
    chunks.finish()
}

/// A chunk on its way from the reading thread to the parsing one.
enum Waiting {
    Raw(RawChunk),
    Prepared(Chunk),
}

impl Waiting {
    fn prepare(self) -> Chunk {
        match self {
            Self::Raw(raw) => raw.prepare(Source::Saved),
            Self::Prepared(chunk) => chunk,
        }
    }
}

/// Does what [`parse_from`] does for a saved log. If that is long, a second thread parses it while
/// this one reads on.
pub fn parse_saved(input: impl Read, sink: &mut (impl Sink + Send)) -> io::Result<()> {
    let mut chunks = Chunks::new(input);
    let first = Waiting::Raw(chunks.read(Vec::new()));
    if chunks.has_ended() {
        parse_waiting([first], sink, drop);
        return chunks.finish();
    }
    thread::scope(|scope| {
        let (queue, waiting) = mpsc::sync_channel(MAX_WAITING_CHUNKS);
        let (give_back, used_buffers) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, move || {
            let all = [first].into_iter().chain(waiting);
            parse_waiting(all, sink, |buffer| _ = give_back.send(buffer));
        })?;
        while !chunks.has_ended() {
            let raw = chunks.read(used_buffers.try_recv().unwrap_or_default());
            // Which thread has more to do depends on the log. The one that is ahead prepares a
            // chunk. Sending fails only if the other has panicked, which the scope passes on.
            if let Err(TrySendError::Full(chunk) | TrySendError::Disconnected(chunk)) =
                queue.try_send(Waiting::Raw(raw))
                && queue.send(Waiting::Prepared(chunk.prepare())).is_err()
            {
                break;
            }
        }
        chunks.finish()
    })
}

/// Parses all the chunks of a saved log, and gives the buffer of each to `reuse`.
fn parse_waiting(
    chunks: impl IntoIterator<Item = Waiting>,
    sink: &mut dyn Sink,
    reuse: impl Fn(Vec<u8>),
) {
    let mut streams = Streams::new(Source::Saved, sink);
    for waiting in chunks {
        let chunk = waiting.prepare();
        add_chunk(&mut streams, &chunk);
        reuse(chunk.text.into_bytes());
    }
    streams.finish();
}

/// Hands on the lines of `chunk`. While no report is open, it skips to the next trigger.
fn add_chunk(streams: &mut Streams<'_>, chunk: &Chunk) {
    if chunk.cut == Cut::Token || (chunk.cut == Cut::Frame && !streams.is_idle()) {
        streams.emit(Item::past_limit(format!(
            "a line of it is longer than the limit of {} KiB",
            MAX_LINE_BYTES >> 10
        )));
    }
    let bytes = chunk.text.as_bytes();
    let mut triggers = chunk.triggers.iter().peekable();
    let mut start = 0;
    while start < bytes.len() {
        if streams.needs_only_triggers() {
            let Some(next_trigger) = triggers.peek() else {
                return;
            };
            start += start_of_last_line(&bytes[start..next_trigger.start]);
        }
        let end = start + end_of_first_line(&bytes[start..]);
        if end > start {
            let mut count = TriggerCount::default();
            while let Some(trigger) = triggers.next_if(|trigger| trigger.start < end) {
                count.add(*trigger);
            }
            streams.add_line(chunk.text[start..end].trim_end(), count);
        }
        start = end + 1;
    }
}
