//! The run's own symbolizers. They live on between tests, so a module's debug info is read once.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::PATIENCE;
use super::cache::Module;
use super::protocol::{Recipe, Request};
use super::real::{self, Conversation};
use crate::binary::FileIdentity;
use crate::sync::lock;

/// A symbolizer keeps what it has read, so one that has read this many modules makes way for a fresh one.
const MAX_MODULES: usize = 64;

struct Worker {
    recipe: Recipe,
    child: Child,
    loaded: HashMap<PathBuf, FileIdentity>,
    /// `None` while it is being asked.
    conversation: Option<Conversation>,
    last_asked: Instant,
}

impl Worker {
    fn has(&self, module: &Module) -> bool {
        self.loaded.get(&module.path) == Some(&module.file)
    }

    /// It knows modules by their paths, and would answer for a rebuilt one from memory.
    fn can_load(&self, module: &Module) -> bool {
        self.loaded.len() < MAX_MODULES && !self.loaded.contains_key(&module.path)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The group, since it may be a script. Both calls fail only for what is gone already.
        let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

#[derive(Default)]
struct Workers {
    by_pid: BTreeMap<u32, Worker>,
    is_closed: bool,
}

impl Workers {
    /// Which worker should answer, or for how long to wait for a busy one that has read the module.
    fn choose(&mut self, recipe: &Recipe, module: &Module) -> io::Result<Result<u32, Duration>> {
        let fitting = || self.by_pid.iter().filter(|(_, worker)| worker.recipe == *recipe);
        let idle = || fitting().filter(|(_, worker)| worker.conversation.is_some());
        if let Some((&pid, _)) = idle().find(|(_, worker)| worker.has(module)) {
            return Ok(Ok(pid));
        }
        let busy = fitting().filter(|(_, worker)| worker.has(module));
        if let Some(left) = busy.filter_map(|(_, worker)| PATIENCE.checked_sub(worker.last_asked.elapsed())).max() {
            return Ok(Err(left));
        }
        if let Some((&pid, _)) = idle().find(|(_, worker)| worker.can_load(module)) {
            return Ok(Ok(pid));
        }
        if let Some((&spent, _)) = idle().next() {
            self.by_pid.remove(&spent);
        }
        self.start(recipe).map(Ok)
    }

    fn start(&mut self, recipe: &Recipe) -> io::Result<u32> {
        if self.is_closed {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        // In a group of its own, a Ctrl-C leaves it to the tests that are still reporting.
        let (child, conversation) = Conversation::start(real::command(recipe).stderr(Stdio::null()).process_group(0))?;
        let (pid, conversation, last_asked) = (child.id(), Some(conversation), Instant::now());
        self.by_pid
            .insert(pid, Worker { recipe: recipe.clone(), child, loaded: HashMap::new(), conversation, last_asked });
        Ok(pid)
    }
}

#[derive(Default)]
pub struct Pool {
    workers: Mutex<Workers>,
    one_is_free: Condvar,
}

impl Pool {
    pub fn ask(&self, recipe: &Recipe, module: &Module, request: &Request) -> io::Result<Vec<u8>> {
        let (pid, mut conversation) = self.borrow(recipe, module)?;
        let answer = conversation.ask(request);
        let mut workers = lock(&self.workers);
        match workers.by_pid.get_mut(&pid) {
            Some(worker) if answer.is_ok() => worker.conversation = Some(conversation),
            _ => drop(workers.by_pid.remove(&pid)),
        }
        self.one_is_free.notify_all();
        answer
    }

    fn borrow(&self, recipe: &Recipe, module: &Module) -> io::Result<(u32, Conversation)> {
        let mut workers = lock(&self.workers);
        let pid = loop {
            match workers.choose(recipe, module)? {
                Ok(pid) => break pid,
                Err(left) => {
                    workers = self.one_is_free.wait_timeout(workers, left).unwrap_or_else(PoisonError::into_inner).0
                }
            }
        };
        let worker = workers.by_pid.get_mut(&pid).ok_or(io::ErrorKind::NotFound)?;
        worker.loaded.insert(module.path.clone(), module.file);
        worker.last_asked = Instant::now();
        Ok((pid, worker.conversation.take().ok_or(io::ErrorKind::ResourceBusy)?))
    }

    /// Ends every symbolizer, busy or not, and starts no more.
    pub fn close(&self) {
        *lock(&self.workers) = Workers { is_closed: true, ..Workers::default() };
        self.one_is_free.notify_all();
    }
}
