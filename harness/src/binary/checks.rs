//! Finds the traces that compiling with a sanitizer leaves in a file.
//!
//! A check is a function of the runtime that only instrumented code calls.

use memchr::memmem;

use super::Binary;
use super::code::Code;
use super::elf::{Elf, Symbol};
use crate::sanitizer::Sanitizer;

/// The names of the checks begin with these. TSan's atomics are none, since an ignorelist leaves
/// them in.
const CHECKS: [(&[u8], Sanitizer); 10] = [
    (b"__asan_report_load", Sanitizer::Asan),
    (b"__asan_report_store", Sanitizer::Asan),
    (b"__asan_load", Sanitizer::Asan),
    (b"__asan_store", Sanitizer::Asan),
    (b"__asan_check_", Sanitizer::Asan),
    (b"__tsan_read", Sanitizer::Tsan),
    (b"__tsan_write", Sanitizer::Tsan),
    (b"__tsan_unaligned_", Sanitizer::Tsan),
    (b"__tsan_vptr_", Sanitizer::Tsan),
    (b"__ubsan_handle_", Sanitizer::Ubsan),
];

/// What a use of one of a runtime's functions shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trace {
    /// Some code was compiled with the sanitizer's flag, perhaps with every check left out.
    Compiled(Sanitizer),
    Check(Sanitizer),
}

/// Returns the sanitizer that a function belongs to, if the function is a check.
fn sanitizer_of_check(name: &[u8]) -> Option<Sanitizer> {
    // Most of a large symbol table is ruled out by this one comparison.
    if !name.starts_with(b"__") {
        return None;
    }
    let (prefix, sanitizer) = CHECKS.iter().find(|(prefix, _)| name.starts_with(prefix))?;
    let rest = &name[prefix.len()..];
    // UBSan's minimal runtime obeys no options and prints no report.
    if memmem::find(rest, b"_minimal").is_some() || rest.starts_with(b"cfi_") {
        return None;
    }
    Some(*sanitizer)
}

pub fn defines_any(symbols: &[Symbol<'_>]) -> bool {
    symbols
        .iter()
        .any(|symbol| !symbol.is_import && sanitizer_of_check(symbol.name).is_some())
}

/// Lists the traces among what the file imports from a shared runtime.
pub fn imported(dynamic_symbols: &[Symbol<'_>]) -> Vec<Trace> {
    let mut traces = Vec::new();
    for symbol in dynamic_symbols {
        // Merely linking with clang's flag imports every check of ASan's, but weakly.
        if !symbol.is_import || symbol.is_weak {
            continue;
        }
        if symbol.name.starts_with(b"__asan_version_mismatch_check") {
            traces.push(Trace::Compiled(Sanitizer::Asan));
        } else if symbol.name == b"__tsan_func_entry" {
            traces.push(Trace::Compiled(Sanitizer::Tsan));
        } else {
            traces.extend(sanitizer_of_check(symbol.name).map(Trace::Check));
        }
    }
    traces
}

/// Lists the traces among the calls of the file's own code.
///
/// A static runtime defines every check, so only a call shows that there is instrumented code.
pub fn called(code: &Code<'_>) -> Vec<Trace> {
    let mut traces = Vec::new();
    for call in code.calls_to(|name| trace_of_call(name).is_some()) {
        if let Some(trace) = trace_of_call(call.callee)
            && !traces.contains(&trace)
        {
            traces.push(trace);
        }
    }
    traces
}

fn trace_of_call(name: &[u8]) -> Option<Trace> {
    match name {
        // The version check will not do here. It is empty, so a linker may fold others into it.
        b"__asan_init" => Some(Trace::Compiled(Sanitizer::Asan)),
        b"__tsan_func_entry" => Some(Trace::Compiled(Sanitizer::Tsan)),
        _ => sanitizer_of_check(name).map(Trace::Check),
    }
}

/// Lists the imports with which `_FORTIFY_SOURCE` has replaced functions that a runtime would check.
pub fn fortified(dynamic_symbols: &[Symbol<'_>]) -> Vec<String> {
    // The runtimes intercept most of the first two kinds, and the others touch no caller's buffer.
    const HARMLESS: [&str; 4] = ["printf", "longjmp", "fdelt", "syslog"];

    let mut names = Vec::new();
    for symbol in dynamic_symbols {
        if symbol.is_import && symbol.name.starts_with(b"__") && symbol.name.ends_with(b"_chk") {
            let name = String::from_utf8_lossy(symbol.name);
            if !HARMLESS.iter().any(|part| name.contains(part)) {
                names.push(name.into_owned());
            }
        }
    }
    names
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
    links_ubsan && has_recorded_flag(elf, b" -fsanitize=", b"undefined")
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

/// Looks for a flag that has this start and holds `word`. gcc records its flags in the debug info.
pub fn has_recorded_flag(elf: &Elf<'_>, start: &[u8], word: &[u8]) -> bool {
    let Some(strings) = elf.section(".debug_str") else {
        return false;
    };
    for index in memmem::find_iter(strings.bytes, start) {
        let rest = &strings.bytes[index + 1..];
        let flag = &rest[..memchr::memchr2(b' ', 0, rest).unwrap_or(rest.len())];
        if memmem::find(flag, word).is_some() {
            return true;
        }
    }
    false
}
