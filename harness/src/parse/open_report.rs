//! One report while its lines are still arriving.

use super::{Diagnostic, DiagnosticKind, Item, RuleRow, frame, ubsan};
use crate::finding::{Block, Frame, Reporter, Stack};
use crate::text;

const MAX_FRAMES: usize = 256;
const MAX_STACKS: usize = 32;
const MAX_DETAILS: usize = 12;
const MAX_LANES: usize = 1024;
const MAX_ROWS: usize = 100_000;

pub enum OpenReport {
    Block(OpenBlock),
    /// After "detected memory leaks", before the first entry.
    Leaks {
        pid: Option<u32>,
    },
    LeakRuleTable(Vec<RuleRow>),
    RaceRuleTable(Vec<RuleRow>),
}

/// What a line was to its report.
pub enum Line {
    Prose,
    Row,
    End,
}

pub struct OpenBlock {
    block: Box<Block>,
    last_frame_number: Option<u32>,
    /// The latest line of prose: the title of a stack, if one begins next.
    latest_line: Option<String>,
    /// Set where the shadow dump begins.
    is_past_stacks: bool,
}

impl OpenReport {
    pub fn block(block: Box<Block>) -> Self {
        Self::Block(OpenBlock {
            block,
            last_frame_number: None,
            latest_line: None,
            is_past_stacks: false,
        })
    }

    /// The pid that a following leak entry belongs to.
    pub fn leak_pid(&self) -> Option<u32> {
        match self {
            Self::Leaks { pid } => *pid,
            Self::Block(open) if open.block.is_leak() => open.block.pid,
            _ => None,
        }
    }

    pub fn awaits_first_frame(&self) -> bool {
        matches!(self, Self::Block(open) if open.block.stacks.is_empty())
    }

    /// Takes a line that is neither a frame nor a token.
    pub fn add_line(&mut self, line: &str) -> Line {
        let (rows, row, otherwise) = match self {
            Self::Block(open) => {
                open.add_line(line);
                return Line::Prose;
            }
            Self::Leaks { .. } => return Line::Prose,
            Self::LeakRuleTable(_) if line.starts_with("-----") => return Line::End,
            Self::LeakRuleTable(rows) => (rows, leak_row(line), Line::Prose),
            Self::RaceRuleTable(rows) => (rows, race_row(line), Line::End),
        };
        let Some(row) = row else { return otherwise };
        rows.push(row);
        if rows.len() > MAX_ROWS {
            Line::End
        } else {
            Line::Row
        }
    }

    pub fn close(self) -> Item {
        match self {
            Self::Block(open) => Item::Block(open.close()),
            Self::Leaks { .. } => Item::Diagnostic(Diagnostic {
                kind: DiagnosticKind::Fragment,
                line: "LeakSanitizer: detected memory leaks".into(),
            }),
            // A row that is lost may be the one that breaks a budget.
            Self::LeakRuleTable(rows) | Self::RaceRuleTable(rows) if rows.len() > MAX_ROWS => {
                Item::Diagnostic(Diagnostic {
                    kind: DiagnosticKind::PastLimit,
                    line: format!("its table of rules is longer than the limit of {MAX_ROWS} rows"),
                })
            }
            Self::LeakRuleTable(rows) => Item::LeakRuleTable(rows),
            Self::RaceRuleTable(rows) => Item::RaceRuleTable(rows),
        }
    }
}

fn number_and_rest(text: &str) -> Option<(u64, &str)> {
    let (number, rest) = text.trim_start().split_once(' ')?;
    Some((number.parse().ok()?, rest))
}

fn leak_row(line: &str) -> Option<RuleRow> {
    let (objects, rest) = number_and_rest(line)?;
    let (bytes, pattern) = number_and_rest(rest)?;
    Some(RuleRow {
        pattern: pattern.into(),
        objects,
        bytes,
    })
}

fn race_row(line: &str) -> Option<RuleRow> {
    number_and_rest(line).map(|(objects, rule)| RuleRow {
        pattern: rule.into(),
        objects,
        bytes: 0,
    })
}

impl OpenBlock {
    /// Returns the bytes of text that it kept.
    pub fn add_frame(&mut self, number: u32, frame: Frame) -> usize {
        let begins_stack = self.last_frame_number.is_none_or(|last| number <= last);
        let most_stacks = if self.block.is_leak() || self.block.position.is_some() {
            1
        } else {
            MAX_STACKS
        };
        self.is_past_stacks |= begins_stack && self.block.stacks.len() == most_stacks;
        if self.is_past_stacks {
            return 0;
        }
        if begins_stack {
            // UBSan's notes precede its stack without introducing it.
            if self.block.position.is_some() {
                self.keep_latest_line();
            }
            self.block.stacks.push(Stack {
                title: self.latest_line.take().unwrap_or_default(),
                frames: Vec::new(),
            });
        }
        self.last_frame_number = Some(number);
        self.push_frame(frame)
    }

    /// Returns the bytes of text that it kept.
    pub fn push_frame(&mut self, frame: Frame) -> usize {
        let Some(stack) = self
            .block
            .stacks
            .last_mut()
            .filter(|stack| stack.frames.len() < MAX_FRAMES)
        else {
            return 0;
        };
        let bytes = frame.function.len() + frame.file.len() + frame.module.len();
        stack.frames.push(frame);
        bytes
    }

    /// The SUMMARY line names UBSan's check more exactly than the message does, and carries its path whole.
    pub fn add_summary(&mut self, summary: &str) {
        let Some(position) = &mut self.block.position else {
            return;
        };
        let (kind, place) = summary.split_once(' ').unwrap_or((summary, ""));
        let named = frame::position(
            place
                .split(" in")
                .find(|part| part.contains(&position.file))
                .unwrap_or_default()
                .trim(),
        );
        if named.line == position.line
            && named.file.ends_with(&position.file)
            && place.starts_with(&named.file)
        {
            position.file = named.file;
        }
        if ubsan::rule_type_of_kind(kind).is_some() || self.block.kind == ubsan::UNKNOWN_CHECK {
            self.block.kind = text::one_line(kind, 80);
        }
    }

    fn add_line(&mut self, line: &str) {
        self.is_past_stacks |= line.starts_with("Shadow bytes around");
        if self.is_past_stacks
            || line.is_empty()
            || self.block.is_leak()
            || line.starts_with("=====")
        {
            return;
        }
        if self.block.reporter == Reporter::Ubsan && self.block.message.is_empty() {
            self.block.kind = ubsan::kind_of_message(line).into();
            self.block.message = text::one_line(line, 1000);
        } else if !self.add_lanes(line)
            && (self.block.position.is_none() || line.contains("note: "))
        {
            self.note_workgroup(line);
            self.keep_latest_line();
            let without_pid = line
                .strip_prefix("==")
                .and_then(|rest| rest.split_once("=="))
                .map_or(line, |(_, rest)| rest);
            self.latest_line = Some(text::one_line(without_pid, 400));
        }
    }

    fn keep_latest_line(&mut self) {
        if let Some(line) = self
            .latest_line
            .take()
            .filter(|_| self.block.details.len() < MAX_DETAILS)
        {
            self.block.details.push(line);
        }
    }

    fn note_workgroup(&mut self, line: &str) {
        let (Some(device), Some((_, rest))) =
            (&mut self.block.device, line.split_once("in workgroup id ("))
        else {
            return;
        };
        let ids: Vec<u64> = rest
            .split([',', ')'])
            .map_while(|id| id.trim().parse().ok())
            .collect();
        device.workgroup = ids.try_into().ok();
    }

    /// Rows of `LANE : 0xADDRESS`.
    fn add_lanes(&mut self, line: &str) -> bool {
        let Some(device) = &mut self.block.device else {
            return false;
        };
        let words: Vec<&str> = line.split_whitespace().collect();
        let is_lane = |row: &&[&str]| row[1] == ":" && row[2].starts_with("0x");
        let lanes: Vec<u32> = words
            .windows(3)
            .filter(is_lane)
            .filter_map(|row| row[0].parse().ok())
            .collect();
        device.lanes.extend(
            lanes
                .iter()
                .take(MAX_LANES.saturating_sub(device.lanes.len())),
        );
        !lanes.is_empty() || line.starts_with("Thread ids and accessed addresses")
    }

    fn close(mut self) -> Box<Block> {
        self.keep_latest_line();
        let first_frame = self
            .block
            .stacks
            .first()
            .and_then(|stack| stack.frames.first());
        if let (Some(position), Some(frame)) = (&mut self.block.position, first_frame)
            && frame.file.ends_with(text::base_name(&position.file))
            && !position.file.is_empty()
        {
            position.file.clone_from(&frame.file);
        }
        self.block
    }
}
