//! How a supervisor waits. Whatever it waits for, it goes on copying output, reaping children,
//! serving checkpoints and listening for a request to stop.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::alarms::Alarms;
use super::awaited_line::AwaitedLine;
use super::capture::{BETWEEN_DISK_LOOKS, Capture};
use super::channel::{Channel, ToHarness, ToSupervisor};
use super::checkpoints::Checkpoints;
use super::children::{BETWEEN_KILLS, Children, KILL_PATIENCE};
use super::clock::{Clock, Deadline};
use super::{Job, Update};

/// How a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    Done,
    TooLong,
    /// harness was interrupted, or the output cannot be kept.
    Abandoned,
}

/// Everything that a supervisor attends to during one job.
pub struct Watch<'a> {
    pub children: Children,
    pub capture: Capture,
    pub clock: Clock,
    /// The line of output that will restart the timeout, until it has come.
    pub awaited_line: Option<AwaitedLine<'a>>,
    /// This is `None` if the job has no checkpoint socket, or no request can be answered any more.
    checkpoints: Option<Checkpoints>,
    alarms: &'a Alarms,
    harness: &'a mut Channel,
    /// The answer that harness has sent to the latest update.
    answer: Option<Vec<u8>>,
    has_harness_hung_up: bool,
}

impl<'a> Watch<'a> {
    pub fn new(job: &Job, alarms: &'a Alarms, harness: &'a mut Channel) -> io::Result<Self> {
        let capture = Capture::create(Path::new(&job.output))?;
        let checkpoints = match &job.checkpoint_socket {
            Some(path) => Some(Checkpoints::listen(Path::new(path))?),
            None => None,
        };
        Ok(Self {
            children: Children::default(),
            capture,
            clock: Clock::start(job.timeout),
            awaited_line: None,
            checkpoints,
            alarms,
            harness,
            answer: None,
            has_harness_hung_up: false,
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.has_harness_hung_up || self.alarms.was_told_to_stop()
    }

    fn is_abandoned(&self) -> bool {
        self.is_interrupted() || self.capture.failure().is_some()
    }

    /// Waits until `is_done` holds, the deadline passes, or the job is abandoned.
    pub fn wait(&mut self, deadline: Deadline, is_done: impl Fn(&Children) -> bool) -> Waited {
        loop {
            self.children.reap();
            if is_done(&self.children) {
                return Waited::Done;
            }
            if self.is_abandoned() {
                return Waited::Abandoned;
            }
            if self.clock.has_passed(deadline) {
                return Waited::TooLong;
            }
            self.take_turn(deadline);
        }
    }

    /// Sends TERM to whatever is left, and KILL after `grace`. A process may survive both.
    pub fn stop_tree(&mut self, grace: Duration) {
        if !self.children.are_gone() {
            self.children.terminate();
            // A process that ends in good order may still stop at a checkpoint.
            self.wait_until_gone(grace);
        }
        self.checkpoints = None;
        let end_of_patience = self.clock.deadline_in(KILL_PATIENCE);
        while !self.children.are_gone() && !self.clock.has_passed(end_of_patience) {
            self.children.kill();
            self.wait_until_gone(BETWEEN_KILLS);
        }
        self.capture.copy_rest();
    }

    /// Unlike `wait`, this goes on when the job is abandoned.
    fn wait_until_gone(&mut self, limit: Duration) {
        let deadline = self.clock.deadline_in(limit);
        loop {
            self.children.reap();
            if self.children.are_gone() || self.clock.has_passed(deadline) {
                return;
            }
            self.take_turn(deadline);
        }
    }

    /// Sends an update and waits for the answer, while the test's clock stands still.
    ///
    /// Returns `None` if the job is abandoned first. Nothing is asked after that, so a late answer
    /// cannot be taken for the answer to another update.
    pub fn ask_harness(&mut self, update: Update) -> Option<Vec<u8>> {
        if self.is_abandoned() {
            return None;
        }
        let start = Instant::now();
        if self.harness.send(&ToHarness::Update(update)).is_err() {
            self.has_harness_hung_up = true;
        }
        while self.answer.is_none() && !self.is_abandoned() {
            self.handle_events(BETWEEN_DISK_LOOKS);
            self.children.reap();
        }
        self.clock.leave_out(start.elapsed());
        self.answer.take()
    }

    /// Passes one checkpoint request to harness or, if none is waiting, handles the next events.
    fn take_turn(&mut self, deadline: Deadline) {
        if self.is_abandoned() {
            // Closing the socket tells the test's processes not to wait for an answer.
            self.checkpoints = None;
        }
        let Some(request) = self
            .checkpoints
            .as_mut()
            .and_then(Checkpoints::take_request)
        else {
            self.handle_events(self.clock.time_until(deadline).min(BETWEEN_DISK_LOOKS));
            return;
        };
        if let Some(answer) = self.ask_harness(Update::Checkpoint(request.bytes))
            && let Some(checkpoints) = &mut self.checkpoints
        {
            checkpoints.answer(request.connection, answer);
        }
    }

    /// Sleeps until something happens or `limit` has passed, and deals with what happened.
    fn handle_events(&mut self, limit: Duration) {
        let events = self.await_events(limit);
        if events.has_signal {
            self.alarms.clear();
        }
        if events.has_output {
            let output = self.capture.copy_chunk();
            if let Some(line) = self.awaited_line.take_if(|line| line.is_in(output)) {
                self.clock.restart_timeout(line.timeout);
            }
        }
        if events.has_word_from_harness {
            // harness writes a message in one go, so this does not wait for long.
            match self.harness.receive() {
                Ok(Some(ToSupervisor::Answer(answer))) => self.answer = Some(answer),
                _ => self.has_harness_hung_up = true,
            }
        }
        if let Some(checkpoints) = &mut self.checkpoints {
            checkpoints.advance(&events.of_checkpoints);
        }
        self.capture.look_at_disk();
    }

    fn await_events(&self, limit: Duration) -> Events {
        let mut descriptors = vec![
            PollFd::new(self.alarms.as_fd(), PollFlags::POLLIN),
            PollFd::new(self.capture.as_fd(), PollFlags::POLLIN),
        ];
        // A socket that has been closed is readable for ever, and would never let `poll` sleep.
        let listens_to_harness = !self.has_harness_hung_up;
        if listens_to_harness {
            descriptors.push(PollFd::new(
                self.harness.socket().as_fd(),
                PollFlags::POLLIN,
            ));
        }
        let first_of_checkpoints = descriptors.len();
        if let Some(checkpoints) = &self.checkpoints {
            checkpoints.add_descriptors(&mut descriptors);
        }

        // `poll` counts whole milliseconds, so the limit is rounded up.
        let timeout = PollTimeout::try_from(limit + Duration::from_millis(1));
        // After EINTR nothing is ready, and the caller comes back.
        let _ = poll(&mut descriptors, timeout.unwrap_or(PollTimeout::MAX));

        let is_ready = |index: usize| !events_of(&descriptors[index]).is_empty();
        Events {
            has_signal: is_ready(0),
            has_output: is_ready(1),
            has_word_from_harness: listens_to_harness && is_ready(2),
            of_checkpoints: descriptors[first_of_checkpoints..]
                .iter()
                .map(events_of)
                .collect(),
        }
    }
}

/// What one `poll` found.
struct Events {
    has_signal: bool,
    has_output: bool,
    /// harness has sent an answer, or has hung up.
    has_word_from_harness: bool,
    of_checkpoints: Vec<PollFlags>,
}

/// An event that nix does not know counts as an error, which the next read or write explains.
fn events_of(descriptor: &PollFd<'_>) -> PollFlags {
    descriptor.revents().unwrap_or(PollFlags::POLLERR)
}
