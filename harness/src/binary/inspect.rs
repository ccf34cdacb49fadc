//! Tells code that was compiled with a sanitizer from code that merely links its runtime.

use std::fs::File;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::elf::{Data, Elf, Section, Symbol};
use super::{Binary, runtime_kind};
use crate::sanitizer::Sanitizer;

pub fn inspect(path: &Path) -> Option<Binary> {
    let data = Data::new(File::open(path).ok()?);
    let elf = Elf::parse(&data)?;
    let origin = path.parent().unwrap_or(Path::new(".")).to_string_lossy();
    let folder = |entry: &str| {
        PathBuf::from(
            entry
                .replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin),
        )
    };
    let mut binary = Binary {
        needed: elf.needed(),
        runpath: elf
            .runpath()
            .iter()
            .flat_map(|list| list.split(':'))
            .map(folder)
            .collect(),
        is_library: elf.is_library(),
        has_profile_counters: elf.has_section("__llvm_prf_cnts"),
        clang: clang_version(&elf),
        ..Binary::default()
    };
    if runtime_kind(&path.to_string_lossy()).is_some() {
        return Some(binary);
    }

    let dynamic = elf.dynamic_symbols();
    let mut found: Vec<Sanitizer> = dynamic
        .iter()
        .filter(|symbol| symbol.is_import)
        .filter_map(|symbol| check_of(symbol.name))
        .collect();
    binary.is_tool = dynamic
        .iter()
        .any(|symbol| !symbol.is_import && symbol.name == b"rocprofiler_configure");
    // Every runtime intercepts this, and so exports it even where gcc hides the rest.
    let intercepts = dynamic
        .iter()
        .any(|symbol| !symbol.is_import && symbol.name == b"sigaction");
    binary.has_static_runtime = intercepts && contains(elf.section(".rodata"), b"SAN_OPTIONS");
    // gcc's static UBSan alone intercepts nothing.
    if binary.has_static_runtime || (!binary.is_library && found.is_empty()) {
        let symbols = Some(elf.all_symbols())
            .filter(|symbols| !symbols.is_empty())
            .unwrap_or(dynamic);
        found.extend(checks_called(&elf, &symbols));
    }
    if !found.contains(&Sanitizer::Ubsan)
        && binary.is_sanitized()
        && was_compiled_with_ubsan(&elf, &binary)
    {
        found.push(Sanitizer::Ubsan);
    }
    if let Some(bundle) = found
        .contains(&Sanitizer::Asan)
        .then(|| elf.section(".hip_fatbin"))
        .flatten()
    {
        binary.may_have_xnack_code =
            bundle.bytes.starts_with(b"CCOB") || contains(Some(bundle), b":xnack+");
    }
    binary.instrumented = found.into_iter().collect();
    Some(binary)
}

/// The sanitizer whose instrumentation, and nothing else, calls this function.
fn check_of(name: &[u8]) -> Option<Sanitizer> {
    if !name.starts_with(b"__") {
        None
    } else if name.starts_with(b"__asan_version_mismatch_check")
        || name.starts_with(b"__asan_report_load")
    {
        Some(Sanitizer::Asan)
    } else if name == b"__tsan_func_entry" {
        Some(Sanitizer::Tsan)
    } else {
        // The minimal runtime obeys no options and prints no report.
        let handler = name.strip_prefix(b"__ubsan_handle_")?;
        (!handler.starts_with(b"cfi_") && memmem::find(handler, b"_minimal").is_none())
            .then_some(Sanitizer::Ubsan)
    }
}

/// A static runtime defines every check, so only a call to one counts. x86-64 only, as ROCm is.
fn checks_called(elf: &Elf<'_>, symbols: &[Symbol<'_>]) -> Vec<Sanitizer> {
    const CALL: u8 = 0xe8;
    const JUMP: u8 = 0xe9;
    let is_wanted =
        |symbol: &&Symbol<'_>| !symbol.is_import && !symbol.name.starts_with(b"__asan_report");
    let mut checks: Vec<_> = symbols
        .iter()
        .filter(is_wanted)
        .filter_map(|symbol| Some((symbol.address, symbol.size, check_of(symbol.name)?)))
        .collect();
    checks.sort_unstable();
    let Some(text) = (!checks.is_empty()).then(|| elf.section(".text")).flatten() else {
        return Vec::new();
    };
    let called = |at: usize| {
        let distance = i32::from_le_bytes(text.bytes.get(at + 1..at + 5)?.try_into().ok()?);
        let site = text.address.wrapping_add(at as u64);
        let target = site.wrapping_add(5).wrapping_add_signed(distance.into());
        let (_, _, sanitizer) = checks[checks
            .binary_search_by_key(&target, |(address, ..)| *address)
            .ok()?];
        let is_within_runtime = checks
            .iter()
            .any(|(address, size, _)| site.wrapping_sub(*address) < *size);
        (!is_within_runtime).then_some(sanitizer)
    };
    memchr::memchr2_iter(CALL, JUMP, text.bytes)
        .filter_map(called)
        .collect()
}

/// A small program may need no check at all. gcc notes its flags in the debug info, and clang marks each function.
fn was_compiled_with_ubsan(elf: &Elf<'_>, binary: &Binary) -> bool {
    const FUNCTION_SIGNATURE: [u8; 4] = 0xc105_cafe_u32.to_le_bytes();
    if binary.clang.is_some() {
        let text = elf.section(".text");
        // The signature lies 8 bytes before a function, and functions are aligned to 16.
        let is_marked = |text: Section<'_>| {
            memmem::find_iter(text.bytes, &FUNCTION_SIGNATURE)
                .any(|at| text.address.wrapping_add(at as u64).is_multiple_of(8))
        };
        return text.is_some_and(is_marked);
    }
    let links_ubsan = binary
        .needed
        .iter()
        .any(|name| name.starts_with("libubsan.so"));
    let strings = links_ubsan
        .then(|| elf.section(".debug_str"))
        .flatten()
        .map(|section| section.bytes)
        .unwrap_or_default();
    memmem::find_iter(strings, b" -fsanitize=").any(|at| {
        let flag = strings[at + 1..]
            .split(|byte| matches!(byte, b' ' | 0))
            .next()
            .unwrap_or_default();
        memmem::find(flag, b"undefined").is_some()
    })
}

fn contains(section: Option<Section<'_>>, needle: &[u8]) -> bool {
    section.is_some_and(|section| memmem::find(section.bytes, needle).is_some())
}

fn clang_version(elf: &Elf<'_>) -> Option<u32> {
    let comment = String::from_utf8_lossy(elf.section(".comment")?.bytes);
    comment
        .split_once("clang version ")?
        .1
        .split('.')
        .next()?
        .parse()
        .ok()
}
