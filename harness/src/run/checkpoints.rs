//! Answers the probe and the supervisor while a test runs. The test's clock stands still meanwhile.

use indexmap::IndexSet;

use crate::evidence::{self, Collector, Evidence, Launched};
use crate::hang::Hang;
use crate::process::{Outcome, RunningProcess, Update};
use crate::protocol::Checkpoint;
use crate::text;

/// What harness has learnt at the stops of one launch.
pub struct Checkpoints<'a> {
    launched: &'a Launched<'a>,
    collector: Collector<'a>,
    /// The processes that were about to be stopped for taking too long.
    overdue: Vec<RunningProcess>,
    hang: Option<Hang>,
}

impl<'a> Checkpoints<'a> {
    pub fn new(launched: &'a Launched<'a>) -> Self {
        Self {
            launched,
            collector: Collector::new(launched),
            overdue: Vec::new(),
            hang: None,
        }
    }

    /// Returns the bytes for the process that waits. A request that is not understood gets none,
    /// so the probe records it as unanswered.
    pub fn answer(&mut self, update: Update) -> Vec<u8> {
        match update {
            Update::Checkpoint(bytes) => Checkpoint::parse(&bytes)
                .and_then(|request| self.collector.answer(request.pid, &request.checkpoint))
                .map(|reply| reply.encode())
                .unwrap_or_default(),
            Update::TimingOut { processes } => {
                self.hang = Some(evidence::hang::take(self.launched, &processes));
                self.overdue = processes;
                Vec::new()
            }
        }
    }

    /// Returns all the evidence of the launch, and what the user should be told.
    pub fn finish(self, outcome: Outcome) -> (Evidence, Vec<String>) {
        let mut notices = Vec::new();
        if outcome.timed_out.is_some() && !self.overdue.is_empty() {
            let names: IndexSet<String> = self
                .overdue
                .iter()
                .map(|process| text::one_line(&process.name, 40))
                .collect();
            notices.push(format!(
                "still running at the timeout: {}",
                text::listing(names, 5)
            ));
        }
        let mut evidence = self.collector.finish(outcome);
        evidence.hang = self.hang;
        (evidence, notices)
    }
}
