//! Decides which test may start: in the suite's order, as far as dependencies, locks and GPUs allow.

use std::collections::{HashMap, VecDeque};

use crate::gpu::{Discovery, Gpu};
use crate::report::TestResult;
use crate::suite::Test;
use crate::text;
use crate::verdict::Status;

pub enum Step {
    Run { position: usize, gpus: Vec<Gpu> },
    Skip { position: usize, reason: String },
    Wait,
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unfinished,
    /// With what keeps its dependants from running.
    Finished(Option<Status>),
}

pub struct Scheduler<'a> {
    tests: &'a [Test],
    jobs: usize,
    discovery: &'a Discovery,
    waiting: VecDeque<usize>,
    running: HashMap<usize, Vec<Gpu>>,
    progress: HashMap<&'a str, Progress>,
}

impl<'a> Scheduler<'a> {
    pub fn new(tests: &'a [Test], jobs: usize, discovery: &'a Discovery) -> Self {
        let progress = tests.iter().map(|test| (test.name.as_str(), Progress::Unfinished)).collect();
        Self { tests, jobs, discovery, waiting: (0..tests.len()).collect(), running: HashMap::new(), progress }
    }

    pub fn next(&mut self) -> Step {
        let ready =
            self.waiting.iter().enumerate().find_map(|(at, &position)| Some((at, position, self.step(position)?)));
        let Some((at, position, step)) = ready else {
            return if self.waiting.is_empty() { Step::Done } else { Step::Wait };
        };
        self.waiting.remove(at);
        if let Step::Run { gpus, .. } = &step {
            self.running.insert(position, gpus.clone());
        }
        step
    }

    /// `None` if the test must wait.
    fn step(&self, position: usize) -> Option<Step> {
        let test = &self.tests[position];
        if test
            .depends_on
            .iter()
            .chain(&test.after)
            .any(|name| self.progress.get(name.as_str()) == Some(&Progress::Unfinished))
        {
            return None;
        }
        if let Some(reason) = self.lack_of_gpus(test).or_else(|| self.failed_dependency(test)) {
            return Some(Step::Skip { position, reason });
        }
        let others = || self.running.keys().map(|&position| &self.tests[position]);
        let gets_along =
            |other: &Test| !test.serial && !other.serial && !test.locks.iter().any(|lock| other.locks.contains(lock));
        let busy: usize = others().map(|other| other.processors.min(self.jobs)).sum();
        let is_free = |gpu: &&Gpu| !self.running.values().flatten().any(|taken| taken == *gpu);
        let gpus: Vec<Gpu> = self
            .discovery
            .gpus
            .iter()
            .filter(|gpu| gpu.fits(&test.gpus.targets))
            .filter(is_free)
            .take(test.gpus.count)
            .cloned()
            .collect();
        (test.processors.min(self.jobs) <= self.jobs.saturating_sub(busy)
            && others().all(gets_along)
            && gpus.len() == test.gpus.count)
            .then_some(Step::Run { position, gpus })
    }

    fn lack_of_gpus(&self, test: &Test) -> Option<String> {
        let (need, all) = (&test.gpus, &self.discovery.gpus);
        (all.iter().filter(|gpu| gpu.fits(&need.targets)).count() < need.count).then(|| {
            let kind =
                if need.targets.is_empty() { String::new() } else { format!(" ({})", need.targets.join(" or ")) };
            let have = if all.is_empty() {
                "there is none".into()
            } else {
                format!("this job has {}", text::listing(all.iter().map(|gpu| &gpu.target), 8))
            };
            format!("needs {}{kind}, and {have}", text::count(need.count, "GPU"))
        })
    }

    fn failed_dependency(&self, test: &Test) -> Option<String> {
        test.depends_on.iter().find_map(|name| match self.progress.get(name.as_str()) {
            Some(Progress::Finished(Some(status))) => {
                Some(format!("it depends on `{name}`, which was {}", status.name()))
            }
            _ => None,
        })
    }

    /// A test that only had a finding did its work, so its dependants still run.
    pub fn finish(&mut self, position: usize, result: &TestResult) {
        self.running.remove(&position);
        let statuses = result.details.problems.iter().map(|problem| problem.status);
        let obstacle = statuses.into_iter().find(|status| matches!(status, Status::Broken | Status::Skipped));
        self.progress.insert(&self.tests[position].name, Progress::Finished(obstacle));
    }

    pub fn waiting(&self) -> impl Iterator<Item = usize> + '_ {
        self.waiting.iter().copied()
    }
}
