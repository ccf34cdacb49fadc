//! Finds out what harness has as its standard input, without reading any of it.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::record::{OsText, StandardInput};

pub fn inspect() -> io::Result<StandardInput> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let metadata = input.metadata()?;
    // A test runs in a background process group, so reading a terminal would suspend it.
    if input.is_terminal() || is_at("/dev/null", &metadata) || is_drained_pipe(&input)? {
        return Ok(StandardInput::Nothing);
    }
    if !metadata.is_file() {
        return Ok(StandardInput::Stream);
    }
    let offset = input.stream_position()?;
    // A shell can name the same input again only if that is a whole file which is still there.
    let path = fs::read_link("/proc/self/fd/0")
        .ok()
        .filter(|path| offset == 0 && is_at(path, &metadata));
    Ok(StandardInput::File {
        path: path.map(OsText::new),
        offset,
    })
}

fn is_at(path: impl AsRef<Path>, open: &Metadata) -> bool {
    fs::metadata(path).is_ok_and(|named| named.dev() == open.dev() && named.ino() == open.ino())
}

/// True for a pipe that holds nothing and has no writer left, as many CI runners give to a step.
fn is_drained_pipe(input: &File) -> io::Result<bool> {
    let mut watched = [PollFd::new(input.as_fd(), PollFlags::POLLIN)];
    poll(&mut watched, PollTimeout::ZERO)?;
    Ok(watched[0].revents() == Some(PollFlags::POLLHUP))
}
