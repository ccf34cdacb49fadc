//! Reads sanitizer reports out of any text, in bounded memory.
//!
//! `reader` cuts bytes into lines, `token` and `frame` say what one line is, and `streams` follows
//! each writer's report through prefixes and interleaving.

mod frame;
mod open_report;
mod prefix;
mod reader;
mod search;
mod streams;
#[cfg(test)]
mod tests;
mod token;
pub mod ubsan;

pub use frame::STACK_TRACE_FORMAT;
pub use reader::MAX_LINE_BYTES;
pub use reader::parse;

use crate::finding::Block;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    Block(Box<Block>),
    /// LSan's "Suppressions used". Its counts are cumulative within a process.
    LeakRuleTable(Vec<RuleRow>),
    /// TSan's "Matched N suppressions". Its rows name the rule with its type.
    RaceRuleTable(Vec<RuleRow>),
    /// A leak check stopped the process and began to scan.
    Scanning,
    Diagnostic(Diagnostic),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleRow {
    pub pattern: String,
    pub objects: u64,
    pub bytes: u64,
}

/// A runtime's word that it did not do its job, or not all of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    pub line: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DiagnosticKind {
    RuntimeNotFirst,
    MixedRuntimes,
    AddressSpace,
    BadRulesOrOptions,
    LogUnwritable,
    DeepBind,
    CheckFailed,
    LeakCheckFailed,
    TooManyLeaks,
    ThreadNotSuspended,
    /// The first or last line of a report, without the rest.
    Fragment,
    /// Not the runtime's word but ours: a limit of the parser cut into a report.
    PastLimit,
}
