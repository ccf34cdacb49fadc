//! Examines the machine. Only the planted leak decides; the other checks explain, or warn of what some tests need.

mod chain;
mod check;
mod compilers;
mod kernel;
mod rocm;
mod workbench;

pub use chain::Chain;
use check::Check;
use workbench::Workbench;

use crate::error::Result;
use crate::toolchain::Toolchain;

/// Shows the checks as they are made.
pub fn examine(toolchain: &Toolchain, show: impl Fn(Check)) -> Result<Chain> {
    let bench = Workbench::new()?;
    compilers::check(toolchain, &bench)
        .into_iter()
        .for_each(&show);
    if let Some(other) = compilers::of_other_family(&toolchain.cc) {
        compilers::check(&other, &bench).into_iter().for_each(&show);
    }
    show(kernel::ptrace(&bench));
    show(kernel::aslr(&toolchain.cc));
    show(rocm::installation());
    rocm::amdclang().into_iter().for_each(&show);
    show(rocm::gpus());
    Ok(chain::check(toolchain, &bench, show))
}
