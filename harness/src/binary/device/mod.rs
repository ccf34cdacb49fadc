//! Reads the code that a program or a library carries for a GPU, and says whether ASan is in it.
//!
//! The compiler makes a *code object*, an ELF file, for each translation unit and target. Those of
//! one unit form a `bundle` in the host's file, unless packaging has moved them into a `kpack`
//! archive. Only the objects that the GPU would load are unpacked, one at a time.

mod bundle;
mod code_object;
mod kpack;
mod stream;
mod target;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

pub use code_object::{CodeObject, Kernel, is_runtimes_kernel};
pub use kpack::ArchiveSearch;

use super::elf::{Elf, ElfFile};

const BUNDLE_SECTION: &str = ".hip_fatbin";
const KPACK_SECTION: &str = ".rocm_kpack_ref";
const OPENMP_SECTION: &str = ".llvm.offloading";

/// Where a file keeps its device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packaging {
    Bundles,
    Kpack,
    OpenMp,
}

impl Packaging {
    pub(super) fn of(elf: &Elf<'_>) -> Option<Self> {
        // A file that was packed keeps an empty section of bundles, so the order matters.
        let sections = [
            (OPENMP_SECTION, Self::OpenMp),
            (KPACK_SECTION, Self::Kpack),
            (BUNDLE_SECTION, Self::Bundles),
        ];
        let found = sections.into_iter().find(|(name, _)| elf.has_section(name));
        found.map(|(_, packaging)| packaging)
    }
}

/// Why a file's device code cannot be read. Each message completes "cannot be read: …".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error("harness does not know {0}")]
    Unknown(String),
    #[error("a part of it is larger than the limit of {} MiB", stream::MAX_PART_BYTES >> 20)]
    TooLarge,
    #[error("for this GPU it has only SPIR-V, which HIP compiles as the program runs")]
    CompiledLate,
    #[error("no kpack archive holds it; looked for {0}")]
    NoArchive(String),
    #[error("in {}, {reason}", path.display())]
    InArchive { path: PathBuf, reason: Box<Self> },
}

impl Unreadable {
    fn damaged(how: impl ToString) -> Self {
        Self::Damaged(how.to_string())
    }
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        Self::damaged(error)
    }
}

/// Reads the objects of the file at `path` that a GPU such as `gfx90a` loads while XNACK is on.
pub(super) fn read(
    path: &Path,
    gpu: &str,
    search: &ArchiveSearch,
) -> Result<Vec<CodeObject>, Unreadable> {
    let gone = || Unreadable::damaged("the file is gone, or is no ELF file");
    let file = ElfFile::open(path).ok_or_else(gone)?;
    let elf = file.parse().ok_or_else(gone)?;
    let emptied = || Unreadable::damaged("its section has no content");
    match Packaging::of(&elf) {
        None => Ok(Vec::new()),
        Some(Packaging::OpenMp) => Err(Unreadable::Unknown("OpenMP's offload images".into())),
        Some(Packaging::Kpack) => {
            let reference = elf.section(KPACK_SECTION).ok_or_else(emptied)?;
            kpack::read(&path.canonicalize()?, reference.bytes, gpu, search)
        }
        Some(Packaging::Bundles) => {
            let (offset, size) = elf.place_in_file(BUNDLE_SECTION).ok_or_else(emptied)?;
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(offset))?;
            bundle::read_all(&mut BufReader::new(file.take(size)), gpu)
        }
    }
}
