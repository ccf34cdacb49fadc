//! Decides whether a stopped run can go on, and which of its records stand. Nothing here touches the
//! system.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::finding::Disposition;
use crate::record::{Inputs, RunStart, StoredRun, TestRecord};
use crate::suite::Test;
use crate::text;
use crate::verdict::Status;

/// What a stopped run hands on to its continuation.
pub struct Resumed {
    pub start: RunStart,
    /// The records that go into the report.
    pub kept: Vec<TestRecord>,
    /// The positions of the tests to run. One that also has a record runs only for the sake of others.
    pub to_run: BTreeSet<usize>,
    /// How long the run has taken so far.
    pub seconds: f64,
}

impl Resumed {
    /// `tests` are the run's planned tests, of which `jobs` ran at a time.
    pub fn of(run: StoredRun, tests: &[Test], jobs: usize) -> Self {
        let mut finished = BTreeMap::new();
        // A signal also cuts builds and requirements short, whose records do not say so.
        for record in run.records.into_iter().take(run.records_before_signal) {
            let verdict = &record.judgement.verdict;
            if record.position < tests.len() && !verdict.is_unfinished() {
                finished.entry(record.position).or_insert(record);
            }
        }
        // Why such a test was skipped is worked out again, since what it needs may run again.
        finished.retain(|_, record| !record.judgement.verdict.lacks_dependency());

        // A killed run has no time of its own, and the clock would count the pause.
        let busy: f64 = finished.values().map(|record| record.details.seconds).sum();
        let estimate = busy / jobs.min(finished.len()).max(1) as f64;
        let to_run = tests_to_run(tests, &finished);
        // A second run must not erase what went wrong in the first.
        finished.retain(|position, record| !to_run.contains(position) || !has_passed(record));
        Self {
            start: run.start,
            kept: finished.into_values().collect(),
            to_run,
            seconds: run.end.map_or(estimate, |end| end.seconds),
        }
    }
}

fn has_passed(record: &TestRecord) -> bool {
    let mut findings = record.judgement.findings.iter();
    let has_new = findings.any(|finding| finding.disposition == Disposition::Unsuppressed);
    record.judgement.verdict.status(has_new) == Status::Passed
}

/// The unfinished tests and those that they need, whose work may have been lost with the machine.
fn tests_to_run(tests: &[Test], finished: &BTreeMap<usize, TestRecord>) -> BTreeSet<usize> {
    let names = tests.iter().map(|test| test.name.as_str());
    let positions: HashMap<&str, usize> = names.zip(0..).collect();
    let position_of = |name: &String| positions.get(name.as_str()).copied();
    let has_not_done_its_work = |position: usize| {
        finished.get(&position).is_some_and(|record| {
            let verdict = &record.judgement.verdict;
            verdict.has_problem(Status::Broken) || verdict.has_problem(Status::Skipped)
        })
    };

    let mut to_run = BTreeSet::new();
    let mut pending: Vec<usize> = (0..tests.len())
        .filter(|position| !finished.contains_key(position))
        .collect();
    while let Some(position) = pending.pop() {
        if !to_run.insert(position) {
            continue;
        }
        let test = &tests[position];
        // The dependants of such a test are skipped, as they would have been.
        let needed = test.depends_on.iter().filter_map(position_of);
        pending.extend(needed.filter(|&other| !has_not_done_its_work(other)));
        pending.extend(test.brings.iter().filter_map(position_of));
    }
    to_run
}

/// Says in what the start of a run that would begin `now` differs from the stored one.
pub fn changes(then: &RunStart, now: &RunStart) -> Vec<String> {
    let mut changes = Vec::new();
    if then.run.harness_version != now.run.harness_version {
        changes.push(format!(
            "it was begun by harness {}",
            then.run.harness_version
        ));
    }
    match (&then.inputs, &now.inputs) {
        (Some(then), Some(now)) => changes.extend(changes_of_inputs(then, now)),
        _ => changes.push("its journal does not say which suite it ran".into()),
    }

    let hashes = |start: &RunStart| -> BTreeMap<String, String> {
        let files = start.rule_files.iter().cloned();
        files.map(|file| (file.path, file.sha256)).collect()
    };
    let of_files = differences(&hashes(then), &hashes(now));
    if of_files.is_empty() {
        for (before, after) in then.rules.iter().zip(&now.rules) {
            if before.inactive.is_some() != after.inactive.is_some() {
                changes.push(format!(
                    "the rule `{}` at {}:{} has begun or ceased to apply, by its `until` or `rocm`",
                    before.rule, before.file, before.line
                ));
            }
        }
    }
    for (path, how) in of_files {
        changes.push(format!("the rule file {path} {how}"));
    }

    let ids = |start: &RunStart| Vec::from_iter(start.tests.iter().map(|test| test.id.clone()));
    if changes.is_empty() && ids(then) != ids(now) {
        changes.push("the suite gives other tests, or another order of them".into());
    }
    changes
}

fn changes_of_inputs(then: &Inputs, now: &Inputs) -> Vec<String> {
    let mut changes = Vec::new();
    if let (Some(then), Some(now)) = (&then.suite, &now.suite)
        && !then.lines().eq(now.lines())
    {
        let same = then.lines().zip(now.lines());
        let line = 1 + same.take_while(|(before, after)| before == after).count();
        changes.push(format!("the suite file has changed, first on line {line}"));
    }
    for (name, how) in differences(&then.ctest_tests, &now.ctest_tests) {
        // A program that a test builds or removes is no change to the tree.
        if let (Some(then), Some(now)) = (then.ctest_tests.get(&name), now.ctest_tests.get(&name))
            && (now.starts_with(then) || then.starts_with(now))
        {
            continue;
        }
        let name = text::one_line(&name, 80);
        changes.push(format!("the test `{name}` of the CTest tree {how}"));
    }
    if then.baseline_sha256 != now.baseline_sha256 {
        changes.push("the baseline has changed".into());
    }
    changes
}

/// The keys that differ, each with a verb for how.
fn differences(
    then: &BTreeMap<String, String>,
    now: &BTreeMap<String, String>,
) -> Vec<(String, &'static str)> {
    let mut found = Vec::new();
    for (key, before) in then {
        match now.get(key) {
            None => found.push((key.clone(), "is gone")),
            Some(after) if after != before => found.push((key.clone(), "has changed")),
            Some(_) => {}
        }
    }
    for key in now.keys().filter(|key| !then.contains_key(*key)) {
        found.push((key.clone(), "is new"));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::{Cause, SanitizerCause, StartCause};

    /// A setup, two tests that need it, and its cleanup.
    fn fixture() -> Vec<Test> {
        let mut tests = vec![Test::blank(); 4];
        for (test, name) in tests.iter_mut().zip(["setup", "a", "b", "cleanup"]) {
            test.name = name.into();
        }
        for user in &mut tests[1..3] {
            user.depends_on.push("setup".into());
            user.brings.push("cleanup".into());
        }
        tests
    }

    fn to_run(finished: &[usize], cause: &Cause) -> Vec<usize> {
        let record = |&position| (position, TestRecord::not_run(position, cause.clone()));
        let finished = finished.iter().map(record).collect();
        Vec::from_iter(tests_to_run(&fixture(), &finished))
    }

    #[test]
    fn a_fixture_is_set_up_again_only_for_a_test_that_is_still_to_run() {
        let has_worked = SanitizerCause::NoSanitizer.into();
        assert_eq!(to_run(&[0, 1], &has_worked), [0, 2, 3]);
        assert_eq!(to_run(&[0, 1, 2], &has_worked), [3]);
    }

    #[test]
    fn a_broken_setup_gets_no_second_chance() {
        assert_eq!(to_run(&[0], &StartCause::EmptyCommand.into()), [1, 2, 3]);
    }

    #[test]
    fn a_changed_suite_is_told_by_its_line_and_not_by_its_line_ends() {
        let inputs = |suite: &str| Inputs {
            suite: Some(suite.into()),
            ..Inputs::default()
        };
        assert!(changes_of_inputs(&inputs("a\nb\n"), &inputs("a\r\nb")).is_empty());
        assert_eq!(
            changes_of_inputs(&inputs("a\nb\n"), &inputs("a\nb\nc\n")),
            ["the suite file has changed, first on line 3"]
        );
    }
}
