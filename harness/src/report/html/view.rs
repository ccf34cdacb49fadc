//! What the templates are given: the report, sorted, grouped and cut to a size that a browser can take.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::Serialize;

use super::{Capped, Snippets, findings};
use crate::coverage;
use crate::report::{Coverage, Report, RuleResult, RunInfo, TestResult, describe, problems};
use crate::suppressions::RuleFile;
use crate::text;
use crate::verdict::{Problem, Status, Window};

const MAX_TESTS: usize = 10_000;
const MAX_ROWS: usize = 2000;
const MAX_GROUPS: usize = 300;
const MAX_NAMES: usize = 30;
const OUTPUT_LINES: usize = 12;

#[derive(Serialize)]
pub struct Page<'a> {
    run: &'a RunInfo,
    sanitizers: String,
    seconds: String,
    tally: Vec<(Status, String)>,
    findings: Vec<findings::Group<'a>>,
    problems: Capped<ProblemCard<'a>>,
    window: Capped<WindowRow<'a>>,
    coverage: Option<CoverageView<'a>>,
    rules: Capped<RuleRow<'a>>,
    rule_files: &'a [RuleFile],
    tests: Capped<TestRow<'a>>,
    notices: Capped<(&'a str, String)>,
}

#[derive(Serialize)]
struct ProblemCard<'a> {
    status: Status,
    cause: &'a str,
    cure: Option<&'a str>,
    tests: String,
    output: String,
    logs: Option<&'a str>,
    reproduce: Option<&'a str>,
}

#[derive(Serialize)]
struct CoverageView<'a> {
    summary: &'a str,
    missing: &'a [String],
    /// The hot ones first, with their samples.
    never_ran: Vec<(String, Option<u64>)>,
}

impl<'a> CoverageView<'a> {
    fn of(coverage: &'a Coverage) -> Self {
        let hot = coverage
            .hot_unexercised
            .iter()
            .map(|hot| (&hot.name, Some(hot.samples)));
        let cold = coverage.never_ran.iter().filter(|name| {
            !coverage
                .hot_unexercised
                .iter()
                .any(|hot| hot.name == **name)
        });
        let never_ran = hot
            .chain(cold.map(|name| (name, None)))
            .map(|(name, samples)| (coverage::shown_name(name), samples));
        Self {
            summary: &coverage.summary,
            missing: &coverage.missing,
            never_ran: never_ran.collect(),
        }
    }
}

/// A number, and its share of the largest in its column.
#[derive(Serialize)]
struct Bar {
    value: u64,
    percent: u128,
}

#[derive(Serialize)]
struct WindowRow<'a> {
    test: &'a str,
    objects: u64,
    bytes: Bar,
    bytes_per_cycle: Option<u64>,
}

#[derive(Serialize)]
struct RuleRow<'a> {
    rule: &'a RuleResult,
    hits: Option<Bar>,
    bytes: Option<Bar>,
    issue_is_link: bool,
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

impl<'a> Page<'a> {
    pub fn of(report: &'a Report, snippets: &'a Snippets, here: &'a str) -> Self {
        Self {
            run: &report.run,
            sanitizers: report.run.sanitizers.to_string(),
            seconds: format!("{:.1}", report.run.seconds),
            tally: describe::tally(&report.summary),
            findings: findings::groups(report, snippets, here),
            problems: Capped::of(problems::grouped(report), MAX_GROUPS, |(problem, tests)| {
                card(problem, &tests)
            }),
            window: window(&report.tests),
            rules: rules(&report.rules),
            coverage: report.coverage.as_ref().map(CoverageView::of),
            rule_files: &report.rule_files,
            tests: tests(&report.tests),
            notices: notices(report),
        }
    }
}

impl Bar {
    /// Rounded up, so that only zero draws nothing.
    fn new(value: u64, largest: u64) -> Self {
        Self {
            value,
            percent: (u128::from(value) * 100).div_ceil(largest.max(1).into()),
        }
    }
}

fn card<'a>(problem: &'a Problem, tests: &[&'a TestResult]) -> ProblemCard<'a> {
    let first = tests.first().map(|test| &test.details);
    let output = first
        .filter(|_| problem.status == Status::Broken)
        .map_or("", |test| test.output.trim_end());
    let mut last: Vec<_> = output
        .lines()
        .rev()
        .take(OUTPUT_LINES)
        .map(|line| text::one_line(line, 300))
        .collect();
    last.reverse();
    ProblemCard {
        status: problem.status,
        cause: &problem.cause,
        cure: problem.cure.as_deref(),
        tests: text::listing(tests.iter().map(|test| &test.name), MAX_NAMES),
        output: last.join("\n"),
        logs: first.and_then(|test| test.logs.as_deref()),
        reproduce: first.map(|test| test.reproduce.as_str()),
    }
}

/// What grows comes first: a process that lives on really loses it.
fn window(tests: &[TestResult]) -> Capped<WindowRow<'_>> {
    let mut windows: Vec<(&str, &Window)> = tests
        .iter()
        .filter_map(|test| Some((test.name.as_str(), test.details.window.as_ref()?)))
        .collect();
    windows.sort_by_key(|(_, window)| Reverse((window.bytes_per_cycle.unwrap_or(0), window.bytes)));
    let largest = windows
        .iter()
        .map(|(_, window)| window.bytes)
        .max()
        .unwrap_or(0);
    Capped::of(windows, MAX_ROWS, |(test, window)| WindowRow {
        test,
        objects: window.objects,
        bytes: Bar::new(window.bytes, largest),
        bytes_per_cycle: window.bytes_per_cycle,
    })
}

fn rules(rules: &[RuleResult]) -> Capped<RuleRow<'_>> {
    let most_hits = rules.iter().filter_map(|rule| rule.hits).max().unwrap_or(0);
    let most_bytes = rules
        .iter()
        .filter_map(|rule| rule.bytes)
        .max()
        .unwrap_or(0);
    let mut rules: Vec<_> = rules.iter().collect();
    rules.sort_by_key(|rule| Reverse((rule.bytes.unwrap_or(0), rule.hits)));
    Capped::of(rules, MAX_ROWS, |rule| RuleRow {
        rule,
        hits: rule.hits.map(|hits| Bar::new(hits, most_hits)),
        bytes: rule
            .bytes
            .filter(|_| rule.rule.starts_with("leak:"))
            .map(|bytes| Bar::new(bytes, most_bytes)),
        issue_is_link: rule
            .issue
            .as_ref()
            .is_some_and(|url| url.starts_with("https://") || url.starts_with("http://")),
    })
}

/// Gravest first, so that the cap drops passes.
fn tests(tests: &[TestResult]) -> Capped<TestRow<'_>> {
    let mut tests: Vec<_> = tests.iter().collect();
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

fn notices(report: &Report) -> Capped<(&str, String)> {
    let mut notices: IndexMap<&str, Vec<&str>> = report
        .run
        .notices
        .iter()
        .map(|notice| (notice.as_str(), Vec::new()))
        .collect();
    for test in &report.tests {
        test.details
            .notices
            .iter()
            .for_each(|notice| notices.entry(notice).or_default().push(&test.name));
    }
    Capped::of(notices, MAX_GROUPS, |(notice, tests)| {
        (notice, text::listing(tests, MAX_NAMES))
    })
}
