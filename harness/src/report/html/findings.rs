//! Turns the findings into the cards that the page shows.

use std::collections::HashMap;

use serde::Serialize;

use super::MAX_NAMES;
use super::capped::Capped;
use super::snippets::{Snippets, SourceLine};
use crate::finding::{
    Disposition, Excuse, Finding, Frame, Owner, Stack, leading_frame, qualified_name,
};
use crate::report::{Report, TestResult, describe, paths};
use crate::text;

/// Each group shows at most this many cards.
const MAX_CARDS: usize = 2000;
/// In each group, the cards after this many come without their stacks.
const MAX_CARDS_WITH_STACKS: usize = 200;
/// This many of the new findings are unfolded when the page opens.
const MAX_UNFOLDED_CARDS: usize = 10;
const MAX_DETAILS: usize = 30;
const MAX_STACKS: usize = 16;
const MAX_FRAMES: usize = 64;

/// The groups into which the page sorts the findings.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Category {
    New,
    Known,
    Suppressed,
    Fixed,
}

impl Category {
    const IN_ORDER: [Self; 4] = [Self::New, Self::Known, Self::Suppressed, Self::Fixed];

    fn findings(self, report: &Report) -> Vec<&Finding> {
        match self {
            Self::New => describe::findings_with(report, Disposition::Unsuppressed),
            Self::Known => describe::findings_with(report, Disposition::Known),
            Self::Suppressed => describe::findings_with(report, Disposition::Suppressed),
            Self::Fixed => report.fixed.iter().collect(),
        }
    }

    /// A fixed finding shows no source, because its line numbers are those of an older version.
    fn shows_source(self) -> bool {
        self != Self::Fixed
    }
}

/// Lists the frames under which the page shows source lines.
pub fn frames_with_source(report: &Report) -> Vec<&Frame> {
    let mut frames = Vec::new();
    for category in Category::IN_ORDER {
        if !category.shows_source() {
            continue;
        }
        let findings = category.findings(report);
        for finding in findings.into_iter().take(MAX_CARDS_WITH_STACKS) {
            for stack in finding.stacks.iter().take(MAX_STACKS) {
                if let Some(leader) = leading_frame(&stack.frames) {
                    frames.push(leader);
                }
            }
        }
    }
    frames
}

/// The cards of one category.
#[derive(Serialize)]
pub struct Group<'a> {
    category: Category,
    cards: Capped<Card<'a>>,
}

/// One finding as the page shows it.
#[derive(Serialize)]
struct Card<'a> {
    fingerprint: String,
    sanitizer: &'static str,
    kind: &'a str,
    /// The frame that the card's heading names.
    leader: Option<FrameRow>,
    what_happened: String,
    occurrences: u64,
    unfolded: bool,
    details: Capped<String>,
    stacks: Capped<StackView<'a>>,
    locations: String,
    tests: String,
    excuse: Option<&'a Excuse>,
    /// The logs of the first test that has the finding.
    logs: Option<&'a str>,
    /// The command for that same test. It is empty if the test is not in this run.
    reproduce: &'a str,
}

#[derive(Serialize)]
struct StackView<'a> {
    title: &'a str,
    frames: Capped<FrameRow>,
    /// The source lines around the leading frame.
    source: &'a [SourceLine],
}

#[derive(Serialize)]
struct FrameRow {
    function: String,
    place: String,
    role: Role,
}

/// How much a frame is stressed. The names are also classes in the style sheet.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Leader,
    Program,
    Library,
}

/// Makes a group for each category that has findings. Paths are shown relative to `here`.
pub fn groups<'a>(report: &'a Report, snippets: &'a Snippets, here: &'a str) -> Vec<Group<'a>> {
    let maker = CardMaker {
        tests: describe::tests_by_name(report),
        snippets,
        here,
    };
    let mut groups = Vec::new();
    for category in Category::IN_ORDER {
        let findings = category.findings(report);
        if findings.is_empty() {
            continue;
        }
        let numbered = findings.into_iter().enumerate();
        let cards = Capped::of(numbered, MAX_CARDS, |(index, finding)| {
            maker.card(finding, category, index)
        });
        groups.push(Group { category, cards });
    }
    groups
}

/// What a card needs besides its finding.
struct CardMaker<'a> {
    tests: HashMap<&'a str, &'a TestResult>,
    snippets: &'a Snippets,
    here: &'a str,
}

impl<'a> CardMaker<'a> {
    /// `index` is the finding's position within its category.
    fn card(&self, finding: &'a Finding, category: Category, index: usize) -> Card<'a> {
        let stack_limit = if index < MAX_CARDS_WITH_STACKS {
            MAX_STACKS
        } else {
            0
        };
        let test = self.first_test(finding);
        let locations = finding
            .locations
            .iter()
            .map(|place| paths::relative(place, self.here));
        Card {
            fingerprint: finding.fingerprint.to_string(),
            sanitizer: finding.sanitizer.name(),
            kind: &finding.kind,
            leader: finding.leading_frame().map(|frame| self.heading_row(frame)),
            what_happened: text::one_line(&describe::what_happened(finding), 400),
            occurrences: finding.occurrences,
            unfolded: category == Category::New && index < MAX_UNFOLDED_CARDS,
            details: details(finding),
            stacks: Capped::of(&finding.stacks, stack_limit, |stack| {
                self.stack(finding, stack, category)
            }),
            locations: text::listing(locations, MAX_NAMES),
            tests: text::listing(&finding.tests, MAX_NAMES),
            excuse: finding.suppressed_by.as_ref(),
            logs: test.and_then(|test| test.details.logs.as_deref()),
            reproduce: test.map_or("", |test| &test.details.reproduce),
        }
    }

    fn first_test(&self, finding: &Finding) -> Option<&'a TestResult> {
        let name = finding.tests.first()?;
        self.tests.get(name.as_str()).copied()
    }

    fn stack(&self, finding: &Finding, stack: &'a Stack, category: Category) -> StackView<'a> {
        let leader = leading_frame(&stack.frames);
        let source = match leader {
            Some(frame) if category.shows_source() => self.snippets.around(frame),
            _ => &[],
        };
        StackView {
            title: describe::stack_title(finding, stack),
            frames: Capped::of(&stack.frames, MAX_FRAMES, |frame| FrameRow {
                function: text::one_line(&frame.function, 300),
                place: self.place(frame),
                role: role(frame, leader),
            }),
            source,
        }
    }

    /// A heading names the function without its parameters.
    fn heading_row(&self, frame: &Frame) -> FrameRow {
        FrameRow {
            function: text::one_line(&qualified_name(&frame.function), 200),
            place: self.place(frame),
            role: Role::Leader,
        }
    }

    fn place(&self, frame: &Frame) -> String {
        text::one_line(paths::relative(&frame.place(), self.here), 300)
    }
}

fn details(finding: &Finding) -> Capped<String> {
    let mut lines = finding.details.clone();
    if let Some(device) = describe::device(finding) {
        lines.insert(0, device);
    }
    Capped::of(lines, MAX_DETAILS, |line| text::one_line(&line, 400))
}

fn role(frame: &Frame, leader: Option<&Frame>) -> Role {
    // The leader is compared by address, because recursion repeats a frame.
    if leader.is_some_and(|leader| std::ptr::eq(leader, frame)) {
        Role::Leader
    } else if frame.owner() == Owner::Program {
        Role::Program
    } else {
        Role::Library
    }
}
