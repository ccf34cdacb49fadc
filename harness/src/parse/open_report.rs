//! Holds whatever one writer is in the middle of printing: a report, or a table of rules.

use super::open_block::OpenBlock;
use super::{Item, RuleRow, Sink};

/// A table of rules with more rows than this is given up.
const MAX_ROWS: usize = 100_000;

/// Something that a runtime prints on several lines, while those are still arriving.
pub enum OpenReport {
    Block(OpenBlock),
    /// The line "detected memory leaks" has come, but the first entry has not.
    LeakHeader {
        pid: Option<u32>,
    },
    LeakRuleTable(Vec<RuleRow>),
    RaceRuleTable(Vec<RuleRow>),
}

/// What a line was to the report that took it.
pub enum LineRole {
    /// The line may as well be the program's own output, so it does not keep the report alive.
    Prose,
    /// The line was a row of a table.
    Row,
    /// The report is over.
    End,
}

impl OpenReport {
    pub fn is_block(&self) -> bool {
        matches!(self, Self::Block(_))
    }

    pub fn is_leak_header(&self) -> bool {
        matches!(self, Self::LeakHeader { .. })
    }

    pub fn awaits_first_frame(&self) -> bool {
        matches!(self, Self::Block(open) if open.block().stacks.is_empty())
    }

    /// The pid of a leak entry that follows this report.
    pub fn leak_pid(&self) -> Option<u32> {
        match self {
            Self::LeakHeader { pid } => *pid,
            Self::Block(open) if open.block().is_leak() => open.block().pid,
            _ => None,
        }
    }

    /// Takes the text of a SUMMARY line.
    pub fn add_summary(&mut self, summary: &str) {
        if let Self::Block(open) = self {
            open.add_summary(summary);
        }
    }

    /// False if [`Self::add_line`] would make nothing of `line`, whatever its prefix is.
    pub fn may_want(&self, line: &str) -> bool {
        match self {
            Self::Block(open) => open.may_want(line),
            Self::LeakHeader { .. } => false,
            Self::LeakRuleTable(_) | Self::RaceRuleTable(_) => true,
        }
    }

    /// Takes a line, without its prefix, that is neither a frame nor a token.
    pub fn add_line(&mut self, line: &str) -> LineRole {
        match self {
            Self::Block(open) => {
                open.add_line(line);
                LineRole::Prose
            }
            Self::LeakHeader { .. } => LineRole::Prose,
            Self::LeakRuleTable(_) if line.starts_with("-----") => LineRole::End,
            Self::LeakRuleTable(rows) => match leak_row(line) {
                Some(row) => add_row(rows, row),
                None => LineRole::Prose,
            },
            // TSan's table has no closing line, so the first line that is no row ends it.
            Self::RaceRuleTable(rows) => match race_row(line) {
                Some(row) => add_row(rows, row),
                None => LineRole::End,
            },
        }
    }

    pub fn close(self, sink: &mut dyn Sink) {
        let item = match self {
            Self::Block(open) => return sink.add_draft(open.close()),
            Self::LeakHeader { .. } => Item::fragment("LeakSanitizer: detected memory leaks"),
            // A row that is lost may be the one that breaks a budget.
            Self::LeakRuleTable(rows) | Self::RaceRuleTable(rows) if rows.len() > MAX_ROWS => {
                Item::past_limit(format!(
                    "its table of rules is longer than the limit of {MAX_ROWS} rows"
                ))
            }
            Self::LeakRuleTable(rows) => Item::LeakRuleTable(rows),
            Self::RaceRuleTable(rows) => Item::RaceRuleTable(rows),
        };
        sink.add(item);
    }
}

fn add_row(rows: &mut Vec<RuleRow>, row: RuleRow) -> LineRole {
    rows.push(row);
    if rows.len() > MAX_ROWS {
        LineRole::End
    } else {
        LineRole::Row
    }
}

/// Reads `OBJECTS BYTES PATTERN`.
fn leak_row(line: &str) -> Option<RuleRow> {
    let (objects, rest) = split_leading_number(line)?;
    let (bytes, pattern) = split_leading_number(rest)?;
    Some(RuleRow {
        pattern: pattern.into(),
        objects,
        bytes,
    })
}

/// Reads `REPORTS TYPE:PATTERN`.
fn race_row(line: &str) -> Option<RuleRow> {
    let (reports, rule) = split_leading_number(line)?;
    Some(RuleRow {
        pattern: rule.into(),
        objects: reports,
        bytes: 0,
    })
}

fn split_leading_number(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.trim_start().split_once(' ')?;
    Some((digits.parse().ok()?, rest))
}
