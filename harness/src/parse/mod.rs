//! Reads sanitizer reports out of any text, in bounded memory.
//!
//! [`parse`] turns a stream of bytes into [`Item`]s in three steps:
//!
//! 1. `chunks` turns the bytes into plain text, and finds the `triggers` in it. `reader` cuts
//!    that into lines, and skips those that cannot belong to a report.
//! 2. `token` and `frame` say what one line is, and `prefix` says who wrote it. `voice` picks out
//!    what else a runtime said.
//! 3. `streams` hands the line to that writer's `open_report`, so that the reports of several
//!    processes may interleave.
//!
//! All of this runs for each line of logs that can be gigabytes long, so it avoids allocations and
//! regular expressions on the common paths. A report ends as a [`Draft`], whose frames are parsed
//! only if its [`Sink`] wants them.

mod chunks;
mod draft;
mod frame;
mod open_block;
mod open_report;
mod patterns;
mod prefix;
mod reader;
mod running;
mod search;
mod streams;
#[cfg(test)]
mod tests;
mod token;
mod triggers;
pub mod ubsan;
mod voice;

pub use chunks::MAX_LINE_BYTES;
pub use draft::Draft;
pub use frame::STACK_TRACE_FORMAT;
pub use patterns::gpu_error_kinds;
pub use reader::{parse, parse_from, parse_saved};
pub use triggers::may_hold_report;

use crate::finding::{Block, CaseMark};
use crate::text;

/// A report's first line is cut after this many characters.
const MAX_MESSAGE_CHARACTERS: usize = 1000;
/// Any other line that is kept is cut after this many characters.
const MAX_DETAIL_CHARACTERS: usize = 400;

/// Where a text comes from, which tells how much of it can be a runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// What a live test printed. The probe, and not this text, shows whether a runtime was there.
    Output,
    /// A file that only a runtime writes to.
    RuntimeLog,
    /// A saved log, which is all the evidence that there is.
    Saved,
}

/// One thing that a runtime, or gtest, wrote into a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// One report of an error or a leak.
    Block(Box<Block>),
    /// LSan's "Suppressions used". Its counts are cumulative within a process.
    LeakRuleTable(Vec<RuleRow>),
    /// TSan's "Matched N suppressions". Its rows name the rule with its type.
    RaceRuleTable(Vec<RuleRow>),
    /// A leak check stopped the process and began to scan.
    Scanning,
    Diagnostic(Diagnostic),
    Case(CaseMark),
}

/// Takes what the parser finds.
pub trait Sink {
    fn add(&mut self, item: Item);

    /// Takes a report of an error or a leak.
    fn add_draft(&mut self, draft: Draft) {
        self.add(Item::Block(draft.into_block()));
    }
}

impl<F: FnMut(Item)> Sink for F {
    fn add(&mut self, item: Item) {
        self(item);
    }
}

/// How much one rule has excused, according to a runtime's table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleRow {
    pub pattern: String,
    /// LSan counts leaked objects here, and TSan counts reports.
    pub objects: u64,
    /// TSan counts no bytes, so its rows have 0.
    pub bytes: u64,
}

/// A runtime's own word that it did not do its job, or not all of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    /// What was said, as one printable line.
    pub line: String,
}

/// The ways in which a runtime says that it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DiagnosticKind {
    /// ASan's runtime was not the first library to be loaded.
    RuntimeNotFirst,
    /// The process holds ASan runtimes that do not work together.
    MixedRuntimes,
    /// The runtime could not map the memory that it needs.
    AddressSpace,
    /// The runtime could not read its rule file or its options.
    BadRulesOrOptions,
    /// The runtime could not open its log.
    LogUnwritable,
    /// The program opened a library with `RTLD_DEEPBIND`, which the runtime refuses.
    DeepBind,
    /// An assertion of the runtime failed, or it crashed while it reported.
    CheckFailed,
    /// The leak check ended in a fatal error.
    LeakCheckFailed,
    /// LSan listed only the first of the leaks.
    TooManyLeaks,
    /// The leak check could not stop a thread.
    ThreadNotSuspended,
    /// The runtime ended the process for using more memory than an option allows.
    MemoryLimit,
    /// TSan met a new thread in the child of a process that had several.
    ThreadAfterFork,
    /// The loader could not load a runtime, or found none for the code that needs it.
    NotLoaded,
    /// A runtime said something that is not known to be harmless.
    NotUnderstood,
    /// A runtime's log ends in a line that is not understood, and does not call itself an error.
    /// This matters only if the process died.
    LastWords,
    /// Whatever saved the log says that it left a part out.
    Shortened,
    /// The log quotes XML in which a test's output is packed.
    Packed,
    /// The log holds the first or last line of a report, without the rest.
    Fragment,
    /// A limit of the parser cut into a report. This is the one kind that no runtime says.
    PastLimit,
}

impl Diagnostic {
    fn quoting(kind: DiagnosticKind, message: &str) -> Self {
        Self {
            kind,
            line: text::one_line(message.trim(), MAX_MESSAGE_CHARACTERS),
        }
    }
}

impl Item {
    /// Says that `line` is all that could be read of a report.
    fn fragment(line: &str) -> Self {
        Self::Diagnostic(Diagnostic {
            kind: DiagnosticKind::Fragment,
            line: text::one_line(line, MAX_DETAIL_CHARACTERS),
        })
    }

    /// Says that a limit has lost part of a report, so that the rest cannot pass for the whole.
    fn past_limit(explanation: String) -> Self {
        Self::Diagnostic(Diagnostic {
            kind: DiagnosticKind::PastLimit,
            line: explanation,
        })
    }
}
