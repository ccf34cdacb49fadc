//! Replays the probe's event file (probe/record.c) into the life of each program image.

#[cfg(test)]
mod properties;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};

use super::{Evidence, Launched};
use crate::parse::RuleRow;
use crate::protocol::EVENTS_FILE;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lineage {
    #[default]
    Started,
    /// It shares its parent's past, and owes no proof.
    Forked,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Runtime {
    pub kind: Sanitizer,
    pub path: String,
    /// The program was linked without it.
    pub preloaded: bool,
}

/// A library that needs a runtime which its process lacked.
#[derive(Clone, Debug)]
pub struct Stranded {
    pub library: PathBuf,
    pub needs: Sanitizer,
}

#[derive(Clone, Debug, Default)]
pub struct LeakChecks {
    /// One log per round.
    pub logs: Vec<String>,
    /// The latest check ran all its rounds.
    pub returned: bool,
    /// The latest round really scanned. One that is switched off returns too.
    pub scanned: bool,
    pub has_canary: bool,
    pub capped: bool,
    /// It never got the allocator's locks.
    pub stuck: bool,
    pub not_intercepted: bool,
    /// `__lsan_disable` was left on, in a thread that could plant no canary.
    pub untracked: bool,
    /// The latest table, the canary's row included.
    pub rule_rows: Vec<RuleRow>,
    /// From `__lsan_default_suppressions`.
    pub built_in_rules: String,
    pub main_source: String,
}

/// One program in one process: from `exec` or `fork` to the next `exec` or the end.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub pid: u32,
    pub lineage: Lineage,
    pub executable: String,
    pub runtime: Option<Runtime>,
    pub has_mixed_runtimes: bool,
    pub reached_main: bool,
    /// It ended in a way that the probe saw.
    pub ended: bool,
    /// Its runtime ended it.
    pub died: bool,
    /// TSan let it finish, and then replaced its status.
    pub has_reported_races: bool,
    pub checks: LeakChecks,
    pub modules: IndexSet<String>,
    /// What it asked `dlopen` for, and whether with `RTLD_DEEPBIND`.
    pub requested: IndexMap<String, bool>,
    pub changed_options: IndexSet<String>,
    pub foreign_logs: IndexSet<String>,
    /// The modules in which the probe found nothing to write a profile with.
    pub unflushed: IndexSet<String>,

    // From the files themselves.
    pub is_utility: bool,
    pub has_static_runtime: bool,
    pub instrumented: Vec<(String, Sanitizers)>,
    pub stranded: Vec<Stranded>,
}

impl Image {
    pub fn name(&self) -> &str {
        text::base_name(&self.executable)
    }

    pub fn has_runtime(&self, wanted: impl Fn(Sanitizer) -> bool) -> bool {
        self.runtime
            .as_ref()
            .is_some_and(|runtime| wanted(runtime.kind))
    }

    pub fn is_instrumented_for(&self, sanitizer: Sanitizer) -> bool {
        self.instrumented
            .iter()
            .any(|(_, sanitizers)| sanitizers.contains(sanitizer))
    }
}

/// A program that was started and that the probe never got into: static, set-uid, or unloadable.
#[derive(Clone, Debug, Default)]
pub struct Unentered {
    pub path: String,
    pub is_sanitized: bool,
    pub is_workload: bool,
}

#[derive(Default)]
struct Replay {
    images: Vec<Image>,
    current: HashMap<u32, usize>,
    /// The program that each pid is about to become.
    expected: IndexMap<u32, String>,
}

pub fn read(launched: &Launched<'_>, evidence: &mut Evidence) {
    let mut replay = Replay::default();
    if evidence.outcome.pid != 0 {
        replay.expected.insert(
            evidence.outcome.pid,
            launched.program.to_string_lossy().into_owned(),
        );
    }
    let path = launched.folder.join(EVENTS_FILE);
    // probe/record.c tells of a failed write by the sticky bit, or by a hole, which reads as empty records.
    let result = File::open(&path).and_then(|file| {
        evidence.lost_writes |= file.metadata()?.mode() & nix::libc::S_ISVTX != 0;
        BufReader::new(file).split(0).try_for_each(|record| {
            let record = record?;
            evidence.lost_writes |= record.is_empty();
            replay.add(String::from_utf8_lossy(&record).trim_start_matches('\n'));
            Ok(())
        })
    });
    evidence.note_unreadable(&path, result);
    evidence.images = replay.images;
    evidence.pids = replay.current.into_keys().collect();
    evidence.unentered = replay
        .expected
        .into_values()
        .map(|path| Unentered {
            path,
            ..Unentered::default()
        })
        .collect();
}

impl Replay {
    fn add(&mut self, record: &str) {
        let mut fields = record.splitn(3, '\t');
        let (Some(Ok(pid)), Some(event), Some(detail)) =
            (fields.next().map(str::parse), fields.next(), fields.next())
        else {
            return;
        };
        match event {
            "start" => self.start(pid, detail),
            "fork" => self.fork(pid, detail),
            "exec" => drop(self.expected.insert(pid, detail.into())),
            // The parent writes this, perhaps after the child has started.
            "spawned" if !self.current.contains_key(&pid) => {
                drop(self.expected.insert(pid, detail.into()))
            }
            "resumed" => drop(self.expected.swap_remove(&pid)),
            _ => {}
        }
        if let Some(image) = self.current.get(&pid).map(|&at| &mut self.images[at]) {
            apply(image, event, detail);
        }
    }

    fn start(&mut self, pid: u32, executable: &str) {
        self.expected.swap_remove(&pid);
        let mut image = Image {
            pid,
            executable: executable.into(),
            ..Image::default()
        };
        match self.current.get(&pid).map(|&at| &mut self.images[at]) {
            // TSan starts its program again to get the address layout that it needs.
            Some(earlier)
                if !earlier.reached_main && !earlier.died && earlier.executable == executable =>
            {
                *earlier = image
            }
            earlier => {
                image.changed_options = earlier
                    .map(|earlier| std::mem::take(&mut earlier.changed_options))
                    .unwrap_or_default();
                self.push(image);
            }
        }
    }

    fn fork(&mut self, pid: u32, parent: &str) {
        let parent = parent
            .parse()
            .ok()
            .and_then(|parent| self.current.get(&parent))
            .map(|&at| &self.images[at]);
        let (executable, runtime) = parent
            .map(|parent| (parent.executable.clone(), parent.runtime.clone()))
            .unwrap_or_default();
        self.push(Image {
            pid,
            lineage: Lineage::Forked,
            executable,
            runtime,
            reached_main: true,
            ..Image::default()
        });
    }

    fn push(&mut self, image: Image) {
        self.current.insert(image.pid, self.images.len());
        self.images.push(image);
    }
}

fn apply(image: &mut Image, event: &str, detail: &str) {
    let checks = &mut image.checks;
    match event {
        "asan" | "lsan" | "tsan" | "ubsan" => {
            image.runtime = event.parse().ok().map(|kind| Runtime {
                kind,
                path: detail.into(),
                preloaded: false,
            });
        }
        "preloaded" => image
            .runtime
            .iter_mut()
            .for_each(|runtime| runtime.preloaded = true),
        "mixed-runtimes" => image.has_mixed_runtimes = true,
        "main" => image.reached_main = true,
        "module" => drop(image.modules.insert(detail.into())),
        "dlopen" | "deepbind" => {
            *image.requested.entry(detail.into()).or_default() |= event == "deepbind"
        }
        "options-changed" => drop(image.changed_options.insert(detail.into())),
        "unflushed" => drop(image.unflushed.insert(detail.into())),
        "foreign-log" => drop(image.foreign_logs.insert(detail.into())),
        "checking" => {
            checks.logs.push(text::base_name(detail).into());
            checks.returned = false;
        }
        "checked" => checks.returned = true,
        "canary" => checks.has_canary = detail == "planted",
        "untracked" => checks.untracked = true,
        "stuck" => checks.stuck = true,
        "capped" => checks.capped = true,
        "not-intercepted" => checks.not_intercepted = true,
        "built-in-rules" => checks.built_in_rules = detail.into(),
        "main-source" => checks.main_source = detail.into(),
        "end" => image.ended = true,
        // An `exec` failed, so the image runs on and owes another check.
        "resumed" => (image.ended, checks.returned) = (false, false),
        "died" if image.ended && image.has_runtime(|kind| kind == Sanitizer::Tsan) => {
            image.has_reported_races = true
        }
        "died" => image.died = true,
        _ => {}
    }
}
