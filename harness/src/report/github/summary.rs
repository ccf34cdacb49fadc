//! Writes the Markdown that GitHub shows as the summary of a step.

use super::MAX_NAMES;
use crate::finding::{Disposition, Finding};
use crate::report::{Report, describe, problems};
use crate::text;

const MAX_GAPS: usize = 5;
const MAX_ROWS: usize = 50;
const MAX_CELL_CHARACTERS: usize = 600;
/// This ends a summary that had to be cut.
const CUT_NOTE: &str = "\nThe rest is in report.html.\n\n";

/// Renders the report in at most `max_bytes`.
pub fn summary(report: &Report, max_bytes: usize) -> String {
    let unsuppressed_heading = if report.run.baseline.is_some() {
        "New findings"
    } else {
        "Findings"
    };
    let unsuppressed = describe::findings_with(report, Disposition::Unsuppressed);
    let known = describe::findings_with(report, Disposition::Known);
    let tables = [
        findings_table(unsuppressed_heading, unsuppressed),
        findings_table("Known findings", known),
        findings_table("Fixed findings", &report.fixed),
        problems_table(report),
        growth_table(report),
        rules_table(report),
        notices_table(report),
    ];
    let mut page = introduction(report);
    for table in tables {
        page += &table.into_markdown();
    }
    page.push('\n');
    cut(page, max_bytes)
}

fn introduction(report: &Report) -> String {
    let run = &report.run;
    let parts: Vec<String> = describe::tally(&report.summary)
        .into_iter()
        .map(|part| part.words)
        .collect();
    let tally = if parts.is_empty() {
        "No tests".into()
    } else {
        parts.join(", ")
    };
    let mut markdown = format!(
        "\n## {}{}\n\n**{tally}** in {:.1}s\n",
        literal(&run.name),
        describe::under_sanitizers(run),
        run.seconds
    );
    if let Some(calls) = describe::tracked_calls(&report.summary) {
        markdown += &format!("\n{calls}\n");
    }
    for gap in run.gaps.iter().take(MAX_GAPS) {
        markdown += &format!("\n**Incomplete:** {}\n", literal(gap));
    }
    markdown
}

fn findings_table<'a>(heading: &str, findings: impl IntoIterator<Item = &'a Finding>) -> Table {
    let mut table = Table::new(heading, &["Finding", "What happened", "Tests"]);
    for finding in findings {
        table.add_row(&[
            &finding.headline(),
            &describe::what_happened(finding),
            &text::listing(&finding.tests, MAX_NAMES),
        ]);
    }
    table
}

fn problems_table(report: &Report) -> Table {
    let columns = ["Status", "Cause", "Cure", "Tests"];
    let mut table = Table::new("Broken and unchecked", &columns);
    for group in problems::grouped(report) {
        let problem = group.problem;
        table.add_row(&[
            problem.status.name(),
            &problem.cause,
            problem.cure.as_deref().unwrap_or_default(),
            &group.list_tests(MAX_NAMES),
        ]);
    }
    table
}

fn growth_table(report: &Report) -> Table {
    let mut table = Table::new("Shutdown window", &["Test", "Growth"]);
    for test in &report.tests {
        if let Some(growth) = describe::growth(test) {
            table.add_row(&[&test.name, &growth]);
        }
    }
    table
}

fn rules_table(report: &Report) -> Table {
    let mut table = Table::new("Rules used", &["Rule", "Excused"]);
    for rule in &report.rules {
        let Some(mut amount) = describe::rule_use_in_run(rule) else {
            continue;
        };
        if rule.window {
            amount += ", in the shutdown window";
        }
        table.add_row(&[&rule.rule, &amount]);
    }
    table
}

fn notices_table(report: &Report) -> Table {
    let mut table = Table::new("Notices", &["Notice"]);
    for notice in &report.run.notices {
        table.add_row(&[notice]);
    }
    table
}

/// A table under a heading. It shows its first rows and counts the others.
struct Table {
    markdown: String,
    row_count: usize,
}

impl Table {
    fn new(heading: &str, columns: &[&str]) -> Self {
        let titles = columns.join(" | ");
        let ruler = "---|".repeat(columns.len());
        Self {
            markdown: format!("\n### {heading}\n\n| {titles} |\n|{ruler}\n"),
            row_count: 0,
        }
    }

    fn add_row(&mut self, cells: &[&str]) {
        self.row_count += 1;
        if self.row_count <= MAX_ROWS {
            let escaped: Vec<String> = cells.iter().map(|cell| literal(cell)).collect();
            self.markdown += &format!("| {} |\n", escaped.join(" | "));
        }
    }

    /// A table without rows comes out as nothing, not even a heading.
    fn into_markdown(mut self) -> String {
        if self.row_count == 0 {
            return String::new();
        }
        if self.row_count > MAX_ROWS {
            let more = self.row_count - MAX_ROWS;
            self.markdown += &format!("\n… and {more} more in report.html\n");
        }
        self.markdown
    }
}

/// Escapes `text`. Markdown takes any ASCII punctuation literally after a backslash.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for character in text::one_line(text, MAX_CELL_CHARACTERS).chars() {
        if character.is_ascii_punctuation() {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Cuts a page that is too long at the end of a line, so that no escape is split.
fn cut(mut page: String, max_bytes: usize) -> String {
    if page.len() <= max_bytes {
        return page;
    }
    let fitting = &page.as_bytes()[..max_bytes.saturating_sub(CUT_NOTE.len())];
    let Some(last_line_end) = memchr::memrchr(b'\n', fitting) else {
        return String::new();
    };
    page.truncate(last_line_end + 1);
    page + CUT_NOTE
}
