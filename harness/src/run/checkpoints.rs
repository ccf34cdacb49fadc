//! Answers the probe and the supervisor while a test runs. The test's clock stands still meanwhile.

use std::path::Path;

use indexmap::IndexSet;

use crate::evidence::{self, Evidence, Snapshot};
use crate::process::{RunningProcess, Update};
use crate::protocol::{Checkpoint, Reply};
use crate::text;

/// What harness has learnt at the stops of one launch.
pub struct Checkpoints<'a> {
    folder: &'a Path,
    snapshots: Vec<Snapshot>,
    /// The processes that were about to be stopped for taking too long.
    overdue: Vec<RunningProcess>,
}

impl<'a> Checkpoints<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self {
            folder,
            snapshots: Vec::new(),
            overdue: Vec::new(),
        }
    }

    /// Returns the bytes for the process that waits. A request that is not understood gets none,
    /// so the probe records it as unanswered.
    pub fn answer(&mut self, update: Update) -> Vec<u8> {
        match update {
            Update::Checkpoint(bytes) => match Checkpoint::parse(&bytes) {
                Some(request) => self.reply_to(request.checkpoint).encode(),
                None => Vec::new(),
            },
            Update::TimingOut { processes } => {
                self.overdue = processes;
                Vec::new()
            }
        }
    }

    fn reply_to(&mut self, checkpoint: Checkpoint) -> Reply {
        match checkpoint {
            Checkpoint::CycleEnded(cycle) => {
                if let Some(snapshot) = evidence::read_snapshot(self.folder, cycle) {
                    self.snapshots.push(snapshot);
                }
                Reply::Continue
            }
        }
    }

    /// Adds the snapshots to the evidence, and returns what the user should be told.
    pub fn add_to(self, evidence: &mut Evidence) -> Vec<String> {
        evidence.snapshots = self.snapshots;
        if evidence.outcome.timed_out.is_none() || self.overdue.is_empty() {
            return Vec::new();
        }
        let names: IndexSet<String> = self
            .overdue
            .iter()
            .map(|process| text::one_line(&process.name, 40))
            .collect();
        vec![format!(
            "still running at the timeout: {}",
            text::listing(names, 5)
        )]
    }
}
