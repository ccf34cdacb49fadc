//! `--coverage`, `must_run`, and what uses them.

use rstest::rstest;
use serde_json::json;

use crate::support::{Cc, Outcome, Sandbox, repository};

const FLAGS: &str = "-fsanitize=address -fprofile-instr-generate";

/// How often the stored profile says that `function` was entered.
fn entries(run: &Outcome, function: &str) -> u64 {
    // The name of a static function follows that of its file, and a colon or a semicolon.
    let is_its_name = |line: &str| line.rsplit([':', ';']).next() == Some(function);
    let profile = run.file("coverage.proftext");
    for record in profile.split("\n\n") {
        if record.lines().any(is_its_name) {
            let (_, counters) = record.split_once("# Counter Values:\n").unwrap();
            return counters.lines().next().unwrap().parse().unwrap();
        }
    }
    panic!("no {function} in:\n{profile}");
}

fn exec_with_coverage(sandbox: &Sandbox, steps: &str) -> Outcome {
    sandbox.harness(&format!("exec --coverage -- ./app {steps}"))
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
    let Some(clang) = Cc::clang() else { return };
    let sandbox = Sandbox::with_app(&clang, FLAGS);
    let run = exec_with_coverage(&sandbox, steps).says("functions ran under the sanitizer");
    assert_eq!(entries(&run, "vendor_leak"), 1);
    assert_eq!(entries(&run, "planted_leak"), 0);
    assert_eq!(run.report["coverage"]["missing"], json!([]));
    assert!(run.file("report.html").contains("planted_leak"));
}

#[test]
fn a_library_that_is_loaded_late_is_covered_however_the_process_ends() {
    let Some(clang) = Cc::clang() else { return };
    let sandbox = Sandbox::with_app(&clang, "-fsanitize=address");
    let recipe = format!("plugin.c {FLAGS} -shared -fPIC -DNAME=plugin");
    sandbox.add_program("libplugin.so", &clang, &recipe);
    for steps in [
        "call ./libplugin.so plugin_clean",
        "call ./libplugin.so plugin_clean _exit",
        "call-unload ./libplugin.so plugin_clean _exit",
    ] {
        let run = exec_with_coverage(&sandbox, steps).exits(0);
        assert_eq!(entries(&run, "plugin_clean"), 1, "{steps}");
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
    let Some(clang) = Cc::clang() else { return };
    let sandbox = Sandbox::with_app(&clang, &format!("{FLAGS} {flags}"));
    let run = exec_with_coverage(&sandbox, steps)
        .says("no coverage data")
        .says(cause);
    assert!(run.report["coverage"]["functions"].is_null());
}

#[test]
fn must_run_makes_a_test_unchecked_unless_the_function_ran() {
    let Some(clang) = Cc::clang() else { return };
    let suite = r"
        builds:
          - {name: app, sources: 'SOURCE'}
        defaults:
          env: {LSAN_OPTIONS: suppressions=a.supp}
        tests:
          - name: ran
            command: ['${build.app}']
            must_run: [keep_samples, 'tool::keep_counters()', _ZN4tool12keep_samplesEv]
          - {name: never ran, command: ['${build.app}', clean], must_run: keep_samples}
          - {name: has no function, command: ['${build.app}'], must_run: keep}
          - {name: checked, command: ['${build.app}']}"
        .replace(
            "SOURCE",
            &repository("harness/tests/programs/containers.cpp"),
        );
    let sandbox = Sandbox::new();
    sandbox
        .write("a.supp", "leak:tool::keep_")
        .run_suite(&format!("--sanitizer asan --cc {}", clang.0), &suite)
        .exits(3)
        .has_statuses(&["passed", "unchecked", "unchecked", "passed"])
        .has_names_in_reasons(1);
    // The test that asks for no coverage runs the same build, and must not litter.
    assert!(!sandbox.path("default.profraw").exists());
    sandbox
        .run_suite("--sanitizer asan --cc gcc --filter '^ran$'", &suite)
        .exits(3)
        .says("no coverage data");
}

#[test]
fn the_shipped_suite_proves_its_detach_path_and_a_finalize_at_exit() {
    let Some(clang) = Cc::clang() else { return };
    let sandbox = Sandbox::new();
    let suite = repository("suites/rocprof.yaml");
    let line = format!("run --coverage --sanitizer asan --cc {} '{suite}'", clang.0);
    sandbox
        .harness(&format!("{line} --filter detach-path-ran"))
        .exits(0)
        .has_statuses(&["passed"]);

    // The stand-in finalizes the tool from an exit handler.
    let traced = sandbox
        .harness(&format!("{line} --filter transpose-traced"))
        .exits(0);
    let finalize = "_ZN11rocprofiler4tool13tool_finalizeEPv";
    assert_eq!(entries(&traced, finalize), 1);
}

#[test]
fn audit_tells_code_that_no_longer_leaks_from_code_that_never_ran() {
    let Some(clang) = Cc::clang() else { return };
    let sandbox = Sandbox::with_app(&clang, FLAGS);
    let rules = "leak:do_nothing\nleak:vendor_leak\nleak:libother.so\n";
    sandbox
        .write("a.supp", rules)
        .harness("exec --coverage --out 1 --suppressions a.supp -- ./app thread")
        .exits(0);
    sandbox.harness("merge 1").exits(0).says("functions ran");

    let audit = sandbox
        .harness("suppressions audit --json harness-out")
        .json();
    assert_eq!(audit["rules"][0]["code"], "ran");
    assert_eq!(audit["rules"][1]["code"], "never-ran");
    assert!(audit["rules"][2]["code"].is_null());
    sandbox
        .harness("suppressions audit 1")
        .says("delete this rule")
        .says("never ran");
}

#[test]
fn samples_put_the_hottest_finding_first() {
    let samples = "\
overflow_sum:10:1
 1: 10
bad_shift:9000:1
 1: 9000
main:99999:1
 1: 99999
";
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=undefined")
        .write("hot.prof", samples)
        .harness("exec --samples hot.prof -- ./app overflow shift")
        .exits(1);
    assert_eq!(
        run.column("findings", "kind"),
        ["invalid-shift-exponent", "signed-integer-overflow"]
    );
}
