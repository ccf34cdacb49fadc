//! What holds for a log in any of the forms in which people save one.

use std::io::{Read, Write};

use proptest::prelude::*;
use proptest::sample::select;

use super::Log;

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    Utf32Le,
}

fn encode(text: &str, encoding: Encoding) -> Vec<u8> {
    match encoding {
        Encoding::Utf8 => text.into(),
        Encoding::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Encoding::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        Encoding::Utf32Le => text
            .chars()
            .map(u32::from)
            .flat_map(u32::to_le_bytes)
            .collect(),
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// Saves `bytes` as a log, and returns its text unless that is noted as being none.
fn read_back(bytes: &[u8]) -> Option<Vec<u8>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut log = Log::File(file.path().into()).open().unwrap();
    let mut text = Vec::new();
    log.read_to_end(&mut text).unwrap();
    if log.has_nul() { None } else { Some(text) }
}

const ENCODINGS: &[Encoding] = &[
    Encoding::Utf8,
    Encoding::Utf16Le,
    Encoding::Utf16Be,
    Encoding::Utf32Le,
];

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_log_is_read_as_it_was_written_or_is_known_to_be_no_text(
        text in "[a-z]{4}[ -~é\n]{0,40}",
        encoding in select(ENCODINGS),
        mark in "\u{feff}?",
        is_packed in any::<bool>(),
    ) {
        let encoded = encode(&format!("{mark}{text}"), encoding);
        let saved = if is_packed { gzip(&encoded) } else { encoded };
        let is_readable = match encoding {
            Encoding::Utf8 => true,
            Encoding::Utf16Le | Encoding::Utf16Be => !mark.is_empty(),
            Encoding::Utf32Le => false,
        };
        prop_assert_eq!(read_back(&saved), is_readable.then_some(text.into_bytes()));
    }
}
