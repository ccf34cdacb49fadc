//! Finds the texts in CTest's and JUnit's XML, where a test's output is escaped or packed.

use std::io::{self, BufRead, Read};
use std::mem;
use std::sync::LazyLock;

use base64::Engine;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use regex::bytes::Regex;

/// One element's text is held in memory, and may be this long.
const MAX_TEXT_BYTES: usize = 256 << 20;
/// CTest writes this in place of the character that begins a colour code.
const ESCAPE_AS_CTEST_WRITES_IT: &str = "[NON-XML-CHAR-0x1B]";

/// True if a file that begins with `start` is a list of test results.
pub fn is_test_results(start: &[u8]) -> bool {
    static ROOT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?s-u)\A(\s|<\?.*?\?>|<!--.*?-->)*<(Site|testsuites?)[\s>]";
        Regex::new(pattern).expect("the pattern is fixed")
    });
    ROOT.is_match(start)
}

/// One text of the document.
pub enum Text<'a> {
    Plain(&'a str),
    /// The bytes of a log or of an attached file, which may still be packed by gzip.
    Embedded(&'a mut dyn Read),
}

/// How an element stores its text. An attached file's element says so for the one within it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    Plain,
    Base64,
    PackedBase64,
    Image,
}

/// Calls `visit` for the text of each element, attribute and comment.
pub fn read(
    input: impl BufRead,
    mut visit: impl FnMut(Text<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut reader = Reader::from_reader(input.take(0));
    let mut buffer = Vec::new();
    let mut text = String::new();
    let mut storage = Storage::Plain;
    let mut depth = 0_usize;
    loop {
        buffer.clear();
        let room = MAX_TEXT_BYTES.saturating_sub(text.len());
        reader.get_mut().set_limit(room as u64);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            let limit = MAX_TEXT_BYTES >> 20;
            let message = format!("an XML element is larger than the limit of {limit} MiB");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        match &event {
            Ok(Event::Text(part)) => text += part,
            Ok(Event::CData(part)) => text += part,
            Ok(Event::GeneralRef(name)) => text += &unescaped(&format!("&{};", &**name)),
            // Anything else ends the text. What came before an error still counts.
            _ => visit_text(&mem::take(&mut text), storage, &mut visit)?,
        }
        match event.map_err(as_io_error)? {
            Event::Start(element) => {
                depth += 1;
                visit_attributes(&element, &mut visit)?;
                storage = storage_of(&element).unwrap_or(storage);
            }
            Event::Empty(element) => visit_attributes(&element, &mut visit)?,
            Event::End(_) => {
                depth = depth.saturating_sub(1);
                storage = Storage::Plain;
            }
            Event::Comment(comment) => visit(Text::Plain(&comment))?,
            Event::Eof if depth > 0 => return Err(invalid("its XML is cut off")),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn visit_attributes(
    element: &BytesStart<'_>,
    visit: &mut impl FnMut(Text<'_>) -> io::Result<()>,
) -> io::Result<()> {
    for attribute in element.attributes() {
        visit(Text::Plain(&unescaped(&attribute.map_err(invalid)?.value)))?;
    }
    Ok(())
}

fn storage_of(element: &BytesStart<'_>) -> Option<Storage> {
    let value_of = |name| Some(element.try_get_attribute(name).ok()??.value);
    if value_of("encoding")? != "base64" {
        return None;
    }
    if value_of("type").is_some_and(|media_type| media_type.starts_with("image/")) {
        Some(Storage::Image)
    } else if value_of("compression").is_some() {
        Some(Storage::PackedBase64)
    } else {
        Some(Storage::Base64)
    }
}

fn visit_text(
    text: &str,
    storage: Storage,
    visit: &mut impl FnMut(Text<'_>) -> io::Result<()>,
) -> io::Result<()> {
    if storage == Storage::Image || text.trim().is_empty() {
        return Ok(());
    }
    if storage == Storage::Plain {
        return visit(Text::Plain(
            &text.replace(ESCAPE_AS_CTEST_WRITES_IT, "\x1b"),
        ));
    }
    let digits: String = text.split_ascii_whitespace().collect();
    let engine = base64::engine::general_purpose::STANDARD_NO_PAD;
    // CTest sometimes pads more than it should.
    let bytes = engine
        .decode(digits.trim_end_matches('='))
        .map_err(|error| invalid(format!("its base64 is damaged: {error}")))?;
    // What CTest calls gzip is zlib, except in an attached file.
    if storage == Storage::PackedBase64 && !bytes.starts_with(super::decoding::GZIP_MAGIC) {
        let mut unpacked = flate2::read::ZlibDecoder::new(bytes.as_slice());
        return visit(Text::Embedded(&mut unpacked));
    }
    visit(Text::Embedded(&mut bytes.as_slice()))
}

/// A reference that XML does not define is left as it stands.
fn unescaped(text: &str) -> String {
    unescape(text).unwrap_or(text.into()).into_owned()
}

fn as_io_error(error: quick_xml::Error) -> io::Error {
    match error {
        // The caller tells an interruption and a limit by the original error.
        quick_xml::Error::Io(shared) => std::sync::Arc::into_inner(shared)
            .unwrap_or_else(|| io::Error::other("it could not be read")),
        other => invalid(format!("its XML is damaged: {other}")),
    }
}

fn invalid(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}
