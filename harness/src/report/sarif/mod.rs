//! Writes `report.sarif`, in SARIF 2.1.0.
//!
//! In SARIF's terms, a finding is a result and its kind is a rule. Whatever else went wrong in the
//! run is a notification of the invocation.

mod location;
mod result;

use std::io::{self, Write};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Report, describe, problems};
use crate::finding::Finding;
use crate::text;
use crate::verdict::Status;
use result::LazyResult;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub refuses a file with more results.
const MAX_RESULTS: usize = 25_000;
const MAX_MESSAGE_CHARACTERS: usize = 2000;

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    tool: Value,
    invocations: [Value; 1],
    results: Vec<LazyResult<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    original_uri_base_ids: Option<Value>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Error,
    Warning,
    Note,
}

/// Writes the whole file. Paths below `here` become relative.
pub fn write(report: &Report, here: &str, out: &mut dyn Write) -> io::Result<()> {
    let log = Log {
        schema: SCHEMA,
        version: "2.1.0",
        runs: [run(report, here)],
    };
    serde_json::to_writer(&mut *out, &log)?;
    out.write_all(b"\n")
}

fn run<'a>(report: &'a Report, here: &'a str) -> Run<'a> {
    // The gravest findings come first, so that the limit drops the suppressed ones.
    let mut findings = findings_with_results(report);
    findings.sort_by_key(|finding| finding.disposition);
    let dropped = findings.len().saturating_sub(MAX_RESULTS);
    findings.truncate(MAX_RESULTS);

    let mut rules: IndexMap<String, Value> = IndexMap::new();
    let mut results = Vec::new();
    for finding in findings {
        let entry = rules.entry(rule_id(finding));
        let rule_index = entry.index();
        entry.or_insert_with(|| rule(finding));
        results.push(LazyResult {
            report,
            finding,
            rule_index,
            here,
        });
    }
    let driver = json!({
        "name": "harness",
        "version": report.run.harness_version,
        "rules": rules.into_values().collect::<Value>(),
    });
    Run {
        tool: json!({ "driver": driver }),
        invocations: [invocation(report, dropped)],
        results,
        original_uri_base_ids: location::base_ids(here),
    }
}

/// Leaves out the leaks that rules excused in live runs. A night has hundreds, and a viewer that
/// ignores `suppressions`, as GitHub does, would open an alert for each.
fn findings_with_results(report: &Report) -> Vec<&Finding> {
    let tests = describe::tests_by_name(report);
    let mut findings = Vec::new();
    for finding in &report.findings {
        // A merged report may hold both kinds of test, and only a saved log has no command.
        let mut its_tests = finding
            .tests
            .iter()
            .filter_map(|name| tests.get(name.as_str()));
        let is_live =
            !report.run.from_saved_logs && its_tests.all(|test| !test.details.command.is_empty());
        if !(is_live && finding.is_suppressed() && finding.obeys_leak_rules()) {
            findings.push(finding);
        }
    }
    findings
}

fn rule_id(finding: &Finding) -> String {
    let kind = text::one_line(&finding.kind, 200);
    format!("{}/{kind}", finding.sanitizer.name())
}

/// Describes the kind of `finding`.
fn rule(finding: &Finding) -> Value {
    let description = format!("{} ({})", finding.kind, finding.sanitizer.name());
    json!({
        "id": rule_id(finding),
        "shortDescription": message(&description),
        "defaultConfiguration": { "level": Level::Error },
    })
}

/// Says whether the run was complete, so that a file without results does not read as "all clear"
/// where tests went wrong. `dropped` findings were past the limit of results.
fn invocation(report: &Report, dropped: usize) -> Value {
    let is_complete = report.summary.broken == 0
        && report.summary.unchecked == 0
        && report.run.interrupted_by.is_none()
        && report.run.gaps.is_empty();
    json!({
        "executionSuccessful": is_complete,
        "toolExecutionNotifications": notifications(report, dropped),
    })
}

fn notifications(report: &Report, dropped: usize) -> Vec<Value> {
    let mut notifications = Vec::new();
    for test in &report.tests {
        for problem in problems::worth_showing(test) {
            let level = if problem.status == Status::Broken {
                Level::Error
            } else {
                Level::Warning
            };
            let status = problem.status.name();
            let words = format!(
                "{} is {status}: {}",
                test.name,
                problems::with_cure(problem)
            );
            notifications.push(notification(level, &words));
        }
    }
    if dropped > 0 {
        let more = text::count(dropped, "more finding");
        let words = format!("{more} in report.json");
        notifications.push(notification(Level::Warning, &words));
    }
    for notice in &report.run.notices {
        notifications.push(notification(Level::Note, notice));
    }
    for gap in &report.run.gaps {
        notifications.push(notification(Level::Error, gap));
    }
    notifications
}

fn notification(level: Level, words: &str) -> Value {
    json!({ "level": level, "message": message(words) })
}

/// Makes a message of plain text. Unescaped, `{0}` would be a placeholder and `[a](b)` a link.
fn message(words: &str) -> Value {
    let escaped = text::one_line(words, MAX_MESSAGE_CHARACTERS)
        .replace('{', "{{")
        .replace('}', "}}")
        .replace("](", "] (");
    json!({ "text": escaped })
}
