//! Reads the lists of live GPU handles that the shim writes. docs/handles.md has their format.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{Evidence, Launched, Lineage, ProcessModules};
use crate::finding::{Block, Frame, HANDLE_LEAK, Reporter, SHIM_FILE_NAME, Sighting, Stack};
use crate::leaks::{LeakOwner, Referee};
use crate::protocol::HANDLE_LIST_PREFIX;
use crate::text::base_name;

/// The names of these libraries start so, and the shim wraps their functions.
const RUNTIMES: [&str; 4] = [
    "libamdhip64",
    "libhsa-runtime64",
    "libamd_comgr",
    "libhiprtc",
];

/// What became of the handles of a test's processes.
#[derive(Debug, Default)]
pub struct HandleEvidence {
    /// The acquires and releases that were tracked.
    pub calls: u64,
    pub gaps: Vec<HandleGap>,
}

/// A process whose handles are not all known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HandleGap {
    pub pid: u32,
    pub program: String,
    pub reason: GapReason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GapReason {
    /// The shim was not in it.
    NotTracked,
    /// It made tracked calls, and ended without listing what was left.
    NotListed,
    /// The shim could not keep track of some call.
    Partial,
    /// This library's calls go straight to the runtimes, since it was loaded with `RTLD_DEEPBIND`.
    Bypassed { library: String },
}

/// The live handles of one process at one time.
#[derive(Debug, Default)]
pub struct HandleList {
    pub program: String,
    pub calls: u64,
    /// True if the list was written to its end, and understood.
    pub is_finished: bool,
    /// True if it is finished, and no call escaped the shim.
    pub is_whole: bool,
    /// True if harness stopped the process, which therefore had no chance to clean up.
    pub is_in_use: bool,
    /// One for each function and stack that acquired handles. A stack starts at the caller.
    pub blocks: Vec<Block>,
}

/// The handles that one call site holds. The shim may list a stack several times.
struct Held {
    message: String,
    frames: Vec<Frame>,
    handles: u64,
    bytes: u64,
}

#[derive(Default)]
struct Reader {
    list: HandleList,
    latest: Option<Held>,
    totals: IndexMap<(String, Vec<Frame>), (u64, u64)>,
}

impl Reader {
    /// Returns `None` for a record that is not understood.
    fn add(&mut self, record: &str) -> Option<()> {
        let (word, rest) = record.split_once('\t')?;
        if word == "frame" {
            let (offset, module) = rest.split_once('\t')?;
            self.latest.as_mut()?.frames.push(Frame {
                module: module.into(),
                offset: offset.parse().ok()?,
                ..Frame::default()
            });
            return Some(());
        }
        self.close_latest();
        match (word, Vec::from_iter(rest.split('\t')).as_slice()) {
            ("program", _) => self.list.program = rest.into(),
            ("held", [handles, bytes, function, what]) => {
                self.latest = Some(Held {
                    message: format!("{what} from {function}"),
                    frames: Vec::new(),
                    handles: handles.parse().ok()?,
                    bytes: bytes.parse().ok()?,
                });
            }
            ("end", [calls, extent, state @ ("left" | "in-use")]) => {
                self.list.calls = calls.parse().ok()?;
                self.list.is_finished = true;
                self.list.is_whole = *extent == "whole";
                self.list.is_in_use = *state == "in-use";
            }
            _ => return None,
        }
        Some(())
    }

    fn close_latest(&mut self) {
        if let Some(held) = self.latest.take() {
            let (handles, bytes) = self.totals.entry((held.message, held.frames)).or_default();
            *handles = handles.saturating_add(held.handles);
            *bytes = bytes.saturating_add(held.bytes);
        }
    }
}

fn parse(input: impl BufRead, pid: u32) -> io::Result<HandleList> {
    let mut reader = Reader::default();
    for record in input.split(0) {
        if reader.add(&String::from_utf8_lossy(&record?)).is_none() {
            break;
        }
    }
    // The shim's order follows the handles' addresses, which differ from run to run.
    reader.totals.sort_by_cached_key(|(message, frames), _| {
        let offsets = Vec::from_iter(frames.iter().map(|frame| frame.offset));
        (offsets, message.clone())
    });
    let mut list = reader.list;
    for ((message, frames), (objects, bytes)) in reader.totals {
        let stack = Stack {
            title: "acquired at:".into(),
            frames,
        };
        list.blocks.push(Block {
            pid: Some(pid),
            stacks: vec![stack],
            objects,
            bytes,
            ..Block::new(Reporter::Handles, HANDLE_LEAK, message)
        });
    }
    Ok(list)
}

/// Reads a list that the process `pid` wrote, and names its frames.
pub fn read_list(path: &Path, pid: u32, modules: &ProcessModules<'_>) -> io::Result<HandleList> {
    let mut list = parse(BufReader::new(File::open(path)?), pid)?;
    modules.fill_in_names(&mut Vec::from_iter(&mut list.blocks));
    Ok(list)
}

/// Notes the images that lacked the shim. The others lose it from their modules, since it is no
/// part of the test.
pub fn note_shims(launched: &Launched<'_>, evidence: &mut Evidence) {
    if !launched.tracks_handles {
        return;
    }
    for image in &mut evidence.images {
        let count = image.modules.len();
        image
            .modules
            .retain(|path| base_name(path) != SHIM_FILE_NAME);
        if image.modules.len() == count && image.reached_main && image.lineage == Lineage::Started {
            evidence.handles.gaps.push(HandleGap {
                pid: image.pid,
                program: image.executable.clone(),
                reason: GapReason::NotTracked,
            });
        }
    }
}

/// Adds the handles that each process left behind, as leaks.
pub fn read(launched: &Launched<'_>, referee: &mut Referee<'_>, evidence: &mut Evidence) {
    if !launched.tracks_handles {
        return;
    }
    note_bypasses(evidence);
    let mut lists = Vec::new();
    let result = find_lists(launched.folder, &mut lists);
    evidence.note_if_unreadable(launched.folder, result);
    lists.sort();
    for (pid, path) in lists {
        let modules = ProcessModules::new(launched, Some(pid));
        match read_list(&path, pid, &modules) {
            Ok(list) => add_list(list, pid, &modules, referee, evidence),
            Err(error) => evidence.note_if_unreadable(&path, Err(error)),
        }
    }
}

/// A list's name is the prefix, the pid and a time, with dots between them.
fn find_lists(folder: &Path, lists: &mut Vec<(u32, PathBuf)>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let [HANDLE_LIST_PREFIX, pid, _] = Vec::from_iter(name.split('.')).as_slice()
            && let Ok(pid) = pid.parse()
        {
            lists.push((pid, path));
        }
    }
    Ok(())
}

fn note_bypasses(evidence: &mut Evidence) {
    let is_runtime = |path: &String| {
        RUNTIMES
            .iter()
            .any(|name| base_name(path).starts_with(name))
    };
    for image in &evidence.images {
        if image.modules.iter().any(is_runtime)
            && let Some(library) = image.deep_bound.iter().find(|path| !is_runtime(path))
        {
            evidence.handles.gaps.push(HandleGap {
                pid: image.pid,
                program: image.executable.clone(),
                reason: GapReason::Bypassed {
                    library: base_name(library).into(),
                },
            });
        }
    }
}

fn add_list(
    list: HandleList,
    pid: u32,
    modules: &ProcessModules<'_>,
    referee: &mut Referee<'_>,
    evidence: &mut Evidence,
) {
    evidence.handles.calls = evidence.handles.calls.saturating_add(list.calls);
    // After an exec that failed, the process has outlived its list.
    let mut images = evidence.images.iter();
    let is_stale =
        images.any(|image| image.pid == pid && image.executable == list.program && !image.ended);
    if is_stale || !list.is_whole {
        let reason = if is_stale || !list.is_finished {
            GapReason::NotListed
        } else {
            GapReason::Partial
        };
        evidence.handles.gaps.push(HandleGap {
            pid,
            program: list.program.clone(),
            reason,
        });
    }
    // Where a release may have been missed, a handle that is still listed need be no leak.
    let mut gaps = evidence.handles.gaps.iter();
    if gaps.any(|gap| gap.pid == pid && gap.program == list.program) {
        return;
    }
    for block in list.blocks {
        // A target that harness stopped still needs its own handles, but its tools have detached.
        if list.is_in_use && !block.frames().iter().any(|frame| modules.is_tool(frame)) {
            continue;
        }
        match referee.owner_of_handle(block.frames(), modules) {
            LeakOwner::Rule(excusal) => evidence.excused.add(excusal, Sighting::of(block)),
            LeakOwner::Program | LeakOwner::Glibc => evidence.sightings.add(block),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = "program\t/a\tb\0\
        held\t2\t64\thipMalloc\tHIP memory\0frame\t16\t/a\tb\0frame\t9\t/libc.so.6\0\
        held\t1\t0\thipStreamCreate\tHIP stream\0frame\t32\t/a\tb\0\
        held\t1\t8\thipMalloc\tHIP memory\0frame\t16\t/a\tb\0frame\t9\t/libc.so.6\0\
        end\t7\twhole\tleft\0";

    #[test]
    fn the_handles_of_one_stack_are_added_up() {
        let list = parse(LIST.as_bytes(), 5).unwrap();
        assert_eq!((list.program.as_str(), list.calls), ("/a\tb", 7));
        assert!(list.is_whole && !list.is_in_use);
        let blocks = list.blocks.iter();
        let rows = blocks.map(|block| (block.message.as_str(), block.objects, block.bytes));
        assert_eq!(
            Vec::from_iter(rows),
            [
                ("HIP memory from hipMalloc", 3, 72),
                ("HIP stream from hipStreamCreate", 1, 0)
            ]
        );
        assert_eq!(list.blocks[0].frames()[0].place(), "/a\tb+0x10");
    }

    #[test]
    fn a_list_that_is_cut_or_not_understood_is_not_whole() {
        for length in 0..LIST.len() - 1 {
            assert!(!parse(&LIST.as_bytes()[..length], 5).unwrap().is_whole);
        }
        for (good, bad) in [("whole", "partial"), ("held\t1", "kept\t1"), ("64", "x")] {
            let changed = LIST.replace(good, bad);
            assert!(!parse(changed.as_bytes(), 5).unwrap().is_whole, "{bad}");
        }
    }
}
