//! The clock by which a test's time limits are measured.

use std::time::{Duration, Instant};

/// Counts the time that a test has had, which leaves out the time spent waiting for harness.
pub struct Clock {
    start: Instant,
    not_counted: Duration,
}

/// A moment on a [`Clock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline(Duration);

impl Clock {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
            not_counted: Duration::ZERO,
        }
    }

    fn now(&self) -> Duration {
        self.start.elapsed().saturating_sub(self.not_counted)
    }

    pub fn deadline_in(&self, limit: Duration) -> Deadline {
        Deadline(self.now().saturating_add(limit))
    }

    pub fn time_until(&self, deadline: Deadline) -> Duration {
        deadline.0.saturating_sub(self.now())
    }

    pub fn has_passed(&self, deadline: Deadline) -> bool {
        self.time_until(deadline).is_zero()
    }

    /// Sets the clock back by a time that has just passed, which puts off every deadline.
    pub fn leave_out(&mut self, pause: Duration) {
        self.not_counted += pause;
    }
}
