//! Looks up the names of call sites, once per run and module.
//!
//! Rules and fingerprints rest on the names that the runtimes print, so this module copies the
//! quirks of their symbolizers on purpose. docs/leak-checks.md lists them.

mod demangle;
mod dwarf;
mod module;
mod sections;
mod symbols;
mod tables;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::binary::FileIdentity;
use crate::finding::Frame;
use crate::sys::sync::lock;
use module::Module;

/// How many modules keep their tables in memory. A run may have thousands of programs.
const MAX_LOADED_MODULES: usize = 64;
/// How large the sections of those modules may be together, unless one alone is larger.
const MAX_LOADED_BYTES: usize = 2 << 30;

/// Whose runtime printed a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spelling {
    /// gcc's runtimes have libbacktrace built in.
    Gcc,
    /// clang's runtimes ask llvm-symbolizer.
    Clang,
}

/// What one address in a stack stands for.
#[derive(Debug, PartialEq, Eq)]
pub struct CallSite {
    /// There is at least one frame, and the innermost inlined function comes first.
    pub frames: Vec<Frame>,
    /// True if it lies in a runtime's replacement for a function of libc, which clang's spelling hides.
    pub is_in_interceptor: bool,
}

impl CallSite {
    fn new(module: &str, offset: u64, mut frames: Vec<Frame>) -> Self {
        if frames.is_empty() {
            frames.push(Frame::default());
        }
        for frame in &mut frames {
            frame.module = module.to_owned();
            frame.offset = offset;
        }
        Self {
            frames,
            is_in_interceptor: false,
        }
    }
}

/// The names of a run, which all of its tests share.
#[derive(Default)]
pub struct Names {
    /// The path is part of the key because frames repeat it, and debug files are found by it.
    modules: Mutex<HashMap<(String, FileIdentity), Arc<Module>>>,
    /// The modules whose tables are in memory, with the most recently used at the back.
    loaded: Mutex<VecDeque<Arc<Module>>>,
}

impl Names {
    /// Returns a call site for each of `offsets`, which are as the runtime prints them. What cannot
    /// be read has no names.
    pub fn look_up(&self, module: &str, offsets: &[u64], spelling: Spelling) -> Vec<Arc<CallSite>> {
        let Some(known) = self.module(module) else {
            let nameless = |&offset| Arc::new(CallSite::new(module, offset, Vec::new()));
            return offsets.iter().map(nameless).collect();
        };
        let sites = known.look_up(offsets, spelling);
        self.note_use(known);
        sites
    }

    /// Says for each of `offsets` whether its function is known to keep a frame pointer. This reads
    /// no debug info.
    pub fn keeps_frame_pointer(&self, module: &str, offsets: &[u64]) -> Vec<bool> {
        let Some(known) = self.module(module) else {
            return vec![false; offsets.len()];
        };
        let answers = known.keeps_frame_pointer(offsets);
        self.note_use(known);
        answers
    }

    /// Returns the source file of `main`, as the runtime of the program's compiler shows it.
    pub fn source_of_main(&self, program: &str) -> Option<String> {
        let known = self.module(program)?;
        let source = known.source_of_main();
        self.note_use(known);
        source
    }

    /// Returns false only if no function's name and no source path in the module can hold all of
    /// these literal pieces of a pattern. The module's own path is not considered.
    pub fn may_name(&self, module: &str, pattern_pieces: &[&str]) -> bool {
        let Some(known) = self.module(module) else {
            // The file may be back when the test runs again.
            return true;
        };
        let may_name = known.holds_all(&words::stored_words(pattern_pieces));
        self.note_use(known);
        may_name
    }

    fn module(&self, path: &str) -> Option<Arc<Module>> {
        let identity = FileIdentity::of(Path::new(path))?;
        let mut modules = lock(&self.modules);
        let entry = modules.entry((path.to_owned(), identity));
        Some(Arc::clone(
            entry.or_insert_with(|| Arc::new(Module::new(path))),
        ))
    }

    /// Frees the tables of the modules that have been idle longest. Their answers are kept.
    fn note_use(&self, module: Arc<Module>) {
        if module.loaded_bytes() == 0 {
            return;
        }
        let mut loaded = lock(&self.loaded);
        loaded.retain(|other| !Arc::ptr_eq(other, &module));
        loaded.push_back(module);
        let mut idle = Vec::new();
        while is_too_much(&loaded) {
            idle.extend(loaded.pop_front());
        }
        drop(loaded);
        for module in idle {
            module.unload();
        }
    }
}

fn is_too_much(loaded: &VecDeque<Arc<Module>>) -> bool {
    let bytes: usize = loaded.iter().map(|module| module.loaded_bytes()).sum();
    loaded.len() > MAX_LOADED_MODULES || (loaded.len() > 1 && bytes > MAX_LOADED_BYTES)
}
