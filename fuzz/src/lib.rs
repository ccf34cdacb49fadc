//! What must hold for any input to harness's parsers. docs/architecture.md says how to run the fuzzers.

pub mod profiles;
pub mod reports;
pub mod rules;

/// harness has no library, so its parsers are compiled in from their source.
#[path = "../../harness/src"]
#[allow(dead_code, unused_imports)]
mod harness {
    pub mod error;
    pub mod files;
    pub mod finding;
    pub mod parse;
    pub mod sanitizer;
    pub mod suppressions;
    pub mod text;

    /// Without the part that runs `llvm-profdata`.
    pub mod coverage {
        mod instrumentation;
        mod lines;
        pub mod names;
        mod profile;
        mod sample_text;
        mod samples;

        pub use profile::Profile;
        pub use samples::Samples;
    }
}

// Their `crate::` paths lead here.
use harness::{coverage, error, files, finding, parse, sanitizer, suppressions, text};

/// A refusal quotes the line that it names, and can be shown.
fn check_mistake(mistake: &error::Mistake, text: &str) {
    assert_eq!(
        text.lines().nth(mistake.line - 1).map(str::trim_end),
        Some(mistake.text.trim_end())
    );
    mistake.render(annotate_snippets::Level::ERROR);
}
