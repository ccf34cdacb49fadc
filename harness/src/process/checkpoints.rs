//! The socket at which a test's processes stop and wait for harness.
//!
//! A process connects, writes a request, shuts down its writing side, and reads the answer until
//! the connection closes. What the bytes mean is not known here. Nothing in this module blocks, so
//! a process that stalls holds up only itself.

use std::collections::VecDeque;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use nix::poll::{PollFd, PollFlags};

/// The connection of a longer request is closed without an answer.
pub const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Further processes wait in the listener's backlog, so that descriptors cannot run out.
const MAX_CONNECTIONS: usize = 256;

/// The listening socket and its connections. Dropping it closes them and removes the socket.
pub struct Checkpoints {
    path: PathBuf,
    listener: UnixListener,
    /// The connections whose request is still arriving, or whose answer is still leaving.
    transfers: Vec<Transfer>,
    /// The requests that are complete and have not been taken yet, oldest first.
    requests: VecDeque<Request>,
}

/// What a process sent, and the connection on which it waits for the answer.
pub struct Request {
    pub bytes: Vec<u8>,
    pub connection: UnixStream,
}

struct Answer {
    bytes: Vec<u8>,
    bytes_written: usize,
    connection: UnixStream,
}

enum Transfer {
    Reading(Request),
    Writing(Answer),
}

impl Checkpoints {
    pub fn listen(path: &Path) -> io::Result<Self> {
        Self::open(path).map_err(|error| {
            let message = format!("cannot listen at {}: {error}", path.display());
            io::Error::new(error.kind(), message)
        })
    }

    fn open(path: &Path) -> io::Result<Self> {
        // A supervisor that was killed has left its socket behind.
        if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket()) {
            fs::remove_file(path)?;
        }
        let checkpoints = Self {
            path: path.to_owned(),
            listener: bind(path)?,
            transfers: Vec::new(),
            requests: VecDeque::new(),
        };
        checkpoints.listener.set_nonblocking(true)?;
        // Connecting takes write permission, and a process of the test may have dropped root.
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        Ok(checkpoints)
    }

    /// Adds what `poll` should wait for: first the listener, and then each transfer.
    pub fn add_descriptors<'a>(&'a self, descriptors: &mut Vec<PollFd<'a>>) {
        let listener_events = if self.transfers.len() + self.requests.len() < MAX_CONNECTIONS {
            PollFlags::POLLIN
        } else {
            PollFlags::empty()
        };
        descriptors.push(PollFd::new(self.listener.as_fd(), listener_events));
        for transfer in &self.transfers {
            descriptors.push(match transfer {
                Transfer::Reading(request) => {
                    PollFd::new(request.connection.as_fd(), PollFlags::POLLIN)
                }
                Transfer::Writing(answer) => {
                    PollFd::new(answer.connection.as_fd(), PollFlags::POLLOUT)
                }
            });
        }
    }

    /// Acts on the events that `poll` returned, which are in the order of `add_descriptors`.
    pub fn advance(&mut self, events: &[PollFlags]) {
        let Some((listener_events, transfer_events)) = events.split_first() else {
            return;
        };
        let transfers = std::mem::take(&mut self.transfers);
        for (transfer, events) in transfers.into_iter().zip(transfer_events) {
            if events.is_empty() {
                self.transfers.push(transfer);
                continue;
            }
            // The process has gone. Nobody would read an answer, and the request may be cut short.
            if events.contains(PollFlags::POLLHUP) {
                continue;
            }
            match transfer {
                Transfer::Reading(request) => self.read_more(request),
                Transfer::Writing(answer) => self.write_more(answer),
            }
        }
        if !listener_events.is_empty() {
            self.accept();
        }
    }

    pub fn take_request(&mut self) -> Option<Request> {
        self.requests.pop_front()
    }

    /// Begins to write an answer. The connection is closed once all of it has been written.
    pub fn answer(&mut self, connection: UnixStream, bytes: Vec<u8>) {
        self.write_more(Answer {
            bytes,
            bytes_written: 0,
            connection,
        });
    }

    fn accept(&mut self) {
        if let Ok((connection, _)) = self.listener.accept()
            && connection.set_nonblocking(true).is_ok()
        {
            self.transfers.push(Transfer::Reading(Request {
                bytes: Vec::new(),
                connection,
            }));
        }
    }

    /// Reads only once for each `poll`. The end of a request is then never met before `poll` has
    /// said whether its process is still there.
    fn read_more(&mut self, mut request: Request) {
        let mut chunk = [0; 16 << 10];
        match request.connection.read(&mut chunk) {
            Ok(0) => self.requests.push_back(request),
            Ok(length) if request.bytes.len() + length <= MAX_REQUEST_BYTES => {
                request.bytes.extend_from_slice(&chunk[..length]);
                self.transfers.push(Transfer::Reading(request));
            }
            Err(error) if is_temporary(&error) => self.transfers.push(Transfer::Reading(request)),
            // The request is too long or its connection is broken, so it is dropped.
            Ok(_) | Err(_) => {}
        }
    }

    fn write_more(&mut self, mut answer: Answer) {
        match answer
            .connection
            .write(&answer.bytes[answer.bytes_written..])
        {
            Ok(length) => answer.bytes_written += length,
            Err(error) if is_temporary(&error) => {}
            Err(_) => return,
        }
        if answer.bytes_written < answer.bytes.len() {
            self.transfers.push(Transfer::Writing(answer));
        }
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        // The test may have removed it already.
        let _ = fs::remove_file(&self.path);
    }
}

/// Binds a socket at a path of any length.
///
/// A socket's address holds only 107 bytes, so a longer path is reached through its open folder.
fn bind(path: &Path) -> io::Result<UnixListener> {
    if SocketAddr::from_pathname(path).is_err()
        && let Some(parent) = path.parent()
        && let Some(name) = path.file_name()
    {
        let folder = File::open(parent)?;
        let short_parent = format!("/proc/self/fd/{}", folder.as_raw_fd());
        return UnixListener::bind(Path::new(&short_parent).join(name));
    }
    UnixListener::bind(path)
}

fn is_temporary(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
    )
}
