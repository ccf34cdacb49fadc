//! What one process proves for the others, and what each must still prove for itself.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, text};

/// Whether the probe planted a leak in `test`, to show that a real one would be seen.
fn had_canary(run: &Outcome, test: &str) -> bool {
    let logs = text(&run.test(test)["logs"]);
    let events = run.file(&format!("{logs}/probe-events"));
    if events.contains("canary\tplanted") {
        return true;
    }
    let mut files = std::fs::read_dir(run.out.join(logs)).unwrap().flatten();
    files.any(|file| file.file_name().to_string_lossy().starts_with("canary."))
}

#[rstest]
fn lsan_disable_left_on_shows_after_the_setup_is_proven(
    #[values("gcc", "clang")] family: &str,
    #[values("-fsanitize=address", "-fsanitize=leak")] flags: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = r"
        tests:
          - name: first
            command: [./app]
          - name: balanced
            command: [./app, runtime, __lsan_disable, leak, runtime, __lsan_enable]
          - name: left-on
            command: [./app, runtime, __lsan_disable, leak]
          - name: left-on-before-exec
            command: [./app, runtime, __lsan_disable, leak, exec, 'true']
          - name: left-on-by-main
            command: [./app, runtime, __lsan_disable, leak, pthread_exit]
          - name: left-on-in-handler
            command: [./app, runtime, __lsan_disable, leak, signal-stack-exit]";
    let sandbox = Sandbox::with_app(&cc, flags);
    let run = sandbox
        .run_suite("-j1", suite)
        .has_statuses(&[
            "passed",
            "passed",
            "unchecked",
            "unchecked",
            "unchecked",
            "unchecked",
        ])
        .says("__lsan_disable");
    assert!(had_canary(&run, "first"));
    assert!(!had_canary(&run, "balanced"));
    assert!(had_canary(&run, "left-on"));
}

#[test]
fn one_canary_serves_every_program_with_that_runtime_and_those_rules() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    for name in ["other", "hidden-by-its-path"] {
        sandbox.add_program(name, &Cc::gcc(), "steps.c -fsanitize=address");
    }
    let suite = r"
        tests:
          - {name: first, command: [./app]}
          - {name: other, command: [./other], env: {CASE: 2}}
          - {name: named, command: [./hidden-by-its-path]}
          - {name: own-rules, command: [./app], suppressions: blinding.supp}";
    let run = sandbox
        .write("a.supp", "leak:by-its-path\n")
        .write("blinding.supp", "leak:libasan\n")
        .run_suite("-j1 --suppressions a.supp", suite)
        .has_statuses(&["passed", "passed", "unchecked", "unchecked"]);
    assert!(had_canary(&run, "first"));
    assert!(!had_canary(&run, "other"));
    assert!(!had_canary(&run, "named"));
    assert!(had_canary(&run, "own-rules"));
}

#[rstest]
fn the_probe_stays_out_of_the_programs_way(
    #[values("pin", "pin exec true", "no-descriptors")] steps: &str,
) {
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address")
        .harness(&format!("exec --timeout 30 -- ./app {steps}"))
        .exits(0);
    assert_eq!(run.report["tests"][0]["checked"], true);
}

#[test]
fn a_library_may_interpose_what_the_probe_does() {
    let source = r"
        #include <unistd.h>
        long __sysconf(int);
        long sysconf(int name) { return name == _SC_NPROCESSORS_ONLN ? 333 : __sysconf(name); }
    ";
    let suite = r"
        tests:
          - name: a
            command: [./app, print-cores]
            env: {LD_PRELOAD: ./libcores.so}
            expect_output: 333";
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    sandbox.write("cores.c", source);
    sandbox.prepare("gcc -shared -fPIC cores.c -o libcores.so");
    sandbox.run_suite("", suite).exits(0);
}
