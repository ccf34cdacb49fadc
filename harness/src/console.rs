//! Standard output and error. Colour is dropped where it is not wanted, and a closed pipe is no panic.

use std::io::{self, Write};
use std::sync::OnceLock;

use crate::error::{FileContext, Result};

#[derive(Default)]
pub struct Console {
    failure: OnceLock<io::Error>,
}

impl Console {
    /// The work goes on after a failure, so that the report files still get written.
    pub fn print(&self, text: &str) {
        let mut stdout = anstream::stdout().lock();
        if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            self.failure.get_or_init(|| error);
        }
    }

    /// Fails if anything could not be printed.
    pub fn close(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err).cannot("write to", "standard output")
    }
}

pub fn print_error(text: &str) {
    // There is nowhere left to say that this failed.
    let _ = writeln!(anstream::stderr(), "{text}");
}
