//! Process trees: timeouts, stragglers, parallel slots, and interruptions.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, eventually, skip_anywhere};

fn sandbox() -> Sandbox {
    Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
}

/// Of the pids that `print-pid` printed.
fn survivors(output: &str) -> Vec<&str> {
    let pids: Vec<_> = output
        .lines()
        .filter_map(|line| line.strip_prefix("pid "))
        .collect();
    assert!(!pids.is_empty(), "{output}");
    pids.into_iter()
        .filter(|pid| std::path::Path::new("/proc").join(pid).exists())
        .collect()
}

#[test]
fn a_timeout_ends_the_whole_tree_even_if_it_ignores_term_and_left_the_session() {
    let command =
        "./app ignore-term detach print-pid sleep 600000; ./app ignore-term print-pid sleep 600000";
    let sandbox = sandbox();
    let run = sandbox
        .run_suite(
            "",
            &format!("tests: [{{name: a, command: {command}, timeout: 2s, kill_grace: 100ms}}]"),
        )
        .exits(3);
    assert_eq!(run.test("a")["reason"], "timed out after 2s");
    assert_eq!(survivors(&run.output()), [""; 0]);
}

#[test]
fn term_comes_before_kill_and_a_finding_outranks_the_timeout() {
    let suite = "tests: [{name: a, timeout: 3, kill_grace: 60, command: \"trap 'echo farewell; exit' TERM; ./app leak; sleep 600 & wait\"}]";
    assert!(
        sandbox()
            .run_suite("", suite)
            .exits(1)
            .output()
            .contains("farewell")
    );
}

#[test]
fn a_straggler_is_stopped_and_matters_only_if_it_owed_a_check() {
    let run = sandbox().run_suite(
        "--sanitizer lsan",
        "defaults: {shutdown_grace: 500ms}
tests:
  - {name: utility, command: ./app; sleep 600 &}
  - {name: workload, command: './app; ./app print up sleep 600000 >up & until [ -s up ]; do sleep 0.1; done'}",
    );
    run.has_statuses(&["passed", "unchecked"])
        .says("outlived `shutdown_grace`");
}

#[test]
fn tests_run_side_by_side_and_each_owns_its_orphans() {
    let run = sandbox().run_suite(
        "-j2",
        "defaults: {timeout: 60}
tests:
  - {name: leaky, command: 'touch 1; until [ -e 2 ]; do sleep 0.01; done; ./app detach sleep 300 leak'}
  - {name: clean, command: 'touch 2; until [ -e 1 ]; do sleep 0.01; done; ./app'}",
    );
    run.has_statuses(&["failed", "passed"]);
}

#[test]
fn locks_and_serial_tests_keep_tests_apart() {
    let alone = "command: mkdir busy && ./app sleep 100 && rmdir busy";
    let suite = format!(
        "tests: [{{name: a, locks: x, {alone}}}, {{name: b, locks: [y, x], {alone}}}, {{name: c, serial: true, {alone}}}]"
    );
    sandbox().run_suite("-j3", &suite).exits(0);
}

#[rstest]
fn a_signal_stops_the_tests_and_keeps_what_finished(
    #[values(Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL)] signal: Signal,
) {
    let sandbox = sandbox();
    sandbox.write("pids", "").write(
        "suite.yaml",
        "tests: [{name: done, command: [./app]}, {name: long, command: ./app print-pid sleep 600000 > pids}, {name: never, command: [./app]}]",
    );
    let harness = sandbox
        .command(["run", "-j1", "suite.yaml"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    eventually(|| sandbox.read("pids").ends_with('\n'));
    sandbox
        .harness("run suite.yaml")
        .exits(2)
        .says("another run is writing to");
    kill(Pid::from_raw(harness.id().cast_signed()), signal).unwrap();
    let run = Outcome::new(
        &harness.wait_with_output().unwrap(),
        sandbox.path("harness-out"),
    );

    eventually(|| survivors(&sandbox.read("pids")).is_empty());
    assert!(
        run.file("results.jsonl")
            .starts_with(r#"{"name":"done","status":"passed""#)
    );
    if signal == Signal::SIGKILL {
        assert!(run.report.is_null());
    } else {
        run.exits(128 + signal as i32)
            .has_statuses(&["passed", "broken", "skipped"]);
    }
}

#[test]
fn a_child_that_gives_up_root_and_cannot_write_its_log_is_no_pass() {
    if !nix::unistd::geteuid().is_root() {
        return skip_anywhere("root");
    }
    let run =
        sandbox().harness("exec -- sh -c './app fork drop-root exec ./app leak 2>/dev/null; true'");
    run.has_statuses(&["unchecked"])
        .says("could not open its log");
}
