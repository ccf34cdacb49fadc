//! Parses the runtimes' logs and the test's output, counting no report twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Evidence, Sightings, Snapshot};
use crate::finding::{Block, Reporter};
use crate::output::{OUTPUT_FILE, excerpt};
use crate::parse::{self, Diagnostic, DiagnosticKind, Item, RuleRow, ubsan};
use crate::sys::Interruptible;

/// What one log holds, apart from what goes straight into the evidence.
#[derive(Default)]
struct LeakLog {
    leaks: Sightings,
    scanned: bool,
    rule_rows: Vec<RuleRow>,
}

pub fn read(folder: &Path, evidence: &mut Evidence) {
    let mut logs = report_logs(folder, evidence);
    // A process that we stopped may have been in the middle of a line.
    let was_stopped = evidence.outcome.interrupted || evidence.outcome.timed_out.is_some();
    evidence.lost_writes |= !was_stopped && logs.values().flatten().any(|path| is_cut_short(path));
    for image in &evidence.images {
        let foreign = image
            .foreign_logs
            .iter()
            .map(PathBuf::from)
            .filter(|path| path.is_file());
        logs.entry(image.pid).or_default().extend(foreign);
    }
    // A program may run leak checks of its own, which the probe's then repeat.
    let mut early_leaks: BTreeMap<u32, Sightings> = BTreeMap::new();
    for (pid, path) in logs
        .iter()
        .flat_map(|(pid, paths)| paths.iter().map(move |path| (*pid, path)))
    {
        early_leaks
            .entry(pid)
            .or_default()
            .supersede_with(read_log(path, pid, evidence).leaks);
    }
    for at in (0..evidence.images.len()).rev() {
        let (pid, names) = (
            evidence.images[at].pid,
            evidence.images[at].checks.logs.clone(),
        );
        let mut leaks = if names.is_empty() {
            Sightings::default()
        } else {
            early_leaks.remove(&pid).unwrap_or_default()
        };
        for name in names {
            let log = read_log(&folder.join(name), pid, evidence);
            leaks.supersede_with(log.leaks);
            let checks = &mut evidence.images[at].checks;
            (checks.scanned, checks.rule_rows) = (log.scanned, log.rule_rows);
        }
        evidence.sightings.merge(leaks);
    }
    early_leaks
        .into_values()
        .for_each(|leaks| evidence.sightings.merge(leaks));
    read_output(&folder.join(OUTPUT_FILE), evidence);
}

/// `after-cycle.N`. One that did not finish is left out: it only informs a figure.
pub fn snapshots(folder: &Path) -> Vec<Snapshot> {
    let read = |entry: fs::DirEntry| {
        let cycle = entry
            .file_name()
            .to_str()?
            .strip_prefix("after-cycle.")?
            .parse()
            .ok()?;
        let is_complete = excerpt(&entry.path(), 256)
            .ok()?
            .ends_with("snapshot complete\n");
        let log = read_log(&entry.path(), 0, &mut Evidence::default());
        is_complete.then_some(Snapshot {
            cycle,
            leaks: log.leaks,
            rule_rows: log.rule_rows,
        })
    };
    let mut snapshots: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(read)
        .collect();
    snapshots.sort_by_key(|snapshot| snapshot.cycle);
    snapshots
}

/// `report.PID`, `report-ub.PID`, and those that the probe moved aside.
fn report_logs(folder: &Path, evidence: &mut Evidence) -> BTreeMap<u32, BTreeSet<PathBuf>> {
    let mut logs: BTreeMap<u32, BTreeSet<PathBuf>> = BTreeMap::new();
    let listed = fs::read_dir(folder).and_then(|mut entries| {
        entries.try_for_each(|entry| {
            let name = entry?.file_name();
            if let Some(rest) = name.to_string_lossy().strip_prefix("report") {
                let pid = rest
                    .split('.')
                    .find_map(|part| part.parse().ok())
                    .unwrap_or_default();
                logs.entry(pid).or_default().insert(folder.join(&name));
            }
            Ok(())
        })
    });
    evidence.note_unreadable(folder, listed);
    logs
}

/// A runtime opens its log in order to write, and writes whole lines.
fn is_cut_short(path: &Path) -> bool {
    let last_byte = |file: File| {
        let mut byte = [0];
        file.read_at(&mut byte, file.metadata()?.len().saturating_sub(1))
            .map(|_| byte[0])
    };
    File::open(path)
        .and_then(last_byte)
        .is_ok_and(|byte| byte != b'\n')
}

fn parse_file(path: &Path, emit: impl FnMut(Item)) -> io::Result<()> {
    parse::parse(Interruptible::regular(path)?, emit)
}

/// The limit is for each kind, so that harmless ones cannot crowd out a grave one.
fn add_diagnostic(evidence: &mut Evidence, pid: Option<u32>, diagnostic: Diagnostic) {
    const MAX_OF_A_KIND: usize = 100;
    // gcc's libubsan sends its SUMMARY to ASan's log. A report that really was cut off ends its process, which shows.
    if diagnostic.kind != DiagnosticKind::Fragment
        && evidence
            .diagnostics
            .iter()
            .filter(|(_, known)| known.kind == diagnostic.kind)
            .count()
            < MAX_OF_A_KIND
    {
        evidence.diagnostics.insert((pid, diagnostic));
    }
}

fn read_log(path: &Path, pid: u32, evidence: &mut Evidence) -> LeakLog {
    let mut log = LeakLog::default();
    let mut this_check = Sightings::default();
    let result = parse_file(path, |item| match item {
        Item::Block(block) if block.is_leak() => this_check.add(Block {
            pid: Some(pid),
            ..*block
        }),
        Item::Block(block) => evidence.sightings.add(Block {
            pid: Some(pid),
            ..*block
        }),
        Item::Scanning => {
            log.scanned = true;
            log.leaks.supersede_with(std::mem::take(&mut this_check));
        }
        Item::LeakRuleTable(rows) => log.rule_rows = rows,
        Item::RaceRuleTable(rows) => evidence.race_rule_rows.extend(rows),
        Item::Diagnostic(diagnostic) => add_diagnostic(evidence, Some(pid), diagnostic),
    });
    log.leaks.supersede_with(this_check);
    evidence.note_unreadable(path, result);
    log
}

/// Reports land here from processes that lost our options, and from GPU drivers.
fn read_output(path: &Path, evidence: &mut Evidence) {
    /// Past this many, reports are no longer told apart by process, so a budget holds for their sum.
    const MAX_SHARES: usize = 50_000;
    let (mut printed, mut shares) = (Sightings::default(), 0);
    let result = parse_file(path, |item| match item {
        Item::Block(block) if is_more_than_prose(&block) && !evidence.sightings.has(&block) => {
            let is_repeat = printed.has(&block);
            let is_echo = is_repeat && block.pid.is_some() && !block.is_leak();
            shares += usize::from(!is_repeat);
            if !is_echo {
                printed.add(Block {
                    pid: block.pid.filter(|_| is_repeat || shares <= MAX_SHARES),
                    ..*block
                });
            }
        }
        Item::Diagnostic(diagnostic) => add_diagnostic(evidence, None, diagnostic),
        _ => {}
    });
    evidence.sightings.merge(printed);
    if evidence.outcome.pid != 0 {
        evidence.note_unreadable(path, result);
    }
}

/// A test may talk about reports. A real one has a stack, or is worded as only its runtime words it.
fn is_more_than_prose(block: &Block) -> bool {
    match block.reporter {
        Reporter::Gpu => true,
        Reporter::Ubsan => {
            !block.stacks.is_empty() || ubsan::rule_type_of_kind(&block.kind).is_some()
        }
        _ => !block.stacks.is_empty() || block.device.is_some(),
    }
}
