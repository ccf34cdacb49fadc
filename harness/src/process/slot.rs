//! harness's end of a job slot.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Arc;

use super::channel::{Channel, ToHarness, ToSupervisor};
use super::{Job, LaunchFailure, Outcome, Update, keeper};
use crate::sys::Interrupt;

/// Runs one job at a time. Its supervisor is started when first needed, and replaced if lost.
pub struct Slot<'a> {
    interrupt: &'a Interrupt,
    /// Each supervisor holds a shared lock on this file for as long as it lives.
    lock: PathBuf,
    supervisor: Option<Supervisor>,
}

impl<'a> Slot<'a> {
    pub fn new(interrupt: &'a Interrupt, lock: PathBuf) -> Self {
        Self {
            interrupt,
            lock,
            supervisor: None,
        }
    }

    /// Runs a job until its last process has gone.
    ///
    /// `on_update` is called for one update at a time, and what it returns matters only for a
    /// checkpoint. The job's clock stands still during the call, so the call must limit itself.
    pub fn run(&mut self, job: &Job, on_update: &mut dyn FnMut(Update) -> Vec<u8>) -> Outcome {
        match self.try_to_run(job, on_update) {
            Ok(outcome) => outcome,
            Err(_) if self.interrupt.signal().is_some() => Outcome {
                interrupted: true,
                ..Outcome::default()
            },
            Err(error) => Outcome {
                failure: Some(LaunchFailure::LostSupervisor(error.to_string())),
                ..Outcome::default()
            },
        }
    }

    fn try_to_run(
        &mut self,
        job: &Job,
        on_update: &mut dyn FnMut(Update) -> Vec<u8>,
    ) -> io::Result<Outcome> {
        let mut supervisor = match self.supervisor.take() {
            Some(supervisor) => supervisor,
            None => Supervisor::start(self.interrupt, &self.lock)?,
        };
        let outcome = supervisor.run(job, on_update)?;
        if !outcome.is_stuck && !outcome.interrupted {
            self.supervisor = Some(supervisor);
        }
        Ok(outcome)
    }
}

/// A running supervisor process. Dropping it ends the process.
pub(super) struct Supervisor {
    /// This is its keeper, which ends only after the supervisor and all of its test.
    child: Child,
    channel: Channel,
    /// A second handle on the channel's socket, through which an interrupt closes it.
    pub(super) socket: Arc<UnixStream>,
}

impl Supervisor {
    fn start(interrupt: &Interrupt, lock: &Path) -> io::Result<Self> {
        let (our_end, its_end) = UnixStream::pair()?;
        // The channel goes on stdout, which leaves stdin free for `Input::Inherited`.
        let child = keeper::command()
            .stdin(Stdio::inherit())
            .stdout(OwnedFd::from(its_end))
            .spawn()?;
        let supervisor = Self::greet(child, our_end, lock)?;
        interrupt.register(&supervisor.socket);
        Ok(supervisor)
    }

    /// Begins the conversation with a process that holds the other end of `socket`.
    pub(super) fn greet(child: Child, socket: UnixStream, lock: &Path) -> io::Result<Self> {
        let supervisor = Self {
            child,
            channel: Channel::new(socket.try_clone()?),
            socket: Arc::new(socket),
        };
        // The path is not an argument, because a test that looks for its own processes by their
        // command lines must not find the supervisor.
        supervisor.channel.send(&lock.as_os_str())?;
        Ok(supervisor)
    }

    pub(super) fn run(
        &mut self,
        job: &Job,
        on_update: &mut dyn FnMut(Update) -> Vec<u8>,
    ) -> io::Result<Outcome> {
        self.channel.send(&ToSupervisor::Job(job.clone().into()))?;
        while let Some(message) = self.channel.receive()? {
            match message {
                ToHarness::Outcome(outcome) => return Ok(outcome),
                ToHarness::Update(update) => {
                    let answer = ToSupervisor::Answer(on_update(update));
                    if self.channel.send(&answer).is_err() {
                        // Usually an interrupt has closed our side already. Either way, the
                        // supervisor must not go on waiting, and its outcome can still be read.
                        let _ = self.socket.shutdown(Shutdown::Write);
                    }
                }
            }
        }
        let status = keeper::status_of_supervisor(self.child.wait()?);
        Err(io::Error::other(status.to_string()))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // A supervisor without a job ends at once. Nothing could be done about an error here.
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = self.child.wait();
    }
}
