//! What the kernel says about a thread without stopping it: its state, and the call that it is in.

use std::fs;

use nix::libc;

use super::Activity;

/// The part of a futex's operation that is not a flag.
const FUTEX_COMMAND: u64 = 0x7f;
/// glibc sleeps on a mutex while its first word has this value.
const CONTENDED: u32 = 2;
/// The distance from the start of a `pthread_mutex_t` to the id of its owner.
const MUTEX_OWNER_OFFSET: u64 = 8;

/// Some fields of a thread's `status`.
#[derive(Clone, Debug, Default)]
pub struct Status {
    pub name: String,
    pub state: char,
    /// The thread that traces this one, or 0.
    pub tracer: u32,
    /// How often it has gone to sleep.
    pub sleeps: u64,
}

impl Status {
    /// Returns `None` if the thread has ended.
    pub fn of(pid: u32, tid: u32) -> Option<Self> {
        // procfs refuses the whole file if the name in it is not UTF-8.
        let bytes = fs::read(format!("/proc/{pid}/task/{tid}/status")).ok()?;
        let mut status = Self::default();
        for line in String::from_utf8_lossy(&bytes).lines() {
            match line.split_once(":\t") {
                Some(("Name", name)) => status.name = name.into(),
                Some(("State", state)) => status.state = state.chars().next()?,
                Some(("TracerPid", tid)) => status.tracer = tid.parse().ok()?,
                Some(("voluntary_ctxt_switches", count)) => status.sleeps = count.parse().ok()?,
                _ => {}
            }
        }
        (!matches!(status.state, 'Z' | 'X')).then_some(status)
    }
}

/// Where a thread that is not running has entered the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// It is -1 if the thread is in no system call.
    number: i64,
    arguments: [u64; 6],
    pub stack_pointer: u64,
    pub address: u64,
}

/// How to find the thread that a futex's waiter waits for.
#[derive(Debug, PartialEq, Eq)]
pub enum Awaited {
    /// If the futex is a mutex, the id of its owner is at this address.
    OwnerAt(u64),
    /// If the call is a join, it is for this thread.
    EndOf(u32),
}

impl Call {
    /// Returns `None` for a running thread, and without the right to trace it.
    pub fn of(pid: u32, tid: u32) -> Option<Self> {
        Self::parse(&fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")).ok()?)
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let mut values = Vec::new();
        for word in words {
            values.push(u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()?);
        }
        let (arguments, &[stack_pointer, address]) = values.split_last_chunk()?;
        Some(Self {
            number,
            arguments: arguments.try_into().unwrap_or_default(),
            stack_pointer,
            address,
        })
    }

    /// True if stopping the thread could make the call return with a part of its work done.
    pub fn may_be_cut_short(&self) -> bool {
        matches!(
            self.number,
            libc::SYS_write
                | libc::SYS_writev
                | libc::SYS_sendto
                | libc::SYS_sendmsg
                | libc::SYS_sendfile
                | libc::SYS_recvfrom
                | libc::SYS_recvmsg
                | libc::SYS_close
        )
    }

    pub fn awaited(&self) -> Option<Awaited> {
        let [futex, operation, value, ..] = self.arguments;
        if self.activity() != Activity::WaitingForThread {
            return None;
        }
        match ((operation & FUTEX_COMMAND) as i32, value as u32) {
            (libc::FUTEX_WAIT, CONTENDED) => {
                futex.checked_add(MUTEX_OWNER_OFFSET).map(Awaited::OwnerAt)
            }
            // A join sleeps on the id of its thread. The kernel clears that, so it is not private.
            (libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET, tid)
                if operation as i32 & libc::FUTEX_PRIVATE_FLAG == 0 =>
            {
                Some(Awaited::EndOf(tid))
            }
            _ => None,
        }
    }

    fn activity(&self) -> Activity {
        let is_null = |index: usize| self.arguments[index] == 0;
        let is_negative = |index: usize| (self.arguments[index] as i32) < 0;
        let is_endless = match self.number {
            libc::SYS_futex if is_null(3) => return Activity::WaitingForThread,
            libc::SYS_poll => is_negative(2),
            libc::SYS_epoll_wait | libc::SYS_epoll_pwait => is_negative(3),
            libc::SYS_ppoll | libc::SYS_rt_sigtimedwait => is_null(2),
            libc::SYS_select | libc::SYS_pselect6 => is_null(4),
            libc::SYS_pause
            | libc::SYS_rt_sigsuspend
            | libc::SYS_wait4
            | libc::SYS_waitid
            | libc::SYS_read
            | libc::SYS_readv
            | libc::SYS_write
            | libc::SYS_writev
            | libc::SYS_accept
            | libc::SYS_accept4
            | libc::SYS_flock => true,
            _ => false,
        };
        if is_endless {
            Activity::WaitingForEvent
        } else {
            Activity::Sleeping
        }
    }
}

/// `has_woken` is true if the thread has run since an earlier look, so that its wait is a new one.
pub fn activity(state: char, call: Option<Call>, has_woken: bool) -> Activity {
    match state {
        'R' => Activity::Running,
        'T' | 't' => Activity::Suspended,
        'D' if has_woken => Activity::Running,
        'D' => Activity::Uninterruptible,
        _ => match call.map_or(Activity::Sleeping, |call| call.activity()) {
            Activity::Sleeping => Activity::Sleeping,
            _ if has_woken => Activity::Running,
            waiting => waiting,
        },
    }
}
