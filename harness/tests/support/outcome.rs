//! What one call of harness printed, returned and wrote.

use std::fmt;
use std::path::PathBuf;
use std::process::Output;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

/// The result of a call. Its assertions return it, so that they can be chained.
pub struct Outcome {
    /// The exit code, or -1 if a signal killed harness.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// The output folder.
    pub out: PathBuf,
    /// The content of `report.json`, or null if there is none.
    pub report: Value,
    _sandbox: Option<Arc<TempDir>>,
}

impl Outcome {
    pub fn new(output: &Output, out: PathBuf) -> Self {
        let report = match std::fs::read(out.join("report.json")) {
            Ok(json) => serde_json::from_slice(&json).unwrap(),
            Err(_) => Value::Null,
        };
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            out,
            report,
            _sandbox: None,
        }
    }

    /// Keeps the sandbox's folder for as long as this outcome, so that its files can be read.
    pub(super) fn keeping(mut self, sandbox: &Arc<TempDir>) -> Self {
        self._sandbox = Some(Arc::clone(sandbox));
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// Asserts that `text` occurs in standard output or in standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{self}"
        );
        self
    }

    /// Asserts the status of each test, in the order of the report.
    #[track_caller]
    pub fn has_statuses(self, expected: &[&str]) -> Self {
        assert_eq!(self.column("tests", "status"), expected, "{self}");
        self
    }

    /// For a suite whose tests are named after the reason that they should get: asserts that each
    /// reason holds its test's name, from the test at index `first` on.
    #[track_caller]
    pub fn has_names_in_reasons(self, first: usize) -> Self {
        for test in &self.list("tests")[first..] {
            assert!(
                text(&test["reason"]).contains(text(&test["name"])),
                "{test}"
            );
        }
        self
    }

    /// Standard output, parsed as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("{error}:\n{self}"),
        }
    }

    /// A list of the report, such as `tests` or `findings`.
    #[track_caller]
    pub fn list(&self, name: &str) -> &[Value] {
        let Some(list) = self.report[name].as_array() else {
            panic!("no {name} in the report:\n{self}");
        };
        list
    }

    /// One text field of each item in a list of the report.
    #[track_caller]
    pub fn column(&self, list: &str, field: &str) -> Vec<&str> {
        let rows = self.list(list).iter();
        rows.map(|row| text(&row[field])).collect()
    }

    /// One numeric field of each item in a list of the report.
    #[track_caller]
    pub fn numbers(&self, list: &str, field: &str) -> Vec<u64> {
        let rows = self.list(list).iter();
        rows.map(|row| row[field].as_u64().unwrap()).collect()
    }

    /// The report's entry for the test `name`.
    #[track_caller]
    /// The kinds of the findings that no rule excuses.
    pub fn failing_kinds(&self) -> Vec<&str> {
        let findings = self.list("findings").iter();
        let failing = findings.filter(|finding| finding["disposition"] == "unsuppressed");
        failing.map(|finding| text(&finding["kind"])).collect()
    }

    pub fn test(&self, name: &str) -> &Value {
        self.find("tests", "name", name)
    }

    /// The report's entry for a rule, such as `leak:malloc`.
    #[track_caller]
    pub fn rule(&self, text: &str) -> &Value {
        self.find("rules", "rule", text)
    }

    #[track_caller]
    fn find(&self, list: &str, field: &str, value: &str) -> &Value {
        let Some(row) = self.list(list).iter().find(|row| row[field] == value) else {
            panic!("no `{value}` among the {list}:\n{self}");
        };
        row
    }

    /// What the first test printed.
    pub fn output(&self) -> String {
        let logs = text(&self.report["tests"][0]["logs"]);
        self.file(&format!("{logs}/output.log"))
    }

    /// The text of a file in the output folder.
    pub fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.out.join(name)).unwrap()).into_owned()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {}\n{}{}", self.code, self.stdout, self.stderr)
    }
}

/// A JSON value that has to be a string.
#[track_caller]
pub fn text(value: &Value) -> &str {
    let Some(text) = value.as_str() else {
        panic!("{value} is not a string");
    };
    text
}

/// A JSON value that has to be a list.
#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    let Some(items) = value.as_array() else {
        panic!("{value} is not a list");
    };
    items
}
