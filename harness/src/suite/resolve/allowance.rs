//! Variables, defaults and patterns each multiply a suite, so what they add up to is counted.

const MAX_BYTES: usize = 1 << 30;

/// The bytes that a suite has grown to so far.
#[derive(Default)]
pub struct Allowance {
    /// The bytes of text, of which each test has its own copy.
    text: usize,
    /// The bytes of compiled patterns, which tests share.
    patterns: usize,
}

impl Allowance {
    pub fn spend_on_text(&mut self, bytes: usize) {
        self.text = self.text.saturating_add(bytes);
    }

    pub fn spend_on_pattern(&mut self, bytes: usize) {
        self.patterns = self.patterns.saturating_add(bytes);
    }

    pub fn spent_on_text(&self) -> usize {
        self.text
    }

    pub fn is_exceeded(&self) -> bool {
        self.text.saturating_add(self.patterns) > MAX_BYTES
    }
}
