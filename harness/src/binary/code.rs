//! Finds the calls that a file's own code makes, as opposed to a runtime that is linked into it.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memmem;

use super::elf::{Elf, Section, Symbol};

// These describe x86-64, which is all that ROCm runs on.
const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const INDIRECT: u8 = 0xff;
/// After `INDIRECT`, these make a call or a jump through a slot at some distance.
const CALL_THROUGH_SLOT: u8 = 0x15;
const JUMP_THROUGH_SLOT: u8 = 0x25;
/// The most that `endbr64` and `bnd` put in front of the jump in a stub.
const STUB_PREFIX_BYTES: u64 = 5;

/// The runtimes keep their functions in these namespaces, or give them these prefixes.
const RUNTIME_MARKS: [&[u8]; 7] = [
    b"__sanitizer",
    b"__interceptor",
    b"__asan",
    b"__lsan",
    b"__tsan",
    b"__ubsan",
    b"__msan",
];

/// A place in the file's own code that calls a function.
pub struct Call<'a> {
    pub site: u64,
    pub callee: &'a [u8],
}

/// The functions of a file, with what its symbols say about them.
pub struct Code<'a> {
    elf: &'a Elf<'a>,
    sections: Vec<Section<'a>>,
    dynamic_symbols: &'a [Symbol<'a>],
    /// This is empty in a stripped file.
    all_symbols: Vec<Symbol<'a>>,
    /// The end of each known function that is not a runtime's, by its start.
    own_functions: BTreeMap<u64, u64>,
    /// From the first to the last known function of a runtime.
    runtime_span: Option<Range<u64>>,
}

/// The places through which code can reach some functions, each with the function's name.
#[derive(Default)]
struct Targets<'a> {
    /// The functions themselves, and the linker's stubs for them.
    entries: BTreeMap<u64, &'a [u8]>,
    /// The words that hold their addresses.
    slots: BTreeMap<u64, &'a [u8]>,
}

impl<'a> Code<'a> {
    pub fn of(elf: &'a Elf<'a>, dynamic_symbols: &'a [Symbol<'a>]) -> Self {
        let mut code = Self {
            elf,
            sections: elf.code_sections(),
            dynamic_symbols,
            all_symbols: elf.all_symbols(),
            own_functions: BTreeMap::new(),
            runtime_span: None,
        };
        let mut own_functions = BTreeMap::new();
        let mut of_runtime = Vec::new();
        for function in code.functions() {
            let end = function.address.saturating_add(function.size);
            if is_of_runtime(function.name) {
                of_runtime.push(function.address..end);
            } else if function.size > 0 {
                own_functions.insert(function.address, end);
            }
        }
        // An interceptor also goes by the name of the function that it replaces.
        for range in &of_runtime {
            own_functions.remove(&range.start);
        }
        let first = of_runtime.iter().map(|range| range.start).min();
        let last = of_runtime.iter().map(|range| range.end).max();
        code.runtime_span = first.zip(last).map(|(start, end)| start..end);
        code.own_functions = own_functions;
        code
    }

    /// Lists the functions that the file defines, as far as its symbols show.
    pub fn functions(&self) -> impl Iterator<Item = &Symbol<'a>> {
        let symbols = if self.all_symbols.is_empty() {
            self.dynamic_symbols
        } else {
            &self.all_symbols
        };
        symbols
            .iter()
            .filter(|symbol| symbol.is_function && !symbol.is_import)
    }

    /// Returns the function around `address`, unless that is unknown or a runtime's.
    pub fn own_function_at(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.own_functions.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    pub fn bytes_at(&self, addresses: &Range<u64>) -> Option<&[u8]> {
        let mut sections = self.sections.iter();
        sections.find_map(|section| section.bytes_at(addresses))
    }

    fn is_own(&self, site: u64) -> bool {
        if !self.all_symbols.is_empty() {
            return self.own_function_at(site).is_some();
        }
        // A runtime is linked ahead of a program's objects, and behind those of a library.
        match &self.runtime_span {
            Some(span) => site >= span.end || (site < span.start && self.elf.is_library()),
            None => true,
        }
    }

    /// Lists the calls from the file's own code to the functions whose names are wanted.
    pub fn calls_to(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Vec<Call<'a>> {
        let targets = self.targets(is_wanted);
        let mut calls = Vec::new();
        if targets.entries.is_empty() && targets.slots.is_empty() {
            return calls;
        }
        let table = self.elf.offset_table_address();
        for section in &self.sections {
            for index in memchr::memchr3_iter(CALL, JUMP, INDIRECT, section.bytes) {
                if let Some(callee) = targets.of_branch(section, index) {
                    let site = section.address_of(index);
                    calls.push(Call { site, callee });
                }
            }
            // The large code model loads a constant into a register, and calls through that.
            for index in memchr::memchr2_iter(0x48, 0x49, section.bytes) {
                if let Some(constant) = wide_constant(&section.bytes[index..])
                    && let Some(callee) = targets.of_constant(constant, table)
                {
                    let site = section.address_of(index);
                    calls.push(Call { site, callee });
                }
            }
        }
        calls.retain(|call| self.is_own(call.site));
        calls
    }

    fn targets(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Targets<'a> {
        let mut targets = Targets::default();
        for function in self.functions().filter(|function| is_wanted(function.name)) {
            targets.entries.insert(function.address, function.name);
        }
        for slot in self.elf.slots() {
            let name = match self.dynamic_symbols.get(slot.symbol) {
                Some(symbol) if slot.symbol != 0 => {
                    Some(symbol.name).filter(|name| is_wanted(name))
                }
                _ => targets.entries.get(&slot.value).copied(),
            };
            if let Some(name) = name {
                targets.slots.insert(slot.address, name);
            }
        }
        for name in [".plt", ".plt.sec", ".plt.got"] {
            if let Some(stubs) = self.elf.section(name) {
                targets.add_stubs(&stubs);
            }
        }
        targets
    }
}

impl<'a> Targets<'a> {
    fn add_stubs(&mut self, stubs: &Section<'_>) {
        for index in memmem::find_iter(stubs.bytes, &[INDIRECT, JUMP_THROUGH_SLOT]) {
            let jump = stubs.address_of(index);
            // A stub begins at a multiple of 8.
            if let Some(name) = self.of_branch(stubs, index)
                && jump % 8 <= STUB_PREFIX_BYTES
            {
                self.entries.insert(jump - jump % 8, name);
            }
        }
    }

    /// Returns the function that a call or jump which begins at `index` would reach.
    fn of_branch(&self, code: &Section<'_>, index: usize) -> Option<&'a [u8]> {
        match code.bytes[index..] {
            [CALL | JUMP, ..] => self.entries.get(&relative(code, index + 1)?).copied(),
            [INDIRECT, CALL_THROUGH_SLOT | JUMP_THROUGH_SLOT, ..] => {
                self.slots.get(&relative(code, index + 2)?).copied()
            }
            _ => None,
        }
    }

    /// The constant is an address, or the distance to a function or a slot from the offset table.
    fn of_constant(&self, constant: u64, table: Option<u64>) -> Option<&'a [u8]> {
        if let Some(name) = self.entries.get(&constant) {
            return Some(name);
        }
        let address = table?.wrapping_add(constant);
        let name = self.entries.get(&address).or(self.slots.get(&address));
        name.copied()
    }
}

/// A program may define the hooks that give a runtime its defaults.
fn is_of_runtime(name: &[u8]) -> bool {
    let has = |part: &[u8]| memmem::find(name, part).is_some();
    has(b"__") && RUNTIME_MARKS.into_iter().any(has) && !has(b"san_default_")
}

/// Reads the distance at `index`, which counts from its own end, and returns where it leads.
fn relative(code: &Section<'_>, index: usize) -> Option<u64> {
    let distance = i32::from_le_bytes(*code.bytes.get(index..)?.first_chunk()?);
    let end = code.address_of(index + size_of::<i32>());
    Some(end.wrapping_add_signed(distance.into()))
}

/// Returns the operand of a `movabs` at the start of `bytes`.
fn wide_constant(bytes: &[u8]) -> Option<u64> {
    match bytes {
        [_, 0xb8..=0xbf, operand @ ..] => Some(u64::from_le_bytes(*operand.first_chunk()?)),
        _ => None,
    }
}
