//! A writer with a limit, by which a rendering finds out whether it fits a service.

use std::io::{self, Write};

/// Fails as soon as more than its limit is written, so a rendering that is too large ends early.
pub struct Capped<W> {
    inner: W,
    free_bytes: usize,
}

impl<W> Capped<W> {
    pub fn new(inner: W, max_bytes: usize) -> Self {
        Self {
            inner,
            free_bytes: max_bytes,
        }
    }

    pub fn into_inner(self) -> W {
        self.inner
    }
}

impl<W: Write> Write for Capped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > self.free_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let written = self.inner.write(bytes)?;
        self.free_bytes -= written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
