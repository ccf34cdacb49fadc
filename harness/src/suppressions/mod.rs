//! Suppression rules: reading users' files, matching as the runtimes do, and generating theirs.

mod annotations;
mod blinding;
mod circumstances;
pub mod file;
mod generate;
pub mod lint;
mod load;
mod matcher;
mod pattern;
mod rule;
mod rule_type;
mod set;
mod shadowing;
pub mod suggest;
#[cfg(test)]
mod tests;

pub use blinding::{hides_every_race, hides_operator_new, names_program_start};
pub use circumstances::{Circumstances, Inactive};
pub use generate::{CANARY_BLOCKS, CANARY_BYTES, CANARY_PATTERN, generate};
pub use load::{Catalog, RuleFile};
pub use pattern::Pattern;
pub use rule::Rule;
pub use set::{RuleId, RuleSet};
