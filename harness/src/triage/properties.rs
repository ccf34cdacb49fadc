//! What holds for a log in any of the forms in which people save one.

use std::io::{BufReader, Read, Write};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::decoding::LogText;
use super::json_lines::JsonLines;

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

/// The text of a log, unless it is noted as being none.
fn read_back(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut log = LogText::new(bytes).unwrap();
    let mut text = Vec::new();
    log.read_to_end(&mut text).unwrap();
    log.is_text().then_some(text)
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

    #[test]
    fn packed_data_is_no_text_even_without_a_nul(bytes in vec(1_u8..=255, 150..400)) {
        prop_assert_eq!(read_back(&[b"packed", &*bytes].concat()), None);
    }

    #[test]
    fn an_older_encoding_is_text(bytes in vec(b' '..=255, 0..100)) {
        prop_assert!(read_back(&[b"log: ", &*bytes].concat()).is_some());
    }

    #[test]
    fn records_and_plain_lines_may_mix_wherever_the_buffer_ends(
        lines in vec((r#"[a-z {}"\\é]{0,12}x\n"#, any::<bool>()), 0..8),
        capacity in 1_usize..40,
    ) {
        let mut saved = String::new();
        let mut expected = String::new();
        for (line, is_wrapped) in lines {
            expected += &line;
            if is_wrapped {
                saved += &format!("{}\n", serde_json::json!({"log": line, "stream": "stderr"}));
            } else {
                saved += &line;
            }
        }
        let mut text = String::new();
        let mut reader = JsonLines::new(BufReader::with_capacity(capacity, saved.as_bytes()));
        reader.read_to_string(&mut text).unwrap();
        prop_assert_eq!(text, expected);
    }
}
