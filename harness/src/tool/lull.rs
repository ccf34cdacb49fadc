//! Finds the moment after an attach cycle at which a process's heap is worth listing.
//!
//! Output threads go on after a detach, and what they still hold would pass for growth.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::unistd::{Pid, gettid};

/// A thread that a cycle leaves behind may also be there to stay.
const THREAD_PATIENCE: Duration = Duration::from_secs(5);
/// The first cycle starts the SDK's and the tool's lasting threads, and is only a warm-up.
const WARM_UP_PATIENCE: Duration = Duration::from_millis(500);
/// An older thread may be writing the output, but a server's threads may never rest.
const BUSY_PATIENCE: Duration = Duration::from_millis(200);
const BETWEEN_LOOKS: Duration = Duration::from_millis(2);

/// The wait at the end of one cycle.
pub struct Lull {
    threads_folder: PathBuf,
    older_threads: HashSet<OsString>,
    patience: Duration,
}

impl Lull {
    /// Notes the threads that the process has before `cycle` begins.
    pub fn before(cycle: u32, pid: Pid, grace: Duration) -> Self {
        let patience = if cycle == 1 {
            WARM_UP_PATIENCE
        } else {
            THREAD_PATIENCE
        };
        let mut lull = Self {
            threads_folder: format!("/proc/{pid}/task").into(),
            older_threads: HashSet::new(),
            patience: patience.min(grace),
        };
        lull.older_threads = lull.threads();
        lull
    }

    /// True once the cycle's threads have ended and the others sleep, or enough time has passed.
    pub fn has_come(&self, since_detach: Duration) -> bool {
        let threads = self.threads();
        if since_detach < self.patience && !threads.is_subset(&self.older_threads) {
            return false;
        }
        since_detach >= BUSY_PATIENCE || !threads.iter().any(|thread| self.is_busy(thread))
    }

    /// Sleeps until the lull has come.
    pub fn wait(&self) {
        let detached = Instant::now();
        while !self.has_come(detached.elapsed()) {
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }

    fn threads(&self) -> HashSet<OsString> {
        let entries = fs::read_dir(&self.threads_folder).into_iter().flatten();
        entries.flatten().map(|entry| entry.file_name()).collect()
    }

    fn is_busy(&self, thread: &OsString) -> bool {
        let status = fs::read(self.threads_folder.join(thread).join("stat")).unwrap_or_default();
        // The state follows the thread's name, which may hold anything.
        let after_name = status.rsplit(|&byte| byte == b')').next();
        *thread != *gettid().to_string() && matches!(after_name, Some([b' ', b'R' | b'D', ..]))
    }
}
