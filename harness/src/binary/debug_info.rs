//! What a file says about how its addresses get their names.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::elf::{Data, Elf};

/// The build id's note, unless the names come from a file beside this one, so that a copy elsewhere would have others.
pub fn build_id_if_self_contained(path: &Path) -> Option<Vec<u8>> {
    let data = Data::new(File::open(path).ok()?);
    let elf = Elf::parse(&data)?;
    let looks_beside = elf.has_section(".gnu_debuglink")
        || elf.has_section(".gnu_debugaltlink")
        || path.with_added_extension("dwp").exists();
    Some(elf.section(".note.gnu.build-id").filter(|_| !looks_beside)?.bytes.to_vec())
}

/// The path that Debian and its kin compile into clang's runtimes, such as `/usr/bin/llvm-symbolizer-19`.
pub fn built_in_symbolizer(runtime: &Path) -> Option<PathBuf> {
    let data = Data::new(File::open(runtime).ok()?);
    let constants = Elf::parse(&data)?.section(".rodata")?.bytes;
    let start = memchr::memmem::find(constants, b"/usr/bin/llvm-symbolizer")?;
    Some(std::ffi::CStr::from_bytes_until_nul(&constants[start..]).ok()?.to_str().ok()?.into())
}
