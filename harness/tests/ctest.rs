//! CTest trees, side by side with ctest itself.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use regex::Regex;

use crate::support::{Cc, Outcome, Sandbox, has, text};

/// The start of each `CMakeLists.txt`. `t(NAME SCRIPT PROPERTIES...)` adds a shell test, and
/// `app(NAME STEPS PROPERTIES...)` adds a test of `./app`.
const PRELUDE: &str = r#"
cmake_minimum_required(VERSION 3.22)
project(tree NONE)
enable_testing()
function(t name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  cmake_parse_arguments(PARSE_ARGV 2 "" "" "" "")
  set_tests_properties(${name} PROPERTIES COST 0 ${_UNPARSED_ARGUMENTS})
endfunction()
function(app name steps)
  add_test(NAME ${name} COMMAND ${CMAKE_SOURCE_DIR}/app ${steps})
  set_tests_properties(${name} PROPERTIES COST 0 ${ARGN})
endfunction()
"#;

/// A sandbox with a tree of `tests` configured in `build`, or `None` without CMake.
fn tree(tests: &str) -> Option<Sandbox> {
    if !has("cmake") {
        return None;
    }
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox
        .write("CMakeLists.txt", format!("{PRELUDE}{tests}"))
        .write(
            "sub/CMakeLists.txt",
            "add_test(NAME twin COMMAND sh -c false)",
        );
    sandbox.prepare("cmake -S . -B build");
    Some(sandbox)
}

/// What ctest makes of each test, in harness's words and in the order of the listing.
fn statuses_by_ctest(sandbox: &Sandbox) -> Vec<&'static str> {
    let printed = duct::cmd!("ctest")
        .dir(sandbox.path("build"))
        .env("OUTER", "outer")
        .stderr_null()
        .unchecked()
        .read()
        .unwrap();
    // A result reads "2/9 Test  #4: name .....***Failed", in the order in which the tests ran.
    let result = Regex::new(r" Test +#(\d+):").unwrap();
    let mut by_number = BTreeMap::new();
    for line in printed.lines() {
        let Some(found) = result.captures(line) else {
            continue;
        };
        let status = if line.contains("***Skipped") || line.contains("(Disabled)") {
            "skipped"
        } else if line.contains("***") {
            "broken"
        } else {
            "passed"
        };
        by_number.insert(found[1].parse::<usize>().unwrap(), status);
    }
    by_number.into_values().collect()
}

/// Runs the tree with harness and with ctest, and asserts that each test gets the same status.
#[track_caller]
fn agrees_with_ctest(sandbox: &Sandbox) -> Outcome {
    let run = sandbox.harness_with("run --sanitizer lsan --ctest build", &[("OUTER", "outer")]);
    let ours = run.list("tests");
    let theirs = statuses_by_ctest(sandbox);
    assert_eq!(ours.len(), theirs.len(), "{run}");
    let differences: Vec<_> = ours
        .iter()
        .zip(theirs)
        .filter(|(test, status)| test["status"] != *status)
        .collect();
    assert!(differences.is_empty(), "{differences:#?}");
    run
}

#[test]
fn every_property_has_the_outcome_that_ctest_gives_it() {
    let Some(sandbox) = tree(include_str!("ctest/properties.cmake")) else {
        return;
    };
    let run = agrees_with_ctest(&sandbox)
        .exits(3)
        .says("PROCESSOR_AFFINITY is ignored")
        .says("never matches");
    // Each name starts with the right status, so the two cannot agree by both going wrong.
    for test in run.list("tests") {
        if let Some((status, _)) = text(&test["name"]).split_once('.') {
            assert_eq!(test["status"], status, "{test:#}");
        }
    }
    assert_eq!(run.test("twin")["status"], "passed");
    assert_eq!(run.test("twin#2")["status"], "broken");
}

#[test]
fn random_patterns_match_what_they_match_in_ctest() {
    let Some(sandbox) = tree("") else { return };
    let piece = prop_oneof![
        4 => "[ab.\n][*+?]?",
        2 => r"\[\^?[-ab\]\[\\]{1,3}\]",
        2 => r"\([ab]?\|?[ab.]\)[*+?]?",
        3 => r"[-()^$*|\\{]",
    ];
    let pieces_and_output = (prop::collection::vec(piece, 1..4), r"[-aabb\n\r\]\\{]{0,6}");
    let mut runner = TestRunner::deterministic();
    let mut tests = String::new();
    for number in 0..300 {
        let (pieces, output) = pieces_and_output.new_tree(&mut runner).unwrap().current();
        let pattern = pieces.concat();
        sandbox.write(&format!("out{number}"), output);
        // CMake drops a newline that opens a bracket argument, so the pattern's own is kept.
        tests += &format!(
            "add_test(t{number} cat ../out{number})\n\
             set_tests_properties(t{number} PROPERTIES PASS_REGULAR_EXPRESSION [=[\n{pattern}]=])\n"
        );
    }
    sandbox.write("build/CTestTestfile.cmake", tests);

    let run = agrees_with_ctest(&sandbox);
    let tests = run.list("tests").iter();
    let matched = tests.filter(|test| test["status"] == "passed").count();
    // Agreement says little if nearly all patterns match, or nearly none.
    assert!((50..250).contains(&matched), "{matched}");
}

#[test]
fn no_property_hides_a_finding_and_a_finding_stops_no_dependant() {
    let tests = r#"
        app(inverted "leak;exit;1" WILL_FAIL ON)
        app(pattern "leak;print;fine" PASS_REGULAR_EXPRESSION fine)
        app(skip-status "leak;exit;77" SKIP_RETURN_CODE 77)
        app(skip-pattern "leak;print;skip" SKIP_REGULAR_EXPRESSION skip)
        t(swallowed "../app leak || true")
        app(setup leak FIXTURES_SETUP f)
        app(user "print;ran" FIXTURES_REQUIRED f)
        app(excused leak ENVIRONMENT LSAN_OPTIONS=suppressions=${CMAKE_SOURCE_DIR}/own.supp)
    "#;
    let Some(sandbox) = tree(tests) else { return };
    let run = sandbox
        .write("own.supp", "leak:planted_leak\n")
        .harness("run --ctest build")
        .exits(1)
        .has_statuses(&[
            "failed", "failed", "failed", "failed", "failed", "failed", "passed", "passed",
        ]);
    assert!(text(&run.test("setup")["reproduce"]).ends_with("--ctest build"));
}

#[test]
fn a_broken_setup_stops_its_users_but_not_the_cleanup() {
    let tests = r#"
        t(setup false FIXTURES_SETUP f)
        t(user "touch ran" FIXTURES_REQUIRED f)
        t(cleanup true FIXTURES_CLEANUP f)
        t(other true)
    "#;
    let Some(sandbox) = tree(tests) else { return };
    sandbox
        .harness("run --ctest build --filter user")
        .exits(3)
        .has_statuses(&["broken", "skipped", "passed"]);
    assert!(!sandbox.path("build/ran").exists());
}

#[test]
fn a_program_that_an_earlier_test_builds_is_checked_like_any_other() {
    let tests = r#"
        t(first "cp ../app leaky")
        add_test(NAME by-order COMMAND ${CMAKE_BINARY_DIR}/leaky leak)
        t(second "cp ../app clean" DEPENDS by-order)
        add_test(NAME by-depends COMMAND ${CMAKE_BINARY_DIR}/clean)
        set_tests_properties(by-depends PROPERTIES DEPENDS second)
    "#;
    let Some(sandbox) = tree(tests) else { return };
    let run = sandbox
        .harness("run --sanitizer lsan --ctest build")
        .has_statuses(&["passed", "failed", "passed", "passed"]);
    assert_eq!(run.test("by-depends")["checked"], true);
}

#[test]
fn scripts_and_utilities_are_helpers_and_native_binaries_are_not() {
    let tests = r#"
        t(script true ENVIRONMENT ROCP_TOOL_LIBRARIES=libtool.so)
        add_test(NAME cmake COMMAND ${CMAKE_COMMAND} -E echo)
        add_test(NAME sort COMMAND sort ../CMakeLists.txt)
        add_test(NAME native COMMAND ${CMAKE_BINARY_DIR}/test)
        add_test(NAME wrapped COMMAND env ../plain)
        t(sanitized ../app)
    "#;
    let Some(sandbox) = tree(tests) else { return };
    sandbox.add_program("plain", &Cc::gcc(), "steps.c");
    // This program of the user's has the name of a utility.
    sandbox.prepare("cp plain build/test");

    // None of the three native programs was built with ASan.
    sandbox
        .harness("run --sanitizer asan --ctest build")
        .exits(3)
        .has_statuses(&[
            "passed",
            "passed",
            "passed",
            "unchecked",
            "unchecked",
            "unchecked",
        ]);

    // LSan needs no rebuild, so it checks all three.
    let run = sandbox
        .harness("run --sanitizer lsan --ctest build")
        .exits(0);
    let tests = run.list("tests").iter();
    let checked: Vec<bool> = tests.map(|test| test["checked"] == true).collect();
    assert_eq!(checked, [false, false, false, true, true, true]);

    // Helpers alone prove nothing.
    sandbox
        .harness("run --sanitizer lsan --ctest build --filter script")
        .exits(3);
}

#[test]
fn a_suite_includes_a_tree_and_overrides_its_tests() {
    let tests = r#"
        app(leaky leak)
        app(status "exit;4" WILL_FAIL ON)
        t(env "test $A$B$C = defaulttreeoverride" ENVIRONMENT "B=tree;C=tree")
        t(must-check true)
    "#;
    let Some(sandbox) = tree(tests) else { return };
    let suite = r"
        defaults:
          env: {A: default, B: default}
        ctest:
          build_dir: build
          overrides:
            - {match: ^leaky$, suppressions: own.supp}
            - {match: status, expect_exit: 4}
            - {match: env, env: {C: override}}
            - {match: must, helper: false}
            - {match: nothing, timeout: 1}
        tests:
          - {name: own, command: [./app], depends_on: leaky}";
    sandbox
        .write("own.supp", "leak:planted_leak\n")
        .run_suite("--sanitizer lsan", suite)
        .exits(3)
        .has_statuses(&["passed", "passed", "passed", "unchecked", "passed"])
        .says("`nothing` matches no test");

    for (mistake, advice) in [
        ("{timeout: 1}", "no `match`"),
        ("{match: '('}", "invalid regular expression"),
        ("{match: env, depends_on: laeky}", "leaky"),
        ("{match: env, depends_on: env}", "wait for each other"),
    ] {
        let bad_suite = format!("ctest: {{build_dir: build, overrides: [{mistake}]}}");
        sandbox.run_suite("", &bad_suite).exits(2).says(advice);
    }
}

#[test]
fn a_configuration_can_be_chosen() {
    let tests = r"
        t(always true)
        add_test(NAME slow CONFIGURATIONS Night COMMAND true)
    ";
    let Some(sandbox) = tree(tests) else { return };
    let by_default = sandbox.harness("list --ctest build").exits(0);
    assert_eq!(by_default.stdout, "always\n");
    let at_night = sandbox
        .harness("list --ctest build --ctest-config Night")
        .exits(0);
    assert_eq!(at_night.stdout, "always\nslow\n");
}

#[test]
fn an_unusable_tree_is_refused() {
    let cycle = r"
        t(a true DEPENDS b)
        t(b true DEPENDS a)
    ";
    let Some(sandbox) = tree(cycle) else { return };
    sandbox.harness("run --ctest build").exits(2);
    sandbox
        .harness("run --ctest sub")
        .exits(2)
        .says("no CTestTestfile.cmake");
    sandbox
        .harness("run --ctest build suite.yaml")
        .exits(2)
        .says("cannot be used with");
    for (test_file, message) in [("", "no tests"), ("add_test(", "cannot list")] {
        sandbox
            .write("build/CTestTestfile.cmake", test_file)
            .harness("run --ctest build")
            .exits(2)
            .says(message);
    }
}

#[test]
fn disabled_tests_can_be_turned_on_with_all_their_properties() {
    let tests = r#"
        app(plain "")
        app(leaky leak DISABLED ON)
        t(setup "exit $CODE" DISABLED ON ENVIRONMENT CODE=1 FIXTURES_SETUP fixture)
        app(user "" FIXTURES_REQUIRED fixture)"#;
    let Some(sandbox) = tree(tests) else { return };
    sandbox
        .harness("run --ctest build")
        .has_statuses(&["passed", "skipped", "skipped", "passed"]);
    let run = sandbox
        .harness("run --run-disabled --ctest build")
        .has_statuses(&["passed", "failed", "broken", "skipped"]);
    assert!(text(&run.test("leaky")["reproduce"]).contains("--run-disabled"));

    let with_override = |flags, keys| {
        let suite = format!("ctest: {{build_dir: build, overrides: [{{{keys}}}]}}");
        sandbox.run_suite(flags, &suite)
    };
    with_override("", "match: leaky, disabled: false")
        .has_statuses(&["passed", "failed", "skipped", "passed"]);
    with_override("--run-disabled", "match: setup|plain, disabled: true")
        .has_statuses(&["skipped", "failed", "skipped", "passed"]);
    sandbox
        .run_suite("", "tests: [{name: a, command: ./app, disabled: true}]")
        .exits(2)
        .says("`disabled` has no meaning here");
}
