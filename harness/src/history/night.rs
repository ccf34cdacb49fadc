//! Which runs make one night, and whether a night holds the whole of a suite.
//!
//! The calendar cannot tell, since shards start on both sides of midnight and a fix is tried on
//! the same morning. So runs share a night for as long as they only add to each other.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::id::TestId;
use crate::record::Commit;
use crate::report::{Report, RunInfo};

/// Runs that start further apart than this are of different nights.
const LONGEST_NIGHT: SignedDuration = SignedDuration::from_hours(12);

/// A run, as the history refers to it.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    /// The index of its night.
    pub night: usize,
    #[serde(serialize_with = "in_whole_seconds")]
    pub started: Timestamp,
    /// The path that was given for it.
    pub run: String,
    pub commit: Option<Commit>,
}

fn in_whole_seconds<S: serde::Serializer>(time: &Timestamp, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&format_args!("{time:.0}"))
}

/// What stays of a night.
#[derive(Debug, Serialize)]
pub struct Night {
    /// The date in UTC, with a number if several nights share it.
    pub name: String,
    #[serde(serialize_with = "in_whole_seconds")]
    pub started: Timestamp,
    pub runs: Vec<String>,
    pub commits: BTreeSet<String>,
    /// True if a selection, a missing shard or an early end left tests out.
    pub is_partial: bool,
    pub tests: usize,
    pub checked: usize,
    /// The tests that were failed, broken or unchecked.
    pub red: usize,
    /// The distinct findings that it met and that no rule excused.
    pub findings: usize,
}

/// A suite under one list of sanitizers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub suite: String,
    pub variant: String,
}

impl Lane {
    pub fn of(run: &RunInfo, test: &TestId) -> Self {
        Self {
            suite: run.name.clone(),
            variant: test.variant.clone(),
        }
    }
}

/// The night whose runs are being read.
pub struct Tonight {
    night: Night,
    tests: HashSet<TestId>,
    /// The lanes of which it holds every test.
    whole_lanes: HashSet<Lane>,
    /// The shards that it has of each split of a lane.
    shards: HashMap<(Lane, String), HashSet<usize>>,
    /// The lanes of which some run held only a part.
    partial_lanes: HashSet<Lane>,
    commits_of_suites: HashMap<String, String>,
}

impl Tonight {
    pub fn new(started: Timestamp) -> Self {
        Self {
            night: Night {
                name: started.strftime("%Y-%m-%d").to_string(),
                started,
                runs: Vec::new(),
                commits: BTreeSet::new(),
                is_partial: false,
                tests: 0,
                checked: 0,
                red: 0,
                findings: 0,
            },
            tests: HashSet::new(),
            whole_lanes: HashSet::new(),
            shards: HashMap::new(),
            partial_lanes: HashSet::new(),
            commits_of_suites: HashMap::new(),
        }
    }

    /// True if the run only adds to this night.
    pub fn takes(&self, started: Timestamp, report: &Report) -> bool {
        let run = &report.run;
        let is_of_other_code = match (self.commits_of_suites.get(&run.name), &run.commit) {
            (Some(ours), Some(theirs)) => *ours != theirs.id,
            _ => false,
        };
        started.duration_since(self.night.started) <= LONGEST_NIGHT
            && !is_of_other_code
            && !report.tests.iter().any(|test| self.has(&test.id))
            && lanes_of(report).is_disjoint(&self.whole_lanes)
    }

    pub fn add(&mut self, moment: &Moment, report: &Report) {
        let Report { run, summary, .. } = report;
        self.night.runs.push(moment.run.clone());
        self.night.tests += report.tests.len();
        self.night.checked = self.night.checked.saturating_add(summary.checked);
        for count in [summary.failed, summary.broken, summary.unchecked] {
            self.night.red = self.night.red.saturating_add(count);
        }
        self.night.is_partial |= run.interrupted_by.is_some() || !run.gaps.is_empty();
        if let Some(commit) = &run.commit {
            self.night.commits.insert(commit.to_string());
            self.commits_of_suites
                .insert(run.name.clone(), commit.id.clone());
        }
        self.tests
            .extend(report.tests.iter().map(|test| test.id.clone()));
        for lane in lanes_of(report) {
            if self.completes(&lane, run) {
                self.whole_lanes.insert(lane);
            } else {
                self.partial_lanes.insert(lane);
            }
        }
    }

    /// Notes the run's shard, and tells whether the lane is now whole.
    fn completes(&mut self, lane: &Lane, run: &RunInfo) -> bool {
        let Some(shard) = &run.shard else {
            return !run.is_partial;
        };
        let split = (lane.clone(), shard.split.clone());
        let shards = self.shards.entry(split).or_default();
        shards.insert(shard.index);
        // A shard from before exact starts does not say whether a selection left tests out.
        shards.len() == shard.count && !run.is_filtered && run.started_nanos.is_some()
    }

    pub fn has(&self, test: &TestId) -> bool {
        self.tests.contains(test)
    }

    /// True if the night has every test of the lane, and this one is not among them.
    pub fn misses(&self, lane: &Lane, test: &TestId) -> bool {
        self.whole_lanes.contains(lane) && !self.has(test)
    }

    pub fn end(mut self, findings: usize) -> Night {
        self.night.is_partial |= !self.partial_lanes.is_subset(&self.whole_lanes);
        self.night.findings = findings;
        self.night
    }
}

/// True if a suite says which tests the run has. `exec` and `triage` take what they are given.
pub fn is_of_suite(run: &RunInfo) -> bool {
    !run.from_saved_logs && run.name != "exec"
}

fn lanes_of(report: &Report) -> HashSet<Lane> {
    if !is_of_suite(&report.run) {
        return HashSet::new();
    }
    let tests = report.tests.iter();
    let mut variants: HashSet<String> = tests.map(|test| test.id.variant.clone()).collect();
    // A shard may have no tests, and still completes its split.
    if variants.is_empty() {
        variants.insert(report.run.sanitizers.to_string());
    }
    let lanes = variants.into_iter().map(|variant| Lane {
        suite: report.run.name.clone(),
        variant,
    });
    lanes.collect()
}

/// Numbers the nights that share a date.
pub fn make_names_distinct(nights: &mut [Night]) {
    for of_one_date in nights.chunk_by_mut(|a, b| a.name == b.name) {
        if of_one_date.len() > 1 {
            for (index, night) in of_one_date.iter_mut().enumerate() {
                night.name = format!("{} #{}", night.name, index + 1);
            }
        }
    }
}
