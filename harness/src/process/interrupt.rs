//! Turns SIGINT, SIGTERM and SIGHUP into a request that every supervisor stop its test.

use std::io;
use std::process::ChildStdin;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// A supervisor's stdin. Closing it is the request, so a harness that is killed makes it too.
pub type Line = Mutex<Option<ChildStdin>>;

#[derive(Default)]
pub struct Interrupt {
    signal: AtomicI32,
    lines: Mutex<Vec<Weak<Line>>>,
}

impl Interrupt {
    pub fn listen() -> io::Result<Arc<Self>> {
        let interrupt = Arc::<Self>::default();
        // `nohup` asks for SIGHUP to be ignored.
        let hangup = (!super::tree::this_process_ignores(SIGHUP)).then_some(SIGHUP);
        let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
        let shared = Arc::clone(&interrupt);
        std::thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().next() {
                shared.signal.store(signal, Ordering::SeqCst);
                shared.close_lines();
            }
            // Later signals are swallowed, so that the reports get written.
            signals.forever().for_each(drop);
        })?;
        Ok(interrupt)
    }

    pub fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::SeqCst)).filter(|&signal| signal != 0)
    }

    pub fn register(&self, line: &Arc<Line>) {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(line));
        if self.signal().is_some() {
            self.close_lines();
        }
    }

    fn close_lines(&self) {
        for line in self.lines.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade) {
            line.lock().unwrap_or_else(PoisonError::into_inner).take();
        }
    }
}
