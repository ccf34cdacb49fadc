//! Keeping rules honest: `lint`, `audit`, `suggest`, `until=` and `rocm=`.

use rstest::rstest;
use serde_json::Value;

use crate::support::{Cc, Sandbox, repository};

#[test]
fn lint_refuses_v1_and_finds_v2_clean() {
    let lint = |version: &str| {
        Sandbox::new().harness(&format!(
            "suppressions lint '{}/{version}'",
            repository("suppressions/rocprofiler")
        ))
    };
    lint("v1")
        .exits(1)
        .says("error: `leak:liblsan`")
        .says("error: `leak:llvm`")
        .says("warning: `leak:seq`")
        .says("warning: `leak:python`")
        .says(": 2 errors");
    lint("v2").exits(0).says(": clean");
}

#[test]
fn a_run_warns_and_lets_the_canary_decide() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox
        .write("a.supp", "leak:llvm\n")
        .harness("exec --suppressions a.supp -- ./app")
        .exits(0)
        .says("warning: `leak:llvm` (a.supp:1) can hide every leak");
}

#[test]
fn a_rule_applies_only_until_its_day_and_within_its_rocm_range() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.write("rocm/.info/version", "7.0.2-56\n");
    for (annotation, code) in [
        ("until=2999-01-01", 0),
        ("until=2020-01-01", 1),
        ("rocm=>=7.0,<8", 0),
        ("rocm=<7", 1),
    ] {
        sandbox.write("a.supp", format!("#: {annotation}\nleak:planted_leak\n"));
        sandbox
            .harness_with(
                "exec --suppressions a.supp -- ./app leak",
                &[("ROCM_PATH", "rocm")],
            )
            .exits(code);
    }
    sandbox
        .harness("exec --rocm-version 6.4 --suppressions a.supp -- ./app leak")
        .exits(0);
}

#[test]
fn audit_sums_runs_and_never_calls_an_uncounted_rule_unused() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    sandbox.write("a.supp", "leak:vendor_leak\nleak:never_called\nshift-exponent:bad_shift\nalignment:never_called\n#: until=2020-01-01\nleak:long_gone\n");
    for (out, flag) in [("1", ""), ("2", ""), ("3", "--count-ubsan-rules")] {
        sandbox
            .harness(&format!(
                "exec --out {out} {flag} --suppressions a.supp -- ./app vendor-leak shift"
            ))
            .exits(0);
    }
    let audit = |runs: &str| {
        serde_json::from_str::<Value>(
            &sandbox
                .harness(&format!("suppressions audit --json {runs}"))
                .exits(0)
                .stdout,
        )
        .unwrap()["rules"]
            .take()
    };
    let states = |rules: &Value| {
        rules
            .as_array()
            .unwrap()
            .iter()
            .map(|rule| rule["state"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let plain = audit("1 2");
    assert_eq!(
        states(&plain),
        ["used", "unused", "unknown", "unknown", "expired"]
    );
    assert_eq!(
        (&plain[0]["hits"], &plain[0]["bytes"], &plain[0]["tests"][0]),
        (&2.into(), &200.into(), &"app".into())
    );
    assert_eq!(
        states(&audit("1 3")),
        ["used", "unused", "used", "unused", "expired"]
    );
    sandbox
        .harness("suppressions audit 1 2")
        .says("200 bytes in 2 objects, in app");
    sandbox.harness("suppressions audit nowhere").exits(2);
}

#[rstest]
fn suggested_rules_cover_their_findings_and_no_others(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::with_app(&cc, "-fsanitize=address,undefined");
    sandbox.add_program("containers", &cc, "containers.cpp -fsanitize=address");
    sandbox.add_program("racy", &cc, "steps.c -fsanitize=thread");
    let suite = "tests: [{name: a, command: [./app, leak, overflow]}, {name: b, command: [./containers]}, {name: c, command: [./racy, race]}, {name: d, command: [./app, use-after-free]}]";
    sandbox.run_suite("", suite).exits(1);
    let rules = sandbox
        .harness("suppressions suggest harness-out")
        .exits(0)
        .says("No rule can suppress heap-use-after-free")
        .stdout;
    assert_eq!(
        (
            rules
                .lines()
                .filter(|line| line.starts_with(char::is_alphabetic))
                .count(),
            rules.matches("#: until=").count()
        ),
        (5, 5),
        "{rules}"
    );

    sandbox
        .write("new.supp", &rules)
        .harness("suppressions lint new.supp")
        .exits(0)
        .says("has no reason");
    sandbox
        .run_suite("--suppressions new.supp", suite)
        .has_statuses(&["passed", "passed", "passed", "failed"]);
    sandbox
        .harness("exec --suppressions new.supp -- ./app stale-leak shift")
        .says("2 findings");
}
