//! How much `junit.xml` says about each test.

use crate::text;

/// A test's name never has more characters, so that a number behind it fits an attribute too.
const MAX_NAME_CHARACTERS: usize = 1950;
/// The stacks of all findings together get the room of this many texts.
const TEXTS_FOR_STACKS: usize = 2048;
/// A passed test's texts get this fraction of the room, as its output does in `report.json`.
const SHARE_OF_A_PASS: usize = 16;
const USUAL_LINE_BYTES: usize = 64;
const MIN_MESSAGE_CHARACTERS: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Detail {
    /// The room for each text of a test, such as its output or its list of findings.
    pub text_bytes: usize,
    name_characters: usize,
    /// How many tests get a case of their own.
    pub cases: usize,
}

impl Detail {
    pub const WHOLE: Self = Self {
        text_bytes: usize::MAX,
        name_characters: MAX_NAME_CHARACTERS,
        cases: usize::MAX,
    };

    /// The next step down for a report with this many tests, unless nothing is left to give up.
    /// Texts go first, then the ends of long names, and then whole cases.
    pub fn briefer(self, tests: usize) -> Option<Self> {
        let mut next = self;
        if self == Self::WHOLE {
            next.text_bytes = 16 << 10;
        } else if self.text_bytes > 256 {
            next.text_bytes /= 4;
        } else if self.name_characters > 250 {
            next.name_characters = 250;
        } else if self.text_bytes > 0 {
            next.text_bytes = 0;
        } else if self.name_characters > 40 {
            next.name_characters = 40;
        } else if self.cases > 0 {
            next.cases = self.cases.min(tests) * 3 / 4;
        } else {
            return None;
        }
        Some(next)
    }

    pub fn for_a_pass(self) -> Self {
        Self {
            text_bytes: self.text_bytes / SHARE_OF_A_PASS,
            ..self
        }
    }

    /// The room for all the stacks in the file.
    pub fn stack_bytes(self) -> usize {
        self.text_bytes.saturating_mul(TEXTS_FOR_STACKS)
    }

    /// How many elements a list has, such as that of a test's broken attempts.
    pub fn list_length(self) -> usize {
        (self.text_bytes / USUAL_LINE_BYTES).max(1)
    }

    pub fn message(self, message: &str) -> String {
        text::one_line(message, self.text_bytes.max(MIN_MESSAGE_CHARACTERS))
    }

    /// A name that is cut ends in a hash of the whole, so that it still stands for one test only.
    pub fn name(self, name: &str) -> String {
        let line = text::one_line(name, self.name_characters);
        if line.chars().count() <= self.name_characters {
            return line;
        }
        format!("{line}{}", &text::sha256(name.as_bytes())[..8])
    }
}
