//! A signal at any moment: in a helper command, in a long read, or with nobody reading the output.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, eventually};

/// A zombie is not: in a container, nobody may reap it.
fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

fn start(command: &mut Command) -> Child {
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn send(harness: &Child, signal: Signal) {
    kill(Pid::from_raw(harness.id().cast_signed()), signal).unwrap();
}

fn stop(sandbox: &Sandbox, harness: Child, signal: Signal) -> Outcome {
    send(&harness, signal);
    Outcome::new(
        &harness.wait_with_output().unwrap(),
        sandbox.path("harness-out"),
    )
}

fn await_line(sandbox: &Sandbox, name: &str) -> String {
    eventually(|| sandbox.path(name).exists() && sandbox.read(name).ends_with('\n'));
    sandbox.read(name)
}

#[rstest]
#[case::build(
    "builds: [{name: b, command: [./hang, '${output}']}]\ntests: [{name: a, command: ['${build.b}']}]",
    "run suite.yaml"
)]
#[case::requirement(
    "tests: [{name: a, command: ['true'], requires: {command: [./hang]}}]",
    "run suite.yaml"
)]
#[case::compiler_question("tests: [{name: a, command: ['true']}]", "run --cc ./hang suite.yaml")]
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
    sandbox.write("hang.txt", "#!/bin/sh\nsleep 600 & echo $! >pid; wait\n");
    // A copy by another process, because a file that this one wrote could be held open by another thread's fork.
    sandbox
        .shell("cp hang.txt hang && chmod +x hang && ln -s hang ctest")
        .exits(0);
    let path = format!(
        "{}:{}",
        sandbox.path("").display(),
        std::env::var("PATH").unwrap()
    );
    let harness = start(
        sandbox
            .command(line.split(' ').chain(["--sanitizer", "lsan"]))
            .env("PATH", path),
    );
    let (scratch, pid) = (
        format!("hrn-{}-", harness.id()),
        await_line(&sandbox, "pid"),
    );

    let run = stop(&sandbox, harness, signal);
    assert!(!is_alive(&pid), "{run}");
    let is_scratch =
        |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&scratch);
    assert!(!fs::read_dir("/tmp").unwrap().flatten().any(is_scratch));
    if signal == Signal::SIGTERM && !suite.is_empty() {
        assert_eq!(run.report["run"]["interrupted_by"], 15, "{run}");
        assert!(run.file("junit.xml").contains("stopped by signal 15"));
    }
    run.exits(if signal == Signal::SIGTERM { 143 } else { -1 });
}

#[test]
fn a_signal_ends_a_gpu_discovery_that_hangs() {
    let sandbox = Sandbox::new();
    sandbox.add_program(
        "libhsa.so",
        &Cc::gcc(),
        "pressure.c -shared -fPIC -DHANGS_ON_LOAD",
    );
    sandbox.write(
        "kfd/nodes/0/properties",
        "cpu_cores_count 0\nsimd_count 4\ngfx_target_version 90010\n",
    );
    let mock = [
        ("HARNESS_KFD_TOPOLOGY", "kfd"),
        ("HARNESS_HSA_LIBRARY", "./libhsa.so"),
    ];
    let harness = start(sandbox.command(["exec", "true"]).envs(mock));
    let pid = await_line(&sandbox, "pid");
    stop(&sandbox, harness, Signal::SIGINT)
        .exits(130)
        .has_statuses(&["skipped"]);
    assert!(!is_alive(&pid));
}

#[test]
fn a_signal_ends_the_reading_of_a_huge_output_and_the_test_does_not_pass() {
    let sandbox = Sandbox::with_ubsan_pressure();
    // Sparse, so it takes no room.
    let command = "./app; truncate -s 1T $HARNESS_PROBE/output.log; echo $$ >pid";
    let harness = start(&mut sandbox.command(["exec", "--", "sh", "-c", command]));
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
    let mut harness = start(
        sandbox
            .command(["triage", "a.log", "-", "b.log"])
            .stdin(Stdio::piped()),
    );
    let mut stdin = harness.stdin.take().unwrap();
    // More than a pipe holds, so this returns only once harness is reading.
    stdin.write_all(&[b'\n'; 1 << 20]).unwrap();
    stop(&sandbox, harness, Signal::SIGTERM)
        .exits(143)
        .has_statuses(&["failed", "broken", "skipped"]);
}

#[test]
fn a_signal_ends_a_run_whose_stdout_nobody_reads() {
    let sandbox = Sandbox::new();
    let tests: Vec<_> = (0..4)
        .map(|n| format!("{{name: t{n}, command: 'echo >started'}}"))
        .collect();
    sandbox.write("suite.yaml", format!("tests: [{}]", tests.join(", ")));
    let (_reader, mut writer) = std::io::pipe().unwrap();
    let size = nix::fcntl::fcntl(&writer, nix::fcntl::FcntlArg::F_GETPIPE_SZ).unwrap();
    writer.write_all(&vec![0; size as usize]).unwrap();
    let harness = sandbox
        .command(["run", "suite.yaml"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    await_line(&sandbox, "started");
    assert_eq!(
        stop(&sandbox, harness, Signal::SIGTERM)
            .exits(143)
            .list("tests")
            .len(),
        4
    );
}

#[test]
fn the_tests_of_a_killed_run_cannot_write_into_the_next_one() {
    let sandbox = Sandbox::with_ubsan_pressure();
    let late =
        "trap 'sleep 0.3; ./app overflow; echo >done; exit' TERM; echo >started; sleep 600 & wait";
    let mut killed = sandbox
        .command(["exec", "--", "sh", "-c", late])
        .spawn()
        .unwrap();
    await_line(&sandbox, "started");
    send(&killed, Signal::SIGKILL);
    killed.wait().unwrap();
    sandbox.write("harness-out/.partial-a1B2c3", "half a report");
    sandbox
        .harness("exec -- sh -c 'test -e done && ./app'")
        .exits(0);
    assert!(!sandbox.path("harness-out/.partial-a1B2c3").exists());
}
