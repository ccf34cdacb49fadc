//! A sanitizer test runner whose pass means that the sanitizer looked, and could have seen.
//!
//! docs/architecture.md maps the modules.

mod binary;
mod build;
mod cli;
pub mod coverage;
mod doctor;
pub mod error;
mod evidence;
pub mod finding;
mod gpu;
mod hang;
mod history;
mod id;
mod launch;
mod leaks;
mod names;
mod output;
pub mod parse;
mod process;
mod protocol;
mod record;
mod report;
mod run;
pub mod sanitizer;
mod suite;
pub mod suppressions;
mod sys;
pub mod text;
mod tool;
mod toolchain;
mod triage;
mod verdict;

/// Runs the command line that this process was started with.
pub fn main() -> std::process::ExitCode {
    cli::main().into()
}

/// Property tests run the same cases every time, so that a failure is never chance.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
