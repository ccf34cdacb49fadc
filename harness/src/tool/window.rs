//! Follows the threads that a tool starts while it detaches or finalizes.
//!
//! Such threads write the tool's output, so they get the shutdown grace to finish.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

const THREADS_FOLDER: &str = "/proc/self/task";
const BETWEEN_LOOKS: Duration = Duration::from_millis(2);

/// The threads that were started in the shutdown window, and have not been seen to end.
pub struct Window {
    threads: HashSet<OsString>,
    grace: Duration,
}

impl Window {
    pub fn new(grace: Duration) -> Self {
        // TSan starts a thread of its own along with the first one of the process. Having it do so
        // now keeps that thread from passing for one of the tool's.
        if let Ok(thread) = std::thread::Builder::new().spawn(|| ()) {
            let _ = thread.join();
        }
        Self {
            threads: HashSet::new(),
            grace,
        }
    }

    /// Runs `call`, and notes the threads that it leaves running.
    pub fn watch(&mut self, call: impl FnOnce()) {
        let before = thread_ids();
        call();
        for thread in thread_ids() {
            if !before.contains(&thread) {
                self.threads.insert(thread);
            }
        }
    }

    /// Waits for the threads for the grace or for `limit`, whichever is shorter. Returns how many
    /// are still running.
    pub fn wait_for_threads(&mut self, limit: Duration) -> usize {
        let start = Instant::now();
        loop {
            self.threads
                .retain(|thread| Path::new(THREADS_FOLDER).join(thread).exists());
            if self.threads.is_empty() || start.elapsed() >= limit.min(self.grace) {
                return self.threads.len();
            }
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }
}

fn thread_ids() -> HashSet<OsString> {
    let Ok(entries) = fs::read_dir(THREADS_FOLDER) else {
        return HashSet::new();
    };
    entries.flatten().map(|entry| entry.file_name()).collect()
}
