//! What a suite can say about a test.

use crate::support::{Cc, Sandbox};

fn sandbox() -> Sandbox {
    Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
}

#[test]
fn environment_variables_and_defaults_reach_the_command_as_written() {
    let suite = r#"
variables: {version: 1.10, words: [print, "a 'b' $c"]}
defaults:
  env: {FROM_DEFAULTS: yes, REPLACED: old}
  timeout: 30
tests:
  - name: a
    cwd: sub dir
    env: {REPLACED: 010, GONE: ~, VERSION: "${version}", OUTER: "${env.OUTER}-${env.UNSET:-none}"}
    command: ls; ../app ${words} print "$FROM_DEFAULTS $REPLACED $VERSION $OUTER $${GONE-gone}"
"#;
    let sandbox = sandbox();
    let run = sandbox
        .write("sub dir/marker", "")
        .write("suite.yaml", suite)
        .harness_with("run suite.yaml", &[("GONE", "here"), ("OUTER", "outer")])
        .exits(0);
    let expected = "marker\na 'b' $c\nyes 010 1.10 outer-none gone\n";
    assert_eq!(run.output(), expected);
}

#[test]
fn status_and_output_must_be_as_expected_and_never_hide_a_finding() {
    let suite = r"
tests:
  - name: expected
    command: [./app, print, 'total: 12', exit, 3]
    expect_exit: 3
    expect_output: '^total: \d+$'
  - {name: status, command: [./app, exit, 3]}
  - {name: missing, command: [./app], expect_output: total}
  - {name: rejected, command: ./app; echo FATAL >/dev/stderr; echo more, reject_output: [FATAL]}
  - {name: absent, command: [./nothing]}
  - {name: leaky, command: [./app, leak, exit, 3], expect_exit: nonzero}
";
    let run = sandbox()
        .run_suite("", suite)
        .exits(1)
        .has_statuses(&["passed", "broken", "broken", "broken", "broken", "failed"]);
    let reason = &run.test("status")["reason"];
    assert_eq!(reason, "exited with status 3; expected 0");
}

#[test]
fn an_ending_without_a_check_can_be_declared() {
    let suite = "
tests:
  - {name: worker, command: ./app; ./app raw-exit, allow_unchecked: [app]}
  - {name: aborts, command: [./app, abort], expect_exit: SIGABRT}
  - {name: validator, command: test -f app, helper: true}
  - {name: other name, command: ./app; ./app raw-exit, allow_unchecked: [worker]}
";
    let run = sandbox()
        .run_suite("--sanitizer lsan", suite)
        .has_statuses(&["passed", "passed", "passed", "unchecked"])
        .says("1 passed, 2 passed without a check");
    let tests = run.list("tests");
    let checked: Vec<_> = tests.iter().map(|test| test["checked"] == true).collect();
    assert_eq!(checked, [true, false, false, false]);
}

#[test]
fn unmet_requirements_skip_with_the_reason() {
    let suite = "
tests:
  - name: met
    command: [./app]
    requires: {programs: sh, files: app, env: PATH, sanitizer: [asan, lsan], command: 'true'}
  - {name: program, command: [./app], requires: {programs: no-such-program}}
  - {name: file, command: [./app], requires: {files: /no/such/file}}
  - {name: sanitizer, command: [./app], requires: {sanitizer: tsan}}
  - {name: dependant, command: [./app], depends_on: file}
";
    let sandbox = sandbox();
    let run = sandbox.run_suite("--sanitizer lsan", suite).exits(0);
    let reasons = [
        "checked",
        "needs the program no-such-program",
        "needs the file /no/such/file",
        "needs tsan",
        "it depends on `file`, which was skipped",
    ];
    assert_eq!(run.column("tests", "reason"), reasons);
    sandbox
        .run_suite("--filter program", suite)
        .exits(3)
        .says("No test was checked");
}

#[test]
fn findings_only_waives_broken_and_unchecked_tests_and_nothing_else() {
    let suite = "
tests:
  - {name: good, command: [./app]}
  - {name: broken, command: [./app, exit, 1]}
  - {name: unchecked, command: [./app, raw-exit]}
";
    let sandbox = sandbox();
    sandbox.run_suite("", suite).exits(3);
    sandbox.run_suite("--findings-only", suite).exits(0);
    sandbox
        .run_suite("--findings-only --filter unchecked", suite)
        .exits(3);
}

#[test]
fn list_applies_the_selection_and_keeps_dependencies() {
    let suite = "
tests:
  - {name: setup, command: a}
  - {name: fast-one, command: a, labels: [fast], depends_on: setup}
  - {name: fast-two, command: a, labels: [fast, gpu]}
  - {name: slow, command: a}
";
    let sandbox = Sandbox::new();
    sandbox.write("suite.yaml", suite);
    let by_label = sandbox.harness("list --label fast --exclude-label gpu suite.yaml");
    assert_eq!(by_label.exits(0).stdout, "setup\nfast-one\n");
    let by_name = sandbox.harness("list --filter '^(fast|slow)' --exclude one suite.yaml");
    assert_eq!(by_name.exits(0).stdout, "fast-two\nslow\n");
}

#[test]
fn the_reproduce_command_reproduces() {
    let suite = r#"
tests:
  - {name: "it's (a) $x; ../b", command: [./app, leak]}
  - {name: b, command: [./app]}
"#;
    let sandbox = sandbox();
    let run = sandbox.run_suite("--sanitizer lsan", suite);
    let line = run.list("tests")[0]["reproduce"].as_str().unwrap();
    let again = duct::cmd!("sh", "-c", line)
        .dir(sandbox.path(""))
        .unchecked()
        .read()
        .unwrap();
    assert!(again.contains("1 test under lsan"), "{again}");
    assert!(again.contains("direct-leak"), "{again}");
}

#[test]
fn a_byte_that_is_not_utf8_is_harmless_in_a_comment_and_refused_in_a_value() {
    let suite = "tests:\n- name: a\n  command: [./app, print, Größe]\n  reject_output: Größe\n";
    let sandbox = sandbox();
    sandbox
        .write("suite.yaml", [suite.as_bytes(), b"# Ma\xdf\n"].concat())
        .harness("run suite.yaml")
        .has_statuses(&["broken"])
        .says("Größe");
    sandbox
        .write(
            "suite.yaml",
            [suite.as_bytes(), b"  labels: Ma\xdf\n"].concat(),
        )
        .harness("run suite.yaml")
        .exits(2)
        .says("suite.yaml:5:")
        .says("save the file as UTF-8");
}

#[test]
fn mistakes_are_all_shown_with_their_lines() {
    let suite = "\
tests:
  - name: a
    command: ./app ${sutie_dir}
  - name: a
    command: [b]
    timeout: soon
";
    let run = Sandbox::new().run_suite("", suite);
    insta::assert_snapshot!(run.exits(2).stderr);
}
