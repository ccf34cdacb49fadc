//! Reads a [`Binary`] from a file, and tells code that was compiled with a sanitizer from code that
//! merely links its runtime.

use std::path::{Path, PathBuf};

use super::checks::Trace;
use super::code::Code;
use super::device::Packaging;
use super::elf::{Elf, ElfFile, Symbol};
use super::{Binary, UnsupportedBuild, accesses, checks, runtime_kind};
use crate::sanitizer::Sanitizer;

const AMDCLANG_MARK: &str = "AMD clang version ";

/// Returns `None` for what is not a readable ELF file.
pub fn inspect(path: &Path) -> Option<Binary> {
    let file = ElfFile::open(path)?;
    let elf = file.parse()?;
    let amdclang = version_after(&elf, AMDCLANG_MARK);
    let mut binary = Binary {
        needed: elf.needed(),
        runpath: runpath_folders(&elf, path),
        is_library: elf.is_library(),
        has_profile_counters: elf.has_section("__llvm_prf_cnts"),
        device_code: Packaging::of(&elf),
        clang: amdclang.or_else(|| version_after(&elf, "clang version ")),
        is_by_amdclang: amdclang.is_some(),
        ..Binary::default()
    };
    // A shared runtime would otherwise pass for a file that has a static one.
    if runtime_kind(&path.to_string_lossy()).is_some() {
        return Some(binary);
    }

    let dynamic_symbols = elf.dynamic_symbols();
    binary.is_tool = defines(&dynamic_symbols, b"rocprofiler_configure");
    binary.has_static_runtime = has_static_runtime(&elf, &dynamic_symbols);
    binary.defines_checks = checks::defines_any(&dynamic_symbols);
    add_instrumentation(&elf, &mut binary, &dynamic_symbols);
    binary.fortified = checks::fortified(&dynamic_symbols);
    binary.unsupported = UnsupportedBuild::of(&elf, &binary, &dynamic_symbols);
    Some(binary)
}

fn runpath_folders(elf: &Elf<'_>, path: &Path) -> Vec<PathBuf> {
    let origin = path.parent().unwrap_or(Path::new(".")).to_string_lossy();
    let mut folders = Vec::new();
    for list in elf.runpath() {
        for entry in list.split(':') {
            let folder = entry
                .replace("${ORIGIN}", &origin)
                .replace("$ORIGIN", &origin);
            folders.push(folder.into());
        }
    }
    folders
}

/// Reads the major version of a compiler from the comment that it leaves.
fn version_after(elf: &Elf<'_>, mark: &str) -> Option<u32> {
    let comment = String::from_utf8_lossy(elf.section(".comment")?.bytes);
    let (_, version) = comment.split_once(mark)?;
    let major = version.split('.').next()?;
    major.parse().ok()
}

fn defines(symbols: &[Symbol<'_>], name: &[u8]) -> bool {
    symbols
        .iter()
        .any(|symbol| !symbol.is_import && symbol.name == name)
}

fn has_static_runtime(elf: &Elf<'_>, dynamic_symbols: &[Symbol<'_>]) -> bool {
    // Every runtime intercepts this function, and so exports it even where gcc hides the rest.
    if !defines(dynamic_symbols, b"sigaction") {
        return false;
    }
    let constants = elf.section(".rodata");
    constants.is_some_and(|section| section.contains(b"SAN_OPTIONS"))
}

/// Finds the sanitizers that the file was compiled for, and those whose checks it really has.
fn add_instrumentation(elf: &Elf<'_>, binary: &mut Binary, dynamic_symbols: &[Symbol<'_>]) {
    let mut traces = checks::imported(dynamic_symbols);
    // gcc's static UBSan alone intercepts nothing, so any program may hold it unnoticed.
    let may_define_checks = binary.has_static_runtime
        || binary.defines_checks
        || (!binary.is_library && traces.is_empty());
    let may_lack_checks = [Sanitizer::Asan, Sanitizer::Tsan].into_iter().any(|kind| {
        traces.contains(&Trace::Compiled(kind)) && !traces.contains(&Trace::Check(kind))
    });
    let mut code = None;
    if may_define_checks || may_lack_checks {
        code = Some(Code::of(elf, dynamic_symbols));
        traces.extend(code.iter().flat_map(checks::called));
    }

    let mut compiled_for = Vec::new();
    let mut instrumented = Vec::new();
    for &trace in &traces {
        let (Trace::Compiled(sanitizer) | Trace::Check(sanitizer)) = trace;
        let has_lost_checks = !traces.contains(&Trace::Check(sanitizer))
            && code
                .as_ref()
                .is_none_or(|code| accesses::has_any(elf, code, binary, sanitizer));
        compiled_for.push(sanitizer);
        if !has_lost_checks {
            instrumented.push(sanitizer);
        }
    }
    if !instrumented.contains(&Sanitizer::Ubsan)
        && binary.is_sanitized()
        && checks::has_ubsan_mark(elf, binary)
    {
        compiled_for.push(Sanitizer::Ubsan);
        instrumented.push(Sanitizer::Ubsan);
    }
    binary.compiled_for = compiled_for.into_iter().collect();
    binary.instrumented = instrumented.into_iter().collect();
}
