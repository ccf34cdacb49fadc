//! The code that a process has mapped, and its unwind tables.

use std::collections::HashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use framehop::ExplicitModuleSectionInfo;
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSegment, ReadCache, ReadRef};

use super::memory::Memory;
use crate::sys::sync::lock;

const VDSO: &str = "[vdso]";
/// What the loader and the sanitizers call it.
const VDSO_NAME: &str = "linux-vdso.so.1";
const PAGE_MASK: u64 = 0xfff;

pub type Bytes = Arc<[u8]>;

/// A range of addresses that can be executed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub range: Range<u64>,
    pub file_offset: u64,
    /// It is empty for code that was generated at run time.
    pub path: String,
}

impl Mapping {
    pub fn all_of(tid: u32) -> Vec<Self> {
        let maps = fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
        let lines = String::from_utf8_lossy(&maps);
        lines.lines().filter_map(Self::parse).collect()
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        if !fields.next()?.contains('x') {
            return None;
        }
        let number = |text| u64::from_str_radix(text, 16).ok();
        Some(Self {
            range: number(start)?..number(end)?,
            file_offset: number(fields.next()?)?,
            path: fields.nth(2).unwrap_or_default().trim_start().into(),
        })
    }

    pub fn module(&self) -> &str {
        if self.path == VDSO {
            VDSO_NAME
        } else {
            &self.path
        }
    }
}

/// What it takes to unwind through one module.
pub struct Tables {
    pub sections: ExplicitModuleSectionInfo<Bytes>,
    /// The part of the file that each executable segment has, and that segment's address.
    segments: Vec<(Range<u64>, u64)>,
}

impl Tables {
    fn parse<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        let file = object::File::parse(data).ok()?;
        let range = |name| {
            let section = file.section_by_name(name)?;
            Some(section.address()..section.address().checked_add(section.size())?)
        };
        let bytes = |name| {
            let content = file.section_by_name(name)?.uncompressed_data().ok()?;
            Some(Bytes::from(content.as_ref()))
        };
        let mut segments = Vec::new();
        for segment in file.segments() {
            if segment.permissions().executable() {
                let (start, size) = segment.file_range();
                segments.push((start..start.saturating_add(size), segment.address()));
            }
        }
        let sections = ExplicitModuleSectionInfo {
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame: bytes(".eh_frame"),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr: bytes(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        Some(Self { sections, segments })
    }

    /// What the loader has added to the addresses in the file.
    pub fn load_address(&self, mapping: &Mapping) -> Option<u64> {
        let (part, address) = self
            .segments
            .iter()
            .find(|(part, _)| (part.start & !PAGE_MASK..part.end).contains(&mapping.file_offset))?;
        let start_of_file = mapping.range.start.wrapping_sub(mapping.file_offset);
        Some(
            start_of_file
                .wrapping_add(part.start)
                .wrapping_sub(*address),
        )
    }

    /// The offset at which the function around `offset` begins.
    pub fn start_of_function(&self, offset: u64) -> Option<u64> {
        let sections = &self.sections;
        let mut bases =
            BaseAddresses::default().set_eh_frame(sections.eh_frame_svma.clone()?.start);
        let frames = EhFrame::new(sections.eh_frame.as_ref()?, LittleEndian);
        let entry = match (&sections.eh_frame_hdr, &sections.eh_frame_hdr_svma) {
            (Some(index), Some(range)) => {
                bases = bases.set_eh_frame_hdr(range.start);
                let index = EhFrameHdr::new(index, LittleEndian).parse(&bases, 8).ok()?;
                let table = index.table()?;
                table.fde_for_address(&frames, &bases, offset, EhFrame::cie_from_offset)
            }
            _ => frames.fde_for_address(&bases, offset, EhFrame::cie_from_offset),
        };
        Some(entry.ok()?.initial_address())
    }
}

/// The tables that have been read, which the processes of a test share.
#[derive(Default)]
pub struct TableCache(Mutex<HashMap<String, Arc<Tables>>>);

impl TableCache {
    pub fn get(&self, mapping: &Mapping, tid: u32, memory: &Memory) -> Option<Arc<Tables>> {
        if let Some(known) = lock(&self.0).get(&mapping.path) {
            return Some(Arc::clone(known));
        }
        let Range { start, end } = mapping.range;
        let tables = Arc::new(if mapping.path == VDSO {
            Tables::parse(memory.bytes(start, (end - start) as usize)?.as_slice())?
        } else {
            // The link also leads to a file that has been deleted, but only root may follow it.
            let link = format!("/proc/{tid}/map_files/{start:x}-{end:x}");
            let path = [&mapping.path, &link]
                .into_iter()
                .find(|path| fs::metadata(path).is_ok_and(|file| file.is_file()))?;
            Tables::parse(&ReadCache::new(File::open(path).ok()?))?
        });
        lock(&self.0).insert(mapping.path.clone(), Arc::clone(&tables));
        Some(tables)
    }
}
