//! Annotations and a step summary for GitHub Actions.

use std::env;
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::path::PathBuf;

use super::{Report, describe, paths, problems};
use crate::error::{FileContext, Result};
use crate::finding::{Disposition, Finding, Owner};
use crate::text::{self, one_line};

/// GitHub shows this many errors for a step, and as many warnings.
const MAX_ANNOTATIONS: usize = 10;
const MAX_MESSAGE_CHARACTERS: usize = 3000;
/// GitHub drops the whole summary of a step that writes more.
const MAX_SUMMARY_BYTES: u64 = 1 << 20;
const MAX_ROWS: usize = 50;
const MAX_NAMES: usize = 5;
const CUT: &str = "\nThe rest is in report.html.\n\n";

/// The step of a workflow that harness runs in.
pub struct Step {
    workspace: String,
    summary: Option<PathBuf>,
}

impl Step {
    pub fn from_environment(here: &str) -> Option<Self> {
        (env::var_os("GITHUB_ACTIONS")? == "true").then(|| Self {
            workspace: env::var("GITHUB_WORKSPACE").unwrap_or_else(|_| here.into()),
            summary: env::var_os("GITHUB_STEP_SUMMARY")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
        })
    }

    pub fn annotations(&self, report: &Report, here: &str) -> String {
        annotations(report, here, &self.workspace)
    }

    /// Earlier commands of the step share the file, and its limit.
    pub fn append_summary(&self, report: &Report) -> Result<()> {
        let Some(path) = &self.summary else {
            return Ok(());
        };
        let mut file = File::options()
            .append(true)
            .create(true)
            .open(path)
            .cannot("write", path)?;
        let room = MAX_SUMMARY_BYTES.saturating_sub(file.metadata().cannot("write", path)?.len());
        file.write_all(summary(report, room as usize).as_bytes())
            .cannot("write", path)
    }
}

/// Keeps the runner from obeying anything in `text`, which cannot hold the token: that is its own hash.
pub fn without_commands(text: &str) -> String {
    let token = text::sha256(text.as_bytes());
    format!(
        "::stop-commands::{token}\n{}\n::{token}::\n",
        text.trim_end_matches('\n')
    )
}

/// Errors for the findings that fail the run, and warnings for broken and unchecked tests.
pub(super) fn annotations(report: &Report, here: &str, workspace: &str) -> String {
    let mut lines = String::new();
    let (findings, problems) = (
        with(report, Disposition::Unsuppressed),
        problems::grouped(report),
    );
    for finding in findings.iter().take(MAX_ANNOTATIONS) {
        let mut properties = place(finding, here, workspace);
        properties.push(("title", one_line(&finding.headline(), 200)));
        let (what, tests) = (
            describe::what_happened(finding),
            text::listing(&finding.tests, MAX_NAMES),
        );
        lines += &command(
            "error",
            &properties,
            &format!("{what}\nTests: {tests}\n{}", describe::body(finding)),
        );
    }
    for (problem, tests) in problems.iter().take(MAX_ANNOTATIONS) {
        let names = text::listing(tests.iter().map(|test| &test.name), MAX_NAMES);
        let title = one_line(&format!("{}: {names}", problem.status.name()), 200);
        lines += &command(
            "warning",
            &[("title", title)],
            &problems::with_cure(problem),
        );
    }
    if let more @ 1.. = findings.len().saturating_sub(MAX_ANNOTATIONS)
        + problems.len().saturating_sub(MAX_ANNOTATIONS)
    {
        lines += &command("notice", &[], &format!("{more} more in report.html"));
    }
    lines
}

fn with(report: &Report, disposition: Disposition) -> Vec<&Finding> {
    report
        .findings
        .iter()
        .filter(|finding| finding.disposition == disposition)
        .collect()
}

/// The first frame in the repository: GitHub can show no other.
fn place(finding: &Finding, here: &str, workspace: &str) -> Vec<(&'static str, String)> {
    let mut frames = finding
        .frames()
        .iter()
        .filter(|frame| frame.owner() == Owner::Program && !frame.file.is_empty());
    let place = frames.find_map(|frame| {
        let file = paths::resolved(
            &PathBuf::from(here).join(&frame.file).to_string_lossy(),
            workspace,
        );
        let line = (frame.line > 0).then(|| ("line", frame.line.to_string()));
        (!file.starts_with('/')).then(|| {
            [("file", one_line(&file, 1000))]
                .into_iter()
                .chain(line)
                .collect()
        })
    });
    place.unwrap_or_default()
}

fn command(name: &str, properties: &[(&str, String)], message: &str) -> String {
    let data = |text: &str| {
        text::printable(text)
            .replace('%', "%25")
            .replace('\n', "%0A")
    };
    let property = |(key, value): &(&str, String)| {
        format!(
            "{key}={}",
            data(value).replace(':', "%3A").replace(',', "%2C")
        )
    };
    let head = format!(
        "{name} {}",
        properties
            .iter()
            .map(property)
            .collect::<Vec<_>>()
            .join(",")
    );
    format!(
        "::{}::{}\n",
        head.trim_end(),
        data(
            message
                .chars()
                .take(MAX_MESSAGE_CHARACTERS)
                .collect::<String>()
                .trim_end()
        )
    )
}

/// Markdown of at most `room` bytes.
pub(super) fn summary(report: &Report, room: usize) -> String {
    let run = &report.run;
    let under = if run.sanitizers.is_empty() {
        String::new()
    } else {
        format!(" under {}", run.sanitizers)
    };
    let tally: Vec<_> = describe::tally(&report.summary)
        .into_iter()
        .map(|(_, words)| words)
        .collect();
    let tally = if tally.is_empty() {
        "No tests".into()
    } else {
        tally.join(", ")
    };
    let mut page = format!(
        "\n## {}{under}\n\n**{tally}** in {:.1}s\n",
        literal(&run.name),
        run.seconds
    );
    page.extend(
        run.gaps
            .iter()
            .take(MAX_NAMES)
            .map(|gap| format!("\n**Incomplete:** {}\n", literal(gap))),
    );

    let groups = [
        (
            if run.baseline.is_some() {
                "New findings"
            } else {
                "Findings"
            },
            with(report, Disposition::Unsuppressed),
        ),
        ("Known findings", with(report, Disposition::Known)),
        ("Fixed findings", report.fixed.iter().collect()),
    ];
    for (heading, findings) in groups {
        let rows = findings.into_iter().map(|finding| {
            [
                finding.headline(),
                describe::what_happened(finding),
                text::listing(&finding.tests, MAX_NAMES),
            ]
        });
        table(
            &mut page,
            heading,
            ["Finding", "What happened", "Tests"],
            rows,
        );
    }
    let problems = problems::grouped(report)
        .into_iter()
        .map(|(problem, tests)| {
            let names = text::listing(tests.iter().map(|test| &test.name), MAX_NAMES);
            [
                problem.status.name().into(),
                problem.cause.clone(),
                problem.cure.clone().unwrap_or_default(),
                names,
            ]
        });
    table(
        &mut page,
        "Broken and unchecked",
        ["Status", "Cause", "Cure", "Tests"],
        problems,
    );
    let growing = report
        .tests
        .iter()
        .filter_map(|test| Some([test.name.clone(), describe::growth(test)?]));
    table(&mut page, "Shutdown window", ["Test", "Growth"], growing);
    let used = report.rules.iter().filter_map(|rule| {
        let amount = describe::rule_use(
            &rule.rule,
            rule.hits.filter(|&hits| hits > 0)?,
            rule.bytes.unwrap_or(0),
        );
        Some([
            rule.rule.clone(),
            if rule.window {
                format!("{amount}, in the shutdown window")
            } else {
                amount
            },
        ])
    });
    table(&mut page, "Rules used", ["Rule", "Excused"], used);
    table(
        &mut page,
        "Notices",
        ["Notice"],
        run.notices.iter().map(|notice| [notice.clone()]),
    );
    cut(page + "\n", room)
}

fn table<const N: usize>(
    page: &mut String,
    heading: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    let mut rows = rows.fuse().peekable();
    if rows.peek().is_none() {
        return;
    }
    let _ = writeln!(
        page,
        "\n### {heading}\n\n| {} |\n|{}",
        columns.join(" | "),
        "---|".repeat(N)
    );
    for row in rows.by_ref().take(MAX_ROWS) {
        let _ = writeln!(page, "| {} |", row.map(|cell| literal(&cell)).join(" | "));
    }
    if let more @ 1.. = rows.count() {
        let _ = writeln!(page, "\n… and {more} more in report.html");
    }
}

/// Markdown takes any ASCII punctuation literally after a backslash.
fn literal(text: &str) -> String {
    one_line(text, 400)
        .chars()
        .flat_map(|c| {
            c.is_ascii_punctuation()
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect()
}

/// At the end of a line, so that no escape is split.
fn cut(page: String, room: usize) -> String {
    if page.len() <= room {
        return page;
    }
    let fitting = &page.as_bytes()[..room.saturating_sub(CUT.len())];
    memchr::memrchr(b'\n', fitting)
        .map(|end| format!("{}{CUT}", &page[..=end]))
        .unwrap_or_default()
}
