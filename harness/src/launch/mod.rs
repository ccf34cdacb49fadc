//! Composes what a test's processes are started with: options, the probe, and a runtime to preload.

mod options;
mod runtimes;
mod scratch;

pub use options::OptionRequest;
pub use runtimes::Runtimes;
pub use scratch::Scratch;
