//! Variables, defaults and patterns each multiply a suite, so what they add up to is counted.

use std::cell::Cell;

const MAX_BYTES: usize = 1 << 30;
pub const EXCEEDED: &str =
    "with its variables, defaults and patterns written out, this suite exceeds the limit of 1 GiB";

#[derive(Default)]
pub struct Allowance {
    /// On what each test has a copy of.
    text: Cell<usize>,
    /// On what tests share.
    patterns: Cell<usize>,
}

impl Allowance {
    pub fn spend(&self, bytes: usize) {
        self.text.set(self.text.get().saturating_add(bytes));
    }

    pub fn spend_on_pattern(&self, bytes: usize) {
        self.patterns.set(self.patterns.get().saturating_add(bytes));
    }

    pub fn spent_on_text(&self) -> usize {
        self.text.get()
    }

    pub fn is_exceeded(&self) -> bool {
        self.text.get().saturating_add(self.patterns.get()) > MAX_BYTES
    }
}
