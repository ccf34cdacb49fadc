//! Runs a test's process tree to its end, and sees that no signal leaves a process behind.
//!
//! harness hands a [`Job`] to a [`Slot`], answers the [`Update`]s that arrive while the job runs,
//! and gets an [`Outcome`] back.
//!
//! Behind each slot is a supervisor, which is a process of its own and a subreaper. With one reaper
//! for the whole run, an orphan that called `setsid` would belong to no test. `slot` is harness's
//! side, `channel` joins the two, and `supervisor` is where the other side begins. Its
//! parent is a `keeper`, which ends the test if the supervisor is killed.

mod alarms;
mod attach;
mod attacher_runtime;
mod awaited_line;
mod capture;
mod channel;
mod checkpoints;
mod children;
mod clock;
pub mod debugger;
mod job;
mod keeper;
mod maps;
mod outcome;
mod slot;
mod supervisor;
#[cfg(test)]
mod tests;
mod watch;

pub use capture::MAX_OUTPUT_GIB;
pub use job::{
    AttachJob, HeapRequests, Input, Invocation, Job, NewTimeout, PID_PLACEHOLDER, TimeoutSignal,
};
pub use keeper::keep;
pub use outcome::{AttachFailure, Hindrance, LaunchFailure, Outcome, RunningProcess, Update};
pub use slot::Slot;
pub use supervisor::serve;
