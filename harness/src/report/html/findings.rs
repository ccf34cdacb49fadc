//! Turns the findings into the cards that the page shows.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::MAX_NAMES;
use super::capped::Capped;
use super::plot::Plot;
use super::snippets::Snippets;
use super::stacks::{self, Depth, FrameRow, StackView};
use crate::finding::{Disposition, Finding, Fingerprint, Frame, Stack, leading_frame};
use crate::report::excused::Excused;
use crate::report::{Report, RuleResult, TestResult, describe, paths};
use crate::text;

/// Each group shows at most this many cards.
const MAX_CARDS: usize = 2000;
/// In each group, the cards after this many come without source lines.
const MAX_CARDS_WITH_SOURCE: usize = 200;
/// In each group, stacks are whole until they add up to this many frames.
const FRAMES_OF_WHOLE_STACKS: usize = 10_000;
/// The stacks after those are brief, until the group has this many rows. Then there are none.
const MAX_STACK_ROWS: usize = 30_000;
/// This many of the new findings are unfolded when the page opens.
const MAX_UNFOLDED_CARDS: usize = 10;
const MAX_DETAILS: usize = 30;
const MAX_STACKS: usize = 16;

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
            Self::Suppressed => {
                // The largest come first, so that the page's limits fall on the smallest.
                let mut findings = describe::findings_with(report, Disposition::Suppressed);
                findings.sort_by_key(|finding| Reverse((finding.samples, finding.bytes)));
                findings
            }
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
        for finding in findings.into_iter().take(MAX_CARDS_WITH_SOURCE) {
            for stack in finding.stacks.iter().take(MAX_STACKS) {
                if let Some(leader) = leading_frame(&stack.frames) {
                    frames.push(leader);
                }
            }
        }
    }
    frames
}

/// The findings of this run that have a card, which a link can lead to.
pub fn with_cards(report: &Report) -> HashSet<&Fingerprint> {
    let mut fingerprints = HashSet::new();
    for category in [Category::New, Category::Known, Category::Suppressed] {
        for finding in category.findings(report).into_iter().take(MAX_CARDS) {
            fingerprints.insert(&finding.fingerprint);
        }
    }
    fingerprints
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
    plot: Option<Plot<'a>>,
    stacks: Capped<StackView<'a>>,
    locations: String,
    cases: String,
    tests: String,
    /// The rules that excused some occurrence of it.
    rules: Vec<RuleLink<'a>>,
    /// The logs of the first test that has the finding.
    logs: Option<&'a str>,
    /// The command for that same test. It is empty if the test is not in this run.
    reproduce: &'a str,
}

#[derive(Serialize)]
struct RuleLink<'a> {
    /// The rule's position in the report, from which its row has its id.
    index: usize,
    rule: &'a str,
    file: &'a str,
    line: usize,
}

/// Makes a group for each category that has findings. Paths are shown relative to `here`.
pub fn groups<'a>(
    report: &'a Report,
    excused: &Excused<'a>,
    snippets: &'a Snippets,
    here: &'a str,
) -> Vec<Group<'a>> {
    let mut maker = CardMaker {
        rules: &report.rules,
        excused,
        rows_in_group: 0,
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
        maker.rows_in_group = 0;
        let numbered = findings.into_iter().enumerate();
        let cards = Capped::of(numbered, MAX_CARDS, |(index, finding)| {
            maker.card(finding, category, index)
        });
        groups.push(Group { category, cards });
    }
    groups
}

/// What a card needs besides its finding.
struct CardMaker<'a, 'e> {
    rules: &'a [RuleResult],
    excused: &'e Excused<'a>,
    /// How many rows the stacks of the group's cards have so far, those in folds included.
    rows_in_group: usize,
    tests: HashMap<&'a str, &'a TestResult>,
    snippets: &'a Snippets,
    here: &'a str,
}

impl<'a> CardMaker<'a, '_> {
    /// `index` is the finding's position within its category.
    fn card(&mut self, finding: &'a Finding, category: Category, index: usize) -> Card<'a> {
        let stack_limit = if self.rows_in_group < MAX_STACK_ROWS {
            MAX_STACKS
        } else {
            0
        };
        let shows_source = category.shows_source() && index < MAX_CARDS_WITH_SOURCE;
        let stacks = Capped::of(&finding.stacks, stack_limit, |stack| {
            self.stack(finding, stack, shows_source)
        });
        let test = self.first_test(finding);
        let locations = finding
            .locations
            .iter()
            .map(|place| paths::relative(place, self.here));
        Card {
            fingerprint: finding.fingerprint.to_string(),
            sanitizer: finding.sanitizer.name(),
            kind: &finding.kind,
            leader: finding
                .leading_frame()
                .map(|frame| FrameRow::for_heading(frame, self.here)),
            what_happened: text::one_line(&describe::what_happened(finding), 400),
            occurrences: finding.occurrences,
            unfolded: category == Category::New && index < MAX_UNFOLDED_CARDS,
            details: details(finding),
            plot: Plot::of(&finding.curves),
            stacks,
            locations: text::listing(locations, MAX_NAMES),
            cases: describe::cases(&finding.cases, MAX_NAMES),
            tests: text::listing(&finding.tests, MAX_NAMES),
            rules: self.rule_links(finding),
            logs: test.and_then(|test| test.details.logs.as_deref()),
            reproduce: test.map_or("", |test| &test.details.reproduce),
        }
    }

    fn first_test(&self, finding: &Finding) -> Option<&'a TestResult> {
        let name = finding.tests.first()?;
        self.tests.get(name.as_str()).copied()
    }

    fn rule_links(&self, finding: &Finding) -> Vec<RuleLink<'a>> {
        let mut links = Vec::new();
        for id in self.excused.rules_of(finding).iter().take(MAX_NAMES) {
            let rule = &self.rules[id.0];
            links.push(RuleLink {
                index: id.0,
                rule: &rule.rule,
                file: &rule.file,
                line: rule.line,
            });
        }
        links
    }

    fn stack(&mut self, finding: &Finding, stack: &'a Stack, shows_source: bool) -> StackView<'a> {
        let source = match leading_frame(&stack.frames) {
            Some(frame) if shows_source => self.snippets.around(frame),
            _ => &[],
        };
        let depth = if self.rows_in_group < FRAMES_OF_WHOLE_STACKS {
            Depth::Whole
        } else {
            Depth::Brief
        };
        let rows = stacks::rows(&stack.frames, depth, self.here);
        self.rows_in_group += match depth {
            Depth::Whole => stack.frames.len(),
            Depth::Brief => rows.len(),
        };
        StackView {
            title: describe::stack_title(finding, stack),
            rows,
            source,
        }
    }
}

fn details(finding: &Finding) -> Capped<String> {
    let mut lines = finding.details.clone();
    if let Some(device) = describe::device(finding) {
        lines.insert(0, device);
    }
    Capped::of(lines, MAX_DETAILS, |line| text::one_line(&line, 400))
}
