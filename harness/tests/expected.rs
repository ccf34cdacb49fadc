//! `expect_finding`: a planted bug must be found, and is then no finding of the run.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, repository, text};

/// A sandbox with `./bugs`, the shipped program of planted bugs.
fn with_bugs(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = repository("suites/workloads/planted/bugs.c");
    sandbox.add_program("bugs", &Cc::gcc(), &format!("'{source}' {flags}"));
    sandbox
}

/// The code of each test's gravest problem, or else its status.
fn codes(run: &Outcome) -> Vec<&str> {
    let mut codes = Vec::new();
    for test in run.list("tests") {
        let code = test["problems"][0]["code"].as_str();
        codes.push(code.unwrap_or(text(&test["status"])));
    }
    codes
}

#[rstest]
#[case("lsan", 1)]
#[case("asan,ubsan", 3)]
#[case("tsan", 1)]
fn the_shipped_suite_shows_that_the_machine_can_see(#[case] sanitizer: &str, #[case] seen: u64) {
    let suite = repository("suites/rocprof.yaml");
    let line = format!("run --sanitizer {sanitizer} --label planted '{suite}'");
    let run = Sandbox::new()
        .harness_with(&line, &[("TSAN_OPTIONS", "atexit_sleep_ms=0")])
        .exits(0);
    assert_eq!(run.report["summary"]["checked"], seen, "{run}");
}

#[test]
fn an_expected_finding_passes_as_checked_and_alarms_nobody() {
    let sandbox = with_bugs("-fsanitize=address");
    sandbox.write(
        "suite.yaml",
        "
        defaults: {expect_finding: heap-use-after-free, track_handles: true}
        tests:
          - {name: dies, command: [./bugs, use-after-free]}
          - {name: wrapped, command: './bugs; ./bugs use-after-free'}
          - {name: goes-on, command: './bugs use-after-free; echo on', expect_output: ^on}
          - {name: leaks, command: [./bugs, leak], expect_finding: leak}
          - {name: clean, command: [./bugs], expect_finding: []}",
    );
    let run = sandbox
        .harness_with("run suite.yaml", &[("GITHUB_ACTIONS", "true")])
        .exits(0)
        .says("found the expected heap-use-after-free in read_flushed_record");
    assert_eq!(run.report["summary"]["checked"], 5, "{run}");
    assert!(run.list("findings").is_empty() && !run.stdout.contains("::error"));
    assert!(!run.file("report.sarif").contains("read_flushed_record"));
    assert!(!run.file("junit.xml").contains("<failure"));
    assert_eq!(run.test("dies")["proofs"]["leak-check"], "waived");

    let merged = sandbox.harness("merge --out all harness-out").exits(0);
    let kept = &merged.test("leaks")["expected_findings"][0];
    assert_eq!(kept["kind"], "direct-leak");
}

#[test]
fn its_absence_is_broken_and_says_why() {
    let sandbox = with_bugs("-fsanitize=address");
    sandbox.write("hide.supp", "leak:new_record\n");
    let suite = "
        defaults: {expect_finding: leak}
        tests:
          - {name: none, command: [./bugs]}
          - {name: half, command: [./bugs, leak], expect_finding: [leak, double-free]}
          - {name: rule, command: [./bugs, leak], suppressions: hide.supp}
          - {name: race, command: [./bugs, race], expect_finding: data-race}
          - {name: off, command: [./bugs, leak], leak_check: false}
          - {name: untracked, command: [./bugs], expect_finding: handle-leak}
          - {name: status, command: './bugs leak; exit 3'}
          - {name: hangs, command: './bugs leak; sleep 60', timeout: 500ms}";
    let run = sandbox.run_suite("--sanitizer asan", suite).exits(3);
    assert_eq!(
        codes(&run),
        [
            "expected-finding-missing",
            "expected-finding-missing",
            "expected-finding-hidden",
            "expected-finding-needs-sanitizer",
            "expected-finding-not-looked-for",
            "expected-finding-not-looked-for",
            "wrong-exit",
            "timed-out",
        ]
    );
    let slip = "tests: [{name: a, command: ./bugs, expect_finding: use-after-free}]";
    sandbox
        .run_suite("", slip)
        .exits(2)
        .says("did you mean `heap-use-after-free`?");
}

#[test]
fn it_excuses_no_other_kind_and_no_other_test() {
    let sandbox = with_bugs("-fsanitize=address");
    let suite = "
        tests:
          - {name: expects, command: [./bugs, leak], expect_finding: direct-leak}
          - {name: does-not, command: [./bugs, leak]}
          - {name: other, command: './bugs leak; ./bugs use-after-free', expect_finding: leak}";
    let run = sandbox
        .run_suite("--out old", suite)
        .exits(1)
        .has_statuses(&["passed", "failed", "failed"]);
    assert_eq!(run.failing_kinds(), ["direct-leak", "heap-use-after-free"]);
    assert_eq!(
        run.list("findings")[0]["tests"],
        serde_json::json!(["does-not"])
    );

    // A baseline that knows the bug neither hides it, nor takes it for fixed.
    let suite = "tests: [{name: does-not, command: [./bugs, leak], expect_finding: leak}]";
    let run = sandbox.run_suite("--baseline old", suite).exits(0);
    assert!(run.list("fixed").is_empty(), "{run}");
}

/// The fault is a mock: a program prints the driver's line, and aborts as ROCm does.
#[test]
fn a_fault_of_a_gpu_may_abort_the_process() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "fault.c",
        r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) { fputs("Memory access fault by GPU node-2 on address 0x10.\n", stderr); abort(); }"#,
    );
    sandbox.prepare("gcc fault.c -o fault");
    let suite = "tests: [{name: a, command: [./fault], expect_finding: memory-access-fault}]";
    let run = sandbox.run_suite("--sanitizer lsan", suite).exits(0);
    assert_eq!(run.test("a")["checked"], true);
}
