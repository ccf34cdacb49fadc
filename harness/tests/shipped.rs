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
    let line = format!(
        "run --cc {} --sanitizer {sanitizer} --runtime-linkage {linkage} --label standin '{}'",
        cc.0,
        repository("suites/rocprof.yaml")
    );
    let run = Sandbox::new().harness(&line).exits(0);
    assert!(
        run.list("tests").len() >= 4
            && run.list("tests").iter().all(|test| test["checked"] == true),
        "{run}"
    );
    if !matches!(sanitizer, "ubsan" | "tsan") {
        assert!(
            run.rule("leak:rocprofiler::tool::generate_output")["hits"]
                .as_u64()
                .unwrap()
                >= 5,
            "{run}"
        );
    }
}

#[test]
fn the_planted_bugs_are_found() {
    let run = Sandbox::new()
        .harness(&format!("run '{}'", repository("suites/planted-bugs.yaml")))
        .exits(1);
    assert_eq!(
        run.column("findings", "kind"),
        [
            "direct-leak",
            "heap-use-after-free",
            "signed-integer-overflow"
        ]
    );
    run.has_statuses(&[
        "passed",
        "failed",
        "failed",
        "failed",
        "failed",
        "failed",
        "skipped",
        "unchecked",
    ]);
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
    let run = |version: &str| {
        sandbox.harness(&format!(
            "exec --suppressions '{}/{version}' -- ./app leak",
            repository("suppressions/rocprofiler")
        ))
    };
    assert_eq!(
        run("v1")
            .exits(3)
            .says(&format!("`{culprit}` ("))
            .list("rules")
            .len(),
        18 + 35
    );
    run("v2").exits(1);
}

#[rstest]
fn v2_excuses_python_but_not_the_library_that_it_calls(#[values("lsan", "asan")] sanitizer: &str) {
    if !has("python3") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.add_program(
        "libplugin.so",
        &Cc::gcc(),
        "plugin.c -fsanitize=address -shared -fPIC -DNAME=plugin",
    );
    let run = |function: &str, flags: &str| {
        let script = format!(
            "import ctypes, json, subprocess; ctypes.CDLL(\"./libplugin.so\").{function}()"
        );
        let rules = repository("suppressions/rocprofiler/v2");
        sandbox.harness(&format!(
            "exec --sanitizer {sanitizer} {flags} --suppressions '{rules}' -- python3 -c '{script}'"
        ))
    };
    run("plugin_clean", "--preload-runtime").exits(0);
    assert_eq!(
        run("plugin_leak", "--preload-runtime")
            .exits(1)
            .says("direct-leak in plugin_leak")
            .list("findings")
            .len(),
        1
    );
    run("plugin_leak", "")
        .exits(3)
        .says("preload_runtime: true");
}
