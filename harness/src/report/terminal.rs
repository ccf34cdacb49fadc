//! The report as a person reads it. Workload text is made printable before it gets here.

use std::collections::HashMap;

use anstyle::{AnsiColor, Style};
use indexmap::IndexMap;

use super::{Report, RuleResult, TestResult, describe, paths, problems};
use crate::coverage;
use crate::finding::{Disposition, Finding, Owner, Stack, leading_frame};
use crate::text::{self, one_line};
use crate::verdict::Status;

const MAX_FINDINGS: usize = 50;
const MAX_FRAMES: usize = 12;
const MAX_STACKS: usize = 4;
const MAX_NAMES: usize = 6;
const OUTPUT_LINES: usize = 12;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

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

pub fn test_line(test: &TestResult) -> String {
    let status = paint(style_of(test.status), &format!("{:>9}", test.status.name()));
    let remark = match test.status {
        Status::Passed if test.is_flaky() => one_line(&test.reason, 100),
        Status::Passed if test.checked || test.details.command.is_empty() => String::new(),
        Status::Passed => "not checked".into(),
        Status::Failed => text::count(test.details.unsuppressed.len(), "finding"),
        _ => test
            .details
            .problems
            .first()
            .map(|problem| one_line(&problem.cause, 100))
            .unwrap_or_default(),
    };
    let remark = if remark.is_empty() {
        remark
    } else {
        paint(DIM, &format!("  {remark}"))
    };
    // GitHub's runner obeys `##[command]` anywhere in a line.
    format!(
        "{status} {:>7.2}s  {}{remark}\n",
        test.details.seconds,
        one_line(&test.name, 200)
    )
    .replace("##[", "## [")
}

struct Page<'a> {
    report: &'a Report,
    tests: HashMap<&'a str, &'a TestResult>,
    /// The output folder, as the user named it.
    out: &'a str,
    /// The working directory, which paths are shown relative to.
    here: &'a str,
    text: String,
}

/// Everything that follows the lines of the tests.
pub fn conclusion(report: &Report, out: &str, here: &str) -> String {
    let tests = report
        .tests
        .iter()
        .map(|test| (test.name.as_str(), test))
        .collect();
    let mut page = Page {
        report,
        tests,
        out,
        here,
        text: String::new(),
    };
    page.findings();
    page.problems();
    page.briefly(
        "Known from the baseline",
        report
            .findings
            .iter()
            .filter(|finding| finding.disposition == Disposition::Known),
    );
    page.briefly("Fixed since the baseline", report.fixed.iter());
    page.rules(
        "Shutdown window (left to the OS at detach or exit)",
        |rule| rule.window,
    );
    for (test, growth) in report
        .tests
        .iter()
        .filter_map(|test| Some((test, describe::growth(test)?)))
    {
        page.line(&format!("  {}: {growth}", one_line(&test.name, 200)));
    }
    page.rules("Suppressed", |rule| !rule.window);
    page.coverage();
    page.notices();
    page.totals();
    page.text
}

impl Page<'_> {
    fn line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
    }

    fn heading(&mut self, style: Style, heading: &str) {
        self.line(&format!("\n{}", paint(style, &one_line(heading, 600))));
    }

    fn field(&mut self, name: &str, value: &str) {
        self.line(&format!(
            "  {} {}",
            paint(DIM, &format!("{:<10}", format!("{name}:"))),
            one_line(value, 4000)
        ));
    }

    fn near<'p>(&self, path: &'p str) -> &'p str {
        paths::near(path, self.here)
    }

    fn findings(&mut self) {
        let findings = self
            .report
            .findings
            .iter()
            .filter(|finding| finding.disposition == Disposition::Unsuppressed);
        findings
            .clone()
            .take(MAX_FINDINGS)
            .for_each(|finding| self.finding(finding));
        if let more @ 1.. = findings.skip(MAX_FINDINGS).count() {
            self.heading(
                BOLD,
                &format!("… and {} in the report", text::count(more, "more finding")),
            );
        }
    }

    fn briefly<'f>(&mut self, heading: &str, findings: impl Iterator<Item = &'f Finding> + Clone) {
        if let count @ 1.. = findings.clone().count() {
            self.heading(BOLD, &format!("{heading} ({count})"));
        }
        for finding in findings.take(MAX_FINDINGS) {
            self.line(&format!(
                "  {}  {}",
                one_line(&finding.headline(), 300),
                paint(DIM, &one_line(&finding.fingerprint.to_string(), 40))
            ));
        }
    }

    fn finding(&mut self, finding: &Finding) {
        self.heading(style_of(Status::Failed), &finding.headline());
        let times = if finding.occurrences > 1 {
            format!(", reported {} times", finding.occurrences)
        } else {
            String::new()
        };
        // Without a frame, the heading is the message.
        if finding.leading_frame().is_some() || finding.message.is_empty() {
            self.line(&format!(
                "  {}{times}",
                one_line(&describe::what_happened(finding), 400)
            ));
        }
        for line in finding
            .details
            .iter()
            .take(4)
            .cloned()
            .chain(describe::device(finding))
        {
            self.line(&format!("  {}", one_line(&line, 400)));
        }
        finding
            .stacks
            .iter()
            .take(MAX_STACKS)
            .for_each(|stack| self.stack(finding, stack));
        if finding.locations.len() > 1 {
            self.field(
                "at",
                &text::listing(
                    finding.locations.iter().map(|place| self.near(place)),
                    MAX_NAMES,
                ),
            );
        }
        finding
            .samples
            .iter()
            .for_each(|samples| self.field("samples", &samples.to_string()));
        self.field(
            "finding",
            &format!("{} ({})", finding.fingerprint, finding.sanitizer.name()),
        );
        self.tests_and_next_steps(&finding.tests.iter().map(String::as_str).collect::<Vec<_>>());
    }

    fn stack(&mut self, finding: &Finding, stack: &Stack) {
        let title = describe::title(finding, stack);
        if !title.is_empty() {
            self.line(&format!("  {}", one_line(title, 400)));
        }
        let frames = describe::telling_frames(stack);
        let leader = leading_frame(frames);
        let leader = frames
            .iter()
            .position(|frame| Some(frame) == leader)
            .unwrap_or(0);
        // Of the library frames above the user's code, the first few say enough.
        let skipped = 3..leader.saturating_sub(1);
        let shown = frames
            .iter()
            .enumerate()
            .filter(|(number, _)| !skipped.contains(number));
        for (number, frame) in shown.clone().take(MAX_FRAMES) {
            let place = if frame.owner() == Owner::Runtime && !frame.function.is_empty() {
                String::new()
            } else {
                frame.place()
            };
            let words = [
                one_line(&frame.function, 140),
                one_line(self.near(&place), 300),
            ];
            let style = if number == leader {
                BOLD
            } else if frame.owner() == Owner::Program {
                Style::new()
            } else {
                DIM
            };
            self.line(&paint(
                style,
                &format!("    #{number} {}", words.join(" ").trim()),
            ));
        }
        if let more @ 1.. = shown.skip(MAX_FRAMES).count() {
            self.line(&paint(
                DIM,
                &format!("    … {}", text::count(more, "more frame")),
            ));
        }
    }

    fn tests_and_next_steps(&mut self, names: &[&str]) {
        self.field("tests", &text::listing(names, MAX_NAMES));
        let Some(&test) = names.first().and_then(|name| self.tests.get(name)) else {
            return;
        };
        if let Some(logs) = &test.details.logs {
            self.field(
                "logs",
                &std::path::Path::new(self.out).join(logs).to_string_lossy(),
            );
        }
        self.field("reproduce", &test.details.reproduce);
    }

    /// Tests that went wrong in the same way are listed together.
    fn problems(&mut self) {
        for (problem, tests) in problems::grouped(self.report).iter().take(MAX_FINDINGS) {
            self.heading(
                style_of(problem.status),
                &format!("{}: {}", problem.status.name(), problem.cause),
            );
            problem
                .cure
                .iter()
                .for_each(|cure| self.field("cure", cure));
            let output: Vec<&str> = tests[0].details.output.trim_end().lines().collect();
            if problem.status == Status::Broken {
                for line in &output[output.len().saturating_sub(OUTPUT_LINES)..] {
                    self.line(&format!("  {} {}", paint(DIM, "|"), one_line(line, 300)));
                }
            }
            self.tests_and_next_steps(
                &tests
                    .iter()
                    .map(|test| test.name.as_str())
                    .collect::<Vec<_>>(),
            );
        }
    }

    fn rules(&mut self, heading: &str, belongs: impl Fn(&RuleResult) -> bool) {
        let used = self
            .report
            .rules
            .iter()
            .filter(|rule| belongs(rule) && rule.hits.is_some_and(|hits| hits > 0));
        let rows: Vec<_> = used
            .map(|rule| {
                (
                    rule,
                    describe::rule_use(&rule.rule, rule.hits.unwrap_or(0), rule.bytes.unwrap_or(0)),
                )
            })
            .collect();
        let Some(width) = rows.iter().map(|(_, amount)| amount.len()).max() else {
            return;
        };
        self.heading(BOLD, heading);
        for (rule, amount) in rows {
            let place = paint(DIM, &one_line(&format!("{}:{}", rule.file, rule.line), 300));
            self.line(&format!(
                "  {amount:>width$}  {}  {place}",
                one_line(&rule.rule, 200)
            ));
        }
    }

    fn coverage(&mut self) {
        let Some(coverage) = &self.report.coverage else {
            return;
        };
        self.heading(BOLD, &format!("Coverage: {}", coverage.summary));
        for hot in coverage.hot_unexercised.iter().take(MAX_NAMES) {
            self.field(
                "never ran",
                &format!(
                    "{} ({})",
                    coverage::shown_name(&hot.name),
                    text::count(hot.samples, "sample")
                ),
            );
        }
        coverage
            .missing
            .iter()
            .take(MAX_NAMES)
            .for_each(|cause| self.field("missing", cause));
        if !coverage.never_ran.is_empty() {
            self.field(
                "details",
                &text::shell_line(["harness", "coverage", self.out]),
            );
        }
    }

    fn notices(&mut self) {
        let mut notices: IndexMap<&str, Vec<&str>> = self
            .report
            .run
            .notices
            .iter()
            .map(|notice| (notice.as_str(), Vec::new()))
            .collect();
        for test in &self.report.tests {
            test.details
                .notices
                .iter()
                .for_each(|notice| notices.entry(notice).or_default().push(&test.name));
        }
        if !notices.is_empty() {
            self.heading(BOLD, "Notices");
        }
        for (notice, tests) in notices.iter().take(MAX_FINDINGS) {
            let tests = if tests.is_empty() || self.tests.len() == 1 {
                String::new()
            } else {
                format!(" [{}]", text::listing(tests, 3))
            };
            self.line(&format!(
                "  {}{}",
                one_line(notice, 600),
                paint(DIM, &one_line(&tests, 300))
            ));
        }
    }

    fn totals(&mut self) {
        let (run, summary) = (&self.report.run, &self.report.summary);
        let tally: Vec<_> = describe::tally(summary)
            .iter()
            .map(|(status, words)| paint(style_of(*status), words))
            .collect();
        let under = if run.sanitizers.is_empty() {
            String::new()
        } else {
            format!(" under {}", run.sanitizers)
        };
        let tally = if tally.is_empty() {
            String::new()
        } else {
            format!(": {}", tally.join(", "))
        };
        self.line(&format!(
            "\n{}{under} in {:.1}s{tally}",
            text::count(summary.tests, "test"),
            run.seconds
        ));
        self.line(&format!(
            "Reports in {}: report.html, junit.xml, report.json, report.sarif",
            one_line(self.out, 1000)
        ));
    }
}
