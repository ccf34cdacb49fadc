//! How messages cross the pipes between harness and a supervisor. Not JSON, which spells a path as a list of numbers.

use std::io::{self, BufRead, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// In one write, and ended by the only zero byte in it.
pub fn send(mut pipe: impl Write, message: &impl Serialize) -> io::Result<()> {
    pipe.write_all(&postcard::to_stdvec_cobs(message).map_err(io::Error::other)?)?;
    pipe.flush()
}

/// `None` if the other end has hung up.
pub fn receive<T: DeserializeOwned>(mut pipe: impl BufRead) -> io::Result<Option<T>> {
    let mut frame = Vec::new();
    pipe.read_until(0, &mut frame)?;
    frame
        .ends_with(&[0])
        .then(|| postcard::from_bytes_cobs(&mut frame).map_err(io::Error::other))
        .transpose()
}
