//! Shows a replayed test's output while it runs.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::sys::wait_until_writable;

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// The test that `replay` is about. Those that it depends on run as they do in any run.
#[derive(Clone, Copy)]
pub struct Foreground {
    pub position: usize,
    pub is_debugged: bool,
}

/// Copies to standard output what is appended to `log` during `launch`.
///
/// The test writes to the same pipe as in a run, so a slow terminal cannot change its timing.
pub fn showing<T>(log: &Path, launch: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        // The verdict does not depend on this copy, and a reader that has gone is noticed later.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            let mut file = None;
            let mut ends_line = true;
            loop {
                let is_last = ended.recv_timeout(BETWEEN_LOOKS) != Err(RecvTimeoutError::Timeout);
                file = file.or_else(|| File::open(log).ok());
                if let Some(file) = &mut file {
                    copy_what_is_there(file, &mut ends_line)?;
                }
                if is_last {
                    return if ends_line { Ok(()) } else { print(b"\n") };
                }
            }
        });
        let result = launch();
        drop(running);
        result
    })
}

fn copy_what_is_there(file: &mut File, ends_line: &mut bool) -> io::Result<()> {
    // A piece of this size cannot block, so a signal ends the replay even if the reader has stalled.
    let mut piece = [0; nix::libc::PIPE_BUF];
    while let length @ 1.. = file.read(&mut piece)? {
        print(&piece[..length])?;
        *ends_line = piece[length - 1] == b'\n';
    }
    Ok(())
}

fn print(bytes: &[u8]) -> io::Result<()> {
    wait_until_writable(io::stdout())?;
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}
