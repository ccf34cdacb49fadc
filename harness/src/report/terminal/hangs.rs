//! Shows the stacks of a test that had to be stopped.

use super::{Page, findings};
use crate::hang::Hang;
use crate::report::hangs;

const MAX_STACKS: usize = 5;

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
