//! Sees that a stack which several tests share is written once, in the first that has room for it.

use std::collections::HashMap;
use std::rc::Rc;

use crate::finding::{Finding, Fingerprint, Frame};
use crate::report::{describe, hangs};
use crate::text;

/// The most that the stacks of one finding take.
const MAX_BYTES_PER_FINDING: usize = 64 << 10;
const MAX_NAME_CHARACTERS: usize = 200;

/// What a test says in the place of a stack.
pub enum Shown {
    /// The stack itself, which no earlier test has.
    Here(String),
    /// A line that says where the stack is.
    Elsewhere(String),
}

/// The stacks that the file has so far, each with the name of the case that holds it.
pub struct WrittenStacks<'a> {
    of_findings: HashMap<&'a Fingerprint, Rc<str>>,
    /// A hang's stack is known by its text, since its addresses differ from test to test.
    of_hangs: HashMap<String, Rc<str>>,
    current_case: Rc<str>,
    free_bytes: usize,
}

impl<'a> WrittenStacks<'a> {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            of_findings: HashMap::new(),
            of_hangs: HashMap::new(),
            current_case: "".into(),
            free_bytes: max_bytes,
        }
    }

    pub fn begin_case(&mut self, name: &str) {
        self.current_case = text::one_line(name, MAX_NAME_CHARACTERS).into();
    }

    /// `may_write` is false if the current case is too long to take another stack.
    pub fn of_finding(&mut self, finding: &'a Finding, may_write: bool) -> Shown {
        if let Some(case) = self.of_findings.get(&finding.fingerprint) {
            return Shown::Elsewhere(format!("  stack: see the test {case}\n"));
        }
        if !may_write || self.free_bytes == 0 {
            return Shown::Elsewhere("  stack: see report.json\n".into());
        }
        let lines = describe::details_and_stacks(finding, MAX_BYTES_PER_FINDING);
        if lines.is_empty() {
            return Shown::Elsewhere(lines);
        }
        self.of_findings
            .insert(&finding.fingerprint, Rc::clone(&self.current_case));
        self.free_bytes = self.free_bytes.saturating_sub(lines.len());
        Shown::Here(lines)
    }

    pub fn of_hang(&mut self, frames: &[Frame]) -> Shown {
        let lines = hangs::frames_as_text(frames);
        if lines.is_empty() {
            return Shown::Elsewhere(lines);
        }
        match self.of_hangs.get(&lines) {
            // A test may show one stack under several titles, and a pointer would not say which.
            Some(case) if !Rc::ptr_eq(case, &self.current_case) => {
                return Shown::Elsewhere(format!("      stack: see the test {case}\n"));
            }
            _ if self.free_bytes == 0 => {
                return Shown::Elsewhere("      stack: see report.json\n".into());
            }
            _ => {}
        }
        self.of_hangs
            .insert(lines.clone(), Rc::clone(&self.current_case));
        self.free_bytes = self.free_bytes.saturating_sub(lines.len());
        Shown::Here(lines)
    }
}
