//! Standard output and error. Colour is dropped where it is not wanted, and a closed pipe is no panic.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;

use super::wait_until_writable;
use crate::error::{FileContext, Result};

static STDOUT_WAS_CLOSED: AtomicBool = AtomicBool::new(false);

/// By the time of `main`, Rust has put /dev/null in a closed stream's place.
// SAFETY: the loader calls the function that this section points to, which needs nothing of Rust's runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_closed_stdout() {
        // SAFETY: F_GETFD touches no memory, and fails on a descriptor that is not open.
        STDOUT_WAS_CLOSED.store(
            unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) } < 0,
            Ordering::Relaxed,
        );
    }
    note_closed_stdout
};

#[derive(Default)]
pub struct Console {
    failure: OnceLock<io::Error>,
}

impl Console {
    /// The work goes on after a failure, so that the report files still get written.
    pub fn print(&self, text: &str) {
        if self.failure.get().is_none()
            && let Err(error) = write_to_stdout(text)
        {
            self.failure.get_or_init(|| error);
        }
    }

    /// Fails if anything could not be printed.
    pub fn close(self) -> Result<()> {
        self.failure
            .into_inner()
            .map_or(Ok(()), Err)
            .cannot("write to", "standard output")
    }
}

/// In pieces that cannot block, so that a reader who has stalled does not keep a signal from ending the run.
fn write_to_stdout(text: &str) -> io::Result<()> {
    if STDOUT_WAS_CLOSED.load(Ordering::Relaxed) {
        return Err(io::Error::other("it is closed"));
    }
    let mut stdout = anstream::stdout().lock();
    let mut rest = text;
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(libc::PIPE_BUF));
        wait_until_writable(io::stdout())?;
        stdout.write_all(piece.as_bytes())?;
        stdout.flush()?;
    }
    Ok(())
}

pub fn print_error(text: &str) {
    // There is nowhere left to say that this failed.
    let _ = wait_until_writable(io::stderr()).and_then(|()| writeln!(anstream::stderr(), "{text}"));
}
