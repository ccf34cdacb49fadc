//! `--coverage`, `must_run`, and what uses them.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, repository};

const FLAGS: &str = "-fsanitize=address -fprofile-instr-generate";

/// How often the stored profile says that `function` was entered.
fn entries(run: &Outcome, function: &str) -> u64 {
    let profile = run.file("coverage.proftext");
    let record = profile
        .split("\n\n")
        .find(|record| {
            record
                .lines()
                .any(|line| line.rsplit([':', ';']).next() == Some(function))
        })
        .unwrap();
    record
        .split("# Counter Values:\n")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[rstest]
#[case("vendor-leak")]
#[case("vendor-leak _exit")]
#[case("vendor-leak quick_exit")]
#[case("vendor-leak failed-exec exec true")]
#[case("vendor-leak use-after-free")]
#[case("vendor-leak segv")]
#[case("vendor-leak fork-_exit fork-exit")]
#[case("fork vendor-leak _exit")]
#[case("vendor-leak daemon")]
fn a_profile_survives_each_ending_and_counts_once(#[case] steps: &str) {
    let Some(clang) = Cc::named("clang") else {
        return;
    };
    let sandbox = Sandbox::with_app(&clang, FLAGS);
    let run = sandbox
        .harness(&format!("exec --coverage -- ./app {steps}"))
        .says("functions ran under the sanitizer");
    assert_eq!(
        (entries(&run, "vendor_leak"), entries(&run, "planted_leak")),
        (1, 0)
    );
    assert_eq!(run.report["coverage"]["missing"], serde_json::json!([]));
    assert!(run.file("report.html").contains("planted_leak"));
}

#[test]
fn a_library_that_is_loaded_late_is_covered_however_the_process_ends() {
    let Some(clang) = Cc::named("clang") else {
        return;
    };
    let sandbox = Sandbox::with_app(&clang, "-fsanitize=address");
    sandbox.add_program(
        "libplugin.so",
        &clang,
        &format!("plugin.c {FLAGS} -shared -fPIC -DNAME=plugin"),
    );
    for steps in [
        "call ./libplugin.so plugin_clean",
        "call ./libplugin.so plugin_clean _exit",
        "call-unload ./libplugin.so plugin_clean _exit",
    ] {
        assert_eq!(
            entries(
                &sandbox
                    .harness(&format!("exec --coverage -- ./app {steps}"))
                    .exits(0),
                "plugin_clean"
            ),
            1,
            "{steps}"
        );
    }
}

#[rstest]
#[case("", "kill", "was killed")]
#[case("-s", "_exit", "is stripped")]
#[case("-Wl,--defsym=__llvm_profile_runtime=0", "", "wrote no profile")]
fn missing_data_is_said_and_is_never_zero_percent(
    #[case] flags: &str,
    #[case] steps: &str,
    #[case] cause: &str,
) {
    let Some(clang) = Cc::named("clang") else {
        return;
    };
    let sandbox = Sandbox::with_app(&clang, &format!("{FLAGS} {flags}"));
    let run = sandbox
        .harness(&format!("exec --coverage -- ./app {steps}"))
        .says("no coverage data")
        .says(cause);
    assert!(run.report["coverage"]["functions"].is_null());
}

#[test]
fn must_run_makes_a_test_unchecked_unless_the_function_ran() {
    let Some(clang) = Cc::named("clang") else {
        return;
    };
    let sandbox = Sandbox::new();
    let suite = format!(
        "builds: [{{name: app, sources: '{}'}}]
defaults: {{env: {{LSAN_OPTIONS: suppressions=a.supp}}}}
tests:
  - {{name: ran, command: ['${{build.app}}'], must_run: [keep_samples, 'tool::keep_counters()', _ZN4tool12keep_samplesEv]}}
  - {{name: never ran, command: ['${{build.app}}', clean], must_run: keep_samples}}
  - {{name: has no function, command: ['${{build.app}}'], must_run: keep}}
  - {{name: checked, command: ['${{build.app}}']}}",
        repository("harness/tests/programs/containers.cpp")
    );
    let run = sandbox
        .write("a.supp", "leak:tool::keep_")
        .run_suite(&format!("--sanitizer asan --cc {}", clang.0), &suite)
        .exits(3);
    for test in &run
        .has_statuses(&["passed", "unchecked", "unchecked", "passed"])
        .list("tests")[1..]
    {
        assert!(
            test["reason"]
                .as_str()
                .unwrap()
                .contains(test["name"].as_str().unwrap()),
            "{test}"
        );
    }
    assert!(!sandbox.path("default.profraw").exists());
    sandbox
        .run_suite("--sanitizer asan --cc gcc --filter '^ran$'", &suite)
        .exits(3)
        .says("no coverage data");
}

#[test]
fn the_shipped_suite_proves_its_detach_path_and_a_finalize_at_exit() {
    let Some(clang) = Cc::named("clang") else {
        return;
    };
    let sandbox = Sandbox::new();
    let run = |filter: &str| {
        sandbox
            .harness(&format!(
                "run --coverage --sanitizer asan --cc {} --filter {filter} '{}'",
                clang.0,
                repository("suites/rocprof.yaml")
            ))
            .exits(0)
    };
    run("detach-path-ran").has_statuses(&["passed"]);
    // The stand-in finalizes the tool from an exit handler.
    assert_eq!(
        entries(
            &run("transpose-traced"),
            "_ZN11rocprofiler4tool13tool_finalizeEPv"
        ),
        1
    );
}

#[test]
fn audit_tells_code_that_no_longer_leaks_from_code_that_never_ran() {
    let Some(clang) = Cc::named("clang") else {
        return;
    };
    let sandbox = Sandbox::with_app(&clang, FLAGS);
    sandbox
        .write(
            "a.supp",
            "leak:do_nothing\nleak:vendor_leak\nleak:libother.so\n",
        )
        .harness("exec --coverage --out 1 --suppressions a.supp -- ./app thread")
        .exits(0);
    sandbox.harness("merge 1").exits(0).says("functions ran");
    let audit: serde_json::Value = serde_json::from_str(
        &sandbox
            .harness("suppressions audit --json harness-out")
            .stdout,
    )
    .unwrap();
    assert_eq!(
        [0, 1, 2].map(|at| audit["rules"][at]["code"].as_str()),
        [Some("ran"), Some("never-ran"), None]
    );
    sandbox
        .harness("suppressions audit 1")
        .says("delete this rule")
        .says("never ran");
}

#[test]
fn samples_put_the_hottest_finding_first() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=undefined");
    sandbox.write(
        "hot.prof",
        "overflow_sum:10:1\n 1: 10\nbad_shift:9000:1\n 1: 9000\nmain:99999:1\n 1: 99999\n",
    );
    let run = sandbox
        .harness("exec --samples hot.prof -- ./app overflow shift")
        .exits(1);
    assert_eq!(
        run.column("findings", "kind"),
        ["invalid-shift-exponent", "signed-integer-overflow"]
    );
}
