//! Replays the probe's event file into the life of each program image.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use indexmap::IndexMap;

use super::image::Runtime;
use super::{Evidence, Image, Launched, Lineage, Unentered};
use crate::protocol::{CanaryState, EVENTS_FILE, Event, EventRecord, PID_CLAIM_PREFIX};
use crate::sanitizer::Sanitizer;
use crate::text;

const MAX_UNKNOWN_EVENTS: usize = 3;

/// The state of a test's processes after the events so far.
#[derive(Default)]
pub(super) struct Replay {
    pub images: Vec<Image>,
    pub unknown_events: Vec<String>,
    /// The index of each pid's latest image.
    current: HashMap<u32, usize>,
    /// The program that each pid is about to become.
    expected: IndexMap<u32, String>,
    lost_writes: bool,
}

pub fn read(launched: &Launched<'_>, evidence: &mut Evidence) {
    let mut replay = Replay::default();
    if evidence.outcome.pid != 0 {
        let program = launched.program.to_string_lossy().into_owned();
        replay.expected.insert(evidence.outcome.pid, program);
    }
    let path = launched.folder.join(EVENTS_FILE);
    let result = replay.read_file(&path);
    evidence.note_if_unreadable(&path, result);

    // The verdict does not rest on these, and a folder with dangling links is awkward to copy.
    let _ = remove_pid_claims(launched.folder);

    evidence.lost_writes |= replay.lost_writes;
    evidence.images = replay.images;
    evidence.unknown_events = replay.unknown_events;
    evidence.pids = replay.current.into_keys().collect();
    for path in replay.expected.into_values() {
        evidence.unentered.push(Unentered {
            path,
            ..Unentered::default()
        });
    }
}

fn remove_pid_claims(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(PID_CLAIM_PREFIX)
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

impl Replay {
    /// The probe tells of a failed write by the file's sticky bit or, where it cannot set that, by
    /// a hole, which reads as empty records.
    pub fn read_file(&mut self, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        self.lost_writes |= file.metadata()?.mode() & nix::libc::S_ISVTX != 0;
        for record in BufReader::new(file).split(0) {
            match record?.as_slice() {
                b"" => self.lost_writes = true,
                // This is the newline after the last record.
                b"\n" => {}
                bytes => self.add(EventRecord::parse(bytes)),
            }
        }
        Ok(())
    }

    pub fn add(&mut self, record: EventRecord) {
        match (record.pid, record.event) {
            (_, Event::Unknown(text)) => self.add_unknown(&text),
            (None, _) => {}
            (Some(_), Event::Alias { pid }) => {
                // A parent that spawns a process knows only its pid.
                self.expected.swap_remove(&pid);
            }
            (Some(pid), Event::Start { program }) => self.start(pid, program),
            (Some(pid), Event::Fork { parent }) => self.fork(pid, parent),
            (Some(pid), Event::Exec { program }) => {
                self.expected.insert(pid, program);
            }
            (Some(pid), Event::Spawned { program }) => {
                // The parent writes this, perhaps after the child has started.
                if !self.current.contains_key(&pid) {
                    self.expected.insert(pid, program);
                }
            }
            (Some(pid), event) => {
                if event == Event::Resumed {
                    self.expected.swap_remove(&pid);
                }
                if let Some(image) = self.image_of(pid) {
                    apply(image, event);
                }
            }
        }
    }

    fn add_unknown(&mut self, text: &str) {
        if self.unknown_events.len() < MAX_UNKNOWN_EVENTS {
            self.unknown_events.push(text::one_line(text.trim(), 80));
        }
    }

    fn image_of(&mut self, pid: u32) -> Option<&mut Image> {
        self.images.get_mut(*self.current.get(&pid)?)
    }

    fn start(&mut self, pid: u32, executable: String) {
        self.expected.swap_remove(&pid);
        let mut image = Image {
            pid,
            executable,
            ..Image::default()
        };
        if let Some(earlier) = self.image_of(pid) {
            // TSan starts its program again to get the address layout that it needs.
            if !earlier.reached_main && !earlier.died && earlier.executable == image.executable {
                *earlier = image;
                return;
            }
            image.changed_options = mem::take(&mut earlier.changed_options);
        }
        self.push(image);
    }

    fn fork(&mut self, pid: u32, parent: u32) {
        let mut child = Image {
            pid,
            lineage: Lineage::Forked,
            reached_main: true,
            ..Image::default()
        };
        if let Some(parent) = self.image_of(parent) {
            child.executable.clone_from(&parent.executable);
            child.runtime.clone_from(&parent.runtime);
        }
        self.push(child);
    }

    fn push(&mut self, image: Image) {
        self.current.insert(image.pid, self.images.len());
        self.images.push(image);
    }
}

/// The match has no `_`, so a new event does not compile until it is given a meaning.
fn apply(image: &mut Image, event: Event) {
    let has_tsan = image.has_runtime(Sanitizer::Tsan);
    let checks = &mut image.checks;
    match event {
        Event::Main => image.reached_main = true,
        Event::End => image.ended = true,
        Event::Resumed => {
            image.ended = false;
            checks.returned = false;
        }
        Event::Died if image.ended && has_tsan => image.has_reported_races = true,
        Event::Died => image.died = true,

        Event::Runtime { kind, path } => {
            image.runtime = Some(Runtime {
                kind,
                path,
                preloaded: false,
            })
        }
        Event::Preloaded => {
            if let Some(runtime) = &mut image.runtime {
                runtime.preloaded = true;
            }
        }
        Event::MixedRuntimes => image.has_mixed_runtimes = true,
        Event::OptionsChanged { variable } => {
            image.changed_options.insert(variable);
        }
        Event::Options { variable, list } => {
            image.setup.options.insert(variable, list);
        }
        Event::BuiltInReportRules { rules } => {
            let lines = rules.lines().map(str::trim);
            let rules = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
            image.setup.built_in_rules.extend(rules.map(String::from));
        }
        Event::NoUseAfterReturn => image.setup.misses_use_after_return = true,
        Event::OwnAllocator(allocator) => image.setup.own_allocator = Some(allocator),
        Event::Unreported(sanitizer) => image.setup.unreported.push(sanitizer),
        Event::Untried { subject } => image.setup.untried.push(subject),
        Event::Output { target } => image.output = target,
        Event::ForeignLog { path } => {
            image.foreign_logs.insert(path);
        }

        Event::Module { path } => {
            image.modules.insert(path);
        }
        Event::Dlopen {
            library,
            is_deepbind,
        } => {
            if is_deepbind {
                image.deep_bound.insert(library.clone());
            }
            image.requested.insert(library);
        }
        Event::Unflushed { module } => {
            image.unflushed.insert(module);
        }
        Event::Hook { tool, event } => image.hook_calls.entry(tool).or_default().add(event),

        Event::BuiltInRules { rules } => checks.built_in_rules = rules,
        Event::NotIntercepted => checks.not_intercepted = true,
        Event::Untracked => checks.untracked = true,
        Event::Canary(state) => checks.has_canary = state == CanaryState::Planted,
        Event::Checking { log } => {
            checks.logs.push(text::base_name(&log).into());
            checks.is_under_way = true;
            checks.returned = false;
        }
        Event::Fiber => image.has_switched_stacks = true,
        Event::Stuck => checks.stuck = true,
        Event::Checked => {
            checks.is_under_way = false;
            checks.returned = true;
        }

        Event::CheckpointReached(checkpoint) => image.unanswered_checkpoints.push(checkpoint),
        Event::CheckpointAnswered(checkpoint) => image
            .unanswered_checkpoints
            .retain(|reached| *reached != checkpoint),

        // These are about the process and not its image, so `Replay::add` has dealt with them.
        Event::Alias { .. }
        | Event::Start { .. }
        | Event::Fork { .. }
        | Event::Exec { .. }
        | Event::Spawned { .. }
        | Event::Unknown(_) => {}
    }
}
