//! Keeping rules honest: `lint`, `audit`, `suggest`, `until=` and `rocm=`.

use rstest::rstest;
use serde_json::Value;

use crate::support::{Cc, Sandbox, items, repository, text};

#[test]
fn lint_refuses_v1_and_finds_later_versions_clean() {
    let sandbox = Sandbox::new();
    let rule_sets = repository("suppressions/rocprofiler");
    sandbox
        .harness(&format!("suppressions lint '{rule_sets}/v1'"))
        .exits(1)
        .says("error: `leak:liblsan`")
        .says("error: `leak:llvm`")
        .says("warning: `leak:seq`")
        .says("warning: `leak:python`")
        .says(": 2 errors");
    for version in ["v2", "v3"] {
        sandbox
            .harness(&format!("suppressions lint '{rule_sets}/{version}'"))
            .exits(0)
            .says(": clean");
    }
}

#[test]
fn a_run_warns_and_lets_the_canary_decide() {
    // The rule matches the path of clang's runtimes, and is harmless under gcc.
    Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
        .write("a.supp", "leak:llvm\n")
        .harness("exec --suppressions a.supp -- ./app")
        .exits(0)
        .says("warning: `leak:llvm` (a.supp:1) can hide every leak");
}

#[test]
fn a_rule_applies_only_until_its_day_and_within_its_rocm_range() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.write("rocm/.info/version", "7.0.2-56\n");
    let installed = [("ROCM_PATH", "rocm")];
    for (annotation, code) in [
        ("until=2999-01-01", 0),
        ("until=2020-01-01", 1),
        ("rocm=>=7.0,<8", 0),
        ("rocm=<7", 1),
    ] {
        sandbox
            .write("a.supp", format!("#: {annotation}\nleak:planted_leak\n"))
            .harness_with("exec --suppressions a.supp -- ./app leak", &installed)
            .exits(code);
    }
    // The last rule, for a ROCm before 7, applies once the flag names such a version.
    sandbox
        .harness("exec --rocm-version 6.4 --suppressions a.supp -- ./app leak")
        .exits(0);
}

/// The rules as `suppressions audit --json` lists them for `runs`.
fn audited_rules(sandbox: &Sandbox, runs: &str) -> Vec<Value> {
    let audit = sandbox
        .harness(&format!("suppressions audit --json {runs}"))
        .exits(0);
    items(&audit.json()["rules"]).to_vec()
}

fn states(rules: &[Value]) -> Vec<&str> {
    rules.iter().map(|rule| text(&rule["state"])).collect()
}

#[test]
fn audit_sums_runs_and_never_calls_an_uncounted_rule_unused() {
    let rules = "\
leak:vendor_leak
leak:never_called
shift-exponent:bad_shift
alignment:never_called
#: until=2020-01-01
leak:long_gone
";
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    sandbox.write("a.supp", rules);
    for flags in ["--out 1", "--out 2", "--out 3 --count-ubsan-rules"] {
        let line = format!("exec {flags} --suppressions a.supp -- ./app vendor-leak shift");
        sandbox.harness(&line).exits(0);
    }

    let uncounted = audited_rules(&sandbox, "1 2");
    assert_eq!(
        states(&uncounted),
        ["used", "unused", "unknown", "unknown", "expired"]
    );
    assert_eq!(uncounted[0]["hits"], 2);
    assert_eq!(uncounted[0]["bytes"], 200);
    assert_eq!(uncounted[0]["tests"][0], "app");

    let counted = audited_rules(&sandbox, "1 3");
    assert_eq!(
        states(&counted),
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
    let suite = r"
        tests:
          - {name: a, command: [./app, leak, overflow]}
          - {name: b, command: [./containers]}
          - {name: c, command: [./racy, race]}
          - {name: d, command: [./app, use-after-free]}";
    sandbox.run_suite("", suite).exits(1);

    let suggested = sandbox
        .harness("suppressions suggest harness-out")
        .exits(0)
        .says("No rule can suppress heap-use-after-free")
        .stdout;
    assert_eq!(suggested.matches("# Covers").count(), 5, "{suggested}");
    let rules = suggested
        .lines()
        .filter(|line| line.starts_with(char::is_alphabetic));
    assert_eq!(rules.count(), suggested.matches(" until=").count());
    sandbox
        .write("new.supp", &suggested)
        .harness("suppressions lint new.supp")
        .exits(0)
        .says("has no reason");

    // They cover all that a rule can cover, and neither of two other bugs in the same program.
    sandbox
        .run_suite("--suppressions new.supp", suite)
        .has_statuses(&["passed", "passed", "passed", "failed"]);
    sandbox
        .harness("exec --suppressions new.supp -- ./app stale-leak shift")
        .says("2 findings");
}

#[rstest]
#[case("gcc", "clang")]
#[case("clang", "gcc")]
fn rules_suggested_under_one_compiler_hold_under_the_other(
    #[case] first: &str,
    #[case] second: &str,
) {
    let (Some(first), Some(second)) = (Cc::named(first), Cc::named(second)) else {
        return;
    };
    let sandbox = Sandbox::new();
    let recipe = "spellings.cpp -O0 -fsanitize=address";
    sandbox.add_program("first", &first, recipe);
    sandbox.add_program("second", &second, recipe);
    sandbox.harness("exec -- ./first").exits(1);
    let suggested = sandbox.harness("suppressions suggest harness-out").stdout;
    for line in suggested.lines().filter(|line| line.starts_with("#:")) {
        assert!(line.starts_with("#: match=owner max-bytes="), "{suggested}");
    }
    sandbox.write("new.supp", &suggested);

    for program in ["./first", "./second"] {
        let exec = format!("exec --suppressions new.supp -- {program}");
        sandbox.harness(&exec).exits(0);
        sandbox
            .harness(&format!("{exec} more"))
            .exits(1)
            .says("tool_init")
            .says("over its budget");
    }
}

#[test]
fn a_suggested_rule_does_not_excuse_a_new_leak_below_its_function() {
    let sandbox = Sandbox::new();
    sandbox.add_program("app", &Cc::gcc(), "spellings.cpp -O0 -fsanitize=address");
    sandbox.harness("exec -- ./app").exits(1);
    let suggested = sandbox.harness("suppressions suggest harness-out").stdout;
    // The new leak is small enough to fit into the budget.
    sandbox
        .write("new.supp", &suggested)
        .harness("exec --suppressions new.supp -- ./app below")
        .exits(1)
        .says("direct-leak in read_settings");
}
