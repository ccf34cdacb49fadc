//! What one call of harness printed, returned and wrote.

use std::fmt;
use std::path::PathBuf;
use std::process::Output;

use serde_json::Value;

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub out: PathBuf,
    /// Null if there is none.
    pub report: Value,
}

impl Outcome {
    pub fn new(output: &Output, out: PathBuf) -> Self {
        let report = std::fs::read(out.join("report.json"))
            .map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            out,
            report,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// The text occurs in what it printed.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn has_statuses(self, expected: &[&str]) -> Self {
        assert_eq!(self.column("tests", "status"), expected, "{self}");
        self
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.report[name]
            .as_array()
            .unwrap_or_else(|| panic!("no {name} in the report:\n{self}"))
    }

    /// One text field of each item in a list of the report.
    pub fn column(&self, list: &str, field: &str) -> Vec<&str> {
        self.list(list)
            .iter()
            .map(|item| item[field].as_str().unwrap())
            .collect()
    }

    pub fn test(&self, name: &str) -> &Value {
        self.list("tests")
            .iter()
            .find(|test| test["name"] == name)
            .unwrap()
    }

    pub fn rule(&self, text: &str) -> &Value {
        self.list("rules")
            .iter()
            .find(|rule| rule["rule"] == text)
            .unwrap()
    }

    /// What the first test printed.
    pub fn output(&self) -> String {
        self.file(&format!(
            "{}/output.log",
            self.report["tests"][0]["logs"].as_str().unwrap()
        ))
    }

    pub fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.out.join(name)).unwrap()).into_owned()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {}\n{}{}", self.code, self.stdout, self.stderr)
    }
}
