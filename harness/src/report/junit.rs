//! `junit.xml`, within Jenkins' schema, the strictest in use.

use std::collections::{HashMap, HashSet};
use std::fmt::Write as _;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Report, TestResult, describe};
use crate::finding::{Disposition, Finding, Fingerprint};
use crate::text::{self, printable};
use crate::verdict::Status;

/// Past this, a failure lists its findings by their first line only.
const MAX_FAILURE_BYTES: usize = 64 << 10;
const MAX_LISTED_FINDINGS: usize = 500;

type Xml<'a> = Writer<&'a mut dyn Write>;
type Index<'a> = HashMap<&'a Fingerprint, &'a Finding>;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let summary = &report.summary;
    let name = suite_name(report);
    let interruption = report
        .run
        .interrupted_by
        .map(|signal| format!("the run was stopped by signal {signal}"));
    let gaps: Vec<&String> = report.run.gaps.iter().chain(&interruption).collect();
    let totals = [
        ("name", name.clone()),
        ("tests", (summary.tests + gaps.len()).to_string()),
        ("failures", summary.failed.to_string()),
        (
            "errors",
            (summary.broken + summary.unchecked + gaps.len()).to_string(),
        ),
        ("time", format!("{:.3}", report.run.seconds)),
    ];
    let more = [
        ("skipped", summary.skipped.to_string()),
        ("timestamp", report.run.started.clone()),
        ("hostname", report.run.host.clone()),
    ];
    parent(&mut xml, "testsuites", &totals, |xml| {
        parent(xml, "testsuite", &[&totals[..], &more].concat(), |xml| {
            parent(xml, "properties", &[], |xml| properties(xml, report))?;
            let (findings, mut taken) = (report.findings_by_fingerprint(), HashSet::new());
            // A dashboard that reads only this file must not show an incomplete run as green.
            gaps.iter().try_for_each(|gap| {
                let names = [
                    ("name", unique_name("the run is complete", &mut taken)),
                    ("classname", name.clone()),
                ];
                parent(xml, "testcase", &names, |xml| {
                    leaf(xml, "error", &[("type", "unchecked"), ("message", gap)], "")
                })
            })?;
            report.tests.iter().try_for_each(|test| {
                let names = [
                    ("name", unique_name(&test.name, &mut taken)),
                    ("classname", name.clone()),
                    ("time", format!("{:.3}", test.details.seconds)),
                ];
                parent(xml, "testcase", &names, |xml| {
                    test_case(xml, report, test, &findings)
                })
            })
        })
    })?;
    xml.into_inner().write_all(b"\n")
}

/// With the sanitizer in it, the reports of a job matrix can be shown together.
fn suite_name(report: &Report) -> String {
    let sanitizers = report.run.sanitizers.to_string().replace(',', "+");
    if sanitizers.is_empty() {
        report.run.name.clone()
    } else {
        format!("{}.{sanitizers}", report.run.name)
    }
}

/// Names that differ may look alike once they are fit for an attribute.
fn unique_name(name: &str, taken: &mut HashSet<String>) -> String {
    let name = attribute(name);
    let numbered = (2..).map(|number| format!("{name} ({number})"));
    std::iter::once(name.clone())
        .chain(numbered)
        .find(|candidate| taken.insert(candidate.clone()))
        .unwrap_or_default()
}

fn attribute(value: &str) -> String {
    text::one_line(value, 2000)
}

fn parent(
    xml: &mut Xml<'_>,
    tag: &str,
    attributes: &[(&str, String)],
    children: impl FnOnce(&mut Xml<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let element = attributes
        .iter()
        .fold(xml.create_element(tag), |element, (name, value)| {
            element.with_attribute((*name, &*attribute(value)))
        });
    element.write_inner_content(children).map(drop)
}

fn leaf(
    xml: &mut Xml<'_>,
    tag: &str,
    attributes: &[(&str, &str)],
    content: &str,
) -> io::Result<()> {
    let element = attributes
        .iter()
        .fold(xml.create_element(tag), |element, (name, value)| {
            element.with_attribute((*name, &*attribute(value)))
        });
    if content.is_empty() {
        element.write_empty()
    } else {
        element.write_text_content(BytesText::new(&printable(content)))
    }
    .map(drop)
}

fn properties(xml: &mut Xml<'_>, report: &Report) -> io::Result<()> {
    let mut property =
        |name: &str, value: &str| leaf(xml, "property", &[("name", name), ("value", value)], "");
    property("sanitizers", &report.run.sanitizers.to_string())?;
    report.rule_files.iter().try_for_each(|file| {
        property(
            &format!("rules:{}", file.path),
            &format!("sha256:{}", file.sha256),
        )
    })
}

fn test_case(
    xml: &mut Xml<'_>,
    report: &Report,
    test: &TestResult,
    findings: &Index<'_>,
) -> io::Result<()> {
    let message = ("message", test.reason.as_str());
    match test.status {
        Status::Failed => {
            let (kind, body) = failure(test, findings);
            leaf(
                xml,
                "failure",
                &[("type", kind), message],
                &(body + &problems(test)),
            )?;
        }
        Status::Broken | Status::Unchecked => leaf(
            xml,
            "error",
            &[("type", test.status.name()), message],
            &problems(test),
        )?,
        Status::Skipped => leaf(xml, "skipped", &[message], "")?,
        Status::Passed => {}
    }
    let tag = if test.is_flaky() {
        "flakyError"
    } else {
        "rerunError"
    };
    test.details
        .broken_attempts
        .iter()
        .try_for_each(|attempt| {
            leaf(
                xml,
                tag,
                &[("type", "broken"), ("message", &attempt.reason)],
                "",
            )
        })?;
    let streams = [
        ("system-out", test.details.output.clone()),
        ("system-err", remarks(report, test, findings)),
    ];
    streams
        .iter()
        .filter(|(_, content)| !content.is_empty())
        .try_for_each(|(tag, content)| leaf(xml, tag, &[], content))
}

/// The first finding's kind, and all the findings as text.
fn failure<'a>(test: &TestResult, findings: &Index<'a>) -> (&'a str, String) {
    let shares = test
        .details
        .unsuppressed
        .iter()
        .filter_map(|share| Some((share, *findings.get(&share.fingerprint)?)));
    let shares: Vec<_> = shares
        .filter(|(_, finding)| finding.disposition == Disposition::Unsuppressed)
        .collect();
    let mut body = String::new();
    for (share, finding) in shares.iter().take(MAX_LISTED_FINDINGS) {
        let _ = writeln!(
            body,
            "{} [{} {}]",
            text::one_line(&finding.headline(), 300),
            finding.sanitizer.name(),
            finding.fingerprint
        );
        if body.len() < MAX_FAILURE_BYTES {
            let what = if finding.message.is_empty() {
                describe::leaked(share.bytes, share.objects)
            } else {
                finding.message.clone()
            };
            let stacks = describe::body(finding);
            let _ = writeln!(
                body,
                "  {what}\n{}",
                &stacks[..stacks.floor_char_boundary(MAX_FAILURE_BYTES)]
            );
        }
    }
    if let more @ 1.. = shares.len().saturating_sub(MAX_LISTED_FINDINGS) {
        let _ = writeln!(body, "… and {more} more in report.json");
    }
    (
        shares
            .first()
            .map_or("finding", |(_, finding)| &finding.kind),
        body,
    )
}

fn problems(test: &TestResult) -> String {
    let mut body = String::new();
    for problem in &test.details.problems {
        let _ = writeln!(body, "{}: {}", problem.status.name(), problem.cause);
        let _ = problem
            .cure
            .iter()
            .try_for_each(|cure| writeln!(body, "  cure: {cure}"));
    }
    let _ = test
        .details
        .logs
        .iter()
        .try_for_each(|logs| writeln!(body, "logs: {logs}"));
    body + &format!("reproduce: {}\n", test.details.reproduce)
}

/// What harness has to say about a test that is no failure.
fn remarks(report: &Report, test: &TestResult, findings: &Index<'_>) -> String {
    let mut remarks = String::new();
    for (hit, rule) in test
        .details
        .rule_hits
        .iter()
        .filter_map(|hit| Some((hit, report.rules.get(hit.rule.0)?)))
    {
        let group = if rule.window {
            "shutdown window"
        } else {
            "suppressed"
        };
        let _ = writeln!(
            remarks,
            "{group}: {} by {} ({}:{})",
            describe::rule_use(&rule.rule, hit.hits, hit.bytes),
            rule.rule,
            rule.file,
            rule.line
        );
    }
    let known = test
        .findings
        .iter()
        .filter_map(|fingerprint| findings.get(fingerprint))
        .filter(|finding| finding.disposition == Disposition::Known);
    let _ = known.take(MAX_LISTED_FINDINGS).try_for_each(|finding| {
        writeln!(
            remarks,
            "known: {} [{}]",
            finding.headline(),
            finding.fingerprint
        )
    });
    let _ = describe::growth(test)
        .iter()
        .try_for_each(|growth| writeln!(remarks, "shutdown window: {growth}"));
    let _ = test
        .details
        .notices
        .iter()
        .try_for_each(|notice| writeln!(remarks, "notice: {notice}"));
    remarks
}
