//! Writes `report.sarif`, in SARIF 2.1.0.
//!
//! In SARIF's terms, a finding is a result and its kind is a rule. Whatever else went wrong in the
//! run is a notification of the invocation.

mod choice;
mod detail;
mod location;
mod result;
mod rules;
mod stacks;

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::capped::Capped;
use super::{Report, describe, problems};
use crate::finding::Disposition;
use crate::text;
use crate::verdict::Status;
use detail::Detail;
use result::{LazyResult, Subject};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub refuses more than 10 MB after gzip. The margin is for the uploader's own compressor.
const MAX_PACKED_BYTES: usize = 9_000_000;
/// An uploader holds the whole file in memory, however well it packs.
const MAX_PLAIN_BYTES: usize = 100_000_000;
/// A result's message names this many tests.
const FEW_TESTS: usize = 10;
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
    automation_details: Value,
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
    write_within(report, here, MAX_PACKED_BYTES, out)
}

/// Tries less and less detail. Only packing the file shows how well it packs.
pub(super) fn write_within(
    report: &Report,
    here: &str,
    max_packed_bytes: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let [steps @ .., least] = Detail::STEPS;
    for detail in steps {
        if let Ok(packed) = pack(report, here, detail, max_packed_bytes) {
            return io::copy(&mut GzDecoder::new(packed.as_slice()), out).map(drop);
        }
    }
    write_with(report, here, least, out)
}

/// The file after gzip. This fails only if the file is too large.
fn pack(report: &Report, here: &str, detail: Detail, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut packer = GzEncoder::new(Capped::new(Vec::new(), max_bytes), Compression::fast());
    let mut plain = BufWriter::new(Capped::new(&mut packer, MAX_PLAIN_BYTES));
    write_with(report, here, detail, &mut plain)?;
    plain.flush()?;
    drop(plain);
    Ok(packer.finish()?.into_inner())
}

fn write_with(report: &Report, here: &str, detail: Detail, mut out: impl Write) -> io::Result<()> {
    let log = Log {
        schema: SCHEMA,
        version: "2.1.0",
        runs: [run(report, here, detail)],
    };
    serde_json::to_writer(&mut out, &log)?;
    out.write_all(b"\n")
}

fn run<'a>(report: &'a Report, here: &'a str, detail: Detail) -> Run<'a> {
    let choice = choice::choose(report, detail);
    let mut rules: IndexMap<String, Value> = IndexMap::new();
    let mut results = Vec::new();
    for (subject, tests) in choice.results {
        let entry = rules.entry(match subject {
            Subject::Finding(finding) => rules::id_of(finding),
            Subject::LeftOut { .. } => rules::LEFT_OUT.into(),
        });
        let rule_index = entry.index();
        entry.or_insert_with(|| match subject {
            Subject::Finding(finding) => rules::of(finding),
            Subject::LeftOut { .. } => rules::left_out(),
        });
        results.push(LazyResult {
            report,
            subject,
            tests,
            rule_index,
            here,
            detail,
        });
    }
    let driver = json!({
        "name": "harness",
        "version": detail.cut(&report.run.harness_version),
        "rules": rules.into_values().collect::<Value>(),
    });
    Run {
        tool: json!({ "driver": driver }),
        automation_details: json!({ "id": category(report) }),
        invocations: [invocation(report, choice.left_out, detail)],
        results,
        original_uri_base_ids: location::base_ids(here),
    }
}

/// An upload to GitHub closes the alerts of its category that it lacks. So runs that cover
/// different things need different categories, and those of one job the same one every night.
fn category(report: &Report) -> String {
    let run = &report.run;
    let mut parts = vec!["harness".into(), text::one_line(&run.name, 80)];
    // Every run of `exec` has that name.
    if run.name == "exec"
        && let [test] = report.tests.as_slice()
    {
        parts.push(text::one_line(&test.name, 80));
    }
    if !run.sanitizers.is_empty() {
        parts.push(run.sanitizers.to_string().replace(',', "+"));
    }
    if run.is_filtered {
        parts.push("filtered".into());
    }
    if let Some(shard) = &run.shard {
        parts.push(format!("shard-{}-of-{}", shard.index, shard.count));
    }
    // GitHub takes what follows the last slash for the name of one upload.
    parts.join("/") + "/"
}

/// Says whether the run was complete, so that a file without results does not read as "all clear"
/// where tests went wrong. There was no room for `left_out` findings.
fn invocation(report: &Report, left_out: usize, detail: Detail) -> Value {
    let is_complete = report.summary.broken == 0
        && report.summary.unchecked == 0
        && report.run.interrupted_by.is_none()
        && report.run.gaps.is_empty();
    json!({
        "executionSuccessful": is_complete,
        "toolExecutionNotifications": notifications(report, left_out, detail),
    })
}

fn notifications(report: &Report, left_out: usize, detail: Detail) -> Vec<Value> {
    let mut notifications = Vec::new();
    let of_run =
        |level, texts: &[String]| texts.iter().map(|words| (level, words.clone())).collect();
    for list in [
        problems_of_tests(report),
        of_run(Level::Note, &report.run.notices),
        of_run(Level::Error, &report.run.gaps),
    ] {
        for (level, words) in list.iter().take(detail.results) {
            let line = text::one_line(words, detail.message_characters());
            notifications.push(notification(*level, &line));
        }
        if list.len() > detail.results {
            let more = list.len() - detail.results;
            let words = format!("{more} more like these are in report.json");
            notifications.push(notification(Level::Warning, &words));
        }
    }
    if left_out > 0 {
        let more = text::count(left_out, "more finding");
        let words = format!("{more} in report.json");
        notifications.push(notification(Level::Warning, &words));
    }
    if !detail.is_whole() {
        let words = "This file was shortened to fit GitHub's limits. report.json has the rest.";
        notifications.push(notification(Level::Warning, words));
    }
    let excused = describe::findings_with(report, Disposition::Suppressed).len();
    if excused > 0 {
        let findings = text::count(excused, "finding");
        let words = format!("Rules excused {findings}: see report.json");
        notifications.push(notification(Level::Note, &words));
    }
    notifications
}

fn problems_of_tests(report: &Report) -> Vec<(Level, String)> {
    let mut list = Vec::new();
    for test in &report.tests {
        for problem in problems::worth_showing(test) {
            let level = if problem.status == Status::Broken {
                Level::Error
            } else {
                Level::Warning
            };
            let status = problem.status.name();
            let cause = problems::with_cure(problem);
            list.push((level, format!("{} is {status}: {cause}", test.name)));
        }
    }
    list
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
