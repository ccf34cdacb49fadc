//! Suites: what there is to run, and which of it a user wants.
//!
//! [`load`] reads a YAML file into the types in `format`. `resolve` checks those and applies the
//! defaults and variables, which gives a [`Suite`]. [`ctest`] makes one from a build tree instead.
//! A [`Selection`] and a [`shard`] then narrow its tests down.

pub mod ctest;
mod ctest_terms;
mod duration;
mod expectation;
mod expected_kind;
mod format;
mod late;
mod resolve;
mod select;
pub mod shard;
mod source;
mod spanned;
mod spec;
mod suite_error;
mod template;
mod test_index;
#[cfg(test)]
mod tests;
mod yaml;

pub use ctest_terms::{
    CTestTerms, DisabledTests, NotRun, ProgramKind, TimeoutAfterMatch, TimeoutSignal,
};
pub use duration::parse_duration;
pub use expectation::ExpectedExit;
pub use expected_kind::ExpectedKind;
pub use late::{Late, ValueError, Values};
pub use select::{NamePattern, Selection, with_their_needs};
pub use source::load;
pub use spec::*;
pub use template::Template;
use test_index::TestIndex;

/// The JSON Schema of a suite file, for editors.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(format::SuiteFile)
}
