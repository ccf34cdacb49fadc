//! Reports become findings: typed, whole, merged, and counted once.

use std::collections::BTreeSet;

use rstest::rstest;
use serde_json::json;

use crate::support::{Cc, Sandbox, items, text};

#[rstest]
fn a_leak_is_merged_across_processes_and_tests(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = r"
        tests:
          - {name: once, command: [./app, leak]}
          - {name: twice, command: ./app leak; ./app leak}
          - {name: clean, command: [./app]}";
    let run = Sandbox::with_app(&cc, "-fsanitize=leak")
        .run_suite("--sanitizer lsan", suite)
        .exits(1)
        .has_statuses(&["failed", "failed", "passed"]);
    let [finding] = run.list("findings") else {
        panic!("{run}")
    };
    assert_eq!(finding["sanitizer"], "lsan");
    assert_eq!(finding["kind"], "direct-leak");
    assert_eq!(finding["disposition"], "unsuppressed");
    assert_eq!(finding["occurrences"], 3);
    assert_eq!(finding["bytes"], 3 * 1234);
    assert_eq!(finding["tests"], json!(["once", "twice"]));
    assert_eq!(run.test("twice")["findings"][0], finding["fingerprint"]);

    // Frame 0 is the allocator's.
    let frame = &finding["stacks"][0]["frames"][1];
    assert_eq!(frame["function"], "lose_block");
    assert!(text(&frame["file"]).ends_with("steps.c"), "{frame}");
    assert!(text(&frame["module"]).ends_with("/app"), "{frame}");
    assert_ne!(frame["line"], 0);

    let headline = "direct-leak in lose_block at steps.c:";
    assert_eq!(run.stdout.matches(headline).count(), 1, "{run}");
}

#[rstest]
fn a_use_after_free_keeps_all_its_stacks(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let run = Sandbox::with_app(&cc, "-fsanitize=address")
        .harness("exec -- ./app use-after-free")
        .exits(1);
    let [read, freed, allocated] = items(&run.list("findings")[0]["stacks"]) else {
        panic!("{run}")
    };
    assert!(text(&read["title"]).starts_with("READ of size 1"), "{read}");
    assert_eq!(freed["title"], "freed by thread T0 here:");
    assert_eq!(
        allocated["title"],
        "previously allocated by thread T0 here:"
    );
}

#[rstest]
fn a_race_is_found_and_then_suppressed_with_a_count(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::with_app(&cc, "-fsanitize=thread");
    let found = sandbox
        .harness("exec --sanitizer tsan -- ./app race")
        .exits(1);
    assert_eq!(found.column("findings", "kind"), ["data-race"]);

    let with_rules = "exec --sanitizer tsan --suppressions a.supp -- ./app race";
    sandbox.write("a.supp", "race:^race$\n");
    let excused = sandbox.harness(with_rules).exits(0);
    assert!(excused.rule("race:^race$")["hits"].as_u64().unwrap() >= 1);

    sandbox.write("a.supp", "race:*\n");
    sandbox
        .harness(with_rules)
        .exits(3)
        .says("hides every race");
}

/// The fingerprints of the leaks in programs/containers.cpp.
fn cpp_fingerprints(cc: &Cc) -> BTreeSet<String> {
    let sandbox = Sandbox::new();
    sandbox.add_program("app", cc, "containers.cpp -fsanitize=address");
    // An ASan build of C++ can hold parts of UBSan's runtime, which must not count as UBSan.
    sandbox
        .harness("exec --sanitizer ubsan -- ./app clean")
        .has_statuses(&["unchecked"]);
    let run = sandbox
        .harness("exec -- ./app")
        .exits(1)
        .says("indirect-leak in tool::keep_counters");
    let fingerprints = run.column("findings", "fingerprint");
    fingerprints.into_iter().map(String::from).collect()
}

#[test]
fn cpp_leaks_differ_by_the_users_function_and_agree_between_compilers() {
    let Some(clang) = Cc::clang() else { return };
    let under_gcc = cpp_fingerprints(&Cc::gcc());
    assert_eq!(under_gcc.len(), 4);
    assert_eq!(under_gcc, cpp_fingerprints(&clang));
}

#[test]
fn a_report_in_both_a_log_and_the_output_counts_once() {
    let logs = "harness-out/logs/*/report* harness-out/logs/*/leak-check*";
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined")
        .harness(&format!("exec -- sh -c './app overflow leak; cat {logs}'"))
        .exits(1);
    assert!(run.output().contains("runtime error"));
    assert!(run.output().contains("Direct leak"));
    assert_eq!(run.numbers("findings", "occurrences"), [1, 1]);
}

#[test]
fn a_report_on_stderr_alone_is_found() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    // The probe cannot enter a static program, so nothing puts back the options that it drops.
    sandbox.add_program("launcher", &Cc::gcc(), "steps.c -static");
    let run = sandbox
        .harness("exec --sanitizer asan -- ./launcher bare-exec ./app leak")
        .exits(1);
    assert_eq!(run.list("findings")[0]["bytes"], 1234);
}

#[test]
fn any_finding_counts_whichever_sanitizer_was_asked_for() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    for (arguments, code) in [
        ("lsan -- ./app overflow", 1),
        ("ubsan -- ./app leak", 1),
        ("asan --no-leak-check -- ./app leak raw-exit", 0),
        ("lsan --no-leak-check -- ./app", 2),
    ] {
        sandbox
            .harness(&format!("exec --sanitizer {arguments}"))
            .exits(code);
    }
}

#[test]
fn a_suppressed_fatal_finding_is_listed_as_suppressed() {
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=undefined -fno-sanitize-recover=all")
        .write("a.supp", "signed-integer-overflow:steps.c\n")
        .harness("exec --suppressions a.supp -- ./app overflow")
        .exits(3)
        .has_statuses(&["unchecked"]);
    assert_eq!(run.column("findings", "disposition"), ["suppressed"]);
}

#[test]
fn the_report_lists_the_instrumented_modules() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "");
    let recipe = "plugin.c -fsanitize=address -shared -fPIC -DNAME=plugin";
    sandbox.add_program("libplugin.so", &Cc::gcc(), recipe);
    let steps = "print-env LD_PRELOAD call ./libplugin.so plugin_clean";
    let run = sandbox
        .harness(&format!("exec --sanitizer asan -- ./app {steps}"))
        .exits(0);

    let modules = run.test("app")["instrumented_modules"].as_object().unwrap();
    assert_eq!(modules.len(), 1, "{modules:?}");
    assert!(
        modules.keys().all(|path| path.ends_with("libplugin.so")),
        "{modules:?}"
    );
    let preload = run.output();
    assert!(
        !preload.contains("libasan"),
        "children must not inherit the runtime: {preload}"
    );
}
