//! What must hold for any input to harness's parsers. docs/architecture.md says how to run the fuzzers.

pub mod profiles;
pub mod reports;
pub mod rules;

use harness::error;

/// A refusal quotes the line that it names, and can be shown.
fn check_mistake(mistake: &error::Mistake, text: &str) {
    assert_eq!(
        text.lines().nth(mistake.line - 1).map(str::trim_end),
        Some(mistake.text.trim_end())
    );
    mistake.render(annotate_snippets::Level::ERROR);
}
