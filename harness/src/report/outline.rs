//! Chooses which frames of a stack a person gets to see. Every rendering for people uses it.
//!
//! A callback's stack is mostly the standard library's plumbing, and what explains a finding lies
//! far apart: the frame that owns it, the library that called that, and `main`.

use std::ops::Range;

use crate::finding::{Frame, Owner, above_host, leading_frame};
use crate::text;

/// This many frames make a stack that can be taken in at a glance.
pub const BRIEF_FRAMES: usize = 14;
/// A stack that is cut for length keeps this many frames at each end, if there is room.
const FRAMES_AT_ENDS: usize = 3;

/// One line of a stack. Numbers are the frames' positions in the whole stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    Frame(usize),
    Fold(Fold),
}

/// Neighbouring frames that share one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    pub numbers: Range<usize>,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    StandardLibrary,
    /// What called `main`, or the tool host that called a tool. It is the same in every program.
    StartUp,
    /// Frames of any kind, for which there was no room.
    Overflow,
}

impl Fold {
    /// Returns words such as "8 standard-library frames".
    pub fn words(&self) -> String {
        let noun = match self.content {
            Content::StandardLibrary => "standard-library frame",
            Content::StartUp => "start-up frame",
            Content::Overflow => "more frame",
        };
        text::count(self.numbers.len(), noun)
    }

    /// Returns a line such as "#4-11 … 8 standard-library frames". Start-up is not worth one.
    pub fn line(&self) -> Option<String> {
        if self.content == Content::StartUp {
            return None;
        }
        let Range { start, end } = self.numbers;
        Some(format!("#{start}-{} … {}", end - 1, self.words()))
    }
}

/// The position of the frame that a finding's headline names.
pub fn leader_number(frames: &[Frame]) -> Option<usize> {
    let leader = leading_frame(frames)?;
    // Frames are compared by address, because recursion repeats them.
    frames.iter().position(|frame| std::ptr::eq(frame, leader))
}

/// Returns rows that account for every frame once, in order.
///
/// About `room` frames are shown. The essential ones are shown even if there is no room, and so is
/// a lone frame between two others, since a fold would take its line anyway.
pub fn outline(stack: &[Frame], room: usize) -> Vec<Row> {
    let frames = above_start_up(stack);
    let owners: Vec<Owner> = frames.iter().map(Frame::owner).collect();
    let is_shown = choose(frames, &owners, room);

    let mut rows = Vec::new();
    let mut start = 0;
    for run in is_shown.chunk_by(|this, next| !this && !next) {
        let numbers = start..start + run.len();
        start = numbers.end;
        if numbers.len() == 1 {
            rows.push(Row::Frame(numbers.start));
            continue;
        }
        let mut folded = owners[numbers.clone()].iter();
        let content = if folded.all(|&owner| owner == Owner::System) {
            Content::StandardLibrary
        } else {
            Content::Overflow
        };
        rows.push(Row::Fold(Fold { numbers, content }));
    }
    if frames.len() < stack.len() {
        rows.push(Row::Fold(Fold {
            numbers: frames.len()..stack.len(),
            content: Content::StartUp,
        }));
    }
    rows
}

fn above_start_up(stack: &[Frame]) -> &[Frame] {
    let hosted = above_host(stack);
    // Where the host made the call itself, its frames are all that there is to show.
    if hosted.len() < stack.len() && leading_frame(hosted).is_some() {
        return hosted;
    }
    let main = stack.iter().rposition(|frame| frame.function == "main");
    main.map_or(stack, |main| &stack[..=main])
}

/// Says for each frame whether it gets a line of its own.
fn choose(frames: &[Frame], owners: &[Owner], room: usize) -> Vec<bool> {
    let mut is_shown = vec![false; frames.len()];
    if frames.is_empty() {
        return is_shown;
    }
    let leader = leader_number(frames).unwrap_or(0);
    let own: Vec<usize> = (0..frames.len())
        .filter(|&number| owners[number] == Owner::Program)
        .collect();
    for number in essential(frames, &own, leader) {
        is_shown[number] = true;
    }

    // A stack with no frame of the program has only the standard library's to show.
    let candidates: Vec<usize> = (0..frames.len())
        .filter(|&number| own.is_empty() || owners[number] != Owner::System)
        .collect();
    let mut shown = is_shown.iter().filter(|&&is_shown| is_shown).count();
    for number in by_worth(frames, &candidates, leader) {
        if shown >= room {
            break;
        }
        if !is_shown[number] {
            is_shown[number] = true;
            shown += 1;
        }
    }
    is_shown
}

/// The frames that are never folded. `own` are those outside the toolchain.
fn essential(frames: &[Frame], own: &[usize], leader: usize) -> Vec<usize> {
    // What the leader called tells a `push_back` from a `strdup`.
    let mut numbers = vec![0, leader.saturating_sub(1), leader];
    // The last of the program's frames is `main`, or else the start of a thread.
    numbers.extend(own.last());
    // The first one is not the leader if it lies in an installed library.
    for &owner in own.first().into_iter().chain([&leader]) {
        let callers = || own.iter().filter(|&&number| number > owner);
        numbers.push(owner);
        numbers.extend(callers().next());
        numbers.extend(callers().find(|&&number| !is_same_code(&frames[number], &frames[owner])));
    }
    numbers
}

/// Lists the `candidates` with those first that say the most. Some come more than once.
fn by_worth(frames: &[Frame], candidates: &[usize], leader: usize) -> Vec<usize> {
    let mut numbers = Vec::new();
    numbers.extend(candidates.iter().take(FRAMES_AT_ENDS));
    numbers.extend(candidates.iter().rev().take(FRAMES_AT_ENDS));
    // A call into another module names an API, or a callback.
    for pair in candidates.windows(2) {
        if frames[pair[0]].module != frames[pair[1]].module {
            numbers.extend(pair);
        }
    }
    numbers.extend(candidates.iter().filter(|&&number| number > leader));
    numbers.extend(candidates);
    numbers
}

/// The runtimes' default format leaves the module out where there is a source file, and then the
/// file is all that tells a library from its caller.
fn is_same_code(one: &Frame, other: &Frame) -> bool {
    one.module == other.module && (!one.module.is_empty() || one.file == other.file)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    /// A letter stands for a frame: the allocator, the standard library, a tool, an installed
    /// library, the application, the tool host, or `main`.
    fn stack(letters: &str) -> Vec<Frame> {
        let mut frames = Vec::new();
        for letter in letters.chars() {
            let (function, file, module) = match letter {
                'n' => ("operator new", "", "/usr/lib/libasan.so.8"),
                's' => ("std::call_once", "/usr/include/c++/12/mutex", "/t/tool.so"),
                't' => ("on_event", "tool.cpp", "/t/tool.so"),
                'l' => ("dispatch", "", "/opt/rocm/lib/libsdk.so"),
                'a' => ("work", "app.cpp", "/t/app"),
                'h' => ("harness::tool::host::run_cycles", "", "/t/harness"),
                _ => ("main", "app.cpp", "/t/app"),
            };
            frames.push(Frame {
                function: function.into(),
                file: file.into(),
                module: module.into(),
                ..Frame::default()
            });
        }
        frames
    }

    /// Spells a frame as its letter, and a fold as its words in brackets.
    fn drawn(letters: &str, room: usize) -> String {
        let mut drawing = String::new();
        for row in outline(&stack(letters), room) {
            match row {
                Row::Frame(number) => drawing += &letters[number..=number],
                Row::Fold(fold) => drawing += &format!("[{}]", fold.words()),
            }
        }
        drawing
    }

    #[rstest]
    #[case::empty("", 14, "")]
    #[case::callback(
        "ntllsssssssslssssssssllamsss",
        14,
        "ntll[8 standard-library frames]l[8 standard-library frames]llam[3 start-up frames]"
    )]
    #[case::container("nsssstm", 14, "n[3 standard-library frames]stm")]
    #[case::lone_frame("ntslm", 14, "ntslm")]
    #[case::thread("ntlsss", 14, "ntl[3 standard-library frames]")]
    #[case::hosted_tool("nthhss", 14, "nt[4 start-up frames]")]
    #[case::only_the_host("nh", 14, "nh")]
    #[case::only_the_toolchain("nssss", 14, "nssss")]
    #[case::no_room("nttttttlllllaaam", 0, "ntt[4 more frames]l[7 more frames]m")]
    #[case::library_owns("nlllllltttlllm", 0, "nll[3 more frames]ltttl[2 more frames]m")]
    fn plumbing_is_folded(#[case] letters: &str, #[case] room: usize, #[case] expected: &str) {
        assert_eq!(drawn(letters, room), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_owner_its_caller_and_main_are_never_cut(
            letters in "ns{0,20}t[ts]{0,40}l[lsat]{0,60}ms{0,3}",
            room in 0..20usize,
        ) {
            let rows = outline(&stack(&letters), room);
            for letter in ['t', 'l', 'm'] {
                prop_assert!(rows.contains(&Row::Frame(letters.find(letter).unwrap())));
            }
            prop_assert!(rows.len() <= 2 * room.max(6) + 1);
        }

        #[test]
        fn each_frame_is_in_one_row(letters in "[nstlam]{0,40}", room in 0..20usize) {
            let mut numbers = Vec::new();
            for row in outline(&stack(&letters), room) {
                match row {
                    Row::Frame(number) => numbers.push(number),
                    Row::Fold(fold) => numbers.extend(fold.numbers),
                }
            }
            prop_assert_eq!(numbers, Vec::from_iter(0..letters.len()));
        }
    }
}
