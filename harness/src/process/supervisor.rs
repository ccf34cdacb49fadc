//! The supervisor process: it reads a file to lock from stdin, then jobs, one at a time, until stdin closes.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::Stdio;
use std::time::Instant;

use super::attach::Attaching;
use super::watch::{Alarms, Waited, Watch};
use super::{AttachFailure, Job, Outcome, wire};
use crate::sys::tree;

pub fn serve() -> io::Result<()> {
    nix::sys::prctl::set_child_subreaper(true)?;
    let alarms = Alarms::install()?;
    let lock: OsString = wire::receive(io::stdin().lock())?.ok_or(io::ErrorKind::UnexpectedEof)?;
    // Where the file system has no locks, the run goes ahead without one.
    let _lock = File::open(lock).inspect(|file| _ = file.try_lock_shared());
    while let Some(job) = wire::receive(io::stdin().lock())? {
        let could_not_start = |error: io::Error| Outcome {
            failure: Some(format!("could not be started: {error}")),
            lacked_disk_space: matches!(
                error.kind(),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            ),
            ..Outcome::default()
        };
        let outcome = supervise(&job, &alarms).unwrap_or_else(could_not_start);
        wire::send(io::stdout(), &outcome)?;
    }
    Ok(())
}

fn supervise(job: &Job, alarms: &Alarms) -> io::Result<Outcome> {
    let mut watch = Watch::new(alarms, File::create(&job.output)?)?;
    let root = watch.start(&job.command, Stdio::null())?;
    let mut outcome = Outcome {
        pid: root.as_raw().cast_unsigned(),
        ..Outcome::default()
    };

    let start = Instant::now();
    let has_ended = match &job.attach {
        None => watch.wait(job.timeout, |watch| watch.exit_of(root).is_some()) == Waited::Done,
        Some(attach) => {
            let target = Attaching {
                watch: &mut watch,
                job,
                attach,
                root,
                start,
            }
            .run(&mut outcome.attach_failure);
            outcome.target = target.map(|pid| pid.as_raw().cast_unsigned());
            target.is_some()
        }
    };
    outcome.timed_out = (!has_ended && start.elapsed() >= job.timeout).then_some(job.timeout);
    // Late children and output threads may still have something to write.
    if has_ended && watch.wait(job.shutdown_grace, Watch::is_deserted) == Waited::TooLong {
        outcome.stragglers = tree::descendants()
            .into_iter()
            .map(|process| (process.pid.as_raw().cast_unsigned(), process.name))
            .collect();
        if outcome
            .stragglers
            .iter()
            .any(|(pid, _)| Some(*pid) == outcome.target || *pid == outcome.pid)
        {
            outcome
                .attach_failure
                .get_or_insert(AttachFailure::DidNotStop);
        }
    }
    outcome.interrupted = watch.interrupted;
    outcome.is_stuck = !watch.stop_tree(job.kill_grace);
    outcome.exit = watch.exit_of(root).cloned().unwrap_or_default();
    outcome.lacked_disk_space = watch.lacked_disk_space;
    outcome.failure = watch.failure;
    Ok(outcome)
}
