//! Shares llvm-symbolizer's work among all the processes of a run.
//!
//! A clang runtime starts a symbolizer of its own as soon as it has a leak to match against the rules. It is given a
//! stand-in instead, which is this program under another name and asks the run's one service. Whatever that cannot
//! answer, the stand-in asks of the symbolizer that the runtime would have started.

mod cache;
mod choice;
mod module;
mod pool;
mod protocol;
mod real;
mod service;
mod stand_in;

use std::time::Duration;

pub use choice::can_stand_in_for;
pub use service::Service;
pub use stand_in::{is_this_process, serve};

/// The runtimes refuse a symbolizer whose name starts otherwise.
const NAME: &str = "llvm-symbolizer";
/// Beside the stand-in. The socket is in a folder that only we can enter, because the service runs what it is told to.
const PRIVATE_FOLDER: &str = "private";
const SOCKET: &str = "symbols";
/// How long anyone waits for a shared symbolizer, before starting another.
const PATIENCE: Duration = Duration::from_secs(10);
