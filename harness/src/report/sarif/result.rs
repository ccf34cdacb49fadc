//! Turns one finding into a SARIF result.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::detail::Detail;
use super::{FEW_TESTS, Level, location, message, rules, stacks};
use crate::finding::{Disposition, Finding};
use crate::report::{Report, describe};
use crate::text;

/// A result that is built only while it is written. As a `Value`, it takes many times the memory
/// of its finding.
pub struct LazyResult<'a> {
    pub report: &'a Report,
    pub subject: Subject<'a>,
    /// The tests that it lists.
    pub tests: Vec<&'a str>,
    /// The position of its rule among those of the file.
    pub rule_index: usize,
    /// Paths below this folder become relative.
    pub here: &'a str,
    pub detail: Detail,
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Finding(&'a Finding),
    /// The new findings that have no result of their own. GitHub would not show a notification.
    LeftOut {
        count: usize,
    },
}

impl Serialize for LazyResult<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut result = match self.subject {
            Subject::Finding(finding) => self.of_finding(finding),
            Subject::LeftOut { count } => self.of_left_out(count),
        };
        result["ruleIndex"] = self.rule_index.into();
        let tests = self.tests.iter().map(|name| self.detail.cut(name));
        result["properties"]["tests"] = tests.collect();
        result.serialize(serializer)
    }
}

impl LazyResult<'_> {
    fn of_finding(&self, finding: &Finding) -> Value {
        let is_new = finding.disposition == Disposition::Unsuppressed;
        let fingerprint_key = format!("harness/v{}", self.report.fingerprint_version);
        let fingerprint = self.detail.cut(&finding.fingerprint.to_string());
        let mut result = json!({
            "ruleId": rules::id_of(finding),
            "level": if is_new { Level::Error } else { Level::Warning },
            "message": self.message(finding),
            "locations": [self.leading_location(finding)],
            "partialFingerprints": {
                // GitHub follows an alert by this key alone. A hash of the line would make one
                // alert of all the leaks that come through one helper.
                "primaryLocationLineHash": format!("{fingerprint}:1"),
                fingerprint_key: fingerprint,
            },
            "occurrenceCount": finding.occurrences.max(1),
            "suppressions": [],
            "properties": { "bytes": finding.bytes, "objects": finding.objects },
        });
        let flows = stacks::code_flows(finding, self.here, self.detail);
        if !flows.is_empty() {
            result["codeFlows"] = flows.into();
        }
        if self.detail.is_whole() {
            result["stacks"] = stacks::whole(finding, self.here, self.detail);
        }
        if self.report.run.baseline.is_some() {
            result["baselineState"] = if is_new { "new" } else { "unchanged" }.into();
        }
        result
    }

    fn message(&self, finding: &Finding) -> Value {
        let mut sentence = finding.headline();
        if !describe::headline_holds_message(finding) {
            sentence += &format!(": {}", describe::what_happened(finding));
        }
        let room = self.detail.message_characters();
        let sentence = text::one_line(&sentence, room);
        let tests = text::one_line(&text::listing(&finding.tests, FEW_TESTS), room);
        let mut words = format!("{sentence}. Tests: {tests}.");
        if !self.detail.is_whole() {
            words += " The whole finding is in report.json.";
        }
        message(&words)
    }

    fn leading_location(&self, finding: &Finding) -> Value {
        let mut leading = match finding.leading_frame() {
            Some(frame) => location::of_frame(frame, self.here, self.detail),
            None => json!({}),
        };
        if leading.get("physicalLocation").is_none() {
            leading["physicalLocation"] = self.stand_in_for_a_file();
        }
        leading
    }

    /// GitHub refuses a result that names no file, so the name of a test stands in for one. The
    /// name of a saved log is its path.
    fn stand_in_for_a_file(&self) -> Value {
        location::whole_file(self.tests.first().unwrap_or(&"unknown"), self.here)
    }

    fn of_left_out(&self, count: usize) -> Value {
        let findings = text::count(count, "more new finding");
        json!({
            "ruleId": rules::LEFT_OUT,
            "level": Level::Error,
            "message": message(&format!("This file has no room for {findings}: see report.json.")),
            "locations": [{ "physicalLocation": location::whole_file("report.json", self.here) }],
            "partialFingerprints": { "primaryLocationLineHash": "findings-left-out:1" },
        })
    }
}
