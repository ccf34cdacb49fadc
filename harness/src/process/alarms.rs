//! The signals that a supervisor handles.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};

const STOP_SIGNALS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];

/// A descriptor that becomes readable when a signal arrives, so that signals end a `poll`.
///
/// Handling these signals also gives tests their default dispositions, whatever harness inherited.
pub struct Alarms {
    reader: UnixStream,
    was_told_to_stop: Arc<AtomicBool>,
}

impl Alarms {
    pub fn install() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        let was_told_to_stop = Arc::new(AtomicBool::new(false));
        for signal in STOP_SIGNALS {
            signal_hook::flag::register(signal, Arc::clone(&was_told_to_stop))?;
        }
        for signal in STOP_SIGNALS.into_iter().chain([SIGCHLD, SIGXFSZ]) {
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
        }
        Ok(Self {
            reader,
            was_told_to_stop,
        })
    }

    pub fn was_told_to_stop(&self) -> bool {
        self.was_told_to_stop.load(Ordering::SeqCst)
    }

    /// Empties the descriptor, so that the next `poll` waits for a new signal.
    pub fn clear(&self) {
        let _ = (&self.reader).read(&mut [0; 256]);
    }
}

impl AsFd for Alarms {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
