//! Runs the commands that the doctor tries, any of which may fail or hang.

use std::ffi::OsString;
use std::io;
use std::process::{ExitStatus, Output};
use std::time::Duration;

use crate::toolchain::Compiler;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Why a command did not do what the doctor asked of it.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The command did not start, or did not end in time.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The command failed, and this is the first line of its standard error.
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    FailedSilently(ExitStatus),
}

impl CommandError {
    /// Explains a command that has ended without doing its job, in its own words if it has any.
    pub fn failed(output: &Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr);
        match stderr.lines().find(|line| !line.trim().is_empty()) {
            Some(line) => Self::Failed(line.into()),
            None => Self::FailedSilently(output.status),
        }
    }
}

/// Runs a command to its end, whatever its exit code, and kills it if it takes too long.
pub fn run(command: &duct::Expression) -> io::Result<Output> {
    let child = command
        .stdin_null()
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .start()?;
    if let Some(output) = child.wait_timeout(TIME_LIMIT)? {
        return Ok(output.clone());
    }
    child.kill()?;
    Err(io::ErrorKind::TimedOut.into())
}

/// Runs a command that must succeed, and returns what it prints.
pub fn read(command: &duct::Expression) -> Result<String, CommandError> {
    let output = run(command)?;
    if !output.status.success() {
        return Err(CommandError::failed(&output));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Runs a compiler that must succeed, and returns what it prints.
pub fn run_compiler(compiler: &Compiler, arguments: &[OsString]) -> Result<String, CommandError> {
    let program = &compiler.words[0];
    let own_flags = &compiler.words[1..];
    read(&duct::cmd(program, [own_flags, arguments].concat()))
}
