//! Runs compilers, ctest and other helper commands so that none outlives the run or delays its end.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use super::{Interrupted, guard};

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// As `Expression::run`.
pub fn run(command: &duct::Expression) -> io::Result<Output> {
    run_within(command, Duration::MAX)
}

/// What it printed, as `Expression::read`.
pub fn read(command: &duct::Expression) -> io::Result<String> {
    let text =
        String::from_utf8(run(&command.stdout_capture())?.stdout).map_err(io::Error::other)?;
    Ok(text.trim_end_matches(['\n', '\r']).into())
}

/// Past `limit`, the error is `TimedOut`.
pub fn run_within(command: &duct::Expression, limit: Duration) -> io::Result<Output> {
    let (child, start) = (
        guard::start_in_group(|group| joining(command, group)?.start())?,
        Instant::now(),
    );
    while child.wait_timeout(BETWEEN_LOOKS)?.is_none() {
        // The guard stops it, gently enough for a compiler to remove its temporary files.
        Interrupted::check()?;
        if start.elapsed() >= limit {
            child.kill()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
    child.into_output()
}

/// For one that serves the whole run.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    guard::start_in_group(|group| command.process_group(group.unwrap_or(0)).spawn())
}

/// As `Expression::reader`. Reading blocks, so this is for the time before there is anything to report.
pub fn reader(command: &duct::Expression) -> io::Result<duct::ReaderHandle> {
    guard::start_in_group(|group| joining(command, group)?.reader())
}

fn joining(command: &duct::Expression, group: Option<i32>) -> io::Result<duct::Expression> {
    Interrupted::check()?;
    let join = move |command: &mut Command| {
        if let Some(group) = group {
            command.process_group(group);
        }
        Ok(())
    };
    Ok(command.before_spawn(join))
}
