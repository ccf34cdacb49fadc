//! Drives an `attach:` test: it waits for the target, runs the attacher once for each cycle, and
//! then stops the target.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::children::Children;
use super::clock::Deadline;
use super::watch::{Waited, Watch};
use super::{
    AttachFailure, AttachJob, HeapRequests, Hindrance, Invocation, Job, PID_PLACEHOLDER,
    attacher_runtime, maps,
};
use crate::output::{self, OutputPattern};
use crate::sys::{Exit, tree};
use crate::text;
use crate::tool::Lull;
use crate::toolchain::programs;

/// Nothing announces a thread's name or a tracer's leaving, so those are looked for this often.
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);
/// How much of an attacher's log is searched for the cause of its failure.
const EXCERPT_BYTES: u64 = 4096;

/// How far an `attach:` test got.
pub struct Attached {
    /// The target, if it was sent the stop signal.
    pub target: Option<Pid>,
    /// The programs and libraries that it had mapped by then.
    pub code_of_target: Vec<OsString>,
    pub failure: Option<AttachFailure>,
}

/// Takes the test from the start of its command, `root`, to the stop signal.
pub fn run(watch: &mut Watch<'_>, job: &Job, attach: &AttachJob, root: Pid) -> Attached {
    let mut driver = Driver {
        watch,
        job,
        attach,
        attacher: attach.attacher.clone(),
    };
    let target = match driver.await_target(root) {
        Ok(target) => target,
        Err(error) => return error.without_stop_signal(),
    };
    let failure = match driver.run_cycles(target) {
        Ok(()) => None,
        // A target that is still traced can have no leak check.
        Err(error @ StepError::Failed(AttachFailure::AttacherDidNotEnd { .. })) => {
            return error.without_stop_signal();
        }
        // After a failed attacher the target still ends in good order, so its findings are seen.
        Err(StepError::Failed(failure)) => Some(failure),
        Err(error @ StepError::CutShort) => return error.without_stop_signal(),
    };
    let code_of_target = maps::mapped_code(target);
    if let Ok(signal) = Signal::try_from(attach.stop_signal) {
        // The target may have ended by itself.
        let _ = kill(target, signal);
    }
    Attached {
        target: Some(target),
        code_of_target,
        failure,
    }
}

/// Why a step of the test did not finish.
enum StepError {
    Failed(AttachFailure),
    /// The test ran into its timeout, or was abandoned.
    CutShort,
}

impl StepError {
    fn without_stop_signal(self) -> Attached {
        let failure = match self {
            Self::Failed(failure) => Some(failure),
            Self::CutShort => None,
        };
        Attached {
            target: None,
            code_of_target: Vec::new(),
            failure,
        }
    }
}

struct Driver<'a, 'w> {
    watch: &'a mut Watch<'w>,
    job: &'a Job,
    attach: &'a AttachJob,
    /// The job's attacher, with a runtime once it has turned out to need one.
    attacher: Invocation,
}

impl Driver<'_, '_> {
    /// Waits until it is time to look again. Returns `Done` unless the looking should end.
    fn pause_between_looks(&mut self, deadline: Deadline) -> Waited {
        let next_look = self.watch.clock.deadline_in(BETWEEN_LOOKS);
        match self.watch.wait(next_look, |_| false) {
            Waited::TooLong if !self.watch.clock.has_passed(deadline) => Waited::Done,
            waited => waited,
        }
    }

    fn await_target(&mut self, root: Pid) -> Result<Pid, StepError> {
        let ready_output = self.attach.ready_output.as_deref().and_then(compile);
        let mut search = ready_output.as_ref().map(OutputPattern::search);
        let mut output = File::open(&self.job.output);
        let mut chunk = vec![0; 64 << 10];
        loop {
            if self.watch.children.are_gone() {
                return Err(StepError::Failed(AttachFailure::EndedEarly));
            }
            if let Some(search) = &mut search
                && let Ok(output) = &mut output
            {
                while let Ok(length @ 1..) = output.read(&mut chunk) {
                    search.feed(&chunk[..length]);
                }
            }
            if search.as_ref().is_none_or(|search| search.has_matched())
                && let Some(target) = find_target(root, self.attach.ready_thread.as_deref())
            {
                return Ok(target);
            }
            match self.pause_between_looks(Deadline::TIMEOUT) {
                Waited::Done => {}
                Waited::TooLong => return Err(StepError::Failed(AttachFailure::NeverReady)),
                Waited::Abandoned => return Err(StepError::CutShort),
            }
        }
    }

    fn run_cycles(&mut self, target: Pid) -> Result<(), StepError> {
        for cycle in 1..=self.attach.cycles {
            let lull = Lull::before(cycle, target, self.job.shutdown_grace);
            let result = self.run_cycle(target, cycle);
            if let Err(StepError::Failed(AttachFailure::Attacher { hindrance, .. })) = &result
                && *hindrance == Some(Hindrance::NoRuntime)
                && self.give_attacher_a_runtime(target, cycle)
            {
                self.run_cycle(target, cycle)?;
            } else {
                result?;
            }
            if let Some(requests) = &self.attach.heap_requests {
                self.have_heap_listed(target, cycle, &lull, requests)?;
            }
        }
        Ok(())
    }

    /// The probe has a child while it lists, so the next attacher must wait. The verdict notices a
    /// list that is missing.
    fn have_heap_listed(
        &mut self,
        target: Pid,
        cycle: u32,
        lull: &Lull,
        requests: &HeapRequests,
    ) -> Result<(), StepError> {
        let can_answer = || tree::has_thread(target, &requests.thread);
        if !can_answer() {
            return Ok(());
        }
        let detached = Instant::now();
        self.wait_until(|| lull.has_come(detached.elapsed()))?;
        let mut request = PathBuf::from(&requests.prefix);
        request.as_mut_os_string().push(target.to_string());
        if std::os::unix::fs::symlink(cycle.to_string(), &request).is_ok() {
            let result = self.wait_until(|| !request.is_symlink() || !can_answer());
            let _ = fs::remove_file(&request);
            result?;
        }
        Ok(())
    }

    fn wait_until(&mut self, is_done: impl Fn() -> bool) -> Result<(), StepError> {
        while !is_done() {
            if self.pause_between_looks(Deadline::TIMEOUT) != Waited::Done {
                return Err(StepError::CutShort);
            }
        }
        Ok(())
    }

    fn log_of(&self, cycle: u32) -> PathBuf {
        Path::new(&self.job.output).with_file_name(format!("attacher.{cycle}.log"))
    }

    /// Returns false if there is none to give, or it has had one already.
    fn give_attacher_a_runtime(&mut self, target: Pid, cycle: u32) -> bool {
        let log = self.log_of(cycle);
        let printed = output::excerpt(&log, EXCERPT_BYTES).unwrap_or_default();
        let mut candidates = maps::mapped_code(target);
        candidates.extend(self.attach.runtime.clone());
        if self.attacher == self.attach.attacher
            && let Some(runtime) = attacher_runtime::choose(&printed, candidates)
            && fs::rename(&log, log.with_extension("without-runtime.log")).is_ok()
        {
            attacher_runtime::preload(&mut self.attacher, runtime);
            return true;
        }
        false
    }

    fn run_cycle(&mut self, target: Pid, cycle: u32) -> Result<(), StepError> {
        let log = self.log_of(cycle);
        let failed = |how: String| StepError::Failed(attacher_failure(how, cycle, target, &log));

        let attacher = self
            .start_attacher(target, &log)
            .map_err(|error| failed(format!("could not be started: {error}")))?;
        let exit = self.await_attacher(&attacher, cycle)?;
        let is_still_traced = match self.await_release(target, self.job.shutdown_grace) {
            Waited::Done => false,
            Waited::TooLong => true,
            Waited::Abandoned => return Err(StepError::CutShort),
        };
        if is_still_traced {
            kill_tracers(target, attacher.pid);
            self.await_release(target, self.job.kill_grace);
        }

        if exit != Exit::Code(0) {
            return Err(failed(exit.to_string()));
        }
        if let Some(pattern) = first_missing_pattern(&log, &self.attach.expect_output) {
            return Err(failed(format!("did not print `{pattern}`")));
        }
        if is_still_traced {
            return Err(StepError::Failed(AttachFailure::StillTraced));
        }
        Ok(())
    }

    fn start_attacher(&mut self, target: Pid, log: &Path) -> io::Result<Attacher> {
        let mut invocation = self.attacher.clone();
        for word in &mut invocation.argv {
            *word = with_pid(word, target);
        }
        let (reader, writer) = io::pipe()?;
        let output = File::options().append(true).create(true).open(log)?;
        let pid = self
            .watch
            .children
            .start(&invocation, reader.into(), output.into())?;
        Ok(Attacher { pid, stdin: writer })
    }

    fn await_attacher(&mut self, attacher: &Attacher, cycle: u32) -> Result<Exit, StepError> {
        let has_ended = |children: &Children| children.has_ended(attacher.pid);
        let end_of_hold = self.watch.clock.deadline_in(self.attach.hold);
        if self.watch.wait(end_of_hold.or_timeout(), has_ended) == Waited::TooLong {
            // An attacher without a duration detaches on a line. Any other need not read it.
            let _ = (&attacher.stdin).write_all(b"\n");
        }
        if self.watch.wait(Deadline::TIMEOUT, has_ended) == Waited::TooLong {
            return Err(StepError::Failed(AttachFailure::AttacherDidNotEnd {
                cycle,
            }));
        }
        let exit = self.watch.children.exit_of(attacher.pid);
        exit.cloned().ok_or(StepError::CutShort)
    }

    /// Waits until nothing traces the target.
    ///
    /// A thread that is held by ptrace escapes the leak check, and what it holds shows as leaked.
    fn await_release(&mut self, target: Pid, limit: Duration) -> Waited {
        let deadline = self.watch.clock.deadline_in(limit);
        while !tree::tracers(target).is_empty() {
            let waited = self.pause_between_looks(deadline);
            if waited != Waited::Done {
                return waited;
            }
        }
        Waited::Done
    }
}

struct Attacher {
    pid: Pid,
    stdin: PipeWriter,
}

/// Finds the process with the ready thread or, if none is named, the first that is not a wrapper.
fn find_target(root: Pid, ready_thread: Option<&str>) -> Option<Pid> {
    let mut pids = tree::descendants().into_iter().map(|process| process.pid);
    match ready_thread {
        Some(name) => pids.find(|&pid| tree::has_thread(pid, name)),
        None => Some(pids.find(|&pid| is_workload(pid)).unwrap_or(root)),
    }
}

fn is_workload(pid: Pid) -> bool {
    tree::executable(pid).is_some_and(|path| !programs::is_utility(&path.to_string_lossy()))
}

/// Replaces each placeholder in one of the attacher's arguments.
fn with_pid(word: &OsStr, target: Pid) -> OsString {
    let pieces: Vec<&[u8]> = word
        .as_bytes()
        .split(|&byte| byte == PID_PLACEHOLDER)
        .collect();
    OsString::from_vec(pieces.join(target.to_string().as_bytes()))
}

/// Kills the attacher's group and the target's tracers, but no process from outside this test.
fn kill_tracers(target: Pid, attacher: Pid) {
    let tracers = tree::tracers(target);
    for process in tree::descendants() {
        if tracers.contains(&process.pid) {
            let _ = kill(process.pid, Signal::SIGKILL);
        }
    }
    let _ = killpg(attacher, Signal::SIGKILL);
}

/// A job's patterns were checked when the suite was read, so they compile.
fn compile(pattern: &str) -> Option<OutputPattern> {
    OutputPattern::new(pattern).ok()
}

/// A log that cannot be read matches no pattern.
fn first_missing_pattern(log: &Path, expected: &[String]) -> Option<OutputPattern> {
    let patterns: Vec<_> = expected.iter().filter_map(|text| compile(text)).collect();
    let found = output::search_output(log, &Vec::from_iter(&patterns)).unwrap_or_default();
    for (index, pattern) in patterns.into_iter().enumerate() {
        if found.get(index) != Some(&true) {
            return Some(pattern);
        }
    }
    None
}

/// Adds to `how` what the attacher's log and the system say about the cause.
fn attacher_failure(how: String, cycle: u32, target: Pid, log: &Path) -> AttachFailure {
    let printed = output::excerpt(log, EXCERPT_BYTES).unwrap_or_default();
    let last_line = printed.lines().rfind(|line| !line.trim().is_empty());
    AttachFailure::Attacher {
        cycle,
        how,
        last_words: last_line.map(|line| text::one_line(line, 200)),
        hindrance: find_hindrance(target, &printed),
    }
}

fn find_hindrance(target: Pid, printed: &str) -> Option<Hindrance> {
    if attacher_runtime::is_needed(printed) {
        return Some(Hindrance::NoRuntime);
    }
    if !tree::may_trace(target)
        || printed.contains("Operation not permitted")
        || printed.contains("EPERM")
    {
        return Some(Hindrance::NoRights);
    }
    let is_symbolizer = |process: &tree::Descendant| {
        let name = &process.name;
        !process.has_ended && (name.starts_with("llvm-symbolizer") || name.ends_with("addr2line"))
    };
    if tree::descendants().iter().any(is_symbolizer) {
        return Some(Hindrance::Symbolizer);
    }
    None
}
