//! Shares llvm-symbolizer's work among all the processes of a run.
//!
//! A clang runtime starts a symbolizer of its own as soon as it has a leak to match against the
//! rules. It is given a `stand_in` instead, which is this program under another name. The stand-in
//! asks the run's one `service`, which answers from its `cache` or from a `pool` of real
//! symbolizers. Whatever the service cannot answer, the stand-in asks of the symbolizer that the
//! runtime would have started, which `choice` finds.

mod cache;
mod choice;
mod module;
mod pool;
mod protocol;
mod real;
mod service;
mod stand_in;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use choice::can_stand_in_for;
pub use service::Service;
pub use stand_in::{is_this_process, serve};

/// The stand-in's file name. The runtimes refuse a symbolizer whose name starts otherwise.
const NAME: &str = "llvm-symbolizer";
/// How long anyone waits for a shared symbolizer before starting another.
const PATIENCE: Duration = Duration::from_secs(10);

/// Returns the folder beside the stand-in that holds the service's socket.
///
/// Only harness's user may enter it, because the service runs whichever program it is told to.
fn private_folder(stand_in: &Path) -> PathBuf {
    stand_in.with_file_name("private")
}

fn socket_path(stand_in: &Path) -> PathBuf {
    private_folder(stand_in).join("symbols")
}
