//! The run's own symbolizers. They live on between tests, so a module's debug info is read once.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::PATIENCE;
use super::module::Module;
use super::protocol::{Recipe, Request};
use super::real::{self, Conversation};
use crate::binary::FileIdentity;
use crate::sys::helper;
use crate::sys::sync::lock;

/// A symbolizer keeps all that it has read, so after this many files it makes way for a fresh one.
const MAX_FILES: usize = 200;

/// Symbolizers that several threads share. One is started whenever none of the others will do.
#[derive(Default)]
pub struct Pool {
    workers: Mutex<Workers>,
    one_is_free: Condvar,
}

impl Pool {
    /// Asks a symbolizer that was started by `recipe`, if possible one that has read `module`.
    pub fn ask(&self, recipe: &Recipe, module: &Module, request: &Request) -> io::Result<Vec<u8>> {
        let mut loan = self.borrow(recipe, module)?;
        let answer = loan.conversation.ask(request);
        let mut workers = lock(&self.workers);
        if answer.is_err() {
            workers.by_pid.remove(&loan.pid);
        } else if let Some(worker) = workers.by_pid.get_mut(&loan.pid) {
            worker.conversation = Some(loan.conversation);
        }
        self.one_is_free.notify_all();
        answer
    }

    /// Ends every symbolizer, busy or not, and starts no more.
    pub fn close(&self) {
        let mut workers = lock(&self.workers);
        workers.is_closed = true;
        workers.by_pid.clear();
        self.one_is_free.notify_all();
    }

    fn borrow(&self, recipe: &Recipe, module: &Module) -> io::Result<Loan> {
        let mut workers = lock(&self.workers);
        loop {
            match workers.choose(recipe, module) {
                Choice::Ask(pid) => return workers.lend(pid, module),
                Choice::Start { replacing } => {
                    if let Some(spent) = replacing {
                        workers.by_pid.remove(&spent);
                    }
                    let pid = workers.start(recipe)?;
                    return workers.lend(pid, module);
                }
                Choice::Wait(limit) => {
                    let woken = self.one_is_free.wait_timeout(workers, limit);
                    workers = woken.unwrap_or_else(PoisonError::into_inner).0;
                }
            }
        }
    }
}

/// A worker's conversation, taken out of the pool so that no lock is held during a question.
struct Loan {
    pid: u32,
    conversation: Conversation,
}

/// How to get an answer about a module.
enum Choice {
    /// Ask the idle worker that has this pid.
    Ask(u32),
    /// Wait up to this long for a busy worker that has read the module.
    Wait(Duration),
    /// Start a worker. It takes the place of an idle one that cannot read the module, if any.
    Start { replacing: Option<u32> },
}

#[derive(Default)]
struct Workers {
    by_pid: BTreeMap<u32, Worker>,
    is_closed: bool,
}

impl Workers {
    fn choose(&self, recipe: &Recipe, module: &Module) -> Choice {
        let fitting = self
            .by_pid
            .values()
            .filter(|worker| worker.recipe == *recipe);
        let mut idle = fitting.clone().filter(|worker| worker.is_idle());
        if let Some(worker) = idle.clone().find(|worker| worker.has_read(module)) {
            return Choice::Ask(worker.pid());
        }
        let busy_with_module = fitting.filter(|worker| worker.has_read(module));
        if let Some(limit) = busy_with_module.filter_map(Worker::patience_left).max() {
            return Choice::Wait(limit);
        }
        if let Some(worker) = idle.clone().find(|worker| worker.can_read(module)) {
            return Choice::Ask(worker.pid());
        }
        Choice::Start {
            replacing: idle.next().map(Worker::pid),
        }
    }

    /// Starts a worker, and returns its pid.
    fn start(&mut self, recipe: &Recipe) -> io::Result<u32> {
        if self.is_closed {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let mut child = helper::spawn(real::command(recipe).stderr(Stdio::null()))?;
        let pid = child.id();
        let worker = Worker {
            recipe: recipe.clone(),
            conversation: Some(Conversation::with(&mut child)?),
            child,
            files_read: HashMap::new(),
            last_asked: Instant::now(),
        };
        self.by_pid.insert(pid, worker);
        Ok(pid)
    }

    /// Takes an idle worker's conversation for a question about `module`.
    fn lend(&mut self, pid: u32, module: &Module) -> io::Result<Loan> {
        let worker = self.by_pid.get_mut(&pid).ok_or(io::ErrorKind::NotFound)?;
        let conversation = worker
            .conversation
            .take()
            .ok_or(io::ErrorKind::ResourceBusy)?;
        for file in module.files() {
            worker.files_read.insert(file.path.clone(), file.identity);
        }
        worker.last_asked = Instant::now();
        Ok(Loan { pid, conversation })
    }
}

/// One running symbolizer. Dropping it ends the process.
struct Worker {
    recipe: Recipe,
    child: Child,
    /// The files that it has looked for, as they were at the time.
    files_read: HashMap<PathBuf, Option<FileIdentity>>,
    /// This is `None` while the worker is being asked.
    conversation: Option<Conversation>,
    last_asked: Instant,
}

impl Worker {
    fn pid(&self) -> u32 {
        self.child.id()
    }

    fn is_idle(&self) -> bool {
        self.conversation.is_some()
    }

    /// Returns how much longer its current question is worth waiting for, if at all.
    fn patience_left(&self) -> Option<Duration> {
        PATIENCE.checked_sub(self.last_asked.elapsed())
    }

    fn has_read(&self, module: &Module) -> bool {
        module
            .files()
            .all(|file| self.files_read.get(&file.path) == Some(&file.identity))
    }

    /// A symbolizer knows files by their paths, so it would answer for a rebuilt one from memory.
    fn can_read(&self, module: &Module) -> bool {
        let has_read_other_version = module.files().any(|file| {
            let version_read = self.files_read.get(&file.path);
            version_read.is_some_and(|identity| *identity != file.identity)
        });
        self.files_read.len() < MAX_FILES && !has_read_other_version
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only if the process has gone already. If it is a script, the guard ends
        // whatever it has started.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
