use std::io::{Read, Write};

use proptest::prelude::*;

use super::Log;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_log_is_the_same_however_it_was_saved(text in "[a-z]{32}[ -~é\n]{0,40}", encoding in 0_usize..3, mark in "\u{feff}?", packs in any::<bool>()) {
        let units = || mark.encode_utf16().chain(text.encode_utf16());
        let mut bytes: Vec<u8> = match encoding {
            0 => text.clone().into_bytes(),
            1 => units().flat_map(u16::to_le_bytes).collect(),
            _ => units().flat_map(u16::to_be_bytes).collect(),
        };
        if packs {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(&bytes)?;
            bytes = packer.finish()?;
        }
        let (file, mut read) = (tempfile::NamedTempFile::new()?, String::new());
        std::fs::write(&file, bytes)?;
        Log { name: String::new(), path: Some(file.path().into()) }.open()?.read_to_string(&mut read)?;
        prop_assert_eq!(read.trim_start_matches('\u{feff}'), text);
    }
}
