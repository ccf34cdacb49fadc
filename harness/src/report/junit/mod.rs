//! Writes `junit.xml`. It keeps within Jenkins' schema, which is the strictest in use, and within
//! GitLab's limit of size.

mod detail;
mod passage;
mod stacks;
mod test_case;
mod xml;

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use super::capped::Capped;
use super::{Report, TestResult};
use crate::text;
use crate::verdict::Status;
use detail::Detail;
use stacks::WrittenStacks;
use test_case::TestCase;
use xml::Xml;

/// GitLab takes files under 30 MB, and 100 MB in a job. So one job can run under four sanitizers.
const MAX_BYTES: usize = 24_000_000;
const SHORTENED: &str = "This file was shortened to fit GitLab's limit. report.json has the rest.";

/// Writes the whole file, which holds one suite.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write_within(report, MAX_BYTES, out)
}

/// Tries less and less detail. Only the written file shows its size, since escapes make text grow.
pub(super) fn write_within(
    report: &Report,
    max_bytes: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut detail = Detail::WHOLE;
    while let Some(briefer) = detail.briefer(report.tests.len()) {
        let mut draft = Capped::new(Vec::new(), max_bytes);
        if write_with(report, detail, &mut draft).is_ok() {
            return out.write_all(&draft.into_inner());
        }
        detail = briefer;
    }
    write_with(report, detail, out)
}

fn write_with(report: &Report, detail: Detail, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let suite = detail.name(&suite_name(report));
    let mut gaps = gaps(report);
    gaps.truncate(detail.list_length());

    let tests = (summary.tests + gaps.len()).to_string();
    let failures = summary.failed.to_string();
    let errors = (summary.broken + summary.unchecked + gaps.len()).to_string();
    let skipped = summary.skipped.to_string();
    let time = seconds(report.run.seconds);
    let mut attributes = vec![
        ("name", suite.as_str()),
        ("tests", &tests),
        ("failures", &failures),
        ("errors", &errors),
        ("time", &time),
    ];

    let mut xml = Xml::begin(out)?;
    xml.open("testsuites", &attributes)?;
    // The schema allows these attributes only on the inner element.
    attributes.push(("skipped", &skipped));
    attributes.push(("timestamp", &report.run.started));
    attributes.push(("hostname", &report.run.host));
    xml.open("testsuite", &attributes)?;
    write_properties(&mut xml, report, detail)?;
    write_cases(&mut xml, report, &suite, &gaps, detail)?;
    if detail != Detail::WHOLE {
        xml.with_text("system-err", &[], SHORTENED)?;
    }
    xml.close("testsuite")?;
    xml.close("testsuites")?;
    xml.finish()
}

/// The name includes the sanitizers, so that the reports of a job matrix can be shown together.
fn suite_name(report: &Report) -> String {
    let run = &report.run;
    if run.sanitizers.is_empty() {
        return run.name.clone();
    }
    let sanitizers = run.sanitizers.to_string().replace(',', "+");
    format!("{}.{sanitizers}", run.name)
}

/// Lists the reasons why the run is incomplete.
fn gaps(report: &Report) -> Vec<String> {
    let mut gaps = report.run.gaps.clone();
    if let Some(signal) = report.run.interrupted_by {
        gaps.push(format!("the run was stopped by signal {signal}"));
    }
    gaps
}

fn seconds(seconds: f64) -> String {
    format!("{seconds:.3}")
}

fn write_properties(xml: &mut Xml<'_>, report: &Report, detail: Detail) -> io::Result<()> {
    xml.open("properties", &[])?;
    let sanitizers = report.run.sanitizers.to_string();
    xml.empty(
        "property",
        &[("name", "sanitizers"), ("value", &sanitizers)],
    )?;
    for file in report.rule_files.iter().take(detail.list_length()) {
        let name = format!("rules:{}", file.path);
        let value = format!("sha256:{}", file.sha256);
        xml.empty("property", &[("name", &name), ("value", &value)])?;
    }
    xml.close("properties")
}

fn write_cases(
    xml: &mut Xml<'_>,
    report: &Report,
    suite: &str,
    gaps: &[String],
    detail: Detail,
) -> io::Result<()> {
    let mut names = CaseNames::default();
    // Each gap is a case of its own, because a dashboard that reads only this file must not show
    // an incomplete run as green.
    for gap in gaps {
        let name = names.unique("the run is complete".into());
        xml.open("testcase", &[("name", &name), ("classname", suite)])?;
        xml.empty("error", &[("type", "unchecked"), ("message", gap)])?;
        xml.close("testcase")?;
    }

    let mut tests = Vec::from_iter(&report.tests);
    let mut left_out = Vec::new();
    if tests.len() > detail.cases {
        tests.sort_by_key(|test| gravity(test.status));
        left_out = tests.split_off(detail.cases);
    }
    let findings = report.findings_by_fingerprint();
    let mut stacks = WrittenStacks::new(detail.stack_bytes());
    for test in tests {
        let name = names.unique(detail.name(&test.name));
        let time = seconds(test.details.seconds);
        xml.open(
            "testcase",
            &[("name", &name), ("classname", suite), ("time", &time)],
        )?;
        stacks.begin_case(&name);
        let mut case = TestCase {
            test,
            findings: &findings,
            rules: &report.rules,
            detail: match test.status {
                Status::Passed | Status::Skipped => detail.for_a_pass(),
                Status::Failed | Status::Broken | Status::Unchecked => detail,
            },
            stacks: &mut stacks,
        };
        case.write_children(xml)?;
        xml.close("testcase")?;
    }
    for alike in left_out.chunk_by(|one, next| one.status == next.status) {
        write_stand_in(xml, alike, suite, &mut names)?;
    }
    Ok(())
}

/// The tests with the lowest number are the last to lose their cases.
fn gravity(status: Status) -> u8 {
    match status {
        Status::Failed => 0,
        Status::Broken => 1,
        Status::Unchecked => 2,
        Status::Skipped => 3,
        Status::Passed => 4,
    }
}

/// Writes one case for tests of one status that have no room for their own.
fn write_stand_in(
    xml: &mut Xml<'_>,
    tests: &[&TestResult],
    suite: &str,
    names: &mut CaseNames,
) -> io::Result<()> {
    let status = tests[0].status;
    let count = text::count(tests.len(), &format!("more {} test", status.name()));
    let name = names.unique(format!("{count} in report.json"));
    xml.open("testcase", &[("name", &name), ("classname", suite)])?;
    let attributes = [("type", status.name()), ("message", SHORTENED)];
    match status {
        Status::Failed => xml.empty("failure", &attributes)?,
        Status::Broken | Status::Unchecked => xml.empty("error", &attributes)?,
        Status::Skipped => xml.empty("skipped", &attributes)?,
        Status::Passed => {}
    }
    xml.close("testcase")
}

/// The names of the cases so far. GitLab drops the second case of a name, and names that differ
/// may look alike once they are fit for an attribute.
#[derive(Default)]
struct CaseNames {
    taken: HashSet<String>,
    /// The last number that was put behind each name.
    numbers: HashMap<String, usize>,
}

impl CaseNames {
    /// Returns `wanted`, with a number behind it if it is taken.
    fn unique(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(wanted.clone()).or_insert(1);
            *number += 1;
            name = format!("{wanted} ({number})");
        }
        name
    }
}
