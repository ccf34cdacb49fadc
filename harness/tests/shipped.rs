//! The suites and rule sets that come with harness.

use rstest::rstest;

use crate::support::{Cc, Sandbox, has, repository};

#[rstest]
#[case("gcc", "lsan", "shared")]
#[case("gcc", "asan", "static")]
#[case("gcc", "asan,ubsan", "shared")]
#[case("gcc", "ubsan", "shared")]
#[case("gcc", "tsan", "shared")]
#[case("clang", "lsan", "static")]
#[case("clang", "asan", "shared")]
#[case("clang", "asan,ubsan", "static")]
#[case("clang", "ubsan", "static")]
fn the_main_suite_passes_without_rocm(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] linkage: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = repository("suites/rocprof.yaml");
    let flags = format!(
        "--cc {} --sanitizer {sanitizer} --runtime-linkage {linkage}",
        cc.0
    );
    let run = Sandbox::new()
        .harness(&format!("run {flags} --label standin '{suite}'"))
        .exits(0);
    assert!(run.list("tests").len() >= 4, "{run}");
    for test in run.list("tests") {
        assert_eq!(test["checked"], true, "{run}");
    }
    let checks_leaks = !matches!(sanitizer, "ubsan" | "tsan");
    if checks_leaks {
        let rule = run.rule("leak:rocprofiler::tool::generate_output");
        assert!(rule["hits"].as_u64().unwrap() >= 5, "{run}");
    }
}

#[test]
fn the_planted_bugs_are_found() {
    let suite = repository("suites/planted-bugs.yaml");
    let run = Sandbox::new()
        .harness(&format!("run '{suite}'"))
        .exits(1)
        .has_statuses(&[
            "passed",
            "failed",
            "failed",
            "failed",
            "failed",
            "failed",
            "skipped",
            "unchecked",
        ]);
    assert_eq!(
        run.column("findings", "kind"),
        [
            "direct-leak",
            "heap-use-after-free",
            "signed-integer-overflow"
        ]
    );
}

#[rstest]
#[case("gcc", "-fsanitize=leak", "leak:liblsan")]
#[case("clang", "-fsanitize=address -shared-libsan", "leak:llvm")]
fn v1_hides_every_leak_and_v2_does_not(
    #[case] family: &str,
    #[case] flags: &str,
    #[case] culprit: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::with_app(&cc, flags);
    let rule_sets = repository("suppressions/rocprofiler");
    let under_v1 = sandbox
        .harness(&format!(
            "exec --suppressions '{rule_sets}/v1' -- ./app leak"
        ))
        .exits(3)
        .says(&format!("`{culprit}` ("));
    // v1 has 18 leak rules and 35 UBSan rules.
    assert_eq!(under_v1.list("rules").len(), 18 + 35);
    sandbox
        .harness(&format!(
            "exec --suppressions '{rule_sets}/v2' -- ./app leak"
        ))
        .exits(1);
}

#[rstest]
fn v2_excuses_python_but_not_the_library_that_it_calls(#[values("lsan", "asan")] sanitizer: &str) {
    if !has("python3") {
        return;
    }
    let sandbox = Sandbox::new();
    let recipe = "plugin.c -fsanitize=address -shared -fPIC -DNAME=plugin";
    sandbox.add_program("libplugin.so", &Cc::gcc(), recipe);
    let rules = repository("suppressions/rocprofiler/v2");
    let call_from_python = |function: &str, flags: &str| {
        // The other imports are there to make Python itself leak.
        let script = format!(
            r#"import ctypes, json, subprocess; ctypes.CDLL("./libplugin.so").{function}()"#
        );
        sandbox.harness(&format!(
            "exec --sanitizer {sanitizer} {flags} --suppressions '{rules}' -- python3 -c '{script}'"
        ))
    };

    call_from_python("plugin_clean", "--preload-runtime").exits(0);
    let leaky = call_from_python("plugin_leak", "--preload-runtime")
        .exits(1)
        .says("direct-leak in plugin_leak");
    assert_eq!(leaky.list("findings").len(), 1);
    call_from_python("plugin_leak", "")
        .exits(3)
        .says("preload_runtime: true");
}
