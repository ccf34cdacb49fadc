//! Prepares what the templates are given: the report, sorted, grouped and cut to a size that a
//! browser can take.

use std::cmp::Reverse;

use serde::Serialize;

use super::capped::Capped;
use super::stacks::{self, Depth, StackRow};
use super::{MAX_NAMES, Snippets, findings};
use crate::coverage::shown_name;
use crate::finding::{Finding, Fingerprint, GROWTH};
use crate::hang::Hang;
use crate::report::describe::{self, TallyPart};
use crate::report::excused::Excused;
use crate::report::problems::{self, ProblemGroup};
use crate::report::{Coverage, Report, RuleResult, RunInfo, TestResult, Unconfirmed, hangs};
use crate::suppressions::{RuleFile, RuleId};
use crate::text;
use crate::verdict::Status;

const MAX_TESTS: usize = 10_000;
/// The tables of rules, of the shutdown window and of unconfirmed findings have at most this many
/// rows.
const MAX_ROWS: usize = 2000;
const MAX_PROBLEMS: usize = 300;
const MAX_HUNG_STACKS: usize = 12;
const MAX_NOTICES: usize = 300;

/// Everything that `page.html` shows.
#[derive(Serialize)]
pub struct Page<'a> {
    run: &'a RunInfo,
    sanitizers: String,
    seconds: String,
    tally: Vec<TallyPart>,
    tracked_calls: Option<String>,
    findings: Vec<findings::Group<'a>>,
    unconfirmed: Capped<&'a Unconfirmed>,
    problems: Capped<ProblemCard<'a>>,
    lingering: Capped<LingeringCard<'a>>,
    window: Capped<WindowRow<'a>>,
    coverage: Option<CoverageView<'a>>,
    rules: Capped<RuleRow<'a>>,
    rule_files: &'a [RuleFile],
    tests: Capped<TestRow<'a>>,
    notices: Capped<NoticeRow<'a>>,
}

impl<'a> Page<'a> {
    /// Paths are shown relative to `here`.
    pub fn of(report: &'a Report, snippets: &'a Snippets, here: &'a str) -> Self {
        let excused = Excused::of(report);
        Self {
            run: &report.run,
            sanitizers: report.run.sanitizers.to_string(),
            seconds: format!("{:.1}", report.run.seconds),
            tally: describe::tally(&report.summary),
            tracked_calls: describe::tracked_calls(&report.summary),
            findings: findings::groups(report, &excused, snippets, here),
            unconfirmed: Capped::of(&report.unconfirmed, MAX_ROWS, |finding| finding),
            problems: Capped::of(problems::grouped(report), MAX_PROBLEMS, |group| {
                problem_card(group, here)
            }),
            lingering: Capped::of(hangs::lingering(report), MAX_PROBLEMS, |group| {
                LingeringCard {
                    hang: hang_view(group.hang, here),
                    tests: group.list_tests(MAX_NAMES),
                    logs: group.tests[0].details.logs.as_deref(),
                }
            }),
            window: window_rows(report),
            coverage: report.coverage.as_ref().map(coverage_view),
            rules: rule_rows(report, &excused),
            rule_files: &report.rule_files,
            tests: test_rows(report),
            notices: notice_rows(report),
        }
    }
}

/// A number, with its share of the largest number in its column.
#[derive(Serialize)]
struct Bar {
    value: u64,
    percent: u128,
}

impl Bar {
    fn new(value: u64, largest: u64) -> Self {
        // The share is rounded up, so that only zero draws nothing.
        let percent = (u128::from(value) * 100).div_ceil(u128::from(largest.max(1)));
        Self { value, percent }
    }
}

#[derive(Serialize)]
struct ProblemCard<'a> {
    status: Status,
    cause: &'a str,
    cure: Option<&'a str>,
    tests: String,
    /// The end of the first test's output. It is empty unless that test is broken.
    output: String,
    hang: Option<HangView>,
    logs: Option<&'a str>,
    reproduce: &'a str,
}

#[derive(Serialize)]
struct LingeringCard<'a> {
    hang: HangView,
    tests: String,
    logs: Option<&'a str>,
}

#[derive(Serialize)]
struct HangView {
    stacks: Vec<HungStackView>,
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct HungStackView {
    title: String,
    rows: Vec<StackRow>,
    /// The macro for stacks asks for source lines, which only findings have.
    source: (),
}

fn hang_view(hang: &Hang, here: &str) -> HangView {
    let mut shown = Vec::new();
    for stack in hang.stacks.iter().take(MAX_HUNG_STACKS) {
        shown.push(HungStackView {
            title: stack.title(),
            rows: stacks::rows(&stack.frames, Depth::Whole, here),
            source: (),
        });
    }
    HangView {
        stacks: shown,
        remarks: hangs::remarks(hang, MAX_HUNG_STACKS),
    }
}

fn problem_card<'a>(group: ProblemGroup<'a>, here: &str) -> ProblemCard<'a> {
    let problem = group.problem;
    let output = if problem.status == Status::Broken {
        describe::end_of_output(group.first_test).join("\n")
    } else {
        String::new()
    };
    ProblemCard {
        status: problem.status,
        cause: &problem.cause,
        cure: problem.cure.as_deref(),
        tests: group.list_tests(MAX_NAMES),
        output,
        hang: group.hang.map(|hang| hang_view(hang, here)),
        logs: group.first_test.details.logs.as_deref(),
        reproduce: &group.first_test.details.reproduce,
    }
}

#[derive(Serialize)]
struct WindowRow<'a> {
    test: &'a str,
    objects: u64,
    bytes: Bar,
    bytes_per_cycle: Option<u64>,
}

/// The windows that grow come first, because a process that lives on really loses that memory.
fn window_rows(report: &Report) -> Capped<WindowRow<'_>> {
    let mut windows = Vec::new();
    let mut most_bytes = 0;
    for test in &report.tests {
        if let Some(window) = &test.window {
            windows.push((test, window));
            most_bytes = most_bytes.max(window.bytes);
        }
    }
    windows.sort_by_key(|(_, window)| Reverse((window.bytes_per_cycle.unwrap_or(0), window.bytes)));
    Capped::of(windows, MAX_ROWS, |(test, window)| WindowRow {
        test: &test.name,
        objects: window.objects,
        bytes: Bar::new(window.bytes, most_bytes),
        bytes_per_cycle: window.bytes_per_cycle,
    })
}

#[derive(Serialize)]
struct CoverageView<'a> {
    summary: &'a str,
    missing: &'a [String],
    /// The functions that are hot in production come first.
    never_ran: Vec<FunctionRow>,
}

#[derive(Serialize)]
struct FunctionRow {
    name: String,
    samples: Option<u64>,
}

fn coverage_view(coverage: &Coverage) -> CoverageView<'_> {
    let hot = &coverage.hot_unexercised;
    let mut never_ran = Vec::new();
    for function in hot {
        never_ran.push(FunctionRow {
            name: shown_name(&function.name),
            samples: Some(function.samples),
        });
    }
    for name in &coverage.never_ran {
        if !hot.iter().any(|function| function.name == *name) {
            never_ran.push(FunctionRow {
                name: shown_name(name),
                samples: None,
            });
        }
    }
    CoverageView {
        summary: &coverage.summary,
        missing: &coverage.missing,
        never_ran,
    }
}

#[derive(Serialize)]
struct RuleRow<'a> {
    /// The rule's position in the report, from which the row has its id.
    index: usize,
    rule: &'a RuleResult,
    findings: Vec<FindingLink<'a>>,
    /// The number of its findings that have no card.
    more_findings: usize,
    hits: Option<Bar>,
    bytes: Option<Bar>,
    issue_is_link: bool,
}

#[derive(Serialize)]
struct FindingLink<'a> {
    fingerprint: &'a Fingerprint,
    headline: String,
    amount: String,
}

fn finding_link(finding: &Finding) -> FindingLink<'_> {
    let amount = if !finding.is_suppressed() {
        "also met where no rule excuses it".into()
    } else if finding.kind == GROWTH {
        format!("{} per cycle", text::count(finding.bytes, "byte"))
    } else if finding.obeys_leak_rules() {
        describe::leaked(finding.bytes, finding.objects)
    } else {
        text::count(finding.occurrences, "report")
    };
    FindingLink {
        fingerprint: &finding.fingerprint,
        headline: text::one_line(&finding.headline(), 200),
        amount,
    }
}

/// The rules that excuse the most come first.
fn rule_rows<'a>(report: &'a Report, excused: &Excused<'a>) -> Capped<RuleRow<'a>> {
    let with_cards = findings::with_cards(report);
    let mut most_hits = 0;
    let mut most_bytes = 0;
    for rule in &report.rules {
        most_hits = most_hits.max(rule.hits.unwrap_or(0));
        most_bytes = most_bytes.max(rule.bytes.unwrap_or(0));
    }
    let mut rules: Vec<(usize, &RuleResult)> = report.rules.iter().enumerate().collect();
    rules.sort_by_key(|(_, rule)| Reverse((rule.bytes.unwrap_or(0), rule.hits)));
    Capped::of(rules, MAX_ROWS, |(index, rule)| {
        let all = excused.findings_of(RuleId(index));
        let links: Vec<FindingLink<'_>> = all
            .iter()
            .filter(|finding| with_cards.contains(&finding.fingerprint))
            .map(|finding| finding_link(finding))
            .collect();
        let leaked_bytes = rule.bytes.filter(|_| describe::is_leak_rule(&rule.rule));
        RuleRow {
            index,
            more_findings: all.len() - links.len(),
            findings: links,
            rule,
            hits: rule.hits.map(|hits| Bar::new(hits, most_hits)),
            bytes: leaked_bytes.map(|bytes| Bar::new(bytes, most_bytes)),
            issue_is_link: rule.issue.as_deref().is_some_and(is_web_address),
        }
    })
}

/// Only these become links, because any other scheme could run a script.
fn is_web_address(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

#[derive(Serialize)]
struct TestRow<'a> {
    name: &'a str,
    status: Status,
    reason: &'a str,
    labels: String,
    seconds: String,
    logs: Option<&'a str>,
}

/// The gravest statuses come first, so that the limit drops passes.
fn test_rows(report: &Report) -> Capped<TestRow<'_>> {
    let mut tests: Vec<&TestResult> = report.tests.iter().collect();
    tests.sort_by_key(|test| test.status);
    Capped::of(tests, MAX_TESTS, |test| TestRow {
        name: &test.name,
        status: test.status,
        reason: &test.reason,
        labels: text::listing(&test.details.labels, MAX_NAMES),
        seconds: format!("{:.2}", test.details.seconds),
        logs: test.details.logs.as_deref(),
    })
}

#[derive(Serialize)]
struct NoticeRow<'a> {
    text: &'a str,
    tests: String,
}

fn notice_rows(report: &Report) -> Capped<NoticeRow<'_>> {
    let notices = describe::tests_by_notice(report);
    Capped::of(notices, MAX_NOTICES, |(notice, tests)| NoticeRow {
        text: notice,
        tests: text::listing(tests, MAX_NAMES),
    })
}
