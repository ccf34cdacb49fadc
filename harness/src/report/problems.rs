//! Chooses which problems of broken and unchecked tests to show, and groups those that are alike.

use indexmap::IndexMap;

use super::{Report, TestResult, hangs};
use crate::hang::Hang;
use crate::text;
use crate::verdict::{Problem, Status};

const MAX_PER_TEST: usize = 3;

/// Returns the gravest few of the problems that tell the reader something.
pub fn worth_showing(test: &TestResult) -> impl Iterator<Item = &Problem> {
    test.verdict
        .problems()
        .iter()
        .filter(|problem| is_news(problem, test))
        .take(MAX_PER_TEST)
}

/// A finding explains why the rest of its test went unchecked, but not why the test broke.
fn is_news(problem: &Problem, test: &TestResult) -> bool {
    match problem.status {
        Status::Broken => true,
        Status::Unchecked => test.status != Status::Failed,
        Status::Failed | Status::Skipped | Status::Passed => false,
    }
}

/// The tests that went wrong in the same way.
pub struct ProblemGroup<'a> {
    pub problem: &'a Problem,
    /// The output, logs and command of this test stand for those of the whole group.
    pub first_test: &'a TestResult,
    /// The stacks of that test, if they explain the problem.
    pub hang: Option<&'a Hang>,
    test_names: Vec<&'a str>,
}

impl ProblemGroup<'_> {
    /// Names at most `limit` of the tests, and counts the others.
    pub fn list_tests(&self, limit: usize) -> String {
        text::listing(&self.test_names, limit)
    }
}

/// Groups the tests by the wording of their problems, in the order in which those first occur.
/// Tests that hung in different places stay apart, since each group shows the stacks of one.
pub fn grouped(report: &Report) -> Vec<ProblemGroup<'_>> {
    let mut groups: IndexMap<(&str, Option<String>), ProblemGroup<'_>> = IndexMap::new();
    for test in &report.tests {
        for problem in worth_showing(test) {
            let hang = hangs::behind(problem, test);
            let place = hang.map(Hang::place);
            let group = groups
                .entry((&problem.cause, place))
                .or_insert(ProblemGroup {
                    hang,
                    problem,
                    first_test: test,
                    test_names: Vec::new(),
                });
            group.test_names.push(&test.name);
        }
    }
    groups.into_values().collect()
}

/// Puts a problem's cause and its cure, if it has one, into one message.
pub fn with_cure(problem: &Problem) -> String {
    match &problem.cure {
        Some(cure) => format!("{}. To cure: {cure}", problem.cause),
        None => problem.cause.clone(),
    }
}
