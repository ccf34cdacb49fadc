//! The clock by which a test's time limits are measured.

use std::time::{Duration, Instant};

/// Counts the time that a test has had, which leaves out the time spent waiting for harness.
pub struct Clock {
    start: Instant,
    not_counted: Duration,
    /// The time that the test is allowed, and the moment from which that counts.
    timeout: Duration,
    timeout_start: Duration,
}

/// A moment on a [`Clock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    moment: Duration,
    /// True if it comes at the test's timeout at the latest, which may move during a wait.
    obeys_timeout: bool,
}

impl Deadline {
    pub const TIMEOUT: Self = Self {
        moment: Duration::MAX,
        obeys_timeout: true,
    };

    /// This deadline or the test's timeout, whichever comes first.
    pub fn or_timeout(self) -> Self {
        Self {
            obeys_timeout: true,
            ..self
        }
    }
}

impl Clock {
    pub fn start(timeout: Duration) -> Self {
        Self {
            start: Instant::now(),
            not_counted: Duration::ZERO,
            timeout,
            timeout_start: Duration::ZERO,
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Gives the test this much time from now on, whatever it had left.
    pub fn restart_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
        self.timeout_start = self.now();
    }

    fn now(&self) -> Duration {
        self.start.elapsed().saturating_sub(self.not_counted)
    }

    pub fn deadline_in(&self, limit: Duration) -> Deadline {
        Deadline {
            moment: self.now().saturating_add(limit),
            obeys_timeout: false,
        }
    }

    pub fn time_until(&self, deadline: Deadline) -> Duration {
        let mut moment = deadline.moment;
        if deadline.obeys_timeout {
            moment = moment.min(self.timeout_start.saturating_add(self.timeout));
        }
        moment.saturating_sub(self.now())
    }

    pub fn has_passed(&self, deadline: Deadline) -> bool {
        self.time_until(deadline).is_zero()
    }

    /// Sets the clock back by a time that has just passed, which puts off every deadline.
    pub fn leave_out(&mut self, pause: Duration) {
        self.not_counted += pause;
    }
}
