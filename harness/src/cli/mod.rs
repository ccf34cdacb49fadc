//! The command line, with a file for each command. Flags end here: the layers below get plain data.

mod again;
mod common;
mod completions;
mod coverage;
mod doctor;
mod earlier;
mod history;
mod init;
mod list;
mod live;
mod man;
mod merge;
mod next_step;
mod replay;
mod schema;
mod source;
mod standard_input;
mod suppressions;
#[cfg(test)]
mod tests;
mod triage;

use std::io;
use std::path::PathBuf;

use annotate_snippets::{Group, Level, Renderer};
use clap::{Parser, Subcommand};

use crate::error::{Error, FileContext, Result};
use crate::gpu::hsa;
use crate::process;
use crate::report::exit::ExitCode;
use crate::sys::console::{Console, print_error};
use crate::sys::{Interrupt, guard};
use crate::text;
use crate::tool::host::{self, HostArgs};

const MAX_MISTAKES_SHOWN: usize = 20;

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
    /// Show on standard error what harness runs and decides; -vv shows more
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Run a suite's tests and judge them
    Run(Box<live::RunArgs>),
    /// Run one command as a suite of one test
    Exec(Box<live::ExecArgs>),
    /// Run one test of an earlier run in the foreground, or under gdb
    Replay(replay::ReplayArgs),
    /// Judge saved logs, one test each
    Triage(triage::TriageArgs),
    /// Join the reports of shards, or of several runs
    Merge(merge::MergeArgs),
    /// Show since when each finding has been there, over the runs of many nights
    History(history::HistoryArgs),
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
    /// Write the man pages into a folder
    Man(man::ManArgs),
    /// Print the JSON Schema of suites or of report.json
    Schema(schema::SchemaArgs),

    // harness starts itself in these roles. docs/architecture.md describes them.
    #[command(name = "__supervise", hide = true)]
    Supervise,
    #[command(name = "__keep", hide = true)]
    Keep,
    #[command(name = "__guard", hide = true)]
    Guard,
    #[command(name = "__hsa", hide = true)]
    Hsa,
    #[command(name = "__host", hide = true)]
    Host(HostArgs),
    #[command(name = "__start", hide = true)]
    Start {
        file: PathBuf,
        /// gdb adds the program, which the file names too.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _from_gdb: Vec<PathBuf>,
    },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    crate::sys::verbose::start(cli.verbose);
    let console = Console::default();
    let mut code = match dispatch(cli.command, &console) {
        Ok(code) => code,
        Err(error) => {
            explain(&error);
            ExitCode::BadInput
        }
    };
    guard::dismiss();
    if let Err(error) = console.close() {
        explain(&error);
        if code == ExitCode::Success {
            code = ExitCode::BadInput;
        }
    }
    match Interrupt::get().signal() {
        Some(signal) => ExitCode::Signal(signal),
        None => code,
    }
}

fn dispatch(command: Command, console: &Console) -> Result<ExitCode> {
    let writes_reports = matches!(
        command,
        Command::Run(_)
            | Command::Exec(_)
            | Command::Replay(_)
            | Command::Triage(_)
            | Command::Merge(_)
    );
    if writes_reports {
        Interrupt::listen()
            .map_err(|error| Error::Usage(format!("cannot listen for signals: {error}")))?;
    }
    match command {
        Command::Run(args) => args.carry_out(console),
        Command::Exec(args) => {
            let input = standard_input::inspect().cannot("inspect", "standard input")?;
            live::run(&args.into_request(input)?, console)
        }
        Command::Replay(args) => replay::replay(&args, console),
        Command::Triage(args) => triage::triage(&args.into_request()?, console),
        Command::Merge(args) => merge::merge(&args, console),
        Command::History(args) => history::history(&args, console),
        Command::Suppressions(command) => suppressions::run(&command, console),
        Command::Coverage(args) => coverage::coverage(&args, console),
        Command::List(args) => list::list(args, console),
        Command::Init(args) => init::init(&args, console),
        Command::Doctor(args) => doctor::doctor(&args, console),
        Command::Completions(args) => Ok(completions::completions(&args, console)),
        Command::Man(args) => man::man(&args, console),
        Command::Schema(args) => Ok(schema::schema(&args, console)),

        Command::Supervise => Ok(exit_code_of_role(&process::serve())),
        Command::Keep => Ok(match process::keep() {
            Ok(None) => ExitCode::Success,
            Ok(Some(signal)) => ExitCode::Signal(signal),
            Err(_) => ExitCode::BadInput,
        }),
        Command::Guard => {
            guard::serve();
            Ok(ExitCode::Success)
        }
        Command::Hsa => {
            // The answer gets a line of its own, whatever the driver has printed.
            console.print(&format!("\n{}\n", serde_json::json!(hsa::answer())));
            Ok(ExitCode::Success)
        }
        Command::Start { file, .. } => process::debugger::start(&file)
            .cannot("start the program of", file)
            .map(|()| ExitCode::Success),
        Command::Host(args) => {
            host::host(&args);
            Ok(ExitCode::Success)
        }
    }
}

/// When such a role fails, its other end has gone, or hears of it through the closed connection.
fn exit_code_of_role(served: &io::Result<()>) -> ExitCode {
    if served.is_ok() {
        ExitCode::Success
    } else {
        ExitCode::BadInput
    }
}

fn explain(error: &Error) {
    let Error::Mistakes(mistakes) = error else {
        let message = text::printable(&error.to_string()).into_owned();
        let group = Group::with_title(Level::ERROR.primary_title(message));
        print_error(&Renderer::styled().render(&[group]));
        return;
    };
    for mistake in mistakes.iter().take(MAX_MISTAKES_SHOWN) {
        print_error(&format!("{}\n", mistake.render(Level::ERROR)));
    }
    if mistakes.len() > MAX_MISTAKES_SHOWN {
        let more = text::count(mistakes.len() - MAX_MISTAKES_SHOWN, "more mistake");
        print_error(&format!("… and {more}"));
    }
}
