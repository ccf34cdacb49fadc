//! Replaces each line that is a JSON record by the text in it, and leaves other lines as they are.
//!
//! Docker, journald and log collectors wrap every line. A program that logs in JSON has its
//! runtime's plain lines between its own.

use std::io::{self, BufRead, Read};

use serde_json::Value;

use crate::{parse, text};

pub const MAX_RECORD_BYTES: u64 = 16 << 20;
/// The fields in which log drivers and collectors keep the line itself, in lower case.
const MESSAGE_KEYS: &[&str] = &[
    "log",
    "message",
    "msg",
    "output",
    "line",
    "text",
    "textpayload",
];
/// Under these keys Docker and `go test` keep the line's end, and split a long line into pieces.
const KEYS_OF_PIECES: &[&str] = &["log", "Output"];

/// True if a log that begins with `start` may be JSON throughout.
pub fn may_be_document(start: &[u8]) -> bool {
    let start = start.trim_ascii_start();
    let record = start.strip_prefix(b"[").unwrap_or(start);
    record.trim_ascii_start().starts_with(b"{")
}

/// Puts each record of an indented document, or of a list, on a line of its own. Returns `None` if
/// `bytes` are anything but JSON.
pub fn one_per_line(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut lines = String::new();
    for value in serde_json::Deserializer::from_slice(bytes).into_iter() {
        let records = match value.ok()? {
            Value::Array(records) => records,
            record => vec![record],
        };
        for record in records {
            if !record.is_object() {
                return None;
            }
            lines += &format!("{record}\n");
        }
    }
    Some(lines.into_bytes())
}

pub struct JsonLines<R> {
    input: R,
    is_at_line_start: bool,
    /// The text of the latest record, as far as it has not been read.
    unread: io::Cursor<Vec<u8>>,
    /// True once a record has kept its line's end, so that one without it is only a piece.
    keeps_line_ends: bool,
}

impl<R: BufRead> JsonLines<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            is_at_line_start: true,
            unread: io::Cursor::default(),
            keeps_line_ends: false,
        }
    }

    /// Reads a line that begins with a brace, and returns what stands for it.
    fn read_record(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        let mut limited = self.input.by_ref().take(MAX_RECORD_BYTES);
        limited.read_until(b'\n', &mut line)?;
        if limited.limit() == 0 && line.starts_with(b"{\"") {
            let limit = MAX_RECORD_BYTES >> 20;
            let message = format!("a JSON record is larger than the limit of {limit} MiB");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        self.is_at_line_start = line.ends_with(b"\n");
        match serde_json::from_str(&text::decode(&line)) {
            Ok(record) => Ok(self.text_of(&record)),
            Err(_) => Ok(line),
        }
    }

    /// A field beside the message is left out unless it may hold a report, because it would
    /// otherwise stand between the lines of one.
    fn text_of(&mut self, record: &Value) -> Vec<u8> {
        let mut fields = Vec::new();
        collect_fields("", record, &mut fields);
        let has_message = fields.iter().any(|(key, _)| is_message_key(key));
        let mut lines = Vec::new();
        for (key, value) in fields {
            let may_be_message = !has_message && value.contains(&b' ');
            if !is_message_key(key) && !may_be_message && !parse::may_hold_report(&value) {
                continue;
            }
            let may_be_piece = KEYS_OF_PIECES.contains(&key);
            lines.extend_from_slice(&value);
            if value.ends_with(b"\n") {
                self.keeps_line_ends |= may_be_piece;
            } else if !(may_be_piece && self.keeps_line_ends) {
                lines.push(b'\n');
            }
        }
        lines
    }
}

impl<R: BufRead> Read for JsonLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.unread.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let available = self.input.fill_buf()?;
            if self.is_at_line_start && available.starts_with(b"{") {
                self.unread = io::Cursor::new(self.read_record()?);
                continue;
            }
            // Plain lines pass in bulk, up to the next one that may be a record.
            let wanted = &available[..available.len().min(buffer.len())];
            let plain = &wanted[..start_of_next_record(wanted)];
            let length = plain.len();
            buffer[..length].copy_from_slice(plain);
            self.is_at_line_start = plain.ends_with(b"\n");
            self.input.consume(length);
            return Ok(length);
        }
    }
}

fn start_of_next_record(bytes: &[u8]) -> usize {
    let mut braces = memchr::memchr_iter(b'{', bytes);
    let found = braces.find(|&index| bytes[..index].ends_with(b"\n"));
    found.unwrap_or(bytes.len())
}

fn is_message_key(key: &str) -> bool {
    let mut known = MESSAGE_KEYS.iter();
    known.any(|known| known.eq_ignore_ascii_case(key))
}

/// Lists every text in `value`, each with the key that it stands under.
fn collect_fields<'a>(key: &'a str, value: &'a Value, fields: &mut Vec<(&'a str, Vec<u8>)>) {
    match value {
        Value::String(text) => fields.push((key, text.as_bytes().to_vec())),
        Value::Object(entries) => {
            for (key, value) in entries {
                collect_fields(key, value, fields);
            }
        }
        Value::Array(items) => {
            // journald writes a line that has colour in it as a list of bytes.
            if is_message_key(key)
                && let Ok(bytes) = serde::Deserialize::deserialize(value)
            {
                fields.push((key, bytes));
                return;
            }
            for item in items {
                collect_fields(key, item, fields);
            }
        }
        _ => {}
    }
}
