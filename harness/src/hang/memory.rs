//! Reads the memory of another process.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const PAGE_BYTES: u64 = 4096;
const MAX_CACHED_PAGES: usize = 1024;

/// The memory of a process. It can be read while someone else traces that process.
pub struct Memory {
    file: File,
    pages: RefCell<HashMap<u64, Option<Vec<u8>>>>,
}

impl Memory {
    /// `tid` is any living thread, since the main one may have ended. This takes the right to trace.
    pub fn of(tid: u32) -> io::Result<Self> {
        Ok(Self {
            file: File::open(format!("/proc/{tid}/mem"))?,
            pages: RefCell::default(),
        })
    }

    pub fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    /// Reads eight bytes that lie in one page, as those of a stack do.
    pub fn word(&self, address: u64) -> Option<u64> {
        let offset = address % PAGE_BYTES;
        let mut pages = self.pages.borrow_mut();
        if pages.len() > MAX_CACHED_PAGES {
            pages.clear();
        }
        let page = pages
            .entry(address - offset)
            .or_insert_with(|| self.bytes(address - offset, PAGE_BYTES as usize));
        let bytes = page.as_ref()?[offset as usize..].first_chunk()?;
        Some(u64::from_le_bytes(*bytes))
    }
}
