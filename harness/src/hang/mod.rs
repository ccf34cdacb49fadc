//! What the threads of a test were doing when harness was about to stop it.
//!
//! [`capture`] looks at the living processes, and gives a [`Sample`] with bare addresses for each
//! thread. `evidence/hang.rs` names those, and [`Hang::of`] merges them and says what they show.

mod capture;
mod code;
mod diagnosis;
mod frame_pointer;
mod memory;
mod model;
mod pause;
#[cfg(test)]
mod tests;
mod unwind;
mod wait;

pub use capture::{Sample, capture};
pub use diagnosis::{Diagnosis, NamedThread, Stake};
pub use model::{Activity, Hang, HungStack, Outlook, Phase, Thread, Unread};
pub use unwind::Site;

/// The file in a test's log folder that has every stack in full.
pub const STACKS_FILE: &str = "stacks.txt";
