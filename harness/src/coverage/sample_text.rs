//! Reads LLVM's sample (AutoFDO) text format into a total for each function.
//!
//! A function's total is the sum over its copies: out of line, inlined, and as the leaf of a context. Each copy
//! includes what was inlined into it. A context's callers and a line's call targets get nothing from it: those numbers
//! are another function's samples, or count calls.

use std::collections::BTreeMap;

use super::lines::{Line, decimal, lines};
use crate::error::Mistake;

#[derive(Debug, Default)]
pub struct Totals<'a> {
    pub by_name: BTreeMap<&'a str, u64>,
    /// The first line of a body that has lost its indentation.
    pub unindented: Option<usize>,
}

enum Entry<'a> {
    Function(&'a str, u64),
    Inlinee(&'a str, u64),
    /// A line's samples, its vtables, or metadata.
    Detail,
}

pub fn totals<'a>(file: &'a str, text: &'a str) -> Result<Totals<'a>, Mistake> {
    let mut totals = Totals::default();
    // The functions around the current line, each with its indentation.
    let mut open: Vec<(usize, &str)> = Vec::new();
    for line in lines(file, text) {
        let content = line.text.trim_start();
        let indent = line.text.len() - content.len();
        let in_body = || body_entry(content).filter(|_| !open.is_empty());
        let entry = in_body().or_else(|| header(content).filter(|_| indent == 0));
        let (name, samples) = match entry.ok_or_else(|| unreadable(&line, open.is_empty()))? {
            Entry::Function(name, samples) => (name, samples),
            _ if indent == 0 => {
                totals.unindented.get_or_insert(line.number);
                continue;
            }
            Entry::Inlinee(name, samples) => (name, samples),
            Entry::Detail => continue,
        };
        open.truncate(open.partition_point(|&(outer, _)| outer < indent));
        // A function that is inlined into itself is already in the outer copy's total.
        if open.iter().all(|&(_, outer)| outer != name) {
            let total = totals.by_name.entry(name).or_default();
            *total = total.saturating_add(samples);
        }
        open.push((indent, name));
    }
    Ok(totals)
}

fn unreadable(line: &Line, is_first: bool) -> Mistake {
    if is_first {
        let help = "this is no sample profile in text form; `llvm-profdata merge --sample --text` converts the others";
        return line.mistake("expected `FUNCTION:TOTAL:HEAD`").help(help);
    }
    let forms = "`FUNCTION:TOTAL:HEAD`, `OFFSET: SAMPLES [TARGET:CALLS]...`, `OFFSET: INLINEE:TOTAL` or metadata";
    line.mistake(format!("expected {forms}"))
        .help("the file is truncated or damaged")
}

/// `name:total:head`, or `[caller:offset @ name]:total:head`.
fn header(text: &str) -> Option<Entry<'_>> {
    let (name, total) = counted(counted(text)?.0)?;
    let leaf = match name.strip_prefix('[') {
        Some(context) => context.strip_suffix(']')?.rsplit(" @ ").next()?,
        None => name,
    };
    (!leaf.is_empty() && !leaf.contains('\0')).then_some(Entry::Function(leaf, total))
}

fn body_entry(text: &str) -> Option<Entry<'_>> {
    if let Some(metadata) = text.strip_prefix('!') {
        let has_number = || decimal(metadata.split_once(':')?.1.trim_start());
        return (metadata == "Flat" || has_number().is_some()).then_some(Entry::Detail);
    }
    let (place, rest) = text.split_once(": ")?;
    let (offset, discriminator) = place.split_once('.').unwrap_or((place, "0"));
    decimal(offset).and(decimal(discriminator))?;
    let rest = rest.trim_start();
    let (first, targets) = rest.split_once(' ').unwrap_or((rest, ""));
    if first == "vtables" || decimal(first).is_some() {
        // Names that are not mangled hold spaces and colons, so only the end of the list is certain.
        let is_whole = if targets.is_empty() {
            first != "vtables"
        } else {
            counted(targets).is_some()
        };
        return is_whole.then_some(Entry::Detail);
    }
    counted(rest).map(|(name, total)| Entry::Inlinee(name, total))
}

/// `name:count`.
fn counted(text: &str) -> Option<(&str, u64)> {
    let (name, count) = text.rsplit_once(':').filter(|(name, _)| !name.is_empty())?;
    Some((name, decimal(count)?))
}
