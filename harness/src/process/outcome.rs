//! What a supervisor tells harness: updates while a job runs, and then its outcome.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sys::{Exit, tree};

/// Something that happens during a job. The supervisor waits for harness's answer to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Update {
    /// A process of the test sent this request to the checkpoint socket. It is given the answer.
    Checkpoint(Vec<u8>),
    /// The test ran into its timeout, or something outlived the shutdown grace. These processes
    /// are sent TERM once harness has answered. This comes at most once in a job.
    TimingOut { processes: Vec<RunningProcess> },
}

/// A process in a test's tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunningProcess {
    pub pid: u32,
    /// The kernel's name for it, which is at most 15 bytes of its program's name.
    pub name: String,
}

impl From<tree::Descendant> for RunningProcess {
    fn from(process: tree::Descendant) -> Self {
        Self {
            pid: process.pid.as_raw().cast_unsigned(),
            name: process.name,
        }
    }
}

/// How a job ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The command's process, or 0 if it never started.
    pub pid: u32,
    pub exit: Exit,
    /// The time limit that the job ran into, if it did.
    pub timed_out: Option<Duration>,
    pub interrupted: bool,
    pub failure: Option<LaunchFailure>,

    /// Some of the output could not be saved, or the disk was seen full while the job ran.
    pub lacked_disk_space: bool,
    /// The processes that outlived the shutdown grace and were stopped.
    pub stragglers: Vec<RunningProcess>,

    /// A process survived KILL, so this supervisor cannot take another test.
    pub is_stuck: bool,
    /// The process of an `attach:` test that was sent the stop signal.
    pub target: Option<u32>,
    /// The programs and libraries that it had mapped by then.
    pub code_of_target: Vec<OsString>,
    pub attach_failure: Option<AttachFailure>,
}

/// Why a test could not be run or followed properly. Each text is the system's own error message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LaunchFailure {
    CouldNotStart(String),
    LostSupervisor(String),
    OutputOverLimit,
    OutputNotSaved(String),
}

/// What went wrong in an `attach:` test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttachFailure {
    /// Every process ended before the target was ready.
    EndedEarly,
    /// The timeout came before the target was ready.
    NeverReady,
    /// The attacher did not start, did not exit with 0, or did not print what it should.
    Attacher {
        /// The first cycle is number 1.
        cycle: u32,
        /// Completes a sentence that begins with "the attacher".
        how: String,
        /// The last line that the attacher printed.
        last_words: Option<String>,
        hindrance: Option<Hindrance>,
    },
    /// The timeout came while the attacher was running.
    AttacherDidNotEnd { cycle: u32 },
    /// The target was still traced a whole shutdown grace after the attacher had ended.
    StillTraced,
    /// The target or the command outlived the stop signal by a whole shutdown grace.
    DidNotStop,
}

/// What seems to have made an attacher fail, through no fault of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hindrance {
    /// The system refused it the right to trace the target.
    NoRights,
    /// It loads a sanitized library, and no runtime that it was given would do.
    NoRuntime,
    /// The target's runtime has started a symbolizer, which cannot be attached to.
    Symbolizer,
}
