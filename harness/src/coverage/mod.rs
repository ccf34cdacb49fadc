//! Which functions ran under the sanitizer, and which are hot in production, from LLVM's profiles.

mod format;
mod instrumentation;
mod lines;
mod load;
pub mod names;
mod profdata;
mod profile;
mod sample_text;
mod samples;
#[cfg(test)]
mod tests;

pub use load::{PROFILE_FILE, load_profiles};
pub use names::{readable_names, shown_name};
pub use profdata::Profdata;
pub use profile::Profile;
pub use samples::{HotFunction, Samples};
