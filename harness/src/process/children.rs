//! Starts, signals and reaps a test's processes.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::Invocation;
use crate::sys::{Exit, tree};

/// How long KILL is repeated. A process in an uninterruptible driver call may never die.
pub const KILL_PATIENCE: Duration = Duration::from_secs(30);
pub const BETWEEN_KILLS: Duration = Duration::from_millis(20);

/// The processes below a supervisor, which include the orphans that it has adopted.
///
/// A process may end between being listed and being signalled, so a failed `kill` is ignored.
#[derive(Default)]
pub struct Children {
    /// The processes that the supervisor itself started, and how they ended. Each leads a group.
    started: HashMap<Pid, Option<Exit>>,
    are_any_left: bool,
}

impl Children {
    /// Starts a program in a new process group. Both its stdout and its stderr go to `output`.
    pub fn start(
        &mut self,
        invocation: &Invocation,
        stdin: Stdio,
        output: OwnedFd,
    ) -> io::Result<Pid> {
        let mut command = invocation.to_command();
        command
            .process_group(0)
            .stdin(stdin)
            .stdout(output.try_clone()?)
            .stderr(output);
        let pid = Pid::from_raw(command.spawn()?.id().cast_signed());
        self.started.insert(pid, None);
        self.are_any_left = true;
        Ok(pid)
    }

    /// Returns how a process that `start` returned has ended, if it has.
    pub fn exit_of(&self, pid: Pid) -> Option<&Exit> {
        self.started.get(&pid)?.as_ref()
    }

    pub fn has_ended(&self, pid: Pid) -> bool {
        self.exit_of(pid).is_some()
    }

    pub fn are_gone(&self) -> bool {
        !self.are_any_left
    }

    /// Collects every child that has ended, without waiting for the others.
    pub fn reap(&mut self) {
        loop {
            let mut status = 0;
            // nix's wrapper would lose the pid of a process that a real-time signal killed.
            // SAFETY: waitpid writes only to `status`.
            let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) };
            if pid <= 0 {
                self.are_any_left = pid == 0 || Errno::last() != Errno::ECHILD;
                return;
            }
            // A pid that has already ended once belongs to another process now.
            if let Some(exit @ None) = self.started.get_mut(&Pid::from_raw(pid)) {
                *exit = exit_in(status);
            }
        }
    }

    /// Sends TERM to the whole tree, and then CONT so that a suspended process can act on it.
    pub fn terminate(&self) {
        let processes = tree::descendants();
        for signal in [Signal::SIGTERM, Signal::SIGCONT] {
            for process in &processes {
                let _ = kill(process.pid, signal);
            }
        }
    }

    /// Sends KILL to the whole tree.
    pub fn kill(&self) {
        let processes = tree::descendants();
        // A group dies at once, however fast it forks.
        for (&leader, exit) in &self.started {
            if exit.is_none() {
                let _ = killpg(leader, Signal::SIGKILL);
            }
        }
        for process in processes {
            let _ = kill(process.pid, Signal::SIGKILL);
        }
    }
}

/// Decodes a status from `waitpid`. Returns `None` if the process was only suspended.
fn exit_in(status: i32) -> Option<Exit> {
    if libc::WIFEXITED(status) {
        Some(Exit::Code(libc::WEXITSTATUS(status)))
    } else if libc::WIFSIGNALED(status) {
        Some(Exit::Signal(libc::WTERMSIG(status)))
    } else {
        None
    }
}
