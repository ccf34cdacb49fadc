//! The guard is a process that cleans up after harness, even after one that was killed.
//!
//! It leads the process group of the helper commands, and ends that group when its stdin closes. A
//! server that leaves the group, as a compiler cache's does, lives on.
//!
//! On the guard's stdin, harness names its temporary folders, each ended by a NUL. An empty name at
//! the end says that harness is ending in good order, and so removes the folders itself.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::unistd::Pid;

use super::sync::lock;
use super::{Interrupt, helper, tree};

/// How long the helpers get to end after TERM, and again after KILL.
const PATIENCE: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
const END_OF_NAME: u8 = 0;

static GUARD: Mutex<Option<Child>> = Mutex::new(None);

/// Locks the guard, and starts it first if need be.
///
/// There is no guard in a command that leaves signals alone, or if no process could be started.
fn lock_started() -> MutexGuard<'static, Option<Child>> {
    let interrupt = Interrupt::get();
    // This comes before the lock, because the signal thread takes the two locks in this order.
    let is_wanted = interrupt.is_listening();
    let mut guard = lock(&GUARD);
    if guard.is_none() && is_wanted && interrupt.signal().is_none() {
        *guard = helper::own_subcommand("__guard")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .ok();
    }
    guard
}

/// Calls `start` with the guard's process group, if there is a guard. The guard cannot be dismissed
/// during the call.
pub(super) fn start_in_group<T>(start: impl FnOnce(Option<i32>) -> T) -> T {
    let guard = lock_started();
    let group = guard.as_ref().map(|process| process.id().cast_signed());
    start(group)
}

/// Has the guard remove a temporary folder if harness is killed. The path must be absolute.
pub fn remove_if_killed(folder: &Path) {
    if let Some(process) = lock_started().as_mut() {
        send_name(process, folder.as_os_str().as_bytes());
    }
}

/// Ends the guard, and returns once no helper is left.
pub fn dismiss() {
    let mut guard = lock(&GUARD);
    if let Some(mut process) = guard.take() {
        send_name(&mut process, b"");
        // Waiting closes its stdin.
        let _ = process.wait();
    }
}

fn send_name(guard: &mut Child, name: &[u8]) {
    if let Some(stdin) = &mut guard.stdin {
        // If the guard has gone, only the cleaning is lost.
        let _ = stdin.write_all(&[name, &[END_OF_NAME]].concat());
    }
}

/// The guard's `main`.
pub fn serve() {
    // A helper may signal its whole group, which includes the guard.
    let _ = SigSet::all().thread_block();
    let mut received = Vec::new();
    let _ = io::stdin().read_to_end(&mut received);
    stop_group();
    for folder in folders_left_behind(&received) {
        let _ = std::fs::remove_dir_all(folder);
    }
}

/// Returns the folders that harness named, unless it ended in good order.
fn folders_left_behind(received: &[u8]) -> Vec<&OsStr> {
    let mut names: Vec<_> = received
        .split(|&byte| byte == END_OF_NAME)
        .map(OsStr::from_bytes)
        .collect();
    // What follows the last NUL is nothing, or a name that was cut short.
    names.pop();
    if names.last().is_some_and(|last| last.is_empty()) {
        return Vec::new();
    }
    names
}

fn stop_group() {
    let group = Pid::this();
    let _ = killpg(group, Signal::SIGTERM);
    let _ = killpg(group, Signal::SIGCONT);
    let start = Instant::now();
    while start.elapsed() < 2 * PATIENCE {
        let members = tree::led_by_this_process();
        if members.is_empty() {
            return;
        }
        // KILL goes to each member, because sent to the group it would end the guard too.
        if start.elapsed() > PATIENCE {
            for member in members {
                let _ = kill(member, Signal::SIGKILL);
            }
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_from_a_harness_that_was_killed_are_removed() {
        assert_eq!(folders_left_behind(b"/a\0/b\0"), ["/a", "/b"]);
        assert_eq!(folders_left_behind(b"/a\0/cut/sh"), ["/a"]);
        assert!(folders_left_behind(b"/a\0/b\0\0").is_empty());
        assert!(folders_left_behind(b"").is_empty());
    }
}
