//! A process that cleans up after harness, even after one that was killed.
//!
//! It leads the process group of the helper commands, and ends that group when its stdin closes. A server
//! that leaves the group, as a compiler cache's does, lives on.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::sync::lock;
use super::{Interrupt, tree};

/// After TERM, and again after KILL.
const PATIENCE: Duration = Duration::from_secs(2);
/// harness sends folders, each ended by a NUL. An empty one says that it ends in good order.
const FAREWELL: &[u8] = b"\0";

static GUARD: Mutex<Option<Child>> = Mutex::new(None);

/// Holds `None` in a command that leaves signals alone, or if no process could be started.
fn summon() -> MutexGuard<'static, Option<Child>> {
    let is_wanted = Interrupt::get().is_listening();
    let mut guard = lock(&GUARD);
    if guard.is_none() && is_wanted && Interrupt::get().signal().is_none() {
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0("harness")
            .arg("__guard")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        *guard = command.spawn().ok();
    }
    guard
}

/// The guard cannot be dismissed while `start` runs.
pub(super) fn start_in_group<T>(start: impl FnOnce(Option<i32>) -> T) -> T {
    let guard = summon();
    start(guard.as_ref().map(|guard| guard.id().cast_signed()))
}

/// For a temporary folder that harness has made, by its absolute path.
pub fn remove_if_killed(folder: &Path) {
    tell(
        &mut summon(),
        &[folder.as_os_str().as_bytes(), b"\0"].concat(),
    );
}

/// Returns once no helper is left.
pub fn dismiss() {
    let mut guard = lock(&GUARD);
    tell(&mut guard, FAREWELL);
    // Waiting closes its stdin.
    let _ = guard.take().map(|mut guard| guard.wait());
}

fn tell(guard: &mut Option<Child>, message: &[u8]) {
    // A guard that is gone costs only the cleaning.
    let _ = guard
        .as_mut()
        .and_then(|guard| guard.stdin.as_mut())
        .map(|stdin| stdin.write_all(message));
}

/// The guard's own side.
pub fn serve() {
    // A helper may signal its whole group.
    let _ = nix::sys::signal::SigSet::all().thread_block();
    let mut said = Vec::new();
    let _ = io::stdin().read_to_end(&mut said);
    stop_group();
    let folders: Vec<_> = said
        .split_inclusive(|&byte| byte == 0)
        .filter_map(|name| name.strip_suffix(b"\0"))
        .collect();
    if folders.last().is_some_and(|last| !last.is_empty()) {
        folders
            .into_iter()
            .for_each(|folder| _ = std::fs::remove_dir_all(OsStr::from_bytes(folder)));
    }
}

fn stop_group() {
    let group = Pid::this();
    let _ = (
        killpg(group, Signal::SIGTERM),
        killpg(group, Signal::SIGCONT),
    );
    let start = Instant::now();
    while let members @ [_, ..] = &*tree::led_by_this_process()
        && start.elapsed() < 2 * PATIENCE
    {
        if start.elapsed() > PATIENCE {
            members
                .iter()
                .for_each(|&member| _ = kill(member, Signal::SIGKILL));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
