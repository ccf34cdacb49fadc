//! Writes the workflow commands that GitHub shows as annotations.

use std::path::Path;

use super::MAX_NAMES;
use crate::finding::{Disposition, Finding, Owner};
use crate::report::problems::{self, ProblemGroup};
use crate::report::{Report, describe, paths};
use crate::text::{self, one_line};

/// GitHub shows this many errors for a step, and as many warnings.
const MAX_ANNOTATIONS: usize = 10;
const MAX_TITLE_CHARACTERS: usize = 200;
const MAX_MESSAGE_CHARACTERS: usize = 3000;

/// Writes errors for the findings that fail the run, and warnings for broken and unchecked tests.
pub fn annotations(report: &Report, here: &str, workspace: &str) -> String {
    let findings = describe::findings_with(report, Disposition::Unsuppressed);
    let groups = problems::grouped(report);
    let mut lines = String::new();
    for finding in findings.iter().take(MAX_ANNOTATIONS) {
        lines += &error(finding, here, workspace);
    }
    for group in groups.iter().take(MAX_ANNOTATIONS) {
        lines += &warning(group);
    }
    let more_findings = findings.len().saturating_sub(MAX_ANNOTATIONS);
    let more_groups = groups.len().saturating_sub(MAX_ANNOTATIONS);
    let more = more_findings + more_groups;
    if more > 0 {
        lines += &Command::new("notice").with_message(&format!("{more} more in report.html"));
    }
    lines
}

fn error(finding: &Finding, here: &str, workspace: &str) -> String {
    let mut command = Command::new("error");
    if let Some(place) = place_in_repository(finding, here, workspace) {
        command.set("file", &one_line(&place.file, 1000));
        if place.line > 0 {
            command.set("line", &place.line.to_string());
        }
    }
    command.set(
        "title",
        &one_line(&finding.headline(), MAX_TITLE_CHARACTERS),
    );
    let head = format!(
        "{}\nTests: {}\n",
        describe::what_happened(finding),
        text::listing(&finding.tests, MAX_NAMES)
    );
    let room = MAX_MESSAGE_CHARACTERS.saturating_sub(head.len());
    command.with_message(&(head + &describe::details_and_stacks(finding, room)))
}

fn warning(group: &ProblemGroup<'_>) -> String {
    let status = group.problem.status.name();
    let title = format!("{status}: {}", group.list_tests(MAX_NAMES));
    let mut command = Command::new("warning");
    command.set("title", &one_line(&title, MAX_TITLE_CHARACTERS));
    command.with_message(&problems::with_cure(group.problem))
}

struct Place {
    /// The path from the root of the repository.
    file: String,
    /// This is 0 if the line is not known.
    line: u32,
}

/// Finds the first of the program's frames that is in the repository. GitHub can show no other.
fn place_in_repository(finding: &Finding, here: &str, workspace: &str) -> Option<Place> {
    for frame in finding.frames() {
        if frame.owner() != Owner::Program || frame.file.is_empty() {
            continue;
        }
        let absolute = Path::new(here).join(&frame.file);
        let file = paths::resolved_relative(&absolute.to_string_lossy(), workspace);
        if !file.starts_with('/') {
            return Some(Place {
                file,
                line: frame.line,
            });
        }
    }
    None
}

/// Builds a line of the form `::NAME KEY=VALUE,KEY=VALUE::MESSAGE`.
struct Command {
    name: &'static str,
    /// Each of these is an escaped `KEY=VALUE`.
    properties: Vec<String>,
}

impl Command {
    fn new(name: &'static str) -> Self {
        Self {
            name,
            properties: Vec::new(),
        }
    }

    fn set(&mut self, key: &str, value: &str) {
        let escaped = escape(value).replace(':', "%3A").replace(',', "%2C");
        self.properties.push(format!("{key}={escaped}"));
    }

    /// Returns the finished line.
    fn with_message(self, message: &str) -> String {
        let head = format!("{} {}", self.name, self.properties.join(","));
        let start: String = message.chars().take(MAX_MESSAGE_CHARACTERS).collect();
        format!("::{}::{}\n", head.trim_end(), escape(start.trim_end()))
    }
}

fn escape(text: &str) -> String {
    text::printable(text)
        .replace('%', "%25")
        .replace('\n', "%0A")
}
