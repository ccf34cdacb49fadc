//! Finds the traces that compiling with a sanitizer leaves in a file.
//!
//! A check is a function of the runtime that only instrumented code calls.

use memchr::memmem;

use super::Binary;
use super::elf::{Elf, Section, Symbol};
use crate::sanitizer::Sanitizer;

// These describe x86-64, which is all that ROCm runs on. Both instructions are one byte followed by
// the distance from their own end to their target.
const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const BRANCH_BYTES: usize = 5;

/// Returns the sanitizer that a function belongs to, if the function is a check.
fn sanitizer_of_check(name: &[u8]) -> Option<Sanitizer> {
    // Most of a large symbol table is ruled out by this one comparison.
    if !name.starts_with(b"__") {
        return None;
    }
    if name.starts_with(b"__asan_version_mismatch_check") || name.starts_with(b"__asan_report_load")
    {
        return Some(Sanitizer::Asan);
    }
    if name == b"__tsan_func_entry" {
        return Some(Sanitizer::Tsan);
    }
    let handler = name.strip_prefix(b"__ubsan_handle_")?;
    // UBSan's minimal runtime obeys no options and prints no report.
    let is_minimal = memmem::find(handler, b"_minimal").is_some();
    if is_minimal || handler.starts_with(b"cfi_") {
        return None;
    }
    Some(Sanitizer::Ubsan)
}

/// Lists the sanitizer of each check that the file imports from a shared runtime.
pub fn imported(dynamic_symbols: &[Symbol<'_>]) -> Vec<Sanitizer> {
    dynamic_symbols
        .iter()
        .filter(|symbol| symbol.is_import)
        .filter_map(|symbol| sanitizer_of_check(symbol.name))
        .collect()
}

/// A check that a static runtime defines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DefinedCheck {
    address: u64,
    size: u64,
    sanitizer: Sanitizer,
}

impl DefinedCheck {
    fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

/// Lists the sanitizer of each call to a check that the file itself defines.
///
/// A static runtime defines every check, so only a call shows that there is instrumented code.
pub fn called(elf: &Elf<'_>, symbols: &[Symbol<'_>]) -> Vec<Sanitizer> {
    let checks = defined_checks(symbols);
    if checks.is_empty() {
        return Vec::new();
    }
    let Some(code) = elf.section(".text") else {
        return Vec::new();
    };
    let mut sanitizers = Vec::new();
    for index in memchr::memchr2_iter(CALL, JUMP, code.bytes) {
        let Some(target) = branch_target(&code, index) else {
            continue;
        };
        let Ok(callee) = checks.binary_search_by_key(&target, |check| check.address) else {
            continue;
        };
        let is_within_runtime = checks
            .iter()
            .any(|check| check.contains(code.address_of(index)));
        if !is_within_runtime {
            sanitizers.push(checks[callee].sanitizer);
        }
    }
    sanitizers
}

/// Lists the checks in order of address. Of ASan's, only the version check counts here.
fn defined_checks(symbols: &[Symbol<'_>]) -> Vec<DefinedCheck> {
    let mut checks = Vec::new();
    for symbol in symbols {
        if symbol.is_import || symbol.name.starts_with(b"__asan_report") {
            continue;
        }
        if let Some(sanitizer) = sanitizer_of_check(symbol.name) {
            checks.push(DefinedCheck {
                address: symbol.address,
                size: symbol.size,
                sanitizer,
            });
        }
    }
    checks.sort_unstable();
    checks
}

/// Returns where a call or jump that begins at `index` would lead.
fn branch_target(code: &Section<'_>, index: usize) -> Option<u64> {
    let end = index + BRANCH_BYTES;
    let distance = i32::from_le_bytes(code.bytes.get(index + 1..end)?.try_into().ok()?);
    Some(code.address_of(end).wrapping_add_signed(distance.into()))
}

/// Returns whether the compiler left a sign of UBSan other than a check, since a small program may
/// need no check at all.
pub fn has_ubsan_mark(elf: &Elf<'_>, binary: &Binary) -> bool {
    if binary.clang.is_some() {
        return has_function_signature(elf);
    }
    let links_ubsan = binary
        .needed
        .iter()
        .any(|name| name.starts_with("libubsan.so"));
    links_ubsan && has_recorded_ubsan_flag(elf)
}

/// Under UBSan, clang marks each function with a signature.
fn has_function_signature(elf: &Elf<'_>) -> bool {
    const SIGNATURE: [u8; 4] = 0xc105_cafe_u32.to_le_bytes();

    let Some(code) = elf.section(".text") else {
        return false;
    };
    // The signature lies 8 bytes before a function, and functions are aligned to 16.
    memmem::find_iter(code.bytes, &SIGNATURE).any(|index| code.address_of(index).is_multiple_of(8))
}

/// gcc records its flags in the debug info.
fn has_recorded_ubsan_flag(elf: &Elf<'_>) -> bool {
    let Some(strings) = elf.section(".debug_str") else {
        return false;
    };
    for index in memmem::find_iter(strings.bytes, b" -fsanitize=") {
        let rest = &strings.bytes[index + 1..];
        let flag = &rest[..memchr::memchr2(b' ', 0, rest).unwrap_or(rest.len())];
        if memmem::find(flag, b"undefined").is_some() {
            return true;
        }
    }
    false
}
