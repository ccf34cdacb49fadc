//! What /proc says about processes.
//!
//! A process can end at any moment, so one that cannot be read is treated as absent.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::unistd::Pid;
use procfs::process::{Process, Stat};

/// The kernel keeps this many bytes of a thread's name.
const MAX_NAME_BYTES: usize = 15;
const ZOMBIE: char = 'Z';

/// A process below this one.
pub struct Descendant {
    pub pid: Pid,
    pub name: String,
    /// All its threads have ended, and it only waits for its parent to reap it.
    pub has_ended: bool,
}

/// Lists every process below this one, parents before their children.
///
/// A subreaper's orphans stay below it, whatever session they join.
pub fn descendants() -> Vec<Descendant> {
    // Every job asks this again and again, so it must not cost as much as all jobs have processes.
    if Path::new("/proc/thread-self/children").exists() {
        return walk_down(listed_children);
    }
    // A kernel can be built without those lists.
    let mut children_of: HashMap<i32, Vec<Stat>> = HashMap::new();
    for process in all_processes() {
        children_of.entry(process.ppid).or_default().push(process);
    }
    walk_down(|parent| children_of.remove(&parent).unwrap_or_default())
}

/// The kernel lists the children of each thread apart.
fn listed_children(parent: i32) -> Vec<Stat> {
    let mut children = Vec::new();
    for thread in thread_folders(Pid::from_raw(parent)) {
        let list = fs::read_to_string(thread.join("children")).unwrap_or_default();
        for pid in list.split_whitespace().flat_map(str::parse) {
            children.extend(Process::new(pid).and_then(|child| child.stat()));
        }
    }
    children
}

fn walk_down(mut children_of: impl FnMut(i32) -> Vec<Stat>) -> Vec<Descendant> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    let mut parents = VecDeque::from([Pid::this().as_raw()]);
    while let Some(parent) = parents.pop_front() {
        for child in children_of(parent) {
            // A child whose parent ends meanwhile is listed again under its new one.
            if !seen.insert(child.pid) {
                continue;
            }
            parents.push_back(child.pid);
            found.push(Descendant {
                pid: Pid::from_raw(child.pid),
                // A process whose main thread has ended is a zombie while its other threads run.
                has_ended: child.state == ZOMBIE && child.num_threads <= 1,
                name: child.comm,
            });
        }
    }
    found
}

/// Lists the other living members of the group that this process leads.
pub fn led_by_this_process() -> Vec<Pid> {
    let leader = Pid::this().as_raw();
    all_processes()
        .filter(|process| process.pgrp == leader && process.pid != leader)
        .filter(|member| member.state != ZOMBIE)
        .map(|member| Pid::from_raw(member.pid))
        .collect()
}

fn all_processes() -> impl Iterator<Item = Stat> {
    let processes = procfs::process::all_processes().into_iter().flatten();
    processes.filter_map(|process| process.ok()?.stat().ok())
}

pub fn this_process_ignores(signal: i32) -> bool {
    let Some(field) = status_field(Path::new("/proc/self"), "SigIgn") else {
        return false;
    };
    let bit = 1 << (signal - 1);
    u64::from_str_radix(&field, 16).is_ok_and(|mask| mask & bit != 0)
}

pub fn executable(pid: Pid) -> Option<PathBuf> {
    fs::read_link(folder_of(pid).join("exe")).ok()
}

/// Returns whether a thread of the process has this name, as far as the kernel keeps names.
pub fn has_thread(pid: Pid, name: &str) -> bool {
    let kept = &name.as_bytes()[..name.len().min(MAX_NAME_BYTES)];
    let wanted = [kept, b"\n"].concat();
    thread_folders(pid).any(|thread| fs::read(thread.join("comm")).is_ok_and(|comm| comm == wanted))
}

/// Lists the processes that trace any thread of `pid`.
pub fn tracers(pid: Pid) -> Vec<Pid> {
    let mut tracers = Vec::new();
    for thread in thread_folders(pid) {
        // The field names the tracing thread, which need not be its process's main thread.
        if let Some(tracing_thread) = pid_in_status(&thread, "TracerPid") {
            let process = pid_in_status(&folder_of(tracing_thread), "Tgid");
            tracers.push(process.unwrap_or(tracing_thread));
        }
    }
    tracers
}

/// Returns false if this process lacks the rights to trace `pid`.
///
/// Opening a process's memory takes the same rights as ptrace, and disturbs nothing.
pub fn may_trace(pid: Pid) -> bool {
    match fs::File::open(folder_of(pid).join("mem")) {
        Ok(_) => true,
        Err(error) => error.kind() != io::ErrorKind::PermissionDenied,
    }
}

fn folder_of(pid: Pid) -> PathBuf {
    Path::new("/proc").join(pid.to_string())
}

fn thread_folders(pid: Pid) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder_of(pid).join("task"))
        .into_iter()
        .flatten();
    entries.filter_map(|entry| Some(entry.ok()?.path()))
}

/// Reads a field of `status` that holds a pid, or 0 for none.
fn pid_in_status(folder: &Path, name: &str) -> Option<Pid> {
    match status_field(folder, name)?.parse() {
        Ok(0) | Err(_) => None,
        Ok(pid) => Some(Pid::from_raw(pid)),
    }
}

/// Reads one field of a process's or a thread's `status`.
///
/// procfs refuses that whole file if the name in it is not UTF-8, which would hide a tracer.
fn status_field(folder: &Path, name: &str) -> Option<String> {
    let status = fs::read(folder.join("status")).ok()?;
    for line in String::from_utf8_lossy(&status).lines() {
        if let Some((field, value)) = line.split_once(':')
            && field == name
        {
            return Some(value.trim().into());
        }
    }
    None
}
