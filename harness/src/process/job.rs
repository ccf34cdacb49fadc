//! What harness and a supervisor say to each other: one message each way per test.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys::Exit;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    pub program: OsString,
    /// Begins with the program's name as it was written.
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    /// Changes to the inherited environment; `None` removes a variable.
    pub env: Vec<(OsString, Option<OsString>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub command: Invocation,
    /// Receives stdout and stderr, merged in order.
    pub output: OsString,
    pub timeout: Duration,
    /// How long the rest of the tree may live on after the command has ended.
    pub shutdown_grace: Duration,
    /// Between TERM and KILL.
    pub kill_grace: Duration,
    pub attach: Option<AttachJob>,
    pub input: Input,
    /// The Unix socket at which the test's processes stop for a checkpoint, if they may.
    pub checkpoint_socket: Option<OsString>,
}

/// What a test's command reads as its standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Null,
    /// The very file or pipe that harness has as its own.
    Inherited,
}

/// Stands for the target's pid in an attacher's arguments, which cannot hold this byte otherwise.
pub const PID_PLACEHOLDER: u8 = 0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttachJob {
    pub attacher: Invocation,
    pub ready_thread: Option<String>,
    pub ready_output: Option<String>,
    pub expect_output: Vec<String>,
    pub cycles: u32,
    /// After this long, the attacher gets a line on stdin.
    pub hold: Duration,
    pub stop_signal: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttachFailure {
    EndedEarly,
    NeverReady,
    Attacher {
        cycle: u32,
        how: String,
        last_words: Option<String>,
        lacks_rights: bool,
    },
    StillTraced,
    DidNotStop,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub pid: u32,
    pub exit: Exit,
    /// The limit that it ran into.
    pub timed_out: Option<Duration>,
    pub interrupted: bool,
    /// Why the test could not be run or followed properly.
    pub failure: Option<String>,
    /// Some of its output could not be saved, or the disk was seen full while it ran.
    pub lacked_disk_space: bool,
    /// The processes that outlived the shutdown grace and were stopped, by pid and name.
    pub stragglers: Vec<(u32, String)>,
    /// A process survived KILL, so this supervisor cannot take another test.
    pub is_stuck: bool,
    /// The process of an `attach:` test that was sent the stop signal.
    pub target: Option<u32>,
    pub attach_failure: Option<AttachFailure>,
}

impl Invocation {
    /// A variable as the program will see it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let changed = self.env.iter().rev().find(|(changed, _)| changed == name);
        changed.map_or_else(|| std::env::var_os(name), |(_, value)| value.clone())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), Some(value.into())));
    }
}
