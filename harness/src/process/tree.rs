//! What /proc says about processes.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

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

/// Parses "PID (NAME) STATE PARENT …", where NAME may hold anything.
fn read_stat(folder: &Path) -> Option<(Pid, Descendant)> {
    let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?);
    let stat = fs::read(folder.join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((Pid::from_raw(rest.split(' ').nth(1)?.parse().ok()?), Descendant { pid, name: name.into() }))
}

fn status_field(folder: &Path, name: &str) -> Option<String> {
    let status = fs::read(folder.join("status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().into()))
}

pub fn this_process_ignores(signal: i32) -> bool {
    let mask = status_field(Path::new("/proc/self"), "SigIgn").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
