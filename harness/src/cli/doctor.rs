//! Implements `harness doctor`, which says whether harness can work on this machine.

use crate::doctor::{self, Chain};
use crate::error::Result;
use crate::report::exit::ExitCode;
use crate::sys::console::Console;
use crate::toolchain::Toolchain;

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// The C compiler that builds the planted leak [default: cc]
    #[arg(long, value_name = "COMMAND", env = "CC", hide_env_values = true)]
    cc: Option<String>,
}

pub fn doctor(args: &DoctorArgs, console: &Console) -> Result<ExitCode> {
    let toolchain = Toolchain::new(args.cc.as_deref(), None, None);
    let chain = doctor::examine(&toolchain, |check| console.print(&check.to_string()))?;
    match chain {
        Chain::Works => {
            console.print("\nThe chain works: a planted leak was found, and a rule excused it.\n");
            Ok(ExitCode::Success)
        }
        Chain::Broken => {
            console.print("\nThe chain does not work here: see the cures above.\n");
            Ok(ExitCode::Inconclusive)
        }
    }
}
