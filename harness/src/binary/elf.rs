//! The parts of an ELF file that harness looks at, read on demand.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::read::{ReadCache, StringTable};
use object::{Endianness, elf};

type Header = elf::FileHeader64<Endianness>;
pub type Data = ReadCache<File>;

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub is_import: bool,
    pub address: u64,
    pub size: u64,
}

pub struct Section<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
}

pub struct Elf<'a> {
    data: &'a Data,
    header: &'a Header,
    endian: Endianness,
    sections: SectionTable<'a, Header, &'a Data>,
}

impl<'a> Elf<'a> {
    pub fn parse(data: &'a Data) -> Option<Self> {
        let header = Header::parse(data).ok()?;
        let endian = header.endian().ok()?;
        Some(Self {
            data,
            header,
            endian,
            sections: header.sections(endian, data).ok()?,
        })
    }

    pub fn is_library(&self) -> bool {
        let segments = self
            .header
            .program_headers(self.endian, self.data)
            .unwrap_or_default();
        let has = |wanted| {
            segments
                .iter()
                .any(|segment| segment.p_type(self.endian) == wanted)
        };
        has(elf::PT_DYNAMIC) && !has(elf::PT_INTERP)
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.sections
            .section_by_name(self.endian, name.as_bytes())
            .is_some()
    }

    pub fn section(&self, name: &str) -> Option<Section<'a>> {
        let (_, section) = self
            .sections
            .section_by_name(self.endian, name.as_bytes())?;
        Some(Section {
            address: section.sh_addr(self.endian),
            bytes: section.data(self.endian, self.data).ok()?,
        })
    }

    pub fn is_compressed(&self, name: &str) -> bool {
        let section = self.sections.section_by_name(self.endian, name.as_bytes());
        section.is_some_and(|(_, section)| {
            matches!(section.compression(self.endian, self.data), Ok(Some(_)))
        })
    }

    /// For a section that is too large to hold. `file` is this one, opened again.
    pub fn stream(&self, name: &str, mut file: File) -> Option<impl Read> {
        let (start, size) = self
            .sections
            .section_by_name(self.endian, name.as_bytes())?
            .1
            .file_range(self.endian)?;
        file.seek(SeekFrom::Start(start)).ok()?;
        Some(file.take(size))
    }

    pub fn dynamic_symbols(&self) -> Vec<Symbol<'a>> {
        self.symbols(".dynsym", ".dynstr").unwrap_or_default()
    }

    /// Empty in a stripped file.
    pub fn all_symbols(&self) -> Vec<Symbol<'a>> {
        self.symbols(".symtab", ".strtab").unwrap_or_default()
    }

    fn symbols(&self, table: &str, names: &str) -> Option<Vec<Symbol<'a>>> {
        let (_, table) = self
            .sections
            .section_by_name(self.endian, table.as_bytes())?;
        let symbols: &[elf::Sym64<Endianness>] =
            table.data_as_array(self.endian, self.data).ok()?;
        // One read for all the names, not one each.
        let names = self.section(names)?.bytes;
        let names: StringTable<'a> = StringTable::new(names);
        let read = |symbol: &elf::Sym64<Endianness>| Symbol {
            name: symbol.name(self.endian, names).unwrap_or_default(),
            is_import: symbol.is_undefined(self.endian),
            address: symbol.st_value(self.endian),
            size: symbol.st_size(self.endian),
        };
        Some(symbols.iter().map(read).collect())
    }

    pub fn needed(&self) -> Vec<String> {
        self.dynamic_strings(|entry| entry.tag == elf::DT_NEEDED)
    }

    pub fn runpath(&self) -> Vec<String> {
        self.dynamic_strings(|entry| entry.tag == elf::DT_RUNPATH || entry.tag == elf::DT_RPATH)
    }

    fn dynamic_strings(&self, wanted: impl Fn(&object::read::elf::Dynamic) -> bool) -> Vec<String> {
        let Ok(table) = self.sections.dynamic_table(self.endian, self.data) else {
            return Vec::new();
        };
        let strings = table
            .iter()
            .filter(wanted)
            .filter_map(|entry| table.string(entry).ok());
        strings
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
            .collect()
    }
}
