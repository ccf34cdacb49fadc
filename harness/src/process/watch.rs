//! A supervisor's one loop: it copies output to disk and reaps children while it waits.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};

use super::Invocation;
use crate::sys::{Exit, tree};

const MAX_OUTPUT_BYTES: u64 = 8 << 30;
/// A process in an uninterruptible driver call may never die.
const KILL_PATIENCE: Duration = Duration::from_secs(30);
const BETWEEN_DISK_LOOKS: Duration = Duration::from_millis(100);

/// Makes signals wake the loop. Handling them also gives tests default dispositions, whatever we inherited.
pub struct Alarms {
    wake: UnixStream,
    stop: Arc<AtomicBool>,
}

impl Alarms {
    pub fn install() -> io::Result<Self> {
        let (wake, ring) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        let stop = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::clone(&stop))?;
        }
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGXFSZ] {
            signal_hook::low_level::pipe::register(signal, ring.try_clone()?)?;
        }
        Ok(Self { wake, stop })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    Done,
    TooLong,
    /// harness was interrupted, or the output cannot be kept.
    Abandoned,
}

pub struct Watch<'a> {
    alarms: &'a Alarms,
    /// A pipe, not the file itself: `echo >/dev/stderr` would truncate a file.
    pipe: (PipeReader, PipeWriter),
    output: File,
    output_bytes: u64,
    buffer: Vec<u8>,
    /// The processes that we started, each the leader of a group.
    started: HashMap<Pid, Option<Exit>>,
    has_children: bool,
    last_disk_look: Instant,
    pub lacked_disk_space: bool,
    pub failure: Option<String>,
    pub interrupted: bool,
}

impl<'a> Watch<'a> {
    pub fn new(alarms: &'a Alarms, output: File) -> io::Result<Self> {
        let pipe = io::pipe()?;
        fcntl(&pipe.0, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (started, buffer) = (HashMap::new(), vec![0; 64 << 10]);
        Ok(Self {
            alarms,
            pipe,
            output,
            output_bytes: 0,
            buffer,
            started,
            has_children: false,
            last_disk_look: Instant::now(),
            lacked_disk_space: false,
            failure: None,
            interrupted: false,
        })
    }

    pub fn start(&mut self, invocation: &Invocation, stdin: Stdio) -> io::Result<Pid> {
        self.start_writing_to(invocation, stdin, self.pipe.1.try_clone()?.into())
    }

    pub fn start_writing_to(
        &mut self,
        invocation: &Invocation,
        stdin: Stdio,
        output: std::os::fd::OwnedFd,
    ) -> io::Result<Pid> {
        let mut command = Command::new(&invocation.program);
        if let Some((name, arguments)) = invocation.argv.split_first() {
            command.arg0(name).args(arguments);
        }
        for (name, value) in &invocation.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
            .current_dir(&invocation.cwd)
            .process_group(0)
            .stdin(stdin)
            .stdout(output.try_clone()?)
            .stderr(output);
        let pid = Pid::from_raw(command.spawn()?.id().cast_signed());
        self.started.insert(pid, None);
        self.has_children = true;
        Ok(pid)
    }

    pub fn exit_of(&self, pid: Pid) -> Option<&Exit> {
        self.started.get(&pid)?.as_ref()
    }

    pub fn is_deserted(&self) -> bool {
        !self.has_children
    }

    pub fn wait(&mut self, limit: Duration, is_done: impl FnMut(&Self) -> bool) -> Waited {
        self.wait_unless(limit, is_done, |watch| {
            watch.interrupted || watch.failure.is_some()
        })
    }

    fn wait_unless(
        &mut self,
        limit: Duration,
        mut is_done: impl FnMut(&Self) -> bool,
        gives_up: impl Fn(&Self) -> bool,
    ) -> Waited {
        let start = Instant::now();
        loop {
            self.reap();
            self.interrupted |= self.alarms.stop.load(Ordering::SeqCst);
            if is_done(self) {
                return Waited::Done;
            }
            if gives_up(self) {
                return Waited::Abandoned;
            }
            match limit.checked_sub(start.elapsed()) {
                Some(left) => self.poll(left.min(BETWEEN_DISK_LOOKS)),
                None => return Waited::TooLong,
            }
            self.look_at_disk();
        }
    }

    /// A static runtime loses a report to a full disk where the probe cannot see it.
    fn look_at_disk(&mut self) {
        if self.last_disk_look.elapsed() < BETWEEN_DISK_LOOKS {
            return;
        }
        self.last_disk_look = Instant::now();
        let Ok(disk) = nix::sys::statvfs::fstatvfs(&self.output) else {
            return;
        };
        let free = if nix::unistd::geteuid().is_root() {
            disk.blocks_free()
        } else {
            disk.blocks_available()
        };
        // Some file systems give no figures at all.
        self.lacked_disk_space |= disk.blocks() > 0 && free == 0;
    }

    /// TERM, a grace, then KILL. Returns whether the tree is gone.
    pub fn stop_tree(&mut self, grace: Duration) -> bool {
        if self.has_children {
            self.signal_tree(&[Signal::SIGTERM, Signal::SIGCONT]);
            self.wait_unless(grace, Self::is_deserted, |_| false);
        }
        let start = Instant::now();
        while self.has_children && start.elapsed() < KILL_PATIENCE {
            self.signal_tree(&[Signal::SIGKILL]);
            self.wait_unless(Duration::from_millis(20), Self::is_deserted, |_| false);
        }
        // Bounded, because a process outside the tree may hold the pipe and keep writing.
        let _ = (0..64).find(|_| !self.copy_output());
        !self.has_children
    }

    /// A process may end between being listed and being signalled, so errors mean nothing here.
    fn signal_tree(&self, signals: &[Signal]) {
        let processes = tree::descendants();
        for &signal in signals {
            if signal == Signal::SIGKILL {
                // A group dies at once, however fast it forks.
                let leaders = self.started.iter().filter(|(_, exit)| exit.is_none());
                leaders.for_each(|(&leader, _)| _ = killpg(leader, signal));
            }
            processes
                .iter()
                .for_each(|process| _ = kill(process.pid, signal));
        }
    }

    fn reap(&mut self) {
        loop {
            let mut status = 0;
            // SAFETY: waitpid writes only to `status`. nix's wrapper loses the pid on a real-time signal.
            let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) };
            if pid <= 0 {
                self.has_children = pid == 0 || Errno::last() != Errno::ECHILD;
                return;
            }
            let exit = match (libc::WIFEXITED(status), libc::WIFSIGNALED(status)) {
                (true, _) => Exit::Code(libc::WEXITSTATUS(status)),
                (_, true) => Exit::Signal(libc::WTERMSIG(status)),
                _ => continue,
            };
            self.started
                .entry(Pid::from_raw(pid))
                .and_modify(|known| _ = known.get_or_insert(exit));
        }
    }

    fn poll(&mut self, limit: Duration) {
        let stdin = io::stdin();
        let mut watched = [self.pipe.0.as_fd(), self.alarms.wake.as_fd(), stdin.as_fd()]
            .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let count = if self.interrupted { 2 } else { 3 };
        let timeout = PollTimeout::try_from(limit.saturating_add(Duration::from_millis(1)))
            .unwrap_or(PollTimeout::MAX);
        // On EINTR nothing is ready, and the caller looks again.
        let _ = poll(&mut watched[..count], timeout);
        let [has_output, was_woken, harness_hung_up] = watched.map(|fd| fd.any().unwrap_or(true));
        self.interrupted |= harness_hung_up;
        if was_woken {
            let _ = (&self.alarms.wake).read(&mut [0; 256]);
        }
        if has_output {
            self.copy_output();
        }
    }

    /// Returns whether there was any.
    fn copy_output(&mut self) -> bool {
        let Ok(length @ 1..) = self.pipe.0.read(&mut self.buffer) else {
            return false;
        };
        self.output_bytes += length as u64;
        if self.output_bytes > MAX_OUTPUT_BYTES {
            self.failure.get_or_insert_with(|| {
                format!(
                    "printed more than the limit of {} GiB",
                    MAX_OUTPUT_BYTES >> 30
                )
            });
        } else if let Err(error) = self.output.write_all(&self.buffer[..length]) {
            self.lacked_disk_space = true;
            self.failure
                .get_or_insert_with(|| format!("its output could not be saved: {error}"));
        }
        true
    }
}
