//! Runs compilers, ctest and other helper commands so that none outlives the run or delays its end.
//!
//! Each helper joins the process group of the [`guard`], which ends the group when harness ends.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use super::{Interrupted, guard, limits};

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Runs a command to its end, as `Expression::run` does.
pub fn run(command: &duct::Expression) -> io::Result<Output> {
    run_within(command, Duration::MAX)
}

/// Returns what a command prints, without the last line ending, as `Expression::read` does.
pub fn read(command: &duct::Expression) -> io::Result<String> {
    let output = run(&command.stdout_capture())?;
    let text = String::from_utf8(output.stdout).map_err(io::Error::other)?;
    Ok(text.trim_end_matches(['\n', '\r']).into())
}

/// Runs a command to its end, or kills it after `limit` and fails with `TimedOut`.
pub fn run_within(command: &duct::Expression, limit: Duration) -> io::Result<Output> {
    let child = guard::start_in_group(|group| in_group(command, group)?.start())?;
    let start = Instant::now();
    while child.wait_timeout(BETWEEN_LOOKS)?.is_none() {
        // After a signal the guard stops it, gently enough for a compiler to remove its temporary
        // files.
        Interrupted::check()?;
        if start.elapsed() >= limit {
            child.kill()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
    child.into_output()
}

/// Starts a command whose output is read as it comes, as `Expression::reader` does.
///
/// A signal does not end such a read, so this is for the time before there is anything to report.
pub fn reader(command: &duct::Expression) -> io::Result<duct::ReaderHandle> {
    guard::start_in_group(|group| in_group(command, group)?.reader())
}

/// Prepares to start harness again, for a hidden subcommand that cleans up after it.
///
/// The process gets a group of its own, so that it outlives a signal to harness's group.
pub fn own_subcommand(name: &str) -> Command {
    // The link still works after the file has been replaced by a newer build.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("harness").arg(name).process_group(0);
    limits::restore_in(&mut command);
    command
}

/// Makes a command join a process group. It fails after a signal, when nothing new should start.
fn in_group(expression: &duct::Expression, group: Option<i32>) -> io::Result<duct::Expression> {
    Interrupted::check()?;
    Ok(expression.before_spawn(move |command| {
        if let Some(group) = group {
            command.process_group(group);
        }
        limits::restore_in(command);
        Ok(())
    }))
}
