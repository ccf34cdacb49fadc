//! Shows the findings: in full those that fail the run, and by their headlines the others.

use anstyle::Style;

use super::{BOLD, DIM, MAX_ENTRIES, MAX_NAMES, Page, paint, style_of};
use crate::finding::{Disposition, Finding, Frame, Owner, Stack};
use crate::report::outline::{self, BRIEF_FRAMES, Row};
use crate::report::{Report, Unconfirmed, describe, paths};
use crate::text::{self, one_line};
use crate::verdict::Status;

const MAX_UNCONFIRMED: usize = 5;
const MAX_DETAILS: usize = 4;
const MAX_STACKS: usize = 4;
const MAX_LINE_CHARACTERS: usize = 400;

/// Shows the findings that nothing excuses. Paths are shown relative to `here`.
pub fn unsuppressed(page: &mut Page<'_>, report: &Report, here: &str) {
    let tests = describe::tests_by_name(report);
    let findings = describe::findings_with(report, Disposition::Unsuppressed);
    for finding in findings.iter().take(MAX_ENTRIES) {
        page.heading(style_of(Status::Failed), &finding.headline());
        description(page, finding);
        for shown in finding.stacks.iter().take(MAX_STACKS) {
            stack(page, finding, shown, here);
        }
        fields(page, finding, here);
        if let Some(name) = finding.tests.first()
            && let Some(test) = tests.get(name.as_str())
        {
            page.next_steps(test);
        }
    }
    if findings.len() > MAX_ENTRIES {
        let more = text::count(findings.len() - MAX_ENTRIES, "more finding");
        page.heading(BOLD, &format!("… and {more} in the report"));
    }
}

/// Shows how the run compares with its baseline.
pub fn known_and_fixed(page: &mut Page<'_>, report: &Report) {
    let known = describe::findings_with(report, Disposition::Known);
    headlines(page, "Known from the baseline", &known);
    let fixed: Vec<&Finding> = report.fixed.iter().collect();
    headlines(page, "Fixed since the baseline", &fixed);
    unconfirmed(page, &report.unconfirmed);
}

/// A run of a few tests leaves most of a baseline unconfirmed, so only the first few are shown.
fn unconfirmed(page: &mut Page<'_>, findings: &[Unconfirmed]) {
    if findings.is_empty() {
        return;
    }
    page.heading(
        BOLD,
        &format!("Not met, but not shown to be fixed ({})", findings.len()),
    );
    for finding in findings.iter().take(MAX_UNCONFIRMED) {
        let reason = paint(DIM, &one_line(&finding.reason, 300));
        page.indented(&format!("{}  {reason}", one_line(&finding.headline, 300)));
    }
    if findings.len() > MAX_UNCONFIRMED {
        page.indented(&format!(
            "… and {} more in report.json",
            findings.len() - MAX_UNCONFIRMED
        ));
    }
}

fn headlines(page: &mut Page<'_>, heading: &str, findings: &[&Finding]) {
    if findings.is_empty() {
        return;
    }
    page.heading(BOLD, &format!("{heading} ({})", findings.len()));
    for finding in findings.iter().take(MAX_ENTRIES) {
        let headline = one_line(&finding.headline(), 300);
        let fingerprint = paint(DIM, &one_line(&finding.fingerprint.to_string(), 40));
        page.indented(&format!("{headline}  {fingerprint}"));
    }
}

fn description(page: &mut Page<'_>, finding: &Finding) {
    if !describe::headline_holds_message(finding) {
        let mut line = one_line(&describe::what_happened(finding), MAX_LINE_CHARACTERS);
        if finding.occurrences > 1 {
            line += &format!(", reported {} times", finding.occurrences);
        }
        page.indented(&line);
    }
    for detail in finding.details.iter().take(MAX_DETAILS) {
        page.indented(&one_line(detail, MAX_LINE_CHARACTERS));
    }
    if let Some(device) = describe::device(finding) {
        page.indented(&one_line(&device, MAX_LINE_CHARACTERS));
    }
}

fn fields(page: &mut Page<'_>, finding: &Finding, here: &str) {
    if finding.locations.len() > 1 {
        let places = finding
            .locations
            .iter()
            .map(|place| paths::relative(place, here));
        page.field("at", &text::listing(places, MAX_NAMES));
    }
    if let Some(samples) = finding.samples {
        page.field("samples", &samples.to_string());
    }
    let identity = format!("{} ({})", finding.fingerprint, finding.sanitizer.name());
    page.field("finding", &identity);
    if !finding.cases.is_empty() {
        page.field("case", &describe::cases(&finding.cases, MAX_NAMES));
    }
    page.field("tests", &text::listing(&finding.tests, MAX_NAMES));
}

fn stack(page: &mut Page<'_>, finding: &Finding, stack: &Stack, here: &str) {
    let title = describe::stack_title(finding, stack);
    if !title.is_empty() {
        page.indented(&one_line(title, MAX_LINE_CHARACTERS));
    }
    frames(page, &stack.frames, here);
}

/// Shows the frames that explain a stack, and folds the others.
pub fn frames(page: &mut Page<'_>, frames: &[Frame], here: &str) {
    let leader = outline::leader_number(frames).unwrap_or(0);
    for row in outline::outline(frames, BRIEF_FRAMES) {
        match row {
            Row::Frame(number) => {
                let frame = &frames[number];
                let style = if number == leader {
                    BOLD
                } else if frame.owner() == Owner::Program {
                    Style::new()
                } else {
                    DIM
                };
                let line = format!("    #{number} {}", frame_text(frame, here));
                page.line(&paint(style, &line));
            }
            Row::Fold(fold) => {
                if let Some(line) = fold.line() {
                    page.line(&paint(DIM, &format!("    {line}")));
                }
            }
        }
    }
}

fn frame_text(frame: &Frame, here: &str) -> String {
    let mut text = one_line(&frame.function, 140);
    // Where in its own source the runtime has a function is of no use to the reader.
    let is_named_runtime_frame = frame.owner() == Owner::Runtime && !frame.function.is_empty();
    if !is_named_runtime_frame {
        text.push(' ');
        text += &one_line(paths::relative(&frame.place(), here), 300);
    }
    text.trim().into()
}
