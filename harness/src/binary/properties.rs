use std::collections::HashSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Binaries, Binary, with_frame_pointer};
use crate::sanitizer::{Sanitizer, Sanitizers};

const SYMBOLS: &[(&str, Option<Sanitizer>)] = &[
    ("__asan_report_load4", Some(Sanitizer::Asan)),
    ("__tsan_func_entry", Some(Sanitizer::Tsan)),
    ("__ubsan_handle_add_overflow", Some(Sanitizer::Ubsan)),
    ("__ubsan_handle_add_overflow_minimal", None),
    ("__asan_init", None),
    ("malloc", None),
];

/// Little-endian numbers, each with its width.
fn fields(values: &[(u64, usize)]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width))
        .collect()
}

/// An ELF file of these sections, all at one address.
fn elf(sections: &[(&str, Vec<u8>)], address: u64) -> Vec<u8> {
    let names: Vec<u8> = sections
        .iter()
        .flat_map(|(name, _)| name.bytes().chain([0]))
        .collect();
    let (mut body, mut table, mut name_at) = (Vec::new(), vec![0; 64], 1);
    for (name, bytes) in sections
        .iter()
        .chain([&("", [b"\0", &names[..], b"\0"].concat())])
    {
        let (offset, size) = (64 + body.len() as u64, bytes.len() as u64);
        table.extend(fields(&[
            (name_at, 4),
            (3, 4),
            (0, 8),
            (address, 8),
            (offset, 8),
            (size, 8),
            (0, 8),
            (0, 8),
            (0, 8),
        ]));
        name_at += name.len() as u64 + 1;
        body.extend(bytes);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let (table_at, count) = (64 + body.len() as u64, sections.len() as u64 + 2);
    let start = fields(&[
        (3, 2),
        (62, 2),
        (1, 4),
        (0, 8),
        (0, 8),
        (table_at, 8),
        (0, 4),
        (64, 2),
        (56, 2),
        (0, 2),
    ]);
    let end = fields(&[(64, 2), (count, 2), (count - 1, 2)]);
    [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        start,
        end,
        body,
        table,
    ]
    .concat()
}

/// Imports or defines each of `symbols`.
fn program(symbols: &[(&str, bool)], clang: u32, code: &[u8], address: u64) -> Vec<u8> {
    let (mut table, mut names) = (Vec::new(), vec![0]);
    for &(name, is_import) in symbols {
        table.extend(fields(&[
            (names.len() as u64, 4),
            (0x12, 2),
            (u64::from(!is_import), 2),
            (0, 8),
            (0, 8),
        ]));
        names.extend(name.bytes().chain([0]));
    }
    let comment = format!("Debian clang version {clang}.1.7\0").into_bytes();
    elf(
        &[
            (".dynsym", table),
            (".dynstr", names),
            (".comment", comment),
            (".text", code.into()),
        ],
        address,
    )
}

fn inspected(bytes: &[u8]) -> Option<Binary> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    with_frame_pointer(file.path(), &HashSet::from([0x1000, 0x2000, u64::MAX]));
    Binaries::default().get(&file).as_deref().cloned()
}

#[test]
fn code_may_lie_at_the_end_of_the_address_space() {
    assert!(
        inspected(&program(
            &[(SYMBOLS[0].0, true)],
            19,
            b"..\xfe\xca\x05\xc1",
            u64::MAX
        ))
        .is_some()
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn only_imported_checks_count_as_instrumentation(symbols in vec((select(SYMBOLS), any::<bool>()), 0..5), clang in any::<u32>()) {
        let named: Vec<_> = symbols.iter().map(|&((name, _), is_import)| (name, is_import)).collect();
        let expected: Sanitizers = symbols.iter().filter_map(|&((_, check), is_import)| check.filter(|_| is_import)).collect();
        let binary = inspected(&program(&named, clang, b"", 0)).unwrap();
        prop_assert_eq!((binary.instrumented, binary.clang), (expected, Some(clang)));
    }

    #[test]
    fn damage_never_makes_a_plain_library_look_instrumented(edits in vec((any::<Index>(), 0_usize..3, select(&[0, 1, 0x7f, 0xff][..])), 1..20)) {
        let mut bytes = include_bytes!(concat!(env!("OUT_DIR"), "/probe.so")).to_vec();
        let size = bytes.len();
        for (at, part, byte) in edits {
            // The headers are at the two ends.
            bytes[[at.index(64), at.index(size), size - 1 - at.index(2000)][part]] = byte;
        }
        prop_assert!(inspected(&bytes).is_none_or(|binary| binary.instrumented.is_empty()));
    }
}
