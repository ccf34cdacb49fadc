//! The socket between harness and a supervisor, and the messages that cross it.
//!
//! harness first sends the path of the file that the supervisor is to lock. From then on it sends
//! a job, answers each update, and receives the outcome. To stop a supervisor, harness closes its
//! side of the socket, so a harness that is killed stops its supervisors too.
//!
//! Messages are in postcard's format, because JSON would spell a path as a list of numbers.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Job, Outcome, Update};

/// Ends each message. The COBS encoding keeps this byte out of the message itself.
const END_OF_MESSAGE: u8 = 0;

#[derive(Serialize, Deserialize)]
pub enum ToSupervisor {
    Job(Box<Job>),
    /// The answer to the latest update.
    Answer(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub enum ToHarness {
    Update(Update),
    /// The last message about a job.
    Outcome(Outcome),
}

/// One end of the socket.
pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    pub fn socket(&self) -> &UnixStream {
        self.0.get_ref()
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let bytes = postcard::to_stdvec_cobs(message).map_err(io::Error::other)?;
        self.socket().write_all(&bytes)
    }

    /// Waits for the next message. Returns `None` if the other end has hung up.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let mut bytes = Vec::new();
        // A reset means only that the other end hung up with a message still unread.
        if let Err(error) = self.0.read_until(END_OF_MESSAGE, &mut bytes)
            && error.kind() != io::ErrorKind::ConnectionReset
        {
            return Err(error);
        }
        if bytes.last() != Some(&END_OF_MESSAGE) {
            return Ok(None);
        }
        let message = postcard::from_bytes_cobs(&mut bytes).map_err(io::Error::other)?;
        Ok(Some(message))
    }
}
