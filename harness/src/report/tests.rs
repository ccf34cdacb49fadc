//! Whatever text a report holds, each format stays well-formed and shows it as text.

use std::io::{self, Write};
use std::sync::LazyLock;

use proptest::prelude::*;
use regex::Regex;
use serde_json::{Value, json};

use super::{Baseline, Report, Summary, github, html, junit, migrate, sarif};
use crate::finding::Disposition;

const TRAPS: &[&str] = &[
    "<img src=x onerror=f()>",
    "</script>",
    "\" onclick=\"f()",
    "'",
    "<!--",
    "]]>",
    "&",
    "&#0;",
    "javascript:f()",
    "https://",
    "{{ 7 }}",
    "{0}",
    "[a](b)",
    "|",
    "`",
    "\\",
    "\0",
    "\x1b[2J",
    "\r",
    "\n",
    "\t",
    "\u{85}",
    "\u{ffff}",
    "\n::error::x",
    "::",
    ",",
    "%0A",
    "%",
    "/",
    "../",
    "/repo/",
    "a b#?.c",
    "leak:",
    "é",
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
    let mut text = || texts.next().unwrap().as_str();
    let findings = ["suppressed", "known", "unsuppressed"].map(|disposition| {
        let frame =
            json!({ "function": text(), "file": text(), "line": number as u32, "column": 0, "module": text(), "offset": number });
        let stack = json!({ "title": text(), "frames": [frame, frame] });
        let excuse = json!({ "rule": text(), "file": text(), "line": number, "window": true });
        json!({
            "fingerprint": disposition, "sanitizer": "lsan", "kind": text(), "disposition": disposition,
            "occurrences": number, "bytes": number, "objects": number, "message": text(), "details": [text()],
            "stacks": [stack, stack], "locations": [text()], "tests": [text()],
            "suppressed_by": (disposition == "suppressed").then_some(excuse),
        })
    });
    let tests = ["failed", "broken", "unchecked", "skipped", "passed"].map(|status| {
        json!({
            "name": text(), "status": status, "checked": true, "reason": text(), "findings": ["unsuppressed"],
            "unsuppressed": [{ "fingerprint": "unsuppressed", "occurrences": 1, "bytes": number, "objects": number }],
            "problems": [{ "status": status, "cause": text(), "cure": text() }], "notices": [text()], "labels": [text()],
            "reproduce": text(), "logs": text(), "output": text(), "rule_hits": [{ "rule": 0, "hits": number, "bytes": number }],
            "window": { "objects": number, "bytes": number, "bytes_per_cycle": number },
        })
    });
    let rules = [(Some(number), None), (None, None), (None, Some("expired"))].map(|(hits, inactive)| {
        json!({
            "rule": text(), "file": text(), "line": 1, "window": true, "hits": hits, "bytes": hits, "sanitizer": "lsan",
            "reason": text(), "max_bytes": number, "until": text(), "issue": text(), "inactive": inactive,
            "match_owner": true, "bytes_beyond_owner": number, "findings": if hits.is_some() { vec!["suppressed", "known", "gone"] } else { vec![] },
        })
    });
    let mut report: Report = serde_json::from_value(json!({
        "schema_version": 1, "fingerprint_version": 1, "summary": {},
        "run": { "name": text(), "baseline": text(), "host": text(), "started": text(), "harness_version": text(), "notices": [text()] },
        "tests": tests, "findings": findings, "fixed": [findings[2]], "rules": rules,
        "unconfirmed": [{ "fingerprint": text(), "headline": text(), "reason": text() }],
        "rule_files": [{ "path": text(), "sha256": text() }],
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

/// The text from the first `start` to the last `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap();
    rest.rsplit_once(end).unwrap().0
}

/// All that the templates use between `<nav>` and the script.
static OUR_TAG: LazyLock<Regex> = LazyLock::new(|| {
    let names = "a|article|b|code|dd|details|div|dl|dt|h[1-4]|header|input|li|main|nav|ol|\
                 output|p|pre|rect|section|small|span|summary|svg|table|tbody|td|th|thead|tr|ul";
    let keys = "class|id|for|type|placeholder|aria-[a-z]+|data-fingerprint|data-unit|start|value|width|height|rel";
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
        let elements = || document.descendants();
        let count = |tag: &str| elements().filter(|node| node.has_tag_name(tag)).count();
        prop_assert_eq!(["testcase", "failure", "error", "skipped"].map(count), [5, 1, 2, 1]);
    }

    #[test]
    fn html_holds_no_markup_but_ours(report in reports()) {
        let page = page(&report);
        prop_assert!(!page.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        let title = between(&page, "<title>", "</title>\n<style>");
        let body = between(&page, "<body>", "<script>");
        let text = format!("{title}{}", OUR_TAG.replace_all(body, ""));
        prop_assert!(!text.contains(['<', '>', '"']), "{text}");
        prop_assert_eq!(body.matches("<details class=\"item").count(), 4);
    }

    #[test]
    fn sarif_has_valid_uris_regions_and_stacks(report in reports()) {
        let run = sarif_run(&report);
        for uri in values_of(&run, "uri") {
            prop_assert!(URI.is_match(uri.as_str().unwrap()), "{uri}");
        }
        prop_assert!(values_of(&run, "startLine").iter().all(|line| line.as_u64() > Some(0)));
        prop_assert_eq!(values_of(&run, "baselineState"), ["new", "unchanged"]);
        for result in run["results"].as_array().unwrap() {
            let index = result["ruleIndex"].as_u64().unwrap() as usize;
            let rule = &run["tool"]["driver"]["rules"][index];
            prop_assert_eq!(&rule["id"], &result["ruleId"]);
            prop_assert_eq!(result["stacks"].as_array().unwrap().len(), 1);
            prop_assert!(rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string());
            for step in values_of(&result["codeFlows"], "location") {
                prop_assert!(step["physicalLocation"].is_object() && step["message"].is_object());
            }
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
    fn the_step_summary_fits_and_holds_no_markup(report in reports(), limit in 0..6000usize) {
        let summary = github::summary(&report, limit);
        prop_assert!(summary.len() <= limit);
        let unescaped = summary.replace(r"\\", "");
        let is_escaped = |(index, _)| unescaped[..index].ends_with('\\');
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
        prop_assert_eq!(&sarif_run(&report)["results"][0]["properties"]["tests"], &json!([text]));
    }

    #[test]
    fn a_stored_report_is_read_whole_or_not_at_all(
        mut report in reports(),
        cut in any::<prop::sample::Index>(),
    ) {
        // The generated report is in the first format, so reading it fills in what that lacks.
        let file = tempfile::NamedTempFile::new()?;
        let json = serde_json::to_vec(&report)?;
        std::fs::write(&file, &json)?;
        migrate::fill_in(&mut report);
        prop_assert_eq!(json!(super::load(file.path())?), json!(report));

        let baseline = Baseline::load(file.path())?;
        for mut finding in report.findings {
            baseline.mark(&mut finding, 1);
            prop_assert_ne!(finding.disposition, Disposition::Unsuppressed);
        }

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
        "1 unconfirmed",
        "not counted",
        "expired",
    ];
    assert!(marks.map(|mark| page.find(mark).expect(mark)).is_sorted());
    assert!(page.len() < 3 << 20, "{}", page.len());
    assert_eq!(
        github::annotations(&report, "/repo", "/repo")
            .matches("::error")
            .count(),
        10
    );
}
