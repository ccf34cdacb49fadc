//! Writes what is inside the `testcase` element of one test.

use std::collections::HashMap;
use std::io;

use super::xml::Xml;
use crate::finding::{Disposition, Finding, Fingerprint, MAX_CASES};
use crate::report::{FindingShare, RuleResult, TestResult, describe, hangs};
use crate::text;
use crate::verdict::Status;

/// Once a failure's text is this long, it lists its further findings by their first line only.
const MAX_FAILURE_BYTES: usize = 64 << 10;
const MAX_LISTED_FINDINGS: usize = 500;

/// A test, with the findings and rules of the report that it refers to.
pub struct TestCase<'a> {
    pub test: &'a TestResult,
    pub findings: &'a HashMap<&'a Fingerprint, &'a Finding>,
    pub rules: &'a [RuleResult],
}

/// A finding that fails the test, with the test's own part in it.
struct Failing<'a> {
    finding: &'a Finding,
    share: &'a FindingShare,
}

impl<'a> TestCase<'a> {
    pub fn write_children(&self, xml: &mut Xml<'_>) -> io::Result<()> {
        self.write_status(xml)?;
        self.write_broken_attempts(xml)?;
        let output = &self.test.details.output;
        if !output.is_empty() {
            xml.with_text("system-out", &[], output)?;
        }
        let remarks = self.remarks();
        if !remarks.is_empty() {
            xml.with_text("system-err", &[], &remarks)?;
        }
        Ok(())
    }

    fn write_status(&self, xml: &mut Xml<'_>) -> io::Result<()> {
        let message = ("message", self.test.reason.as_str());
        match self.test.status {
            Status::Failed => {
                let failing = self.failing_findings();
                let kind = match failing.first() {
                    Some(first) => &first.finding.kind,
                    None => "finding",
                };
                let content = findings_text(&failing) + &self.problems_and_next_steps();
                xml.with_text("failure", &[("type", kind), message], &content)
            }
            Status::Broken | Status::Unchecked => {
                let attributes = [("type", self.test.status.name()), message];
                xml.with_text("error", &attributes, &self.problems_and_next_steps())
            }
            Status::Skipped => xml.empty("skipped", &[message]),
            Status::Passed => Ok(()),
        }
    }

    fn write_broken_attempts(&self, xml: &mut Xml<'_>) -> io::Result<()> {
        let tag = if self.test.is_flaky() {
            "flakyError"
        } else {
            "rerunError"
        };
        for attempt in &self.test.details.broken_attempts {
            xml.empty(tag, &[("type", "broken"), ("message", &attempt.reason)])?;
        }
        Ok(())
    }

    fn failing_findings(&self) -> Vec<Failing<'a>> {
        let mut failing = Vec::new();
        for share in &self.test.unsuppressed {
            if let Some(finding) = self.findings.get(&share.fingerprint)
                && finding.disposition == Disposition::Unsuppressed
            {
                failing.push(Failing { finding, share });
            }
        }
        failing
    }

    fn problems_and_next_steps(&self) -> String {
        let details = &self.test.details;
        let mut lines = String::new();
        for problem in self.test.verdict.problems() {
            lines += &format!("{}: {}\n", problem.status.name(), problem.cause);
            if let Some(cure) = &problem.cure {
                lines += &format!("  cure: {cure}\n");
            }
        }
        if let Some(hang) = &details.hang {
            lines += &format!("stacks:\n{}", hangs::as_text(hang));
        }
        if let Some(logs) = &details.logs {
            lines += &format!("logs: {logs}\n");
        }
        lines + &format!("reproduce: {}\n", details.reproduce)
    }

    /// Lists what harness has to say about the test, apart from why it did not pass.
    fn remarks(&self) -> String {
        let mut lines = self.rule_uses() + &self.known_findings();
        if let Some(growth) = describe::growth(self.test) {
            lines += &format!("shutdown window: {growth}\n");
        }
        for notice in &self.test.details.notices {
            lines += &format!("notice: {notice}\n");
        }
        if let Some(hang) = &self.test.details.hang
            && matches!(self.test.status, Status::Passed | Status::Skipped)
        {
            lines += &format!("stacks:\n{}", hangs::as_text(hang));
        }
        lines
    }

    fn rule_uses(&self) -> String {
        let mut lines = String::new();
        for hit in &self.test.rule_hits {
            let Some(rule) = self.rules.get(hit.rule.0) else {
                continue;
            };
            let label = if rule.window {
                "shutdown window"
            } else {
                "suppressed"
            };
            let amount = describe::rule_use(&rule.rule, hit.hits, hit.bytes);
            let place = format!("{}:{}", rule.file, rule.line);
            lines += &format!("{label}: {amount} by {} ({place})\n", rule.rule);
        }
        lines
    }

    fn known_findings(&self) -> String {
        let known = self
            .test
            .unsuppressed
            .iter()
            .filter_map(|share| self.findings.get(&share.fingerprint))
            .filter(|finding| finding.disposition == Disposition::Known);
        let mut lines = String::new();
        for finding in known.take(MAX_LISTED_FINDINGS) {
            lines += &format!("known: {} [{}]\n", finding.headline(), finding.fingerprint);
        }
        lines
    }
}

fn findings_text(failing: &[Failing<'_>]) -> String {
    let mut lines = String::new();
    for Failing { finding, share } in failing.iter().take(MAX_LISTED_FINDINGS) {
        let headline = text::one_line(&finding.headline(), 300);
        let sanitizer = finding.sanitizer.name();
        lines += &format!("{headline} [{sanitizer} {}]\n", finding.fingerprint);
        if lines.len() >= MAX_FAILURE_BYTES {
            continue;
        }
        if !share.cases.is_empty() {
            lines += &format!("  case: {}\n", describe::cases(&share.cases, MAX_CASES));
        }
        // A leak's size is that in this test, and not that in the whole run.
        let what_happened = if finding.message.is_empty() {
            describe::leaked(share.bytes, share.objects)
        } else {
            finding.message.clone()
        };
        let stacks = describe::details_and_stacks(finding, MAX_FAILURE_BYTES);
        lines += &format!("  {what_happened}\n{stacks}\n");
    }
    if failing.len() > MAX_LISTED_FINDINGS {
        let more = failing.len() - MAX_LISTED_FINDINGS;
        lines += &format!("… and {more} more in report.json\n");
    }
    lines
}
