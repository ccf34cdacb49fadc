//! Finds the symbol at an address, by the rules of libbacktrace or of llvm-symbolizer.
//!
//! The two differ in which symbols count, and in which of several names for one address they give.

use std::cell::OnceCell;
use std::ffi::CStr;

use object::read::elf::Sym;
use object::{LittleEndian, elf};

use super::sections::{Bytes, Sections};

type Entry = elf::Sym64<LittleEndian>;

#[derive(Clone, Copy)]
struct Symbol {
    address: u64,
    size: u64,
    /// Where its name starts in the string table.
    name: u32,
    /// Where the name of its source file starts. Only a local symbol has one.
    file: Option<u32>,
}

/// A file's full symbol table or, if it was stripped, its dynamic one.
#[derive(Default)]
pub struct Symbols {
    entries: Bytes,
    strings: Bytes,
    is_section_loaded: Vec<bool>,
    for_gcc: OnceCell<Vec<Symbol>>,
    for_clang: OnceCell<Vec<Symbol>>,
}

/// What llvm-symbolizer takes from a symbol table.
pub struct ClangSymbol {
    pub name: String,
    pub file: String,
}

impl Symbols {
    pub fn read(sections: &Sections) -> Self {
        let (entries, strings) = if sections.has(".symtab") {
            (".symtab", ".strtab")
        } else {
            (".dynsym", ".dynstr")
        };
        Self {
            entries: sections.read(entries),
            strings: sections.read(strings),
            is_section_loaded: sections.which_are_loaded(),
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> usize {
        self.entries.len() + self.strings.len()
    }

    pub fn holds(&self, word: &str) -> bool {
        self.strings.holds(word)
    }

    pub fn address_of_main(&self) -> Option<u64> {
        // Global symbols come last, so a static function of that name does not get in the way.
        let main = self.entries().iter().rfind(|entry| {
            let name = self.strings.get(entry.st_name(LittleEndian) as usize..);
            !entry.is_undefined(LittleEndian) && name.is_some_and(|n| n.starts_with(b"main\0"))
        })?;
        Some(main.st_value(LittleEndian))
    }

    /// libbacktrace takes the first symbol that a binary search finds to cover the address.
    pub fn find_as_gcc(&self, address: u64) -> Option<String> {
        let symbols = self.for_gcc.get_or_init(|| self.list_for_gcc());
        let (mut low, mut high) = (0, symbols.len());
        while low < high {
            let middle = low.midpoint(high);
            let symbol = symbols[middle];
            if address < symbol.address {
                high = middle;
            } else if address - symbol.address >= symbol.size {
                low = middle + 1;
            } else {
                return Some(self.string(symbol.name));
            }
        }
        None
    }

    /// llvm-symbolizer takes the nearest symbol, and lets one without a size reach to the next.
    pub fn find_as_clang(&self, address: u64) -> Option<ClangSymbol> {
        let symbols = self.for_clang.get_or_init(|| self.list_for_clang());
        let end = symbols.partition_point(|symbol| symbol.address <= address);
        let symbol = symbols[..end].last()?;
        if symbol.size != 0 && address - symbol.address >= symbol.size {
            return None;
        }
        let file = symbol.file.map(|start| self.string(start));
        Some(ClangSymbol {
            name: self.string(symbol.name),
            file: file.unwrap_or_default(),
        })
    }

    fn list_for_gcc(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        for entry in self.entries() {
            if matches!(entry.st_type(), elf::STT_FUNC | elf::STT_OBJECT)
                && !entry.is_undefined(LittleEndian)
            {
                symbols.push(symbol(entry, None));
            }
        }
        sort_as_libbacktrace(&mut symbols);
        symbols
    }

    fn list_for_clang(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        let mut file = None;
        for entry in self.entries() {
            let section = usize::from(entry.st_shndx(LittleEndian).0);
            match entry.st_type() {
                elf::STT_FILE => file = Some(entry.st_name(LittleEndian)),
                elf::STT_NOTYPE | elf::STT_FUNC | elf::STT_OBJECT | elf::STT_GNU_IFUNC
                    if self.is_section_loaded.get(section) == Some(&true) =>
                {
                    symbols.push(symbol(entry, file.filter(|_| entry.is_local())));
                }
                _ => {}
            }
        }
        symbols.sort_by_key(|symbol| (symbol.address, symbol.size));
        symbols
    }

    fn entries(&self) -> &[Entry] {
        object::slice_from_all_bytes(&self.entries).unwrap_or_default()
    }

    fn string(&self, start: u32) -> String {
        let rest = self.strings.get(start as usize..).unwrap_or_default();
        let text = CStr::from_bytes_until_nul(rest).unwrap_or_default();
        text.to_string_lossy().into_owned()
    }
}

fn symbol(entry: &Entry, file: Option<u32>) -> Symbol {
    Symbol {
        address: entry.st_value(LittleEndian),
        size: entry.st_size(LittleEndian),
        name: entry.st_name(LittleEndian),
        file,
    }
}

/// Sorts by address, with a quicksort whose pivot is the middle element. The sort is not stable,
/// and the order in which it leaves aliases decides whether a frame says `strdup` or `__strdup`.
fn sort_as_libbacktrace(symbols: &mut [Symbol]) {
    let mut unsorted = vec![symbols];
    while let Some(part) = unsorted.pop() {
        if part.len() < 2 {
            continue;
        }
        part.swap(0, part.len() / 2);
        let pivot = part[0].address;
        let mut lower_count = 0;
        for index in 1..part.len() {
            if part[index].address < pivot {
                lower_count += 1;
                part.swap(lower_count, index);
            }
        }
        part.swap(0, lower_count);
        let (lower, rest) = part.split_at_mut(lower_count);
        unsorted.push(lower);
        unsorted.push(&mut rest[1..]);
    }
}
