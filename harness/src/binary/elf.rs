//! The parts of a 64-bit ELF file that harness looks at, read on demand.
//!
//! A part that is damaged is treated as absent.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use memchr::memmem;
use object::read::elf::{Dynamic, FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::read::{ReadCache, StringTable};
use object::{Endianness, elf};

type Header = elf::FileHeader64<Endianness>;
type Data = ReadCache<File>;

/// An open file. It owns the parts that have been read, which an [`Elf`] borrows.
pub struct ElfFile(Data);

impl ElfFile {
    pub fn open(path: &Path) -> Option<Self> {
        Some(Self(Data::new(File::open(path).ok()?)))
    }

    /// Reads the headers. Returns `None` if this is not a 64-bit ELF file.
    pub fn parse(&self) -> Option<Elf<'_>> {
        let data = &self.0;
        let header = Header::parse(data).ok()?;
        let endian = header.endian().ok()?;
        Some(Elf {
            data,
            header,
            endian,
            sections: header.sections(endian, data).ok()?,
        })
    }
}

/// An entry of a symbol table.
pub struct Symbol<'a> {
    pub name: &'a [u8],
    /// The file uses the symbol and does not define it.
    pub is_import: bool,
    pub is_weak: bool,
    pub is_function: bool,
    pub address: u64,
    pub size: u64,
}

/// A word of the file that holds an address once it is loaded.
pub struct Slot {
    pub address: u64,
    /// The index of the dynamic symbol whose address it holds, or 0 if it holds `value`.
    pub symbol: usize,
    pub value: u64,
}

/// A section's content, as it lies in the file.
pub struct Section<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
}

impl Section<'_> {
    pub fn contains(&self, needle: &[u8]) -> bool {
        memmem::find(self.bytes, needle).is_some()
    }

    pub fn bytes_at(&self, addresses: &Range<u64>) -> Option<&[u8]> {
        let start = addresses.start.checked_sub(self.address)?;
        let end = addresses.end.checked_sub(self.address)?;
        self.bytes.get(start as usize..end as usize)
    }

    /// Returns the address of the byte at `index`. A damaged file may make it wrap around.
    pub fn address_of(&self, index: usize) -> u64 {
        self.address.wrapping_add(index as u64)
    }
}

/// A file whose headers have been read.
pub struct Elf<'a> {
    data: &'a Data,
    header: &'a Header,
    endian: Endianness,
    sections: SectionTable<'a, Header, &'a Data>,
}

impl<'a> Elf<'a> {
    /// A library is linked dynamically, but names no loader as a program does.
    pub fn is_library(&self) -> bool {
        let Ok(segments) = self.header.program_headers(self.endian, self.data) else {
            return false;
        };
        let has = |kind| {
            segments
                .iter()
                .any(|segment| segment.p_type(self.endian) == kind)
        };
        has(elf::PT_DYNAMIC) && !has(elf::PT_INTERP)
    }

    fn section_header(&self, name: &str) -> Option<&'a elf::SectionHeader64<Endianness>> {
        let (_, header) = self
            .sections
            .section_by_name(self.endian, name.as_bytes())?;
        Some(header)
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.section_header(name).is_some()
    }

    /// Returns the offset and the size of a section, unless it takes no room in the file.
    pub fn place_in_file(&self, name: &str) -> Option<(u64, u64)> {
        self.section_header(name)?.file_range(self.endian)
    }

    /// Returns where a section is loaded, which is nowhere if the file lacks it.
    pub fn addresses_of(&self, name: &str) -> Range<u64> {
        let Some(header) = self.section_header(name) else {
            return 0..0;
        };
        let start = header.sh_addr(self.endian);
        start..start.saturating_add(header.sh_size(self.endian))
    }

    /// Returns the address from which position-independent code measures its distances.
    pub fn offset_table_address(&self) -> Option<u64> {
        let header = self
            .section_header(".got.plt")
            .or(self.section_header(".got"));
        Some(header?.sh_addr(self.endian))
    }

    /// Lists the words that the loader fills in, and those of the offset table that it need not.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for name in [".rela.dyn", ".rela.plt"] {
            let entries: &[elf::Rela64<Endianness>] = self
                .section_header(name)
                .and_then(|header| header.data_as_array(self.endian, self.data).ok())
                .unwrap_or_default();
            for entry in entries {
                slots.push(Slot {
                    address: entry.r_offset.get(self.endian),
                    symbol: entry.r_sym(self.endian, false) as usize,
                    value: entry.r_addend.get(self.endian).cast_unsigned(),
                });
            }
        }
        if let Some(table) = self.section(".got") {
            let (words, _) = table.bytes.as_chunks();
            for (index, word) in words.iter().enumerate() {
                slots.push(Slot {
                    address: table.address_of(index * word.len()),
                    symbol: 0,
                    value: u64::from_le_bytes(*word),
                });
            }
        }
        slots
    }

    /// Reads the sections that hold functions. The large code model has others than `.text`.
    pub fn code_sections(&self) -> Vec<Section<'a>> {
        let mut sections = Vec::new();
        for header in self.sections.iter() {
            let name = self
                .sections
                .section_name(self.endian, header)
                .unwrap_or_default();
            if (name.starts_with(b".text") || name.starts_with(b".ltext"))
                && let Ok(bytes) = header.data(self.endian, self.data)
            {
                let address = header.sh_addr(self.endian);
                sections.push(Section { address, bytes });
            }
        }
        sections
    }

    /// Reads a whole section.
    pub fn section(&self, name: &str) -> Option<Section<'a>> {
        let header = self.section_header(name)?;
        Some(Section {
            address: header.sh_addr(self.endian),
            bytes: header.data(self.endian, self.data).ok()?,
        })
    }

    /// Lists the symbols that the file imports and exports.
    pub fn dynamic_symbols(&self) -> Vec<Symbol<'a>> {
        self.symbols(".dynsym", ".dynstr").unwrap_or_default()
    }

    /// Lists the full symbol table, which is empty in a stripped file.
    pub fn all_symbols(&self) -> Vec<Symbol<'a>> {
        self.symbols(".symtab", ".strtab").unwrap_or_default()
    }

    fn symbols(&self, table_section: &str, names_section: &str) -> Option<Vec<Symbol<'a>>> {
        let table = self.section_header(table_section)?;
        let entries: &[elf::Sym64<Endianness>] =
            table.data_as_array(self.endian, self.data).ok()?;
        // Reading the section whole takes one system call, where each name would take its own.
        let names: StringTable<'a> = StringTable::new(self.section(names_section)?.bytes);
        let mut symbols = Vec::with_capacity(entries.len());
        for entry in entries {
            symbols.push(Symbol {
                name: entry.name(self.endian, names).unwrap_or_default(),
                is_import: entry.is_undefined(self.endian),
                is_weak: entry.is_weak(),
                is_function: entry.st_type() == elf::STT_FUNC,
                address: entry.st_value(self.endian),
                size: entry.st_size(self.endian),
            });
        }
        Some(symbols)
    }

    /// Lists the libraries that the file links.
    pub fn needed(&self) -> Vec<String> {
        self.dynamic_strings(|entry| entry.tag == elf::DT_NEEDED)
    }

    /// Lists the file's search paths, each of which has folders separated by colons.
    pub fn runpath(&self) -> Vec<String> {
        self.dynamic_strings(|entry| entry.tag == elf::DT_RUNPATH || entry.tag == elf::DT_RPATH)
    }

    fn dynamic_strings(&self, is_wanted: impl Fn(&Dynamic) -> bool) -> Vec<String> {
        let Ok(table) = self.sections.dynamic_table(self.endian, self.data) else {
            return Vec::new();
        };
        let mut strings = Vec::new();
        for entry in table.iter().filter(is_wanted) {
            if let Ok(bytes) = table.string(entry) {
                strings.push(String::from_utf8_lossy(bytes).into_owned());
            }
        }
        strings
    }
}
