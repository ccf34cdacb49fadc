//! What a test left behind, read into plain values for the verdict.

mod events;
mod logs;
mod modules;
mod sightings;

use std::collections::HashSet;
use std::path::Path;

pub use events::{Image, Lineage, Unentered};
pub use sightings::{Share, Sighting, Sightings};

use crate::binary::Binaries;
use crate::parse::{Diagnostic, DiagnosticKind, RuleRow};
use crate::process::Outcome;
use crate::sys::Interrupted;
use crate::tool::{HOST_REPORT_FILE, HostReport};

#[derive(Debug, Default)]
pub struct Evidence {
    pub outcome: Outcome,
    /// Every program image that the probe was in, in the order of their start.
    pub images: Vec<Image>,
    /// Those of the images.
    pub pids: HashSet<u32>,
    pub unentered: Vec<Unentered>,
    pub sightings: Sightings,
    /// With the pid of the log that held it; `None` in the test's own output.
    pub diagnostics: indexmap::IndexSet<(Option<u32>, Diagnostic)>,
    pub race_rule_rows: Vec<RuleRow>,
    /// Logs that could not be read, each with the cause.
    pub unreadable: Vec<String>,
    /// Something that a runtime or the probe wrote, or the test printed, may not have reached the disk.
    pub lost_writes: bool,
    pub host: Option<HostReport>,
    /// In the order of their cycles.
    pub snapshots: Vec<Snapshot>,
    /// The tool libraries that were to load and did not.
    pub absent_tools: Vec<String>,
}

/// A leak check that the tool host took after an attach cycle.
#[derive(Debug)]
pub struct Snapshot {
    pub cycle: u32,
    pub leaks: Sightings,
    pub rule_rows: Vec<RuleRow>,
}

/// What the launch knew, which the logs do not say.
pub struct Launched<'a> {
    pub folder: &'a Path,
    pub program: &'a Path,
    pub subject: Option<&'a Path>,
    pub tools: &'a [std::path::PathBuf],
    pub is_under_rocprofv3: bool,
    pub library_path: Option<&'a std::ffi::OsStr>,
}

impl Evidence {
    pub fn collect(launched: &Launched<'_>, outcome: Outcome, binaries: &Binaries) -> Self {
        let mut evidence = Self {
            lost_writes: outcome.lacked_disk_space,
            outcome,
            ..Self::default()
        };
        events::read(launched, &mut evidence);
        modules::inspect(launched, binaries, &mut evidence);
        logs::read(launched.folder, &mut evidence);
        evidence.host = std::fs::read(launched.folder.join(HOST_REPORT_FILE))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        if evidence.host.is_some() {
            evidence.snapshots = logs::snapshots(launched.folder);
        }
        evidence
    }

    fn note_unreadable(&mut self, path: &Path, result: std::io::Result<()>) {
        match result {
            Err(error) if Interrupted::caused(&error) => self.outcome.interrupted = true,
            Err(error) => self.unreadable.push(format!("{}: {error}", path.display())),
            Ok(()) => {}
        }
    }

    /// Whether a runtime said that it failed. That alone keeps a test from passing.
    pub fn has_failed_runtime(&self) -> bool {
        self.diagnostics
            .iter()
            .any(|(_, diagnostic)| diagnostic.kind != DiagnosticKind::ThreadNotSuspended)
    }

    /// Running again never erases a finding, except those of a process that lacked its runtime.
    pub fn keep_findings_of(&mut self, earlier: Self) {
        let unsound: HashSet<u32> = earlier
            .images
            .iter()
            .filter(|image| !image.stranded.is_empty())
            .map(|image| image.pid)
            .collect();
        self.lost_writes |= earlier.lost_writes;
        let mut sightings = earlier.sightings;
        sightings.retain(|sighting| {
            sighting
                .shares
                .keys()
                .any(|pid| !pid.is_some_and(|pid| unsound.contains(&pid)))
        });
        sightings.supersede_with(std::mem::take(&mut self.sightings));
        self.sightings = sightings;
    }
}
