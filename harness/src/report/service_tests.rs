//! JUnit and SARIF fit GitLab and GitHub whatever the run. Small limits stand in for the real ones.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Report, Summary, junit, sarif};
use crate::text;

const LIMIT: usize = 60_000;

/// The shape of a run in which every other test fails.
#[derive(Clone, Copy)]
struct Night {
    tests: usize,
    findings: usize,
    /// Whether each failed test meets every finding, or only its own part of them.
    are_shared: bool,
    frames: usize,
    name_bytes: usize,
    text_bytes: usize,
}

const SMALL: Night = Night {
    tests: 4,
    findings: 2,
    are_shared: true,
    frames: 3,
    name_bytes: 8,
    text_bytes: 8,
};

/// Text that hardly packs, and that grows in XML, in JSON and in a URI.
fn noise(seed: &str, bytes: usize) -> String {
    let mut noise = String::new();
    while noise.len() < bytes {
        noise += &text::sha256(format!("{seed} {}", noise.len()).as_bytes());
    }
    noise.truncate(bytes);
    noise
        .replace('0', "\"")
        .replace('1', "<")
        .replace('2', "\x01")
}

impl Night {
    fn name(self, test: usize) -> String {
        format!("{}{test}", noise(&test.to_string(), self.name_bytes))
    }

    fn meets(self, test: usize, finding: usize) -> bool {
        test.is_multiple_of(2) && (self.are_shared || finding % (self.tests / 2) == test / 2)
    }

    fn frames(self, seed: &str) -> Vec<Value> {
        let mut frames = Vec::new();
        for line in 1..=self.frames {
            let function = format!(
                "{seed}_{line}_{}",
                noise(&format!("{seed}{line}"), self.text_bytes)
            );
            frames.push(json!({
                "function": function, "file": format!("src/{line}.c"), "line": line,
                "column": 0, "module": "app", "offset": 0,
            }));
        }
        frames
    }

    fn report(self) -> Report {
        let mut findings = Vec::new();
        for finding in 0..self.findings {
            let tests = (0..self.tests).filter(|&test| self.meets(test, finding));
            findings.push(json!({
                "fingerprint": finding.to_string(), "sanitizer": "lsan", "kind": "direct-leak",
                "disposition": "unsuppressed", "occurrences": 1, "bytes": 8, "objects": 1,
                "message": "", "details": [], "locations": [],
                "stacks": [{ "title": "", "frames": self.frames(&format!("leak{finding}")) }],
                "tests": Vec::from_iter(tests.map(|test| self.name(test))),
            }));
        }
        let mut tests = Vec::new();
        for test in 0..self.tests {
            let mut shares = Vec::new();
            for finding in (0..self.findings).filter(|&finding| self.meets(test, finding)) {
                let fingerprint = finding.to_string();
                shares.push(json!({ "fingerprint": fingerprint, "occurrences": 1, "bytes": 8, "objects": 1 }));
            }
            let words = noise(&format!("words{test}"), self.text_bytes);
            let status = ["failed", "broken", "failed", "passed"][test % 4];
            let problem = json!({ "status": "broken", "cause": words });
            tests.push(json!({
                "name": self.name(test), "status": status, "checked": true, "reason": words,
                "findings": [], "unsuppressed": shares, "output": words, "notices": [words],
                "problems": if status == "broken" { vec![problem] } else { vec![] },
                "reproduce": words, "window": null,
            }));
        }
        let mut report: Report = serde_json::from_value(json!({
            "schema_version": 1, "fingerprint_version": 1, "summary": {}, "run": { "name": "night" },
            "tests": tests, "findings": findings, "rules": [], "rule_files": [],
        }))
        .unwrap();
        report.summary = Summary::of(&report.tests);
        report
    }
}

fn junit_within(report: &Report, limit: usize) -> String {
    let mut bytes = Vec::new();
    junit::write_within(report, limit, &mut bytes).unwrap();
    assert!(bytes.len() <= limit, "{}", bytes.len());
    String::from_utf8(bytes).unwrap()
}

fn sarif_within(report: &Report, limit: usize) -> Value {
    let mut bytes = Vec::new();
    sarif::write_within(report, "/repo", limit, &mut bytes).unwrap();
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&bytes).unwrap();
    assert!(packer.finish().unwrap().len() <= limit);
    serde_json::from_slice::<Value>(&bytes).unwrap()["runs"][0].take()
}

fn results(run: &Value) -> &[Value] {
    run["results"].as_array().unwrap()
}

#[rstest]
#[case::many_tests(Night { tests: 200, findings: 30, text_bytes: 500, ..SMALL })]
#[case::many_findings(Night { tests: 40, findings: 1200, are_shared: false, text_bytes: 80, ..SMALL })]
#[case::deep_stacks(Night { findings: 10, frames: 256, text_bytes: 100, ..SMALL })]
#[case::long_names(Night { tests: 80, name_bytes: 4000, ..SMALL })]
#[case::long_texts(Night { text_bytes: 100_000, ..SMALL })]
fn a_large_run_is_shortened_and_every_failed_test_still_fails(#[case] night: Night) {
    let report = night.report();
    let xml = junit_within(&report, LIMIT);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let tagged = |tag| {
        document
            .descendants()
            .filter(move |node| node.has_tag_name(tag))
    };
    let names: HashSet<_> = tagged("testcase")
        .map(|case| case.attribute("name"))
        .collect();
    assert_eq!(names.len(), night.tests);
    assert_eq!(tagged("failure").count(), report.summary.failed);
    assert_eq!(tagged("error").count(), report.summary.broken);
    assert!(xml.contains("was shortened"));

    let run = sarif_within(&report, LIMIT);
    let mut named = HashSet::new();
    for result in results(&run) {
        named.extend(result["properties"]["tests"].as_array().unwrap());
    }
    assert_eq!(named.len(), report.summary.failed);
}

#[test]
fn a_small_run_is_whole_and_has_each_shared_stack_once() {
    let mut report = SMALL.report();
    let hang = json!({ "stacks": [{
        "pid": 1, "process": "app", "threads": [], "thread_count": 1, "activity": "running",
        "under_test": true, "frames": SMALL.frames("stuck"),
    }] });
    for test in &mut report.tests {
        test.details.hang = Some(serde_json::from_value(hang.clone()).unwrap());
    }
    let xml = junit_within(&report, LIMIT);
    for frame in ["#2 leak0_3_", "#2 leak1_3_", "#2 stuck_3_"] {
        assert_eq!(xml.matches(frame).count(), 1, "{frame} in {xml}");
    }
    assert_eq!(xml.matches("stack: see the test ").count(), 2 + 3);
    assert!(!xml.contains("report.json"), "{xml}");
    assert!(
        !sarif_within(&report, LIMIT)
            .to_string()
            .contains("report.json")
    );
}

#[test]
fn tests_beyond_all_room_fail_together_and_the_passes_go_first() {
    let report = Night {
        tests: 400,
        ..SMALL
    }
    .report();
    let xml = junit_within(&report, 20_000);
    let own_cases = xml.matches("<failure type=\"direct-leak\"").count();
    assert!(own_cases > 50, "{xml}");
    let stand_in = format!("{} more failed tests in report.json", 200 - own_cases);
    assert!(
        xml.contains(&stand_in) && xml.contains("<failure type=\"failed\""),
        "{xml}"
    );
    assert!(xml.contains("100 more broken tests") && xml.contains("100 more passed tests"));
}

#[test]
fn names_that_differ_only_far_back_stay_apart() {
    let mut report = SMALL.report();
    for (test, end) in report.tests.iter_mut().zip(["a", "b", "\tc", " c"]) {
        test.name = "x".repeat(3000) + end;
    }
    report.tests.push(report.tests[0].clone());
    let xml = junit_within(&report, LIMIT);
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"));
    let names: BTreeSet<_> = cases.map(|case| case.attribute("name")).collect();
    assert_eq!(names.len(), 5);
}

#[test]
fn findings_beyond_all_room_become_one_result_and_each_test_keeps_one() {
    let mut report = Night {
        findings: 1100,
        text_bytes: 60,
        frames: 1,
        ..SMALL
    }
    .report();
    report.findings[1099].tests = vec!["last".into()];
    let run = sarif_within(&report, 12_000);
    let [first, second, .., last] = results(&run) else {
        panic!("{run}");
    };
    assert_eq!(first["partialFingerprints"]["harness/v1"], "0");
    assert_eq!(second["properties"]["tests"], json!(["last"]));
    assert_eq!(last["ruleId"], "harness/findings-left-out");
    let more = format!("{} more new findings", 1101 - results(&run).len());
    assert!(last["message"].to_string().contains(&more), "{last}");
}

#[test]
fn a_flow_runs_from_the_outermost_caller_and_has_no_more_steps_than_github_takes() {
    let steps = |report: &Report| {
        let mut run = sarif_within(report, usize::MAX);
        run["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"].take()
    };
    let short = steps(&SMALL.report());
    let place = |step: usize| &short[step]["location"]["physicalLocation"];
    assert_eq!(place(0)["artifactLocation"]["uri"], "src/3.c");
    assert_eq!(place(2)["region"]["startLine"], 1);
    let words = short[2]["location"]["message"]["text"].as_str().unwrap();
    assert!(words.starts_with("#0 leak0_1_") && words.ends_with("(allocated at)"));

    let deep = Night {
        findings: 1,
        frames: 10_001,
        text_bytes: 0,
        ..SMALL
    };
    assert_eq!(steps(&deep.report()).as_array().unwrap().len(), 10_000);
}

#[test]
fn alerts_are_told_apart_by_fingerprint_and_uploads_by_what_they_ran() {
    let mut report = SMALL.report();
    let run = sarif_within(&report, LIMIT);
    let hash =
        |result: usize| &run["results"][result]["partialFingerprints"]["primaryLocationLineHash"];
    assert_eq!([hash(0), hash(1)], ["0:1", "1:1"]);
    assert_eq!(run["automationDetails"]["id"], "harness/night/");

    report.run = serde_json::from_value(json!({
        "name": "night", "sanitizers": ["asan", "ubsan"], "is_filtered": true,
        "shard": { "index": 2, "count": 4, "split": "", "positions": [] },
    }))
    .unwrap();
    let category = &sarif_within(&report, LIMIT)["automationDetails"]["id"];
    assert_eq!(category, "harness/night/asan+ubsan/filtered/shard-2-of-4/");
}
