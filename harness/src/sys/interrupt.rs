//! Turns SIGINT, SIGTERM and SIGHUP into a request that all work stop.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, Mutex, Weak};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::sync::lock;
use super::{guard, tree};

const NO_SIGNAL: i32 = 0;

/// The error of work that was given up after a signal.
///
/// It is not `ErrorKind::Interrupted`, because that kind makes readers and writers try again.
#[derive(Debug, thiserror::Error)]
#[error("the run was interrupted")]
pub struct Interrupted;

impl Interrupted {
    /// Fails if a signal has arrived.
    pub fn check() -> io::Result<()> {
        match INTERRUPT.signal() {
            Some(_) => Err(io::Error::other(Self)),
            None => Ok(()),
        }
    }

    /// Returns whether `error` came from `check`.
    pub fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// What a signal does to harness.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Response {
    /// No handler is installed, so the signal has its default effect.
    Default,
    /// harness exits at once, since there is nothing to report yet and an input may block for ever.
    Exit,
    /// The work stops, and what has finished is reported.
    WindDown,
}

/// The process's one record of whether it has been asked to stop.
pub struct Interrupt {
    signal: AtomicI32,
    ignores_sigint: AtomicBool,
    response: Mutex<Response>,
    /// The sockets to the supervisors, each of which stops its test when harness's side closes.
    sockets: Mutex<Vec<Weak<UnixStream>>>,
}

static INTERRUPT: Interrupt = Interrupt {
    signal: AtomicI32::new(NO_SIGNAL),
    ignores_sigint: AtomicBool::new(false),
    response: Mutex::new(Response::Default),
    sockets: Mutex::new(Vec::new()),
};

impl Interrupt {
    pub fn get() -> &'static Self {
        &INTERRUPT
    }

    /// From now on a signal ends the helper commands, and then harness.
    pub fn listen() -> io::Result<()> {
        // With a handler for SIGXFSZ, a write past RLIMIT_FSIZE is an error like any other.
        let mut handled = vec![SIGINT, SIGTERM, SIGXFSZ];
        // `nohup` asks for SIGHUP to be ignored.
        if !tree::this_process_ignores(SIGHUP) {
            handled.push(SIGHUP);
        }
        let mut signals = Signals::new(handled)?;
        *lock(&INTERRUPT.response) = Response::Exit;
        std::thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                if signal == SIGINT && INTERRUPT.ignores_sigint.load(Ordering::SeqCst) {
                    continue;
                }
                // Only the first signal counts, so that a second does not cost the reports.
                if signal != SIGXFSZ && INTERRUPT.signal().is_none() {
                    INTERRUPT.receive(signal);
                }
            }
        })?;
        Ok(())
    }

    /// From now on a signal only asks the work to stop, so that what finished gets reported.
    pub fn wind_down_from_now(&self) {
        *lock(&self.response) = Response::WindDown;
    }

    /// Runs `work`, during which Ctrl-C is meant for a child on the same terminal.
    pub fn ignoring_sigint<T>(&self, work: impl FnOnce() -> T) -> T {
        self.ignores_sigint.store(true, Ordering::SeqCst);
        let result = work();
        self.ignores_sigint.store(false, Ordering::SeqCst);
        result
    }

    /// Returns the signal that asked harness to stop, if one has.
    pub fn signal(&self) -> Option<i32> {
        match self.signal.load(Ordering::SeqCst) {
            NO_SIGNAL => None,
            signal => Some(signal),
        }
    }

    /// Has the writing side of `socket` closed when a signal arrives, or now if one already has.
    pub fn register(&self, socket: &Arc<UnixStream>) {
        lock(&self.sockets).push(Arc::downgrade(socket));
        if self.signal().is_some() {
            self.close_sockets();
        }
    }

    pub(super) fn is_listening(&self) -> bool {
        *lock(&self.response) != Response::Default
    }

    fn receive(&self, signal: i32) {
        self.signal.store(signal, Ordering::SeqCst);
        self.close_sockets();
        // The lock is kept until the exit, so that the run cannot begin in the meantime.
        let response = lock(&self.response);
        if *response == Response::Exit {
            guard::dismiss();
            std::process::exit(128 + signal);
        }
    }

    fn close_sockets(&self) {
        for socket in lock(&self.sockets).iter().filter_map(Weak::upgrade) {
            // The reading side stays open for the outcome of the test that is being stopped.
            let _ = socket.shutdown(Shutdown::Write);
        }
    }
}
