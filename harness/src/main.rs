//! A sanitizer test runner whose pass means that the sanitizer looked, and could have seen.
//!
//! docs/architecture.md maps the modules.

mod binary;
mod build;
mod cli;
mod console;
mod coverage;
mod ctest;
mod doctor;
mod error;
mod evidence;
mod exit;
mod files;
mod finding;
mod gpu;
mod launch;
mod parse;
mod process;
mod report;
mod run;
mod sanitizer;
mod shard;
mod suite;
mod suppressions;
mod symbolizer;
mod sync;
mod text;
mod tool;
mod triage;
mod verdict;

fn main() -> std::process::ExitCode {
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
