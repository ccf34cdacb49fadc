//! The places at which the probe stops to ask harness, and the answers that it understands.
//!
//! The probe (probe/base/checkpoint.c) connects to `Settings::checkpoint_socket`, writes one
//! request, shuts down its writing side, and reads one reply until the connection closes.

use super::name_for;
use super::names::{CheckpointName, Name, ReplyName};

/// A place at which a process waits until harness has answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checkpoint {
    /// The heap snapshot after the attach cycle with this number has been written in full.
    CycleEnded(u32),
}

/// A checkpoint, and the process that is waiting at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckpointRequest {
    pub pid: u32,
    pub checkpoint: Checkpoint,
}

/// What harness answers at a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The process may go on.
    Continue,
}

impl Checkpoint {
    /// Reads all that the probe wrote to one connection: `PID\tCHECKPOINT\tDETAIL\n`.
    ///
    /// A request that is unknown, malformed or cut short gives `None`.
    pub fn parse(request: &[u8]) -> Option<CheckpointRequest> {
        let line = str::from_utf8(request).ok()?.strip_suffix('\n')?;
        let (pid, description) = line.split_once('\t')?;
        Some(CheckpointRequest {
            pid: pid.parse().ok()?,
            checkpoint: Self::from_description(description)?,
        })
    }

    /// Reads `CHECKPOINT\tDETAIL`, which is how both a request and an event name a checkpoint.
    pub(super) fn from_description(description: &str) -> Option<Self> {
        let (word, detail) = description.split_once('\t')?;
        match name_for(word)? {
            CheckpointName::CycleEnded => Some(Self::CycleEnded(detail.parse().ok()?)),
        }
    }
}

impl Reply {
    /// The reply's word on a line, and then an empty line, which shows that nothing was cut off.
    pub fn encode(&self) -> Vec<u8> {
        let name = match self {
            Self::Continue => ReplyName::Continue,
        };
        format!("{}\n\n", name.word()).into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn a_request_names_its_process_and_its_checkpoint() {
        let expected = CheckpointRequest {
            pid: 41,
            checkpoint: Checkpoint::CycleEnded(3),
        };
        assert_eq!(Checkpoint::parse(b"41\tcycle-ended\t3\n"), Some(expected));
    }

    #[rstest]
    #[case::empty(b"")]
    #[case::cut_short(b"41\tcycle-ended\t3")]
    #[case::unknown(b"41\tnovel\t3\n")]
    #[case::no_pid(b"\tcycle-ended\t3\n")]
    #[case::no_cycle(b"41\tcycle-ended\t\n")]
    #[case::two_requests(b"41\tcycle-ended\t3\n41\tcycle-ended\t4\n")]
    #[case::not_text(b"41\tcycle-ended\t\xff\n")]
    fn a_malformed_request_is_no_checkpoint(#[case] request: &[u8]) {
        assert_eq!(Checkpoint::parse(request), None);
    }

    #[test]
    fn a_reply_ends_with_an_empty_line() {
        assert_eq!(Reply::Continue.encode(), b"continue\n\n");
    }
}
