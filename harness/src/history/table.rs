//! The short form of a history, for the terminal.

use super::History;
use crate::text;

/// Each table is cut after this many entries.
const MAX_ENTRIES: usize = 20;
const MAX_CELL_CHARACTERS: usize = 160;

pub fn render(history: &History) -> String {
    let mut text = format!("{}\n\n", history.extent());
    if history.findings.is_empty() {
        text += "No run had a finding that no rule excuses.\n\n";
    }

    let mut findings = Table::new(["STATE", "FIRST", "LAST", "FINDING"]);
    for finding in history.findings.iter().take(MAX_ENTRIES) {
        findings.add([
            &finding.state.to_string(),
            history.night_name(finding.first.night),
            history.night_name(finding.last.night),
            &format!("{}  {}", finding.fingerprint, finding.headline),
        ]);
        for remark in history.remarks_on(finding) {
            findings.add(["", "", "", &format!("  {remark}")]);
        }
    }
    text += &findings.render(history.findings.len());

    let mut tests = Table::new(["STATE", "SINCE", "TEST"]);
    for test in history.tests.iter().take(MAX_ENTRIES) {
        tests.add([
            &test.state.to_string(),
            history.night_name(test.since),
            &format!("{}: {}", test.title(), test.reason),
        ]);
    }
    text += &tests.render(history.tests.len());

    let mut rules = Table::new(["RULE", "HID"]);
    for rule in history.rules_that_hid_bytes().take(MAX_ENTRIES) {
        rules.add([&text::one_line(&rule.rule, 50), &history.course_of(rule)]);
    }
    text + &rules.render(history.rules_that_hid_bytes().count())
}

/// Rows of aligned cells. The first holds the headings.
struct Table<const COLUMNS: usize>(Vec<[String; COLUMNS]>);

impl<const COLUMNS: usize> Table<COLUMNS> {
    fn new(headings: [&str; COLUMNS]) -> Self {
        Self(vec![headings.map(String::from)])
    }

    fn add(&mut self, cells: [&str; COLUMNS]) {
        self.0
            .push(cells.map(|cell| text::one_line(cell, MAX_CELL_CHARACTERS)));
    }

    /// `entries` is how many the whole table would have.
    fn render(&self, entries: usize) -> String {
        if entries == 0 {
            return String::new();
        }
        let mut widths = [0; COLUMNS];
        for row in &self.0 {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        let mut text = String::new();
        for row in &self.0 {
            let mut line = String::new();
            for (width, cell) in widths.into_iter().zip(row) {
                line += &format!("{cell:width$}  ");
            }
            text += line.trim_end();
            text.push('\n');
        }
        if entries > MAX_ENTRIES {
            text += &format!("… and {} more\n", entries - MAX_ENTRIES);
        }
        text + "\n"
    }
}
