//! `completions`.

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::report::exit::Exit;
use crate::sys::console::Console;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that will read the script
    shell: Shell,
}

pub fn completions(args: &CompletionsArgs, console: &Console) -> Exit {
    // clap_complete offers hidden commands too, and clap cannot remove one.
    let all = Cli::command();
    let mut public = Command::new("harness")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(
            all.get_subcommands()
                .filter(|command| !command.is_hide_set()),
        );
    // Into memory first: clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public, all.get_name(), &mut script);
    console.print(&String::from_utf8_lossy(&script));
    Exit::Success
}
