//! Remembers the answers about one version of one file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::tables::Tables;
use super::{CallSite, Spelling};
use crate::binary::UnwindTables;
use crate::sys::sync::lock;

pub struct Module {
    path: String,
    /// They are read when the first answer is missing, and may be freed at any time.
    tables: Mutex<Option<Tables>>,
    loaded_bytes: AtomicUsize,
    /// These come and go in the same way, but apart, since they are much quicker to read.
    unwind_tables: Mutex<Option<UnwindTables>>,
    unwind_bytes: AtomicUsize,
    sites: Mutex<HashMap<(Spelling, u64), Arc<CallSite>>>,
    frame_pointers: Mutex<HashMap<u64, bool>>,
    held_words: Mutex<HashMap<String, bool>>,
    source_of_main: OnceLock<Option<String>>,
}

impl Module {
    pub fn new(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            tables: Mutex::default(),
            loaded_bytes: AtomicUsize::default(),
            unwind_tables: Mutex::default(),
            unwind_bytes: AtomicUsize::default(),
            sites: Mutex::default(),
            frame_pointers: Mutex::default(),
            held_words: Mutex::default(),
            source_of_main: OnceLock::new(),
        }
    }

    pub fn look_up(&self, offsets: &[u64], spelling: Spelling) -> Vec<Arc<CallSite>> {
        let mut known = lock(&self.sites);
        let mut sites = Vec::with_capacity(offsets.len());
        for &offset in offsets {
            let site = known.entry((spelling, offset)).or_insert_with(|| {
                self.with_tables(|tables| {
                    let frames = tables.frames(offset, spelling);
                    Arc::new(CallSite {
                        is_in_interceptor: spelling == Spelling::Clang
                            && tables.is_in_interceptor(offset),
                        ..CallSite::new(&self.path, offset, frames)
                    })
                })
            });
            sites.push(Arc::clone(site));
        }
        sites
    }

    pub fn keeps_frame_pointer(&self, offsets: &[u64]) -> Vec<bool> {
        let mut known = lock(&self.frame_pointers);
        let mut answers = Vec::with_capacity(offsets.len());
        for &offset in offsets {
            let entry = known.entry(offset);
            answers.push(*entry.or_insert_with(|| self.look_for_frame_pointer(offset)));
        }
        answers
    }

    fn look_for_frame_pointer(&self, offset: u64) -> bool {
        let mut slot = lock(&self.unwind_tables);
        let read = || UnwindTables::read(Path::new(&self.path)).unwrap_or_default();
        let tables = slot.get_or_insert_with(read);
        self.unwind_bytes.store(tables.bytes(), Ordering::Relaxed);
        tables.has_frame_pointer(offset)
    }

    pub fn source_of_main(&self) -> Option<String> {
        let read = || self.with_tables(Tables::source_of_main);
        self.source_of_main.get_or_init(read).clone()
    }

    /// Returns whether each of the words may be part of some name in the module.
    pub fn holds_all(&self, words: &[&str]) -> bool {
        let mut known = lock(&self.held_words);
        for &word in words {
            let entry = known.entry(word.to_owned());
            if !*entry.or_insert_with(|| self.with_tables(|tables| tables.may_hold(word))) {
                return false;
            }
        }
        true
    }

    /// Returns the size of the tables in memory, without waiting for a thread that uses them.
    pub fn loaded_bytes(&self) -> usize {
        self.loaded_bytes.load(Ordering::Relaxed) + self.unwind_bytes.load(Ordering::Relaxed)
    }

    /// Frees the tables, unless a thread is using them. That thread will report its use afterwards.
    pub fn unload(&self) {
        if let Ok(mut tables) = self.tables.try_lock() {
            *tables = None;
            self.loaded_bytes.store(0, Ordering::Relaxed);
        }
        if let Ok(mut tables) = self.unwind_tables.try_lock() {
            *tables = None;
            self.unwind_bytes.store(0, Ordering::Relaxed);
        }
    }

    fn with_tables<T>(&self, ask: impl FnOnce(&Tables) -> T) -> T {
        let mut slot = lock(&self.tables);
        let tables = slot.get_or_insert_with(|| Tables::read(Path::new(&self.path)));
        self.loaded_bytes.store(tables.bytes(), Ordering::Relaxed);
        ask(tables)
    }
}
