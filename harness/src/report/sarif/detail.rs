//! How much `report.sarif` says about each finding.

use crate::report::outline::BRIEF_FRAMES;

/// GitHub refuses a file with more results.
const MAX_RESULTS: usize = 25_000;

#[derive(Clone, Copy)]
pub struct Detail {
    pub stacks: Stacks,
    /// Names and messages are cut after this many characters.
    pub characters: usize,
    pub test_names: TestNames,
    /// The most results that the file has, and the most notifications of each kind.
    pub results: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stacks {
    /// Every frame is there, both in `codeFlows` and in `stacks`.
    Whole,
    /// About this many frames of each stack are there, in `codeFlows` only.
    Outlined(usize),
    LeftOut,
}

/// Which of a finding's tests its result lists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TestNames {
    All,
    /// The first few, and all that no earlier result has named.
    EachOnce,
    FirstFew,
}

impl Detail {
    /// The steps from the whole report down to one that fits whatever the report holds.
    ///
    /// Results go last, because GitHub closes the alert of one that is missing.
    #[rustfmt::skip]
    pub const STEPS: [Self; 11] = [
        Self::new(Stacks::Whole, usize::MAX, TestNames::All, MAX_RESULTS),
        Self::new(Stacks::Outlined(64), 500, TestNames::EachOnce, MAX_RESULTS),
        Self::new(Stacks::Outlined(BRIEF_FRAMES), 200, TestNames::EachOnce, MAX_RESULTS),
        Self::new(Stacks::Outlined(0), 140, TestNames::EachOnce, MAX_RESULTS),
        Self::new(Stacks::LeftOut, 140, TestNames::EachOnce, MAX_RESULTS),
        Self::new(Stacks::LeftOut, 60, TestNames::EachOnce, MAX_RESULTS),
        Self::new(Stacks::LeftOut, 60, TestNames::EachOnce, 5000),
        Self::new(Stacks::LeftOut, 60, TestNames::EachOnce, 1000),
        Self::new(Stacks::LeftOut, 60, TestNames::FirstFew, 5000),
        Self::new(Stacks::LeftOut, 60, TestNames::FirstFew, 1000),
        Self::new(Stacks::LeftOut, 60, TestNames::FirstFew, 20),
    ];

    const fn new(stacks: Stacks, characters: usize, test_names: TestNames, results: usize) -> Self {
        Self {
            stacks,
            characters,
            test_names,
            results,
        }
    }

    pub fn is_whole(self) -> bool {
        self.stacks == Stacks::Whole
    }

    /// Cuts a name that is too long. A shorter one stays exactly as it is.
    pub fn cut(self, name: &str) -> String {
        match name.char_indices().nth(self.characters) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name.into(),
        }
    }

    /// A message holds several names.
    pub fn message_characters(self) -> usize {
        self.characters.saturating_mul(3)
    }
}
