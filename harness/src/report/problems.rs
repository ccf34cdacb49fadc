//! Why tests are broken or unchecked, with those that went wrong in the same way listed together.

use indexmap::IndexMap;

use super::{Report, TestResult};
use crate::verdict::{Problem, Status};

const MAX_PER_TEST: usize = 3;

/// A finding explains why the rest of its test went unchecked, but not why it broke.
pub fn of(test: &TestResult) -> impl Iterator<Item = &Problem> {
    let is_news = |problem: &&Problem| {
        problem.status == Status::Broken
            || (problem.status == Status::Unchecked && test.status != Status::Failed)
    };
    test.details
        .problems
        .iter()
        .filter(is_news)
        .take(MAX_PER_TEST)
}

/// No group is empty.
pub fn grouped(report: &Report) -> Vec<(&Problem, Vec<&TestResult>)> {
    let mut groups: IndexMap<&str, (&Problem, Vec<&TestResult>)> = IndexMap::new();
    for test in &report.tests {
        for problem in of(test) {
            groups
                .entry(&problem.cause)
                .or_insert((problem, Vec::new()))
                .1
                .push(test);
        }
    }
    groups.into_values().collect()
}

pub fn with_cure(problem: &Problem) -> String {
    problem.cure.as_ref().map_or_else(
        || problem.cause.clone(),
        |cure| format!("{}. To cure: {cure}", problem.cause),
    )
}
