//! The findings as the page shows them.

use std::collections::HashMap;

use serde::Serialize;

use super::Capped;
use super::snippets::{Line, Snippets};
use crate::finding::{
    Disposition, Excuse, Finding, Frame, Owner, Stack, leading_frame, qualified_name,
};
use crate::report::paths::near;
use crate::report::{Report, TestResult, describe};
use crate::text;

/// Of each group. Those past `MAX_IN_FULL` come without their stacks.
const MAX_FINDINGS: usize = 2000;
const MAX_IN_FULL: usize = 200;
const MAX_UNFOLDED: usize = 10;
const MAX_STACKS: usize = 16;
const MAX_FRAMES: usize = 64;
const MAX_NAMES: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Standing {
    New,
    Known,
    Suppressed,
    Fixed,
}

impl Standing {
    const IN_ORDER: [Self; 4] = [Self::New, Self::Known, Self::Suppressed, Self::Fixed];

    fn findings(self, report: &Report) -> Vec<&Finding> {
        let with = |disposition| {
            report
                .findings
                .iter()
                .filter(|finding| finding.disposition == disposition)
                .collect()
        };
        match self {
            Self::New => with(Disposition::Unsuppressed),
            Self::Known => with(Disposition::Known),
            Self::Suppressed => with(Disposition::Suppressed),
            Self::Fixed => report.fixed.iter().collect(),
        }
    }

    /// A fixed finding's lines are those of an older source.
    fn has_source(self) -> bool {
        self != Self::Fixed
    }
}

pub fn stacks_with_source(report: &Report) -> impl Iterator<Item = &Stack> {
    let groups = Standing::IN_ORDER
        .into_iter()
        .filter(|standing| standing.has_source());
    let in_full =
        groups.flat_map(|standing| standing.findings(report).into_iter().take(MAX_IN_FULL));
    in_full.flat_map(|finding| finding.stacks.iter().take(MAX_STACKS))
}

#[derive(Serialize)]
pub struct Group<'a> {
    standing: Standing,
    cards: Capped<Card<'a>>,
}

#[derive(Serialize)]
struct Card<'a> {
    fingerprint: String,
    sanitizer: &'static str,
    kind: &'a str,
    leader: Option<FrameRow>,
    what: String,
    occurrences: u64,
    unfolded: bool,
    details: Capped<String>,
    stacks: Capped<StackView<'a>>,
    locations: String,
    tests: String,
    excuse: Option<&'a Excuse>,
    logs: Option<&'a str>,
    reproduce: Option<&'a str>,
}

#[derive(Serialize)]
struct StackView<'a> {
    title: &'a str,
    frames: Capped<FrameRow>,
    source: &'a [Line],
}

#[derive(Serialize)]
struct FrameRow {
    function: String,
    place: String,
    role: Role,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Leader,
    Program,
    Library,
}

struct Cards<'a> {
    tests: HashMap<&'a str, &'a TestResult>,
    snippets: &'a Snippets,
    here: &'a str,
}

pub fn groups<'a>(report: &'a Report, snippets: &'a Snippets, here: &'a str) -> Vec<Group<'a>> {
    let cards = Cards {
        tests: report
            .tests
            .iter()
            .map(|test| (test.name.as_str(), test))
            .collect(),
        snippets,
        here,
    };
    let group = |standing: Standing| {
        let findings = standing.findings(report).into_iter().enumerate();
        Group {
            standing,
            cards: Capped::of(findings, MAX_FINDINGS, |(at, finding)| {
                cards.card(finding, standing, at)
            }),
        }
    };
    Standing::IN_ORDER
        .into_iter()
        .map(group)
        .filter(|group| group.cards.total > 0)
        .collect()
}

impl<'a> Cards<'a> {
    fn card(&self, finding: &'a Finding, standing: Standing, position: usize) -> Card<'a> {
        let test = finding
            .tests
            .first()
            .and_then(|name| self.tests.get(name.as_str()))
            .map(|test| &test.details);
        let stacks = if position < MAX_IN_FULL {
            MAX_STACKS
        } else {
            0
        };
        let details = describe::device(finding)
            .into_iter()
            .chain(finding.details.iter().cloned());
        Card {
            fingerprint: finding.fingerprint.to_string(),
            sanitizer: finding.sanitizer.name(),
            kind: &finding.kind,
            leader: finding.leading_frame().map(|frame| FrameRow {
                function: text::one_line(&qualified_name(&frame.function), 200),
                ..self.frame(frame, Role::Leader)
            }),
            what: text::one_line(&describe::what_happened(finding), 400),
            occurrences: finding.occurrences,
            unfolded: standing == Standing::New && position < MAX_UNFOLDED,
            details: Capped::of(details, MAX_NAMES, |line| text::one_line(&line, 400)),
            stacks: Capped::of(&finding.stacks, stacks, |stack| {
                self.stack(finding, stack, standing)
            }),
            locations: text::listing(
                finding.locations.iter().map(|place| near(place, self.here)),
                MAX_NAMES,
            ),
            tests: text::listing(&finding.tests, MAX_NAMES),
            excuse: finding.suppressed_by.as_ref(),
            logs: test.and_then(|test| test.logs.as_deref()),
            reproduce: test.map(|test| test.reproduce.as_str()),
        }
    }

    fn stack(&self, finding: &Finding, stack: &'a Stack, standing: Standing) -> StackView<'a> {
        let leader = leading_frame(&stack.frames);
        let role = |frame: &Frame| match frame.owner() {
            // By address, because recursion repeats a frame.
            _ if leader.is_some_and(|leader| std::ptr::eq(leader, frame)) => Role::Leader,
            Owner::Program => Role::Program,
            _ => Role::Library,
        };
        StackView {
            title: describe::title(finding, stack),
            frames: Capped::of(&stack.frames, MAX_FRAMES, |frame| {
                self.frame(frame, role(frame))
            }),
            source: leader
                .filter(|_| standing.has_source())
                .map_or(&[], |frame| self.snippets.at(frame)),
        }
    }

    fn frame(&self, frame: &Frame, role: Role) -> FrameRow {
        let place = text::one_line(near(&frame.place(), self.here), 300);
        FrameRow {
            function: text::one_line(&frame.function, 300),
            place,
            role,
        }
    }
}
