//! Turns the bytes of a log into text, and notes whether they really are text.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::sys::files::Limit;

pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// Packed data has a control character within this many bytes of most places.
const NEARBY_BYTES: usize = 16;

/// The text of a log.
pub struct LogText<'a> {
    reader: Box<dyn Read + 'a>,
    is_text: bool,
}

impl<'a> LogText<'a> {
    /// Unpacks gzip, and honours a byte-order mark. Anything else is read as it is.
    pub fn new(mut raw: impl Read + 'a) -> io::Result<Self> {
        let magic = read_start(&mut raw, GZIP_MAGIC.len())?;
        let is_gzip = magic == GZIP_MAGIC;
        let whole = Cursor::new(magic).chain(raw);
        let unpacked: Box<dyn Read> = if is_gzip {
            Box::new(flate2::read::MultiGzDecoder::new(whole))
        } else {
            Box::new(whole)
        };
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Limit::LOG.guard(unpacked));
        Ok(Self {
            reader: Box::new(decoded),
            is_text: true,
        })
    }

    /// False once something other than text has been read, in which a report would go unseen.
    pub fn is_text(&self) -> bool {
        self.is_text
    }
}

impl Read for LogText<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.is_text = self.is_text && is_text(&buffer[..length]);
        Ok(length)
    }
}

fn read_start(reader: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(length as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// Text may hold a stray control character, or letters in an older encoding. The two side by side
/// are packed data, and a NUL byte is that or a wide encoding.
fn is_text(bytes: &[u8]) -> bool {
    if memchr::memchr(0, bytes).is_some() {
        return false;
    }
    let mut start = 0;
    while let Err(error) = str::from_utf8(&bytes[start..]) {
        // The last character may go on in the next read.
        let Some(length) = error.error_len() else {
            break;
        };
        let invalid = start + error.valid_up_to();
        let end = bytes.len().min(invalid + NEARBY_BYTES);
        let nearby = &bytes[invalid.saturating_sub(NEARBY_BYTES)..end];
        if nearby.iter().any(is_foreign_to_terminals) {
            return false;
        }
        start = invalid + length;
    }
    true
}

fn is_foreign_to_terminals(byte: &u8) -> bool {
    matches!(byte, 0x01..=0x06 | 0x10..=0x1a | 0x1c..=0x1f)
}
