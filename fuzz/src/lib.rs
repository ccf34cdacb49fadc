//! States what must hold for any input to harness's parsers.
//!
//! Each module has a `check` that a fuzz target calls, and that panics if a property is broken.
//! Some results are dropped, because the property is only that the call does not panic.
//! CONTRIBUTING.md says how to run the fuzzers.

pub mod profiles;
pub mod reports;
pub mod rules;

use annotate_snippets::Level;
use harness::error::Mistake;

/// Slow checks look at only this many items of an input, so that the fuzzer stays fast.
const SAMPLE_SIZE: usize = 4;

/// Checks that a mistake quotes the line of `text` that it names, and that it can be shown.
fn check_mistake(mistake: &Mistake, text: &str) {
    let named_line = text.lines().nth(mistake.line - 1).map(str::trim_end);
    assert_eq!(named_line, Some(mistake.text.trim_end()));
    mistake.render(Level::ERROR);
}
