//! The command line: one file per command.

mod common;
mod completions;
mod coverage;
mod doctor;
mod init;
mod list;
mod live;
mod merge;
mod schema;
mod selection;
mod source;
mod suppressions;
mod triage;

use annotate_snippets::{Level, Renderer};
use clap::{Parser, Subcommand};

use crate::error::{Error, Result};
use crate::gpu::hsa;
use crate::process;
use crate::report::exit::Exit;
use crate::symbolizer;
use crate::sys::console::{Console, print_error};
use crate::sys::{Interrupt, guard};
use crate::text;
use crate::tool::host::{self, HostArgs};

const EXIT_CODES: &str = "\
Exit codes:
  0      every test passed or was skipped
  1      a finding that no rule excuses
  2      bad usage or input
  3      no such finding, but a test is broken or unchecked, or no test was checked
  128+N  stopped by signal N";

/// Runs workloads under the sanitizers. A pass means that the sanitizer looked, and could have seen.
#[derive(Parser)]
#[command(name = "harness", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a suite's tests and judge them
    Run(Box<live::RunArgs>),
    /// Run one command as a suite of one test
    Exec(Box<live::ExecArgs>),
    /// Judge saved logs, one test each
    Triage(triage::TriageArgs),
    /// Join the reports of shards, or of several runs
    Merge(merge::MergeArgs),
    /// Check, audit and suggest suppression rules
    #[command(subcommand)]
    Suppressions(suppressions::Command),
    /// Show which functions ran under the sanitizer, and which hot ones never did
    Coverage(coverage::CoverageArgs),
    /// List a suite's tests without running them
    List(list::ListArgs),
    /// Write the shipped suites and suppressions into a folder
    Init(init::InitArgs),
    /// Check this machine, and show that a planted leak is found
    Doctor(doctor::DoctorArgs),
    /// Print a completion script for a shell
    Completions(completions::CompletionsArgs),
    /// Print the JSON Schema of suites or of report.json
    Schema(schema::SchemaArgs),
    #[command(name = "__supervise", hide = true)]
    Supervise,
    #[command(name = "__guard", hide = true)]
    Guard,
    #[command(name = "__hsa", hide = true)]
    Hsa,
    #[command(name = "__host", hide = true)]
    Host(HostArgs),
}

pub fn main() -> Exit {
    if symbolizer::is_this_process() {
        return symbolizer::serve().map_or(Exit::BadInput, |()| Exit::Success);
    }
    let console = Console::default();
    let exit = dispatch(Cli::parse().command, &console).unwrap_or_else(|error| explain(&error));
    guard::dismiss();
    match (
        Interrupt::get().signal(),
        console.close().map_err(|error| explain(&error)),
    ) {
        (Some(signal), _) => Exit::Signal(signal),
        (None, Err(failure)) if exit == Exit::Success => failure,
        _ => exit,
    }
}

fn dispatch(command: Command, console: &Console) -> Result<Exit> {
    if matches!(
        command,
        Command::Run(_) | Command::Exec(_) | Command::Triage(_) | Command::Merge(_)
    ) {
        Interrupt::listen()
            .map_err(|error| Error::Usage(format!("cannot listen for signals: {error}")))?;
    }
    match command {
        Command::Run(args) => live::run(*args, console),
        Command::Exec(args) => live::exec(*args, console),
        Command::Triage(args) => triage::triage(&args, console),
        Command::Schema(args) => Ok(schema::schema(&args, console)),
        Command::Merge(args) => merge::merge(&args, console),
        Command::Hsa => {
            console.print(&format!("\n{}\n", serde_json::json!(hsa::answer())));
            Ok(Exit::Success)
        }
        Command::Suppressions(command) => suppressions::run(&command, console),
        Command::Coverage(args) => coverage::coverage(&args, console),
        Command::List(args) => list::list(&args, console),
        Command::Init(args) => init::init(&args, console),
        Command::Doctor(args) => doctor::doctor(&args, console),
        Command::Completions(args) => Ok(completions::completions(&args, console)),
        Command::Host(args) => {
            host::host(&args);
            Ok(Exit::Success)
        }
        Command::Guard => {
            guard::serve();
            Ok(Exit::Success)
        }
        // When this fails harness has gone, or hears of it through the closed pipe.
        Command::Supervise => Ok(process::serve().map_or(Exit::BadInput, |()| Exit::Success)),
    }
}

fn explain(error: &Error) -> Exit {
    const MAX_MISTAKES: usize = 20;
    match error {
        Error::Mistakes(mistakes) => {
            mistakes
                .iter()
                .take(MAX_MISTAKES)
                .for_each(|mistake| print_error(&(mistake.render(Level::ERROR) + "\n")));
            if let more @ 1.. = mistakes.len().saturating_sub(MAX_MISTAKES) {
                print_error(&format!("… and {}", text::count(more, "more mistake")));
            }
        }
        _ => {
            let title =
                Level::ERROR.primary_title(text::printable(&error.to_string()).into_owned());
            print_error(&Renderer::styled().render(&[annotate_snippets::Group::with_title(title)]));
        }
    }
    Exit::BadInput
}
