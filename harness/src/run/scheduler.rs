//! Decides which test may start: in the suite's order, as far as dependencies, locks and GPUs allow.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::executor::Assignment;
use crate::gpu::{Discovery, Gpu};
use crate::record::TestRecord;
use crate::suite::Test;
use crate::text;
use crate::verdict::{Cause, DeviceCause, StartCause, Status};

/// What the dispatcher is to do next.
pub enum Step {
    Run(Assignment),
    Skip {
        position: usize,
        cause: Cause,
    },
    /// No test can start until a running one has finished.
    Wait,
    /// Every test has been handed out.
    Done,
}

/// What a test needs for itself. Where one test must wait for these, so must all with the same.
#[derive(PartialEq, Eq, Hash)]
struct Needs<'a> {
    serial: bool,
    locks: &'a [String],
    processors: usize,
    gpus: usize,
    gpu_targets: &'a [String],
}

impl<'a> Needs<'a> {
    fn of(test: &'a Test) -> Self {
        Self {
            serial: test.serial,
            locks: &test.locks,
            processors: test.processors,
            gpus: test.gpus.count,
            gpu_targets: &test.gpus.targets,
        }
    }
}

/// What the running tests have together, so that a step need not look at each of them.
#[derive(Default)]
struct InUse<'a> {
    /// The one running test is a serial one.
    is_serial: bool,
    processors: usize,
    locks: HashSet<&'a String>,
    gpus: Vec<Gpu>,
}

/// A step looks only at the first test of each queue, so that a long suite costs no more per test
/// than a short one. Tests are known by their positions in the suite.
pub struct Scheduler<'a> {
    tests: &'a [Test],
    jobs: usize,
    discovery: &'a Discovery,
    /// The tests that have not been handed out.
    waiting: BTreeSet<usize>,
    /// For each test, how many of those that it follows are unfinished.
    blockers: Vec<usize>,
    /// For each unfinished test, by its name, the tests that follow it.
    followers: HashMap<&'a str, Vec<usize>>,
    /// The waiting tests without blockers. Those that will be skipped need nothing.
    queues: HashMap<Option<Needs<'a>>, BTreeSet<usize>>,
    /// The first test of each queue.
    heads: BTreeSet<usize>,
    /// The GPUs that each running test has.
    running: HashMap<usize, Vec<Gpu>>,
    in_use: InUse<'a>,
    /// The finished tests whose dependants cannot run.
    unmet: HashMap<&'a str, Status>,
}

impl<'a> Scheduler<'a> {
    pub fn new(tests: &'a [Test], jobs: usize, discovery: &'a Discovery) -> Self {
        let mut scheduler = Self {
            tests,
            jobs,
            discovery,
            waiting: (0..tests.len()).collect(),
            blockers: vec![0; tests.len()],
            followers: tests
                .iter()
                .map(|test| (test.name.as_str(), Vec::new()))
                .collect(),
            queues: HashMap::new(),
            heads: BTreeSet::new(),
            running: HashMap::new(),
            in_use: InUse::default(),
            unmet: HashMap::new(),
        };
        for (position, test) in tests.iter().enumerate() {
            for name in test.depends_on.iter().chain(&test.after) {
                // A test that was not selected holds nothing up.
                if let Some(followers) = scheduler.followers.get_mut(name.as_str()) {
                    followers.push(position);
                    scheduler.blockers[position] += 1;
                }
            }
            scheduler.enqueue_if_unblocked(position);
        }
        scheduler
    }

    pub fn next(&mut self) -> Step {
        let Some((position, step)) = self.first_step() else {
            return if self.waiting.is_empty() {
                Step::Done
            } else {
                Step::Wait
            };
        };
        self.waiting.remove(&position);
        self.change_queue_of(position, |queue| queue.remove(&position));
        if let Step::Run(assignment) = &step {
            self.take_for(assignment);
        }
        step
    }

    fn first_step(&self) -> Option<(usize, Step)> {
        let with_step = |&head: &usize| Some((head, self.step_for(head)?));
        if self.in_use.is_serial || self.in_use.processors >= self.jobs {
            // Nothing can start, however many queues there are, but a test can still be skipped.
            return with_step(self.queues.get(&None)?.first()?);
        }
        self.heads.iter().find_map(with_step)
    }

    fn take_for(&mut self, assignment: &Assignment) {
        let test = &self.tests[assignment.position];
        self.in_use.is_serial = test.serial;
        self.in_use.processors += test.processors.min(self.jobs);
        self.in_use.locks.extend(&test.locks);
        self.in_use.gpus.extend_from_slice(&assignment.gpus);
        self.running
            .insert(assignment.position, assignment.gpus.clone());
    }

    fn give_back(&mut self, position: usize) {
        let Some(gpus) = self.running.remove(&position) else {
            return;
        };
        let test = &self.tests[position];
        self.in_use.is_serial = false;
        self.in_use.processors -= test.processors.min(self.jobs);
        for lock in &test.locks {
            self.in_use.locks.remove(lock);
        }
        self.in_use.gpus.retain(|gpu| !gpus.contains(gpu));
    }

    /// Takes a test as done that a stopped run has finished.
    pub fn pass_over(&mut self, record: &TestRecord) {
        let position = record.position;
        self.waiting.remove(&position);
        self.change_queue_of(position, |queue| queue.remove(&position));
        self.finish(record);
    }

    pub fn waiting_count(&self) -> usize {
        self.waiting.len()
    }

    /// Frees what a test held, and lets its followers go on.
    pub fn finish(&mut self, record: &TestRecord) {
        self.give_back(record.position);
        let test = &self.tests[record.position];
        // A test that only had a finding did its work, so its dependants still run. To ctest, a
        // setup that ran and skipped itself has not failed either.
        let verdict = &record.judgement.verdict;
        let has_run_under_ctest = test.ctest.is_some() && record.has_run();
        if verdict.has_problem(Status::Broken) {
            self.unmet.insert(&test.name, Status::Broken);
        } else if verdict.has_problem(Status::Skipped) && !has_run_under_ctest {
            self.unmet.insert(&test.name, Status::Skipped);
        }
        for follower in self
            .followers
            .remove(test.name.as_str())
            .unwrap_or_default()
        {
            self.blockers[follower] -= 1;
            self.enqueue_if_unblocked(follower);
        }
    }

    fn enqueue_if_unblocked(&mut self, position: usize) {
        if self.blockers[position] == 0 && self.waiting.contains(&position) {
            self.change_queue_of(position, |queue| queue.insert(position));
        }
    }

    /// Changes the queue in which a test belongs, and keeps `heads` true.
    fn change_queue_of(
        &mut self,
        position: usize,
        change: impl FnOnce(&mut BTreeSet<usize>) -> bool,
    ) {
        let test = &self.tests[position];
        let needs = if self.cause_to_skip(test).is_some() {
            None
        } else {
            Some(Needs::of(test))
        };
        let queue = self.queues.entry(needs).or_default();
        if let Some(head) = queue.first() {
            self.heads.remove(head);
        }
        change(queue);
        if let Some(&head) = queue.first() {
            self.heads.insert(head);
        }
    }

    /// `None` if the test must wait.
    fn step_for(&self, position: usize) -> Option<Step> {
        let test = &self.tests[position];
        if let Some(cause) = self.cause_to_skip(test) {
            return Some(Step::Skip { position, cause });
        }
        let in_use = &self.in_use;
        if in_use.is_serial
            || (test.serial && !self.running.is_empty())
            || test.processors.min(self.jobs) > self.jobs - in_use.processors
            || test.locks.iter().any(|lock| in_use.locks.contains(lock))
        {
            return None;
        }
        let free = self
            .gpus_that_fit(test)
            .filter(|gpu| !in_use.gpus.contains(gpu));
        let gpus: Vec<Gpu> = free.take(test.gpus.count).cloned().collect();
        if gpus.len() < test.gpus.count {
            return None;
        }
        Some(Step::Run(Assignment { position, gpus }))
    }

    fn gpus_that_fit(&self, test: &Test) -> impl Iterator<Item = &Gpu> {
        self.discovery
            .gpus
            .iter()
            .filter(|gpu| gpu.fits(&test.gpus.targets))
    }

    fn cause_to_skip(&self, test: &Test) -> Option<Cause> {
        if self.gpus_that_fit(test).count() < test.gpus.count {
            return Some(self.lack_of_gpus(test));
        }
        let (name, &status) = test
            .depends_on
            .iter()
            .find_map(|name| self.unmet.get_key_value(name.as_str()))?;
        Some(
            StartCause::DependencyNotMet {
                test: name.to_string(),
                status,
            }
            .into(),
        )
    }

    fn lack_of_gpus(&self, test: &Test) -> Cause {
        let mut needed = text::count(test.gpus.count, "GPU");
        if !test.gpus.targets.is_empty() {
            needed += &format!(" ({})", test.gpus.targets.join(" or "));
        }
        let available = self
            .discovery
            .gpus
            .iter()
            .map(|gpu| gpu.target.clone())
            .collect();
        DeviceCause::TooFewGpus { needed, available }.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::suite::CommandLine;
    use crate::verdict::{ConductCause, SanitizerCause};

    /// What a generated test needs, and how it ends.
    #[derive(Clone, Debug)]
    struct Shape {
        kind: usize,
        lock: usize,
        processors: usize,
        predecessor: usize,
        is_broken: bool,
        /// Whether the oldest running test finishes next, or else the newest.
        oldest_first: bool,
    }

    prop_compose! {
        fn shapes()(
            kind in 0..8_usize,
            lock in 0..3_usize,
            processors in 1..3_usize,
            predecessor in any::<usize>(),
            is_broken in any::<bool>(),
            oldest_first in any::<bool>(),
        ) -> Shape {
            Shape { kind, lock, processors, predecessor, is_broken, oldest_first }
        }
    }

    fn test_of(position: usize, shape: &Shape) -> Test {
        let mut test = Test::new(position.to_string(), CommandLine::Words(Vec::new()));
        test.serial = shape.kind == 0;
        test.gpus.count = usize::from(shape.kind == 1);
        test.processors = shape.processors;
        if shape.lock > 0 {
            test.locks.push(shape.lock.to_string());
        }
        // The predecessor is an earlier test or, where the number wraps, one that was not selected.
        let predecessor = (shape.predecessor % (position + 1))
            .wrapping_sub(1)
            .to_string();
        match shape.kind {
            4 | 6 => test.depends_on.push(predecessor),
            5 | 7 => test.after.push(predecessor),
            _ => {}
        }
        test
    }

    /// The test that may start next, found by a look at every waiting one.
    fn first_startable(scheduler: &Scheduler<'_>, unfinished: &BTreeSet<String>) -> Option<usize> {
        scheduler.waiting.iter().copied().find(|&position| {
            let test = &scheduler.tests[position];
            let mut predecessors = test.depends_on.iter().chain(&test.after);
            !predecessors.any(|name| unfinished.contains(name))
                && scheduler.step_for(position).is_some()
        })
    }

    fn may_run_together(scheduler: &Scheduler<'_>) -> bool {
        let running = scheduler.running.keys();
        let tests: Vec<&Test> = running.map(|&index| &scheduler.tests[index]).collect();
        let locks: Vec<&String> = tests.iter().flat_map(|test| &test.locks).collect();
        tests.iter().map(|test| test.processors).sum::<usize>() <= scheduler.jobs
            && (tests.len() <= 1 || tests.iter().all(|test| !test.serial))
            && locks.iter().collect::<HashSet<_>>().len() == locks.len()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_next_test_is_the_first_that_a_look_at_every_one_finds(
            shapes in vec(shapes(), 1..24),
        ) {
            let numbered = shapes.iter().enumerate();
            let tests: Vec<Test> = numbered.map(|(index, shape)| test_of(index, shape)).collect();
            let discovery = Discovery::default();
            let mut scheduler = Scheduler::new(&tests, 3, &discovery);
            let mut unfinished = tests.iter().map(|test| test.name.clone()).collect();
            let mut taken = Vec::new();
            loop {
                let expected = first_startable(&scheduler, &unfinished);
                match scheduler.next() {
                    Step::Run(Assignment { position, .. }) | Step::Skip { position, .. } => {
                        prop_assert_eq!(Some(position), expected);
                        taken.push(position);
                        prop_assert!(may_run_together(&scheduler));
                    }
                    Step::Wait => {
                        prop_assert_eq!(None, expected);
                        let shape = &shapes[taken[0]];
                        let index = if shape.oldest_first { 0 } else { taken.len() - 1 };
                        let position = taken.remove(index);
                        let cause = if shape.is_broken {
                            ConductCause::Interrupted.into()
                        } else {
                            SanitizerCause::NoSanitizer.into()
                        };
                        scheduler.finish(&TestRecord::not_run(position, cause));
                        unfinished.remove(&tests[position].name);
                    }
                    Step::Done => break,
                }
            }
            prop_assert_eq!(unfinished.len(), taken.len());
        }
    }
}
