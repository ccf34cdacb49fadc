//! A run as data: `reproduce`, the journal, the codes of causes, and `exec`'s standard input.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Cc, Outcome, Sandbox, eventually};

const SUITE: &str = "tests:
  - {name: leaky, command: [./app, leak]}
  - {name: clean, command: [./app]}";

fn leaking_app() -> Sandbox {
    Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
}

/// Pastes the first test's `reproduce` line into a shell.
fn reproduce(sandbox: &Sandbox, run: &Outcome) -> Outcome {
    let line = run.column("tests", "reproduce")[0];
    sandbox.shell(line)
}

#[test]
fn reproduce_leaves_the_run_that_printed_it() {
    let sandbox = leaking_app();
    let run = sandbox.run_suite("", SUITE).exits(1);
    assert!(
        run.stdout.contains(run.column("tests", "reproduce")[0]),
        "{run}"
    );
    let again = reproduce(&sandbox, &run).exits(1).says("1 test in");
    assert_eq!(again.report, run.report);
    for logs in run.column("tests", "logs") {
        assert!(run.out.join(logs).is_dir());
    }
    assert!(run.out.join("again/001-leaky/report.json").is_file());
}

#[test]
fn reproduce_judges_a_test_as_its_run_did() {
    let sandbox = leaking_app();
    sandbox
        .write("a.supp", "leak:planted_leak\n")
        .write("suite.yaml", SUITE);
    sandbox.harness("run --out old suite.yaml").exits(1);

    let known = sandbox.harness("run --baseline old suite.yaml").exits(0);
    reproduce(&sandbox, &known).exits(0);
    let by_variable =
        sandbox.harness_with("run suite.yaml", &[("LSAN_OPTIONS", "suppressions=a.supp")]);
    reproduce(&sandbox, &by_variable.exits(0)).exits(0);

    // This run replaces its own baseline by a report that knows the leak.
    let against_clean = sandbox.harness("run --baseline harness-out/report.json suite.yaml");
    reproduce(&sandbox, &against_clean.exits(1)).exits(1);
}

#[test]
fn reproduce_names_one_log_of_a_folder() {
    let sandbox = leaking_app();
    sandbox.write("night/b.log", "all good\n");
    sandbox.shell("./app leak 2> 'night/a (1).log'");
    let run = sandbox
        .harness("triage night")
        .has_statuses(&["failed", "passed"]);
    reproduce(&sandbox, &run).exits(1).says("1 test in");
}

/// Starts a run whose second test hangs, and kills harness once the first test is recorded.
fn kill_midway(sandbox: &Sandbox, flags: &str) {
    let suite = "tests:
      - {name: leaky, command: [./app, leak]}
      - {name: hangs, command: 'touch started; ./app sleep 60000'}
      - {name: waits, command: [./app]}";
    sandbox.write("suite.yaml", suite);
    let arguments = format!("run -j1 --out killed {flags} suite.yaml");
    let mut command = sandbox.command(arguments.split_whitespace());
    let mut harness = command.stdout(Stdio::null()).spawn().unwrap();
    eventually(|| sandbox.path("started").exists());
    harness.kill().unwrap();
    harness.wait().unwrap();
    assert!(!sandbox.path("killed/report.json").exists());
}

#[test]
fn merge_reads_a_killed_run_as_far_as_it_got() {
    let sandbox = leaking_app();
    kill_midway(&sandbox, "");
    let merged = sandbox
        .harness("merge killed")
        .exits(1)
        .says("its journal has 1 of 3 tests");
    let merged = merged.has_statuses(&["failed", "skipped", "skipped"]);
    assert_eq!(merged.list("findings")[0]["bytes"], 1234);
    assert_eq!(
        merged.test("hangs")["problems"][0]["code"],
        "not-in-journal"
    );
}

#[test]
fn a_killed_run_is_never_green_and_keeps_what_it_knew() {
    let sandbox = leaking_app();
    sandbox.harness("exec --out old -- ./app leak").exits(1);
    kill_midway(&sandbox, "--baseline old");
    // A kill may also cut the last line short.
    sandbox.write(
        "killed/journal.jsonl",
        sandbox.read("killed/journal.jsonl") + r#"{"test":{"posi"#,
    );
    let merged = sandbox.harness("merge --findings-only killed").exits(3);
    assert_eq!(merged.column("findings", "disposition"), ["known"]);
}

#[test]
fn the_journal_alone_gives_the_same_report() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    sandbox.write("a.supp", "#: window=shutdown\nleak:vendor_leak\n");
    let suite = "suppressions: a.supp
tests:
  - {name: leaky, command: [./app, leak, vendor-leak, shift], labels: [slow]}
  - {name: broken, command: [./app, exit, '2'], retries: 1}
  - {name: follower, command: [./app], depends_on: broken}";
    sandbox.run_suite("--out run", suite).exits(1);
    let from_report = sandbox.harness("merge run").exits(1);
    fs::remove_file(sandbox.path("run/report.json")).unwrap();
    let from_journal = sandbox.harness("merge run").exits(1);
    assert_eq!(from_journal.report, from_report.report);
}

#[test]
fn a_report_gives_each_tests_proofs_and_the_codes_of_its_problems() {
    let suite = "tests:
      - {name: clean, command: [./app]}
      - {name: helper, command: 'true', helper: true}
      - {name: slow, command: [./app, sleep, '60000'], timeout: 200ms}
      - {name: raw, command: [./app, raw-exit]}
      - {name: absent, command: [./absent]}";
    let run = leaking_app().run_suite("--sanitizer lsan", suite).exits(3);
    let codes: Vec<&Value> = run
        .list("tests")
        .iter()
        .map(|test| &test["problems"][0]["code"])
        .collect();
    assert_eq!(
        json!(codes),
        json!([
            null,
            null,
            "timed-out",
            "ended-without-leak-check",
            "program-not-found"
        ])
    );
    let proofs = json!({"ran-to-end": "shown", "log-read-whole": "shown", "leak-check": "shown"});
    assert_eq!(run.test("clean")["proofs"], proofs);
    assert_eq!(run.test("helper")["proofs"]["leak-check"], "waived");
    run.says("still running at the timeout: app");
}

#[test]
fn an_event_that_harness_does_not_know_is_no_proof() {
    let suite = r#"tests:
      - {name: a, command: './app; printf "1\tnovel\t\0\n" >> $HARNESS_PROBE/probe-events'}"#;
    let run = leaking_app()
        .run_suite("", suite)
        .has_statuses(&["unchecked"]);
    assert_eq!(run.test("a")["problems"][0]["code"], "unknown-event");
}

/// `./app` leaks for each line that it reads, from a function that keeps no frame pointer.
fn reader() -> Sandbox {
    let sandbox = Sandbox::new();
    let source = "
#include <stdio.h>
#include <string.h>
__attribute__((noinline)) void echo(char *line) { fputs(strdup(line), stdout); fflush(stdout); }
int main(void) { char line[99]; while (fgets(line, sizeof line, stdin)) echo(line); }";
    sandbox
        .write("app.c", source)
        // The leak's stack is cut off, and gets a second look only if some rule might match the rest.
        .write("a.supp", "leak:^fgets$")
        .write("in put", "one\ntwo\nthree\n");
    sandbox
        .shell("gcc -g -O1 -fomit-frame-pointer -fsanitize=address app.c -o app")
        .exits(0);
    sandbox
}

#[test]
fn exec_hands_on_a_file_to_every_run() {
    let sandbox = reader();
    let without = sandbox.harness("exec -- ./app").exits(0);
    assert!(!without.stdout.contains("standard input"), "{without}");

    let run = sandbox
        .shell("$HARNESS exec --suppressions a.supp -- ./app < 'in put'")
        .exits(1)
        .says("read that file again");
    assert_eq!(
        run.file("logs/001-app/second-look/output.log"),
        "one\ntwo\nthree\n"
    );
    reproduce(&sandbox, &run).exits(1);

    let rest = sandbox
        .shell("{ read first; $HARNESS exec --suppressions a.supp -- ./app; } < 'in put'")
        .exits(1);
    assert_eq!(rest.output(), "two\nthree\n");
    assert_eq!(
        rest.file("logs/001-app/second-look/output.log"),
        "two\nthree\n"
    );
}

#[test]
fn exec_hands_on_a_pipe_and_takes_no_more_of_it_than_the_command_does() {
    let sandbox = reader();
    let run = sandbox
        .shell("cat 'in put' | $HARNESS exec -- ./app")
        .exits(1)
        .says("can be read only once");
    assert_eq!(run.output(), "one\ntwo\nthree\n");
    sandbox
        .shell("cat 'in put' | { $HARNESS exec -- true; cat; }")
        .says("one\ntwo\nthree\n");
}

#[test]
fn the_tests_of_a_suite_get_no_input() {
    let sandbox = reader();
    sandbox.write("suite.yaml", "tests: [{name: a, command: [./app]}]");
    sandbox.shell("$HARNESS run suite.yaml < 'in put'").exits(0);
}
