//! `run --rerun-failed`, `run --resume`, the next step, and `exec --retries`.

use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::{Cc, Outcome, Sandbox, eventually, has, repository};

fn leaking_app() -> Sandbox {
    Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
}

/// The command that a run's last line names.
pub fn next_step(run: &Outcome) -> &str {
    let last = run.stdout.lines().last().unwrap_or_default();
    let Some(command) = last.strip_prefix("Next: ") else {
        panic!("no next step in:\n{run}");
    };
    command
}

/// The name and the hash of each file in a folder, apart from the runs in its `again/`.
pub fn contents(sandbox: &Sandbox, folder: &str) -> String {
    let line = "find . -path ./again -prune -o -type f -exec sha256sum {} + | sort";
    sandbox.shell(&format!("cd {folder} && {line}")).stdout
}

#[test]
fn a_rerun_takes_what_went_wrong_with_its_flags_from_any_folder() {
    let sandbox = leaking_app();
    sandbox.write("a.supp", "leak:vendor_leak\n");
    sandbox.write("step", "leak");
    let suite = "tests:
      - {name: setup, command: [./app]}
      - {name: fine, command: [./app]}
      - {name: leaky, command: './app vendor-leak $(cat step)', depends_on: setup}
      - {name: broken, command: './app && test ! -s step'}
      - {name: blocked, command: [./app], depends_on: broken}
      - {name: skipped, command: [./app], requires: {files: absent}}
      - {name: left-out, command: [./app, leak]}";
    let flags = "--suppressions a.supp --exclude left-out";
    sandbox.run_suite(flags, suite).exits(1);
    let before = contents(&sandbox, "harness-out");

    let still_red = sandbox.harness_with("run --rerun-failed harness-out", &[("CC", "gcc")]);
    let still_red = still_red.exits(1).says("harness-out/again/rerun-1");
    sandbox.shell(next_step(&still_red)).exits(1);
    for out in ["harness-out", "harness-out/logs/x", "new/../harness-out/"] {
        let refused = sandbox.harness(&format!("run --rerun-failed harness-out --out {out}"));
        refused.exits(2).says("would overwrite");
    }
    let with_flag = sandbox.harness("run --rerun-failed harness-out --cc gcc");
    with_flag.exits(2).says("cannot be given --cc");

    sandbox.write("step", "");
    let script = "mkdir far; cd far; $HARNESS run --rerun-failed ../harness-out";
    sandbox.shell(script).exits(0);
    let report: Value = serde_json::from_str(&sandbox.read("far/harness-out/report.json")).unwrap();
    let tests = report["tests"].as_array().unwrap().iter();
    let names: Vec<&Value> = tests.map(|test| &test["name"]).collect();
    assert_eq!(names, ["setup", "leaky", "broken", "blocked"]);
    assert_eq!(report["run"]["is_partial"], true);
    assert_eq!(contents(&sandbox, "harness-out"), before);

    let of_green = sandbox.harness("run --rerun-failed far/harness-out");
    of_green.exits(0).says("Nothing to run again");
}

#[test]
fn a_rerun_is_not_green_by_leaving_a_test_out() {
    let sandbox = leaking_app();
    sandbox.write("node-has-it", "");
    let suite = "tests:
      - {name: setup, command: [./app]}
      - {name: leaky, command: [./app, leak], depends_on: setup, requires: {files: node-has-it}}";
    sandbox.run_suite("--out night", suite).exits(1);
    sandbox.prepare("rm node-has-it");
    let skipped = sandbox.harness("run --rerun-failed night --out second");
    skipped.exits(3).says("it was to repeat `leaky`");
    sandbox.harness("run --rerun-failed second").exits(3);

    let none = sandbox.harness("run --out none --filter x suite.yaml");
    sandbox.shell(next_step(&none)).exits(0).says("leaky");
    let of_nothing = sandbox.harness("run --rerun-failed none");
    of_nothing.exits(3).says("No test was selected");
    sandbox.write("suite.yaml", suite.replace("leaky", "renamed"));
    let renamed = sandbox.harness("run --rerun-failed night");
    renamed.exits(2).says("no longer has any");
}

#[test]
fn a_folder_that_cannot_be_run_again_says_what_it_is() {
    let sandbox = leaking_app();
    sandbox.harness("exec --out part -- ./app leak").exits(1);
    let merged = sandbox.harness("merge --out merged part").exits(1);
    sandbox
        .shell(next_step(&merged))
        .exits(1)
        .says("planted_leak");
    sandbox.write("a.log", "fine\n");
    sandbox.harness("triage --out triaged a.log");
    let released = repository("harness/tests/released/v1/project/runs/night/report.json");
    sandbox.write("old/report.json", std::fs::read(released).unwrap());

    for command in ["run --rerun-failed", "run --resume"] {
        for (folder, words) in [
            ("merged", "is a merged report"),
            ("triaged", "is from `triage`"),
            ("old", "no journal"),
            (".", "holds no run"),
        ] {
            let refused = sandbox.harness(&format!("{command} {folder}"));
            refused.exits(2).says(words);
        }
    }
}

#[test]
fn a_rerun_of_exec_gets_the_same_input_or_refuses() {
    let sandbox = leaking_app();
    sandbox.write("steps", "leak");
    let exec = "$HARNESS exec --out night -- sh -c './app $(cat)'";
    sandbox.shell(&format!("{exec} <steps")).exits(1);
    sandbox.harness("run --rerun-failed night").exits(1);
    sandbox.shell(&format!("cat steps | {exec}")).exits(1);
    let without = sandbox.harness("run --rerun-failed night");
    without.exits(2).says("give the same input");
    let piped = sandbox.shell("echo leak | $HARNESS run --rerun-failed night");
    piped.exits(1);
}

#[test]
fn exec_retries_a_broken_command() {
    let script = "./app; test -e tried || { touch tried; exit 1; }";
    let run = leaking_app().harness(&format!("exec --retries 1 -- sh -c '{script}'"));
    let run = run.exits(0);
    assert_eq!(run.report["summary"]["flaky"], 1);
    assert!(!run.stdout.contains("Next:"), "{run}");
}

/// Each test notes that it ran, and waits while a file `hold-NAME` exists.
const STEP: &str = r#"#!/bin/sh
echo "$1" >>ran
if [ -e "hold-$1" ]; then touch "at-$1"; ./app sleep 60000; fi
shift
exec ./app "$@"
"#;

const NIGHT: &str = "suppressions: a.supp
tests:
  - {name: known, command: [./step, known, leak, vendor-leak]}
  - {name: setup, command: [./step, setup]}
  - {name: first, command: [./step, first, vendor-leak], depends_on: setup}
  - {name: broken, command: [./step, broken, exit, 5]}
  - {name: second, command: [./step, second, vendor-leak, large-leak]}
  - {name: blocked, command: [./step, blocked], depends_on: broken}
";

fn night() -> Sandbox {
    let sandbox = leaking_app();
    sandbox.add_script("step", STEP);
    sandbox.write("a.supp", "leak:vendor_leak\n");
    sandbox.write("suite.yaml", NIGHT);
    sandbox
}

/// Starts harness, and returns once the test `name` is waiting.
fn start_until(sandbox: &Sandbox, arguments: &str, name: &str) -> Child {
    sandbox.write(&format!("hold-{name}"), "");
    let mut command = sandbox.command(arguments.split_whitespace());
    let harness = command.stdout(Stdio::null()).spawn().unwrap();
    eventually(|| sandbox.path(format!("at-{name}")).exists());
    sandbox.prepare(&format!("rm hold-{name} at-{name}"));
    harness
}

fn stop(mut harness: Child, signal: Signal) {
    kill(Pid::from_raw(harness.id().cast_signed()), signal).unwrap();
    harness.wait().unwrap();
}

/// A report without what differs between any two runs.
fn timeless(mut report: Value) -> Value {
    report["run"]["started"].take();
    report["run"]["started_nanos"].take();
    report["run"]["seconds"].take();
    for test in report["tests"].as_array_mut().unwrap() {
        test["seconds"].take();
    }
    for finding in report["findings"].as_array_mut().unwrap() {
        *finding = [
            "fingerprint",
            "disposition",
            "bytes",
            "occurrences",
            "tests",
        ]
        .map(|field| finding[field].take())
        .into();
    }
    report
}

#[test]
fn a_run_that_is_stopped_twice_gives_the_report_of_one_that_never_was() {
    let sandbox = night();
    sandbox.harness("exec --out old -- ./app leak").exits(1);
    let line = "run -j1 --shard 1/1 --baseline old suite.yaml";
    let whole = sandbox.harness(line).exits(1);
    sandbox.prepare("rm ran");

    let harness = start_until(&sandbox, line, "first");
    for flag in ["--resume", "--rerun-failed"] {
        let early = sandbox.harness(&format!("run {flag} harness-out"));
        early.exits(2).says("is still going");
    }
    stop(harness, Signal::SIGKILL);
    sandbox.prepare(r#"printf '{"test":{"posi' >>harness-out/journal.jsonl"#);
    sandbox.prepare("printf logs/00 >>harness-out/.harness-files");
    let harness = start_until(&sandbox, "run --resume harness-out", "second");
    stop(harness, Signal::SIGTERM);

    let script = r#"here=$PWD; cd /; $HARNESS run --resume "$here/harness-out""#;
    let resumed = sandbox.shell(script).exits(1).says("2 of 6 tests to run");
    assert_eq!(timeless(resumed.report.clone()), timeless(whole.report));
    let ran = sandbox.read("ran").replace('\n', " ");
    assert_eq!(ran, "known setup first setup first broken second second ");
    assert_eq!(resumed.file("results.jsonl").lines().count(), 6);
    assert_eq!(
        sandbox.path("harness-out/logs").read_dir().unwrap().count(),
        5
    );

    let before = contents(&sandbox, "harness-out");
    let complete = sandbox.harness("run --resume harness-out");
    complete.exits(1).says("complete already");
    assert_eq!(contents(&sandbox, "harness-out"), before);
}

#[test]
fn resume_says_what_has_changed_and_leaves_the_run() {
    let sandbox = night();
    sandbox.harness("exec --out night -- ./app leak").exits(1);
    // The run replaces its own baseline, and is then moved with its copy of that.
    let line = "run -j1 --out night --baseline night suite.yaml";
    stop(start_until(&sandbox, line, "first"), Signal::SIGINT);
    sandbox.prepare("mv night moved");
    let before = contents(&sandbox, "moved");
    for (file, words) in [
        ("suite.yaml", "the suite file has changed, first on line 9"),
        ("a.supp", "the rule file a.supp has changed"),
        ("moved/inputs/baseline.json", "the baseline has changed"),
    ] {
        let content = sandbox.read(file);
        sandbox.write(file, format!("{content}\n"));
        sandbox.harness("run --resume moved").exits(2).says(words);
        sandbox.write(file, content);
    }
    assert_eq!(contents(&sandbox, "moved"), before);
    sandbox.harness("run --resume moved").exits(1);
    assert!(
        sandbox
            .read("moved/report.json")
            .contains(r#""disposition": "known""#)
    );
}

#[test]
fn ctest_fixtures_are_set_up_and_cleaned_up_again() {
    if !has("ctest") {
        return;
    }
    let sandbox = night();
    let tests = "add_test(up ./step up)
        add_test(other ./step other)
        add_test(user ./step user leak)
        add_test(down ./step down)
        set_tests_properties(up PROPERTIES FIXTURES_SETUP f)
        set_tests_properties(user PROPERTIES FIXTURES_REQUIRED f)
        set_tests_properties(down PROPERTIES FIXTURES_CLEANUP f)\n";
    sandbox.write("CTestTestfile.cmake", tests);
    let line = "run --out night --ctest .";
    stop(start_until(&sandbox, line, "user"), Signal::SIGKILL);
    sandbox.write("CTestTestfile.cmake", tests.replace(" leak", ""));
    let changed = sandbox.harness("run --resume night").exits(2);
    changed.says("`user` of the CTest tree has changed");
    sandbox.write("CTestTestfile.cmake", tests);

    for again in [
        "run --resume night",
        "run --rerun-failed night",
        "replay night user",
    ] {
        sandbox.prepare("rm ran");
        sandbox.harness(again).exits(1);
        assert_eq!(sandbox.read("ran"), "up\nuser\ndown\n", "{again}");
    }
}

#[test]
fn a_resumed_run_has_the_coverage_of_all_its_tests() {
    let Some(clang) = Cc::clang() else {
        return;
    };
    let sandbox = night();
    sandbox.prepare("rm app");
    sandbox.add_program(
        "app",
        &clang,
        "steps.c -fsanitize=leak -fprofile-instr-generate",
    );
    let line = "run -j1 --coverage --cc clang-19 --filter known|setup suite.yaml";
    let whole = sandbox.harness(line).exits(1);
    let profile = whole.file("coverage.proftext");
    stop(start_until(&sandbox, line, "setup"), Signal::SIGKILL);
    let resumed = sandbox.harness("run --resume harness-out").exits(1);
    assert_eq!(resumed.report["coverage"], whole.report["coverage"]);
    assert_eq!(resumed.file("coverage.proftext"), profile);
}

#[test]
fn the_slurm_job_resumes_when_it_is_requeued() {
    let sandbox = night();
    let line = "run -j1 --shard 1/1 --out night/shard-1 suite.yaml";
    stop(start_until(&sandbox, line, "second"), Signal::SIGKILL);
    sandbox.prepare("rm ran");
    let job = repository("ci/slurm/shard.sbatch");
    let script = format!(
        "SLURM_ARRAY_TASK_ID=1 SLURM_RESTART_COUNT=1 bash '{job}' $HARNESS night 1 suite.yaml"
    );
    sandbox.shell(&script).exits(1).says("6 tests");
    assert_eq!(sandbox.read("ran"), "second\n");
}
