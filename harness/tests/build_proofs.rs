//! What a test's builds, its libraries and its test framework must show before it passes.

use std::path::Path;

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, has, programs_folder, skip, text};

/// The code of each test's first problem, or its status if it has none.
fn outcomes(run: &Outcome) -> Vec<&str> {
    let mut outcomes = Vec::new();
    for test in run.list("tests") {
        let code = test["problems"][0]["code"].as_str();
        outcomes.push(code.unwrap_or(text(&test["status"])));
    }
    outcomes
}

/// A suite that runs each of these programs of the sandbox.
fn suite_of(programs: &[&str]) -> String {
    let mut suite = String::from("tests:\n");
    for name in programs {
        suite += &format!("  - {{name: {name}, command: [./{name}]}}\n");
    }
    suite
}

pub fn has_header(header: &str, package: &str) -> bool {
    let is_there = Path::new("/usr/include").join(header).exists();
    if !is_there {
        skip(package);
    }
    is_there
}

#[test]
fn only_code_with_checks_or_with_nothing_to_check_is_instrumented() {
    let Some(clang) = Cc::clang() else { return };
    let sandbox = Sandbox::new();
    let source = programs_folder().join("one_access.c");
    let source = source.display();
    let cc = format!("{} -O1 -fsanitize=address", clang.0);
    sandbox.write("all.txt", "fun:*\n");
    sandbox.prepare(&format!(
        "{} -O1 -c {source} -o plain.o && {cc} plain.o -o linked && strip linked -o stripped &&
         {cc} -fsanitize-ignorelist=all.txt {source} -o ignored &&
         {cc} -mcmodel=large {source} -o large && strip large -o large-stripped",
        clang.0
    ));
    sandbox.add_program("idle", &clang, "no_access.c -fsanitize=address");
    let programs = [
        "linked",
        "stripped",
        "ignored",
        "large",
        "large-stripped",
        "idle",
    ];
    let run = sandbox.run_suite("--sanitizer asan", &suite_of(&programs));
    let absent = "not-instrumented";
    assert_eq!(
        outcomes(&run),
        [
            absent,
            absent,
            "checks-left-out",
            "passed",
            "passed",
            "passed"
        ]
    );

    if has("ld.gold") {
        sandbox.prepare(&format!(
            "{cc} -fuse-ld=gold -Wl,--icf=all plain.o -o folded 2>&1"
        ));
        let run = sandbox.harness("exec --sanitizer asan ./folded");
        assert_eq!(outcomes(&run), [absent]);
    }
    sandbox.prepare(&format!(
        "{} -O1 -fsanitize=thread -fsanitize-ignorelist=all.txt {source} -o ignored",
        clang.0
    ));
    let run = sandbox.harness("exec --sanitizer tsan ./ignored");
    assert_eq!(outcomes(&run), ["checks-left-out"]);
}

#[test]
fn gccs_flags_that_narrow_a_build_are_noticed() {
    let sandbox = Sandbox::new();
    let builds = [
        ("idle", "no_access.c -O0"),
        ("muted", "one_access.c --param=asan-instrument-writes=0"),
        (
            "fortified",
            "one_access.c -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fno-tree-dse -fno-optimize-strlen",
        ),
    ];
    for (name, recipe) in builds {
        sandbox.add_program(name, &Cc::gcc(), &format!("{recipe} -fsanitize=address"));
    }
    let run = sandbox
        .run_suite("--sanitizer asan", &suite_of(&builds.map(|(name, _)| name)))
        .says("`fortified` was built with _FORTIFY_SOURCE");
    assert_eq!(outcomes(&run), ["passed", "checks-left-out", "passed"]);
}

#[rstest]
#[case("clang", "lsan", "-fsanitize=memory", "MSan", "-fsanitize=leak")]
#[case(
    "clang",
    "ubsan",
    "-fsanitize=undefined -fsanitize-trap=undefined",
    "traps",
    "-fsanitize=undefined"
)]
#[case(
    "clang",
    "ubsan",
    "-fsanitize=undefined -fsanitize-minimal-runtime",
    "minimal",
    "-fsanitize=undefined"
)]
#[case(
    "gcc",
    "ubsan",
    "-fsanitize=undefined -fsanitize-undefined-trap-on-error",
    "traps",
    "-fsanitize=undefined"
)]
fn an_unsupported_build_is_named_and_its_cure_works(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] flags: &str,
    #[case] name: &str,
    #[case] cured: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("odd", &cc, &format!("one_access.c {flags}"));
    sandbox.add_program("cured", &cc, &format!("one_access.c {cured}"));
    let run = sandbox
        .run_suite(
            &format!("--sanitizer {sanitizer}"),
            &suite_of(&["odd", "cured"]),
        )
        .says(name);
    assert_eq!(outcomes(&run), ["unsupported-build", "passed"]);
}

#[test]
fn a_required_library_must_be_loaded_and_instrumented() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    let library = "one_access.c -shared -fPIC";
    for (name, flags) in [
        (
            "libfull.so.1",
            "-fsanitize=address,undefined -static-libubsan",
        ),
        ("libhalf.so", "-fsanitize=address"),
    ] {
        sandbox.add_program(name, &Cc::gcc(), &format!("{library} {flags}"));
    }
    let suite = r"
        defaults: {instrumented: libfull.so}
        tests:
          - {name: full, command: [./app, call, ./libfull.so.1, idle], instrumented: ./libfull.so.1}
          - {name: absent, command: [./app]}
          - name: half
            command: [./app, call, ./libfull.so.1, idle, call, ./libhalf.so, idle]
            instrumented: libhalf
          - {name: helper, command: 'true', helper: true}";
    let run = sandbox.run_suite("--sanitizer asan,ubsan", suite);
    let expected = [
        "passed",
        "library-not-loaded",
        "library-not-instrumented",
        "passed",
    ];
    assert_eq!(outcomes(&run), expected, "{run}");
    assert_eq!(run.test("full")["proofs"]["library:libfull.so"], "shown");

    let exec = "exec --instrumented libhalf.so --sanitizer";
    let command = "./app call ./libhalf.so idle";
    sandbox.harness(&format!("{exec} ubsan {command}")).exits(3);
    sandbox.harness(&format!("{exec} asan {command}")).exits(0);
}

#[test]
fn a_library_that_names_only_ubsans_runtime_still_gets_asans() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "");
    let flags = "-shared -fPIC -fsanitize=address,undefined -static-libasan";
    sandbox.add_program("liba.so", &Cc::gcc(), &format!("one_access.c {flags}"));
    sandbox
        .harness("exec --sanitizer asan,ubsan ./app call ./liba.so idle")
        .exits(0);
}

#[test]
fn gtest_must_run_a_case_and_may_kill_its_children() {
    if !has_header("gtest/gtest.h", "gtest") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.add_program(
        "t",
        &Cc::gcc(),
        "gtest_cases.cpp -O0 -fsanitize=address -lgtest",
    );
    let suite = r"
        tests:
          - {name: some, command: './t --gtest_filter=Plain.* --gtest_color=yes'}
          - {name: none, command: './t --gtest_filter=Plane.* --gtest_brief=1'}
          - {name: list, command: [./t, --gtest_list_tests]}
          - {name: skip, command: './t --gtest_filter=*.Skips'}
          - {name: skip-all, command: './t --gtest_filter=*.Passes', env: {SKIP_ALL: 1}}
          - {name: fast, command: './t --gtest_filter=Meant.*'}
          - {name: safe, command: './t --gtest_filter=Meant.* --gtest_death_test_style=threadsafe'}
          - {name: bug, command: './t --gtest_filter=Meant.*:*.Overrun'}
          - {name: worker, command: './t --gtest_filter=Meant.*:*.WorkerCrashes'}";
    let run = sandbox.run_suite("--sanitizer asan", suite).has_statuses(&[
        "passed",
        "unchecked",
        "unchecked",
        "skipped",
        "skipped",
        "passed",
        "passed",
        "failed",
        "failed",
    ]);
    assert_eq!(outcomes(&run)[1..3], ["no-case-ran"; 2]);
    assert_eq!(run.failing_kinds().len(), 2, "{run}");
}

#[test]
fn catch2_must_run_a_case() {
    if !has_header("catch2/catch.hpp", "catch2") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.add_program("t", &Cc::gcc(), "catch2_cases.cpp -O0 -lCatch2WithMain");
    let suite = r"
        tests:
          - {name: one, command: [./t, adds]}
          - {name: none, command: [./t, ads]}
          - {name: compact, command: [./t, -r, compact, ads]}
          - {name: both, command: './t ads; ./t -r compact'}";
    let run = sandbox.run_suite("--sanitizer lsan", suite);
    assert_eq!(
        outcomes(&run),
        ["passed", "no-case-ran", "no-case-ran", "passed"]
    );
}

#[test]
fn a_run_and_a_merge_can_fail_on_a_skip() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let suite = r"
        tests:
          - {name: runs, command: [./app]}
          - {name: skips, command: [./app], requires: {files: absent}}";
    sandbox
        .run_suite("--fail-on-skip --findings-only", suite)
        .exits(3)
        .says("1 skipped test");
    sandbox.harness("merge --out a harness-out").exits(0);
    sandbox
        .harness("merge --out b --fail-on-skip harness-out")
        .exits(3);
}

#[test]
fn neither_a_name_nor_a_script_excuses_a_program_of_the_project() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "");
    sandbox.prepare("mkdir bin && cp app bin/sort");
    let command = "--sanitizer lsan -- sh -c './app && bin/sort leak'";
    let run = sandbox.harness(&format!("exec {command}"));
    assert_eq!(outcomes(&run), ["runtime-not-preloaded"]);
    sandbox
        .harness(&format!("exec --allow-unchecked sort {command}"))
        .exits(0);

    if has("ctest") {
        let tests = "add_test(files sh -c \"ls app\")\nadd_test(program sh -c \"./app; ls\")\n";
        sandbox.write("CTestTestfile.cmake", tests);
        let run = sandbox.harness("run --sanitizer asan --ctest .");
        assert_eq!(outcomes(&run), ["passed", "not-built-with"]);
    }
}

#[test]
fn a_program_may_lie_in_a_folder_whose_name_is_not_utf8() {
    Sandbox::with_app(&Cc::gcc(), "-fsanitize=address")
        .shell(
            r#"d=$(printf 'b\374ro'); mkdir $d; cp app $d; $HARNESS exec --sanitizer asan $d/app"#,
        )
        .exits(0);
}

#[rstest]
fn a_displaced_fault_handler_gets_a_cure_that_works(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("own", &cc, "own_fault_handler.c -fsanitize=address");
    sandbox.add_program(
        "none",
        &cc,
        "own_fault_handler.c -fsanitize=address -DNO_HANDLER",
    );
    sandbox
        .harness("exec ./own")
        .exits(1)
        .says("ASAN_OPTIONS=handle_segv=1");
    sandbox
        .harness_with("exec ./own", &[("ASAN_OPTIONS", "handle_segv=1")])
        .exits(0);
    let run = sandbox.harness("exec ./none").exits(1);
    assert!(!run.stdout.contains("handle_segv"), "{run}");
}
