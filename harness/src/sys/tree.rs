//! What /proc says about processes.

#[cfg(test)]
mod properties;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;

pub struct Descendant {
    pub pid: Pid,
    pub name: String,
}

/// Every process below this one. A subreaper's orphans stay below it, whatever session they join.
pub fn descendants() -> Vec<Descendant> {
    let mut children: HashMap<Pid, Vec<Descendant>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some((parent, process)) = read_stat(&entry.path()) {
            children.entry(parent).or_default().push(process);
        }
    }
    let mut found = children.remove(&Pid::this()).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// The other living members of this process's group.
pub fn led_by_this_process() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw));
    let is_alive =
        |pid| status_field(&folder_of(pid), "State").is_some_and(|state| !state.starts_with('Z'));
    let this = Pid::this();
    pids.filter(|&pid| pid != this && nix::unistd::getpgid(Some(pid)) == Ok(this) && is_alive(pid))
        .collect()
}

/// Parses "PID (NAME) STATE PARENT …", where NAME may hold anything.
fn read_stat(folder: &Path) -> Option<(Pid, Descendant)> {
    let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?);
    let stat = fs::read(folder.join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((
        Pid::from_raw(rest.split(' ').nth(1)?.parse().ok()?),
        Descendant {
            pid,
            name: name.into(),
        },
    ))
}

fn status_field(folder: &Path, name: &str) -> Option<String> {
    let status = fs::read(folder.join("status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}

pub fn this_process_ignores(signal: i32) -> bool {
    let mask = status_field(Path::new("/proc/self"), "SigIgn")
        .and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

fn folder_of(pid: Pid) -> PathBuf {
    Path::new("/proc").join(pid.to_string())
}

fn threads(pid: Pid) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder_of(pid).join("task"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|task| task.path())
}

pub fn executable(pid: Pid) -> Option<PathBuf> {
    fs::read_link(folder_of(pid).join("exe")).ok()
}

/// The kernel keeps 15 bytes of a thread's name.
pub fn has_thread(pid: Pid, name: &str) -> bool {
    let wanted = [&name.as_bytes()[..name.len().min(15)], b"\n"].concat();
    threads(pid).any(|thread| fs::read(thread.join("comm")).is_ok_and(|found| found == wanted))
}

/// The processes that trace any thread of `pid`.
pub fn tracers(pid: Pid) -> Vec<Pid> {
    let number = |folder: &Path, field| {
        status_field(folder, field)?
            .parse()
            .ok()
            .filter(|&pid| pid != 0)
            .map(Pid::from_raw)
    };
    let tracing_threads = threads(pid).filter_map(|thread| number(&thread, "TracerPid"));
    tracing_threads
        .map(|thread| number(&folder_of(thread), "Tgid").unwrap_or(thread))
        .collect()
}

/// Opening a process's memory takes the rights that ptrace takes, and disturbs nothing.
pub fn may_trace(pid: Pid) -> bool {
    !fs::File::open(folder_of(pid).join("mem"))
        .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
}
