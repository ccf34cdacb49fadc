//! The one loop that hands tests out and takes their records back.
//!
//! It alone touches the schedule, the journal and the progress display, so none of them needs a
//! lock. Each executor is a thread that hears from nobody else, and speaks to nobody else.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};

use super::Context;
use super::executor::{Assignment, Executed, Executor};
use super::scheduler::{Scheduler, Step};
use crate::error::{Error, Result};
use crate::record::TestRecord;
use crate::report::Recorder;
use crate::report::progress::Progress;
use crate::sys::Interrupt;
use crate::sys::console::Console;

/// What an executor says when it has finished an assignment.
struct Message {
    /// The executor's index.
    executor: usize,
    /// The error is a panic, which the dispatcher passes on so that it does not wait for ever.
    executed: thread::Result<Executed>,
}

struct Dispatcher<'scope, 'env, 'recorder> {
    context: &'env Context<'env>,
    scope: &'scope Scope<'scope, 'env>,
    scheduler: Scheduler<'env>,
    recorder: &'env mut Recorder<'recorder>,
    progress: Progress<'env>,
    inbox: Receiver<Message>,
    /// Each new executor gets a copy of this way into the inbox.
    to_inbox: Sender<Message>,
    /// The way to each executor. Dropping it ends that executor.
    executors: Vec<Sender<Assignment>>,
    /// The indices of the executors that have no test.
    idle: Vec<usize>,
    /// The text profile of each attempt that has one.
    profiles: Vec<PathBuf>,
}

/// Runs the tests until all are recorded or a signal arrives, and returns their text profiles.
pub fn dispatch(
    context: &Context<'_>,
    scheduler: Scheduler<'_>,
    recorder: &mut Recorder<'_>,
    console: &Console,
) -> Result<Vec<PathBuf>> {
    thread::scope(|scope| {
        let (to_inbox, inbox) = mpsc::channel();
        let dispatcher = Dispatcher {
            context,
            scope,
            progress: match context.foreground {
                Some(_) => Progress::without_bar(console),
                None => Progress::new(console, scheduler.waiting_count()),
            },
            scheduler,
            recorder,
            inbox,
            to_inbox,
            executors: Vec::new(),
            idle: Vec::new(),
            profiles: Vec::new(),
        };
        dispatcher.run()
    })
}

impl Dispatcher<'_, '_, '_> {
    /// After an error, the executors finish the tests that they have, and then find nobody there.
    fn run(mut self) -> Result<Vec<PathBuf>> {
        while Interrupt::get().signal().is_none() {
            match self.scheduler.next() {
                Step::Run(assignment) => self.hand_out(assignment)?,
                Step::Skip { position, cause } => {
                    self.record(TestRecord::not_run(position, cause))?
                }
                Step::Wait if self.is_any_busy() => self.take_back()?,
                Step::Wait | Step::Done => break,
            }
        }
        while self.is_any_busy() {
            self.take_back()?;
        }
        Ok(self.profiles)
    }

    fn is_any_busy(&self) -> bool {
        self.idle.len() < self.executors.len()
    }

    fn hand_out(&mut self, assignment: Assignment) -> Result<()> {
        let executor = self.free_executor()?;
        let test = &self.context.planner.suite.tests[assignment.position];
        self.progress.started(&test.name);
        self.executors[executor]
            .send(assignment)
            .expect("an executor lives as long as its sender");
        Ok(())
    }

    /// Executors are started as they are needed. A machine that refuses more only runs slower.
    fn free_executor(&mut self) -> Result<usize> {
        loop {
            if let Some(index) = self.idle.pop() {
                return Ok(index);
            }
            match self.start_executor() {
                Ok(index) => return Ok(index),
                Err(_) if self.is_any_busy() => self.take_back()?,
                Err(error) => return Err(Error::Usage(format!("cannot start a thread: {error}"))),
            }
        }
    }

    fn start_executor(&mut self) -> io::Result<usize> {
        let index = self.executors.len();
        let context = self.context;
        let to_inbox = self.to_inbox.clone();
        let (sender, assignments) = mpsc::channel();
        thread::Builder::new().spawn_scoped(self.scope, move || {
            serve(context, index, &assignments, &to_inbox)
        })?;
        self.executors.push(sender);
        Ok(index)
    }

    /// Waits for one executor to finish its test.
    fn take_back(&mut self) -> Result<()> {
        let message = self
            .inbox
            .recv()
            .expect("the dispatcher keeps a sender of its own");
        self.idle.push(message.executor);
        let executed = message
            .executed
            .unwrap_or_else(|payload| panic::resume_unwind(payload));
        self.profiles.extend(executed.profiles);
        self.record(executed.record)
    }

    fn record(&mut self, record: TestRecord) -> Result<()> {
        self.scheduler.finish(&record);
        if let Some(result) = self.recorder.add(record)? {
            self.progress.finished(result);
        }
        Ok(())
    }
}

/// The life of an executor's thread.
fn serve(
    context: &Context<'_>,
    index: usize,
    assignments: &Receiver<Assignment>,
    to_inbox: &Sender<Message>,
) {
    let mut executor = Executor::new(context);
    for assignment in assignments {
        let executed = panic::catch_unwind(AssertUnwindSafe(|| executor.execute(&assignment)));
        if to_inbox
            .send(Message {
                executor: index,
                executed,
            })
            .is_err()
        {
            return;
        }
    }
}
