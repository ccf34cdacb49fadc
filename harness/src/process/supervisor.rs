//! The supervisor process, which runs one job after another until harness hangs up.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::alarms::Alarms;
use super::awaited_line::AwaitedLine;
use super::channel::{Channel, ToHarness, ToSupervisor};
use super::children::Children;
use super::clock::Deadline;
use super::watch::{Waited, Watch};
use super::{
    AttachFailure, Input, Job, LaunchFailure, NewTimeout, Outcome, RunningProcess, TimeoutSignal,
    Update, attach,
};
use crate::output::OutputPattern;
use crate::sys::tree;

/// The supervisor's `main`. Its stdout is the socket to harness, and its stdin is harness's own.
pub fn serve() -> io::Result<()> {
    leave_terminal();
    let socket = io::stdout().as_fd().try_clone_to_owned()?;
    serve_on(socket.into())
}

/// A test runs in a background group, which the kernel stops when it touches the controlling
/// terminal. So tests get none, wherever harness was started.
fn leave_terminal() {
    let terminal = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open("/dev/tty");
    if let Ok(terminal) = terminal {
        // SAFETY: this request takes no argument, and the descriptor is open.
        unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) };
    }
}

pub(super) fn serve_on(socket: UnixStream) -> io::Result<()> {
    nix::sys::prctl::set_child_subreaper(true)?;
    let alarms = Alarms::install()?;
    let mut harness = Channel::new(socket);
    let lock_path: OsString = harness.receive()?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let lock = File::open(lock_path);
    if let Ok(file) = &lock {
        // Where the file system has no locks, the run goes ahead without one.
        let _ = file.try_lock_shared();
    }

    while let Some(message) = harness.receive()? {
        // An answer arrives here if its job was abandoned while harness worked on it.
        let ToSupervisor::Job(job) = message else {
            continue;
        };
        let outcome = supervise(&job, &alarms, &mut harness).unwrap_or_else(could_not_start);
        harness.send(&ToHarness::Outcome(outcome))?;
    }
    Ok(())
}

fn could_not_start(error: io::Error) -> Outcome {
    Outcome {
        failure: Some(LaunchFailure::CouldNotStart(error.to_string())),
        lacked_disk_space: matches!(
            error.kind(),
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
        ),
        ..Outcome::default()
    }
}

/// Runs a job until its last process has gone. It fails only if the command cannot be started.
fn supervise(job: &Job, alarms: &Alarms, harness: &mut Channel) -> io::Result<Outcome> {
    let pattern = job.new_timeout.as_ref().map(pattern_of).transpose()?;
    let mut watch = Watch::new(job, alarms, harness)?;
    if let (Some(pattern), Some(new_timeout)) = (&pattern, &job.new_timeout) {
        watch.awaited_line = Some(AwaitedLine::new(pattern, new_timeout.limit));
    }
    let stdin = match job.input {
        Input::Null => Stdio::null(),
        Input::Inherited => Stdio::inherit(),
    };
    let output = watch.capture.writer()?;
    let root = watch.children.start(&job.command, stdin, output)?;
    let mut outcome = Outcome {
        pid: root.as_raw().cast_unsigned(),
        ..Outcome::default()
    };

    follow(job, root, &mut watch, &mut outcome);
    if outcome.timed_out.is_some() || !outcome.stragglers.is_empty() {
        let processes = living_processes();
        watch.ask_harness(Update::TimingOut { processes });
    }

    if let (Some(_), Some(warning)) = (outcome.timed_out, &job.timeout_signal) {
        signal_timeout(warning, root, &mut watch);
    }

    outcome.interrupted = watch.is_interrupted();
    watch.stop_tree(job.kill_grace);
    outcome.is_stuck = !watch.children.are_gone();
    outcome.exit = watch.children.exit_of(root).cloned().unwrap_or_default();
    outcome.lacked_disk_space = watch.capture.lacked_disk_space();
    outcome.failure = watch.capture.failure().cloned();
    Ok(outcome)
}

fn pattern_of(new_timeout: &NewTimeout) -> io::Result<OutputPattern> {
    let pattern = OutputPattern::translated(&new_timeout.pattern, &new_timeout.pattern);
    Ok(pattern.map_err(io::Error::other)?.with_plain_line_ends())
}

/// Gives a command that has run out of time its chance to end in good order.
fn signal_timeout(warning: &TimeoutSignal, root: Pid, watch: &mut Watch<'_>) {
    // The pid of a command that has been reaped may belong to another process by now.
    if !watch.children.has_ended(root)
        && let Ok(signal) = Signal::try_from(warning.signal)
        && kill(root, signal).is_ok()
    {
        let end_of_grace = watch.clock.deadline_in(warning.grace);
        watch.wait(end_of_grace, |children| children.has_ended(root));
    }
}

/// Waits for the command and then for the rest of its tree, and notes what did not end in time.
fn follow(job: &Job, root: Pid, watch: &mut Watch<'_>, outcome: &mut Outcome) {
    watch.clock.restart_timeout(job.timeout);
    let has_begun_shutdown = match &job.attach {
        None => watch.wait(Deadline::TIMEOUT, |children| children.has_ended(root)) == Waited::Done,
        Some(attach_job) => {
            let attached = attach::run(watch, job, attach_job, root);
            outcome.attach_failure = attached.failure;
            outcome.code_of_target = attached.code_of_target;
            outcome.target = attached.target.map(|pid| pid.as_raw().cast_unsigned());
            outcome.target.is_some()
        }
    };
    if !has_begun_shutdown {
        if watch.clock.has_passed(Deadline::TIMEOUT) {
            outcome.timed_out = Some(watch.clock.timeout());
        }
        return;
    }

    // Late children and output threads may still have something to write.
    let end_of_grace = watch.clock.deadline_in(job.shutdown_grace);
    if watch.wait(end_of_grace, Children::are_gone) != Waited::TooLong {
        return;
    }
    for descendant in tree::descendants() {
        let process = RunningProcess::from(descendant);
        if Some(process.pid) == outcome.target || process.pid == outcome.pid {
            outcome
                .attach_failure
                .get_or_insert(AttachFailure::DidNotStop);
        }
        outcome.stragglers.push(process);
    }
}

fn living_processes() -> Vec<RunningProcess> {
    tree::descendants()
        .into_iter()
        .filter(|process| !process.has_ended)
        .map(RunningProcess::from)
        .collect()
}
