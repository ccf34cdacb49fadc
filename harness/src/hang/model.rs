//! `tests[].hang` in `report.json`, and its words for people.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::finding::Frame;
use crate::text;

const MAX_STACKS_IN_REPORT: usize = 50;
const MAX_THREADS_IN_REPORT: usize = 32;
const MAX_NAMES_IN_TITLE: usize = 4;

/// The stacks of a test that ran into its timeout or outlived its grace.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Hang {
    /// Null if the test was in none of these phases, or nothing shows which.
    pub phase: Option<Phase>,
    pub outlook: Outlook,
    /// Those in the code under test come first.
    pub stacks: Vec<HungStack>,
    /// How many further stacks are only in the log folder's `stacks.txt`.
    pub stacks_left_out: usize,
    pub unread: Vec<Unread>,
}

/// A part of a test's life. Where several are under way, the first of these is named.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    LeakCheck,
    Detach,
    Attach,
    Finalize,
    Initialize,
    Exit,
}

/// Whether more time could have helped.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Outlook {
    /// Threads wait for each other in a circle.
    Deadlocked,
    /// The threads wait with no time limit, and none is left to wake them.
    Blocked,
    /// Some thread was running.
    Running,
    #[default]
    Unknown,
}

/// What a thread was doing. Those that more often explain a hang come first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    /// It is one of the threads that wait for each other in a circle.
    Deadlocked,
    /// It is in a call that not even KILL ends.
    Uninterruptible,
    Running,
    /// It waits with no time limit for a lock, a condition or another thread's end.
    WaitingForThread,
    /// It waits with no time limit for input, a signal or a child.
    WaitingForEvent,
    /// It is in a wait that has a time limit, or may have one.
    Sleeping,
    /// A signal or a tracer has suspended it.
    Suspended,
}

/// One stack, and the threads that have it.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HungStack {
    pub activity: Activity,
    /// True if one of its frames is in the code under test.
    pub under_test: bool,
    pub thread_count: usize,
    /// The first of those threads.
    pub threads: Vec<Thread>,
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    /// The kernel's name for its process.
    pub process: String,
    pub name: String,
    /// The thread that holds the mutex which this one waits for, or whose end it waits for.
    pub waits_for: Option<u32>,
}

/// Why some threads have no stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Unread {
    pub cause: String,
    pub cure: Option<String>,
}

impl Hang {
    /// Cuts it to a size that suits a report.
    pub fn abridged(mut self) -> Self {
        self.stacks_left_out += self.stacks.len().saturating_sub(MAX_STACKS_IN_REPORT);
        self.stacks.truncate(MAX_STACKS_IN_REPORT);
        for stack in &mut self.stacks {
            stack.threads.truncate(MAX_THREADS_IN_REPORT);
        }
        self
    }

    /// Every frame and every thread, as plain text.
    pub fn in_full(&self) -> String {
        let mut lines = Vec::new();
        if let Some(phase) = self.phase {
            lines.push(format!("The test was {}.\n", phase.words()));
        }
        for stack in &self.stacks {
            lines.push(stack.title());
            for (number, frame) in stack.frames.iter().enumerate() {
                lines.push(format!("    #{number} {frame}"));
            }
            if stack.thread_count > 1 {
                let threads = stack.threads.iter().map(Thread::label);
                lines.push(format!("  threads: {}", text::listing(threads, usize::MAX)));
            }
            lines.push(String::new());
        }
        lines.extend(self.unread.iter().map(Unread::line));
        text::printable(&lines.join("\n")).trim_end().to_owned() + "\n"
    }
}

impl Phase {
    pub fn words(self) -> &'static str {
        match self {
            Self::LeakCheck => "in the leak check",
            Self::Detach => "in detach",
            Self::Attach => "in attach",
            Self::Finalize => "in finalize",
            Self::Initialize => "in initialize",
            Self::Exit => "in the exit handlers",
        }
    }
}

impl Activity {
    fn words(self) -> &'static str {
        match self {
            Self::Deadlocked => "deadlocked",
            Self::Uninterruptible => "in an uninterruptible wait",
            Self::Running => "running",
            Self::WaitingForThread | Self::WaitingForEvent => "waiting with no time limit",
            Self::Sleeping => "sleeping",
            Self::Suspended => "suspended",
        }
    }
}

impl HungStack {
    /// A line such as "thread 12 of app (pid 10): deadlocked, held up by thread 11".
    pub fn title(&self) -> String {
        let mut processes = IndexSet::new();
        let mut awaited = IndexSet::new();
        for thread in &self.threads {
            processes.insert(format!("{} (pid {})", thread.process, thread.pid));
            match thread.waits_for {
                Some(tid) if tid == thread.tid => awaited.insert("itself".to_owned()),
                Some(tid) => awaited.insert(format!("thread {tid}")),
                None => false,
            };
        }
        let who = match self.threads.as_slice() {
            [only] if self.thread_count == 1 => format!("thread {}", only.label()),
            _ => text::count(self.thread_count, "thread"),
        };
        // The list of threads may have been cut, and then the other processes cannot be counted.
        let processes = if processes.len() > MAX_NAMES_IN_TITLE {
            let first = processes.iter().take(MAX_NAMES_IN_TITLE);
            text::listing(first, MAX_NAMES_IN_TITLE) + " and others"
        } else {
            text::listing(processes, MAX_NAMES_IN_TITLE)
        };
        let mut title = format!("{who} of {processes}: {}", self.activity.words());
        if !awaited.is_empty() {
            title += &format!(
                ", held up by {}",
                text::listing(awaited, MAX_NAMES_IN_TITLE)
            );
        }
        text::one_line(&title, 400)
    }
}

impl Thread {
    /// A thread has its process's name until it is given one of its own.
    fn label(&self) -> String {
        if self.name == self.process {
            self.tid.to_string()
        } else {
            format!("{} `{}`", self.tid, self.name)
        }
    }
}

impl Unread {
    pub fn line(&self) -> String {
        match &self.cure {
            Some(cure) => format!("{}; {cure}", self.cause),
            None => self.cause.clone(),
        }
    }
}
