//! Suites: from YAML (`format`), through checks and defaults (`resolve`), to what will run (`spec`).

pub mod ctest;
mod ctest_terms;
mod expectation;
mod format;
mod late;
mod load;
mod resolve;
mod select;
pub mod shard;
mod spanned;
mod spec;
mod template;
mod test_index;
#[cfg(test)]
mod tests;
mod yaml_limits;

use std::time::Duration;

pub use ctest_terms::{CTestTerms, NotRun, ProgramKind};
pub use expectation::ExpectedExit;
pub use late::{Late, ValueError, Values};
pub use load::load;
pub use select::{NamePattern, Selection};
pub use spec::*;
pub use template::Template;
use test_index::TestIndex;

/// A bare number is seconds. The error is advice.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
    let seconds = text
        .trim()
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.or_else(|| humantime::parse_duration(&text.to_lowercase()).ok());
    duration
        .filter(|duration| *duration <= LONGEST)
        .ok_or("write `30`, `500ms`, `90s` or `5m`")
}

pub fn schema() -> schemars::Schema {
    schemars::schema_for!(format::SuiteFile)
}
