//! `--verbose` tells what harness does, and changes nothing else.

use crate::support::{Cc, Sandbox, repository};

const SUITE: &str = r#"
builds: [{name: bugs, sources: ['SOURCE']}]
tests:
  - name: "odd\e[2J\n::error::"
    command: ${build.bugs} leak "${env.TOKEN}"
    env: {OURS: plain, PASSED_ON: "Bearer ${env.TOKEN}"}
    suppressions: rules.supp
"#;

#[test]
fn it_shows_builds_launches_and_decisions_but_no_secret() {
    let sandbox = Sandbox::new();
    let source = repository("suites/workloads/planted/bugs.c");
    sandbox.write("suite.yaml", SUITE.replace("SOURCE", &source));
    sandbox.write("rules.supp", "leak:new_record\n");
    let env = [("TOKEN", "hunter'2"), ("INHERITED", "hunter3")];
    let run = |flags: &str| {
        let line = format!("{flags} --sanitizer lsan suite.yaml");
        sandbox.harness_with(&line, &env).exits(0)
    };

    let most = run("-vv run");
    for words in [
        "build of bugs: ",
        "launch: /bin/sh -c",
        "OURS=plain",
        "Bearer ${env.TOKEN}",
        "LSAN_OPTIONS=",
        "excused by",
        "leak-check shown",
        ": passed: checked",
    ] {
        assert!(most.stderr.contains(words), "no `{words}` in {most}");
    }
    assert!(!most.stderr.contains("hunter"), "{most}");
    assert!(!most.stderr.contains('\x1b'), "{most}");
    assert!(most.stderr.lines().all(|line| line.starts_with("harness ")));

    let some = run("run --verbose").says("build of bugs: cached");
    assert!(!some.stderr.contains("excused by"), "{some}");
    let quiet = run("run");
    assert_eq!(quiet.stderr, "");
    for field in ["status", "reason", "reproduce", "proofs", "notices"] {
        let [with, without] = [&some, &quiet].map(|run| &run.list("tests")[0][field]);
        assert_eq!(with, without);
    }
}

#[test]
fn a_flag_after_the_command_of_exec_is_the_commands() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let run = sandbox.harness("exec ./app -v");
    assert_eq!(run.column("tests", "command"), ["./app -v"]);
    assert_eq!(run.stderr, "");
}
