//! Decides which test may start: in the suite's order, as far as dependencies and locks allow.

use std::collections::{HashMap, VecDeque};

use crate::report::TestResult;
use crate::suite::Test;
use crate::verdict::Status;

pub enum Step {
    /// With an obstacle, the test is to be skipped for that reason.
    Run {
        position: usize,
        obstacle: Option<String>,
    },
    Wait,
    Done,
}

pub struct Scheduler<'a> {
    tests: &'a [Test],
    jobs: usize,
    waiting: VecDeque<usize>,
    running: Vec<usize>,
    /// For each finished test, what keeps its dependants from running.
    finished: HashMap<&'a str, Option<Status>>,
}

impl<'a> Scheduler<'a> {
    pub fn new(tests: &'a [Test], jobs: usize) -> Self {
        Self { tests, jobs, waiting: (0..tests.len()).collect(), running: Vec::new(), finished: HashMap::new() }
    }

    pub fn next(&mut self) -> Step {
        let ready = self.waiting.iter().position(|&position| self.may_start(&self.tests[position]));
        let Some(position) = ready.and_then(|at| self.waiting.remove(at)) else {
            return if self.waiting.is_empty() { Step::Done } else { Step::Wait };
        };
        self.running.push(position);
        let obstacle = self.tests[position].depends_on.iter().find_map(|name| {
            let status = (*self.finished.get(name.as_str())?)?;
            Some(format!("it depends on `{name}`, which was {}", status.name()))
        });
        Step::Run { position, obstacle }
    }

    fn may_start(&self, test: &Test) -> bool {
        let gets_along =
            |other: &Test| !test.serial && !other.serial && !test.locks.iter().any(|lock| other.locks.contains(lock));
        self.running.len() < self.jobs
            && self.running.iter().all(|&position| gets_along(&self.tests[position]))
            && test.depends_on.iter().all(|name| self.finished.contains_key(name.as_str()))
    }

    /// A test that only had a finding did its work, so its dependants still run.
    pub fn finish(&mut self, position: usize, result: &TestResult) {
        self.running.retain(|&running| running != position);
        let obstacle = result
            .details
            .problems
            .iter()
            .map(|problem| problem.status)
            .find(|status| matches!(status, Status::Broken | Status::Skipped));
        self.finished.insert(&self.tests[position].name, obstacle);
    }

    pub fn waiting(&self) -> impl Iterator<Item = usize> + '_ {
        self.waiting.iter().copied()
    }
}
