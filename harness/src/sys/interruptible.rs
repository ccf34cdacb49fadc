//! Reading and printing that a signal can end, however large the file is or however slow the other
//! side of the pipe.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::{Interrupted, files};

/// This much of a file is still read after a signal, so that a stopped test keeps its findings.
const MAX_BYTES_AFTER_SIGNAL: usize = 4 << 20;
const MILLISECONDS_BETWEEN_LOOKS: u16 = 200;

/// A reader that fails with [`Interrupted`] soon after harness has received a signal.
pub struct Interruptible {
    file: File,
    source: Source,
    bytes_after_signal: usize,
}

#[derive(PartialEq, Eq)]
enum Source {
    RegularFile,
    /// It may be a pipe or a terminal, where a read waits for the other side.
    MayBlock,
}

impl Interruptible {
    fn new(file: File, source: Source) -> Self {
        Self {
            file,
            source,
            bytes_after_signal: 0,
        }
    }

    /// Opens a file that is known to be a regular one, such as a test's log.
    pub fn regular(path: &Path) -> io::Result<Self> {
        Ok(Self::new(File::open(path)?, Source::RegularFile))
    }

    /// Opens a file of any type. If it is a FIFO, this does not wait for a writer.
    pub fn any(path: &Path) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .custom_flags(nix::libc::O_NONBLOCK)
            .open(path)?;
        Ok(Self::new(files::unless_endless(file)?, Source::MayBlock))
    }

    pub fn stdin() -> io::Result<Self> {
        let descriptor = io::stdin().as_fd().try_clone_to_owned()?;
        Ok(Self::new(descriptor.into(), Source::MayBlock))
    }
}

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.source == Source::MayBlock {
            Interrupted::check()?;
            wait_for(self.file.as_fd(), PollFlags::POLLIN)?;
        }
        let length = self.file.read(buffer)?;
        if let Err(error) = Interrupted::check() {
            self.bytes_after_signal += length;
            if self.bytes_after_signal > MAX_BYTES_AFTER_SIGNAL {
                return Err(error);
            }
        }
        Ok(length)
    }
}

/// Waits until `file` can be written to. A pipe then takes `PIPE_BUF` bytes without blocking.
pub fn wait_until_writable(file: impl AsFd) -> io::Result<()> {
    wait_for(file.as_fd(), PollFlags::POLLOUT)
}

fn wait_for(file: BorrowedFd<'_>, event: PollFlags) -> io::Result<()> {
    loop {
        match poll(&mut [PollFd::new(file, event)], MILLISECONDS_BETWEEN_LOOKS) {
            Ok(0) => Interrupted::check()?,
            Err(Errno::EINTR) => {}
            // If `poll` failed, the read or write that follows will say what is wrong.
            Ok(_) | Err(_) => return Ok(()),
        }
    }
}
