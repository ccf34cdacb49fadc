//! `replay`, with and without gdb, and what an output folder may hold of the environment.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rstest::rstest;

use crate::again::{contents, next_step};
use crate::support::{Cc, Outcome, Sandbox, has};

#[test]
fn a_replay_is_the_stored_launch_from_any_folder() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.add_program(
        "libtool.so",
        &Cc::gcc(),
        "tool.c -shared -fPIC -fsanitize=leak",
    );
    sandbox.add_program("target", &Cc::gcc(), "target.c -fsanitize=leak");
    let suite = r#"tests:
      - {name: "-it's $leaky", command: [./app, print-env, WORD, leak], env: {WORD: hello}}
      - {name: clean, command: [./app]}
      - {name: hosted, tool: {library: ./libtool.so}, env: {detach: leak}}
      - name: attached
        command: [./target, handles, leak]
        attach: {command: 'true', expect_tool: false}"#;
    let run = sandbox.run_suite("", suite).exits(1);
    sandbox.write("suite.yaml", suite.replace(", leak], env", "], env"));
    let pasted = sandbox.shell(next_step(&run)).exits(1);
    pasted
        .says("hello")
        .says("planted_leak")
        .says("has changed");

    sandbox.prepare("mv harness-out moved; rm suite.yaml");
    let before = contents(&sandbox, "moved");
    let replay = |rest| sandbox.shell(&format!("d=$PWD; cd /; $HARNESS replay $d/moved {rest}"));
    let clean = replay("clean").exits(0);
    assert!(!clean.stdout.contains("Reports in"), "{clean}");
    replay("hosted").exits(1);
    replay("attached --out $d/kept")
        .exits(1)
        .says("output complete");
    assert!(sandbox.path("kept/report.json").is_file());
    replay("claen").exits(2).says("did you mean `clean`?");
    replay("clean --out $d/moved").exits(2);
    assert_eq!(contents(&sandbox, "moved"), before);
}

#[test]
fn a_replay_shows_the_output_before_the_test_ends() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.write("go", "");
    let script = "echo waiting; until test -e go; do sleep 0.02; done; ./app";
    let exec = format!("exec --timeout 60s -- sh -c '{script}'");
    sandbox.harness(&exec).exits(0);
    sandbox.prepare("rm go");

    let mut command = sandbox.command(["replay", "harness-out"]);
    let mut harness = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(harness.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "waiting");
    sandbox.write("go", "");
    assert!(harness.wait().unwrap().success());
}

#[test]
fn the_output_folder_holds_no_secret_of_the_environment() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let suite = r#"
    variables: {header: 'Bearer ${env.TOKEN}'}
    tests:
      - {name: word, command: [sh, -c, './app leak', '${header}'], env: {COPY: '${env.TOKEN}'}}
      - {name: line, command: 'test "${env.TOKEN}" = "$TOKEN" && ./app leak'}
      - {name: option, command: [./app], env: {LSAN_OPTIONS: 'coverage_dir=${env.PLAIN}'}}
      - {name: absent, command: ['./${env.PLAIN}']}"#;
    sandbox.write("suite.yaml", suite);
    sandbox.prepare("ln -s $(gcc -print-file-name=libm.so.6) libm.so; mkdir SECRET-5");
    let secrets = [
        ("TOKEN", "SECRET-1 it's $SECRET"),
        ("PLAIN", "SECRET-2"),
        ("UNUSED", "SECRET-3"),
        (
            "ASAN_OPTIONS",
            "redzone=32:log_path=SECRET-4:coverage_dir=SECRET-6:SECRET-7",
        ),
        ("LD_PRELOAD", "./libm.so"),
        ("LD_LIBRARY_PATH", "SECRET-5"),
    ];
    let run = sandbox.harness_with("run suite.yaml", &secrets);
    let run = run.has_statuses(&["failed", "failed", "passed", "broken"]);
    assert!(run.column("tests", "command")[0].contains("Bearer ${env.TOKEN}"));
    assert!(run.column("tests", "reproduce")[0].contains("ASAN_OPTIONS=redzone=32 "));
    let found = sandbox.shell("grep -ra SECRET harness-out");
    assert_eq!((found.code, &*found.stdout), (1, ""));

    let with_them = sandbox.harness_with("replay harness-out line", &secrets);
    with_them.exits(1).says("a run stores no values: TOKEN");
    let without = sandbox.harness("replay harness-out line");
    without.exits(3).says("TOKEN is not set");
}

/// Replays the only test of the last run under gdb, which reads `commands` from a pipe.
fn debug(sandbox: &Sandbox, commands: &str) -> Outcome {
    sandbox.write("commands", commands);
    let outcome = sandbox.shell("cat commands | $HARNESS replay harness-out --gdb");
    outcome.says("Leaks cannot be checked under gdb")
}

#[rstest]
#[case("gcc", "address", "./app use-after-free", "heap-use-after-free")]
#[case(
    "gcc",
    "undefined",
    "sh -c 'true; /bin/true; ./app shift; true'",
    "runtime error: "
)]
#[case("clang", "thread", "./app race", "data race")]
fn gdb_stops_at_the_report(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] command: &str,
    #[case] words: &str,
) {
    let Some(cc) = Cc::named(family).filter(|_| has("gdb")) else {
        return;
    };
    let sandbox = Sandbox::with_app(&cc, &format!("-fsanitize={sanitizer}"));
    sandbox.harness(&format!("exec -- {command}")).exits(1);
    let commands = "echo <\nbacktrace\necho >\nshell echo \"[$LD_PRELOAD$ASAN_OPTIONS]\"\n";
    let session = debug(&sandbox, commands).exits(1).says("[]");
    let (report, rest) = session.stdout.split_once("Stopped at this").unwrap();
    assert!(report.contains(words), "{session}");
    let (backtrace, _) = rest.split_once("[]").unwrap();
    assert!(backtrace.contains("steps.c:"), "{session}");
}

#[test]
fn gdb_never_gives_a_pass() {
    if !has("gdb") {
        return;
    }
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let exec = "exec --findings-only -- ./app print-env ASAN_OPTIONS leak";
    sandbox.harness(exec).exits(1);
    let session = debug(&sandbox, "").exits(3);
    session
        .says("detect_leaks=0")
        .says("unchecked: it ran under gdb");
}
