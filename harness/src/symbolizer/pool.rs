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

/// A symbolizer keeps what it has read, so one that has looked at this many files makes way for a fresh one.
const MAX_FILES: usize = 200;

struct Worker {
    recipe: Recipe,
    child: Child,
    loaded: HashMap<PathBuf, Option<FileIdentity>>,
    /// `None` while it is being asked.
    conversation: Option<Conversation>,
    last_asked: Instant,
}

impl Worker {
    fn has(&self, module: &Module) -> bool {
        module
            .files
            .iter()
            .all(|(path, file)| self.loaded.get(path) == Some(file))
    }

    /// It knows files by their paths, and would answer for a rebuilt one from memory.
    fn can_load(&self, module: &Module) -> bool {
        let is_as_it_was =
            |(path, file): &(PathBuf, _)| self.loaded.get(path).is_none_or(|known| known == file);
        self.loaded.len() < MAX_FILES && module.files.iter().all(is_as_it_was)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only for what is gone already. The guard ends what a script has started.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

enum Choice {
    Ask(u32),
    /// For a busy worker that has read the module.
    Wait(Duration),
}

#[derive(Default)]
struct Workers {
    by_pid: BTreeMap<u32, Worker>,
    is_closed: bool,
}

impl Workers {
    fn choose(&mut self, recipe: &Recipe, module: &Module) -> io::Result<Choice> {
        let fitting = || {
            self.by_pid
                .iter()
                .filter(|(_, worker)| worker.recipe == *recipe)
        };
        let idle = || fitting().filter(|(_, worker)| worker.conversation.is_some());
        if let Some((&pid, _)) = idle().find(|(_, worker)| worker.has(module)) {
            return Ok(Choice::Ask(pid));
        }
        let busy = fitting().filter(|(_, worker)| worker.has(module));
        if let Some(left) = busy
            .filter_map(|(_, worker)| PATIENCE.checked_sub(worker.last_asked.elapsed()))
            .max()
        {
            return Ok(Choice::Wait(left));
        }
        if let Some((&pid, _)) = idle().find(|(_, worker)| worker.can_load(module)) {
            return Ok(Choice::Ask(pid));
        }
        if let Some((&spent, _)) = idle().next() {
            self.by_pid.remove(&spent);
        }
        self.start(recipe).map(Choice::Ask)
    }

    fn start(&mut self, recipe: &Recipe) -> io::Result<u32> {
        if self.is_closed {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let (child, conversation) =
            Conversation::with(helper::spawn(real::command(recipe).stderr(Stdio::null()))?)?;
        let (pid, conversation, last_asked) = (child.id(), Some(conversation), Instant::now());
        self.by_pid.insert(
            pid,
            Worker {
                recipe: recipe.clone(),
                child,
                loaded: HashMap::new(),
                conversation,
                last_asked,
            },
        );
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
                Choice::Ask(pid) => break pid,
                Choice::Wait(left) => {
                    workers = self
                        .one_is_free
                        .wait_timeout(workers, left)
                        .unwrap_or_else(PoisonError::into_inner)
                        .0
                }
            }
        };
        let worker = workers
            .by_pid
            .get_mut(&pid)
            .ok_or(io::ErrorKind::NotFound)?;
        worker.loaded.extend(module.files.iter().cloned());
        worker.last_asked = Instant::now();
        Ok((
            pid,
            worker
                .conversation
                .take()
                .ok_or(io::ErrorKind::ResourceBusy)?,
        ))
    }

    /// Ends every symbolizer, busy or not, and starts no more.
    pub fn close(&self) {
        *lock(&self.workers) = Workers {
            is_closed: true,
            ..Workers::default()
        };
        self.one_is_free.notify_all();
    }
}
