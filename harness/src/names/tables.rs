//! Joins a module's debug info and symbols into frames, as each runtime does.

use std::path::Path;

use super::Spelling;
use super::demangle::demangle;
use super::dwarf::DebugSections;
use super::sections::Sections;
use super::symbols::Symbols;
use crate::binary;
use crate::finding::Frame;

/// clang's runtimes print an interceptor under the name of the function that it replaces.
const INTERCEPTOR_PREFIXES: [&str; 2] = ["___interceptor_", "__interceptor_"];

/// All that a module says about names. It is empty if the module cannot be read.
#[derive(Default)]
pub struct Tables {
    symbols: Symbols,
    /// The runtimes take no name from a separate debug file's symbols, but `main` is found there.
    separate_symbols: Symbols,
    debug: Option<DebugSections>,
    is_from_clang: bool,
}

impl Tables {
    pub fn read(path: &Path) -> Self {
        let mut tables = Self::default();
        let Some(sections) = Sections::open(path) else {
            return tables;
        };
        tables.symbols = Symbols::read(&sections);
        tables.is_from_clang = sections.read(".comment").holds("clang version");
        if sections.has(".debug_info") {
            tables.debug = Some(DebugSections::read(path, path, &sections));
        } else if let Some(debug_file) = binary::separate_debug_file(path)
            && let Some(separate) = Sections::open(&debug_file)
        {
            tables.separate_symbols = Symbols::read(&separate);
            tables.debug = Some(DebugSections::read(path, &debug_file, &separate));
        }
        tables
    }

    pub fn bytes(&self) -> usize {
        let debug_bytes = self.debug.as_ref().map_or(0, DebugSections::bytes);
        self.symbols.bytes() + self.separate_symbols.bytes() + debug_bytes
    }

    pub fn may_hold(&self, word: &str) -> bool {
        self.symbols.holds(word) || (self.debug.as_ref()).is_some_and(|debug| debug.may_hold(word))
    }

    pub fn source_of_main(&self) -> Option<String> {
        let own = self.symbols.address_of_main();
        let address = own.or_else(|| self.separate_symbols.address_of_main())?;
        let spelling = if self.is_from_clang {
            Spelling::Clang
        } else {
            Spelling::Gcc
        };
        let outermost = self.frames(address, spelling).pop()?;
        Some(outermost.file).filter(|file| !file.is_empty())
    }

    /// Returns the frames at `address`, innermost first and without their module.
    pub fn frames(&self, address: u64, spelling: Spelling) -> Vec<Frame> {
        let debug = self.debug.as_ref();
        let found = debug.and_then(|debug| debug.frames(address, spelling));
        let mut frames = found.unwrap_or_default();
        match spelling {
            Spelling::Gcc => self.finish_as_gcc(address, &mut frames),
            Spelling::Clang => self.finish_as_clang(address, &mut frames),
        }
        for frame in &mut frames {
            frame.function = demangle(&frame.function, spelling);
            if let Some(file) = frame.file.strip_prefix("./") {
                frame.file = file.to_owned();
            }
        }
        frames
    }

    pub fn is_in_interceptor(&self, address: u64) -> bool {
        let Some(symbol) = self.symbols.find_as_clang(address) else {
            return false;
        };
        INTERCEPTOR_PREFIXES
            .iter()
            .any(|prefix| symbol.name.starts_with(prefix))
    }

    /// gcc's runtimes drop a source line that has no function, and use symbols as a last resort.
    fn finish_as_gcc(&self, address: u64, frames: &mut Vec<Frame>) {
        frames.retain(|frame| !frame.function.is_empty());
        for frame in frames.iter_mut() {
            frame.column = 0;
        }
        if !frames.is_empty() {
            return;
        }
        if let Some(function) = self.symbols.find_as_gcc(address) {
            frames.push(Frame {
                function,
                ..Frame::default()
            });
        }
    }

    /// llvm-symbolizer prefers the symbol's name for the outermost function.
    fn finish_as_clang(&self, address: u64, frames: &mut Vec<Frame>) {
        if let Some(symbol) = self.symbols.find_as_clang(address) {
            let mut outermost = frames.pop().unwrap_or_default();
            outermost.function = symbol.name;
            if outermost.file.is_empty() {
                outermost.file = symbol.file;
            }
            frames.push(outermost);
        }
        for frame in frames {
            for prefix in INTERCEPTOR_PREFIXES {
                if let Some(function) = frame.function.strip_prefix(prefix) {
                    frame.function = function.to_owned();
                }
            }
        }
    }
}
