//! What a test left behind, read into plain values for the verdict.
//!
//! The [`Collector`] gathers it. While the test runs, `exchange` answers the probe's lists of
//! leaks. Afterwards `events` replays the probe's record into an [`Image`] for each program that
//! ran, `modules` looks into the files that those loaded, and `logs` parses the runtimes' reports.

pub mod attach;
mod case_source;
mod cases;
mod collector;
pub mod device;
mod events;
mod exchange;
pub mod handles;
pub mod hang;
mod heap;
mod image;
mod listing;
mod loads;
mod logs;
mod modules;
mod process_modules;
#[cfg(test)]
mod properties;
pub mod tools;

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{io, mem};

use indexmap::IndexSet;

pub use collector::Collector;
pub use heap::{HeapEvidence, HeapFault};
pub use image::{CanaryFate, Image, Lineage, Unentered};
#[cfg(test)]
pub use image::{InstrumentedModule, LibraryWithoutRuntime, Runtime};
pub use loads::Loads;
pub use process_modules::ProcessModules;

use self::attach::AttachedTool;
use self::device::DeviceEvidence;
use self::handles::HandleEvidence;
use self::tools::ToolEvidence;
use crate::binary::Binaries;
use crate::finding::{CaseLog, Sighting, Sightings};
use crate::gpu::Gpu;
use crate::hang::{Diagnosis, Hang};
use crate::leaks::{Excused, Installations};
use crate::names::Names;
use crate::parse::{Diagnostic, DiagnosticKind, RuleRow};
use crate::process::Outcome;
use crate::suppressions::{RuleId, RuleSet};
use crate::sys::Interrupted;

/// All that one launch of a test left behind.
#[derive(Debug, Default)]
pub struct Evidence {
    pub outcome: Outcome,
    /// Every program image that the probe was in, in the order of their start.
    pub images: Vec<Image>,
    /// The pids of the images.
    pub pids: HashSet<u32>,
    pub unentered: Vec<Unentered>,
    /// The reports of errors, and the leaks that no rule excuses.
    pub sightings: Sightings,
    pub excused: Excused,
    /// The processes whose runtimes could not name the frames of an error, and so match no function.
    pub pids_without_names: HashSet<u32>,
    /// The rules that excuse a leak which a program's own leak check showed to that program.
    pub rules_missed_by_own_checks: BTreeSet<RuleId>,
    /// True if the leaks are those that the slow unwinder saw, which can leave a fiber's stack.
    pub sees_into_fibers: bool,
    pub diagnostics: IndexSet<SeenDiagnostic>,
    /// The rows of TSan's tables of used rules.
    pub race_rule_rows: Vec<RuleRow>,
    /// The logs that could not be read, each with the error.
    pub unreadable: Vec<String>,
    /// The first few records of the probe that harness does not understand.
    pub unknown_events: Vec<String>,
    /// True if something that a runtime, the probe or the test wrote may not have reached the disk.
    pub lost_writes: bool,
    /// The heap snapshots, in the order of their cycles.
    pub snapshots: Vec<Snapshot>,
    /// What the lists of all live blocks show, in a test with `max_growth`.
    pub heap: HeapEvidence,
    pub tools: ToolEvidence,
    /// The tools that entered the target of an `attach:` test.
    pub attached_tools: Vec<AttachedTool>,
    pub device: DeviceEvidence,
    pub handles: HandleEvidence,
    pub cases: CaseLog,
    /// The stacks of what harness had to stop for taking too long.
    pub hang: Option<Hang>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SeenDiagnostic {
    /// The process whose log held it. It is `None` for the test's own output.
    pub pid: Option<u32>,
    pub diagnostic: Diagnostic,
}

/// A leak check that the tool host took after an attach cycle.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub cycle: u32,
    /// What the rules of the shutdown window had excused by then.
    pub window_bytes: u64,
}

/// What the launch knew, which the logs do not say, and what the run knows of files.
pub struct Launched<'a> {
    pub folder: &'a Path,
    pub program: &'a Path,
    /// The test's own program, which is a workload even in a system folder.
    pub subject: Option<&'a Path>,
    /// The tool libraries that some process must load.
    pub tools: &'a [OsString],
    pub is_under_rocprofv3: bool,
    pub library_path: Option<OsString>,
    pub cwd: &'a Path,
    pub gpus: &'a [Gpu],
    pub has_slow_unwinder: bool,
    pub tracks_handles: bool,
    /// How the files begin that say a canary was seen.
    pub proof_prefix: &'a OsStr,
    pub rules: &'a RuleSet,
    pub installations: Installations,
    pub binaries: &'a Binaries,
    pub names: &'a Names,
    pub loads: Loads,
}

impl Evidence {
    fn note_if_unreadable(&mut self, path: &Path, result: io::Result<()>) {
        match result {
            Err(error) if Interrupted::caused(&error) => self.outcome.interrupted = true,
            Err(error) => self.unreadable.push(format!("{}: {error}", path.display())),
            Ok(()) => {}
        }
    }

    /// The images that began with an `exec`, and not as a mere copy of their parent.
    pub fn started_images(&self) -> impl Iterator<Item = &Image> {
        self.images
            .iter()
            .filter(|image| image.lineage == Lineage::Started)
    }

    /// The last report of this image's process that is no leak.
    pub fn last_error_of(&self, image: &Image) -> Option<&Sighting> {
        self.sightings.iter().rfind(|sighting| {
            !sighting.block.is_any_leak() && sighting.shares.contains_key(&Some(image.pid))
        })
    }

    /// True if the test could not be started, or harness stopped it.
    pub fn was_cut_short(&self) -> bool {
        self.outcome.failure.is_some()
            || self.outcome.timed_out.is_some()
            || self.outcome.interrupted
    }

    /// What the stacks say about why the test had to be stopped.
    pub fn diagnosis(&self) -> Diagnosis {
        self.hang.as_ref().map(Hang::diagnosis).unwrap_or_default()
    }

    /// True if a runtime said that it failed. That alone keeps a test from passing.
    pub fn has_failed_runtime(&self) -> bool {
        self.diagnostics
            .iter()
            .any(|seen| seen.diagnostic.kind != DiagnosticKind::ThreadNotSuspended)
    }

    /// Running again never erases a finding, except those of a process that lacked its runtime.
    pub fn keep_findings_of(&mut self, earlier: Self) {
        let unsound = earlier
            .images
            .iter()
            .filter(|image| !image.libraries_without_runtime.is_empty());
        let unsound_pids: HashSet<Option<u32>> = unsound.map(|image| Some(image.pid)).collect();
        let mut sightings = earlier.sightings;
        sightings.retain(|sighting| {
            sighting
                .shares
                .keys()
                .any(|pid| !unsound_pids.contains(pid))
        });
        sightings.supersede_with(mem::take(&mut self.sightings));
        self.sightings = sightings;
        self.lost_writes |= earlier.lost_writes;
    }
}
