//! Runs a test's process tree to its end, and sees that no signal leaves a process behind.
//!
//! Each job slot is a supervisor process and a subreaper. With one reaper for the whole run, an
//! orphan that called `setsid` would belong to no test.

mod attach;
pub mod guard;
pub mod helper;
mod interrupt;
mod interruptible;
mod job;
mod slot;
mod supervisor;
mod tree;
mod watch;
mod wire;

pub use interrupt::{Interrupt, Interrupted};
pub use interruptible::{Interruptible, wait_until_writable};
pub use job::{
    AttachFailure, AttachJob, Exit, Invocation, Job, Outcome, PID_PLACEHOLDER, parse_signal,
};
pub use slot::Slot;
pub use supervisor::serve;
