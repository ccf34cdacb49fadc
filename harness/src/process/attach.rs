//! Drives an `attach:` test: wait for the target, run the attacher once per cycle, then stop the target.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::job::{AttachFailure, AttachJob, PID_PLACEHOLDER};
use super::watch::{Waited, Watch};
use super::{Invocation, Job};
use crate::output::{self, OutputPattern};
use crate::sys::{Exit, tree};
use crate::text;
use crate::toolchain::programs;

/// Nothing announces a thread's name or a tracer's leaving, so those are looked for this often.
const LOOK_INTERVAL: Duration = Duration::from_millis(5);

pub struct Attaching<'a, 'w> {
    pub watch: &'a mut Watch<'w>,
    pub job: &'a Job,
    pub attach: &'a AttachJob,
    pub root: Pid,
    pub start: Instant,
}

/// `Err(None)`: the test's own timeout, or an interruption.
type Step<T> = Result<T, Option<AttachFailure>>;

impl Attaching<'_, '_> {
    /// Returns the target, once it has been sent the stop signal.
    pub fn run(&mut self, failure: &mut Option<AttachFailure>) -> Option<Pid> {
        let target = self.await_target().map_err(|cause| *failure = cause).ok()?;
        if let Err(cause) = (1..=self.attach.cycles).try_for_each(|cycle| self.cycle(target, cycle))
        {
            // After a failed attacher the target still ends in good order, so that its findings are seen.
            *failure = Some(cause?);
        }
        // It may have ended by itself.
        let _ = Signal::try_from(self.attach.stop_signal).and_then(|signal| kill(target, signal));
        Some(target)
    }

    fn time_left(&self) -> Duration {
        self.job.timeout.saturating_sub(self.start.elapsed())
    }

    fn look_until<T>(
        &mut self,
        limit: Duration,
        mut look: impl FnMut(&Watch<'_>) -> Option<T>,
    ) -> Result<T, Waited> {
        let start = Instant::now();
        loop {
            if let Some(found) = look(self.watch) {
                return Ok(found);
            }
            match self.watch.wait(LOOK_INTERVAL, |_| false) {
                Waited::TooLong if start.elapsed() < limit => {}
                waited => return Err(waited),
            }
        }
    }

    fn await_target(&mut self) -> Step<Pid> {
        let (attach, root) = (self.attach, self.root);
        let pattern = attach
            .ready_output
            .as_deref()
            .and_then(|pattern| OutputPattern::new(pattern).ok());
        let (mut search, mut output) = (
            pattern.as_ref().map(OutputPattern::search),
            File::open(&self.job.output).ok(),
        );
        let mut chunk = vec![0; 64 << 10];
        let found = self.look_until(self.time_left(), |watch| {
            if let (Some(search), Some(output)) = (&mut search, &mut output) {
                while let Ok(length @ 1..) = output.read(&mut chunk) {
                    search.feed(&chunk[..length]);
                }
            }
            let has_spoken = search.as_ref().is_none_or(|search| search.has_matched());
            let target = has_spoken
                .then(|| find_target(root, attach.ready_thread.as_deref()))
                .flatten();
            if watch.is_deserted() {
                Some(None)
            } else {
                target.map(Some)
            }
        });
        match found {
            Ok(target) => target.ok_or(Some(AttachFailure::EndedEarly)),
            Err(waited) => Err((waited == Waited::TooLong).then_some(AttachFailure::NeverReady)),
        }
    }

    fn cycle(&mut self, target: Pid, cycle: u32) -> Step<()> {
        let log = Path::new(&self.job.output).with_file_name(format!("attacher.{cycle}.log"));
        let failed = |how: String| {
            let said = output::excerpt(&log, 4096).unwrap_or_default();
            let last_words = said
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .map(|line| text::one_line(line, 200));
            let lacks_rights = !tree::may_trace(target)
                || said.contains("Operation not permitted")
                || said.contains("EPERM");
            Some(AttachFailure::Attacher {
                cycle,
                how,
                last_words,
                lacks_rights,
            })
        };
        let (attacher, stdin) = self
            .start_attacher(target, &log)
            .map_err(|error| failed(format!("could not be started: {error}")))?;
        let has_ended = |watch: &Watch<'_>| watch.exit_of(attacher).is_some();
        if self
            .watch
            .wait(self.attach.hold.min(self.time_left()), has_ended)
            == Waited::TooLong
        {
            // An attacher without a duration detaches on a line; any other need not read it.
            let _ = (&stdin).write_all(b"\n");
        }
        if self.watch.wait(self.time_left(), has_ended) != Waited::Done {
            return Err(None);
        }
        let was_released = self.await_release(target, attacher)?;

        let exit = self.watch.exit_of(attacher).cloned().unwrap_or_default();
        let patterns: Vec<_> = self
            .attach
            .expect_output
            .iter()
            .filter_map(|pattern| OutputPattern::new(pattern).ok())
            .collect();
        let found =
            output::search_output(&log, &patterns.iter().collect::<Vec<_>>()).unwrap_or_default();
        match patterns
            .iter()
            .enumerate()
            .find(|(at, _)| found.get(*at) != Some(&true))
        {
            _ if exit != Exit::Code(0) => Err(failed(exit.to_string())),
            Some((_, pattern)) => Err(failed(format!("did not print `{pattern}`"))),
            None if !was_released => Err(Some(AttachFailure::StillTraced)),
            None => Ok(()),
        }
    }

    fn start_attacher(&mut self, target: Pid, log: &Path) -> io::Result<(Pid, io::PipeWriter)> {
        let with_pid = |word: &OsString| {
            let pieces: Vec<&[u8]> = word
                .as_encoded_bytes()
                .split(|&byte| byte == PID_PLACEHOLDER)
                .collect();
            OsString::from_vec(pieces.join(target.to_string().as_bytes()))
        };
        let attacher = Invocation {
            argv: self.attach.attacher.argv.iter().map(with_pid).collect(),
            ..self.attach.attacher.clone()
        };
        let (reader, writer) = io::pipe()?;
        let output = File::options().append(true).create(true).open(log)?;
        Ok((
            self.watch
                .start_writing_to(&attacher, reader.into(), output.into())?,
            writer,
        ))
    }

    /// A thread that is held by ptrace escapes the leak check, and what it holds shows as leaked.
    /// Returns whether the tracers left by themselves.
    fn await_release(&mut self, target: Pid, attacher: Pid) -> Step<bool> {
        let is_free = |_: &Watch<'_>| tree::tracers(target).is_empty().then_some(());
        match self.look_until(self.job.shutdown_grace, is_free) {
            Err(Waited::TooLong) => {
                // Only this test's own processes are ours to end.
                let tracers = tree::tracers(target);
                let ours = tree::descendants()
                    .into_iter()
                    .filter(|process| tracers.contains(&process.pid));
                ours.for_each(|tracer| _ = kill(tracer.pid, Signal::SIGKILL));
                let _ = killpg(attacher, Signal::SIGKILL);
                let _ = self.look_until(self.job.kill_grace, is_free);
                Ok(false)
            }
            looked => looked.map(|()| true).map_err(|_| None),
        }
    }
}

/// The process with the ready thread or, without one, the first that is not a wrapper.
fn find_target(root: Pid, ready_thread: Option<&str>) -> Option<Pid> {
    let mut processes = tree::descendants().into_iter().map(|process| process.pid);
    match ready_thread {
        Some(name) => processes.find(|&pid| tree::has_thread(pid, name)),
        None => processes
            .find(|&pid| {
                tree::executable(pid)
                    .is_some_and(|path| !programs::is_utility(&path.to_string_lossy()))
            })
            .or(Some(root)),
    }
}
