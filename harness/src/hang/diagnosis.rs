//! Merges and orders the stacks of a hang, and says what they show.
//!
//! Some of this goes by the names of functions. It words a cause, and never decides a status.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::rc::Rc;

use indexmap::IndexMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::{Activity, Hang, HungStack, Outlook, Phase, Thread, Unread};
use crate::finding::{Frame, Owner, leading_frame, qualified_name};
use crate::text;

/// Whose code a stack passes through. What matters most comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stake {
    Tool,
    UnderTest,
    /// A utility, or an installed library.
    Other,
    /// A helper thread of the probe or of a runtime.
    Nobody,
}

/// One thread whose frames have names. Threads with the same addresses share their frames.
pub struct NamedThread {
    pub thread: Thread,
    pub activity: Activity,
    pub stake: Stake,
    pub frames: Rc<[Frame]>,
}

impl Hang {
    /// `recorded` is the phase that the probe's and the host's records show.
    pub fn of(mut threads: Vec<NamedThread>, unread: Vec<Unread>, recorded: Option<Phase>) -> Self {
        mark_deadlocks(&mut threads);
        let mut groups = merge(&threads);
        let phase = groups
            .iter()
            .filter_map(|group| group.phase)
            .chain(recorded)
            .min();
        groups.sort_by_key(|group| {
            (
                group.stake > Stake::UnderTest,
                group.stack.activity != Activity::Deadlocked,
                phase.is_some() && group.phase != phase,
                group.stake,
                group.stack.activity,
                group.stack.thread_count,
            )
        });
        let stacks: Vec<HungStack> = groups.into_iter().map(|group| group.stack).collect();
        Self {
            phase,
            outlook: outlook(&threads, stacks.first(), unread.is_empty()),
            stacks,
            stacks_left_out: 0,
            unread,
        }
    }

    /// Where it hung: the program's frames in the first stack. Equal hangs are shown once.
    pub fn place(&self) -> String {
        let frames = self.stacks.iter().take(1).flat_map(|stack| &stack.frames);
        let own = frames.filter(|frame| frame.owner() == Owner::Program);
        text::listing(own.map(Frame::place), usize::MAX)
    }

    pub fn diagnosis(&self) -> Diagnosis {
        let mut stacks = self.stacks.iter();
        let deadlocked = stacks.find(|stack| stack.activity == Activity::Deadlocked);
        let leader = deadlocked.and_then(|stack| leading_frame(&stack.frames));
        Diagnosis {
            phase: self.phase,
            outlook: self.outlook,
            deadlocked_function: leader
                .map(|frame| text::one_line(&qualified_name(&frame.function), 100))
                .filter(|name| !name.is_empty()),
        }
    }
}

/// What a cause says about a hang. It is shown as the end of a message, and may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    pub phase: Option<Phase>,
    pub outlook: Outlook,
    deadlocked_function: Option<String>,
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_deadlocked = self.outlook == Outlook::Deadlocked;
        match (self.phase, is_deadlocked) {
            (None, false) => return Ok(()),
            (None, true) => f.write_str(": it deadlocked")?,
            (Some(phase), true) => write!(f, ": it deadlocked {}", phase.words())?,
            (Some(phase), false) if self.outlook == Outlook::Blocked => {
                write!(f, ": it hung {}", phase.words())?;
            }
            (Some(phase), false) => write!(f, ": it was {}", phase.words())?,
        }
        match &self.deadlocked_function {
            Some(function) => write!(f, ", at `{function}`"),
            None => Ok(()),
        }
    }
}

/// Marks the threads that wait for each other in a circle, which may be a circle of one.
fn mark_deadlocks(threads: &mut [NamedThread]) {
    let mut graph = DiGraph::<(), ()>::new();
    let mut nodes = HashMap::new();
    for named in threads.iter() {
        nodes.insert(named.thread.tid, graph.add_node(()));
    }
    for NamedThread { thread, .. } in threads.iter() {
        if let Some(&awaited) = thread.waits_for.and_then(|tid| nodes.get(&tid)) {
            graph.add_edge(nodes[&thread.tid], awaited, ());
        }
    }
    for circle in kosaraju_scc(&graph) {
        if circle.len() > 1 || graph.contains_edge(circle[0], circle[0]) {
            for node in circle {
                threads[node.index()].activity = Activity::Deadlocked;
            }
        }
    }
}

struct Group {
    stack: HungStack,
    stake: Stake,
    phase: Option<Phase>,
}

/// Stacks are equal if they read the same, even where the addresses within a line differ.
fn merge(threads: &[NamedThread]) -> Vec<Group> {
    let mut groups: IndexMap<(Activity, Vec<String>), Group> = IndexMap::new();
    let mut known: HashMap<(Activity, *const [Frame]), usize> = HashMap::new();
    for named in threads {
        let same_addresses = (named.activity, Rc::as_ptr(&named.frames));
        let index = *known.entry(same_addresses).or_insert_with(|| {
            let lines = named.frames.iter().map(Frame::to_string).collect();
            let entry = groups.entry((named.activity, lines));
            let index = entry.index();
            entry.or_insert_with(|| Group {
                stack: HungStack {
                    activity: named.activity,
                    under_test: named.stake <= Stake::UnderTest,
                    thread_count: 0,
                    threads: Vec::new(),
                    frames: named.frames.to_vec(),
                },
                stake: named.stake,
                phase: phase_of(&named.frames),
            });
            index
        });
        groups[index].stack.thread_count += 1;
        groups[index].stack.threads.push(named.thread.clone());
    }
    groups.into_values().collect()
}

pub(super) fn phase_of(frames: &[Frame]) -> Option<Phase> {
    let mut phases = Vec::new();
    let mut may_finalize = false;
    for frame in frames {
        let name = qualified_name(&frame.function);
        let last_part = name.rsplit("::").next().unwrap_or_default();
        let is_of_sdk = name.starts_with("rocprofiler::registration::");
        phases.extend(match last_part {
            "CheckForLeaks" | "DoLeakCheck" | "DoRecoverableLeakCheck" | "StopTheWorld"
                if name.starts_with("__") =>
            {
                Some(Phase::LeakCheck)
            }
            "rocprofiler_register_detach" | "tool_detach" => Some(Phase::Detach),
            "rocprofiler_register_attach" | "tool_attach" => Some(Phase::Attach),
            "tool_finalize" | "tool_fini" => Some(Phase::Finalize),
            "finalize" | "invoke_client_finalizer" if is_of_sdk => Some(Phase::Finalize),
            "rocprofiler_configure" | "tool_initialize" | "tool_init" => Some(Phase::Initialize),
            "exit" | "__GI_exit" | "__run_exit_handlers" if may_finalize => Some(Phase::Finalize),
            "exit" | "__GI_exit" | "__run_exit_handlers" => Some(Phase::Exit),
            _ => None,
        });
        may_finalize |= last_part.contains("finalize") && frame.owner() == Owner::Program;
    }
    phases.into_iter().min()
}

fn outlook(threads: &[NamedThread], first: Option<&HungStack>, is_whole: bool) -> Outlook {
    let activities = |pid: Option<u32>| -> HashSet<Activity> {
        let chosen = threads.iter().filter(|named| {
            let is_idle_helper =
                named.stake == Stake::Nobody && named.activity >= Activity::Sleeping;
            !is_idle_helper && pid.is_none_or(|pid| pid == named.thread.pid)
        });
        chosen.map(|named| named.activity).collect()
    };
    let are_endless = |activities: &HashSet<Activity>| {
        let mut all = activities.iter();
        all.all(|one| matches!(one, Activity::WaitingForThread | Activity::WaitingForEvent))
    };
    let of_all = activities(None);
    if of_all.contains(&Activity::Deadlocked) {
        return Outlook::Deadlocked;
    }
    if of_all.contains(&Activity::Running) {
        return Outlook::Running;
    }
    // An attacher or a script that polls does not wake a process whose threads wait for each other.
    let is_first_process_blocked = first.is_some_and(|stack| {
        stack.activity == Activity::WaitingForThread
            && are_endless(&activities(stack.threads.first().map(|thread| thread.pid)))
    });
    if is_whole && !of_all.is_empty() && (are_endless(&of_all) || is_first_process_blocked) {
        Outlook::Blocked
    } else {
        Outlook::Unknown
    }
}
