//! Composes what a test's processes are started with: options, the probe, and a runtime to preload.

mod option_list;
mod options;
mod probe;
pub mod programs;
mod runtimes;
mod scratch;

pub use option_list::UserOptions;
pub use options::{LeakCheck, OptionRequest, Options, SANITIZER_EXIT_CODE};
pub use probe::{EVENTS_FILE, ProbeSettings, SETTINGS_FILE, SETTINGS_VARIABLE, split_preload};
pub use runtimes::Runtimes;
pub use scratch::Scratch;
