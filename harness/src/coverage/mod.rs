//! Reads LLVM's profiles, to learn which functions ran under the sanitizer and which are hot in
//! production.
//!
//! - A [`Profile`] says which functions ran. It is read from the instrumentation text format.
//! - [`Profdata`] turns the binary profiles that programs write into that text.
//! - [`Samples`] say how hot each function is. They are read from the sample text format.
//! - [`names`] compares the different spellings of one function.

mod format;
mod instrumentation;
mod lines;
mod load;
pub mod names;
mod profdata;
mod profile;
mod query;
mod sample_text;
mod samples;
#[cfg(test)]
mod tests;

pub use load::{LoadedProfiles, PROFILE_FILE, load_profiles};
pub use names::{readable_names, shown_name};
pub use profdata::{Profdata, ProfdataError};
pub use profile::Profile;
pub use samples::{HotFunction, Samples};
