//! Turns one finding into a SARIF result.

use indexmap::IndexSet;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Level, location, message, rule_id};
use crate::finding::{Disposition, Finding, Stack};
use crate::report::{Report, describe};
use crate::text;

const MAX_TEST_NAMES: usize = 10;

/// A result that is built only while it is written. As a `Value`, it takes many times the memory
/// of its finding.
pub struct LazyResult<'a> {
    pub report: &'a Report,
    pub finding: &'a Finding,
    /// The position of the finding's kind among the file's rules.
    pub rule_index: usize,
    /// Paths below this folder become relative.
    pub here: &'a str,
}

impl Serialize for LazyResult<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.build().serialize(serializer)
    }
}

impl LazyResult<'_> {
    fn build(&self) -> Value {
        let finding = self.finding;
        let tests = text::listing(&finding.tests, MAX_TEST_NAMES);
        let fingerprint_key = format!("harness/v{}", self.report.fingerprint_version);
        let mut result = json!({
            "ruleId": rule_id(finding),
            "ruleIndex": self.rule_index,
            "level": level(finding.disposition),
            "message": message(&format!("{}. Tests: {tests}.", sentence(finding))),
            "locations": [self.leading_location()],
            "partialFingerprints": { fingerprint_key: finding.fingerprint },
            "occurrenceCount": finding.occurrences.max(1),
            "suppressions": self.suppressions(),
            "properties": {
                "bytes": finding.bytes,
                "objects": finding.objects,
                "tests": finding.tests,
            },
        });
        result["stacks"] = self.distinct_stacks();
        if self.report.run.baseline.is_some() {
            result["baselineState"] = baseline_state(finding.disposition).into();
        }
        result
    }

    /// GitHub refuses a result that names no file, so the name of a test stands in for one. The
    /// name of a saved log is its path.
    fn leading_location(&self) -> Value {
        let mut leading = match self.finding.leading_frame() {
            Some(frame) => location::of_frame(frame, self.here),
            None => json!({}),
        };
        if leading.get("physicalLocation").is_none() {
            let test = self.finding.tests.first().map_or("unknown", String::as_str);
            leading["physicalLocation"] = location::whole_file(test, self.here);
        }
        leading
    }

    fn suppressions(&self) -> Vec<Value> {
        if self.finding.disposition != Disposition::Suppressed {
            return Vec::new();
        }
        let mut suppression = json!({ "kind": "external" });
        if let Some(excuse) = &self.finding.suppressed_by {
            let rule_line = location::in_file(&excuse.file, excuse.line as u64, 0, self.here);
            suppression["justification"] = excuse.rule.as_str().into();
            suppression["location"] = json!({ "physicalLocation": rule_line });
        }
        vec![suppression]
    }

    /// The schema wants no two stacks alike.
    fn distinct_stacks(&self) -> Value {
        let mut stacks = IndexSet::new();
        for stack in &self.finding.stacks {
            stacks.insert(self.stack(stack));
        }
        stacks.into_iter().collect()
    }

    fn stack(&self, stack: &Stack) -> Value {
        let mut frames = Vec::new();
        for frame in &stack.frames {
            let mut entry = json!({ "location": location::of_frame(frame, self.here) });
            if !frame.module.is_empty() {
                entry["module"] = frame.module.as_str().into();
            }
            frames.push(entry);
        }
        let mut entry = json!({ "frames": frames });
        let title = describe::stack_title(self.finding, stack);
        if !title.is_empty() {
            entry["message"] = message(title);
        }
        entry
    }
}

fn level(disposition: Disposition) -> Level {
    match disposition {
        Disposition::Unsuppressed => Level::Error,
        Disposition::Known => Level::Warning,
        Disposition::Suppressed => Level::Note,
    }
}

fn baseline_state(disposition: Disposition) -> &'static str {
    match disposition {
        Disposition::Unsuppressed => "new",
        Disposition::Known | Disposition::Suppressed => "unchanged",
    }
}

fn sentence(finding: &Finding) -> String {
    let headline = finding.headline();
    if describe::headline_holds_message(finding) {
        return headline;
    }
    format!("{headline}: {}", describe::what_happened(finding))
}
