//! Writes what is inside the `testcase` element of one test.

use std::collections::HashMap;
use std::io;

use super::detail::Detail;
use super::passage::{self, Passage};
use super::stacks::{Shown, WrittenStacks};
use super::xml::Xml;
use crate::finding::{Disposition, Finding, Fingerprint, MAX_CASES};
use crate::report::{FindingShare, RuleResult, TestResult, describe, hangs};
use crate::text;
use crate::verdict::Status;

/// Once a failure's stacks are this long, its further findings come without theirs.
const MAX_STACK_BYTES: usize = 64 << 10;
const MAX_LISTED_FINDINGS: usize = 500;
const MAX_MESSAGE_CHARACTERS: usize = 2000;

/// A test, with the findings and rules of the report that it refers to.
pub struct TestCase<'a, 'w> {
    pub test: &'a TestResult,
    pub findings: &'w HashMap<&'a Fingerprint, &'a Finding>,
    pub rules: &'a [RuleResult],
    pub detail: Detail,
    pub stacks: &'w mut WrittenStacks<'a>,
}

/// A finding, with the test's own part in it.
struct Met<'a> {
    finding: &'a Finding,
    share: &'a FindingShare,
}

impl<'a> TestCase<'a, '_> {
    pub fn write_children(&mut self, xml: &mut Xml<'_>) -> io::Result<()> {
        self.write_status(xml)?;
        self.write_broken_attempts(xml)?;
        let room = self.detail.text_bytes;
        if room == 0 {
            return Ok(());
        }
        let output = &self.test.details.output;
        if !output.is_empty() {
            xml.with_text("system-out", &[], &passage::ends_of(output, room))?;
        }
        let remarks = self.remarks();
        if !remarks.is_empty() {
            xml.with_text("system-err", &[], &remarks)?;
        }
        Ok(())
    }

    fn write_status(&mut self, xml: &mut Xml<'_>) -> io::Result<()> {
        let reason = self.detail.message(&self.test.reason);
        let message = ("message", reason.as_str());
        match self.test.status {
            Status::Failed => {
                let failing = self.findings_that_are(Disposition::Unsuppressed);
                let kind = match failing.first() {
                    Some(first) => self.detail.message(&first.finding.kind),
                    None => "finding".into(),
                };
                let content = self.explanation(&failing);
                xml.with_text("failure", &[("type", &kind), message], &content)
            }
            Status::Broken | Status::Unchecked => {
                let attributes = [("type", self.test.status.name()), message];
                xml.with_text("error", &attributes, &self.explanation(&[]))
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
        let attempts = &self.test.details.broken_attempts;
        for attempt in attempts.iter().take(self.detail.list_length()) {
            let reason = self.detail.message(&attempt.reason);
            xml.empty(tag, &[("type", "broken"), ("message", &reason)])?;
        }
        Ok(())
    }

    fn findings_that_are(&self, disposition: Disposition) -> Vec<Met<'a>> {
        let mut met = Vec::new();
        for share in &self.test.unsuppressed {
            if let Some(finding) = self.findings.get(&share.fingerprint)
                && finding.disposition == disposition
            {
                met.push(Met { finding, share });
            }
        }
        met
    }

    fn passage(&self) -> Passage {
        Passage::new(self.detail.text_bytes)
    }

    /// Says why the test did not pass, and what to do next.
    fn explanation(&mut self, failing: &[Met<'a>]) -> String {
        if self.detail.text_bytes == 0 {
            return "see report.json".into();
        }
        [
            self.findings_text(failing),
            self.problems(),
            self.hang_stacks(),
            self.next_steps(),
        ]
        .concat()
    }

    /// A finding whose stack is written here is always listed, and the others while there is room.
    fn findings_text(&mut self, failing: &[Met<'a>]) -> String {
        let mut lines = self.passage();
        let mut stack_bytes = 0;
        for met in failing.iter().take(MAX_LISTED_FINDINGS) {
            let may_write = stack_bytes < MAX_STACK_BYTES;
            match self.stacks.of_finding(met.finding, may_write) {
                Shown::Here(stacks) => {
                    stack_bytes += stacks.len();
                    lines.add_beyond_room(&format!("{}{stacks}\n", met.heading()));
                }
                Shown::Elsewhere(_) if lines.is_cut() => {}
                Shown::Elsewhere(pointer) => lines.add(&format!("{}{pointer}\n", met.heading())),
            }
        }
        if failing.len() > MAX_LISTED_FINDINGS {
            let more = failing.len() - MAX_LISTED_FINDINGS;
            lines.add(&format!("… and {more} more in report.json\n"));
        }
        lines.finish()
    }

    fn problems(&self) -> String {
        let mut lines = self.passage();
        for problem in self.test.verdict.problems() {
            lines.add(&format!("{}: {}\n", problem.status.name(), problem.cause));
            if let Some(cure) = &problem.cure {
                lines.add(&format!("  cure: {cure}\n"));
            }
        }
        lines.finish()
    }

    fn hang_stacks(&mut self) -> String {
        let Some(hang) = &self.test.details.hang else {
            return String::new();
        };
        let mut lines = self.passage();
        lines.add_beyond_room("stacks:\n");
        for stack in &hang.stacks {
            let title = text::one_line(&stack.title(), MAX_MESSAGE_CHARACTERS);
            match self.stacks.of_hang(&stack.frames) {
                Shown::Here(frames) => lines.add_beyond_room(&format!("  {title}\n{frames}")),
                Shown::Elsewhere(pointer) => lines.add(&format!("  {title}\n{pointer}")),
            }
        }
        for remark in hangs::remarks(hang, hang.stacks.len()) {
            lines.add(&format!("  {remark}\n"));
        }
        lines.finish()
    }

    fn next_steps(&self) -> String {
        let details = &self.test.details;
        let mut lines = self.passage();
        if let Some(logs) = &details.logs {
            lines.add(&format!("logs: {logs}\n"));
        }
        lines.add(&format!("reproduce: {}\n", details.reproduce));
        lines.finish()
    }

    /// Lists what harness has to say about the test, apart from why it did not pass.
    fn remarks(&mut self) -> String {
        let mut lines = self.passage();
        self.add_rule_uses(&mut lines);
        let known = self.findings_that_are(Disposition::Known);
        for Met { finding, .. } in known.iter().take(MAX_LISTED_FINDINGS) {
            if !lines.is_cut() {
                let headline = finding.headline();
                lines.add(&format!("known: {headline} [{}]\n", finding.fingerprint));
            }
        }
        if let Some(growth) = describe::growth(self.test) {
            lines.add(&format!("shutdown window: {growth}\n"));
        }
        for notice in &self.test.details.notices {
            lines.add(&format!("notice: {notice}\n"));
        }
        match self.test.status {
            Status::Passed | Status::Skipped => lines.finish() + &self.hang_stacks(),
            Status::Failed | Status::Broken | Status::Unchecked => lines.finish(),
        }
    }

    fn add_rule_uses(&self, lines: &mut Passage) {
        for hit in &self.test.rule_hits {
            if lines.is_cut() {
                return;
            }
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
            lines.add(&format!("{label}: {amount} by {} ({place})\n", rule.rule));
        }
    }
}

impl Met<'_> {
    /// The lines above the finding's stacks.
    fn heading(&self) -> String {
        let Self { finding, share } = self;
        let headline = text::one_line(&finding.headline(), 300);
        let sanitizer = finding.sanitizer.name();
        let mut lines = format!("{headline} [{sanitizer} {}]\n", finding.fingerprint);
        if !share.cases.is_empty() {
            lines += &format!("  case: {}\n", describe::cases(&share.cases, MAX_CASES));
        }
        // A leak's size is that in this test, and not that in the whole run.
        let what_happened = if finding.message.is_empty() {
            describe::leaked(share.bytes, share.objects)
        } else {
            text::one_line(&finding.message, MAX_MESSAGE_CHARACTERS)
        };
        lines + &format!("  {what_happened}\n")
    }
}
