//! Reports become findings: typed, whole, merged, and counted once.

use rstest::rstest;

use crate::support::{Cc, Sandbox};

#[rstest]
fn a_leak_is_merged_across_processes_and_tests(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = "tests: [{name: once, command: [./app, leak]}, {name: twice, command: ./app leak; ./app leak}, {name: clean, command: [./app]}]";
    let run = Sandbox::with_app(&cc, "-fsanitize=leak")
        .run_suite("--sanitizer lsan", suite)
        .exits(1)
        .has_statuses(&["failed", "failed", "passed"]);
    let [finding] = run.list("findings") else {
        panic!("{run}")
    };
    assert_eq!(
        (
            &finding["sanitizer"],
            &finding["kind"],
            &finding["disposition"]
        ),
        (
            &"lsan".into(),
            &"direct-leak".into(),
            &"unsuppressed".into()
        )
    );
    assert_eq!(
        (&finding["occurrences"], &finding["bytes"]),
        (&3.into(), &(3 * 1234).into())
    );
    assert_eq!(finding["tests"], serde_json::json!(["once", "twice"]));
    assert_eq!(run.test("twice")["findings"][0], finding["fingerprint"]);
    let frame = &finding["stacks"][0]["frames"][1];
    assert_eq!(frame["function"], "lose_block");
    assert!(
        frame["file"].as_str().unwrap().ends_with("steps.c")
            && frame["module"].as_str().unwrap().ends_with("/app")
            && frame["line"] != 0
    );
    assert_eq!(
        run.stdout
            .matches("direct-leak in lose_block at steps.c:")
            .count(),
        1,
        "{run}"
    );
}

#[rstest]
fn a_use_after_free_keeps_all_its_stacks(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let run = Sandbox::with_app(&cc, "-fsanitize=address")
        .harness("exec -- ./app use-after-free")
        .exits(1);
    let titles: Vec<_> = run.list("findings")[0]["stacks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stack| stack["title"].as_str().unwrap())
        .collect();
    assert!(
        matches!(*titles, [read, "freed by thread T0 here:", "previously allocated by thread T0 here:"] if read.starts_with("READ of size 1")),
        "{titles:?}"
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
    let excused = sandbox
        .write("a.supp", "race:^race$\n")
        .harness("exec --sanitizer tsan --suppressions a.supp -- ./app race")
        .exits(0);
    assert!(excused.rule("race:^race$")["hits"].as_u64().unwrap() >= 1);
    sandbox
        .write("a.supp", "race:*\n")
        .harness("exec --sanitizer tsan --suppressions a.supp -- ./app race")
        .exits(3)
        .says("hides every race");
}

#[test]
fn cpp_leaks_differ_by_the_users_function_and_agree_between_compilers() {
    let Some(clang) = Cc::named("clang") else {
        return;
    };
    let fingerprints = [Cc::gcc(), clang].map(|cc| {
        let sandbox = Sandbox::new();
        sandbox.add_program("app", &cc, "containers.cpp -fsanitize=address");
        sandbox
            .harness("exec --sanitizer ubsan -- ./app clean")
            .has_statuses(&["unchecked"]);
        let run = sandbox
            .harness("exec -- ./app")
            .exits(1)
            .says("indirect-leak in tool::keep_counters");
        run.column("findings", "fingerprint")
            .into_iter()
            .map(String::from)
            .collect::<std::collections::BTreeSet<_>>()
    });
    assert_eq!(fingerprints[0].len(), 4);
    assert_eq!(fingerprints[0], fingerprints[1]);
}

#[test]
fn a_report_in_both_a_log_and_the_output_counts_once() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    let run = sandbox
        .harness("exec -- sh -c './app overflow leak; cat harness-out/logs/*/report* harness-out/logs/*/leak-check*'")
        .exits(1);
    assert!(run.output().contains("runtime error") && run.output().contains("Direct leak"));
    assert_eq!(
        run.list("findings")
            .iter()
            .map(|finding| finding["occurrences"].as_u64().unwrap())
            .collect::<Vec<_>>(),
        [1, 1]
    );
}

#[test]
fn a_report_on_stderr_alone_is_found() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    // The probe cannot enter a static program, so nothing puts the options back.
    sandbox.add_program("launcher", &Cc::gcc(), "steps.c -static");
    let run = sandbox
        .harness("exec --sanitizer asan -- ./launcher bare-exec ./app leak")
        .exits(1);
    assert_eq!(run.list("findings")[0]["bytes"], 1234);
}

#[test]
fn any_finding_counts_whichever_sanitizer_was_asked_for() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    sandbox
        .harness("exec --sanitizer lsan -- ./app overflow")
        .exits(1);
    sandbox
        .harness("exec --sanitizer ubsan -- ./app leak")
        .exits(1);
    sandbox
        .harness("exec --sanitizer asan --no-leak-check -- ./app leak raw-exit")
        .exits(0);
    sandbox
        .harness("exec --sanitizer lsan --no-leak-check -- ./app")
        .exits(2);
}

#[test]
fn a_suppressed_fatal_finding_is_listed_as_suppressed() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=undefined -fno-sanitize-recover=all");
    let run = sandbox
        .write("a.supp", "signed-integer-overflow:steps.c\n")
        .harness("exec --suppressions a.supp -- ./app overflow")
        .exits(3);
    assert_eq!(
        run.has_statuses(&["unchecked"])
            .column("findings", "disposition"),
        ["suppressed"]
    );
}

#[test]
fn the_report_lists_the_instrumented_modules() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "");
    sandbox.add_program(
        "libplugin.so",
        &Cc::gcc(),
        "plugin.c -fsanitize=address -shared -fPIC -DNAME=plugin",
    );
    let run = sandbox
        .harness(
            "exec --sanitizer asan -- ./app print-env LD_PRELOAD call ./libplugin.so plugin_clean",
        )
        .exits(0);
    let modules: Vec<_> = run.test("app")["instrumented_modules"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert!(
        matches!(*modules, [only] if only.ends_with("libplugin.so")),
        "{modules:?}"
    );
    assert!(
        !run.output().contains("libasan"),
        "children must not inherit the runtime: {}",
        run.output()
    );
}
