//! What one process proves for the others, and what each must still prove for itself.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox};

fn had_canary(run: &Outcome, test: &str) -> bool {
    let logs = run.test(test)["logs"].as_str().unwrap();
    let is_own_log =
        |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with("canary.");
    run.file(&format!("{logs}/probe-events"))
        .contains("canary\tplanted")
        || std::fs::read_dir(run.out.join(logs))
            .unwrap()
            .flatten()
            .any(is_own_log)
}

#[rstest]
fn lsan_disable_left_on_shows_after_the_setup_is_proven(
    #[values("gcc", "clang")] family: &str,
    #[values("-fsanitize=address", "-fsanitize=leak")] flags: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = "tests:
      - {name: first, command: [./app]}
      - {name: balanced, command: [./app, runtime, __lsan_disable, leak, runtime, __lsan_enable]}
      - {name: left-on, command: [./app, runtime, __lsan_disable, leak]}
      - {name: left-on-before-exec, command: [./app, runtime, __lsan_disable, leak, exec, 'true']}
      - {name: left-on-by-main, command: [./app, runtime, __lsan_disable, leak, pthread_exit]}
      - {name: left-on-in-handler, command: [./app, runtime, __lsan_disable, leak, signal-stack-exit]}";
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
    assert_eq!(
        ["first", "balanced", "left-on"].map(|test| had_canary(&run, test)),
        [true, false, true]
    );
}

#[test]
fn one_canary_serves_every_program_with_that_runtime_and_those_rules() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    for name in ["other", "hidden-by-its-path"] {
        sandbox.add_program(name, &Cc::gcc(), "steps.c -fsanitize=address");
    }
    sandbox
        .write("a.supp", "leak:by-its-path\n")
        .write("blinding.supp", "leak:libasan\n");
    let suite = "tests:
      - {name: first, command: [./app]}
      - {name: other, command: [./other], env: {CASE: 2}}
      - {name: named, command: [./hidden-by-its-path]}
      - {name: own-rules, command: [./app], suppressions: blinding.supp}";
    let run = sandbox
        .run_suite("-j1 --suppressions a.supp", suite)
        .has_statuses(&["passed", "passed", "unchecked", "unchecked"]);
    assert_eq!(
        ["first", "other", "named", "own-rules"].map(|test| had_canary(&run, test)),
        [true, false, false, true]
    );
}

#[rstest]
fn the_probe_stays_out_of_the_programs_way(
    #[values("pin", "pin exec true", "no-descriptors")] steps: &str,
) {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let run = sandbox
        .harness(&format!("exec --timeout 30 -- ./app {steps}"))
        .exits(0);
    assert_eq!(run.report["tests"][0]["checked"], true);
}

#[test]
fn a_library_may_interpose_what_the_probe_does() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let source = "#include <unistd.h>\nlong __sysconf(int);\n\
                  long sysconf(int name) { return name == _SC_NPROCESSORS_ONLN ? 333 : __sysconf(name); }";
    duct::cmd!(
        "gcc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-o",
        sandbox.path("libcores.so")
    )
    .stdin_bytes(source)
    .run()
    .unwrap();
    let suite = "tests: [{name: a, command: [./app, print-cores], env: {LD_PRELOAD: ./libcores.so}, expect_output: 333}]";
    sandbox.run_suite("", suite).exits(0);
}
