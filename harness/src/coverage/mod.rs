//! Which functions ran under the sanitizer, and which are hot in production, from LLVM's profiles.

mod format;
mod instrumentation;
mod lines;
mod names;
mod profdata;
mod profile;

pub use names::readable_names;
pub use profdata::Profdata;
pub use profile::Profile;
