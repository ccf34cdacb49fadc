//! Reads LLVM's sample (AutoFDO) text format into a total for each function.
//!
//! A function's total is the sum over its copies: out of line, inlined, and as the leaf of a
//! context. Each copy includes what was inlined into it. A context's callers and a line's call
//! targets get nothing from it, because those numbers are another function's samples, or count
//! calls.

use std::collections::BTreeMap;

use super::lines::{Line, decimal, meaningful_lines};
use crate::error::Mistake;

/// What a sample profile says.
#[derive(Debug, Default)]
pub struct Totals<'a> {
    pub by_name: BTreeMap<&'a str, u64>,
    /// The number of the first line of a body that has lost its indentation.
    pub first_unindented_line: Option<usize>,
}

/// A name with a number, written as `name:count`.
struct Counted<'a> {
    name: &'a str,
    count: u64,
}

/// What one line of the profile is.
enum Entry<'a> {
    /// The line starts a function, and gives its total.
    Header(Counted<'a>),
    /// The line starts a function that was inlined into the one around it, and gives its total.
    Inlinee(Counted<'a>),
    /// The line gives a source line's samples, its vtables, or metadata.
    Detail,
}

/// A function whose body the current line is in.
struct Enclosing<'a> {
    name: &'a str,
    indent: usize,
}

/// Sums the samples in `text` by function. `file` names the text in a mistake.
pub fn totals<'a>(file: &'a str, text: &'a str) -> Result<Totals<'a>, Mistake> {
    let mut totals = Totals::default();
    let mut enclosing: Vec<Enclosing<'_>> = Vec::new();
    for line in meaningful_lines(file, text) {
        let entry = if enclosing.is_empty() {
            first_entry(&line)?
        } else {
            later_entry(&line)?
        };
        let indent = line.indent();
        let function = match entry {
            Entry::Header(function) => function,
            Entry::Inlinee(_) | Entry::Detail if indent == 0 => {
                totals.first_unindented_line.get_or_insert(line.number);
                continue;
            }
            Entry::Inlinee(function) => function,
            Entry::Detail => continue,
        };
        while enclosing.last().is_some_and(|outer| outer.indent >= indent) {
            enclosing.pop();
        }
        // A function that is inlined into itself is already in the outer copy's total.
        if enclosing.iter().all(|outer| outer.name != function.name) {
            let total = totals.by_name.entry(function.name).or_default();
            *total = total.saturating_add(function.count);
        }
        enclosing.push(Enclosing {
            name: function.name,
            indent,
        });
    }
    Ok(totals)
}

fn first_entry<'a>(line: &Line<'a>) -> Result<Entry<'a>, Mistake> {
    if let Some(entry) = header(line) {
        return Ok(entry);
    }
    Err(line.mistake("expected `FUNCTION:TOTAL:HEAD`").help(
        "this is no sample profile in text form; \
         `llvm-profdata merge --sample --text` converts the others",
    ))
}

fn later_entry<'a>(line: &Line<'a>) -> Result<Entry<'a>, Mistake> {
    if let Some(entry) = body_entry(line.content()).or_else(|| header(line)) {
        return Ok(entry);
    }
    let mistake = line.mistake(
        "expected `FUNCTION:TOTAL:HEAD`, `OFFSET: SAMPLES [TARGET:CALLS]...`, \
         `OFFSET: INLINEE:TOTAL` or metadata",
    );
    Err(mistake.help("the file is truncated or damaged"))
}

/// Reads `name:total:head`, or `[caller:offset @ name]:total:head`.
fn header<'a>(line: &Line<'a>) -> Option<Entry<'a>> {
    if line.indent() > 0 {
        return None;
    }
    let without_head = counted(line.content())?.name;
    let mut function = counted(without_head)?;
    if let Some(context) = function.name.strip_prefix('[') {
        function.name = context.strip_suffix(']')?.rsplit(" @ ").next()?;
    }
    if function.name.is_empty() || function.name.contains('\0') {
        return None;
    }
    Some(Entry::Header(function))
}

/// Reads `!METADATA`, or one of the lines that start with `OFFSET: `.
fn body_entry(text: &str) -> Option<Entry<'_>> {
    if let Some(metadata) = text.strip_prefix('!') {
        return is_metadata(metadata).then_some(Entry::Detail);
    }
    let (place, after_place) = text.split_once(": ")?;
    if !is_place(place) {
        return None;
    }
    let rest = after_place.trim_start();
    let (first_word, targets) = rest.split_once(' ').unwrap_or((rest, ""));
    let lists_vtables = first_word == "vtables";
    if !lists_vtables && decimal(first_word).is_none() {
        return counted(rest).map(Entry::Inlinee);
    }
    if lists_vtables || !targets.is_empty() {
        // Names that are not mangled hold spaces and colons, so only the list's end is certain.
        counted(targets)?;
    }
    Some(Entry::Detail)
}

/// True for `Flat`, and for `KEY: NUMBER`.
fn is_metadata(text: &str) -> bool {
    match text.split_once(':') {
        Some((_, value)) => decimal(value.trim_start()).is_some(),
        None => text == "Flat",
    }
}

/// True for `OFFSET`, and for `OFFSET.DISCRIMINATOR`.
fn is_place(text: &str) -> bool {
    text.splitn(2, '.').all(|part| decimal(part).is_some())
}

fn counted(text: &str) -> Option<Counted<'_>> {
    let (name, digits) = text.rsplit_once(':')?;
    if name.is_empty() {
        return None;
    }
    let count = decimal(digits)?;
    Some(Counted { name, count })
}
