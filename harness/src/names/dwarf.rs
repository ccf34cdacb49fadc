//! Finds the functions and source lines at an address in a module's debug info.

use std::cell::OnceCell;
use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, LittleEndian, Reader as _, SectionId, UnitRef};

use super::Spelling;
use super::sections::{Bytes, Sections};
use crate::binary;
use crate::finding::Frame;

type Reader = gimli::EndianReader<LittleEndian, Bytes>;

/// The sections in which a name or a path can be.
const TEXT_SECTIONS: &[SectionId] = &[
    SectionId::DebugStr,
    SectionId::DebugLineStr,
    SectionId::DebugLine,
    SectionId::DebugInfo,
];
/// The other sections that a look-up needs. The rest describe variables and macros.
const INDEX_SECTIONS: &[SectionId] = &[
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugCuIndex,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStrOffsets,
];

pub struct DebugSections {
    dwarf: Arc<Dwarf<Reader>>,
    texts: Vec<Bytes>,
    /// Where the module's `.dwo` files are if they were packed into one.
    package_path: PathBuf,
    package: OnceCell<Option<DwarfPackage<Reader>>>,
    context: OnceCell<Option<Context<Reader>>>,
}

impl DebugSections {
    /// Reads the debug info of `module` from `sections`, which are those of the file `debug_file`.
    pub fn read(module: &Path, debug_file: &Path, sections: &Sections) -> Self {
        let mut texts = Vec::new();
        let mut dwarf = load(sections, &mut texts);
        if sections.has(".gnu_debugaltlink")
            && let Some(path) = binary::supplementary_debug_file(debug_file)
            && let Some(shared) = Sections::open(&path)
        {
            dwarf.set_sup(load(&shared, &mut texts));
        }
        Self {
            dwarf: Arc::new(dwarf),
            texts,
            package_path: module.with_added_extension("dwp"),
            package: OnceCell::new(),
            context: OnceCell::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.texts.iter().map(|text| text.len()).sum()
    }

    /// Split debug info may hold any word, in files that are not searched.
    pub fn may_hold(&self, word: &str) -> bool {
        let holds = |word| self.texts.iter().any(|text| text.holds(word));
        holds(word) || holds(".dwo\0")
    }

    /// Returns the frames at `address`, innermost first and with mangled names.
    pub fn frames(&self, address: u64, spelling: Spelling) -> Option<Vec<Frame>> {
        // addr2line computes the end of the address's range.
        address.checked_add(1)?;
        let parse = || Context::from_arc_dwarf(Arc::clone(&self.dwarf)).ok();
        let context = self.context.get_or_init(parse).as_ref()?;
        let mut found = self.complete(context.find_frames(address)).ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            frames.push(convert(&frame));
        }
        if spelling == Spelling::Gcc {
            let unit = self.complete(context.find_dwarf_and_unit(address))?;
            // libbacktrace does not read split debug info.
            if unit.dwo_id.is_some() {
                return None;
            }
            for frame in &mut frames {
                if let Some(relative) = relative_path(unit, &frame.file) {
                    frame.file = relative.to_owned();
                }
            }
        }
        Some(frames)
    }

    /// Gives a look-up the split debug info that it asks for.
    fn complete<L: LookupContinuation<Buf = Reader>>(
        &self,
        mut step: LookupResult<L>,
    ) -> L::Output {
        loop {
            match step {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    let split = self.packed_unit(&load).or_else(|| unit_in_own_file(&load));
                    step = continuation.resume(split.map(Arc::new));
                }
            }
        }
    }

    fn packed_unit(&self, wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf<Reader>> {
        let package = self.package.get_or_init(|| {
            let sections = Sections::open(&self.package_path)?;
            let read = |id| Ok::<_, gimli::Error>(split_section(&sections, id));
            DwarfPackage::load(read, Reader::new(Bytes::default(), LittleEndian)).ok()
        });
        let unit = package.as_ref()?.find_cu(wanted.dwo_id, &wanted.parent);
        unit.ok()?
    }
}

/// Reads the sections that a look-up needs, and adds those with text to `texts`.
fn load(sections: &Sections, texts: &mut Vec<Bytes>) -> Dwarf<Reader> {
    let Ok(dwarf) = Dwarf::load(|id| {
        let mut bytes = Bytes::default();
        if TEXT_SECTIONS.contains(&id) {
            bytes = sections.read(id.name());
            texts.push(bytes.clone());
        } else if INDEX_SECTIONS.contains(&id) {
            bytes = sections.read(id.name());
        }
        Ok::<_, Infallible>(Reader::new(bytes, LittleEndian))
    });
    dwarf
}

fn split_section(sections: &Sections, id: SectionId) -> Reader {
    let bytes = id.dwo_name().map(|name| sections.read(name));
    Reader::new(bytes.unwrap_or_default(), LittleEndian)
}

fn unit_in_own_file(wanted: &SplitDwarfLoad<Reader>) -> Option<Dwarf<Reader>> {
    let mut path = PathBuf::new();
    if let Some(folder) = &wanted.comp_dir {
        path.push(OsStr::from_bytes(folder));
    }
    path.push(OsStr::from_bytes(wanted.path.as_ref()?));
    let sections = Sections::open(&path)?;
    let Ok(mut dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(split_section(&sections, id)));
    dwarf.make_dwo(&wanted.parent);
    // The file may be left from another build.
    let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
    (unit.dwo_id == Some(wanted.dwo_id)).then_some(dwarf)
}

fn convert(found: &addr2line::Frame<'_, Reader>) -> Frame {
    let mut frame = Frame::default();
    if let Some(function) = &found.function {
        frame.function = function.raw_name().unwrap_or_default().into_owned();
    }
    if let Some(location) = &found.location {
        frame.file = location.file.unwrap_or_default().to_owned();
        frame.line = location.line.unwrap_or(0);
        frame.column = location.column.unwrap_or(0);
    }
    frame
}

/// Returns `path` without the compiler's working directory, if the unit lists it under a relative
/// folder. libbacktrace leaves such a path relative.
fn relative_path<'a>(unit: UnitRef<'_, Reader>, path: &'a str) -> Option<&'a str> {
    let working_directory = unit.comp_dir.as_ref()?.to_string_lossy().ok()?;
    let relative = path
        .strip_prefix(working_directory.trim_end_matches('/'))?
        .strip_prefix('/')?;
    let header = unit.line_program.as_ref()?.header();
    for file in header.file_names() {
        let name = unit.attr_string(file.path_name()).ok()?;
        let Some(before_name) = relative.as_bytes().strip_suffix(name.bytes()) else {
            continue;
        };
        if file.directory_index() != 0 {
            let folder = unit.attr_string(file.directory(header)?).ok()?;
            if before_name.strip_suffix(b"/") == Some(folder.bytes()) {
                return Some(relative);
            }
        }
    }
    None
}
