//! Suppression rules: reading users' files, matching as the runtimes do, and generating theirs.
//!
//! A [`Catalog`] reads each rule file once and hands out a [`RuleSet`] for each test. The runtimes
//! never see a user's file, only what [`generate`] writes from a set. [`lint`] finds rules that
//! hide too much or can never match, and [`suggest`] writes rules for a run's findings.

mod annotations;
mod blinding;
mod circumstances;
mod comment;
pub mod file;
mod generate;
mod index;
pub mod lint;
mod load;
mod matcher;
mod pattern;
mod placement;
mod rule;
mod rule_type;
mod set;
mod shadowing;
mod spellings;
pub mod suggest;
#[cfg(test)]
mod tests;

pub use blinding::{hides_every_race, names_allocator, names_program_start};
pub use circumstances::{Circumstances, Inactive};
pub use generate::{generate, generate_plain_leak_rules};
pub use load::{Catalog, RuleFile};
pub use pattern::Pattern;
pub use rule::Rule;
pub use set::{RuleId, RuleSet};
