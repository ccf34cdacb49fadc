//! Runs a test's process tree to its end, and sees that no signal leaves a process behind.
//!
//! Each job slot is a supervisor process and a subreaper. With one reaper for the whole run, an
//! orphan that called `setsid` would belong to no test.

mod attach;
mod job;
mod slot;
mod supervisor;
mod watch;
mod wire;

pub use job::{AttachFailure, AttachJob, Input, Invocation, Job, Outcome, PID_PLACEHOLDER};
pub use slot::Slot;
pub use supervisor::serve;
