//! Turns SIGINT, SIGTERM and SIGHUP into a request that all work stop.

use std::io;
use std::process::ChildStdin;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::sync::lock;
use super::{guard, tree};

/// A supervisor's stdin. Closing it is the request, so a harness that is killed makes it too.
pub type Line = Mutex<Option<ChildStdin>>;

/// The error of work that was given up. `ErrorKind::Interrupted` would have it tried again.
#[derive(Debug, thiserror::Error)]
#[error("the run was interrupted")]
pub struct Interrupted;

impl Interrupted {
    pub fn check() -> io::Result<()> {
        INTERRUPT
            .signal()
            .map_or(Ok(()), |_| Err(io::Error::other(Self)))
    }

    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Response {
    /// Nobody listens.
    Default,
    /// There is nothing to report yet, and an input may block for ever.
    Exit,
    WindDown,
}

pub struct Interrupt {
    signal: AtomicI32,
    response: Mutex<Response>,
    lines: Mutex<Vec<Weak<Line>>>,
}

static INTERRUPT: Interrupt = Interrupt {
    signal: AtomicI32::new(0),
    response: Mutex::new(Response::Default),
    lines: Mutex::new(Vec::new()),
};

impl Interrupt {
    pub fn get() -> &'static Self {
        &INTERRUPT
    }

    /// From now on a signal ends the helper commands, and then harness.
    pub fn listen() -> io::Result<()> {
        // `nohup` asks for SIGHUP to be ignored.
        let hangup = (!tree::this_process_ignores(SIGHUP)).then_some(SIGHUP);
        // With a handler for SIGXFSZ, a write past RLIMIT_FSIZE is an error like any other.
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(hangup))?;
        *INTERRUPT.response() = Response::Exit;
        std::thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
                INTERRUPT.receive(signal);
            }
            // Later signals are swallowed, so that the reports get written.
            signals.forever().for_each(drop);
        })?;
        Ok(())
    }

    /// From now on a signal only asks the work to stop, so that what finished gets reported.
    pub fn wind_down_from_now(&self) {
        *self.response() = Response::WindDown;
    }

    pub(super) fn is_listening(&self) -> bool {
        *self.response() != Response::Default
    }

    fn response(&self) -> MutexGuard<'_, Response> {
        lock(&self.response)
    }

    fn receive(&self, signal: i32) {
        self.signal.store(signal, Ordering::SeqCst);
        self.close_lines();
        let response = self.response();
        if *response == Response::Exit {
            guard::dismiss();
            std::process::exit(128 + signal);
        }
    }

    pub fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::SeqCst)).filter(|&signal| signal != 0)
    }

    pub fn register(&self, line: &Arc<Line>) {
        lock(&self.lines).push(Arc::downgrade(line));
        if self.signal().is_some() {
            self.close_lines();
        }
    }

    fn close_lines(&self) {
        for line in lock(&self.lines).iter().filter_map(Weak::upgrade) {
            lock(&line).take();
        }
    }
}
