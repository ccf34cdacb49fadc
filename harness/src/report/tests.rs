//! Whatever text a report holds, each format stays well-formed and shows it as text.

use std::io::{self, Write};
use std::sync::LazyLock;

use proptest::prelude::*;
use regex::Regex;
use serde_json::{Value, json};

use super::{Report, Summary, github, html, junit, sarif};
use crate::finding::{Disposition, Finding};

#[rustfmt::skip]
const TRAPS: &[&str] = &[
    "<img src=x onerror=f()>", "</script>", "\" onclick=\"f()", "'", "<!--", "]]>", "&", "&#0;", "javascript:f()",
    "https://", "{{ 7 }}", "{0}", "[a](b)", "|", "`", "\\", "\0", "\x1b[2J", "\r", "\n", "\t", "\u{85}", "\u{ffff}",
    "\n::error::x", "::", ",", "%0A", "%", "/", "../", "/repo/", "a b#?.c", "leak:", "é",
];

fn hostile() -> impl Strategy<Value = String> {
    let piece =
        prop_oneof![3 => prop::sample::select(TRAPS).prop_map(String::from), 1 => any::<String>()];
    prop::collection::vec(piece, 0..5).prop_map(|pieces| pieces.concat())
}

fn reports() -> impl Strategy<Value = Report> {
    let number = prop::sample::select(vec![0, 1, 77, u64::MAX]);
    (prop::collection::vec(hostile(), 1..12), number)
        .prop_map(|(texts, number)| report(&texts, number))
}

/// Every status and disposition, with `texts` dealt out over all the text fields.
fn report(texts: &[String], number: u64) -> Report {
    let mut texts = texts.iter().cycle();
    let mut t = || texts.next().unwrap().as_str();
    let findings = ["suppressed", "known", "unsuppressed"].map(|disposition| {
        let frame =
            json!({ "function": t(), "file": t(), "line": number as u32, "column": 0, "module": t(), "offset": number });
        let stack = json!({ "title": t(), "frames": [frame, frame] });
        let excuse = json!({ "rule": t(), "file": t(), "line": number, "window": true });
        json!({
            "fingerprint": disposition, "sanitizer": "lsan", "kind": t(), "disposition": disposition,
            "occurrences": number, "bytes": number, "objects": number, "message": t(), "details": [t()],
            "stacks": [stack, stack], "locations": [t()], "tests": [t()],
            "suppressed_by": (disposition == "suppressed").then_some(excuse),
        })
    });
    let tests = ["failed", "broken", "unchecked", "skipped", "passed"].map(|status| {
        json!({
            "name": t(), "status": status, "checked": true, "reason": t(), "findings": ["unsuppressed"],
            "unsuppressed": [{ "fingerprint": "unsuppressed", "occurrences": 1, "bytes": number, "objects": number }],
            "problems": [{ "status": status, "cause": t(), "cure": t() }], "notices": [t()], "labels": [t()],
            "reproduce": t(), "logs": t(), "output": t(), "rule_hits": [{ "rule": 0, "hits": number, "bytes": number }],
            "window": { "objects": number, "bytes": number, "bytes_per_cycle": number },
        })
    });
    let rules = [(Some(number), None), (None, None), (None, Some("expired"))].map(|(hits, inactive)| {
        json!({
            "rule": t(), "file": t(), "line": 1, "window": true, "hits": hits, "bytes": hits, "sanitizer": "lsan",
            "reason": t(), "max_bytes": number, "until": t(), "issue": t(), "inactive": inactive,
        })
    });
    let mut report: Report = serde_json::from_value(json!({
        "schema_version": 1, "fingerprint_version": 1, "summary": {},
        "run": { "name": t(), "baseline": t(), "host": t(), "started": t(), "harness_version": t(), "notices": [t()] },
        "tests": tests, "findings": findings, "fixed": [findings[2]], "rules": rules,
        "rule_files": [{ "path": t(), "sha256": t() }],
    }))
    .unwrap();
    report.summary = Summary::of(&report.tests);
    report
}

fn written(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn page(report: &Report) -> String {
    written(|out| html::write(report, &html::Snippets::default(), "/repo", out))
}

fn sarif_run(report: &Report) -> Value {
    serde_json::from_str::<Value>(&written(|out| sarif::write(report, "/repo", out))).unwrap()["runs"][0].take()
}

fn values_of<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    let children: Vec<&Value> = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    value
        .get(key)
        .into_iter()
        .chain(children.into_iter().flat_map(|child| values_of(child, key)))
        .collect()
}

/// All that the templates use between `<nav>` and the script.
static OUR_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let names = "a|article|b|code|dd|details|div|dl|dt|h[1-4]|header|input|li|main|nav|ol|output|p|pre|rect|section|\
                 small|span|summary|svg|table|tbody|td|th|thead|tr|ul";
    let keys = "class|id|for|type|placeholder|aria-[a-z]+|data-fingerprint|start|width|height|rel";
    let link = r##"href="(#|https?:)[^"<>]*""##;
    Regex::new(&format!(
        r#"</?({names})( (open|hidden|({keys})="[^"<>]*"|{link}))*>"#
    ))
    .unwrap()
});
static URI: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^(file://)?([A-Za-z0-9/._~-]|%[0-9A-F]{2})*$").unwrap());
static ANNOTATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^::(error|warning) (file=[^:,]*,(line=[1-9]\d*,)?)?title=[^:,]*::([^%\r]|%25|%0A)*$",
    )
    .unwrap()
});

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn junit_is_well_formed_with_one_case_per_test(report in reports()) {
        let xml = written(|out| junit::write(&report, out));
        let document = roxmltree::Document::parse(&xml)?;
        let count = |tag: &str| document.descendants().filter(|node| node.has_tag_name(tag)).count();
        prop_assert_eq!(["testcase", "failure", "error", "skipped"].map(count), [5, 1, 2, 1]);
    }

    #[test]
    fn html_holds_no_markup_but_ours(report in reports()) {
        let page = page(&report);
        prop_assert!(!page.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        let title = page.split_once("<title>").unwrap().1.split_once("</title>\n<style>").unwrap().0;
        let body = page.split_once("<body>").unwrap().1.rsplit_once("<script>").unwrap().0;
        let text = format!("{title}{}", OUR_TAG.replace_all(body, ""));
        prop_assert!(!text.contains(['<', '>', '"']), "{text}");
        prop_assert_eq!(body.matches("<details").count(), 4);
    }

    #[test]
    fn sarif_has_valid_uris_regions_and_stacks(report in reports()) {
        let run = sarif_run(&report);
        for uri in values_of(&run, "uri") {
            prop_assert!(URI.is_match(uri.as_str().unwrap()), "{uri}");
        }
        prop_assert!(values_of(&run, "startLine").iter().all(|line| line.as_u64() > Some(0)));
        prop_assert_eq!(values_of(&run, "baselineState"), ["new", "unchanged", "unchanged"]);
        for (result, suppressions) in run["results"].as_array().unwrap().iter().zip([0, 0, 1]) {
            let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
            prop_assert_eq!(&rule["id"], &result["ruleId"]);
            prop_assert_eq!(result["stacks"].as_array().unwrap().len(), 1);
            prop_assert_eq!(result["suppressions"].as_array().unwrap().len(), suppressions);
            prop_assert!(result["locations"][0]["physicalLocation"].is_object());
        }
    }

    #[test]
    fn each_annotation_is_one_command(report in reports()) {
        let annotations = github::annotations(&report, "/repo/build", "/repo");
        prop_assert!(annotations.lines().all(|line| ANNOTATION.is_match(line)), "{annotations}");
        prop_assert_eq!(annotations.lines().filter(|line| line.starts_with("::error")).count(), 1);
    }

    #[test]
    fn the_step_summary_fits_and_holds_no_markup(report in reports(), room in 0..6000usize) {
        let summary = github::summary(&report, room);
        prop_assert!(summary.len() <= room);
        let unescaped = summary.replace(r"\\", "");
        let is_escaped = |(at, _)| unescaped[..at].ends_with('\\');
        prop_assert!(unescaped.match_indices(['<', '[', '`', '&']).all(is_escaped), "{summary}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

    #[test]
    fn junit_and_sarif_give_text_back_as_it_was(text in "[a-z][<>&\"'\\\\é\\]{} a-z]{0,12}[a-z]") {
        let report = report(std::slice::from_ref(&text), 1);
        let xml = written(|out| junit::write(&report, out));
        let document = roxmltree::Document::parse(&xml)?;
        let case = document.descendants().find(|node| node.has_tag_name("testcase")).unwrap();
        prop_assert_eq!(case.attribute("name"), Some(&*text));
        prop_assert!(values_of(&sarif_run(&report), "justification").iter().all(|said| said.as_str().unwrap().contains(&text)));
    }

    #[test]
    fn a_stored_report_is_read_whole_or_not_at_all(report in reports(), cut in any::<prop::sample::Index>()) {
        let (file, json) = (tempfile::NamedTempFile::new()?, serde_json::to_vec(&report)?);
        std::fs::write(&file, &json)?;
        prop_assert_eq!(&serde_json::to_vec(&super::load(file.path())?)?, &json);
        let baseline = super::Baseline::load(file.path())?;
        let is_known = |finding: &Finding| baseline.knows(finding) == (finding.disposition != Disposition::Suppressed);
        prop_assert!(report.findings.iter().all(is_known));
        file.as_file().set_len(cut.index(json.len()) as u64)?;
        prop_assert!(super::load(file.path()).is_err());
    }
}

#[test]
fn the_page_puts_new_findings_first_and_says_what_it_leaves_out() {
    let mut report = report(&["text".into()], 1);
    let new = report
        .findings
        .iter()
        .find(|finding| finding.disposition == Disposition::Unsuppressed)
        .unwrap()
        .clone();
    report.findings.extend(vec![new; 2004]);
    let page = page(&report);
    let marks = [
        "2005 new",
        "Not shown: 5 findings",
        "1 known",
        "1 suppressed",
        "1 fixed",
        "not counted",
        "expired",
    ];
    assert!(marks.map(|mark| page.find(mark).expect(mark)).is_sorted());
    assert!(page.len() < 2 << 20, "{}", page.len());
    assert_eq!(
        github::annotations(&report, "/repo", "/repo")
            .matches("::error")
            .count(),
        10
    );
}
