//! The promise to users: what they scripted or stored with a released harness keeps working.
//!
//! The first release made the files in `released/v1/`, and they are never changed. If a test here
//! fails, it is harness that has to change. New fields, flags and keys fail none of these tests.

mod compare;
mod project;

use std::collections::{BTreeMap, BTreeSet};

use regex::{Captures, Regex};
use rstest::rstest;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{Outcome, items, text, utf16};
use compare::{Allowed, assert_keeps_types, assert_keeps_values, types_in};
use project::{Project, stored, stored_json, stored_report};

/// The fields of a test that depend neither on the machine nor on the wording of a message.
const TEST_FIELDS: &[&str] = &["name", "status", "checked", "labels", "window"];

/// The same for a finding.
const FINDING_FIELDS: &[&str] = &[
    "sanitizer",
    "kind",
    "disposition",
    "occurrences",
    "bytes",
    "objects",
    "tests",
    "samples",
    "device",
    "suppressed_by",
];

/// A copy of `object` with only those of `fields` that it has.
fn only(fields: &[&str], object: &Value) -> Value {
    let mut copy = object.as_object().unwrap().clone();
    copy.retain(|name, _| fields.contains(&name.as_str()));
    copy.into()
}

/// What a report concludes: the outcome of each test, and each finding under its fingerprint.
fn conclusions(report: &Value) -> Value {
    let tests: Vec<Value> = items(&report["tests"])
        .iter()
        .map(|test| only(TEST_FIELDS, test))
        .collect();
    let mut findings = BTreeMap::new();
    for finding in items(&report["findings"]) {
        let fingerprint = text(&finding["fingerprint"]);
        findings.insert(fingerprint, only(FINDING_FIELDS, finding));
    }
    json!({
        "schema_version": report["schema_version"],
        "fingerprint_version": report["fingerprint_version"],
        "summary": report["summary"],
        "tests": tests,
        "findings": findings,
        "rules": report["rules"],
        "rule_files": report["rule_files"],
    })
}

fn fingerprints(report: &Value, disposition: &str) -> BTreeSet<String> {
    items(&report["findings"])
        .iter()
        .filter(|finding| finding["disposition"] == disposition)
        .map(|finding| finding["fingerprint"].to_string())
        .collect()
}

#[track_caller]
fn assert_concludes_the_same(released: &Value, today: &Outcome) {
    // Shown only if the test fails.
    println!("{today}");
    // A released run could not tell what its leak rules hid.
    let free = [".rules[].bytes_beyond_owner", ".rules[].findings"];
    assert_keeps_values(&conclusions(released), &conclusions(&today.report), &free);
    assert_eq!(
        fingerprints(&today.report, "unsuppressed"),
        fingerprints(released, "unsuppressed")
    );
}

/// Fails unless `today` calls exactly those findings known that no rule excused in `baseline`.
#[track_caller]
fn assert_all_are_known(baseline: &Value, today: &Outcome) {
    let known = &fingerprints(baseline, "unsuppressed") | &fingerprints(baseline, "known");
    assert_eq!(fingerprints(&today.report, "known"), known, "{today}");
    assert_eq!(today.report["summary"]["failed"], 0, "{today}");
    assert!(today.list("fixed").is_empty(), "{today}");
}

#[rstest]
#[case("night", 1)]
#[case("every-key", 3)]
#[case("triage", 1)]
#[case("coverage", 0)]
#[case("interrupted", 3)]
#[case("shard-1", 3)]
#[case("shard-2", 1)]
fn a_stored_report_is_read_whole(#[case] run: &str, #[case] code: i32) {
    let mut free = vec![
        // The logs stay where they are, so their paths gain the run's folder.
        ".tests[].logs",
        ".tests[].broken_attempts[].logs",
        // A merged report is of no one machine, and `merge` takes no samples.
        ".run.harness_version",
        ".run.gpus",
        ".coverage.hot_unexercised",
    ];
    if run == "interrupted" || run.starts_with("shard") {
        // That the run is not whole becomes a gap.
        free.extend([
            ".run.shard",
            ".run.interrupted_by",
            ".run.gaps",
            ".run.is_partial",
        ]);
    }
    let project = Project::new();
    let merged = project.harness(&format!("merge runs/{run}")).exits(code);
    assert_keeps_values(&stored_report(run), &merged.report, &free);
}

#[test]
fn a_live_run_has_the_released_verdicts_fingerprints_and_fields() {
    let project = Project::new();
    // The released night had a baseline that knew one of its leaks, and one that it did not meet.
    let released = stored_report("night");
    let mut baseline = released.clone();
    let mut earlier_findings = items(&released["findings"]).to_vec();
    earlier_findings.retain(|finding| finding["disposition"] == "known");
    earlier_findings.extend_from_slice(items(&released["fixed"]));
    baseline["findings"] = earlier_findings.into();
    project.sandbox.write("earlier.json", baseline.to_string());

    let today = project.run_night("--baseline earlier.json").exits(1);
    assert_concludes_the_same(&released, &today);
    assert_keeps_values(&released["fixed"], &today.report["fixed"], &[]);
    assert_keeps_types(&types_in(&released), &types_in(&today.report));

    let released_lines = lines_by_test(&stored("project/runs/night/results.jsonl"));
    let todays_lines = lines_by_test(&today.file("results.jsonl"));
    assert!(todays_lines.keys().eq(released_lines.keys()));
    for (name, line) in &released_lines {
        println!("the line of {name}");
        assert_keeps_values(&only(TEST_FIELDS, line), &todays_lines[name], &[]);
    }
    assert_keeps_types(
        &types_in(&released_lines.into_values().collect()),
        &types_in(&todays_lines.into_values().collect()),
    );
}

fn lines_by_test(journal: &str) -> BTreeMap<String, Value> {
    let mut lines = BTreeMap::new();
    for line in journal.lines() {
        let test: Value = serde_json::from_str(line).unwrap();
        let name = test["name"].as_str().expect("each line is a test");
        assert!(lines.insert(name.to_owned(), test).is_none());
    }
    lines
}

#[test]
fn known_findings_of_programs_stay_known_in_another_folder_and_on_other_lines() {
    let project = Project::new();
    for name in ["bugs.c", "tool.c", "night.supp"] {
        project.edit(name, |content| format!("\n\n\n{content}"));
    }
    // The suite has broken and unchecked tests, too.
    let today = project
        .run_night("--baseline runs/night/report.json")
        .exits(3);
    assert_all_are_known(&stored_report("night"), &today);
}

const TRIAGE: &str = "triage --rocm-version 7.1 --suppressions every_rule.supp logs";

#[test]
fn saved_logs_have_the_released_fingerprints_and_every_rule_its_meaning() {
    let released = stored_report("triage");
    let today = Project::new().harness(TRIAGE).exits(1);
    assert_concludes_the_same(&released, &today);
    assert_keeps_types(&types_in(&released), &types_in(&today.report));
}

#[test]
fn known_findings_of_logs_stay_known_in_another_folder_and_on_other_lines() {
    let project = Project::new();
    let baseline = stored_report("triage");
    let triage = format!("{TRIAGE} --baseline runs/triage/report.json");
    assert_all_are_known(&baseline, &project.harness(&triage));

    let place = Regex::new(r"(/tmp/project/[\w/.]+):(\d+)").unwrap();
    let shift = |found: &Captures| {
        let line: u32 = found[2].parse().unwrap();
        format!("{}:{}", &found[1], line + 3)
    };
    for test in items(&baseline["tests"]) {
        project.edit(text(&test["name"]), |log| {
            let shifted = place.replace_all(log, shift);
            shifted.replace("/tmp/project", "/home/ci/checkout")
        });
    }
    assert_all_are_known(&baseline, &project.harness(&triage));
}

#[test]
fn a_rule_file_means_the_same_with_a_bom_crlf_utf16_or_a_latin1_comment() {
    let rules = stored("project/every_rule.supp");
    let from_windows = format!("\u{feff}{}", rules.replace('\n', "\r\n"));
    let encodings = [
        from_windows.as_bytes().to_vec(),
        utf16(&from_windows),
        [rules.as_bytes(), b"# caf\xe9\n"].concat(),
    ];
    let project = Project::new();
    let released = stored_report("triage");
    for bytes in encodings {
        project.sandbox.write("every_rule.supp", bytes);
        let today = project.harness(TRIAGE).exits(1);
        assert_keeps_values(&released["rules"], &today.report["rules"], &[]);
    }
}

#[test]
fn released_shards_merge_with_each_other_and_with_todays() {
    let project = Project::new();
    let released = project
        .harness("merge runs/shard-1 runs/shard-2")
        .exits(1)
        .has_statuses(&["passed", "failed", "passed", "failed"]);
    assert_eq!(released.report["run"]["gaps"], json!([]));
    assert_eq!(released.rule("leak:leak_vendor")["bytes"], 120);

    let shard = project
        .run_night("--out today --label sharded --shard 2/2")
        .exits(1);
    assert_keeps_values(
        &stored_report("shard-2")["run"]["shard"],
        &shard.report["run"]["shard"],
        &[],
    );
    let mixed = project.harness("merge runs/shard-1 today").exits(1);
    assert_eq!(mixed.report["run"]["gaps"], json!([]));
    assert_concludes_the_same(&released.report, &mixed);
}

#[test]
fn a_suite_is_split_into_the_same_shards_by_count_and_by_a_stored_reports_times() {
    let project = Project::new();
    for line in stored("printed/shards.txt").lines() {
        let (call, names) = line.split_once(": ").unwrap();
        let listed = project.harness(call).exits(0).stdout;
        assert_eq!(listed.trim_end().replace('\n', " "), names, "{call}");
    }
}

#[rstest]
#[case("audit.json", "suppressions audit --json runs/night runs/coverage")]
#[case("list.json", "list --json every_key.yaml")]
#[case(
    "coverage.json",
    "coverage --json --samples production.prof runs/coverage"
)]
fn commands_print_the_released_json(#[case] file: &str, #[case] call: &str) {
    let released = stored_json(&format!("printed/{file}"));
    let today = Project::new().harness(call).exits(0).json();
    assert_keeps_values(&released, &today, &[]);
}

#[rstest]
#[case("night", "run --rocm-version 7.1 --count-ubsan-rules night.yaml")]
#[case(
    "triage",
    "triage --rocm-version 7.1 --suppressions every_rule.supp logs"
)]
fn suggested_rules_excuse_all_that_the_released_ones_did(#[case] run: &str, #[case] call: &str) {
    let project = Project::new();
    let unexcused_under = |rules: &str| {
        project.sandbox.write("suggested.supp", rules);
        let outcome = project.harness(&format!("{call} --suppressions suggested.supp"));
        let mut fingerprints = Vec::new();
        for finding in outcome.list("findings") {
            if finding["disposition"] == "unsuppressed" {
                fingerprints.push(finding["fingerprint"].clone());
            }
        }
        fingerprints
    };
    // The released rules would expire.
    let released = stored(&format!("printed/suggest-{run}.supp")).replace("=2027-", "=2999-");
    let left_by_released = unexcused_under(&released);
    assert!(left_by_released.len() < unexcused_under("").len());

    let today = project
        .harness(&format!("suppressions suggest runs/{run}"))
        .exits(0);
    for fingerprint in unexcused_under(&today.stdout) {
        assert!(
            left_by_released.contains(&fingerprint),
            "{fingerprint}: {today}"
        );
    }
}

#[test]
fn a_suite_with_every_key_and_variable_has_the_released_verdicts() {
    let project = Project::new();
    // These attachers bring no tool into their targets, so their passes proved nothing.
    project.edit("every_key.yaml", |suite| {
        suite
            .replace(
                "      hold: 10ms\n",
                "      hold: 10ms\n      expect_tool: false\n",
            )
            .replace(
                "ready_output: ready}",
                "ready_output: ready, expect_tool: false}",
            )
    });
    let today = project
        .harness("run --rocm-version 7.1 every_key.yaml")
        .exits(3);
    assert_concludes_the_same(&stored_report("every-key"), &today);
}

#[test]
fn calls_with_every_released_flag_give_the_released_exit_codes() {
    let exit_codes = stored("printed/exit-codes.txt");
    let calls: Vec<(&str, &str)> = exit_codes
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .collect();
    for line in stored("printed/flags.txt").lines() {
        let is_tried = calls.iter().any(|(_, call)| uses(call, line));
        assert!(is_tried, "no call uses `{line}`");
    }

    let project = Project::new();
    duct::cmd!("gcc", "-fsanitize=leak", "-pthread", "-o", "app", "bugs.c")
        .dir(project.sandbox.path("."))
        .run()
        .unwrap();
    for (code, call) in calls {
        let today = project.harness(call);
        assert_eq!(today.code.to_string(), code, "harness {call}\n{today}");
    }
}

/// Whether `call` is of the command that `command_and_flag` begins with, and has all its words.
fn uses(call: &str, command_and_flag: &str) -> bool {
    let words: Vec<&str> = call.split(' ').collect();
    let wanted: Vec<&str> = command_and_flag.split(' ').collect();
    words[0] == wanted[0] && wanted.iter().all(|word| words.contains(word))
}

#[test]
fn the_schemas_keep_every_released_field_with_its_type() {
    let released = stored_json("printed/schema.json");
    let today = Project::new().harness("schema").exits(0).json();
    for format in ["suite", "report"] {
        let before = Allowed::by(&released[format]);
        let mut now = Allowed::by(&today[format]);
        assert_keeps_types(&before.types, &now.types);
        assert_keeps_types(&before.words, &now.words);
        // A suite key may accept more than it did, but a program that reads reports does not
        // expect another type, not even null.
        if format == "report" {
            now.types.retain(|path, _| before.types.contains_key(path));
            assert_keeps_types(&now.types, &before.types);
        }
    }
}

#[test]
fn the_shipped_rule_sets_v1_and_v2_are_unchanged() {
    let project = Project::new();
    project.harness("init shipped").exits(0);
    let mut today = String::new();
    for version in ["v1", "v2"] {
        let folder = format!("suppressions/rocprofiler/{version}");
        let written = project.sandbox.path("shipped").join(&folder);
        for entry in walkdir::WalkDir::new(written)
            .min_depth(1)
            .sort_by_file_name()
        {
            let entry = entry.unwrap();
            let hash = hex::encode(Sha256::digest(std::fs::read(entry.path()).unwrap()));
            today += &format!("{hash}  {folder}/{}\n", entry.file_name().display());
        }
    }
    assert_eq!(today, stored("printed/rule-sets.sha256"));
}
