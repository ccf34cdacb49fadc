//! Runs the YAML reader within limits, and words its errors for the author of a suite.

use std::collections::BTreeSet;

use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::{self, Scanner, StrInput};
use serde_saphyr::{Error, Location, Options, UserMessageFormatter};

use super::format::SuiteFile;
use super::source::Source;
use super::suite_error::SEE_LIMITS;
use crate::error::{Advice, Mistake, NotUtf8};
use crate::sys::files;
use crate::text;

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 16_000_000;

/// Reads the file's keys and values, without judging what they say.
pub fn read(source: &Source) -> Result<SuiteFile, Vec<Mistake>> {
    let garbled = garbled_lines(source);
    if !garbled.is_empty() {
        return Err(garbled);
    }
    serde_saphyr::from_str_with_options(&source.content, options(source.content.len()))
        .map_err(|error| vec![explain(source, &error)])
}

/// A mistake for each line on which something other than a comment is not UTF-8.
fn garbled_lines(source: &Source) -> Vec<Mistake> {
    if !text::is_garbled(&source.content) {
        return Vec::new();
    }
    let numbers = garbled_line_numbers(&source.content);
    let file = files::shown(&source.path);
    let mut mistakes = Vec::new();
    for (number, line) in (1..).zip(source.content.lines()) {
        if !numbers.contains(&number) {
            continue;
        }
        if mistakes.len() == Mistake::MOST {
            mistakes.insert(0, Mistake::new(&file, number, line, Mistake::TOO_MANY));
            break;
        }
        mistakes.push(Mistake::of(&file, number, line, &NotUtf8));
    }
    mistakes
}

/// Only YAML's own scanner can tell a comment from a `#` in quotes or in a block of text.
///
/// It stops at a syntax error, which the reader then meets as well.
fn garbled_line_numbers(content: &str) -> BTreeSet<usize> {
    let without_comments = granit_parser::options! { emit_comments: false };
    let tokens = Scanner::with_options(StrInput::new(content), without_comments);
    let mut numbers = BTreeSet::new();
    for token in tokens.map_while(Result::ok) {
        let span = token.span();
        let written = span.slice(content).unwrap_or_default();
        for (number, line) in (span.start.line()..).zip(written.lines()) {
            if text::is_garbled(line) {
                numbers.insert(number);
            }
        }
    }
    numbers
}

/// The limits on nesting, and on how much aliases may multiply a suite.
///
/// They grow with the file, so that a large suite may use an anchor in every test while a small
/// bomb is stopped early.
fn options(file_bytes: usize) -> Options {
    let nodes = (250_000 + 4 * file_bytes).min(MAX_NODES);
    // A list or a map is two events, and a key that a merge overrides is replayed without
    // becoming a node.
    let events = 4 * nodes;
    let mut options = Options::default();
    options.with_snippet = false;
    options.alias_limits.max_total_replayed_events = events;
    if let Some(budget) = &mut options.budget {
        budget.enforce_alias_anchor_ratio = false;
        budget.max_depth = MAX_DEPTH;
        budget.max_nodes = nodes;
        budget.max_aliases = nodes;
        budget.max_anchors = nodes;
        budget.max_merge_keys = nodes;
        budget.max_events = events;
        budget.max_recorded_anchor_events = events;
        budget.max_total_scalar_bytes = (64 << 20) + 64 * file_bytes;
    }
    options
}

fn explain(source: &Source, error: &Error) -> Mistake {
    let location = error.location().unwrap_or(Location::UNKNOWN);
    let mistake = |message: &str| source.mistake(location, message);
    match error.original_error() {
        Error::AliasReplayStackDepthExceeded { .. }
        | Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => {
            let message = format!("this is nested deeper than the limit of {MAX_DEPTH} levels");
            mistake(&message).help(SEE_LIMITS)
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            let message = "with its aliases written out, this suite is larger than the limit";
            mistake(message).help(SEE_LIMITS)
        }
        Error::SerdeUnknownField {
            field, expected, ..
        } => mistake(&format!("unknown key `{field}`")).help(text::suggest(field, expected)),
        Error::SerdeMissingField { field, .. } => {
            mistake(&format!("`{field}` is missing")).help(format!("add `{field}:`"))
        }
        Error::DuplicateMappingKey { key, .. } => {
            let key = key.as_deref().unwrap_or_default();
            mistake(&format!("the key `{key}` is given twice")).help("keep one of them")
        }
        _ if source.content.lines().all(is_blank_or_comment) => {
            mistake("this suite is empty").help("start with `tests:`")
        }
        other => {
            let mistake = mistake(&without_position(other));
            let help = likely_cure(&mistake.text, &source.content);
            mistake.help(help)
        }
    }
}

fn is_blank_or_comment(line: &str) -> bool {
    let line = line.trim();
    line.is_empty() || line.starts_with('#')
}

/// The reader's own words. They end in the position, which a mistake shows by itself.
fn without_position(error: &Error) -> String {
    let said = error.render_with_formatter(&UserMessageFormatter);
    match said.rsplit_once(" at line ") {
        Some((message, _position)) => message.into(),
        None => said,
    }
}

/// Guesses what lies behind an error that the reader met on `line`.
fn likely_cure(line: &str, content: &str) -> String {
    let cure = if line.contains("${") && line.contains(['[', ']']) {
        "inside [...], a word with `${…}` needs quotes"
    } else if text::is_garbled(line.split('#').next().unwrap_or(line)) {
        return format!("{NotUtf8}: {}", NotUtf8.help());
    } else if content.contains('\u{a0}') {
        "the file holds a non-breaking space, which YAML does not take for a blank"
    } else if line.contains('\t') {
        "YAML is indented with blanks, not tabs"
    } else {
        "docs/suites.md lists the keys and the form of their values"
    };
    cure.into()
}
