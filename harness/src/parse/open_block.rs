//! Builds one report of an error or a leak from the frames and the prose after its first line.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::draft::{Draft, StackText};
use super::{MAX_DETAIL_CHARACTERS, MAX_MESSAGE_CHARACTERS, frame, ubsan};
use crate::finding::{
    BLAMED_VARIABLE_MARK, Block, DeviceAccess, Frame, MAX_KIND_CHARACTERS, Reporter, Stack,
    is_stray_word,
};
use crate::text;

const MAX_FRAMES_PER_STACK: usize = 256;
const MAX_STACKS: usize = 32;
const MAX_DETAILS: usize = 12;
const MAX_LANES: usize = 1024;
const NOTE: &str = "note: ";
const SHADOW_DUMP: &str = "Shadow bytes around";

/// A block whose lines are still arriving.
pub struct OpenBlock {
    /// Its stacks have only their titles.
    block: Box<Block>,
    stacks: StackText,
    frames_in_latest_stack: usize,
    last_frame_number: Option<u32>,
    /// The latest line of prose. It becomes the title of a stack if one begins next, and one of
    /// the block's details otherwise.
    pending_line: Option<String>,
    /// True from the start of the shadow dump, or of the first stack beyond the limit. Numbered
    /// frames and prose are dropped from then on.
    is_past_stacks: bool,
}

impl OpenBlock {
    pub fn new(block: Box<Block>) -> Self {
        Self {
            block,
            stacks: StackText::default(),
            frames_in_latest_stack: 0,
            last_frame_number: None,
            pending_line: None,
            is_past_stacks: false,
        }
    }

    pub fn block(&self) -> &Block {
        &self.block
    }

    /// Only UBSan's `runtime error:` reports have a source position in their first line.
    fn is_runtime_error(&self) -> bool {
        self.block.position.is_some()
    }

    fn stack_limit(&self) -> usize {
        if self.block.is_any_leak() || self.is_runtime_error() {
            1
        } else {
            MAX_STACKS
        }
    }

    /// Takes a numbered frame, which begins a new stack unless its number is higher than the last.
    /// Returns how many bytes of text were kept.
    pub fn add_frame(&mut self, number: u32, description: &str) -> usize {
        let begins_stack = self.last_frame_number.is_none_or(|last| number <= last);
        if begins_stack && self.block.stacks.len() == self.stack_limit() {
            self.is_past_stacks = true;
        }
        if self.is_past_stacks {
            return 0;
        }
        if begins_stack {
            self.begin_stack();
        }
        self.last_frame_number = Some(number);
        self.extend_stack(description)
    }

    fn begin_stack(&mut self) {
        // UBSan's notes precede its stack without introducing it.
        if self.is_runtime_error() {
            self.keep_pending_line();
        }
        self.block.stacks.push(Stack {
            title: self.pending_line.take().unwrap_or_default(),
            frames: Vec::new(),
        });
        self.stacks.begin_stack();
        self.frames_in_latest_stack = 0;
    }

    /// Adds a frame to the latest stack. Returns how many bytes of text were kept.
    pub fn extend_stack(&mut self, description: &str) -> usize {
        if self.block.stacks.is_empty() || self.frames_in_latest_stack == MAX_FRAMES_PER_STACK {
            return 0;
        }
        self.stacks.add_frame(description);
        self.frames_in_latest_stack += 1;
        description.len()
    }

    /// Takes the text of a SUMMARY line. ASan's names the kind where the first line is a sentence.
    /// UBSan's names the check more exactly than the message does, and has the file's path whole.
    pub fn add_summary(&mut self, summary: &str) {
        let (kind, place) = summary.split_once(' ').unwrap_or((summary, ""));
        if self.block.reporter == Reporter::Asan
            && is_stray_word(&self.block.kind)
            && kind.contains('-')
        {
            self.block.kind = text::one_line(kind, MAX_KIND_CHARACTERS);
        }
        let Some(position) = &mut self.block.position else {
            return;
        };
        if let Some(file) = whole_path(position, place) {
            position.file = file;
        }
        if ubsan::rule_type_of_kind(kind).is_some() || self.block.kind == ubsan::UNKNOWN_CHECK {
            self.block.kind = text::one_line(kind, MAX_KIND_CHARACTERS);
        }
    }

    /// False if [`Self::add_line`] would make nothing of `line`, whatever its prefix is. A report
    /// without a last line stays open, so this is asked of all that the program prints after it.
    pub fn may_want(&self, line: &str) -> bool {
        static WANTED_BY_RUNTIME_ERRORS: LazyLock<[Finder<'_>; 2]> =
            LazyLock::new(|| [Finder::new(NOTE), Finder::new(SHADOW_DUMP)]);
        if self.is_past_stacks {
            return false;
        }
        if self.is_runtime_error() && !self.block.message.is_empty() {
            let mut words = WANTED_BY_RUNTIME_ERRORS.iter();
            return words.any(|word| word.find(line.as_bytes()).is_some());
        }
        true
    }

    /// Takes a line, without its prefix, that is neither a frame nor a token.
    pub fn add_line(&mut self, line: &str) {
        if line.starts_with(SHADOW_DUMP) {
            self.is_past_stacks = true;
        }
        let says_nothing = line.is_empty() || line.starts_with("=====");
        if self.is_past_stacks || says_nothing || self.block.is_any_leak() {
            return;
        }
        // UBSan's message can land on the line after its position.
        if self.block.reporter == Reporter::Ubsan && self.block.message.is_empty() {
            self.block.kind = ubsan::kind_of_message(line).into();
            self.block.message = text::one_line(line, MAX_MESSAGE_CHARACTERS);
            return;
        }
        if let Some(device) = &mut self.block.device {
            if read_lane_table_line(device, line) {
                return;
            }
            read_workgroup(device, line);
        }
        // The program goes on after a runtime error, so only UBSan's notes belong to the report.
        if self.is_runtime_error() && !line.contains(NOTE) {
            return;
        }
        self.keep_pending_line();
        self.pending_line = Some(text::one_line(without_pid(line), MAX_DETAIL_CHARACTERS));
    }

    /// ASan lists every variable of a frame, and the one that it blames may come past the limit.
    fn is_first_blamed_variable(&self, line: &str) -> bool {
        self.block.details.len() == MAX_DETAILS && line.contains(BLAMED_VARIABLE_MARK)
    }

    /// Files the pending line among the details, now that it is known to be no title.
    fn keep_pending_line(&mut self) {
        if let Some(line) = self.pending_line.take()
            && (self.block.details.len() < MAX_DETAILS || self.is_first_blamed_variable(&line))
        {
            self.block.details.push(line);
        }
    }

    pub fn close(mut self) -> Draft {
        self.keep_pending_line();
        Draft::new(self.block, self.stacks)
    }
}

/// Finds the whole path of `position`'s file in `place`, a SUMMARY's `FILE:LINE:COLUMN in NAME`.
fn whole_path(position: &Frame, place: &str) -> Option<String> {
    let part = place
        .split(" in")
        .find(|part| part.contains(&position.file))?;
    let named = frame::parse_position(part.trim());
    let is_same_place = named.line == position.line && named.file.ends_with(&position.file);
    if is_same_place && place.starts_with(&named.file) {
        Some(named.file)
    } else {
        None
    }
}

/// Removes a leading `==PID==`.
fn without_pid(line: &str) -> &str {
    if let Some(from_pid) = line.strip_prefix("==")
        && let Some((_, rest)) = from_pid.split_once("==")
    {
        return rest;
    }
    line
}

/// Reads `in workgroup id (X,Y,Z)`, if the line holds that.
fn read_workgroup(device: &mut DeviceAccess, line: &str) {
    let Some((_, rest)) = line.split_once("in workgroup id (") else {
        return;
    };
    let ids: Vec<u64> = rest
        .split([',', ')'])
        .map_while(|id| id.trim().parse().ok())
        .collect();
    device.workgroup = ids.try_into().ok();
}

/// Reads a row of `LANE : 0xADDRESS` entries. Returns true if the line is such a row, or the
/// heading above them.
fn read_lane_table_line(device: &mut DeviceAccess, line: &str) -> bool {
    let mut is_row = false;
    let words: Vec<&str> = line.split_whitespace().collect();
    for entry in words.windows(3) {
        if let [digits, ":", address] = entry
            && address.starts_with("0x")
            && let Ok(lane) = digits.parse()
        {
            is_row = true;
            if device.lanes.len() < MAX_LANES {
                device.lanes.push(lane);
            }
        }
    }
    is_row || line.starts_with("Thread ids and accessed addresses")
}
