//! Takes the stacks of a test that is about to be stopped, and gives their frames names.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::events::Replay;
use super::{Launched, ProcessModules};
use crate::finding::{Frame, Owner, above_host};
use crate::hang::{self, Hang, NamedThread, Phase, STACKS_FILE, Sample, Site, Stake};
use crate::leaks::Modules;
use crate::names::Spelling;
use crate::process::RunningProcess;
use crate::protocol::EVENTS_FILE;
use crate::text::base_name;
use crate::tool::{HOST_REPORT_FILE, HostReport};
use crate::toolchain::programs;

/// After this long no more debug info is read, and frames keep their module and offset.
const TIME_FOR_NAMES: Duration = Duration::from_secs(15);

/// Also writes all the stacks into the log folder.
pub fn take(launched: &Launched<'_>, processes: &[RunningProcess]) -> Hang {
    let processes: Vec<(u32, &str)> = processes
        .iter()
        .map(|process| (process.pid, process.name.as_str()))
        .collect();
    let (samples, unread) = hang::capture(&processes);
    let pids = processes.iter().map(|&(pid, _)| pid).collect();
    let threads = with_names(launched, samples);
    let phase = recorded_phase(launched, &pids, &threads);
    let hang = Hang::of(threads, unread, phase);
    // The report has the first stacks anyway, and a full disk is noticed elsewhere.
    let _ = fs::write(launched.folder.join(STACKS_FILE), hang.in_full());
    hang.abridged()
}

/// The phase that the probe or the host saw begin in one of these processes, and not end.
fn recorded_phase(
    launched: &Launched<'_>,
    pids: &HashSet<u32>,
    threads: &[NamedThread],
) -> Option<Phase> {
    let mut phases = Vec::new();
    let mut replay = Replay::default();
    // The file is read again after the test, and a failure is reported then.
    let _ = replay.read_file(&launched.folder.join(EVENTS_FILE));
    for image in replay
        .images
        .iter()
        .filter(|image| pids.contains(&image.pid))
    {
        let mut own_threads = threads.iter().filter(|named| named.thread.pid == image.pid);
        let prepares_check =
            image.checks_leaks() && own_threads.any(|named| is_in_probes_exit(&named.frames));
        if image.checks.is_under_way || prepares_check {
            phases.push(Phase::LeakCheck);
        }
        let mut hooks = image.hook_calls.values();
        if hooks.any(|calls| calls.detaches_ended < calls.detaches_begun) {
            phases.push(Phase::Detach);
        }
    }
    if let Ok(json) = fs::read(launched.folder.join(HOST_REPORT_FILE))
        && let Ok(HostReport::In(call)) = serde_json::from_slice(&json)
    {
        phases.extend(match call.as_str() {
            "tool_attach" => Some(Phase::Attach),
            "tool_detach" => Some(Phase::Detach),
            "finalize" => Some(Phase::Finalize),
            "its exit handlers" => Some(Phase::Exit),
            "initialize" => Some(Phase::Initialize),
            call if call.starts_with("rocprofiler_configure") => Some(Phase::Initialize),
            _ => None,
        });
    }
    phases.into_iter().min()
}

/// The probe's exit handler takes the loader's lock before it records the start of its check.
fn is_in_probes_exit(frames: &[Frame]) -> bool {
    let mut inner = frames
        .iter()
        .take_while(|frame| frame.owner() != Owner::Program);
    let is_exit = |frame: &Frame| matches!(frame.function.as_str(), "exit" | "__GI_exit");
    inner.any(Frame::is_probe) && inner.any(is_exit)
}

fn with_names(launched: &Launched<'_>, samples: Vec<Sample>) -> Vec<NamedThread> {
    let deadline = Instant::now() + TIME_FOR_NAMES;
    let modules = ProcessModules::new(launched, None);
    let mut names: HashMap<Site, Vec<Frame>> = HashMap::new();
    let mut stacks: HashMap<Vec<Site>, (Rc<[Frame]>, Stake)> = HashMap::new();
    let mut threads = Vec::new();
    for sample in samples {
        let (frames, stake) = stacks.entry(sample.sites).or_insert_with_key(|sites| {
            let mut frames = Vec::new();
            for site in sites {
                let found = names
                    .entry(site.clone())
                    .or_insert_with(|| frames_at(site, launched, deadline));
                frames.extend_from_slice(found);
            }
            // A host that waits for the tool's threads is no helper that may be overlooked.
            let shown = above_host(&frames);
            let least = if shown.len() < frames.len() {
                Stake::Other
            } else {
                Stake::Nobody
            };
            let stakes = shown.iter().map(|frame| stake_in(frame, &modules));
            (shown.into(), stakes.fold(least, Stake::min))
        });
        threads.push(NamedThread {
            thread: sample.thread,
            activity: sample.activity,
            stake: *stake,
            frames: Rc::clone(frames),
        });
    }
    threads
}

/// There is more than one where functions were inlined.
fn frames_at(site: &Site, launched: &Launched<'_>, deadline: Instant) -> Vec<Frame> {
    let mut bare = Frame {
        module: site.module.to_string(),
        offset: site.offset,
        ..Frame::default()
    };
    if bare.is_ours() {
        // Their folder is gone by the time that anybody reads this.
        bare.module = base_name(&site.module).into();
        return vec![bare];
    }
    if Instant::now() > deadline {
        return vec![bare];
    }
    let found = launched
        .names
        .look_up(&site.module, &[site.offset], Spelling::Gcc);
    found.iter().flat_map(|call| call.frames.clone()).collect()
}

fn stake_in(frame: &Frame, modules: &ProcessModules<'_>) -> Stake {
    if frame.owner() != Owner::Program || modules.is_interceptor(frame) {
        Stake::Nobody
    } else if modules.is_tool(frame) {
        Stake::Tool
    } else if modules.is_under_test(&frame.module) && !programs::is_utility(&frame.module) {
        Stake::UnderTest
    } else {
        Stake::Other
    }
}
