//! Implements `harness completions`, which prints a completion script for a shell.

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::report::exit::ExitCode;
use crate::sys::console::Console;

const PROGRAM: &str = "harness";

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub fn completions(args: &CompletionsArgs, console: &Console) -> ExitCode {
    // The script goes into memory first, because clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public_commands(), PROGRAM, &mut script);
    console.print(&String::from_utf8_lossy(&script));
    ExitCode::Success
}

/// Copies the command line's definition without its hidden commands. clap_complete would offer
/// those too, and clap cannot remove one.
fn public_commands() -> Command {
    let all = Cli::command();
    let visible = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    Command::new(PROGRAM)
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(visible)
}
