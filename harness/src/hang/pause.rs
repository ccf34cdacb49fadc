//! Holds threads still with ptrace, and lets them go on as if nothing had happened.
//!
//! No signal is sent, so it does not matter which ones a thread blocks.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use nix::libc::{self, user_regs_struct};
use nix::sys::ptrace;
use nix::unistd::Pid;

/// How long the threads of a process get to come to a halt.
const PATIENCE: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
/// The kernel's own error for a call that starts again unless a signal handler runs.
const ERESTARTNOHAND: i64 = 514;

struct Halted {
    registers: user_regs_struct,
    /// The signal that the thread was about to get, or 0.
    signal: i32,
}

/// Threads that stand still until this is dropped.
///
/// ptrace cannot let go of a thread that has not halted yet. The kernel does that when the tracing
/// thread ends, so that must be a short-lived one.
#[derive(Default)]
pub struct Pause {
    asked: Vec<u32>,
    halted: HashMap<u32, Halted>,
}

impl Pause {
    pub fn ask(&mut self, tid: u32) -> nix::Result<()> {
        ptrace::seize(pid_of(tid), ptrace::Options::empty())?;
        ptrace::interrupt(pid_of(tid))?;
        self.asked.push(tid);
        Ok(())
    }

    /// Waits a short while for the threads that were asked to halt.
    pub fn wait(&mut self) {
        let start = Instant::now();
        loop {
            for tid in std::mem::take(&mut self.asked) {
                self.look_at(tid);
            }
            if self.asked.is_empty() || start.elapsed() > PATIENCE {
                return;
            }
            thread::sleep(BETWEEN_LOOKS);
        }
    }

    pub fn registers_of(&self, tid: u32) -> Option<&user_regs_struct> {
        self.halted.get(&tid).map(|halted| &halted.registers)
    }

    fn look_at(&mut self, tid: u32) {
        let mut status = 0;
        let flags = libc::WNOHANG | libc::__WALL;
        // nix's wrapper fails on a real-time signal.
        // SAFETY: waitpid writes only to `status`.
        let changed = unsafe { libc::waitpid(tid.cast_signed(), &raw mut status, flags) };
        if changed == 0 {
            self.asked.push(tid);
        } else if changed > 0
            && libc::WIFSTOPPED(status)
            && let Ok(registers) = ptrace::getregs(pid_of(tid))
        {
            let is_our_stop = status >> 16 == libc::PTRACE_EVENT_STOP;
            let signal = if is_our_stop {
                0
            } else {
                libc::WSTOPSIG(status)
            };
            resume_call_later(tid, registers);
            self.halted.insert(tid, Halted { registers, signal });
        }
    }
}

/// A halt makes `epoll_wait`, `sigwaitinfo` and a few others fail with EINTR, on which the program
/// would act. This has the kernel start them again, as it does with all other calls.
fn resume_call_later(tid: u32, mut registers: user_regs_struct) {
    let is_in_call = registers.orig_rax.cast_signed() >= 0;
    if is_in_call && registers.rax.cast_signed() == -i64::from(libc::EINTR) {
        registers.rax = (-ERESTARTNOHAND).cast_unsigned();
        // This fails only if the thread has been killed.
        let _ = ptrace::setregs(pid_of(tid), registers);
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        for (&tid, halted) in &self.halted {
            let signal = libc::c_long::from(halted.signal);
            // nix's wrapper cannot pass on a real-time signal.
            // SAFETY: this request takes a signal's number, and touches no memory of ours.
            unsafe { libc::ptrace(libc::PTRACE_DETACH, tid.cast_signed(), 0_usize, signal) };
        }
    }
}

fn pid_of(tid: u32) -> Pid {
    Pid::from_raw(tid.cast_signed())
}
