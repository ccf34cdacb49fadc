//! Inspects ELF files that are made up here, and a real one that has been damaged.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Binaries, Binary, UnwindTables, runtime_kind};
use crate::sanitizer::{Sanitizer, Sanitizers};

/// The size of both the file header and a section header.
const HEADER_BYTES: usize = 64;
/// A real library that was built without a sanitizer. The probe would not do: it has weak
/// references to checks, and one damaged byte can make a real import of those.
const PLAIN_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

/// Names of functions, each with the sanitizer that a call to it proves.
const FUNCTIONS: &[(&str, Option<Sanitizer>)] = &[
    ("__asan_report_load4", Some(Sanitizer::Asan)),
    ("__asan_store8", Some(Sanitizer::Asan)),
    ("__tsan_write4", Some(Sanitizer::Tsan)),
    ("__tsan_atomic32_load", None),
    ("__ubsan_handle_add_overflow", Some(Sanitizer::Ubsan)),
    ("__ubsan_handle_add_overflow_minimal", None),
    ("__asan_init", None),
    ("malloc", None),
];

struct Symbol {
    name: &'static str,
    is_import: bool,
}

/// Appends a string and its NUL to a string table, and returns where it starts.
fn add_string(table: &mut Vec<u8>, text: &str) -> u32 {
    let start = table.len() as u32;
    table.extend(text.as_bytes());
    table.push(0);
    start
}

fn file_header(table_offset: usize, section_count: u16) -> Vec<u8> {
    let mut header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    header.extend(3_u16.to_le_bytes()); // It is a shared object.
    header.extend(62_u16.to_le_bytes()); // It is for x86-64.
    header.extend(1_u32.to_le_bytes()); // This is the format's version.
    header.extend([0; 16]); // It has no entry point and no program headers.
    header.extend((table_offset as u64).to_le_bytes());
    header.extend([0; 4]); // It has no flags.
    header.extend((HEADER_BYTES as u16).to_le_bytes());
    header.extend([56, 0, 0, 0]); // These are the size and number of the program headers.
    header.extend((HEADER_BYTES as u16).to_le_bytes());
    header.extend(section_count.to_le_bytes());
    header.extend((section_count - 1).to_le_bytes()); // The last section holds the names.
    header
}

fn section_header(name_start: u32, address: u64, offset: usize, size: usize) -> Vec<u8> {
    let mut header = name_start.to_le_bytes().to_vec();
    header.extend(3_u32.to_le_bytes()); // Every section claims to be a string table.
    header.extend([0; 8]); // It has no flags.
    header.extend(address.to_le_bytes());
    header.extend((offset as u64).to_le_bytes());
    header.extend((size as u64).to_le_bytes());
    header.resize(HEADER_BYTES, 0);
    header
}

/// Makes an ELF file of these sections, which all lie at one address.
fn elf(sections: &[(&str, &[u8])], address: u64) -> Vec<u8> {
    let mut names = vec![0];
    let mut named_contents = Vec::new();
    for &(name, content) in sections {
        named_contents.push((add_string(&mut names, name), content));
    }
    named_contents.push((0, &names));

    let mut body = Vec::new();
    // The table begins with an empty entry.
    let mut table = vec![0; HEADER_BYTES];
    for (name_start, content) in named_contents {
        let offset = HEADER_BYTES + body.len();
        table.extend(section_header(name_start, address, offset, content.len()));
        body.extend(content);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let header = file_header(
        HEADER_BYTES + body.len(),
        (table.len() / HEADER_BYTES) as u16,
    );
    [header, body, table].concat()
}

/// Makes a program that claims to have been built by this version of clang.
fn program(symbols: &[Symbol], clang: u32, code: &[u8], address: u64) -> Vec<u8> {
    let mut table = Vec::new();
    let mut names = vec![0];
    for symbol in symbols {
        table.extend(add_string(&mut names, symbol.name).to_le_bytes());
        table.extend([0x12, 0]); // It is a global function.
        table.extend(u16::from(!symbol.is_import).to_le_bytes()); // An import lies in section 0.
        table.extend([0; 16]); // It has no address and no size.
    }
    let comment = format!("Debian clang version {clang}.1.7\0");
    let sections = [
        (".dynsym", table.as_slice()),
        (".dynstr", &names),
        (".comment", comment.as_bytes()),
        (".text", code),
    ];
    elf(&sections, address)
}

/// Makes a code object for an AMD GPU that defines these symbols.
pub(super) fn code_object(symbols: &[&str]) -> Vec<u8> {
    const MACHINE_OFFSET: usize = 18;
    const SYMBOL_BYTES: usize = 24;

    let mut table = vec![0; SYMBOL_BYTES];
    let mut names = vec![0];
    for name in symbols {
        table.extend(add_string(&mut names, name).to_le_bytes());
        table.extend([0x11, 0, 1, 0]); // It is a global object in section 1.
        table.extend([0; 16]); // It has no address and no size.
    }
    let mut bytes = elf(&[(".symtab", &table), (".strtab", &names)], 0);
    bytes[MACHINE_OFFSET] = 224;
    // Of the four sections, the second is a symbol table whose names are in the third.
    let header = bytes.len() - 3 * HEADER_BYTES;
    bytes[header + 4] = 2;
    bytes[header + 40] = 2;
    bytes
}

/// Also reads the file's unwind tables, to show that they cause no panic.
fn inspected(bytes: &[u8]) -> Option<Binary> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let tables = UnwindTables::read(file.path()).unwrap_or_default();
    for offset in [0x1000, 0x2000, u64::MAX] {
        tables.has_frame_pointer(offset);
    }
    Binaries::default().get(&file).as_deref().cloned()
}

#[test]
fn code_may_lie_at_the_end_of_the_address_space() {
    let check = Symbol {
        name: "__asan_report_load4",
        is_import: true,
    };
    let bytes = program(&[check], 19, b"..\xfe\xca\x05\xc1", u64::MAX);
    assert!(inspected(&bytes).is_some());
}

#[rstest::rstest]
#[case("/usr/lib/libasan.so.8", Some(Sanitizer::Asan))]
#[case("liblsan.so", Some(Sanitizer::Lsan))]
#[case("libclang_rt.ubsan_standalone-x86_64.so", Some(Sanitizer::Ubsan))]
#[case("libclang_rt.profile.so", None)]
#[case("libasan_helper.so", None)]
#[case("/libtsan.so/other.so", None)]
fn a_runtime_is_known_by_its_file_name(#[case] path: &str, #[case] expected: Option<Sanitizer>) {
    assert_eq!(runtime_kind(path), expected);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn only_imported_checks_count_as_instrumentation(
        functions in vec((select(FUNCTIONS), any::<bool>()), 0..5),
        clang: u32,
    ) {
        let mut symbols = Vec::new();
        let mut proven = Vec::new();
        for ((name, sanitizer), is_import) in functions {
            symbols.push(Symbol { name, is_import });
            if is_import && let Some(sanitizer) = sanitizer {
                proven.push(sanitizer);
            }
        }
        let binary = inspected(&program(&symbols, clang, b"", 0)).unwrap();
        prop_assert_eq!(binary.instrumented, Sanitizers::from_iter(proven));
        prop_assert_eq!(binary.clang, Some(clang));
    }

    #[test]
    fn damage_never_makes_a_plain_library_look_instrumented(
        edits in vec((any::<Index>(), 0_usize..3, select(&[0, 1, 0x7f, 0xff][..])), 1..20),
    ) {
        let mut bytes = PLAIN_LIBRARY.to_vec();
        let size = bytes.len();
        // The headers are at the two ends, so those get more than their share of the damage.
        let regions = [0..HEADER_BYTES, 0..size, size - 2000..size];
        for (place, region, byte) in edits {
            *place.get_mut(&mut bytes[regions[region].clone()]) = byte;
        }
        prop_assert!(inspected(&bytes).is_none_or(|binary| binary.instrumented.is_empty()));
    }
}
