//! Lays out the headings and fields that the conclusion is made of.

use std::path::Path;

use anstyle::Style;

use super::{DIM, paint};
use crate::report::TestResult;
use crate::text::{self, one_line};

const MAX_HEADING_CHARACTERS: usize = 600;
const MAX_FIELD_CHARACTERS: usize = 4000;

/// The conclusion while it is being written.
pub struct Page<'a> {
    /// The output folder, as the user named it. It is empty if the folder is not kept.
    pub out: &'a str,
    text: String,
}

impl<'a> Page<'a> {
    pub fn new(out: &'a str) -> Self {
        Self {
            out,
            text: String::new(),
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Adds a line as it is, so the caller must have made it printable.
    pub fn line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Adds a line below a heading as it is, so the caller must have made it printable.
    pub fn indented(&mut self, line: &str) {
        self.text.push_str("  ");
        self.line(line);
    }

    pub fn heading(&mut self, style: Style, heading: &str) {
        self.line("");
        self.line(&paint(style, &one_line(heading, MAX_HEADING_CHARACTERS)));
    }

    /// Adds `name: value`, and cuts a value that is very long.
    pub fn field(&mut self, name: &str, value: &str) {
        self.labelled(name, &one_line(value, MAX_FIELD_CHARACTERS));
    }

    /// Says where a test's logs are, and how to run it again.
    pub fn next_steps(&mut self, test: &TestResult) {
        if self.out.is_empty() {
            return;
        }
        if let Some(logs) = &test.details.logs {
            self.field("logs", &Path::new(self.out).join(logs).to_string_lossy());
        }
        // The command gets pasted into a shell, so it is never cut. harness stores it as one
        // printable line, which passes unchanged. Only a foreign report can hold anything else.
        let command = text::printable(&test.details.reproduce).replace('\n', "\\n");
        self.labelled("reproduce", &command);
    }

    fn labelled(&mut self, name: &str, printable_value: &str) {
        let label = paint(DIM, &format!("{:<10}", format!("{name}:")));
        self.indented(&format!("{label} {printable_value}"));
    }
}
