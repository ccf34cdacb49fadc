//! A finding names the gtest or Catch2 case in which it came.

use std::collections::BTreeMap;

use crate::build_proofs::has_header;
use crate::support::{Cc, Outcome, Sandbox, items, text};

/// The names of the cases of each kind of finding.
fn cases(run: &Outcome) -> BTreeMap<&str, Vec<&str>> {
    let mut cases = BTreeMap::new();
    for finding in run.list("findings") {
        assert!(finding["cases"].is_array(), "{run}");
        let names = items(&finding["cases"]).iter();
        let names = names.map(|case| text(&case["name"])).collect();
        cases.insert(text(&finding["kind"]), names);
    }
    cases
}

#[test]
fn gtest_cases_are_named_in_a_live_run_and_in_a_saved_log() {
    if !has_header("gtest/gtest.h", "gtest") {
        return;
    }
    let sandbox = Sandbox::new();
    let recipe = "gtest_bugs.cpp -O0 -fsanitize=address,undefined -lgtest -lgtest_main";
    sandbox.add_program("t", &Cc::gcc(), recipe);
    let expected = BTreeMap::from([
        ("direct-leak", vec!["Trace_Buffer.leaks_a_row"]),
        ("signed-integer-overflow", vec!["Hidden.Overflows"]),
        ("heap-use-after-free", vec!["Two/Worker.Reads/1"]),
    ]);
    let suite = "
        tests:
          - {name: recovers, command: './t --gtest_filter=-Two*'}
          - {name: dies, command: './t --gtest_filter=Two*'}";
    let run = sandbox
        .run_suite("", suite)
        .says("case:      Two/Worker.Reads/1");
    assert_eq!(cases(&run), expected, "{run}");
    for file in ["junit.xml", "report.html"] {
        assert!(run.file(file).contains("Trace_Buffer.leaks_a_row"));
    }

    sandbox.shell("./t '--gtest_filter=-Two*' >log 2>&1; ./t '--gtest_filter=Two*' >>log 2>&1");
    let saved = sandbox.harness("triage log").exits(1);
    assert_eq!(cases(&saved), expected, "{saved}");
}

#[test]
fn a_catch2_case_is_named_by_its_source_or_else_by_its_place() {
    if !has_header("catch2/catch.hpp", "catch2") {
        return;
    }
    let sandbox = Sandbox::new();
    let recipe = "catch2_bugs.cpp -O0 -fsanitize=leak -lCatch2WithMain";
    sandbox.add_program("t", &Cc::gcc(), recipe);
    let run = sandbox.harness("exec -- ./t").exits(1);
    assert_eq!(cases(&run)["direct-leak"], ["forgets <a> row"]);
    assert!(!run.file("report.html").contains("forgets <a>"));

    sandbox.shell("./t >log 2>&1");
    let saved = sandbox.harness("triage log").exits(1);
    assert_eq!(
        cases(&saved)["direct-leak"],
        ["the one at catch2_bugs.cpp:7"]
    );
}
