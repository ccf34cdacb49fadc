//! Signals at any moment, full disks, floods, crowds of processes, and the limits on findings.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::support::{Cc, HARNESS, Outcome, Sandbox, skip_anywhere};

const LOST: &str = "its logs could not be written in full";

/// With `./app`, which is programs/pressure.c.
fn sandbox_with(cc: &Cc, sanitizer: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add_program("app", cc, &format!("pressure.c -fsanitize={sanitizer}"));
    sandbox
}

fn sandbox(sanitizer: &str) -> Sandbox {
    sandbox_with(&Cc::gcc(), sanitizer)
}

fn eventually(mut condition: impl FnMut() -> bool) {
    assert!((0..6000).any(|_| condition() || {
        std::thread::sleep(Duration::from_millis(10));
        false
    }));
}

/// A zombie is not: in a container, nobody may reap it.
fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn send(harness: &Child, signal: Signal) {
    kill(Pid::from_raw(harness.id().cast_signed()), signal).unwrap();
}

fn stop(sandbox: &Sandbox, harness: Child, signal: Signal) -> Outcome {
    send(&harness, signal);
    Outcome::new(&harness.wait_with_output().unwrap(), sandbox.path("harness-out"))
}

fn await_line(sandbox: &Sandbox, name: &str) -> String {
    eventually(|| sandbox.path(name).exists() && sandbox.read(name).ends_with('\n'));
    sandbox.read(name)
}

/// Runs a script in which `$HARNESS` is the binary. `launcher` ends in `sh -c`.
fn script(sandbox: &Sandbox, launcher: &[&str], script: &str) -> Outcome {
    let mut command = Command::new(launcher[0]);
    command.args(&launcher[1..]).arg(script).current_dir(sandbox.path("")).env_clear().env("HARNESS", HARNESS);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    Outcome::new(&command.output().unwrap(), sandbox.path("harness-out"))
}

fn shell(sandbox: &Sandbox, line: &str) -> Outcome {
    script(sandbox, &["sh", "-c"], line)
}

/// Runs `line` with a small file system at `./disk`, and copies `disk/out` to `harness-out`.
fn on_small_disk(sandbox: &Sandbox, line: &str) -> Option<Outcome> {
    const LAUNCHER: &[&str] = &["unshare", "-rm", "sh", "-c"];
    const MOUNT: &str = "mkdir -p disk && mount -t tmpfs -o size=1m,nr_inodes=64 none disk";
    if which::which("unshare").is_err() || script(sandbox, LAUNCHER, MOUNT).code != 0 {
        skip_anywhere("mount namespaces");
        return None;
    }
    Some(script(sandbox, LAUNCHER, &format!("{MOUNT}; {line}; code=$?; cp -r disk/out harness-out; exit $code")))
}

#[rstest]
#[case::build(
    "builds: [{name: b, command: [./hang, '${output}']}]\ntests: [{name: a, command: ['${build.b}']}]",
    "run suite.yaml"
)]
#[case::requirement("tests: [{name: a, command: ['true'], requires: {command: [./hang]}}]", "run suite.yaml")]
#[case::compiler_question("tests: [{name: a, command: ['true']}]", "run --cc ./hang suite.yaml")]
#[case::ctest_listing("", "run --ctest .")]
fn a_signal_ends_helper_commands_and_their_children(
    #[case] suite: &str,
    #[case] line: &str,
    #[values(Signal::SIGTERM, Signal::SIGKILL)] signal: Signal,
) {
    let sandbox = Sandbox::new();
    sandbox.write("suite.yaml", suite).write("CTestTestfile.cmake", "");
    sandbox.write("hang.txt", "#!/bin/sh\nsleep 600 & echo $! >pid; wait\n");
    // A copy by another process, because a file that this one wrote could be held open by another thread's fork.
    shell(&sandbox, "cp hang.txt hang && chmod +x hang && ln -s hang ctest").exits(0);
    let path = format!("{}:{}", sandbox.path("").display(), std::env::var("PATH").unwrap());
    let harness = start(sandbox.command(line.split(' ').chain(["--sanitizer", "lsan"])).env("PATH", path));
    let (scratch, pid) = (format!("hrn-{}-", harness.id()), await_line(&sandbox, "pid"));

    let run = stop(&sandbox, harness, signal);
    assert!(!is_alive(&pid), "{run}");
    let is_scratch = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&scratch);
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
    sandbox.add_program("libhsa.so", &Cc::gcc(), "pressure.c -shared -fPIC -DHANGS_ON_LOAD");
    sandbox.write("kfd/nodes/0/properties", "cpu_cores_count 0\nsimd_count 4\ngfx_target_version 90010\n");
    let mock = [("HARNESS_KFD_TOPOLOGY", "kfd"), ("HARNESS_HSA_LIBRARY", "./libhsa.so")];
    let harness = start(sandbox.command(["exec", "true"]).envs(mock));
    let pid = await_line(&sandbox, "pid");
    stop(&sandbox, harness, Signal::SIGINT).exits(130).has_statuses(&["skipped"]);
    assert!(!is_alive(&pid));
}

#[test]
fn a_signal_ends_the_reading_of_a_huge_output_and_the_test_does_not_pass() {
    let sandbox = sandbox("undefined");
    // Sparse, so it takes no room.
    let command = "./app; truncate -s 1T $HARNESS_PROBE/output.log; echo $$ >pid";
    let harness = start(&mut sandbox.command(["exec", "--", "sh", "-c", command]));
    let pid = await_line(&sandbox, "pid");
    eventually(|| !is_alive(&pid));
    stop(&sandbox, harness, Signal::SIGINT).exits(130).has_statuses(&["broken"]).says("was interrupted");
}

#[test]
fn a_signal_ends_a_triage_that_waits_for_input_and_keeps_what_finished() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", "a.c:1:1: runtime error: division by zero\n").write("b.log", "");
    let mut harness = start(sandbox.command(["triage", "a.log", "-", "b.log"]).stdin(Stdio::piped()));
    let mut stdin = harness.stdin.take().unwrap();
    // More than a pipe holds, so this returns only once harness is reading.
    stdin.write_all(&[b'\n'; 1 << 20]).unwrap();
    stop(&sandbox, harness, Signal::SIGTERM).exits(143).has_statuses(&["failed", "broken", "skipped"]);
}

#[test]
fn a_signal_ends_a_run_whose_stdout_nobody_reads() {
    let sandbox = Sandbox::new();
    let tests: Vec<_> = (0..4).map(|n| format!("{{name: t{n}, command: 'echo >started'}}")).collect();
    sandbox.write("suite.yaml", format!("tests: [{}]", tests.join(", ")));
    let (_reader, mut writer) = std::io::pipe().unwrap();
    let size = nix::fcntl::fcntl(&writer, nix::fcntl::FcntlArg::F_GETPIPE_SZ).unwrap();
    writer.write_all(&vec![0; size as usize]).unwrap();
    let harness = sandbox.command(["run", "suite.yaml"]).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    await_line(&sandbox, "started");
    assert_eq!(stop(&sandbox, harness, Signal::SIGTERM).exits(143).list("tests").len(), 4);
}

#[test]
fn the_tests_of_a_killed_run_cannot_write_into_the_next_one() {
    let sandbox = sandbox("undefined");
    let late = "trap 'sleep 0.3; ./app overflow; echo >done; exit' TERM; echo >started; sleep 600 & wait";
    let mut killed = sandbox.command(["exec", "--", "sh", "-c", late]).spawn().unwrap();
    await_line(&sandbox, "started");
    send(&killed, Signal::SIGKILL);
    killed.wait().unwrap();
    sandbox.write("harness-out/.partial-a1B2c3", "half a report");
    sandbox.harness("exec -- sh -c 'test -e done && ./app'").exits(0);
    assert!(!sandbox.path("harness-out/.partial-a1B2c3").exists());
}

#[rstest]
#[case("gcc", "undefined", "fill-blocks overflow free")]
#[case("clang", "undefined", "fill-blocks overflow free")]
#[case("gcc", "thread", "fill-blocks race free")]
#[case("gcc", "address", "fill-blocks in-child use-after-free free")]
#[case("gcc", "leak", "fill-blocks in-child leak free")]
#[case("gcc", "leak", "fill-inodes in-child leak free")]
#[case("gcc", "address", "fill-inodes in-child use-after-free free")]
#[case::only_events("gcc", "undefined", "fill-blocks children 200")]
#[case::only_output("gcc", "undefined", "flood lines 2 >&3; truncate -s 0 $HARNESS_PROBE/output.log")]
fn what_a_full_disk_swallowed_is_no_pass_once_there_is_room_again(
    #[case] compiler: &str,
    #[case] sanitizer: &str,
    #[case] steps: &str,
) {
    let Some(cc) = Cc::named(compiler) else { return };
    let sandbox = sandbox_with(&cc, sanitizer);
    let mend = "trap \"truncate -s 0 $HARNESS_PROBE/output.log\" TERM; exec 3>&1";
    let first_time = format!("{mend}; mkdir once && ./app >/dev/null 2>&1 {steps}; ./app free");
    sandbox.write(
        "suite.yaml",
        format!("tests: [{{name: clean, command: [./app]}}, {{name: full, command: '{first_time}'}}]"),
    );
    let line = "$HARNESS run -j1 --retries 1 --findings-only --out disk/out suite.yaml";
    let Some(run) = on_small_disk(&sandbox, line) else { return };
    let run = run.exits(3).says(&format!("This run is incomplete: `full`: {LOST}"));
    assert_ne!(run.test("full")["status"], "passed");
}

#[test]
fn a_known_finding_does_not_cover_for_one_that_a_full_disk_swallowed() {
    let sandbox = sandbox("undefined");
    sandbox.harness("exec --out known -- ./app shift").exits(1);
    let line = "$HARNESS exec --baseline known --out disk/out -- ./app fill-blocks overflow free shift";
    let Some(run) = on_small_disk(&sandbox, line) else { return };
    run.exits(3).says(LOST);
}

#[rstest]
#[case::before_the_run("./app fill-blocks; $HARNESS exec --out disk/out -- ./app")]
#[case::no_inodes("./app fill-inodes; $HARNESS exec --out disk/out -- ./app")]
#[case::before_the_reports("$HARNESS exec --out disk/out -- ./app fill-blocks")]
#[case::triage("./app fill-blocks; $HARNESS triage --out disk/out /dev/null")]
fn a_disk_that_stays_full_is_named_and_leaves_no_report(#[case] line: &str) {
    let Some(run) = on_small_disk(&sandbox("undefined"), line) else { return };
    assert!(run.exits(2).says("No space left on device").report.is_null());
}

#[test]
fn a_file_size_limit_is_an_error_and_no_pass() {
    let sandbox = sandbox("undefined");
    shell(&sandbox, "ulimit -f 1000; $HARNESS exec -- ./app flood lines 2").exits(3).says("File too large");
    shell(&sandbox, "ulimit -f 1; $HARNESS triage /dev/null").exits(2).says("File too large");
    sandbox.harness("exec -- sh -c '(ulimit -f 0; ./app overflow); ./app'").exits(3).says(LOST);
}

#[rstest]
fn a_stdout_that_takes_nothing_is_no_pass(#[values(">&-", ">/dev/full")] redirection: &str) {
    let run = shell(&sandbox("undefined"), &format!("$HARNESS exec -- ./app {redirection}"));
    run.exits(2).says("cannot write to standard output").has_statuses(&["passed"]);
}

#[test]
fn the_output_folder_never_costs_someone_else_a_file() {
    let sandbox = sandbox("undefined");
    sandbox.write("theirs/junit.xml", "mine").write("theirs/001-app/notes", "mine");
    sandbox.harness("exec --out theirs -- ./app").exits(0).says("it is now theirs/junit.xml.orig");
    assert!(sandbox.read("theirs/junit.xml").contains("<testsuites"));
    sandbox.harness("exec --out theirs -- ./app").exits(0);

    fs::create_dir(sandbox.path("linked")).unwrap();
    symlink("../theirs/junit.xml.orig", sandbox.path("linked/.harness-files")).unwrap();
    sandbox.harness("exec --out linked -- ./app").exits(2).says("cannot write to the output folder");

    sandbox.harness("exec -- ./app").exits(0);
    fs::remove_dir_all(sandbox.path("harness-out/logs")).unwrap();
    symlink("../theirs", sandbox.path("harness-out/logs")).unwrap();
    sandbox.harness("exec -- ./app").exits(0);
    assert_eq!([sandbox.read("theirs/junit.xml.orig"), sandbox.read("theirs/001-app/notes")], ["mine"; 2]);

    // As a CI artifact comes back.
    fs::remove_file(sandbox.path("harness-out/.harness-files")).unwrap();
    sandbox.harness("exec -- ./app").exits(0);
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let sandbox = sandbox("undefined");
    fs::create_dir(sandbox.path("locked")).unwrap();
    fs::set_permissions(sandbox.path("locked"), fs::Permissions::from_mode(0o555)).unwrap();
    // Permissions do not stop root.
    let out = if nix::unistd::geteuid().is_root() { "/proc/self" } else { "locked" };
    sandbox.harness(&format!("exec --out {out} -- ./app")).exits(2).says("cannot write to the output folder");
}

#[test]
fn a_name_is_neither_a_path_nor_a_shell_word() {
    let sandbox = sandbox("undefined");
    let names = ["../../escaped", "..", "/", "$(touch escaped); `touch escaped`", "-rf", &"n".repeat(300)];
    let tests: Vec<_> = names.iter().map(|name| format!("{{name: '{name}', command: ./app}}")).collect();
    let run = sandbox.run_suite("", &format!("tests: [{}]", tests.join(", "))).exits(0);
    for logs in run.column("tests", "logs") {
        assert_eq!(run.out.join(logs).canonicalize().unwrap().parent(), Some(&*run.out.join("logs")));
    }
    let again = shell(&sandbox, run.column("tests", "reproduce")[3]).exits(0);
    assert_eq!(again.column("tests", "name"), [names[3]]);
    assert!(!sandbox.path("escaped").exists());
}

#[rstest]
fn a_finding_after_a_flood_is_found(#[values("lines", "endless", "junk")] kind: &str) {
    let run = sandbox("undefined").harness(&format!("exec -- ./app flood {kind} 4 reports nothing 1 overflow"));
    assert_eq!(run.exits(1).column("findings", "kind"), ["signed-integer-overflow", "heap-use-after-free"]);
}

#[test]
fn harmless_complaints_do_not_crowd_out_a_grave_one() {
    let harmless = "seq -f '==1==Running thread %g was not suspended. False leaks are possible.' 200";
    let grave = "echo '==2==LeakSanitizer has encountered a fatal error.'";
    sandbox("undefined").harness(&format!("exec -- sh -c \"./app; {harmless}; {grave}\"")).exits(3);
}

#[test]
fn a_thousand_children_are_all_heard_and_all_stopped() {
    let sandbox = sandbox("undefined");
    sandbox.harness("exec -- ./app children 1000").exits(0);
    let suite =
        "tests: [{name: a, command: ./app ignore-term orphans 1000 linger, shutdown_grace: 300ms, kill_grace: 100ms}]";
    let output = sandbox.run_suite("", suite).says("stopped what was still running").output();
    assert!(output.lines().all(|line| !Path::new("/proc").join(&line["pid ".len()..]).exists()));
    let run = sandbox.harness("exec -- ./app reports pid 1000").exits(1);
    assert_eq!(run.list("findings")[0]["occurrences"], 1000);
}

#[test]
fn excused_findings_that_fill_a_limit_never_make_a_pass() {
    let sandbox = sandbox("undefined");
    sandbox.write("noisy.supp", "signed-integer-overflow:noisy\n");
    let report = |place: String| format!("{place}:1: runtime error: signed integer overflow: 1 + 1\n");
    let noise: String = (1..=10_001).map(|line| report(format!("noisy.c:{line}"))).collect();
    sandbox.write("noise.log", &noise).write("all.log", noise + &report("new.c:1".into()));
    let limit = "more than the limit of 10000 distinct findings";

    sandbox
        .harness("exec --findings-only --suppressions noisy.supp -- sh -c './app; cat all.log'")
        .exits(3)
        .says(limit);
    sandbox.harness("triage --suppressions noisy.supp all.log").exits(1).says("new.c");
    sandbox.harness("triage --out known noise.log").exits(1).says(limit);
    sandbox.harness("triage --findings-only --baseline known all.log").exits(3).says(limit);
}
