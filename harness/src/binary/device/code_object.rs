//! What one code object says about its kernels and their checks.

use std::collections::{BTreeSet, HashSet};

use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{Endianness, Object, ObjectSymbol};
use serde::Deserialize;

use super::{Unreadable, stream};

/// Each kernel has a descriptor, whose symbol is its name with this ending.
const DESCRIPTOR_SUFFIX: &str = ".kd";
/// Stripping removes the names of ASan's functions, but leaves those of its marks on globals.
const ASAN_PREFIXES: [&str; 2] = ["__asan_", "__odr_asan_gen_"];
/// Through this argument a kernel hands a report to the host.
const REPORT_ARGUMENT: &str = "hidden_hostcall_buffer";

/// The device code of one translation unit for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeObject {
    /// It was compiled with ASan. Its target's name does not tell.
    pub has_checks: bool,
    /// The program's own kernels, without those that the compiler adds.
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The mangled name.
    pub name: String,
    /// It has no way to report, so it has no checks, whatever the rest of its object has.
    pub is_mute: bool,
}

/// True for a kernel that HIP or the compiler brings, such as the one that copies memory.
pub fn is_runtimes_kernel(name: &str) -> bool {
    name.starts_with("__amd_rocclr_") || name.starts_with("amdgcn.device.")
}

impl CodeObject {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let elf = ElfFile64::<Endianness>::parse(bytes).map_err(Unreadable::damaged)?;
        if elf.elf_header().e_machine(elf.endian()) != object::elf::EM_AMDGPU {
            return Err(Unreadable::damaged("an object is not for an AMD GPU"));
        }
        let mut has_symbols = false;
        let mut has_checks = false;
        let mut names = BTreeSet::new();
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            let name = symbol.name().map_err(Unreadable::damaged)?;
            has_symbols = true;
            has_checks |= ASAN_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
            names.extend(name.strip_suffix(DESCRIPTOR_SUFFIX));
        }
        // Without section headers an object still loads, but would pass for one without kernels.
        if !has_symbols && elf.elf_section_table().is_empty() {
            return Err(Unreadable::damaged("an object has no sections"));
        }

        let mute = mute_kernels(&elf, bytes);
        let mut kernels = Vec::new();
        for name in names.into_iter().filter(|name| !is_runtimes_kernel(name)) {
            kernels.push(Kernel {
                name: name.into(),
                is_mute: mute.contains(name),
            });
        }
        Ok(Self {
            has_checks,
            kernels,
        })
    }
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// Names the kernels that lack the argument for reports. A plain kernel may have it too, so only
/// its absence tells anything, and metadata that cannot be read tells nothing.
fn mute_kernels(elf: &ElfFile64<'_, Endianness>, bytes: &[u8]) -> HashSet<String> {
    let mut mute = HashSet::new();
    for kernel in metadata(elf, bytes).into_iter().flat_map(|all| all.kernels) {
        let mut arguments = kernel.arguments.iter();
        if !arguments.any(|argument| argument.kind == REPORT_ARGUMENT) {
            mute.insert(kernel.name);
        }
    }
    mute
}

fn metadata(elf: &ElfFile64<'_, Endianness>, bytes: &[u8]) -> Vec<Metadata> {
    let mut found = Vec::new();
    for section in elf.elf_section_table().iter() {
        let Ok(Some(mut notes)) = section.notes(elf.endian(), bytes) else {
            continue;
        };
        while let Ok(Some(note)) = notes.next() {
            if note.name() == b"AMDGPU" {
                found.extend(stream::message_pack::<Metadata>(note.desc()));
            }
        }
    }
    found
}
