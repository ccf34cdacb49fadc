//! The result of a run, and its renderings.
//!
//! `fold` turns a run's records into a [`Report`], `merge` joins several reports, and `settle`
//! holds either against a [`Baseline`]. Every rendering is made from that one value, which is what
//! `report.json` holds.

mod baseline;
mod capped;
mod coverage;
pub mod describe;
pub mod excused;
#[cfg(test)]
mod excused_tests;
pub mod exit;
pub mod fixed;
mod fold;
pub mod github;
mod hangs;
pub mod html;
mod junit;
mod known;
mod merge;
mod migrate;
mod model;
mod outline;
mod paths;
mod problems;
pub mod progress;
mod reach;
mod recorder;
pub mod rule_keys;
mod sarif;
#[cfg(test)]
mod service_tests;
mod settle;
mod stored;
pub mod terminal;
#[cfg(test)]
mod tests;

use std::io::Write;

pub use baseline::{Baseline, CutOffLeak};
pub use coverage::{Coverage, add_coverage, order_by_heat};
pub use merge::merge;
pub use model::{FindingShare, Report, RuleHit, SCHEMA_VERSION, Summary, TestResult, Unconfirmed};
pub use recorder::Recorder;
pub use stored::{load, load_run, load_run_info};

use crate::error::Result;
use crate::record::{OutDir, out_dir};
pub use crate::record::{RuleResult, RunInfo};
use crate::sys::files::write_atomically;

/// Writes every rendering. Paths below the folder `here` are written relative to it.
pub fn write_all(report: &Report, out: &OutDir, here: &str) -> Result<()> {
    let path_of = |name| out.path().join(name);
    write_atomically(&path_of(out_dir::JUNIT), |file| junit::write(report, file))?;
    write_atomically(&path_of(out_dir::SARIF), |file| {
        sarif::write(report, here, file)
    })?;
    let snippets = html::Snippets::read(report);
    write_atomically(&path_of(out_dir::HTML), |file| {
        html::write(report, &snippets, here, file)
    })?;
    // `report.json` comes last, so that its presence means that the run was reported in full.
    write_atomically(&path_of(out_dir::JSON), |file: &mut dyn Write| {
        serde_json::to_writer_pretty(&mut *file, report)?;
        file.write_all(b"\n")
    })
}
