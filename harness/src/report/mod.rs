//! The result of a run, and its renderings. Each is made from the one value that `report.json` holds.

mod assemble;
mod baseline;
mod coverage;
pub mod describe;
pub mod exit;
pub mod github;
mod html;
mod junit;
mod merge;
mod model;
mod paths;
mod problems;
pub mod progress;
pub mod rule_keys;
mod sarif;
mod stored;
pub mod terminal;
#[cfg(test)]
mod tests;

use std::io::Write;

pub use assemble::Assembly;
pub use baseline::Baseline;
pub use coverage::{Coverage, TestCoverage, add_coverage, order_by_heat};
pub use merge::merge;
pub use model::*;
pub use stored::load;

use crate::error::Result;
use crate::record::{OutDir, out_dir};
use crate::sys::files::write_atomically;

/// `report.json` comes last, so that its presence means that the run was reported in full.
/// Paths below `here` are written relative to it.
pub fn write_all(report: &Report, out: &OutDir, here: &str) -> Result<()> {
    write_atomically(&out.path().join(out_dir::JUNIT), |file| {
        junit::write(report, file)
    })?;
    write_atomically(&out.path().join(out_dir::SARIF), |file| {
        sarif::write(report, here, file)
    })?;
    let snippets = html::Snippets::read(report);
    write_atomically(&out.path().join(out_dir::HTML), |file| {
        html::write(report, &snippets, here, file)
    })?;
    write_atomically(&out.path().join(out_dir::JSON), |file: &mut dyn Write| {
        serde_json::to_writer_pretty(&mut *file, report)?;
        file.write_all(b"\n")
    })
}
