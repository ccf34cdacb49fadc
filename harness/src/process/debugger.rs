//! Runs a job's command under gdb, on harness's own terminal.
//!
//! gdb and its shell keep harness's environment. gdb starts the program through harness in the role
//! `__start`, which gives it the job's environment, working directory and arguments.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::{Invocation, LaunchFailure, Outcome};
use crate::sys::Interrupt;
use crate::text;

pub const DEBUGGER: &str = "gdb";
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);
/// The files that the commands below find in the folder that `FOLDER_VARIABLE` names.
const START_FILE: &str = "start";
const COMMANDS_FILE: &str = "commands.gdb";
const FOLDER_VARIABLE: &str = "HARNESS_GDB_FOLDER";
const LOGS_VARIABLE: &str = "HARNESS_GDB_LOGS";
const COMMANDS: &str = include_str!("debugger.gdb");

/// What `__start` is to become.
#[derive(Serialize, Deserialize)]
struct Start {
    command: Invocation,
    /// The file to read. gdb's own input is for its commands.
    input: Option<OsString>,
}

/// One run of a command under the debugger.
pub struct Session<'a> {
    pub command: &'a Invocation,
    pub input: Option<&'a Path>,
    /// How the paths of the runtimes' logs begin.
    pub log_prefix: &'a Path,
}

impl Session<'_> {
    /// Returns when the user leaves gdb. No time limit holds, and the program's status is not known.
    pub fn run(&self) -> Outcome {
        let failure = self.try_to_run().err();
        Outcome {
            failure: failure.map(|error| LaunchFailure::CouldNotStart(error.to_string())),
            ..Outcome::default()
        }
    }

    fn try_to_run(&self) -> io::Result<()> {
        // The environment may hold secrets, so it stays out of the log folder.
        let folder = tempfile::tempdir()?;
        crate::sys::guard::remove_if_killed(folder.path());
        let command = self.loadable_command();
        let start = Start {
            command: command.clone(),
            input: self.input.map(Into::into),
        };
        let start_file = folder.path().join(START_FILE);
        fs::write(&start_file, serde_json::to_vec(&start)?)?;
        let commands_file = folder.path().join(COMMANDS_FILE);
        fs::write(&commands_file, COMMANDS)?;

        let harness = std::env::current_exe()?;
        let wrapper = text::shell_line([harness.as_path(), "__start".as_ref(), &start_file]);
        let mut gdb = Command::new(DEBUGGER);
        gdb.args(["-q", "-ex", &format!("set exec-wrapper {wrapper}"), "-x"])
            .arg(commands_file);
        gdb.args(["-ex", "run", "--args"])
            .arg(&command.program)
            .current_dir(&command.cwd)
            // The wrapper's line and the commands are written for this shell.
            .env("SHELL", "/bin/sh")
            .env(FOLDER_VARIABLE, folder.path())
            .env(LOGS_VARIABLE, self.log_prefix)
            .env_remove("LD_PRELOAD");
        Interrupt::get().ignoring_sigint(|| wait(gdb.spawn()?))
    }

    /// gdb cannot load a script, but it follows a program that starts one.
    fn loadable_command(&self) -> Invocation {
        let mut command = self.command.clone();
        let mut magic = [0; 4];
        let read = File::open(&command.program).and_then(|mut file| file.read_exact(&mut magic));
        if read.is_err() || magic != *b"\x7fELF" {
            let script = std::mem::replace(&mut command.program, "/bin/sh".into());
            let shell = ["sh".into(), "-c".into(), r#"exec "$0" "$@""#.into(), script];
            command.argv.splice(..1, shell);
        }
        // These undo what gdb was given, unless the test sets them itself.
        let names = ["SHELL", "LINES", "COLUMNS", FOLDER_VARIABLE, LOGS_VARIABLE];
        let inherited = names.map(|name| (name.into(), std::env::var_os(name)));
        command.env.splice(..0, inherited);
        command
    }
}

fn wait(mut gdb: Child) -> io::Result<()> {
    while gdb.try_wait()?.is_none() {
        if Interrupt::get().signal().is_some() {
            // gdb ends its program on this signal. It may have ended by itself just now.
            let _ = kill(Pid::from_raw(gdb.id().cast_signed()), Signal::SIGTERM);
            gdb.wait()?;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    Ok(())
}

/// The `main` of `__start`. It returns only if it cannot become the program.
pub fn start(file: &Path) -> io::Result<()> {
    let Start { command, input } = serde_json::from_slice(&fs::read(file)?)?;
    let stdin = match input {
        Some(path) => File::open(path)?.into(),
        None => Stdio::null(),
    };
    Err(command.to_command().stdin(stdin).exec())
}
