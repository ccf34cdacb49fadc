//! The system's limits on descriptors and processes, which bound how many tests can run at once.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::{fs, io};

use nix::libc;

/// harness needs so many descriptors for itself: its journal, its locks, its signals and the like.
const OWN_DESCRIPTORS: u64 = 24;
/// A job holds two for its supervisor, and at times the pipes of a compiler or a few open files.
const DESCRIPTORS_PER_JOB: u64 = 10;
/// The kernel counts threads as processes. A job has an executor, a keeper and a supervisor, and a
/// leak check adds up to three. The rest is for the test, whose true need nobody knows.
const PROCESSES_PER_JOB: u64 = 16;

/// The limit on descriptors with which harness was started, once it has raised that.
static INHERITED_DESCRIPTOR_LIMIT: OnceLock<libc::rlimit> = OnceLock::new();

/// A limit that allows fewer jobs than were wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// How many jobs it allows, which is at least one.
    pub jobs: usize,
    pub limit: Limit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Limit {
    #[strum(to_string = "the hard limit on open files (`ulimit -Hn`)")]
    Descriptors,
    #[strum(to_string = "the limit on the user's processes (`ulimit -u`)")]
    UserProcesses,
    #[strum(to_string = "the control group's limit on processes (`pids.max`)")]
    GroupProcesses,
}

/// Raises harness's own limit on descriptors if `jobs` need that, and returns the tightest limit
/// that still allows fewer.
pub fn make_space_for(jobs: usize) -> Option<Shortage> {
    if jobs <= 1 {
        return None;
    }
    let wanted = jobs as u64;
    let allowances = [
        (Limit::Descriptors, jobs_by_descriptors(wanted)),
        (Limit::UserProcesses, jobs_by_user_processes(wanted)),
        (Limit::GroupProcesses, jobs_by_group_processes()),
    ];
    let known = allowances
        .into_iter()
        .filter_map(|(limit, allowed)| Some((limit, allowed?)));
    let (limit, allowed) = known.min_by_key(|&(_, allowed)| allowed)?;
    (allowed < wanted).then(|| Shortage {
        jobs: allowed.max(1) as usize,
        limit,
    })
}

/// Has a command start with the limits that harness inherited. A program that uses `select` breaks
/// under a higher limit on descriptors, and one that leaks them would go unnoticed.
pub(super) fn restore_in(command: &mut Command) {
    if let Some(&inherited) = INHERITED_DESCRIPTOR_LIMIT.get() {
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || set_descriptor_limit(inherited)) };
    }
}

fn jobs_by_descriptors(wanted: u64) -> Option<u64> {
    let jobs_within = |limit: u64| limit.saturating_sub(OWN_DESCRIPTORS) / DESCRIPTORS_PER_JOB;
    let inherited = current_limit(Resource::Descriptors)?;
    if jobs_within(inherited.rlim_cur) >= wanted {
        return Some(wanted);
    }
    let raised = libc::rlimit {
        rlim_cur: inherited.rlim_max,
        ..inherited
    };
    if set_descriptor_limit(raised).is_err() {
        return Some(jobs_within(inherited.rlim_cur));
    }
    INHERITED_DESCRIPTOR_LIMIT.get_or_init(|| inherited);
    Some(jobs_within(raised.rlim_cur))
}

fn jobs_by_user_processes(wanted: u64) -> Option<u64> {
    let limit = current_limit(Resource::Processes)?.rlim_cur;
    let jobs_beside = |threads: u64| limit.saturating_sub(threads) / PROCESSES_PER_JOB;
    // The machine's total is cheap to learn, and nearly always leaves enough.
    if threads_of_machine().is_some_and(|threads| jobs_beside(threads) >= wanted) {
        return Some(wanted);
    }
    Some(jobs_beside(threads_of_user()))
}

fn threads_of_machine() -> Option<u64> {
    let load = <procfs::LoadAverage as procfs::Current>::current().ok()?;
    Some(load.max.into())
}

fn threads_of_user() -> u64 {
    let user = nix::unistd::getuid().as_raw();
    let mut threads = 0;
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let is_process = entry.file_name().as_encoded_bytes()[0].is_ascii_digit();
        if is_process && entry.metadata().is_ok_and(|folder| folder.uid() == user) {
            threads += fs::read_dir(entry.path().join("task")).map_or(0, Iterator::count) as u64;
        }
    }
    threads
}

fn jobs_by_group_processes() -> Option<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let free = free_processes_in_groups(&memberships, Path::new("/sys/fs/cgroup"))?;
    Some(free / PROCESSES_PER_JOB)
}

/// `memberships` has a line `ID:CONTROLLERS:PATH` for each hierarchy below `root`. The limit of
/// every group above the process's own holds too.
fn free_processes_in_groups(memberships: &str, root: &Path) -> Option<u64> {
    let number_in = |file: &Path| fs::read_to_string(file).ok()?.trim().parse::<u64>().ok();
    let mut free = Vec::new();
    for line in memberships.lines() {
        // The one hierarchy of version 2 names no controller, and lies in the root itself.
        let [_, hierarchy @ ("" | "pids"), path] = line.splitn(3, ':').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        for group in Path::new(path.trim_start_matches('/')).ancestors() {
            let folder = root.join(hierarchy).join(group);
            if let Some(limit) = number_in(&folder.join("pids.max"))
                && let Some(used) = number_in(&folder.join("pids.current"))
            {
                free.push(limit.saturating_sub(used));
            }
        }
    }
    free.into_iter().min()
}

#[derive(Clone, Copy)]
enum Resource {
    Descriptors,
    Processes,
}

fn current_limit(resource: Resource) -> Option<libc::rlimit> {
    let resource = match resource {
        Resource::Descriptors => libc::RLIMIT_NOFILE,
        Resource::Processes => libc::RLIMIT_NPROC,
    };
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the call writes only to `limit`.
    let result = unsafe { libc::getrlimit(resource, &raw mut limit) };
    (result == 0).then_some(limit)
}

fn set_descriptor_limit(limit: libc::rlimit) -> io::Result<()> {
    // SAFETY: the call only reads `limit`.
    match unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::version_2("0::/job/step\n", Some(70))]
    #[case::version_1("8:pids:/job\n3:cpu:/job\n0::/\n", Some(5))]
    #[case::no_limit("0::/other\n", None)]
    #[case::not_a_membership("junk\n", None)]
    fn the_tightest_group_above_a_process_counts(
        #[case] memberships: &str,
        #[case] free: Option<u64>,
    ) {
        let root = tempfile::tempdir().unwrap();
        for (group, limit, used) in [
            ("job", "100", "30"),
            ("job/step", "90", "2"),
            ("other", "max", "9"),
            ("pids/job", "8", "3"),
        ] {
            let folder = root.path().join(group);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("pids.max"), format!("{limit}\n")).unwrap();
            fs::write(folder.join("pids.current"), format!("{used}\n")).unwrap();
        }
        assert_eq!(free_processes_in_groups(memberships, root.path()), free);
    }
}
