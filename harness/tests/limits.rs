//! Past a limit of docs/limits.md, harness refuses clearly, and nothing passes.

use std::fs::File;
use std::process::{Command, Stdio};

use rstest::rstest;

use crate::support::Sandbox;

#[rstest]
#[case("list", "16 MiB")]
#[case("suppressions lint", "16 MiB")]
#[case("coverage", "1 GiB")]
#[case("coverage empty --samples", "1 GiB")]
#[case("triage empty --baseline", "4 GiB")]
#[case("suppressions audit", "4 GiB")]
fn a_file_that_is_too_large_or_endless_is_refused_unread(
    #[case] command: &str,
    #[case] limit: &str,
) {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    let sparse = File::create(sandbox.path("sparse")).unwrap();
    sparse.set_len(5 << 30).unwrap();
    sandbox
        .harness(&format!("{command} sparse"))
        .exits(2)
        .says(&format!("larger than the limit of {limit}"));
    sandbox
        .harness(&format!("{command} /dev/zero"))
        .exits(2)
        .says("it is a device");
}

#[test]
fn an_endless_pipe_is_refused_and_an_empty_device_is_not() {
    let sandbox = Sandbox::new();
    let mut yes = Command::new("yes").stdout(Stdio::piped()).spawn().unwrap();
    let output = sandbox
        .command(["list", "/dev/stdin"])
        .stdin(yes.stdout.take().unwrap())
        .output()
        .unwrap();
    yes.wait().unwrap();
    let refused = sandbox.outcome(&output);
    assert!(refused.stderr.contains("limit of 16 MiB"), "{refused}");

    sandbox
        .harness("triage --suppressions /dev/null /dev/null /dev/zero")
        .has_statuses(&["passed", "unchecked"]);
}

const ONE_TEST: &str = "tests: [{name: a, command: b}]";

fn deeply_nested() -> String {
    let opening = "{<<: ".repeat(100);
    let closing = "}".repeat(100);
    format!("tests: [{opening}{{name: a}}{closing}]")
}

/// Each entry merges the one before it three times.
fn exponential_aliases() -> String {
    let mut suite = String::from("tests:\n- &a0 {name: a}\n");
    for number in 1..=30 {
        let previous = format!("*a{}", number - 1);
        suite += &format!("- &a{number} {{<<: [{previous}, {previous}, {previous}]}}\n");
    }
    suite
}

/// Each variable's value is the variable before it.
fn chained_variables() -> String {
    let mut suite = String::from("variables:\n  v0: x\n");
    for number in 1..=300 {
        suite += &format!("  v{number}: ${{v{}}}\n", number - 1);
    }
    suite + ONE_TEST
}

fn one_long_variable_used_often() -> String {
    let long = "x".repeat(90_000);
    let uses = "${a}".repeat(20_000);
    format!("variables:\n  a: {long}\n  b: {uses}\n{ONE_TEST}")
}

/// The defaults are within the limit, but not once each of twenty tests has them.
fn large_defaults() -> String {
    let long = "x".repeat(90_000);
    let uses = "${a}".repeat(1000);
    let mut suite = format!("variables: {{a: {long}}}\ndefaults: {{cwd: '{uses}'}}\ntests:\n");
    for number in 1..=20 {
        suite += &format!("- {{name: t{number}, command: b}}\n");
    }
    suite
}

fn many_tests_without_a_command() -> String {
    let mut suite = String::from("tests:\n");
    for number in 1..=200 {
        suite += &format!("- name: t{number}\n");
    }
    suite
}

#[rstest]
#[case::nesting(deeply_nested(), "limit of 64 levels")]
#[case::aliases(exponential_aliases(), "with its aliases written out")]
#[case::variables(chained_variables(), "limit of 256 variables")]
#[case::one_variable_often(one_long_variable_used_often(), "limit of 1 GiB")]
#[case::defaults(large_defaults(), "limit of 1 GiB")]
#[case::mistakes(many_tests_without_a_command(), "too many mistakes")]
fn a_suite_that_multiplies_itself_is_refused(#[case] suite: String, #[case] message: &str) {
    Sandbox::new()
        .write("suite.yaml", suite)
        .harness("list suite.yaml")
        .exits(2)
        .says(message);
}

/// The log of a leak in a function whose name is `vendor_` and then `length` more letters.
fn leak_with_long_name(length: usize) -> String {
    let rest = "x".repeat(length);
    format!(
        "Direct leak of 8 byte(s) in 1 object(s) allocated from:\n    \
         #0 0x1 in vendor_{rest} /a.c:1\n"
    )
}

#[test]
fn a_rule_that_matches_the_stump_of_a_frame_is_no_pass() {
    Sandbox::new()
        .write("long.log", leak_with_long_name(300_000))
        .write("rules.supp", "leak:^vendor_\n")
        .harness("triage --suppressions rules.supp long.log")
        .exits(3)
        .has_statuses(&["unchecked"])
        .says("limit of 256 KiB");
}

#[test]
fn an_option_file_that_includes_itself_comes_to_an_end() {
    let env = [("LSAN_OPTIONS", "include=options")];
    Sandbox::new()
        .write("options", "include=options\n".repeat(50))
        .harness_with("exec --sanitizer lsan -- true", &env)
        .says("past the limit on includes");
}

#[test]
fn findings_only_does_not_waive_a_report_that_a_limit_has_cut() {
    let sandbox = Sandbox::new();
    sandbox
        .write("cut.log", leak_with_long_name(300 << 10))
        .write("a.supp", "leak:vendor_\n")
        .harness("triage --findings-only --suppressions a.supp cut.log")
        .has_statuses(&["unchecked"])
        .exits(3);
    sandbox.harness("triage --findings-only /dev/zero").exits(3);
}
