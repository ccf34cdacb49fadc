//! harness's end of a job slot.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use super::interrupt::Line;
use super::{Interrupt, Job, Outcome};

pub struct Slot<'a> {
    interrupt: &'a Interrupt,
    /// Each supervisor holds a shared lock on it for as long as it lives.
    lock: PathBuf,
    supervisor: Option<Supervisor>,
}

impl<'a> Slot<'a> {
    pub fn new(interrupt: &'a Interrupt, lock: PathBuf) -> Self {
        Self { interrupt, lock, supervisor: None }
    }

    pub fn run(&mut self, job: &Job) -> Outcome {
        let supervisor = self.supervisor.take().map_or_else(|| Supervisor::start(self.interrupt, &self.lock), Ok);
        match supervisor.and_then(|mut supervisor| Ok((supervisor.run(job)?, supervisor))) {
            Ok((outcome, supervisor)) => {
                self.supervisor = Some(supervisor).filter(|_| !outcome.is_stuck && !outcome.interrupted);
                outcome
            }
            Err(_) if self.interrupt.signal().is_some() => Outcome { interrupted: true, ..Outcome::default() },
            Err(error) => {
                Outcome { failure: Some(format!("lost its supervisor process: {error}")), ..Outcome::default() }
            }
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
        command.arg0("harness").arg("__supervise").process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        // Not an argument: a test that looks for its own processes by their command lines is not to find this one.
        let first_line = serde_json::to_string(lock.as_os_str())? + "\n";
        child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(first_line.as_bytes())?;
        let jobs = Arc::new(Mutex::new(child.stdin.take()));
        interrupt.register(&jobs);
        let outcomes = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self { child, jobs, outcomes })
    }

    fn run(&mut self, job: &Job) -> io::Result<Outcome> {
        let mut line = serde_json::to_string(job)? + "\n";
        let mut jobs = self.jobs.lock().unwrap_or_else(PoisonError::into_inner);
        jobs.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes())?;
        drop(jobs);
        line.clear();
        if self.outcomes.read_line(&mut line)? == 0 {
            return Err(io::Error::other(self.child.wait()?.to_string()));
        }
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner).take();
        // It has no test, so it ends at once. There is nothing to do about an error here.
        let _ = self.child.wait();
    }
}
