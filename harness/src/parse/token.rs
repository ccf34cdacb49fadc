//! Recognizes the lines that open or close a report, and those in which a runtime says that it
//! failed.

use super::search::Search;
use super::{Diagnostic, MAX_MESSAGE_CHARACTERS, frame, patterns, ubsan};
use crate::finding::{
    Block, DEVICE_LEAK, DIRECT_LEAK, DeviceAccess, INDIRECT_LEAK, Reporter, error_kind,
};
use crate::text;

/// What a line says about the structure of a log.
pub enum Token<'a> {
    /// The first line of a report whose stacks follow.
    Opens(Box<Block>),
    /// A report that is one line.
    Whole(Box<Block>),
    /// The line "detected memory leaks", which the entries of the leaks follow.
    LeakHeader {
        pid: Option<u32>,
    },
    /// A SUMMARY line, with the text that follows the sanitizer's name.
    Summary(&'a str),
    /// The line with which a runtime ends its process.
    Aborting,
    /// The heading of LSan's table of the rules that it used.
    LeakRuleTable,
    /// The heading of TSan's table of the rules that it used.
    RaceRuleTable,
    /// TSan's last line, with the number of reports that its process made.
    RaceCount(u64),
    /// A leak check scans a thread.
    Scanning,
    Diagnostic(Diagnostic),
}

impl Token<'_> {
    pub fn begins_report(&self) -> bool {
        matches!(
            self,
            Self::Opens(_) | Self::Whole(_) | Self::LeakHeader { .. }
        )
    }
}

/// A line that holds a token.
pub struct TokenLine<'a> {
    /// The text before the token, which names the line's writer.
    pub prefix: &'a str,
    pub token: Token<'a>,
}

impl<'a> TokenLine<'a> {
    fn new(prefix: &'a str, token: Token<'a>) -> Self {
        Self { prefix, token }
    }

    fn opening(prefix: &'a str, block: Block) -> Self {
        Self::new(prefix, Token::Opens(Box::new(block)))
    }
}

/// Finds the token in `line`, if it has one.
pub fn recognize(line: &str) -> Option<TokenLine<'_>> {
    leak_entry(line)
        .or_else(|| device_leak_entry(line))
        .or_else(|| summary(line))
        .or_else(|| header(line))
        .or_else(|| undefined_behavior(line))
        .or_else(|| landmark(line))
        .or_else(|| gpu_error(line))
        .or_else(|| diagnostic(line))
}

/// Reads `Direct leak of N byte(s) in M object(s)`, or the same for an indirect leak.
fn leak_entry(line: &str) -> Option<TokenLine<'_>> {
    let (before, amounts) = line.around_first("irect leak of ")?;
    let (prefix, kind) = match before.strip_suffix('D') {
        Some(prefix) => (prefix, DIRECT_LEAK),
        None => (before.strip_suffix("Ind")?, INDIRECT_LEAK),
    };
    let (bytes, after_bytes) = amounts.around_first(" byte(s) in ")?;
    let (objects, _) = after_bytes.around_first(" object(s)")?;
    let block = Block {
        bytes: bytes.parse().ok()?,
        objects: objects.parse().ok()?,
        ..Block::new(Reporter::Lsan, kind, "")
    };
    Some(TokenLine::opening(prefix, block))
}

/// Reads `Leak of N byte(s) in M allocation(s) on amdgpu device D from:`, or the older wording,
/// which has a line for each allocation and so no count.
fn device_leak_entry(line: &str) -> Option<TokenLine<'_>> {
    let (prefix, amounts) = line.around_first("Leak of ")?;
    let (bytes, rest) = amounts.around_first(" byte(s)")?;
    let objects = match rest.strip_prefix(" in ") {
        Some(counted) => counted.around_first(" allocation(s)")?.0.parse().ok()?,
        None => 1,
    };
    let block = Block {
        bytes: bytes.parse().ok()?,
        objects,
        device: Some(device_named_in(rest)?),
        ..Block::new(Reporter::Asan, DEVICE_LEAK, "")
    };
    Some(TokenLine::opening(prefix, block))
}

/// Reads `SUMMARY: AddressSanitizer: TEXT`.
fn summary(line: &str) -> Option<TokenLine<'_>> {
    let (prefix, rest) = line.around_first("SUMMARY: ")?;
    let (name, summary) = rest.around_first("Sanitizer: ")?;
    reporter_named(name)?;
    Some(TokenLine::new(prefix, Token::Summary(summary)))
}

/// The word that stands before the sanitizer's name in a report's first line.
#[derive(Clone, Copy)]
enum Severity {
    Error,
    Warning,
}

/// Reads `==PID==ERROR: AddressSanitizer: DESCRIPTION`, or the same with `WARNING`.
fn header(line: &str) -> Option<TokenLine<'_>> {
    let (head, description) = line.around_first("Sanitizer: ")?;
    let before_name = head.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let reporter = reporter_named(&head[before_name.len()..])?;
    let (before_severity, severity) = match before_name.strip_suffix("ERROR: ") {
        Some(before) => (before, Severity::Error),
        None => (before_name.strip_suffix("WARNING: ")?, Severity::Warning),
    };
    let (prefix, pid) = match split_pid(before_severity) {
        Some((prefix, pid)) => (prefix, Some(pid)),
        None => (before_severity, None),
    };
    if description.starts_with("detected memory leaks") {
        return Some(TokenLine::new(prefix, Token::LeakHeader { pid }));
    }
    let block = match (severity, reporter) {
        (Severity::Warning, Reporter::Tsan) => tsan_warning(description)?,
        (Severity::Error, _) | (Severity::Warning, Reporter::Other) => {
            described_block(reporter, error_kind(description), description, pid)
        }
        (Severity::Warning, _) => return None,
    };
    Some(TokenLine::opening(prefix, block))
}

/// `name` is what stands before "Sanitizer".
fn reporter_named(name: &str) -> Option<Reporter> {
    match name {
        "Address" => Some(Reporter::Asan),
        "Leak" => Some(Reporter::Lsan),
        "UndefinedBehavior" => Some(Reporter::Ubsan),
        "Thread" => Some(Reporter::Tsan),
        "Memory" | "HWAddress" | "Type" | "Realtime" | "NumericalStability" => {
            Some(Reporter::Other)
        }
        _ => None,
    }
}

/// Splits `PREFIX==PID==` into the prefix and the pid.
fn split_pid(text: &str) -> Option<(&str, u32)> {
    let (prefix, digits) = text.trim_end().strip_suffix("==")?.around_last("==")?;
    Some((prefix, digits.parse().ok()?))
}

/// Reads what follows TSan's name, such as `data race (pid=73)`.
fn tsan_warning(text: &str) -> Option<Block> {
    let (description, tail) = text.around_last(" (pid=")?;
    let pid = tail.split(')').next()?.parse().ok();
    let kind = description.split(" (").next()?.replace(' ', "-");
    Some(described_block(Reporter::Tsan, kind, description, pid))
}

fn described_block(reporter: Reporter, kind: String, description: &str, pid: Option<u32>) -> Block {
    Block {
        pid,
        device: device_named_in(description),
        ..Block::new(reporter, kind, message(description))
    }
}

/// A device-side report names its GPU in its first line. The workgroup and lanes follow later.
fn device_named_in(description: &str) -> Option<DeviceAccess> {
    let (_, rest) = description.around_first(" on amdgpu device ")?;
    let number = rest.split(' ').next().unwrap_or_default();
    Some(DeviceAccess {
        device: number.parse().unwrap_or_default(),
        ..DeviceAccess::default()
    })
}

/// Reads UBSan's `FILE:LINE:COLUMN: runtime error: DESCRIPTION`. Without debug info, a module and
/// an offset in parentheses stand in for the source position.
fn undefined_behavior(line: &str) -> Option<TokenLine<'_>> {
    let (before, description) = line.around_first(": runtime error:")?;
    let (prefix, place) = before.split_at(start_of_place(before));
    let position = if place.starts_with('(') {
        frame::parse_description(place)
    } else {
        frame::parse_position(place)
    };
    // Other programs say "runtime error" too, but without a place.
    if position.line == 0 && position.module.is_empty() && !place.starts_with("<unknown>") {
        return None;
    }
    let kind = ubsan::kind_of_message(description);
    let block = Block {
        position: Some(position),
        ..Block::new(Reporter::Ubsan, kind, message(description))
    };
    Some(TokenLine::opening(prefix, block))
}

/// Finds where the `FILE:LINE:COLUMN` at the end of `text` begins. A path with blanks loses its
/// start here, and the stack, if one follows, corrects that.
fn start_of_place(text: &str) -> usize {
    if let Some(index) = text.rfind("<unknown>") {
        return index;
    }
    let without_numbers = text.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    without_numbers
        .rfind([' ', '\t', ':', '>', '|', ']'])
        .map_or(0, |index| index + 1)
}

/// Reads the fixed lines that carry no data of their own.
fn landmark(line: &str) -> Option<TokenLine<'_>> {
    if let Some(prefix) = line.strip_suffix("Suppressions used:") {
        return Some(TokenLine::new(prefix, Token::LeakRuleTable));
    }
    if let Some((prefix, _)) = line.around_first("ThreadSanitizer: Matched ") {
        return Some(TokenLine::new(prefix, Token::RaceRuleTable));
    }
    if let Some((prefix, rest)) = line.around_first("ThreadSanitizer: reported ")
        && let Some((digits, _)) = rest.around_first(" warnings")
        && let Ok(count) = digits.parse()
    {
        return Some(TokenLine::new(prefix, Token::RaceCount(count)));
    }
    if let Some(prefix) = prefix_before_pid_and(line, "Processing thread ") {
        return Some(TokenLine::new(prefix, Token::Scanning));
    }
    let prefix = prefix_before_pid_and(line, "ABORTING")?;
    Some(TokenLine::new(prefix, Token::Aborting))
}

/// Returns the prefix of a line that reads `PREFIX==PID==WORD…`.
fn prefix_before_pid_and<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    let (before, _) = line.around_first(word)?;
    let (prefix, _pid) = split_pid(before)?;
    Some(prefix)
}

/// No other line belongs to a GPU's error, so its writer does not matter.
fn gpu_error(line: &str) -> Option<TokenLine<'_>> {
    let found = patterns::find_gpu_error(line)?;
    let block = Block::new(Reporter::Gpu, found.kind, message(found.text));
    Some(TokenLine::new("", Token::Whole(Box::new(block))))
}

/// No other line belongs to a diagnostic, so its writer does not matter.
fn diagnostic(line: &str) -> Option<TokenLine<'_>> {
    let found = patterns::find_diagnostic(line)?;
    let without_pid = found
        .text
        .trim_start_matches(|c: char| c == '=' || c.is_ascii_digit());
    let diagnostic = Diagnostic::quoting(found.kind, without_pid);
    Some(TokenLine::new("", Token::Diagnostic(diagnostic)))
}

fn message(text: &str) -> String {
    text::one_line(text.trim(), MAX_MESSAGE_CHARACTERS)
}
