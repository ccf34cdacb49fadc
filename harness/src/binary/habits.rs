//! Reads from a clang runtime how it would choose its symbolizer.

use std::ffi::CStr;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::elf::ElfFile;
use crate::sanitizer::Sanitizer;

/// A runtime that contains another holds the name of that one's variable too, so it comes first.
const OUTERMOST_FIRST: [Sanitizer; 4] = [
    Sanitizer::Asan,
    Sanitizer::Tsan,
    Sanitizer::Lsan,
    Sanitizer::Ubsan,
];

/// Where a clang runtime looks for its symbolizer when no option names one.
#[derive(Default)]
pub struct SymbolizerHabits {
    /// The one `*SAN_SYMBOLIZER_PATH` variable that it reads.
    pub variable: Option<String>,
    /// The path that Debian and its kin compile in, such as `/usr/bin/llvm-symbolizer-19`.
    pub built_in: Option<PathBuf>,
}

impl SymbolizerHabits {
    /// `runtime` is a shared runtime, or a program that has a static one.
    pub fn of(runtime: &Path) -> Option<Self> {
        let file = ElfFile::open(runtime)?;
        let constants = file.parse()?.section(".rodata")?;
        let variable = OUTERMOST_FIRST
            .into_iter()
            .map(Sanitizer::symbolizer_variable)
            .find(|name| constants.contains(name.as_bytes()));
        Some(Self {
            variable,
            built_in: built_in_path(constants.bytes),
        })
    }
}

fn built_in_path(constants: &[u8]) -> Option<PathBuf> {
    let start = memmem::find(constants, b"/usr/bin/llvm-symbolizer")?;
    let path = CStr::from_bytes_until_nul(&constants[start..]).ok()?;
    Some(path.to_str().ok()?.into())
}
