//! A signal at any moment: in a helper command, in a long read, or with nobody reading the output.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, eventually};

/// Whether a process still runs. A zombie does not count, since in a container nobody may reap it.
fn is_alive(pid: &str) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn send(harness: &Child, signal: Signal) {
    kill(Pid::from_raw(harness.id().cast_signed()), signal).unwrap();
}

/// Sends `signal` to harness, and waits for it to end.
pub fn stop(sandbox: &Sandbox, harness: Child, signal: Signal) -> Outcome {
    send(&harness, signal);
    sandbox.outcome(&harness.wait_with_output().unwrap())
}

/// Waits until the file `name` holds a whole line, and returns it.
pub fn await_line(sandbox: &Sandbox, name: &str) -> String {
    eventually(|| sandbox.path(name).exists() && sandbox.read(name).ends_with('\n'));
    sandbox.read(name)
}

/// Whether the harness process with this id has left a temporary folder behind.
fn has_temporary_folder(harness_id: u32) -> bool {
    let prefix = format!("hrn-{harness_id}-");
    let mut entries = fs::read_dir("/tmp").unwrap().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with(&prefix))
}

/// A script that waits for a child, whose id it writes to the file `pid`.
const HANG: &str = "\
#!/bin/sh
sleep 600 &
echo $! >pid
wait
";

const HANGING_BUILD: &str = r"
builds: [{name: b, command: [./hang, '${output}']}]
tests: [{name: a, command: ['${build.b}']}]
";
const HANGING_REQUIREMENT: &str =
    "tests: [{name: a, command: ['true'], requires: {command: [./hang]}}]";
const PLAIN_TEST: &str = "tests: [{name: a, command: ['true']}]";

#[rstest]
#[case::build(HANGING_BUILD, "run suite.yaml")]
#[case::requirement(HANGING_REQUIREMENT, "run suite.yaml")]
#[case::compiler_question(PLAIN_TEST, "run --cc ./hang suite.yaml")]
#[case::ctest_listing("", "run --ctest .")]
fn a_signal_ends_helper_commands_and_their_children(
    #[case] suite: &str,
    #[case] line: &str,
    #[values(Signal::SIGTERM, Signal::SIGKILL)] signal: Signal,
) {
    let sandbox = Sandbox::new();
    sandbox
        .write("suite.yaml", suite)
        .write("CTestTestfile.cmake", "");
    sandbox.add_script("hang", HANG);
    // With the sandbox first on PATH, `ctest` hangs too.
    sandbox.add_script("ctest", HANG);
    let outer_path = std::env::var("PATH").unwrap();
    let path = format!("{}:{outer_path}", sandbox.path("").display());

    let mut command = sandbox.command(line.split(' '));
    let harness = start(command.args(["--sanitizer", "lsan"]).env("PATH", path));
    let harness_id = harness.id();
    let pid = await_line(&sandbox, "pid");
    let run = stop(&sandbox, harness, signal);
    assert!(!is_alive(&pid), "{run}");
    assert!(!has_temporary_folder(harness_id));

    if signal == Signal::SIGKILL {
        run.exits(-1);
        return;
    }
    // A run that is stopped while ctest lists the tests has not begun, and writes no reports.
    if !suite.is_empty() {
        assert_eq!(run.report["run"]["interrupted_by"], 15, "{run}");
        assert!(run.file("junit.xml").contains("stopped by signal 15"));
    }
    run.exits(143);
}

#[test]
fn a_signal_ends_a_gpu_discovery_that_hangs() {
    let sandbox = Sandbox::new();
    let recipe = "pressure.c -shared -fPIC -DHANGS_ON_LOAD";
    sandbox.add_program("libhsa.so", &Cc::gcc(), recipe);
    sandbox.add_mock_gpu(0);
    let mocks = [
        ("HARNESS_KFD_TOPOLOGY", "kfd"),
        ("HARNESS_HSA_LIBRARY", "./libhsa.so"),
    ];
    let harness = start(sandbox.command(["exec", "true"]).envs(mocks));
    let pid = await_line(&sandbox, "pid");
    stop(&sandbox, harness, Signal::SIGINT)
        .exits(130)
        .has_statuses(&["skipped"]);
    assert!(!is_alive(&pid));
}

#[test]
fn a_signal_ends_the_reading_of_a_huge_output_and_the_test_does_not_pass() {
    let sandbox = Sandbox::with_ubsan_pressure();
    // The file is sparse, so it takes no disk space.
    let script = "./app; truncate -s 1T $HARNESS_PROBE/output.log; echo $$ >pid";
    let harness = start(&mut sandbox.command(["exec", "--", "sh", "-c", script]));
    let pid = await_line(&sandbox, "pid");
    eventually(|| !is_alive(&pid));
    stop(&sandbox, harness, Signal::SIGINT)
        .exits(130)
        .has_statuses(&["broken"])
        .says("was interrupted");
}

#[test]
fn a_signal_ends_a_triage_that_waits_for_input_and_keeps_what_finished() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.log", "a.c:1:1: runtime error: division by zero\n")
        .write("b.log", "");
    let mut command = sandbox.command(["triage", "a.log", "-", "b.log"]);
    let mut harness = start(command.stdin(Stdio::piped()));
    let mut stdin = harness.stdin.take().unwrap();
    // This is more than a pipe holds, so the call returns only once harness is reading.
    stdin.write_all(&[b'\n'; 1 << 20]).unwrap();
    stop(&sandbox, harness, Signal::SIGTERM)
        .exits(143)
        .has_statuses(&["failed", "broken", "skipped"]);
}

#[test]
fn a_signal_ends_a_run_whose_stdout_nobody_reads() {
    let suite = r"
        tests:
          - {name: t0, command: 'echo >started'}
          - {name: t1, command: 'echo >started'}
          - {name: t2, command: 'echo >started'}
          - {name: t3, command: 'echo >started'}";
    let sandbox = Sandbox::new();
    sandbox.write("suite.yaml", suite);

    // The pipe is full from the start, so harness blocks on the first line that it prints.
    let (_reader, mut writer) = std::io::pipe().unwrap();
    let capacity = fcntl(&writer, FcntlArg::F_GETPIPE_SZ).unwrap();
    writer.write_all(&vec![0; capacity as usize]).unwrap();
    let harness = sandbox
        .command(["run", "suite.yaml"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    await_line(&sandbox, "started");
    let run = stop(&sandbox, harness, Signal::SIGTERM).exits(143);
    assert_eq!(run.list("tests").len(), 4);
}

#[test]
fn the_tests_of_a_killed_run_cannot_write_into_the_next_one() {
    let sandbox = Sandbox::with_ubsan_pressure();
    let reports_after_term = r"
        trap 'sleep 0.3; ./app overflow; echo >done; exit' TERM
        echo >started
        sleep 600 & wait";
    let mut killed = sandbox
        .command(["exec", "--", "sh", "-c", reports_after_term])
        .spawn()
        .unwrap();
    await_line(&sandbox, "started");
    send(&killed, Signal::SIGKILL);
    killed.wait().unwrap();
    sandbox.write("harness-out/.partial-a1B2c3", "half a report");

    // The next run passes only if it waited for that test, and then cleared the folder.
    sandbox
        .harness("exec -- sh -c 'test -e done && ./app'")
        .exits(0);
    assert!(!sandbox.path("harness-out/.partial-a1B2c3").exists());
}
