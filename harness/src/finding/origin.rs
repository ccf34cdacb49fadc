//! What tells two bugs with one fingerprint apart.
//!
//! A fingerprint holds only the names of three functions, and nearly every tool has a `tool_init`.
//! An origin adds the library, the source file, the call site of code that has no name, and the
//! object that the report names. It leaves out what a rebuild changes: lines, versions of
//! libraries, and the place of the source tree.

use std::collections::BTreeSet;
use std::path::Path;

use super::block::is_race;
use super::fingerprint::TELLING_FRAMES;
use super::frame::{above_host, unversioned_name};
use super::{Frame, Owner, Reporter, Stack, leading_frame, qualified_name};
use crate::text::base_name;

/// Where a bug lies. Equal origins are one bug; [`Origin::is_same_bug`] allows for a rebuild too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The telling frames of the report's stack, or of both stacks of a data race.
    stacks: Vec<Vec<Site>>,
    /// The variables or the type that the report blames.
    objects: BTreeSet<String>,
    /// Where the heap block that the report blames was allocated.
    allocation: Option<Site>,
}

/// One telling frame. What the report does not say is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Site {
    function: String,
    module: Module,
    file: String,
    /// The last part of the source file's folder.
    folder: String,
    /// Set only where nothing else says which function this is.
    offset: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Module {
    /// Also an executable whose source file is known, since many programs may link that file.
    Unnamed,
    Library(String),
    Executable(String),
}

impl Origin {
    pub(super) fn new(
        reporter: Reporter,
        kind: &str,
        details: &[String],
        stacks: &[Stack],
    ) -> Self {
        let accesses = if is_race(reporter, kind) { 2 } else { 1 };
        let mut sites: Vec<Vec<Site>> = Vec::new();
        for stack in stacks.iter().take(accesses) {
            sites.push(telling_sites(&stack.frames));
        }
        sites.sort();
        let allocation = stacks
            .iter()
            .skip(accesses)
            .find(|stack| stack.title.contains("allocated by"));
        let allocator = allocation.and_then(|stack| leading_frame(&stack.frames));
        Self {
            stacks: sites,
            objects: objects_named_in(details),
            allocation: allocator.map(|frame| Site::new(frame, frame.function.is_empty())),
        }
    }

    /// True if nothing that both origins know differs. A source file may have moved to another
    /// folder only if `folders_may_differ`.
    pub fn is_same_bug(&self, other: &Self, folders_may_differ: bool) -> bool {
        let same_site =
            |(ours, theirs): (&Site, &Site)| ours.agrees_with(theirs, folders_may_differ);
        let same_stack =
            |(ours, theirs): (&Vec<Site>, &Vec<Site>)| ours.iter().zip(theirs).all(same_site);
        let same_stacks = self.stacks.iter().zip(&other.stacks).all(same_stack)
            || self.stacks.iter().rev().zip(&other.stacks).all(same_stack);
        let same_objects =
            self.objects.is_empty() || other.objects.is_empty() || self.objects == other.objects;
        same_stacks && same_objects && self.allocation.iter().zip(&other.allocation).all(same_site)
    }

    /// True if it rests on a bare offset, which any rebuild of that module changes.
    pub fn has_nameless_code(&self) -> bool {
        self.stacks
            .iter()
            .flatten()
            .any(|site| site.offset.is_some())
    }
}

impl Site {
    fn new(frame: &Frame, needs_offset: bool) -> Self {
        let module_name = unversioned_name(&frame.module).to_owned();
        let module = if module_name.ends_with(".so") {
            Module::Library(module_name)
        } else if frame.file.is_empty() && !module_name.is_empty() {
            Module::Executable(module_name)
        } else {
            Module::Unnamed
        };
        let folder = Path::new(&frame.file)
            .parent()
            .and_then(Path::file_name)
            .unwrap_or_default();
        Self {
            function: qualified_name(&frame.function).into_owned(),
            module,
            file: base_name(&frame.file).into(),
            folder: folder.to_string_lossy().into_owned(),
            offset: (needs_offset && frame.line == 0).then_some(frame.offset),
        }
    }

    fn agrees_with(&self, other: &Self, folders_may_differ: bool) -> bool {
        let agree =
            |ours: &str, theirs: &str| ours.is_empty() || theirs.is_empty() || ours == theirs;
        let same_module = self.module == other.module
            || self.module == Module::Unnamed
            || other.module == Module::Unnamed;
        self.function == other.function
            && self.offset == other.offset
            && same_module
            && agree(&self.file, &other.file)
            && (folders_may_differ || agree(&self.folder, &other.folder))
    }
}

/// The program's first frames, and the first in the user's own code if that lies beyond them.
///
/// A call from `main` is left out unless it is the user's only frame, because calling a faulty
/// function from a second program makes no second bug.
pub(super) fn telling_frames(stack: &[Frame]) -> Vec<&Frame> {
    let frames = above_host(stack);
    let leader = leading_frame(frames);
    let mut telling = Vec::new();
    let own_frames = frames
        .iter()
        .filter(|frame| frame.owner() == Owner::Program);
    for (index, frame) in own_frames.enumerate() {
        let is_leader = leader.is_some_and(|leader| std::ptr::eq(leader, frame));
        if is_leader || (index < TELLING_FRAMES && frame.function != "main") {
            telling.push(frame);
        }
    }
    telling
}

fn telling_sites(frames: &[Frame]) -> Vec<Site> {
    let telling = telling_frames(frames);
    let mut sites = Vec::new();
    for (index, frame) in telling.iter().enumerate() {
        // Once a source line has placed the bug, an upgrade of the library that called that code
        // must not make it another bug.
        let is_placed = telling[..index]
            .iter()
            .any(|callee| callee.line > 0 && callee.module != frame.module);
        sites.push(Site::new(frame, frame.function.is_empty() && !is_placed));
    }
    sites
}

/// The names that a report's details blame, without the neighbours that it lists beside them.
pub(super) fn objects_named_in(details: &[String]) -> BTreeSet<String> {
    let mut objects = BTreeSet::new();
    let mut nearest_global: Option<(u64, &str)> = None;
    for line in details {
        let Some(name) = line.split('\'').nth(1) else {
            continue;
        };
        if let Some(distance) = distance_to_global(line) {
            if nearest_global.is_none_or(|(nearest, _)| distance < nearest) {
                nearest_global = Some((distance, name));
            }
        } else if BLAMING_PHRASES.iter().any(|phrase| line.contains(phrase)) {
            objects.insert(name.to_owned());
        }
    }
    if let Some((_, name)) = nearest_global {
        objects.insert(name.to_owned());
    }
    objects
}

/// What ASan writes behind the local variable that an access has missed.
pub const BLAMED_VARIABLE_MARK: &str = "<== Memory access";
/// How the runtimes blame a local variable, a raced global, a dynamic type and a doubled global.
const BLAMING_PHRASES: &[&str] = &[
    BLAMED_VARIABLE_MARK,
    "Location is global '",
    "object is of type '",
    "] size=",
];

/// The 4 of ASan's "0x10 is located 4 bytes after global variable 'table'".
fn distance_to_global(line: &str) -> Option<u64> {
    let (position, _) = line.split_once(" global variable '")?;
    let (_, amount) = position.split_once(" is located ")?;
    if amount.contains("inside") {
        return Some(0);
    }
    amount.split(' ').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Frames are written `function file module offset`, with `-` for what is not known.
    fn stack(title: &str, frames: &str) -> Stack {
        let mut stack = Stack {
            title: title.into(),
            frames: Vec::new(),
        };
        for frame in frames.split(", ") {
            let words: Vec<&str> = frame
                .split(' ')
                .map(|word| word.trim_matches('-'))
                .collect();
            stack.frames.push(Frame {
                function: words[0].into(),
                file: words[1].into(),
                line: u32::from(!words[1].is_empty()),
                column: 0,
                module: words[2].into(),
                offset: words[3].parse().unwrap(),
            });
        }
        stack
    }

    fn leak(frames: &str) -> Origin {
        Origin::new(Reporter::Lsan, "direct-leak", &[], &[stack("", frames)])
    }

    #[rstest]
    #[case::rebuilt_elsewhere("f /1/a.c /1/liba.so.1 5", "f /2/a.c /2/liba.so.2 9")]
    #[case::saved_log_without_module("f /1/a.c /1/liba.so 5", "f /1/a.c - 0")]
    #[case::named_without_lines("f - /liba.so 5", "f - /liba.so 9")]
    #[case::called_from_another_main(
        "f /a.c /liba.so 1, main /x.c /x 1",
        "f /a.c /liba.so 1, main /y.c /y 2"
    )]
    #[case::upgraded_caller(
        "f /a.c /liba.so 1, - - /libsdk.so 1",
        "f /a.c /liba.so 1, - - /libsdk.so 2"
    )]
    fn what_a_rebuild_changes_makes_no_other_bug(#[case] old: &str, #[case] new: &str) {
        assert!(leak(old).is_same_bug(&leak(new), true));
    }

    #[rstest]
    #[case::library("f /a.c /liba.so 1", "f /a.c /libb.so 1")]
    #[case::source_file("f /a.c /app 1", "f /b.c /app 1")]
    #[case::program_without_source("f - /one 1", "f - /two 1")]
    #[case::nameless_call_site("- - /app 1", "- - /app 2")]
    #[case::nameless_caller(
        "xmalloc - /liba.so 1, - - /liba.so 7",
        "xmalloc - /liba.so 1, - - /liba.so 8"
    )]
    #[case::library_of_the_caller(
        "f /u.c /libu.so 1, g /t.c /liba.so 1",
        "f /u.c /libu.so 1, g /t.c /libb.so 1"
    )]
    #[case::main_as_the_only_own_code(
        "f - /libv.so 1, main /x.c /x 1",
        "f - /libv.so 1, main /y.c /y 1"
    )]
    #[case::own_code_below_a_deep_library(
        "a - /libv.so 1, b - /libv.so 1, c - /libv.so 1, f /x.c /x 1",
        "a - /libv.so 1, b - /libv.so 1, c - /libv.so 1, g /x.c /x 1"
    )]
    fn whatever_tells_bugs_apart_counts(#[case] old: &str, #[case] new: &str) {
        assert!(leak(old).is_same_bug(&leak(old), true));
        assert!(!leak(old).is_same_bug(&leak(new), true));
    }

    #[test]
    fn the_blamed_heap_block_counts() {
        let overflow = |allocator| {
            let stacks = [
                stack("", "fill /a.c /app 1"),
                stack("allocated by thread T0 here:", allocator),
            ];
            Origin::new(Reporter::Asan, "heap-buffer-overflow", &[], &stacks)
        };
        assert!(
            !overflow("make_row /a.c /app 1").is_same_bug(&overflow("make_name /a.c /app 1"), true)
        );
    }

    #[rstest]
    #[case(
        "0x1 is located 60 bytes to the left of global variable 'next' defined in 'a.c:2'
         0x1 is located 0 bytes to the right of global variable 'table' defined in 'a.c:1'",
        "table"
    )]
    #[case(
        "[32, 40) 'other' (line 3)
         [64, 72) 'row' (line 4) <== Memory access at offset 72 overflows this variable",
        "row"
    )]
    #[case("Location is global 'counter' of size 4 at 0x1 (app+0x1)", "counter")]
    #[case("[1] size=4 'doubled' a.c:1", "doubled")]
    fn a_report_blames_one_of_the_objects_that_it_lists(
        #[case] details: &str,
        #[case] blamed: &str,
    ) {
        let details: Vec<String> = details.lines().map(String::from).collect();
        assert_eq!(Vec::from_iter(objects_named_in(&details)), [blamed]);
    }
}
