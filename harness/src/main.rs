//! A sanitizer test runner whose pass means that the sanitizer looked, and could have seen.
//!
//! docs/architecture.md maps the modules.

mod binary;
mod build;
mod cli;
mod console;
mod error;
mod evidence;
mod exit;
mod files;
mod finding;
mod launch;
mod parse;
mod process;
mod report;
mod run;
mod sanitizer;
mod suite;
mod suppressions;
mod text;
mod verdict;

fn main() -> std::process::ExitCode {
    cli::main().into()
}
