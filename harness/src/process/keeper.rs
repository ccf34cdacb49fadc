//! The keeper is the parent of one supervisor, and ends that supervisor's test if it is killed.
//!
//! It is a subreaper too, so whatever the supervisor leaves comes to it, in any session and with any
//! environment. It does not depend on harness, and so does its work when both are killed together.
//! harness could not be that subreaper: it would also adopt the servers that compilers start.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Instant;

use nix::sys::signal::SigSet;

use super::children::{BETWEEN_KILLS, Children, KILL_PATIENCE};
use crate::sys::helper;

/// A keeper exits with this plus the number of the signal that killed its supervisor.
const SIGNAL_BASE: i32 = 128;

/// Prepares to start a keeper, which hands its stdin and stdout on to a new supervisor.
pub(super) fn command() -> Command {
    let mut command = helper::own_subcommand("__keep");
    // With another name, it is still there to clean up after `pkill -9 -f harness`.
    command.arg0("hrn-keeper");
    command
}

/// The keeper's `main`. Returns the signal that killed the supervisor, if one did.
pub fn keep() -> io::Result<Option<i32>> {
    nix::sys::prctl::set_child_subreaper(true)?;
    let mut supervisor = helper::own_subcommand("__supervise").spawn()?;
    // This comes after the start, because a child would inherit the mask.
    let _ = SigSet::all().thread_block();
    let status = supervisor.wait();
    // A supervisor that ends in good order has already killed all that can be killed.
    if !status.as_ref().is_ok_and(ExitStatus::success) {
        kill_orphans();
    }
    let status = status?;
    if status.success() || status.signal().is_some() {
        return Ok(status.signal());
    }
    Err(io::Error::other(status.to_string()))
}

/// Nobody is left to read their output or to answer their checkpoints, so they get no grace.
fn kill_orphans() {
    let mut orphans = Children::default();
    let start = Instant::now();
    orphans.reap();
    while !orphans.are_gone() && start.elapsed() < KILL_PATIENCE {
        orphans.kill();
        std::thread::sleep(BETWEEN_KILLS);
        orphans.reap();
    }
}

/// Returns how a supervisor ended, given how its keeper did.
pub(super) fn status_of_supervisor(keeper: ExitStatus) -> ExitStatus {
    match keeper.code() {
        Some(code) if code > SIGNAL_BASE => ExitStatus::from_raw(code - SIGNAL_BASE),
        _ => keeper,
    }
}
