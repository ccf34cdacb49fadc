//! Decides which test may start: in the suite's order, as far as dependencies, locks and GPUs allow.

use std::collections::{BTreeSet, HashMap};

use crate::gpu::{Discovery, Gpu};
use crate::report::TestDetails;
use crate::suite::Test;
use crate::text;
use crate::verdict::Status;

pub enum Step {
    Run { position: usize, gpus: Vec<Gpu> },
    Skip { position: usize, reason: String },
    Wait,
    Done,
}

/// What a test needs for itself. Where one test must wait for these, so must all others with the same.
#[derive(PartialEq, Eq, Hash)]
struct Needs<'a> {
    serial: bool,
    locks: &'a [String],
    processors: usize,
    gpus: (usize, &'a [String]),
}

impl<'a> Needs<'a> {
    fn of(test: &'a Test) -> Self {
        let gpus = (test.gpus.count, &*test.gpus.targets);
        Self {
            serial: test.serial,
            locks: &test.locks,
            processors: test.processors,
            gpus,
        }
    }
}

/// A step looks only at the first test of each queue, so that a long suite costs no more per test than a short one.
pub struct Scheduler<'a> {
    tests: &'a [Test],
    jobs: usize,
    discovery: &'a Discovery,
    waiting: BTreeSet<usize>,
    /// For each test, how many of those that it follows are unfinished.
    blockers: Vec<usize>,
    followers: HashMap<&'a str, Vec<usize>>,
    /// The waiting tests without blockers. Those that will be skipped need nothing.
    queues: HashMap<Option<Needs<'a>>, BTreeSet<usize>>,
    heads: BTreeSet<usize>,
    running: HashMap<usize, Vec<Gpu>>,
    /// The finished tests whose dependants cannot run.
    obstacles: HashMap<&'a str, Status>,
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
            obstacles: HashMap::new(),
        };
        for (position, test) in tests.iter().enumerate() {
            for name in test.depends_on.iter().chain(&test.after) {
                // One that was not selected holds nothing up.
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
        let Some((position, step)) = self
            .heads
            .iter()
            .find_map(|&position| Some((position, self.step(position)?)))
        else {
            return if self.waiting.is_empty() {
                Step::Done
            } else {
                Step::Wait
            };
        };
        self.waiting.remove(&position);
        self.change_queue_of(position, |queue| queue.remove(&position));
        if let Step::Run { gpus, .. } = &step {
            self.running.insert(position, gpus.clone());
        }
        step
    }

    fn enqueue_if_unblocked(&mut self, position: usize) {
        if self.blockers[position] == 0 {
            self.change_queue_of(position, |queue| queue.insert(position));
        }
    }

    fn change_queue_of(
        &mut self,
        position: usize,
        change: impl FnOnce(&mut BTreeSet<usize>) -> bool,
    ) {
        let test = &self.tests[position];
        let needs = self.reason_to_skip(test).is_none().then(|| Needs::of(test));
        let queue = self.queues.entry(needs).or_default();
        queue
            .first()
            .into_iter()
            .for_each(|head| _ = self.heads.remove(head));
        change(queue);
        self.heads.extend(queue.first());
    }

    fn reason_to_skip(&self, test: &Test) -> Option<String> {
        self.lack_of_gpus(test)
            .or_else(|| self.failed_dependency(test))
    }

    /// `None` if the test must wait.
    fn step(&self, position: usize) -> Option<Step> {
        let test = &self.tests[position];
        if let Some(reason) = self.reason_to_skip(test) {
            return Some(Step::Skip { position, reason });
        }
        let others = || self.running.keys().map(|&position| &self.tests[position]);
        let gets_along = |other: &Test| {
            !test.serial
                && !other.serial
                && !test.locks.iter().any(|lock| other.locks.contains(lock))
        };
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
            let kind = if need.targets.is_empty() {
                String::new()
            } else {
                format!(" ({})", need.targets.join(" or "))
            };
            let have = if all.is_empty() {
                "there is none".into()
            } else {
                format!(
                    "this job has {}",
                    text::listing(all.iter().map(|gpu| &gpu.target), 8)
                )
            };
            format!("needs {}{kind}, and {have}", text::count(need.count, "GPU"))
        })
    }

    fn failed_dependency(&self, test: &Test) -> Option<String> {
        let (name, status) = test
            .depends_on
            .iter()
            .find_map(|name| self.obstacles.get_key_value(name.as_str()))?;
        Some(format!(
            "it depends on `{name}`, which was {}",
            status.name()
        ))
    }

    /// A test that only had a finding did its work, so its dependants still run.
    pub fn finish(&mut self, position: usize, details: &TestDetails) {
        self.running.remove(&position);
        let (test, mut statuses) = (
            &self.tests[position],
            details.problems.iter().map(|problem| problem.status),
        );
        // To ctest, a setup that ran and skipped itself has not failed.
        let (name, has_run_under_ctest) = (
            test.name.as_str(),
            test.ctest.is_some() && details.exit.is_some(),
        );
        let obstacle = statuses.find(|&status| {
            status == Status::Broken || (status == Status::Skipped && !has_run_under_ctest)
        });
        self.obstacles.extend(obstacle.map(|status| (name, status)));
        for follower in self.followers.remove(name).unwrap_or_default() {
            self.blockers[follower] -= 1;
            self.enqueue_if_unblocked(follower);
        }
    }

    pub fn waiting(&self) -> impl Iterator<Item = usize> + '_ {
        self.waiting.iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suite::CommandLine;
    use crate::verdict::Problem;

    proptest! {
            #![proptest_config(crate::seeded())]

            #[test]
            fn the_next_test_is_the_first_that_a_look_at_every_one_finds(
                shapes in prop::collection::vec((0..8_usize, 0..3_usize, 1..3_usize, any::<usize>(), any::<[bool; 2]>()), 1..24),
            ) {
                let test = |(at, &(kind, lock, processors, earlier, _)): (usize, &(usize, usize, usize, usize, _))| {
                    let mut test = Test::new(at.to_string(), CommandLine::Words(Vec::new()));
                    (test.serial, test.processors, test.gpus.count) = (kind == 0, processors, usize::from(kind == 1));
                    test.locks.extend((lock > 0).then(|| lock.to_string()));
                    let follows = if kind % 2 == 0 { &mut test.depends_on } else { &mut test.after };
                    follows.extend((kind > 3).then(|| (earlier % (at + 1)).wrapping_sub(1).to_string()));
                    test
                };
                let (tests, discovery) = (shapes.iter().enumerate().map(test).collect::<Vec<_>>(), Discovery::default());
                let (mut scheduler, mut taken) = (Scheduler::new(&tests, 3, &discovery), Vec::new());
                let mut unfinished: BTreeSet<String> = tests.iter().map(|test| test.name.clone()).collect();
                loop {
                    let is_free = |at: &usize| !tests[*at].depends_on.iter().chain(&tests[*at].after).any(|name| unfinished.contains(name));
                    let expected = scheduler.waiting().filter(is_free).find(|&at| scheduler.step(at).is_some());
                    match scheduler.next() {
                        Step::Run { position, .. } | Step::Skip { position, .. } => {
                            prop_assert_eq!(Some(position), expected);
                            taken.push(position);
                        }
                        Step::Wait => {
                            prop_assert_eq!(None, expected);
                            let [is_broken, oldest_first] = shapes[taken[0]].4;
                            let position = taken.remove(if oldest_first { 0 } else { taken.len() - 1 });
                            let problems = is_broken.then(|| Problem::broken("")).into_iter().collect();
    scheduler.finish(position, &TestDetails { problems, ..TestDetails::default() });
                            unfinished.remove(&tests[position].name);
                        }
                        Step::Done => break,
                    }
                }
                prop_assert_eq!(unfinished.len(), taken.len());
            }
        }
}
