//! What harness asks a supervisor to run.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One run of one test. Its time limits do not count the time that harness takes over an update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub command: Invocation,
    /// The file that receives stdout and stderr, merged in order.
    pub output: OsString,
    /// How long the command may run.
    pub timeout: Duration,
    pub new_timeout: Option<NewTimeout>,
    pub timeout_signal: Option<TimeoutSignal>,
    /// How long the rest of the tree may live on after the command has ended.
    pub shutdown_grace: Duration,
    /// How long the tree has between TERM and KILL.
    pub kill_grace: Duration,
    pub attach: Option<AttachJob>,
    pub input: Input,
    /// The Unix socket at which the test's processes stop for a checkpoint, if they may. It exists
    /// only while the job runs.
    pub checkpoint_socket: Option<OsString>,
}

/// A timeout that takes the place of the first, and counts from a line of the command's output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTimeout {
    /// The regular expression that this line makes the output match.
    pub pattern: String,
    pub limit: Duration,
}

/// What the command alone gets at its timeout, and how long it has before its tree is stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeoutSignal {
    pub signal: i32,
    pub grace: Duration,
}

/// A program to start, with its arguments, working folder and environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub program: OsString,
    /// The arguments, beginning with the program's name as it was written.
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    /// Changes to the inherited environment, in order. `None` removes a variable.
    pub env: Vec<(OsString, Option<OsString>)>,
}

impl Invocation {
    /// Returns a variable's value as the program will see it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        match self.env.iter().rfind(|(changed, _)| changed == name) {
            Some((_, value)) => value.clone(),
            None => std::env::var_os(name),
        }
    }

    pub(super) fn to_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        if let Some((name, arguments)) = self.argv.split_first() {
            command.arg0(name).args(arguments);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.current_dir(&self.cwd);
        command
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), Some(value.into())));
    }

    pub fn unset(&mut self, name: &str) {
        self.env.push((name.into(), None));
    }
}

/// What a test's command reads as its standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Null,
    /// The very file or pipe that harness has as its own, with the same offset. A terminal does not
    /// suit: the command runs in a background process group, so reading one would suspend it.
    Inherited,
}

/// Stands for the target's pid in an attacher's arguments, which cannot hold this byte otherwise.
pub const PID_PLACEHOLDER: u8 = 0;

/// The part of an `attach:` test that runs beside its command, which starts the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttachJob {
    pub attacher: Invocation,
    /// The runtime for an attacher that needs one, if the target has no shared one.
    pub runtime: Option<OsString>,
    /// The target is the process that has a thread of this name.
    pub ready_thread: Option<String>,
    /// The target is ready only once the test's output matches this pattern.
    pub ready_output: Option<String>,
    /// The patterns that the attacher's output must match in each cycle.
    pub expect_output: Vec<String>,
    /// How many times the attacher runs.
    pub cycles: u32,
    /// It is `None` unless the target is to list its heap after each cycle.
    pub heap_requests: Option<HeapRequests>,
    /// After this long, the attacher gets a line on stdin.
    pub hold: Duration,
    /// The signal that ends the target after the last cycle.
    pub stop_signal: i32,
}

/// How a target is asked to list its heap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeapRequests {
    /// This and the target's pid are the path of a link to the cycle's number, which the target
    /// removes when it has finished.
    pub prefix: OsString,
    /// Only a target with a thread of this name does that.
    pub thread: String,
}
