//! Examines whether harness can work on this machine.
//!
//! Only the planted leak of `chain` decides that. The other checks explain why it fails, or warn
//! of what only some tests need.

mod chain;
mod check;
mod command;
mod compilers;
mod kernel;
mod rocm;
mod workbench;

pub use chain::Chain;
use check::Check;
use workbench::Workbench;

use crate::error::Result;
use crate::toolchain::Toolchain;

/// Makes all the checks, and hands each to `show` as soon as it is made.
pub fn examine(toolchain: &Toolchain, show: impl Fn(Check)) -> Result<Chain> {
    let bench = Workbench::new()?;
    compilers::check(toolchain, &bench, &show);
    if let Some(other) = compilers::of_other_family(&toolchain.cc) {
        compilers::check(&other, &bench, &show);
    }
    show(kernel::ptrace(&bench));
    show(kernel::aslr(&toolchain.cc));
    show(rocm::installation());
    if let Some(check) = rocm::amdclang() {
        show(check);
    }
    show(rocm::gpus());
    Ok(chain::check(toolchain, &bench, &show))
}
