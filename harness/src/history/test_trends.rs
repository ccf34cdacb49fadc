//! Finds the tests that are flaky, that went missing or that began to skip.

use std::rc::Rc;

use indexmap::IndexMap;
use serde::Serialize;

use super::Run;
use super::night::{Lane, Moment, Tonight, is_of_suite};
use crate::id::TestId;
use crate::report::TestResult;
use crate::text;
use crate::verdict::Status;

/// The codes of the problems that say only that the run ended early.
const CUT_SHORT: [&str; 3] = ["interrupted", "interrupted-before", "not-in-journal"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Trend {
    Missing,
    Skipping,
    Flaky,
}

/// Something that one test has come to do. `history --json` prints these fields.
#[derive(Debug, Serialize)]
pub struct TestTrend {
    pub name: String,
    pub id: TestId,
    pub state: Trend,
    /// The index of the night on which it began.
    pub since: usize,
    pub reason: String,
}

/// A result that is either red or green.
struct Outcome {
    is_red: bool,
    /// True if the one before differed.
    is_change: bool,
    moment: Rc<Moment>,
}

#[derive(Default)]
struct Followed {
    lane: Option<Lane>,
    missing_since: Option<usize>,
    has_run: bool,
    /// The first night of its skips, and the latest reason.
    skipping: Option<(usize, String)>,
    outcome: Option<Outcome>,
    first_unsteady_night: Option<usize>,
    changes: usize,
    /// The changes between runs that are not known to have had different commits.
    unexplained_changes: usize,
    /// The outcomes that differ from both of their neighbours.
    lone_outcomes: usize,
    passes_on_retry: usize,
}

#[derive(Default)]
pub(super) struct TestTrends(IndexMap<TestId, Followed>);

impl TestTrends {
    pub fn add(&mut self, run: &Run) {
        if run.info.from_saved_logs {
            return;
        }
        for test in &run.tests {
            let followed = self.0.entry(test.id.clone()).or_default();
            followed.missing_since = None;
            if is_of_suite(&run.info) {
                followed.lane = Some(Lane::of(&run.info, &test.id));
            }
            if !was_cut_short(test, run) {
                followed.add(test, &run.moment);
            }
        }
    }

    pub fn end_night(&mut self, index: usize, night: &Tonight) {
        for (id, followed) in &mut self.0 {
            if let Some(lane) = &followed.lane
                && night.misses(lane, id)
            {
                followed.missing_since.get_or_insert(index);
            }
        }
    }

    pub fn into_trends(self) -> Vec<TestTrend> {
        let mut trends = Vec::new();
        for (id, followed) in self.0 {
            for (state, since, reason) in followed.trends() {
                trends.push(TestTrend {
                    name: id.name.clone(),
                    id: id.clone(),
                    state,
                    since,
                    reason,
                });
            }
        }
        trends.sort_by_key(|trend| (trend.state, std::cmp::Reverse(trend.since)));
        trends
    }
}

fn was_cut_short(test: &TestResult, run: &Run) -> bool {
    let problems = test.verdict.problems();
    // The problems of an older report have no codes.
    if run.info.interrupted_by.is_some() && run.info.started_nanos.is_none() {
        return !problems.is_empty();
    }
    problems
        .iter()
        .any(|problem| CUT_SHORT.contains(&problem.code.as_str()))
}

impl Followed {
    fn add(&mut self, test: &TestResult, moment: &Rc<Moment>) {
        if test.status == Status::Skipped {
            if self.has_run {
                let since = self
                    .skipping
                    .take()
                    .map_or(moment.night, |(since, _)| since);
                self.skipping = Some((since, test.reason.clone()));
            }
            return;
        }
        self.has_run = true;
        self.skipping = None;
        if test.is_flaky() {
            self.passes_on_retry += 1;
            self.first_unsteady_night.get_or_insert(moment.night);
        }
        if test.status != Status::Unchecked {
            // A finding that a baseline knows is still there, although its test passes.
            let is_red = test.status != Status::Passed || !test.unsuppressed.is_empty();
            self.add_outcome(is_red, moment);
        }
    }

    fn add_outcome(&mut self, is_red: bool, moment: &Rc<Moment>) {
        let changed_from = self.outcome.take().filter(|before| before.is_red != is_red);
        if let Some(before) = &changed_from {
            self.changes += 1;
            self.lone_outcomes += usize::from(before.is_change);
            self.unexplained_changes += usize::from(!has_other_code(&before.moment, moment));
            self.first_unsteady_night.get_or_insert(moment.night);
        }
        self.outcome = Some(Outcome {
            is_red,
            is_change: changed_from.is_some(),
            moment: Rc::clone(moment),
        });
    }

    fn trends(&self) -> Vec<(Trend, usize, String)> {
        if let Some(since) = self.missing_since {
            let reason = "a run of the whole suite no longer has it";
            return vec![(Trend::Missing, since, reason.into())];
        }
        let mut trends = Vec::new();
        if let Some((since, reason)) = &self.skipping {
            trends.push((Trend::Skipping, *since, reason.clone()));
        }
        let mut signs = Vec::new();
        // One commit that breaks a test and another that mends it make no flaky test.
        if self.unexplained_changes >= 2 || self.lone_outcomes >= 2 {
            let times = text::count(self.changes, "time");
            signs.push(format!("changed between red and green {times}"));
        }
        if self.passes_on_retry > 0 {
            let runs = text::count(self.passes_on_retry, "run");
            signs.push(format!("passed only on a retry in {runs}"));
        }
        if let Some(since) = self.first_unsteady_night
            && !signs.is_empty()
        {
            trends.push((Trend::Flaky, since, signs.join(", and ")));
        }
        trends
    }
}

fn has_other_code(before: &Moment, after: &Moment) -> bool {
    match (&before.commit, &after.commit) {
        (Some(before), Some(after)) => {
            before.id != after.id || before.has_changes() != after.has_changes()
        }
        _ => false,
    }
}
