//! Drives a real supervisor process, which is this test binary started again.
//!
//! Threads of the test play the processes that stop at a checkpoint.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::checkpoints::{Checkpoints, MAX_REQUEST_BYTES};
use super::slot::Supervisor;
use super::{
    AttachJob, Input, Invocation, Job, LaunchFailure, NewTimeout, Outcome, TimeoutSignal, Update,
    supervisor,
};
use crate::sys::Exit;

const IS_SUPERVISOR: &str = "HARNESS_TEST_IS_SUPERVISOR";
const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_secs(1);
/// A script that ends when the file `done` appears.
const UNTIL_DONE: &str = "until [ -e done ]; do sleep 0.01; done";

/// This is the supervisor's `main` when `Bench` starts it, and does nothing otherwise. The channel
/// is on stderr, because the test framework prints to stdout.
#[test]
fn act_as_supervisor() {
    if std::env::var_os(IS_SUPERVISOR).is_some() {
        let socket = io::stderr().as_fd().try_clone_to_owned().unwrap();
        let _ = supervisor::serve_on(socket.into());
    }
}

/// A supervisor, and the folder in which its jobs run.
struct Bench {
    supervisor: Supervisor,
    folder: TempDir,
}

impl Bench {
    fn new() -> Self {
        Self::with_stdin(Stdio::null())
    }

    fn with_stdin(stdin: impl Into<Stdio>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (our_end, its_end) = UnixStream::pair().unwrap();
        let child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "process::tests::act_as_supervisor"])
            .env(IS_SUPERVISOR, "1")
            .stdin(stdin)
            .stdout(Stdio::null())
            .stderr(OwnedFd::from(its_end))
            .spawn()
            .unwrap();
        let supervisor = Supervisor::greet(child, our_end, folder.path()).unwrap();
        Self { supervisor, folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn shell(&self, script: &str) -> Invocation {
        Invocation {
            program: "/bin/sh".into(),
            argv: ["sh", "-c", script].map(OsString::from).into(),
            cwd: self.folder.path().into(),
            env: Vec::new(),
        }
    }

    fn job(&self, script: &str) -> Job {
        Job {
            command: self.shell(script),
            output: self.path("output").into(),
            timeout: LONG,
            new_timeout: None,
            timeout_signal: None,
            shutdown_grace: LONG,
            kill_grace: LONG,
            attach: None,
            input: Input::Null,
            checkpoint_socket: Some(self.path("socket").into()),
        }
    }

    fn run(&mut self, job: &Job, mut on_update: impl FnMut(Update) -> Vec<u8>) -> Outcome {
        self.supervisor.run(job, &mut on_update).unwrap()
    }

    fn run_without_updates(&mut self, job: &Job) -> Outcome {
        self.run(job, |update| panic!("unexpected {update:?}"))
    }

    /// Runs `client` in a thread, with the folder's path, and then creates the file `done`.
    fn client<T: Send + 'static>(
        &self,
        client: impl FnOnce(&Path) -> T + Send + 'static,
    ) -> thread::JoinHandle<T> {
        let folder = self.folder.path().to_owned();
        thread::spawn(move || {
            let result = client(&folder);
            fs::write(folder.join("done"), "").unwrap();
            result
        })
    }

    fn output(&self) -> String {
        fs::read_to_string(self.path("output")).unwrap()
    }
}

fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < LONG, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}

fn connect(folder: &Path) -> UnixStream {
    eventually(|| UnixStream::connect(folder.join("socket")).ok())
}

fn send_request(folder: &Path, request: &[u8]) -> UnixStream {
    let mut connection = connect(folder);
    // The supervisor hangs up on a request that is too long.
    let _ = connection.write_all(request);
    let _ = connection.shutdown(Shutdown::Write);
    connection
}

/// Returns the answer, which is empty if there was none.
fn ask(folder: &Path, request: &[u8]) -> Vec<u8> {
    let mut answer = Vec::new();
    let _ = send_request(folder, request).read_to_end(&mut answer);
    answer
}

fn echo(update: Update) -> Vec<u8> {
    match update {
        Update::Checkpoint(request) => request,
        Update::TimingOut { .. } => Vec::new(),
    }
}

fn is_running(pid: u32) -> bool {
    kill(Pid::from_raw(pid.cast_signed()), None).is_ok()
}

#[test]
fn a_request_gets_an_answer_of_many_megabytes() {
    let mut bench = Bench::new();
    let answer = b"\0answer\xff".repeat(1 << 20);
    let client = bench.client(|folder| ask(folder, b"\0request"));
    let socket = bench.path("socket");
    let outcome = bench.run(&bench.job(UNTIL_DONE), |update| {
        assert_eq!(update, Update::Checkpoint(b"\0request".into()));
        let mode = socket.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o666, "every user can connect");
        answer.clone()
    });
    assert_eq!(outcome.exit, Exit::Code(0));
    assert!(client.join().unwrap() == answer);
    assert!(!socket.exists());
}

#[test]
fn processes_that_ask_together_each_get_their_own_answer() {
    let mut bench = Bench::new();
    let client = bench.client(|folder| {
        let connections: Vec<_> = (0..20).map(|n| send_request(folder, &[n])).collect();
        let mut answers = Vec::new();
        for mut connection in connections {
            connection.read_to_end(&mut answers).unwrap();
        }
        answers
    });
    bench.run(&bench.job(UNTIL_DONE), echo);
    assert_eq!(client.join().unwrap(), Vec::from_iter(0..20));
}

#[test]
fn a_request_that_is_too_long_or_whose_process_died_is_not_passed_on() {
    let mut bench = Bench::new();
    let client = bench.client(|folder| {
        connect(folder).write_all(b"cut sh").unwrap();
        [MAX_REQUEST_BYTES + 1, MAX_REQUEST_BYTES].map(|size| ask(folder, &vec![1; size]).len())
    });
    let mut updates = 0;
    bench.run(&bench.job(UNTIL_DONE), |update| {
        updates += 1;
        echo(update)
    });
    assert_eq!(client.join().unwrap(), [0, MAX_REQUEST_BYTES]);
    assert_eq!(updates, 1);
}

#[test]
fn the_command_gets_its_own_signal_at_the_timeout_that_a_line_has_set() {
    let mut bench = Bench::new();
    let mut job = bench.job("trap 'echo warned; exit 7' USR1; echo go; sleep 600 & wait");
    job.new_timeout = Some(NewTimeout {
        pattern: "go".into(),
        limit: SHORT,
    });
    job.timeout_signal = Some(TimeoutSignal {
        signal: nix::libc::SIGUSR1,
        grace: LONG,
    });
    let outcome = bench.run(&job, |_| Vec::new());
    assert_eq!(outcome.timed_out, Some(SHORT));
    assert_eq!(outcome.exit, Exit::Code(7));
}

#[test]
fn a_process_that_stalls_holds_up_neither_the_others_nor_the_timeout() {
    let mut bench = Bench::new();
    let mut job = bench.job("sleep 600");
    job.timeout = 2 * SHORT;
    let client = bench.client(|folder| {
        let never_writes = connect(folder);
        let never_reads = send_request(folder, &vec![1; MAX_REQUEST_BYTES]);
        assert_eq!(ask(folder, b"next"), b"next");
        [never_writes, never_reads]
    });
    let outcome = bench.run(&job, echo);
    assert_eq!(outcome.timed_out, Some(job.timeout));
    client.join().unwrap();
}

#[rstest::rstest]
#[case::timeout(UNTIL_DONE)]
#[case::shutdown_grace("until [ -e done ]; do sleep 0.01; done &")]
fn the_clock_stands_still_while_harness_holds_a_request(#[case] script: &str) {
    let mut bench = Bench::new();
    let mut job = bench.job(script);
    job.timeout = 2 * SHORT;
    job.shutdown_grace = 2 * SHORT;
    let client = bench.client(|folder| {
        thread::sleep(SHORT / 4);
        ask(folder, b"wait")
    });
    let outcome = bench.run(&job, |update| {
        assert_eq!(update, Update::Checkpoint(b"wait".into()));
        thread::sleep(3 * SHORT);
        Vec::new()
    });
    assert_eq!(outcome.exit, Exit::Code(0));
    assert_eq!(outcome.timed_out, None);
    assert_eq!(outcome.stragglers, []);
    client.join().unwrap();
}

#[test]
fn the_wait_for_an_attach_target_stands_still_too() {
    let mut bench = Bench::new();
    let mut job = bench.job(&format!("{UNTIL_DONE}; echo ready; exec sleep 600"));
    job.timeout = 2 * SHORT;
    job.attach = Some(AttachJob {
        attacher: bench.shell("true"),
        runtime: None,
        ready_thread: None,
        ready_output: Some("ready".into()),
        expect_output: Vec::new(),
        cycles: 1,
        hold: LONG,
        heap_requests: None,
        stop_signal: Signal::SIGTERM as i32,
    });
    let client = bench.client(|folder| ask(folder, b"wait"));
    let outcome = bench.run(&job, |_| {
        thread::sleep(3 * SHORT);
        Vec::new()
    });
    assert_eq!(outcome.attach_failure, None);
    assert_eq!(outcome.target, Some(outcome.pid));
    client.join().unwrap();
}

#[test]
fn output_is_copied_and_an_interrupt_works_while_harness_holds_a_request() {
    let mut bench = Bench::new();
    let job = bench.job(
        "until [ -e asked ]; do sleep 0.01; done; head -c 1000000 /dev/zero; echo $$ >pid; \
         exec sleep 600",
    );
    let client = bench.client(|folder| ask(folder, b"wait"));
    let folder = bench.folder.path().to_owned();
    let socket = Arc::clone(&bench.supervisor.socket);
    let outcome = bench.run(&job, |_| {
        fs::write(folder.join("asked"), "").unwrap();
        let pid = eventually(|| {
            fs::read_to_string(folder.join("pid"))
                .ok()?
                .trim()
                .parse()
                .ok()
        });
        socket.shutdown(Shutdown::Write).unwrap();
        eventually(|| (!is_running(pid)).then_some(()));
        b"too late".into()
    });
    assert!(outcome.interrupted);
    assert_eq!(bench.output().len(), 1_000_000);
    assert_eq!(client.join().unwrap(), b"");
}

#[test]
fn an_answer_to_an_abandoned_job_does_not_disturb_the_next() {
    let mut bench = Bench::new();
    let mut job = bench.job("until [ -e asked ]; do sleep 0.01; done; echo lost; exec sleep 600");
    job.output = "/dev/full".into();
    let client = bench.client(|folder| ask(folder, b"wait"));
    let folder = bench.folder.path().to_owned();
    let outcome = bench.run(&job, |_| {
        fs::write(folder.join("asked"), "").unwrap();
        eventually(|| (!folder.join("socket").exists()).then_some(()));
        vec![1; 1 << 20]
    });
    assert!(matches!(
        outcome.failure,
        Some(LaunchFailure::OutputNotSaved(_))
    ));
    assert_eq!(client.join().unwrap(), b"");
    assert_eq!(
        bench.run_without_updates(&bench.job("exit 7")).exit,
        Exit::Code(7)
    );
}

#[rstest::rstest]
#[case::timeout("true & exec sleep 600", Some(SHORT))]
#[case::shutdown_grace("sleep 600 &", None)]
fn harness_sees_the_living_processes_before_they_are_stopped(
    #[case] script: &str,
    #[case] timed_out: Option<Duration>,
) {
    let mut bench = Bench::new();
    let mut job = bench.job(script);
    job.timeout = SHORT;
    job.shutdown_grace = SHORT;
    job.checkpoint_socket = None;
    let mut seen = Vec::new();
    let outcome = bench.run(&job, |update| {
        let Update::TimingOut { processes } = update else {
            panic!("unexpected {update:?}");
        };
        thread::sleep(SHORT / 5);
        assert!(processes.iter().all(|process| is_running(process.pid)));
        seen.extend(processes);
        Vec::new()
    });
    assert_eq!(seen.len(), 1);
    assert_eq!(seen[0].name, "sleep");
    assert!(!is_running(seen[0].pid));
    assert_eq!(outcome.timed_out, timed_out);
    if timed_out.is_none() {
        assert_eq!(outcome.stragglers, seen);
    }
}

#[test]
fn a_checkpoint_is_still_answered_between_term_and_kill() {
    let mut bench = Bench::new();
    let mut job = bench.job(&format!("trap 'echo >termed' TERM; {UNTIL_DONE}"));
    job.timeout = SHORT;
    let client = bench.client(|folder| {
        eventually(|| folder.join("termed").metadata().ok());
        ask(folder, b"last words")
    });
    assert_eq!(bench.run(&job, echo).timed_out, Some(SHORT));
    assert_eq!(client.join().unwrap(), b"last words");
}

#[test]
fn only_a_job_that_inherits_the_input_gets_it_and_shares_its_offset() {
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input.write_all(b"one\ntwo\nthree\n").unwrap();
    input.seek(SeekFrom::Start(4)).unwrap();
    let mut bench = Bench::with_stdin(input.as_file().try_clone().unwrap());

    bench.run_without_updates(&bench.job("cat; ls -l /proc/$$/fd/"));
    let descriptors = bench.output();
    assert!(descriptors.contains("0 -> /dev/null"), "{descriptors}");
    assert!(!descriptors.contains(input.path().to_str().unwrap()));

    let mut job = bench.job("read line; echo $line");
    job.input = Input::Inherited;
    bench.run_without_updates(&job);
    assert_eq!(bench.output(), "two\n");
    assert_eq!(input.stream_position().unwrap(), 8);
}

#[test]
fn a_socket_that_cannot_be_made_keeps_the_command_from_starting() {
    let mut bench = Bench::new();
    File::create(bench.path("socket")).unwrap();
    let outcome = bench.run_without_updates(&bench.job("true"));
    let Some(LaunchFailure::CouldNotStart(message)) = outcome.failure else {
        panic!("{outcome:?}");
    };
    assert!(message.starts_with("cannot listen at /"), "{message}");
    assert!(bench.path("socket").is_file());
}

#[test]
fn a_socket_may_have_a_long_path_and_replaces_one_that_was_left_behind() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("long".repeat(50));
    fs::create_dir(&folder).unwrap();
    let short_way = root.path().join("link");
    std::os::unix::fs::symlink(&folder, &short_way).unwrap();
    drop(std::os::unix::net::UnixListener::bind(short_way.join("socket")).unwrap());

    let _checkpoints = Checkpoints::listen(&folder.join("socket")).unwrap();
    UnixStream::connect(short_way.join("socket")).unwrap();
}

#[test]
fn a_supervisor_that_dies_is_reported_with_its_status() {
    let mut bench = Bench::new();
    let job = bench.job("kill -KILL $PPID");
    let error = bench.supervisor.run(&job, &mut echo).unwrap_err();
    assert_eq!(error.to_string(), "signal: 9 (SIGKILL)");
}
