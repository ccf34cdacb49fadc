//! A run as plain data: what was asked for, what each test came to, and where that is stored.
//!
//! A run appends a [`RunStart`], a [`TestRecord`] per test and a [`RunEnd`] to its journal. Every
//! report is a fold over those, so a run that was killed can still be reported.

mod commit;
mod inputs;
mod journal;
mod os_text;
pub mod out_dir;
mod reproduce;
mod request;
mod run_info;
mod shared_stacks;
mod test_record;

pub use commit::Commit;
pub use inputs::Inputs;
pub use journal::{Journal, RunEnd, RunStart, StoredRun};
pub use os_text::OsText;
pub use out_dir::OutDir;
pub use request::{CommandSource, LiveOptions, RunRequest, Source, StandardInput, SuiteSource};
pub use run_info::{RuleResult, RunInfo};
pub use test_record::{BrokenAttempt, PlannedTest, TestCoverage, TestDetails, TestRecord};
