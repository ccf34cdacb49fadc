//! What sequences of nights come to.

use rstest::rstest;
use serde_json::{Value, json};

use super::findings::State;
use super::*;
use crate::finding::{Block, DIRECT_LEAK, Disposition, Frame, Reporter, Stack};
use crate::verdict::{Proof, Proofs, Standing};

fn leak(tests: Vec<String>, disposition: Disposition) -> Finding {
    let mut block = Block::new(Reporter::Lsan, DIRECT_LEAK, "");
    block.stacks.push(Stack {
        title: String::new(),
        frames: vec![Frame {
            function: "<img src=x>".into(),
            file: "/src/a.c".into(),
            line: 3,
            column: 0,
            module: "/app".into(),
            offset: 1,
        }],
    });
    Finding {
        tests,
        disposition,
        ..Finding::new(block, None)
    }
}

fn test(name: &str, outcome: &str, sanitizer: &str) -> TestResult {
    let status = match outcome {
        "leak" => "failed",
        "broken" | "skipped" => outcome,
        "killed" => "skipped",
        _ => "passed",
    };
    let is_checked = matches!(status, "failed" | "passed");
    let mut json = json!({
        "name": name, "id": {"name": name, "variant": sanitizer}, "status": status,
        "checked": is_checked, "reason": outcome, "findings": [],
    });
    match outcome {
        "hidden" => json["rule_hits"] = json!([{"rule": 0, "hits": 1, "bytes": 8}]),
        "retried" => json["broken_attempts"] = json!([{"reason": "timed out"}]),
        "killed" => {
            json["problems"] = json!([{"code": "not-in-journal", "status": status, "cause": ""}]);
        }
        _ => {}
    }
    let mut test: TestResult = serde_json::from_value(json).unwrap();
    let mut proofs = Proofs::owing([Proof::RanToEnd, Proof::LeakCheck]);
    if is_checked {
        proofs.set(&Proof::RanToEnd, Standing::Shown);
    }
    if is_checked && sanitizer != "ubsan" {
        proofs.set(&Proof::LeakCheck, Standing::Shown);
    }
    test.verdict.restore_proofs(proofs);
    test
}

/// A run is written as words: `TEST=OUTCOME`, `@COMMIT`, a shard, `filtered`, or a sanitizer.
fn report(words: &str) -> Report {
    let mut run = json!({"name": "suite", "started_nanos": 0});
    let mut sanitizer = "lsan";
    let mut tests = Vec::new();
    for word in words.split_whitespace() {
        if let Some((name, outcome)) = word.split_once('=') {
            tests.push(test(name, outcome, sanitizer));
        } else if let Some(id) = word.strip_prefix('@') {
            run["commit"] = json!({"id": id});
        } else if let Some(index) = word.strip_suffix("/2") {
            let index: usize = index.parse().unwrap();
            run["shard"] = json!({"index": index, "count": 2, "split": "s", "positions": []});
            run["is_partial"] = json!(true);
        } else if word == "filtered" {
            run["is_partial"] = json!(true);
            run["is_filtered"] = json!(true);
        } else {
            sanitizer = word;
        }
    }
    let having = |outcome: &str| -> Vec<String> {
        let tests = tests.iter().filter(|test| test.reason == outcome);
        tests.map(|test| test.name.clone()).collect()
    };
    let mut findings = vec![
        leak(having("leak"), Disposition::Unsuppressed),
        leak(having("excused"), Disposition::Suppressed),
    ];
    findings.retain(|finding| !finding.tests.is_empty());
    let hits = having("hidden").len();
    serde_json::from_value(json!({
        "schema_version": 1, "fingerprint_version": 1, "run": run, "summary": {}, "tests": tests,
        "findings": findings, "rule_files": [],
        "rules": [{
            "rule": "leak:a.c", "file": "a.supp", "line": 1, "window": false, "hits": hits,
            "bytes": 8 * hits, "sanitizer": "lsan", "reason": "",
        }],
    }))
    .unwrap()
}

/// Days are separated by `;`, and the runs of a day by `,`.
fn history(days: &str) -> History {
    let mut chronicle = Chronicle::default();
    for (day, runs) in (0..).zip(days.split(';')) {
        for (minute, words) in (0..).zip(runs.split(',')) {
            let started = Timestamp::from_second(day * 86_400 + minute * 60).unwrap();
            chronicle.add(started, words.into(), report(words));
        }
    }
    chronicle.finish(Vec::new())
}

#[rstest]
#[case::new("a=ok; a=leak", State::Open)]
#[case::mended("a=leak; a=ok", State::Fixed)]
#[case::mended_on_the_same_day("a=leak b=ok, filtered a=ok", State::Fixed)]
#[case::back("a=leak; a=ok; a=leak", State::Intermittent)]
#[case::back_and_gone("a=leak; a=ok; a=leak; a=ok", State::Intermittent)]
#[case::broken("a=leak; a=broken", State::Open)]
#[case::broken_between("a=leak; a=broken; a=leak", State::Open)]
#[case::broken_after_the_fix("a=leak; a=ok; a=broken", State::Fixed)]
#[case::skipped("a=leak; a=skipped", State::Open)]
#[case::filtered_out("a=leak b=ok; filtered b=ok", State::Open)]
#[case::deleted("a=leak b=ok; b=ok", State::Open)]
#[case::no_leak_check("a=leak; ubsan a=ok", State::Open)]
#[case::rule_hit("a=leak; a=hidden", State::Open)]
#[case::excused("a=leak; a=excused", State::Open)]
#[case::excused_then_mended("a=leak; a=excused; a=ok", State::Fixed)]
#[case::one_of_two_tests("a=leak b=leak; a=ok b=broken", State::Open)]
#[case::each_on_its_own_night("a=leak b=leak; a=ok b=broken; a=broken b=ok", State::Fixed)]
#[case::one_test_left_the_suite("a=leak b=leak; a=leak; a=ok", State::Fixed)]
#[case::one_shard("1/2 a=leak, 2/2 b=leak; 1/2 a=ok", State::Open)]
#[case::both_shards("1/2 a=leak, 2/2 b=leak; 1/2 a=ok, 2/2 b=ok", State::Fixed)]
#[case::moved_to_another_shard("1/2 a=leak, 2/2 b=ok; 1/2 a=ok, 2/2 b=leak", State::Open)]
#[case::only_one_sanitizer_sees_it("a=leak, asan a=ok; asan a=ok, a=leak", State::Open)]
#[case::the_seeing_one_is_lost("a=leak, asan a=ok; asan a=ok", State::Open)]
#[case::the_suite_changed_sanitizers("a=leak; asan a=ok", State::Fixed)]
#[case::and_mended_in_steps("a=leak b=leak; asan a=ok b=leak; asan a=ok b=ok", State::Fixed)]
fn a_finding_has_the_state_that_its_nights_show(#[case] days: &str, #[case] state: State) {
    let states: Vec<State> = history(days).findings.iter().map(|one| one.state).collect();
    assert_eq!(states, [state]);
}

#[rstest]
#[case("a=leak", "a=ok")]
#[case("a=ok", "a=leak")]
fn runs_whose_order_is_unknown_fix_nothing(#[case] first: &str, #[case] second: &str) {
    let mut chronicle = Chronicle::default();
    chronicle.add(Timestamp::UNIX_EPOCH, String::new(), report(first));
    chronicle.add(Timestamp::UNIX_EPOCH, String::new(), report(second));
    assert_eq!(chronicle.finish(Vec::new()).findings[0].state, State::Open);
}

#[rstest]
#[case("@1 a=ok; @2 a=ok; @3 a=leak; @4 a=leak", Some("2..3"))]
#[case("@1 a=ok; @2 a=broken; @3 filtered b=ok; @4 a=leak", Some("1..4"))]
#[case("@1 a=hidden; @2 a=leak", None)]
#[case("@1 b=ok; @2 a=leak b=ok", None)]
fn a_range_starts_at_a_run_that_could_have_met_it(#[case] days: &str, #[case] range: Option<&str>) {
    assert_eq!(history(days).findings[0].commit_range.as_deref(), range);
}

#[rstest]
#[case("a=ok b=ok; a=ok; a=ok", "b missing 1")]
#[case("a=ok b=ok; a=ok; a=ok b=ok", "")]
#[case("a=ok b=ok; filtered a=ok; 1/2 a=ok; asan a=ok", "")]
#[case("a=ok b=ok c=ok; 1/2 a=ok, 2/2 b=ok", "c missing 1")]
#[case("a=ok b=ok c=ok; filtered 1/2 a=ok, filtered 2/2 b=ok", "")]
#[case("a=ok; a=skipped; a=skipped", "a skipping 1")]
#[case("a=skipped; a=skipped", "")]
#[case("a=ok; a=killed", "")]
#[case("a=ok; a=retried", "a flaky 1")]
#[case("@1 a=ok; @1 a=broken; @1 a=ok", "a flaky 1")]
#[case("@1 a=ok; @2 a=broken; @3 a=ok", "")]
#[case("@1 a=ok; @2 a=broken; @3 a=ok; @4 a=broken", "a flaky 1")]
fn tests_have_the_trends_that_their_nights_show(#[case] days: &str, #[case] expected: &str) {
    let mut trends = Vec::new();
    for test in history(days).tests {
        trends.push(format!("{} {} {}", test.name, test.state, test.since));
    }
    assert_eq!(trends.join(", "), expected);
}

#[test]
fn a_rule_has_the_bytes_of_all_the_shards_of_each_night() {
    let history = history("1/2 a=hidden, 2/2 b=hidden; 1/2 a=hidden; a=ok b=ok");
    assert_eq!(history.rules[0].bytes, [Some(16), Some(8), Some(0)]);
    let nights = history.nights.iter();
    let partial: Vec<bool> = nights.map(|night| night.is_partial).collect();
    assert_eq!(partial, [false, true, false]);
}

#[test]
fn what_a_rule_always_excused_is_no_finding_of_the_history() {
    let json: Value = json!(history("a=excused; a=excused"));
    assert_eq!(json["findings"], json!([]));
}

#[test]
fn a_workloads_text_stays_text() {
    let history = history("@<img> <img>\x1b[2J=leak b=hidden; b=ok");
    let mut html = Vec::new();
    page::write(&history, &mut html).unwrap();
    let html = String::from_utf8(html).unwrap();
    assert!(
        html.contains("&lt;img&gt;") && !html.contains("<img"),
        "{html}"
    );
    assert!(!table::render(&history).contains('\x1b'));
}
