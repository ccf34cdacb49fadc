//! Chooses what the renderings show of a hang.

use indexmap::IndexMap;

use super::outline::{self, BRIEF_FRAMES, Row};
use super::{Report, TestResult, problems};
use crate::finding::Frame;
use crate::hang::{Hang, STACKS_FILE};
use crate::text;
use crate::verdict::Problem;

/// The causes that say harness had to stop something.
const CODES_OF_HANGS: [&str; 5] = [
    "timed-out",
    "outlived-grace",
    "target-never-ready",
    "attacher-did-not-end",
    "target-did-not-stop",
];

/// The stacks of the test, if they explain this problem.
pub fn behind<'a>(problem: &Problem, test: &'a TestResult) -> Option<&'a Hang> {
    let is_hang = CODES_OF_HANGS.contains(&problem.code.as_str());
    test.details.hang.as_ref().filter(|_| is_hang)
}

/// Tests whose code outlived the grace in the same place, though that is not what went wrong.
pub struct Lingering<'a> {
    /// The stacks and logs of the first test stand for those of the others.
    pub tests: Vec<&'a TestResult>,
    pub hang: &'a Hang,
}

impl Lingering<'_> {
    pub const HEADING: &'static str = "Stopped when `shutdown_grace` ended";

    /// Names at most `limit` of the tests, and counts the others.
    pub fn list_tests(&self, limit: usize) -> String {
        text::listing(self.tests.iter().map(|test| &test.name), limit)
    }
}

/// The hangs in the code under test that no problem shows.
pub fn lingering(report: &Report) -> Vec<Lingering<'_>> {
    let mut groups: IndexMap<String, Lingering<'_>> = IndexMap::new();
    for test in &report.tests {
        if let Some(hang) = &test.details.hang
            && hang.stacks.iter().any(|stack| stack.under_test)
            && !problems::worth_showing(test).any(|problem| behind(problem, test).is_some())
        {
            let tests = Vec::new();
            let group = groups.entry(hang.place());
            group.or_insert(Lingering { tests, hang }).tests.push(test);
        }
    }
    groups.into_values().collect()
}

/// The lines that follow the first `shown` stacks: what is left out, and what could not be read.
pub fn remarks(hang: &Hang, shown: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let left_out = hang.stacks.len().saturating_sub(shown);
    let left_out = left_out.saturating_add(hang.stacks_left_out);
    if left_out > 0 {
        let more = text::count(left_out, "more stack");
        lines.push(format!("… and {more} in the logs' {STACKS_FILE}"));
    }
    for unread in &hang.unread {
        lines.push(text::one_line(&unread.line(), 600));
    }
    lines
}

/// One stack, folded, as indented lines of plain text.
pub fn frames_as_text(frames: &[Frame]) -> String {
    let mut lines = String::new();
    for row in outline::outline(frames, BRIEF_FRAMES) {
        let line = match row {
            Row::Frame(number) => Some(format!("#{number} {}", frames[number])),
            Row::Fold(fold) => fold.line(),
        };
        if let Some(line) = line {
            lines += &format!("      {}\n", text::one_line(&line, 600));
        }
    }
    lines
}
