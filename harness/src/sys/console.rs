//! Standard output and error. Colour is dropped where it is not wanted, and a closed pipe causes no
//! panic.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;

use super::wait_until_writable;
use crate::error::{FileContext, Result};

static STDOUT_WAS_CLOSED: AtomicBool = AtomicBool::new(false);

/// The look at stdout cannot wait for `main`, because by then Rust has put /dev/null in the place
/// of a closed stream.
// SAFETY: the loader calls the function that this section points to, and that function needs
// nothing of Rust's runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = note_closed_stdout;

extern "C" fn note_closed_stdout() {
    // SAFETY: F_GETFD touches no memory, and fails on a descriptor that is not open.
    let flags = unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) };
    STDOUT_WAS_CLOSED.store(flags < 0, Ordering::Relaxed);
}

/// Standard output. It keeps its first error for `close`, so that the work goes on after a failure
/// to print and the report files still get written.
#[derive(Default)]
pub struct Console {
    first_error: OnceLock<io::Error>,
}

impl Console {
    /// Prints `text` as it is, unless something earlier could not be printed.
    pub fn print(&self, text: &str) {
        if self.first_error.get().is_some() {
            return;
        }
        if let Err(error) = write_to_stdout(text) {
            self.first_error.get_or_init(|| error);
        }
    }

    /// Fails if anything could not be printed.
    pub fn close(self) -> Result<()> {
        match self.first_error.into_inner() {
            Some(error) => Err(error).cannot("write to", "standard output"),
            None => Ok(()),
        }
    }
}

/// Writes in pieces that cannot block, so that a signal ends the run even if the reader has
/// stalled.
fn write_to_stdout(text: &str) -> io::Result<()> {
    if STDOUT_WAS_CLOSED.load(Ordering::Relaxed) {
        return Err(io::Error::other("it is closed"));
    }
    let mut stdout = anstream::stdout().lock();
    let mut unwritten = text;
    while !unwritten.is_empty() {
        let (piece, rest) = unwritten.split_at(unwritten.floor_char_boundary(libc::PIPE_BUF));
        wait_until_writable(io::stdout())?;
        stdout.write_all(piece.as_bytes())?;
        stdout.flush()?;
        unwritten = rest;
    }
    Ok(())
}

/// Prints a line to standard error.
pub fn print_error(text: &str) {
    if wait_until_writable(io::stderr()).is_ok() {
        // There is nowhere left to say that this failed.
        let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
    }
}
