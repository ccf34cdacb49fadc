//! Wording that the terminal and the report files share.

use std::fmt::Write;

use super::{Summary, TestResult};
use crate::finding::{Finding, Frame, Owner, Stack};
use crate::text;
use crate::verdict::Status;

/// "200 bytes in 2 objects", or the runtime's own first line.
pub fn what_happened(finding: &Finding) -> String {
    if finding.message.is_empty() {
        leaked(finding.bytes, finding.objects)
    } else {
        finding.message.clone()
    }
}

pub fn leaked(bytes: u64, objects: u64) -> String {
    format!(
        "{} in {}",
        text::count(bytes, "byte"),
        text::count(objects, "object")
    )
}

pub fn title<'a>(finding: &Finding, stack: &'a Stack) -> &'a str {
    if stack.title.is_empty() && finding.objects > 0 {
        "allocated at:"
    } else {
        &stack.title
    }
}

/// Without the start-up frames below the program's last one.
pub fn telling_frames(stack: &Stack) -> &[Frame] {
    let main = stack
        .frames
        .iter()
        .rposition(|frame| frame.function == "main");
    let last = main.or_else(|| {
        stack
            .frames
            .iter()
            .rposition(|frame| frame.owner() == Owner::Program)
    });
    &stack.frames[..last.map_or(stack.frames.len(), |last| last + 1)]
}

pub fn device(finding: &Finding) -> Option<String> {
    let device = finding.device.as_ref()?;
    let workgroup = device
        .workgroup
        .map(|[x, y, z]| format!(", workgroup ({x},{y},{z})"))
        .unwrap_or_default();
    Some(format!(
        "GPU {}{workgroup}, lanes {}",
        device.device,
        text::listing(device.lanes.iter().map(u32::to_string), 16)
    ))
}

/// A finding's details and stacks as plain text.
pub fn body(finding: &Finding) -> String {
    let mut body = String::new();
    for line in finding.details.iter().cloned().chain(device(finding)) {
        let _ = writeln!(body, "  {line}");
    }
    for stack in &finding.stacks {
        if !title(finding, stack).is_empty() {
            let _ = writeln!(body, "  {}", title(finding, stack));
        }
        for (number, frame) in stack.frames.iter().enumerate() {
            let _ = writeln!(
                body,
                "    #{number} {}",
                text::one_line(&frame.to_string(), 1000)
            );
        }
    }
    body
}

/// How a tool test's window grows, if it does.
pub fn growth(test: &TestResult) -> Option<String> {
    let bytes = test
        .details
        .window
        .as_ref()?
        .bytes_per_cycle
        .filter(|&bytes| bytes > 0)?;
    Some(format!(
        "grows by {} per attach cycle, which a process that lives on really loses",
        text::count(bytes, "byte")
    ))
}

pub fn rule_use(rule: &str, hits: u64, bytes: u64) -> String {
    if rule.starts_with("leak:") {
        leaked(bytes, hits)
    } else {
        text::count(hits, "report")
    }
}

/// "3 passed", "1 failed", … for the statuses that occur.
pub fn tally(summary: &Summary) -> Vec<(Status, String)> {
    let counts = [
        (
            Status::Passed,
            summary.passed - summary.passed_without_check,
            "passed",
        ),
        (
            Status::Passed,
            summary.passed_without_check,
            "passed without a check",
        ),
        (Status::Unchecked, summary.flaky, "of them flaky"),
        (Status::Failed, summary.failed, "failed"),
        (Status::Broken, summary.broken, "broken"),
        (Status::Unchecked, summary.unchecked, "unchecked"),
        (Status::Skipped, summary.skipped, "skipped"),
    ];
    counts
        .into_iter()
        .filter(|(_, count, _)| *count > 0)
        .map(|(status, count, word)| (status, format!("{count} {word}")))
        .collect()
}
