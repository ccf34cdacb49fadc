//! Holds the wording, and the selections from a report, that several renderers share.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use serde::Serialize;

use super::outline::{self, BRIEF_FRAMES, Row};
use super::{Report, RuleResult, RunInfo, Summary, TestResult};
use crate::finding::{Disposition, Finding, HANDLE_LEAK, Stack, TestCase};
use crate::text;
use crate::verdict::Status;

const MAX_LANES: usize = 16;
const MAX_OUTPUT_LINES: usize = 12;

/// The report's findings that have this disposition, in the report's order.
pub fn findings_with(report: &Report, disposition: Disposition) -> Vec<&Finding> {
    report
        .findings
        .iter()
        .filter(|finding| finding.disposition == disposition)
        .collect()
}

/// Indexes the tests by name, which is how a finding refers to them.
pub fn tests_by_name(report: &Report) -> HashMap<&str, &TestResult> {
    report
        .tests
        .iter()
        .map(|test| (test.name.as_str(), test))
        .collect()
}

/// Maps each distinct notice to the names of the tests that have it. The run's own come first.
pub fn tests_by_notice(report: &Report) -> IndexMap<&str, Vec<&str>> {
    let mut notices: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for notice in &report.run.notices {
        notices.insert(notice, Vec::new());
    }
    for test in &report.tests {
        for notice in &test.details.notices {
            notices.entry(notice).or_default().push(&test.name);
        }
    }
    notices
}

/// Returns the runtime's own first line. A leak has none, and gets "200 bytes in 2 objects".
pub fn what_happened(finding: &Finding) -> String {
    if finding.message.is_empty() {
        leaked(finding.bytes, finding.objects)
    } else if finding.kind == HANDLE_LEAK {
        let mut amount = text::count(finding.objects, "handle");
        if finding.bytes > 0 {
            amount = format!("{} in {amount}", text::count(finding.bytes, "byte"));
        }
        format!("{} was never released: {amount}", finding.message)
    } else {
        finding.message.clone()
    }
}

/// True if the finding's headline already says what happened, as it does where there is no frame.
pub fn headline_holds_message(finding: &Finding) -> bool {
    finding.leading_frame().is_none() && !finding.message.is_empty()
}

/// Names the first `limit` of the gtest or Catch2 cases in which a finding came.
pub fn cases(cases: &BTreeSet<TestCase>, limit: usize) -> String {
    text::listing(cases.iter().map(TestCase::to_string), limit)
}

/// Returns words such as "data-race in flush at a.c:3 (case: Buffer.Flushes)".
pub fn with_cases(headline: &str, own_cases: &BTreeSet<TestCase>) -> String {
    if own_cases.is_empty() {
        return headline.into();
    }
    format!("{headline} (case: {})", cases(own_cases, 1))
}

/// Returns words such as "200 bytes in 2 objects".
pub fn leaked(bytes: u64, objects: u64) -> String {
    format!(
        "{} in {}",
        text::count(bytes, "byte"),
        text::count(objects, "object")
    )
}

/// Returns the line to show above a stack, which may be empty.
pub fn stack_title<'a>(finding: &Finding, stack: &'a Stack) -> &'a str {
    let is_leak = finding.objects > 0;
    if is_leak && stack.title.is_empty() {
        "allocated at:"
    } else {
        &stack.title
    }
}

/// Says where on a GPU the finding happened, if it is a device-side one.
pub fn device(finding: &Finding) -> Option<String> {
    let access = finding.device.as_ref()?;
    let workgroup = match access.workgroup {
        Some([x, y, z]) => format!(", workgroup ({x},{y},{z})"),
        None => String::new(),
    };
    if access.lanes.is_empty() {
        return Some(format!("GPU {}{workgroup}", access.device));
    }
    let lanes = text::listing(access.lanes.iter().map(u32::to_string), MAX_LANES);
    Some(format!("GPU {}{workgroup}, lanes {lanes}", access.device))
}

/// How much of a stack is written out.
#[derive(Clone, Copy)]
struct StackSize {
    frames: usize,
    /// A frame's function and its place are each cut after this many characters.
    characters: usize,
}

/// The first of these that fits is used.
#[rustfmt::skip]
const STACK_SIZES: [StackSize; 3] = [
    StackSize { frames: 64, characters: 500 },
    StackSize { frames: BRIEF_FRAMES, characters: 140 },
    StackSize { frames: 0, characters: 100 },
];

/// Writes out a finding's details and stacks as indented lines of plain text, in `max_bytes`.
///
/// The stacks are made briefer before the text is cut, since a cut would take `main` first.
pub fn details_and_stacks(finding: &Finding, max_bytes: usize) -> String {
    let mut lines = String::new();
    for size in STACK_SIZES {
        lines = written_out(finding, size);
        if lines.len() <= max_bytes {
            break;
        }
    }
    lines.truncate(lines.floor_char_boundary(max_bytes));
    lines
}

fn written_out(finding: &Finding, size: StackSize) -> String {
    let mut lines = String::new();
    for detail in &finding.details {
        lines += &format!("  {detail}\n");
    }
    if let Some(device) = device(finding) {
        lines += &format!("  {device}\n");
    }
    for stack in &finding.stacks {
        let title = stack_title(finding, stack);
        if !title.is_empty() {
            lines += &format!("  {title}\n");
        }
        for row in outline::outline(&stack.frames, size.frames) {
            match row {
                Row::Frame(number) => {
                    let frame = &stack.frames[number];
                    let function = text::one_line(&frame.function, size.characters);
                    let place = text::one_line(&frame.place(), size.characters);
                    let shown = format!("{function} {place}");
                    lines += &format!("    #{number} {}\n", shown.trim_start());
                }
                Row::Fold(fold) => {
                    if let Some(line) = fold.line() {
                        lines += &format!("    {line}\n");
                    }
                }
            }
        }
    }
    lines
}

/// Returns the last lines that a test printed, each fit to be shown.
pub fn end_of_output(test: &TestResult) -> Vec<String> {
    let lines: Vec<&str> = test.details.output.trim_end().lines().collect();
    let first_shown = lines.len().saturating_sub(MAX_OUTPUT_LINES);
    lines[first_shown..]
        .iter()
        .map(|line| text::one_line(line, 300))
        .collect()
}

/// Says how much a tool test's shutdown window grows with each attach cycle, if it does.
pub fn growth(test: &TestResult) -> Option<String> {
    let bytes = test.window.as_ref()?.bytes_per_cycle?;
    if bytes == 0 {
        return None;
    }
    Some(format!(
        "grows by {} per attach cycle, which a process that lives on really loses",
        text::count(bytes, "byte")
    ))
}

/// Says how much `rule` excused. A leak rule's hits are objects, and any other rule's are reports.
pub fn rule_use(rule: &str, hits: u64, bytes: u64) -> String {
    if is_leak_rule(rule) {
        leaked(bytes, hits)
    } else {
        text::count(hits, "report")
    }
}

/// Says how much a rule excused in the whole run, if it excused anything.
pub fn rule_use_in_run(rule: &RuleResult) -> Option<String> {
    let hits = rule.hits.filter(|&hits| hits > 0)?;
    Some(rule_use(&rule.rule, hits, rule.bytes.unwrap_or(0)))
}

pub fn is_leak_rule(rule: &str) -> bool {
    rule.starts_with("leak:")
}

/// Returns words to append, such as " under asan". They are empty if no sanitizer is known.
pub fn under_sanitizers(run: &RunInfo) -> String {
    if run.sanitizers.is_empty() {
        String::new()
    } else {
        format!(" under {}", run.sanitizers)
    }
}

/// Tells "no handle leaked" from "no handle was seen", in a run that tracked them.
pub fn tracked_calls(summary: &Summary) -> Option<String> {
    let calls = text::count(summary.tracked_calls?, "call");
    Some(format!("GPU handles: {calls} tracked"))
}

/// One part of a run's tally, such as "3 passed".
#[derive(Serialize)]
pub struct TallyPart {
    /// The status whose colour the words get.
    pub status: Status,
    pub words: String,
}

/// Counts the tests by how they ended, and leaves out the counts that are 0.
pub fn tally(summary: &Summary) -> Vec<TallyPart> {
    let unproven = summary.passed_without_check;
    let counts = [
        (Status::Passed, summary.passed - unproven, "passed"),
        (Status::Passed, unproven, "passed without a check"),
        (Status::Unchecked, summary.flaky, "of them flaky"),
        (Status::Failed, summary.failed, "failed"),
        (Status::Broken, summary.broken, "broken"),
        (Status::Unchecked, summary.unchecked, "unchecked"),
        (Status::Skipped, summary.skipped, "skipped"),
    ];
    let mut parts = Vec::new();
    for (status, count, label) in counts {
        if count > 0 {
            let words = format!("{count} {label}");
            parts.push(TallyPart { status, words });
        }
    }
    parts
}
