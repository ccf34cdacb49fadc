//! Implements `harness man`, which writes a man page for harness and for each of its commands.

use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;

use super::Cli;
use crate::error::{FileContext, Result};
use crate::report::exit::ExitCode;
use crate::sys::console::Console;

#[derive(clap::Args)]
pub struct ManArgs {
    /// The folder for the pages, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn man(args: &ManArgs, console: &Console) -> Result<ExitCode> {
    let folder = &args.folder;
    fs::create_dir_all(folder).cannot("create", folder)?;
    clap_mangen::generate_to(Cli::command(), folder).cannot("write man pages into", folder)?;
    console.print(&format!("wrote the man pages into {}\n", folder.display()));
    Ok(ExitCode::Success)
}
