//! `report.sarif`, in SARIF 2.1.0.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Report, describe, paths, problems};
use crate::finding::{Disposition, Finding, Frame, Stack};
use crate::text;
use crate::verdict::Status;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// Stands for the working directory.
const ROOT: &str = "%SRCROOT%";
/// A colon too, which would turn the start of a relative path into a scheme.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// GitHub refuses a file with more.
const MAX_RESULTS: usize = 25_000;
const MAX_NAMES: usize = 10;

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    version: &'a str,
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

/// Made as it is written: as a `Value`, a result takes many times the memory of its finding.
struct LazyResult<'a> {
    report: &'a Report,
    finding: &'a Finding,
    rule_index: usize,
    here: &'a str,
}

impl Serialize for LazyResult<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        result(self.report, self.finding, self.rule_index, self.here).serialize(serializer)
    }
}

/// Paths below `here` become relative.
pub fn write(report: &Report, here: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut findings: Vec<&Finding> = report.findings.iter().collect();
    findings.sort_by_key(|finding| finding.disposition);
    findings.truncate(MAX_RESULTS);

    let mut kinds: IndexMap<String, &Finding> = IndexMap::new();
    let mut results = Vec::new();
    for finding in findings {
        let kind = kinds.entry(rule_id(finding));
        results.push(LazyResult {
            report,
            finding,
            rule_index: kind.index(),
            here,
        });
        kind.or_insert(finding);
    }
    let run = Run {
        tool: json!({ "driver": {
            "name": "harness",
            "version": report.run.harness_version,
            "rules": kinds.into_values().map(rule).collect::<Value>(),
        } }),
        invocations: [invocation(report)],
        results,
        original_uri_base_ids: here
            .starts_with('/')
            .then(|| json!({ ROOT: { "uri": format!("file://{}/", encode(here.trim_end_matches('/'))) } })),
    };
    serde_json::to_writer(
        &mut *out,
        &Log {
            schema: SCHEMA,
            version: "2.1.0",
            runs: [run],
        },
    )?;
    out.write_all(b"\n")
}

fn rule_id(finding: &Finding) -> String {
    format!(
        "{}/{}",
        finding.sanitizer.name(),
        text::one_line(&finding.kind, 200)
    )
}

fn rule(finding: &Finding) -> Value {
    json!({
        "id": rule_id(finding),
        "shortDescription": message(&format!("{} ({})", finding.kind, finding.sanitizer.name())),
        "defaultConfiguration": { "level": "error" },
    })
}

fn result(report: &Report, finding: &Finding, rule_index: usize, here: &str) -> Value {
    let (level, baseline_state) = match finding.disposition {
        Disposition::Unsuppressed => ("error", "new"),
        Disposition::Known => ("warning", "unchanged"),
        Disposition::Suppressed => ("note", "unchanged"),
    };
    let excuse = finding.suppressed_by.as_ref();
    let suppression = (finding.disposition == Disposition::Suppressed).then(|| match excuse {
        Some(excuse) => json!({
            "kind": "external",
            "justification": excuse.rule,
            "location": { "physicalLocation": physical(&excuse.file, excuse.line as u64, 0, here) },
        }),
        None => json!({ "kind": "external" }),
    });
    // The schema wants no two stacks alike.
    let stacks = finding
        .stacks
        .iter()
        .map(|one| stack(finding, one, here))
        .collect::<IndexSet<_>>();
    let tests = text::listing(&finding.tests, MAX_NAMES);
    let mut result = json!({
        "ruleId": rule_id(finding),
        "ruleIndex": rule_index,
        "level": level,
        "message": message(&format!("{}. Tests: {tests}.", sentence(finding))),
        "locations": [leading_location(finding, here)],
        "partialFingerprints": { format!("harness/v{}", report.fingerprint_version): finding.fingerprint },
        "occurrenceCount": finding.occurrences.max(1),
        "suppressions": suppression.as_slice(),
        "properties": { "bytes": finding.bytes, "objects": finding.objects, "tests": finding.tests },
    });
    result["stacks"] = stacks.into_iter().collect();
    if report.run.baseline.is_some() {
        result["baselineState"] = baseline_state.into();
    }
    result
}

/// GitHub refuses a result that names no file, so the test stands in for one. A saved log's name is its path.
fn leading_location(finding: &Finding, here: &str) -> Value {
    let mut leading = finding
        .leading_frame()
        .map_or(json!({}), |frame| location(frame, here));
    if leading.get("physicalLocation").is_none() {
        leading["physicalLocation"] = physical(
            finding.tests.first().map_or("unknown", String::as_str),
            0,
            0,
            here,
        );
    }
    leading
}

fn stack(finding: &Finding, stack: &Stack, here: &str) -> Value {
    let frame = |frame: &Frame| {
        let mut entry = json!({ "location": location(frame, here) });
        if !frame.module.is_empty() {
            entry["module"] = frame.module.as_str().into();
        }
        entry
    };
    let mut entry = json!({ "frames": stack.frames.iter().map(frame).collect::<Value>() });
    if !describe::title(finding, stack).is_empty() {
        entry["message"] = message(describe::title(finding, stack));
    }
    entry
}

fn location(frame: &Frame, here: &str) -> Value {
    let mut location = json!({});
    if !frame.file.is_empty() {
        location["physicalLocation"] = physical(&frame.file, frame.line.into(), frame.column, here);
    } else if !frame.module.is_empty() {
        location["physicalLocation"] = physical(&frame.module, 0, 0, here);
    }
    if !frame.function.is_empty() {
        location["logicalLocations"] =
            json!([{ "fullyQualifiedName": frame.function, "kind": "function" }]);
    }
    location
}

/// A line or column of 0 is not known.
fn physical(path: &str, line: u64, column: u32, here: &str) -> Value {
    let path = encode(&paths::resolved(path, here));
    let artifact = if path.starts_with('/') {
        json!({ "uri": format!("file://{path}") })
    } else {
        json!({ "uri": path, "uriBaseId": ROOT })
    };
    match (line, column) {
        (0, _) => json!({ "artifactLocation": artifact }),
        (_, 0) => json!({ "artifactLocation": artifact, "region": { "startLine": line } }),
        _ => {
            json!({ "artifactLocation": artifact, "region": { "startLine": line, "startColumn": column } })
        }
    }
}

fn encode(path: &str) -> String {
    utf8_percent_encode(path, ENCODED).to_string()
}

/// No results must not read as "all clear" where tests went wrong.
fn invocation(report: &Report) -> Value {
    let notification =
        |level: &str, text: &str| json!({ "level": level, "message": message(text) });
    let mut notifications = Vec::new();
    for test in &report.tests {
        notifications.extend(problems::of(test).map(|problem| {
            let level = if problem.status == Status::Broken {
                "error"
            } else {
                "warning"
            };
            notification(
                level,
                &format!(
                    "{} is {}: {}",
                    test.name,
                    problem.status.name(),
                    problems::with_cure(problem)
                ),
            )
        }));
    }
    if let more @ 1.. = report.findings.len().saturating_sub(MAX_RESULTS) {
        notifications.push(notification(
            "warning",
            &format!("{} in report.json", text::count(more, "more finding")),
        ));
    }
    notifications.extend(
        report
            .run
            .notices
            .iter()
            .map(|notice| notification("note", notice)),
    );
    notifications.extend(report.run.gaps.iter().map(|gap| notification("error", gap)));
    let summary = &report.summary;
    json!({
        "executionSuccessful": summary.broken == 0 && summary.unchecked == 0 && report.run.interrupted_by.is_none() && report.run.gaps.is_empty(),
        "toolExecutionNotifications": notifications,
    })
}

/// In a SARIF message, `{0}` is a placeholder and `[a](b)` a link.
fn message(text: &str) -> Value {
    json!({ "text": text::one_line(text, 2000).replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

/// Without a frame, the headline holds the message already.
fn sentence(finding: &Finding) -> String {
    match finding.leading_frame() {
        None if !finding.message.is_empty() => finding.headline(),
        _ => format!(
            "{}: {}",
            finding.headline(),
            describe::what_happened(finding)
        ),
    }
}
