//! Process trees: timeouts, stragglers, parallel slots, and interruptions.

use std::path::Path;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::signals::{await_line, stop};
use crate::support::{Cc, Sandbox, eventually, skip};

fn with_lsan_app() -> Sandbox {
    Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
}

/// Those of the processes that still exist whose ids the step `print-pid` put in `output`.
fn survivors(output: &str) -> Vec<&str> {
    let mut pids: Vec<&str> = output
        .lines()
        .filter_map(|line| line.strip_prefix("pid "))
        .collect();
    assert!(!pids.is_empty(), "{output}");
    pids.retain(|pid| Path::new("/proc").join(pid).exists());
    pids
}

#[test]
fn a_timeout_ends_the_whole_tree_even_if_it_ignores_term_and_left_the_session() {
    let suite = r"
        tests:
          - name: a
            command: >-
              ./app ignore-term detach print-pid sleep 600000;
              ./app ignore-term print-pid sleep 600000
            timeout: 2s
            kill_grace: 100ms";
    let sandbox = with_lsan_app();
    let run = sandbox.run_suite("", suite).exits(3);
    assert_eq!(run.test("a")["reason"], "timed out after 2s");
    assert_eq!(survivors(&run.output()), Vec::<&str>::new());
}

#[test]
fn term_comes_before_kill_and_a_finding_outranks_the_timeout() {
    let suite = r"
        tests:
          - name: a
            command: trap 'echo farewell; exit' TERM; ./app leak; sleep 600 & wait
            timeout: 3
            kill_grace: 60";
    let sandbox = with_lsan_app();
    let run = sandbox.run_suite("", suite).exits(1);
    assert!(run.output().contains("farewell"));
}

#[test]
fn a_straggler_is_stopped_and_matters_only_if_it_owed_a_check() {
    let suite = r"
        defaults: {shutdown_grace: 500ms}
        tests:
          - name: utility
            command: ./app; sleep 600 &
          - name: workload
            command: |
              ./app
              ./app print up sleep 600000 >up &
              until [ -s up ]; do sleep 0.1; done";
    with_lsan_app()
        .run_suite("--sanitizer lsan", suite)
        .has_statuses(&["passed", "unchecked"])
        .says("outlived `shutdown_grace`");
}

#[test]
fn tests_run_side_by_side_and_each_owns_its_orphans() {
    // Each test waits for the other's file, so they can only finish if they run together.
    let suite = r"
        defaults: {timeout: 60}
        tests:
          - name: leaky
            command: touch 1; until [ -e 2 ]; do sleep 0.01; done; ./app detach sleep 300 leak
          - name: clean
            command: touch 2; until [ -e 1 ]; do sleep 0.01; done; ./app";
    with_lsan_app()
        .run_suite("-j2", suite)
        .has_statuses(&["failed", "passed"]);
}

#[test]
fn locks_and_serial_tests_keep_tests_apart() {
    // `mkdir` fails if another of these tests is running.
    let suite = r"
        tests:
          - {name: a, locks: x, command: mkdir busy && ./app sleep 100 && rmdir busy}
          - {name: b, locks: [y, x], command: mkdir busy && ./app sleep 100 && rmdir busy}
          - {name: c, serial: true, command: mkdir busy && ./app sleep 100 && rmdir busy}";
    with_lsan_app().run_suite("-j3", suite).exits(0);
}

#[rstest]
fn a_signal_stops_the_tests_and_keeps_what_finished(
    #[values(Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL)] signal: Signal,
) {
    let suite = r"
        tests:
          - {name: done, command: [./app]}
          - {name: long, command: ./app print-pid sleep 600000 > pids}
          - {name: never, command: [./app]}";
    let sandbox = with_lsan_app();
    let harness = sandbox
        .write("suite.yaml", suite)
        .command(["run", "-j1", "suite.yaml"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let pids = await_line(&sandbox, "pids");
    sandbox
        .harness("run suite.yaml")
        .exits(2)
        .says("another run is writing to");

    let run = stop(&sandbox, harness, signal);
    eventually(|| survivors(&pids).is_empty());
    let journal = run.file("results.jsonl");
    assert!(
        journal.starts_with(r#"{"name":"done","status":"passed""#),
        "{journal}"
    );
    if signal == Signal::SIGKILL {
        assert!(run.report.is_null());
    } else {
        run.exits(128 + signal as i32)
            .has_statuses(&["passed", "broken", "skipped"]);
    }
}

#[rstest]
fn no_process_outlives_a_supervisor_that_is_killed(#[values(false, true)] with_harness: bool) {
    // The daemon has left the session, ignores TERM, and has nothing of harness in its environment.
    let suite = r"
        tests:
          - name: a
            command: |
              ./app detach ignore-term print-pid exec /usr/bin/env -i /bin/sleep 600 >daemon
              echo $PPID >supervisor
              ./app print-pid sleep 600000 >command";
    let sandbox = with_lsan_app();
    let mut harness = sandbox
        .write("suite.yaml", suite)
        .command(["run", "suite.yaml"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let pids = await_line(&sandbox, "daemon") + &await_line(&sandbox, "command");
    let supervisor = Pid::from_raw(sandbox.read("supervisor").trim().parse().unwrap());
    if with_harness {
        // A stopped supervisor cannot end the test when it sees harness go.
        kill(supervisor, Signal::SIGSTOP).unwrap();
        harness.kill().unwrap();
    }
    kill(supervisor, Signal::SIGKILL).unwrap();

    let run = sandbox.outcome(&harness.wait_with_output().unwrap());
    if with_harness {
        eventually(|| survivors(&pids).is_empty());
    } else {
        assert_eq!(survivors(&pids), Vec::<&str>::new());
        run.has_statuses(&["broken"])
            .says("lost its supervisor process: signal: 9");
    }
}

#[test]
fn a_child_that_gives_up_root_and_cannot_write_its_log_is_no_pass() {
    if !nix::unistd::geteuid().is_root() {
        skip("root");
        return;
    }
    with_lsan_app()
        .harness("exec -- sh -c 'chmod 755 $HARNESS_PROBE; ./app fork drop-root exec ./app leak 2>/dev/null; true'")
        .has_statuses(&["unchecked"])
        .says("could not open its log");
}
