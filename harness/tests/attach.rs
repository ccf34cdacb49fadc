//! `attach:` tests: readiness, the attacher, ptrace, and the stop signal.

use rstest::rstest;

use crate::support::{Cc, Sandbox};
use crate::window::{Toolchain, toolchain};

/// A sandbox with `./target`, and with `./tracer`, an attacher that leaves a tracer behind.
fn with_target(toolchain: &Toolchain) -> Sandbox {
    let sandbox = Sandbox::new();
    let recipe = format!("target.c {}", toolchain.flags);
    sandbox.add_program("target", &toolchain.cc, &recipe);
    sandbox.add_program("tracer", &Cc::gcc(), "lingering_tracer.c");
    sandbox
}

#[rstest]
fn the_target_gets_its_leak_check_however_it_takes_the_stop_signal(
    #[values("gcc-lsan", "gcc-asan", "clang-asan-shared")] name: &str,
) {
    let Some(toolchain) = toolchain(name) else {
        return;
    };
    let ways = ["handles", "dies", "re-raises", "one-shot", "allocates"];
    let two_tests = r"
        - name: HOW
          command: [./target, HOW]
          attach: {command: [./tracer, '${pid}', 300], expect_tool: false}
          reject_output: woke up
        - name: HOW leak
          command: ./target HOW leak; true
          attach: {command: [./tracer, '${pid}', 300], expect_tool: false}
          reject_output: woke up";
    let mut suite = String::from("tests:");
    for how in ways {
        suite += &two_tests.replace("HOW", how);
    }

    // These tests mostly sleep, so more of them can run at a time than there are cores.
    let flags = format!("-j5 --sanitizer {}", toolchain.sanitizer);
    let run = with_target(&toolchain)
        .run_suite(&flags, &suite)
        .has_statuses(&["passed", "failed"].repeat(ways.len()));
    assert!(run.output().ends_with("output complete\n"));
    // Only the planted leaks are found, and not the block that the traced thread holds.
    assert_eq!(run.numbers("findings", "bytes"), [5 * 99]);
}

#[test]
fn a_profiler_that_wraps_sigaction_neither_hangs_the_target_nor_costs_it_the_leak_check() {
    let sandbox = with_target(&toolchain("gcc-lsan").unwrap());
    sandbox.add_program(
        "wrapper.so",
        &Cc::gcc(),
        "mock_signal_wrapper.c -shared -fPIC",
    );
    let ways = ["dies", "handles", "one-shot", "takes-info"];
    let mut suite = String::from("tests:");
    for how in ways {
        suite += &r"
        - name: HOW
          command: [./target, HOW, leak]
          env: {LD_PRELOAD: ./wrapper.so}
          attach: {command: 'true', expect_tool: false}
          expect_output: finalized"
            .replace("HOW", how);
    }
    let run = sandbox
        .run_suite("-j4", &suite)
        .has_statuses(&["failed"; 4]);
    for test in run.list("tests") {
        assert_eq!(test["problems"], serde_json::json!([]), "{run}");
    }
    assert_eq!(run.numbers("findings", "bytes"), [4 * 99]);
}

#[test]
fn the_attacher_runs_once_per_cycle_without_the_sanitizer() {
    let sandbox = with_target(&toolchain("gcc-asan").unwrap());
    let suite = r#"
        tests:
          - name: a
            command: [./target, handles]
            env: {ASAN_OPTIONS: redzone=32}
            attach:
              command: >-
                read line;
                echo "$(cat /proc/${pid}/comm) [$LD_PRELOAD$ASAN_OPTIONS$HARNESS_PROBE]"
                | tee -a calls
              ready_output: ^listening$
              expect_output: target
              expect_tool: false
              hold: 10ms
              cycles: 3"#;
    sandbox.run_suite("", suite).exits(0);
    assert_eq!(sandbox.read("calls"), "target []\n".repeat(3));
}

#[test]
fn whatever_goes_wrong_breaks_the_test_and_is_named() {
    let suite = r"
        tests:
          - name: the attacher exited with status 1
            command: [./target, dies]
            attach: {command: 'false'}
          - name: did not print `success`
            command: [./target, dies]
            attach: {command: echo failure, expect_output: success}
          - name: no ptrace rights
            command: [./target, dies]
            attach: {command: 'echo ptrace: Operation not permitted; exit 1'}
          - name: still traced
            command: [./target, dies]
            shutdown_grace: 2s
            attach: {command: [./tracer, '${pid}', 600000]}
          - name: still running
            command: [./target, ignores]
            shutdown_grace: 300ms
            attach: {command: 'true'}
          - name: timed out waiting
            command: [./target, dies]
            timeout: 500ms
            attach: {command: 'true', ready_thread: other}
          - name: before it had a thread
            command: 'true'
            attach: {command: 'true'}
          - name: timed out after
            command: [./target, dies]
            timeout: 2s
            attach: {command: sleep 600}";
    with_target(&toolchain("gcc-lsan").unwrap())
        .run_suite("-j4", suite)
        .has_statuses(&["broken"; 8])
        .has_names_in_reasons(0);
}
