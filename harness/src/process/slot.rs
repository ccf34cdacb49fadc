//! harness's end of a job slot.

use std::io::{self, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};

use super::{Job, Outcome, wire};
use crate::sys::{Interrupt, Line, sync};

pub struct Slot<'a> {
    interrupt: &'a Interrupt,
    /// Each supervisor holds a shared lock on it for as long as it lives.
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

    pub fn run(&mut self, job: &Job) -> Outcome {
        let supervisor = self
            .supervisor
            .take()
            .map_or_else(|| Supervisor::start(self.interrupt, &self.lock), Ok);
        match supervisor.and_then(|mut supervisor| Ok((supervisor.run(job)?, supervisor))) {
            Ok((outcome, supervisor)) => {
                self.supervisor =
                    Some(supervisor).filter(|_| !outcome.is_stuck && !outcome.interrupted);
                outcome
            }
            Err(_) if self.interrupt.signal().is_some() => Outcome {
                interrupted: true,
                ..Outcome::default()
            },
            Err(error) => Outcome {
                failure: Some(format!("lost its supervisor process: {error}")),
                ..Outcome::default()
            },
        }
    }
}

struct Supervisor {
    child: Child,
    jobs: Arc<Line>,
    outcomes: BufReader<ChildStdout>,
}

impl Supervisor {
    fn start(interrupt: &Interrupt, lock: &Path) -> io::Result<Self> {
        // The link still works after the file has been replaced by a newer build.
        let mut command = Command::new("/proc/self/exe");
        // In a group of its own it outlives a signal to ours, and can clean up.
        command
            .arg0("harness")
            .arg("__supervise")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn()?;
        // Not an argument: a test that looks for its own processes by their command lines is not to find this one.
        wire::send(
            child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?,
            &lock.as_os_str(),
        )?;
        let jobs = Arc::new(Mutex::new(child.stdin.take()));
        interrupt.register(&jobs);
        let outcomes = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self {
            child,
            jobs,
            outcomes,
        })
    }

    fn run(&mut self, job: &Job) -> io::Result<Outcome> {
        wire::send(
            sync::lock(&self.jobs)
                .as_mut()
                .ok_or(io::ErrorKind::BrokenPipe)?,
            job,
        )?;
        match wire::receive(&mut self.outcomes)? {
            Some(outcome) => Ok(outcome),
            None => Err(io::Error::other(self.child.wait()?.to_string())),
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        sync::lock(&self.jobs).take();
        // It has no test, so it ends at once. There is nothing to do about an error here.
        let _ = self.child.wait();
    }
}
