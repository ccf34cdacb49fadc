//! Reading and printing that a signal can end, however large the file or slow the other side of the pipe.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::{Interrupted, files};

/// What is still read of a file after a signal: a test that was stopped keeps its findings.
const BYTES_AFTER_SIGNAL: usize = 4 << 20;
const MILLISECONDS_BETWEEN_LOOKS: u16 = 200;

pub struct Interruptible {
    file: File,
    may_block: bool,
    bytes_after_signal: usize,
}

impl Interruptible {
    /// One of a test's logs.
    pub fn regular(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: File::open(path)?,
            may_block: false,
            bytes_after_signal: 0,
        })
    }

    /// It may be a FIFO, whose opening would wait for a writer.
    pub fn any(path: &Path) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(path)?;
        Ok(Self {
            file: files::unless_endless(file)?,
            may_block: true,
            bytes_after_signal: 0,
        })
    }

    pub fn stdin() -> io::Result<Self> {
        Ok(Self {
            file: io::stdin().as_fd().try_clone_to_owned()?.into(),
            may_block: true,
            bytes_after_signal: 0,
        })
    }
}

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.may_block {
            Interrupted::check()?;
            wait_for(self.file.as_fd(), PollFlags::POLLIN)?;
        }
        let length = self.file.read(buffer)?;
        if let Err(error) = Interrupted::check() {
            self.bytes_after_signal += length;
            if self.bytes_after_signal > BYTES_AFTER_SIGNAL {
                return Err(error);
            }
        }
        Ok(length)
    }
}

/// A pipe then takes `PIPE_BUF` bytes without blocking.
pub fn wait_until_writable(file: impl AsFd) -> io::Result<()> {
    wait_for(file.as_fd(), PollFlags::POLLOUT)
}

fn wait_for(file: BorrowedFd<'_>, event: PollFlags) -> io::Result<()> {
    loop {
        match poll(&mut [PollFd::new(file, event)], MILLISECONDS_BETWEEN_LOOKS) {
            Ok(0) => Interrupted::check()?,
            Err(Errno::EINTR) => {}
            // The read or write will say what is wrong.
            _ => return Ok(()),
        }
    }
}
