//! The places at which the probe stops to ask harness, and the answers that it understands.
//!
//! The probe (probe/base/checkpoint.c) connects to `Settings::checkpoint_socket`, writes one
//! request, shuts down its writing side, and reads one reply until the connection closes.

use super::name_for;
use super::names::{CheckpointName, HeapState, Name, ReplyName};
use crate::text;

/// A place at which a process waits until harness has answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Checkpoint {
    /// The heap snapshot after the attach cycle with this number has been written in full.
    CycleEnded(u32),
    /// The probe has listed all live blocks after an attach cycle, or has failed to.
    HeapListed(HeapList),
    /// One round of a leak check has been written in full.
    LeaksListed(LeakList),
}

/// The list of all live blocks after one attach cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapList {
    pub cycle: u32,
    pub state: HeapState,
}

/// One round of a leak check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeakList {
    /// The name of its log in the test's folder.
    pub log: String,
    /// How many rounds of the same check came before it.
    pub round: u32,
    pub canary: Option<Canary>,
}

/// The leak that the probe has planted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Canary {
    /// The setup that it proves for other processes, if it is seen.
    pub setup: Option<u64>,
    /// The offset in the probe of the call that planted it.
    pub offset: u64,
}

/// A checkpoint, and the process that is waiting at it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckpointRequest {
    pub pid: u32,
    pub checkpoint: Checkpoint,
}

/// What harness answers at a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The process may go on.
    Continue,
    /// The runtime is to ignore the blocks at these addresses, and to list the leaks again.
    Ignore(Vec<u64>),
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
            CheckpointName::HeapListed => {
                let (cycle, state) = detail.split_once(' ')?;
                Some(Self::HeapListed(HeapList {
                    cycle: cycle.parse().ok()?,
                    state: name_for(state)?,
                }))
            }
            CheckpointName::LeaksListed => Some(Self::LeaksListed(LeakList::parse(detail)?)),
        }
    }
}

impl LeakList {
    /// Reads `LOG ROUND`, which a canary's `SETUP OFFSET` may follow.
    fn parse(detail: &str) -> Option<Self> {
        let mut words = detail.split(' ');
        let log = text::base_name(words.next()?).to_owned();
        let round = words.next()?.parse().ok()?;
        let setup = match words.next() {
            None => {
                return Some(Self {
                    log,
                    round,
                    canary: None,
                });
            }
            Some("-") => None,
            Some(number) => Some(number.parse().ok()?),
        };
        let offset = words.next()?.parse().ok()?;
        let canary = Some(Canary { setup, offset });
        Some(Self { log, round, canary })
    }
}

impl Reply {
    /// The reply's word and its addresses on a line each, and then an empty line, which shows that
    /// nothing was cut off.
    pub fn encode(&self) -> Vec<u8> {
        let (name, addresses) = match self {
            Self::Continue => (ReplyName::Continue, [].as_slice()),
            Self::Ignore(addresses) => (ReplyName::Ignore, addresses.as_slice()),
        };
        let mut lines = format!("{}\n", name.word());
        for address in addresses {
            lines += &format!("{address}\n");
        }
        lines.push('\n');
        lines.into_bytes()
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

    #[test]
    fn a_list_of_leaks_names_its_log_and_its_canary() {
        let detail = "../leak-check.7.1 2 99 4096";
        let canary = Canary {
            setup: Some(99),
            offset: 4096,
        };
        let expected = LeakList {
            log: "leak-check.7.1".into(),
            round: 2,
            canary: Some(canary),
        };
        assert_eq!(LeakList::parse(detail), Some(expected));
        assert_eq!(LeakList::parse("log 0").unwrap().canary, None);
        assert_eq!(
            LeakList::parse("log 0 - 5").unwrap().canary.unwrap().setup,
            None
        );
    }

    #[rstest]
    #[case::no_round(b"41\tleaks-listed\tlog\n")]
    #[case::no_offset(b"41\tleaks-listed\tlog 0 - x\n")]
    #[case::unknown_state(b"41\theap-listed\t3 novel\n")]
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
        assert_eq!(Reply::Ignore(vec![16, 32]).encode(), b"ignore\n16\n32\n\n");
    }
}
