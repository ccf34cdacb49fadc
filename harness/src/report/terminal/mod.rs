//! Renders the report for a person at a terminal.
//!
//! Each test gets a [`test_line`] when it ends, and the [`conclusion`] follows the last of them.
//! Text from a workload is made printable on its way to the page, so it cannot steer the terminal.

mod findings;
mod hangs;
mod page;
mod sections;
#[cfg(test)]
mod tests;

use anstyle::{AnsiColor, Style};

use super::{Report, TestResult};
use crate::text::{self, one_line};
use crate::verdict::Status;
use page::Page;

/// A list of findings, problems or notices is cut after this many.
const MAX_ENTRIES: usize = 50;
/// A list of tests, places or functions is cut after this many.
const MAX_NAMES: usize = 6;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// Renders the one line that tells how a test ended.
pub fn test_line(test: &TestResult) -> String {
    let status = paint(style_of(test.status), &format!("{:>9}", test.status.name()));
    let name = one_line(&test.name, 200);
    let mut line = format!("{status} {:>7.2}s  {name}", test.details.seconds);
    let remark = remark(test);
    if !remark.is_empty() {
        line += &paint(DIM, &format!("  {remark}"));
    }
    line.push('\n');
    // GitHub's runner obeys `##[command]` anywhere in a line.
    line.replace("##[", "## [")
}

/// Returns what the status alone does not say, which may be nothing.
fn remark(test: &TestResult) -> String {
    match test.status {
        Status::Passed if test.is_flaky() => one_line(&test.reason, 100),
        Status::Passed if !test.expected_findings.is_empty() => one_line(&test.reason, 100),
        // A saved log has no command, and nobody expects a proof from it.
        Status::Passed if test.checked || test.details.command.is_empty() => String::new(),
        Status::Passed => "not checked".into(),
        Status::Failed => text::count(test.unsuppressed.len(), "finding"),
        Status::Broken | Status::Unchecked | Status::Skipped => {
            match test.verdict.problems().first() {
                Some(gravest) => one_line(&gravest.cause, 100),
                None => String::new(),
            }
        }
    }
}

/// Renders everything that follows the lines of the tests.
///
/// `out` is the output folder as the user named it. Paths are shown relative to `here`.
pub fn conclusion(report: &Report, out: &str, here: &str) -> String {
    let mut page = Page::new(out);
    findings::unsuppressed(&mut page, report, here);
    sections::problems(&mut page, report, here);
    hangs::lingering(&mut page, report, here);
    findings::known_and_fixed(&mut page, report);
    sections::shutdown_window(&mut page, report);
    sections::suppressed(&mut page, report);
    sections::coverage(&mut page, report);
    sections::notices(&mut page, report);
    sections::totals(&mut page, report);
    page.into_text()
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

fn style_of(status: Status) -> Style {
    let colour = match status {
        Status::Passed => AnsiColor::Green,
        Status::Failed => AnsiColor::Red,
        Status::Broken => AnsiColor::Magenta,
        Status::Unchecked => AnsiColor::Yellow,
        Status::Skipped => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}
