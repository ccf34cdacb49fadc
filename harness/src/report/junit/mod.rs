//! Writes `junit.xml`. It keeps within Jenkins' schema, which is the strictest in use.

mod test_case;
mod xml;

use std::collections::HashSet;
use std::io::{self, Write};

use super::Report;
use test_case::TestCase;
use xml::{Xml, fit_for_attribute};

/// Writes the whole file, which holds one suite.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let summary = &report.summary;
    let suite = suite_name(report);
    let gaps = gaps(report);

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
    write_properties(&mut xml, report)?;
    write_cases(&mut xml, report, &suite, &gaps)?;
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

fn write_properties(xml: &mut Xml<'_>, report: &Report) -> io::Result<()> {
    xml.open("properties", &[])?;
    let sanitizers = report.run.sanitizers.to_string();
    xml.empty(
        "property",
        &[("name", "sanitizers"), ("value", &sanitizers)],
    )?;
    for file in &report.rule_files {
        let name = format!("rules:{}", file.path);
        let value = format!("sha256:{}", file.sha256);
        xml.empty("property", &[("name", &name), ("value", &value)])?;
    }
    xml.close("properties")
}

fn write_cases(xml: &mut Xml<'_>, report: &Report, suite: &str, gaps: &[String]) -> io::Result<()> {
    let mut names = CaseNames::default();
    // Each gap is a case of its own, because a dashboard that reads only this file must not show
    // an incomplete run as green.
    for gap in gaps {
        let name = names.unique("the run is complete");
        xml.open("testcase", &[("name", &name), ("classname", suite)])?;
        xml.empty("error", &[("type", "unchecked"), ("message", gap)])?;
        xml.close("testcase")?;
    }
    let findings = report.findings_by_fingerprint();
    for test in &report.tests {
        let name = names.unique(&test.name);
        let time = seconds(test.details.seconds);
        xml.open(
            "testcase",
            &[("name", &name), ("classname", suite), ("time", &time)],
        )?;
        let case = TestCase {
            test,
            findings: &findings,
            rules: &report.rules,
        };
        case.write_children(xml)?;
        xml.close("testcase")?;
    }
    Ok(())
}

/// The names of the cases so far. Names that differ may look alike once they are fit for an
/// attribute.
#[derive(Default)]
struct CaseNames {
    taken: HashSet<String>,
}

impl CaseNames {
    /// Returns `wanted`, with a number behind it if it is taken.
    fn unique(&mut self, wanted: &str) -> String {
        let plain = fit_for_attribute(wanted);
        let mut name = plain.clone();
        let mut number = 1;
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{plain} ({number})");
        }
        name
    }
}
