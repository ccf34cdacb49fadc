//! Shows the stacks of a test that had to be stopped.

use super::{BOLD, MAX_NAMES, Page, findings};
use crate::hang::Hang;
use crate::report::Report;
use crate::report::hangs::{self, Lingering};

const MAX_STACKS: usize = 5;
const MAX_LINGERING: usize = 5;

/// Shows what outlived the grace in tests that did not go wrong for that reason.
pub fn lingering(page: &mut Page<'_>, report: &Report, here: &str) {
    for group in hangs::lingering(report).iter().take(MAX_LINGERING) {
        page.heading(BOLD, Lingering::HEADING);
        stacks(page, group.hang, here);
        page.field("tests", &group.list_tests(MAX_NAMES));
        page.next_steps(group.tests[0]);
    }
}

/// Paths are shown relative to `here`.
pub fn stacks(page: &mut Page<'_>, hang: &Hang, here: &str) {
    for stack in hang.stacks.iter().take(MAX_STACKS) {
        page.indented(&stack.title());
        findings::frames(page, &stack.frames, here);
    }
    for line in hangs::remarks(hang, MAX_STACKS) {
        page.indented(&line);
    }
}
