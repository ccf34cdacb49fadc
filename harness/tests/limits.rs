//! Past a limit of docs/limits.md, harness refuses clearly, and nothing passes.

use std::fs::File;

use rstest::rstest;

use crate::support::Sandbox;

const TEST: &str = "tests: [{name: a, command: b}]";

fn repeated(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(line).collect()
}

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
    File::create(sandbox.write("empty", "").path("sparse"))
        .unwrap()
        .set_len(5 << 30)
        .unwrap();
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
    let mut yes = std::process::Command::new("yes")
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let output = sandbox
        .command(["list", "/dev/stdin"])
        .stdin(yes.stdout.take().unwrap())
        .output()
        .unwrap();
    yes.wait().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("limit of 16 MiB"),
        "{output:?}"
    );
    sandbox
        .harness("triage --suppressions /dev/null /dev/null /dev/zero")
        .has_statuses(&["passed", "unchecked"]);
}

#[rstest]
#[case::nesting(format!("tests: [{}{{name: a}}{}]", "{<<: ".repeat(100), "}".repeat(100)), "limit of 64 levels")]
#[case::laughs(
    format!("tests:\n- &a0 {{name: a}}\n{}", repeated(30, |n| format!("- &a{n} {{<<: [*a{0}, *a{0}, *a{0}]}}\n", n - 1))),
    "with its aliases written out"
)]
#[case::chained_variables(
    format!("variables:\n  v0: x\n{}{TEST}", repeated(300, |n| format!("  v{n}: ${{v{}}}\n", n - 1))),
    "limit of 256 variables"
)]
#[case::one_variable_often(
    format!("variables:\n  a: {}\n  b: {}\n{TEST}", "x".repeat(90_000), "${a}".repeat(20_000)),
    "limit of 1 GiB"
)]
#[case::large_defaults(
    format!(
        "variables: {{a: {}}}\ndefaults: {{cwd: '{}'}}\ntests:\n{}",
        "x".repeat(90_000), "${a}".repeat(1000), repeated(20, |n| format!("- {{name: t{n}, command: b}}\n"))
    ),
    "limit of 1 GiB"
)]
#[case::mistakes(format!("tests:\n{}", repeated(200, |n| format!("- name: t{n}\n"))), "too many mistakes")]
fn a_suite_that_multiplies_itself_is_refused(#[case] suite: String, #[case] message: &str) {
    Sandbox::new()
        .write("suite.yaml", suite)
        .harness("list suite.yaml")
        .exits(2)
        .says(message);
}

#[test]
fn a_rule_that_matches_the_stump_of_a_frame_is_no_pass() {
    let sandbox = Sandbox::new();
    let name = format!("vendor_{}", "x".repeat(300_000));
    let log = format!(
        "Direct leak of 8 byte(s) in 1 object(s) allocated from:\n    #0 0x1 in {name} /a.c:1\n"
    );
    sandbox
        .write("long.log", log)
        .write("rules.supp", "leak:^vendor_\n");
    let outcome = sandbox.harness("triage --suppressions rules.supp long.log");
    outcome
        .exits(3)
        .has_statuses(&["unchecked"])
        .says("limit of 256 KiB");
}

#[test]
fn an_option_file_that_includes_itself_comes_to_an_end() {
    let sandbox = Sandbox::new();
    sandbox.write("options", "include=options\n".repeat(50));
    let outcome = sandbox.harness_with(
        "exec --sanitizer lsan -- true",
        &[("LSAN_OPTIONS", "include=options")],
    );
    outcome.says("past the limit on includes");
}

#[test]
fn findings_only_does_not_waive_a_report_that_a_limit_has_cut() {
    let sandbox = Sandbox::new();
    let frame = format!("    #0 0x1 in vendor_{} /a.c:1", "x".repeat(300 << 10));
    sandbox.write(
        "cut.log",
        format!("Direct leak of 8 byte(s) in 1 object(s) allocated from:\n{frame}\n"),
    );
    sandbox.write("a.supp", "leak:vendor_\n");
    sandbox
        .harness("triage --findings-only --suppressions a.supp cut.log")
        .has_statuses(&["unchecked"])
        .exits(3);
    sandbox.harness("triage --findings-only /dev/zero").exits(3);
}
