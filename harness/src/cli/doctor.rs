//! `doctor`.

use crate::doctor;
use crate::error::Result;
use crate::report::exit::Exit;
use crate::sys::console::Console;
use crate::toolchain::Toolchain;

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// The C compiler that builds the planted leak [default: cc]
    #[arg(long, value_name = "COMMAND", env = "CC", hide_env_values = true)]
    cc: Option<String>,
}

pub fn doctor(args: &DoctorArgs, console: &Console) -> Result<Exit> {
    let toolchain = Toolchain::new(args.cc.as_deref(), None, None);
    let (exit, conclusion) =
        match doctor::examine(&toolchain, |check| console.print(&check.to_string()))? {
            doctor::Chain::Works => (
                Exit::Success,
                "The chain works: a planted leak was found, and a rule excused it.",
            ),
            doctor::Chain::Broken => (
                Exit::Inconclusive,
                "The chain does not work here: see the cures above.",
            ),
        };
    console.print(&format!("\n{conclusion}\n"));
    Ok(exit)
}
