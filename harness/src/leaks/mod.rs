//! Decides who owns each leak. Nothing here touches the system.
//!
//! The runtime lists all leaks, and the [`Referee`] holds each stack against the rules. What it
//! needs to know of the stack's [`Modules`] comes from their files in a live run, and from their
//! paths alone in a saved log. A [`Check`] follows one process through as many lists as it takes to
//! learn what the [`Excused`] blocks hold.

mod check;
mod excused;
pub mod growth;
mod installations;
mod referee;
mod stack;
#[cfg(test)]
mod tests;

pub use check::{Cap, Check, Entry, LeakedObject, Next};
pub use excused::{Basis, Excusal, Excused};
pub use installations::Installations;
pub use referee::{LeakOwner, Referee};
pub use stack::{Modules, View, allocator_length};
