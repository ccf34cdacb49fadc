//! Takes the stack of every thread of some processes, within a fixed time.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, io};

use framehop::x86_64::UnwindRegsX86_64;
use indexmap::{IndexMap, IndexSet};

use super::code::TableCache;
use super::memory::Memory;
use super::pause::Pause;
use super::unwind::{Site, UNKNOWN_FRAME_POINTER, Walker};
use super::wait::{self, Awaited, Call, Status};
use super::{Activity, Thread, Unread};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(6);
/// A process that yields nothing for this long is left, so that the others get their turn.
const PATIENCE: Duration = Duration::from_secs(3);
/// On a busy machine, most of the time goes into waiting for threads to be scheduled and halt.
const PROCESSES_AT_ONCE: usize = 16;
/// A thread that does not wake for this long counts as waiting.
const OBSERVATION: Duration = Duration::from_millis(100);

/// One thread, with the bare addresses of its stack.
pub struct Sample {
    pub thread: Thread,
    pub activity: Activity,
    pub sites: Vec<Site>,
}

/// Why a thread has no stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Obstacle {
    Refused,
    Traced,
    NeverHalted,
    OutOfTime,
    Failed(String),
}

/// How often each thread of a process had gone to sleep at the first look.
type Sleeps = HashMap<u32, u64>;

/// Samples the threads of the processes, which are given by pid and name, and says which it could not.
///
/// Under Yama only an ancestor may do this, which harness is even to a test's orphans.
pub fn capture(processes: &[(u32, &str)]) -> (Vec<Sample>, Vec<Unread>) {
    let deadline = Instant::now() + TIME_LIMIT;
    let mut first_looks = Vec::new();
    for &(pid, _) in processes {
        let mut sleeps = Sleeps::new();
        if Instant::now() + PATIENCE < deadline {
            sleeps.extend(threads_of(pid).map(|(tid, status)| (tid, status.sleeps)));
        }
        first_looks.push(sleeps);
    }
    thread::sleep(OBSERVATION);

    let tables = Arc::new(TableCache::default());
    let mut samples = Vec::new();
    let mut obstacles: IndexMap<Obstacle, IndexSet<String>> = IndexMap::new();
    let mut waiting = processes.iter().zip(first_looks);
    let mut readings = VecDeque::new();
    loop {
        for (&(pid, name), sleeps) in waiting.by_ref().take(PROCESSES_AT_ONCE - readings.len()) {
            let reader = Reader {
                pid,
                name: name.into(),
                sleeps,
                tables: Arc::clone(&tables),
            };
            let process = format!("{} (pid {pid})", text::one_line(name, 40));
            readings.push_back((process, reader.start(deadline)));
        }
        let Some((process, reading)) = readings.pop_front() else {
            break;
        };
        let results = match reading {
            Ok(reading) => reading.finish(deadline),
            Err(obstacle) => vec![Err(obstacle)],
        };
        for result in results {
            match result {
                Ok(sample) => samples.push(sample),
                Err(obstacle) => {
                    obstacles
                        .entry(obstacle)
                        .or_default()
                        .insert(process.clone());
                }
            }
        }
    }
    let unread = obstacles
        .into_iter()
        .map(|(obstacle, processes)| obstacle.explain(&text::listing(processes, 5)));
    (samples, unread.collect())
}

fn threads_of(pid: u32) -> impl Iterator<Item = (u32, Status)> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter();
    entries.flatten().filter_map(move |entry| {
        let tid = entry.ok()?.file_name().to_str()?.parse().ok()?;
        Some((tid, Status::of(pid, tid)?))
    })
}

/// Reads one process.
struct Reader {
    pid: u32,
    name: String,
    sleeps: Sleeps,
    tables: Arc<TableCache>,
}

/// A thread as it was before harness touched it.
struct Seen {
    tid: u32,
    status: Status,
    call: Option<Call>,
    /// What it means if this thread neither halts nor is in a call.
    obstacle: Obstacle,
}

/// A [`Reader`] at work.
struct Reading {
    worker: JoinHandle<()>,
    results: Receiver<Result<Sample, Obstacle>>,
}

impl Reading {
    /// After the deadline, this still takes what the reader has already sent.
    fn finish(self, deadline: Instant) -> Vec<Result<Sample, Obstacle>> {
        let mut results = Vec::new();
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.results.recv_timeout(left.min(PATIENCE)) {
                Ok(result) => results.push(result),
                Err(RecvTimeoutError::Timeout) => {
                    results.push(Err(Obstacle::OutOfTime));
                    return results;
                }
                Err(RecvTimeoutError::Disconnected) => {
                    if self.worker.join().is_err() {
                        results.push(Err(Obstacle::Failed("the unwinder failed".into())));
                    }
                    return results;
                }
            }
        }
    }
}

impl Reader {
    /// A driver can hold a lock that makes reading a process's memory hang. So the work is done on
    /// a thread that can be left behind.
    fn start(self, deadline: Instant) -> Result<Reading, Obstacle> {
        if Instant::now() >= deadline {
            return Err(Obstacle::OutOfTime);
        }
        let (sender, results) = mpsc::channel();
        match thread::Builder::new().spawn(move || self.read(&sender)) {
            Ok(worker) => Ok(Reading { worker, results }),
            Err(error) => Err(Obstacle::Failed(error.to_string())),
        }
    }

    /// It ends early once nobody takes the results.
    fn read(&self, results: &Sender<Result<Sample, Obstacle>>) {
        let mut threads = Vec::new();
        for (tid, status) in threads_of(self.pid) {
            threads.push(Seen {
                tid,
                status,
                call: Call::of(self.pid, tid),
                obstacle: Obstacle::NeverHalted,
            });
        }
        let Some(first) = threads.first() else {
            return;
        };
        let memory = match Memory::of(first.tid) {
            Ok(memory) => memory,
            Err(error) => {
                if error.kind() == io::ErrorKind::PermissionDenied {
                    let _ = results.send(Err(Obstacle::Refused));
                } else if Status::of(self.pid, first.tid).is_some() {
                    let _ = results.send(Err(Obstacle::Failed(error.to_string())));
                }
                return;
            }
        };
        let mut walker = Walker::new(first.tid, &memory, &self.tables);
        let tids: HashSet<u32> = threads.iter().map(|seen| seen.tid).collect();
        let pause = halt(&mut threads);
        for seen in threads {
            let result = match self.registers_of(&seen, &pause) {
                Some(registers) => Ok(self.sample(&seen, walker.walk(registers), &memory, &tids)),
                None if Status::of(self.pid, seen.tid).is_none() => continue,
                None => Err(seen.obstacle),
            };
            if results.send(result).is_err() {
                return;
            }
        }
    }

    fn registers_of(&self, seen: &Seen, pause: &Pause) -> Option<UnwindRegsX86_64> {
        if let Some(halted) = pause.registers_of(seen.tid) {
            return Some(UnwindRegsX86_64::new(halted.rip, halted.rsp, halted.rbp));
        }
        let call = Call::of(self.pid, seen.tid).or(seen.call)?;
        Some(UnwindRegsX86_64::new(
            call.address,
            call.stack_pointer,
            UNKNOWN_FRAME_POINTER,
        ))
    }

    fn sample(
        &self,
        seen: &Seen,
        sites: Vec<Site>,
        memory: &Memory,
        tids: &HashSet<u32>,
    ) -> Sample {
        let has_woken = self.sleeps.get(&seen.tid) != Some(&seen.status.sleeps);
        let activity = wait::activity(seen.status.state, seen.call, has_woken);
        let awaited = match seen.call.and_then(|call| call.awaited()) {
            Some(Awaited::OwnerAt(address)) => memory.word(address).map(|word| word as u32),
            Some(Awaited::EndOf(tid)) => Some(tid),
            None => None,
        };
        let thread = Thread {
            pid: self.pid,
            tid: seen.tid,
            process: self.name.clone(),
            name: seen.status.name.clone(),
            waits_for: awaited
                .filter(|tid| activity == Activity::WaitingForThread && tids.contains(tid)),
        };
        Sample {
            thread,
            activity,
            sites,
        }
    }
}

/// Halts the threads that can be halted and would not notice.
fn halt(threads: &mut [Seen]) -> Pause {
    let mut pause = Pause::default();
    for seen in threads {
        let is_left_alone = seen
            .call
            .is_some_and(|call| seen.status.state == 'D' || call.may_be_cut_short());
        if seen.status.tracer != 0 {
            seen.obstacle = Obstacle::Traced;
        } else if !is_left_alone && pause.ask(seen.tid).is_err() {
            seen.obstacle = Obstacle::Refused;
        }
    }
    pause.wait();
    pause
}

impl Obstacle {
    fn explain(&self, processes: &str) -> Unread {
        let (reason, cure) = match self {
            Self::Refused => (
                "the system refuses ptrace".into(),
                Some(
                    "grant CAP_SYS_PTRACE (docker: --cap-add SYS_PTRACE), or set \
                     kernel.yama.ptrace_scope to 1 or less and keep the process dumpable",
                ),
            ),
            Self::Traced => (
                "they are running under another tracer, such as an attacher or a debugger".into(),
                None,
            ),
            Self::NeverHalted => (
                "they are busy in the kernel, and did not halt".into(),
                Some("look for a hung driver in the kernel log"),
            ),
            Self::OutOfTime => ("they could not be read in time".into(), None),
            Self::Failed(error) => (error.clone(), None),
        };
        Unread {
            cause: format!("threads of {processes} have no stack: {reason}"),
            cure: cure.map(String::from),
        }
    }
}
