//! Copies sections of an ELF file into memory.
//!
//! Nothing is mapped: a test may truncate a file, and reading its mapping would then kill harness.

use std::fs::File;
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use object::read::ReadCache;
use object::read::elf::{CompressionHeader, FileHeader, SectionHeader};
use object::{CompressedData, CompressionFormat, LittleEndian, elf};

type Header = elf::SectionHeader64<LittleEndian>;

/// A section's content, which is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Bytes(Arc<Vec<u8>>);

impl Bytes {
    pub fn holds(&self, text: &str) -> bool {
        memmem::Finder::new(text).find(self).is_some()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: The bytes are on the heap and never change, so they stay in place when this value moves.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: A clone shares the same vector.
unsafe impl gimli::CloneStableDeref for Bytes {}

/// An open 64-bit ELF file whose section headers have been read.
pub struct Sections {
    file: File,
    headers: Vec<(Vec<u8>, Header)>,
}

impl Sections {
    pub fn open(path: &Path) -> Option<Self> {
        // Opening a pipe would wait for a writer.
        if !path.is_file() {
            return None;
        }
        let data = ReadCache::new(File::open(path).ok()?);
        let file_header = elf::FileHeader64::<LittleEndian>::parse(&data).ok()?;
        let table = file_header.sections(LittleEndian, &data).ok()?;
        let mut headers = Vec::new();
        for header in table.iter() {
            let name = table.section_name(LittleEndian, header).unwrap_or_default();
            headers.push((name.to_vec(), *header));
        }
        Some(Self {
            file: data.into_inner(),
            headers,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.header(name).is_some()
    }

    /// Says for each section whether it is in memory when the module runs.
    pub fn which_are_loaded(&self) -> Vec<bool> {
        let headers = self.headers.iter();
        headers
            .map(|(_, header)| header.sh_flags(LittleEndian).contains(elf::SHF_ALLOC))
            .collect()
    }

    /// Returns a section's content, inflated. One that is missing or damaged is empty.
    pub fn read(&self, name: &str) -> Bytes {
        Bytes(Arc::new(self.content(name).unwrap_or_default()))
    }

    fn header(&self, name: &str) -> Option<&Header> {
        let mut headers = self.headers.iter();
        let (_, header) = headers.find(|(known, _)| known == name.as_bytes())?;
        Some(header)
    }

    fn content(&self, name: &str) -> Option<Vec<u8>> {
        let header = self.header(name)?;
        let (start, size) = header.file_range(LittleEndian)?;
        if start.checked_add(size)? > self.file.metadata().ok()?.len() {
            return None;
        }
        let mut stored = vec![0; usize::try_from(size).ok()?];
        self.file.read_exact_at(&mut stored, start).ok()?;
        if header.sh_flags(LittleEndian).contains(elf::SHF_COMPRESSED) {
            return inflate(&stored);
        }
        Some(stored)
    }
}

fn inflate(stored: &[u8]) -> Option<Vec<u8>> {
    let (header, data) =
        object::from_bytes::<elf::CompressionHeader64<LittleEndian>>(stored).ok()?;
    let format = match header.ch_type(LittleEndian) {
        elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
        elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
        _ => return None,
    };
    let compressed = CompressedData {
        format,
        data,
        uncompressed_size: header.ch_size(LittleEndian),
    };
    Some(compressed.decompress().ok()?.into_owned())
}
