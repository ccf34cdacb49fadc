//! Parses the runtimes' logs and the test's output, counting no report twice.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

use super::{Evidence, SeenDiagnostic, Sightings, Snapshot};
use crate::finding::{Block, Reporter};
use crate::output::OUTPUT_FILE;
use crate::parse::{self, Diagnostic, DiagnosticKind, Item, RuleRow, ubsan};
use crate::protocol::{REPORT_LOG_PREFIX, SNAPSHOT_LOG_PREFIX};
use crate::sys::Interruptible;

/// The limit is for each kind, so that harmless diagnostics cannot crowd out a grave one.
const MAX_DIAGNOSTICS_OF_A_KIND: usize = 100;
/// Past this many, reports are no longer told apart by process, so a budget holds for their sum.
const MAX_SHARES_IN_OUTPUT: usize = 50_000;

/// The logs that each pid's runtimes opened by themselves.
type ReportLogs = BTreeMap<u32, BTreeSet<PathBuf>>;

/// What one log says about leaks. All else in it goes straight into the evidence.
#[derive(Default)]
struct LeakLog {
    leaks: Sightings,
    scanned: bool,
    rule_rows: Vec<RuleRow>,
}

pub fn read(folder: &Path, evidence: &mut Evidence) {
    // A program may run leak checks of its own, which the probe's then repeat.
    let mut early_leaks: BTreeMap<u32, Sightings> = BTreeMap::new();
    for (pid, paths) in report_logs(folder, evidence) {
        for path in paths {
            let log = read_log(&path, pid, evidence);
            early_leaks
                .entry(pid)
                .or_default()
                .supersede_with(log.leaks);
        }
    }
    // The last image of a pid comes first, since the early leaks are most likely its own.
    for index in (0..evidence.images.len()).rev() {
        read_leak_checks(folder, index, &mut early_leaks, evidence);
    }
    for leaks in early_leaks.into_values() {
        evidence.sightings.merge(leaks);
    }
    read_output(&folder.join(OUTPUT_FILE), evidence);
}

/// Reads the heap snapshot that the probe has just written after an attach cycle.
pub fn read_snapshot(folder: &Path, cycle: u32) -> Option<Snapshot> {
    let mut aside = Evidence::default();
    let log = read_log(
        &folder.join(format!("{SNAPSHOT_LOG_PREFIX}{cycle}")),
        0,
        &mut aside,
    );
    // A snapshot only informs a figure, so one that cannot be read is left out.
    if !aside.unreadable.is_empty() {
        return None;
    }
    Some(Snapshot {
        cycle,
        leaks: log.leaks,
        rule_rows: log.rule_rows,
    })
}

/// Reads every round of the checks that the probe ran in one image.
fn read_leak_checks(
    folder: &Path,
    image: usize,
    early_leaks: &mut BTreeMap<u32, Sightings>,
    evidence: &mut Evidence,
) {
    let pid = evidence.images[image].pid;
    let names = evidence.images[image].checks.logs.clone();
    if names.is_empty() {
        return;
    }
    let mut leaks = early_leaks.remove(&pid).unwrap_or_default();
    for name in names {
        let log = read_log(&folder.join(name), pid, evidence);
        leaks.supersede_with(log.leaks);
        let checks = &mut evidence.images[image].checks;
        checks.scanned = log.scanned;
        checks.rule_rows = log.rule_rows;
    }
    evidence.sightings.merge(leaks);
}

/// Finds the report logs, in the folder and outside it, and notes if one of them is cut short.
fn report_logs(folder: &Path, evidence: &mut Evidence) -> ReportLogs {
    let mut logs = ReportLogs::new();
    let listed = list_report_logs(folder, &mut logs);
    evidence.note_if_unreadable(folder, listed);
    // A process that we stopped may have been in the middle of a line.
    let was_stopped = evidence.outcome.interrupted || evidence.outcome.timed_out.is_some();
    if !was_stopped
        && logs
            .values()
            .flatten()
            .any(|path| is_cut_short(path).unwrap_or(false))
    {
        evidence.lost_writes = true;
    }
    for image in &evidence.images {
        for path in image
            .foreign_logs
            .iter()
            .map(PathBuf::from)
            .filter(|path| path.is_file())
        {
            logs.entry(image.pid).or_default().insert(path);
        }
    }
    logs
}

/// Lists `report.PID`, `report-ub.PID`, and those that the probe moved aside.
fn list_report_logs(folder: &Path, logs: &mut ReportLogs) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if let Some(rest) = name.to_string_lossy().strip_prefix(REPORT_LOG_PREFIX) {
            let pid = rest.split('.').find_map(|part| part.parse().ok());
            logs.entry(pid.unwrap_or(0))
                .or_default()
                .insert(folder.join(&name));
        }
    }
    Ok(())
}

/// A runtime opens its log only in order to write, and writes whole lines.
fn is_cut_short(path: &Path) -> io::Result<bool> {
    let file = File::open(path)?;
    let mut last_byte = [0];
    file.read_at(&mut last_byte, file.metadata()?.len().saturating_sub(1))?;
    Ok(last_byte != *b"\n")
}

fn parse_file(path: &Path, emit: impl FnMut(Item)) -> io::Result<()> {
    parse::parse(Interruptible::regular(path)?, emit)
}

fn add_diagnostic(evidence: &mut Evidence, pid: Option<u32>, diagnostic: Diagnostic) {
    // gcc's libubsan sends its SUMMARY to ASan's log. A report that really was cut off ends its
    // process, which shows by itself.
    if diagnostic.kind == DiagnosticKind::Fragment {
        return;
    }
    let of_its_kind = evidence
        .diagnostics
        .iter()
        .filter(|seen| seen.diagnostic.kind == diagnostic.kind);
    if of_its_kind.count() < MAX_DIAGNOSTICS_OF_A_KIND {
        evidence
            .diagnostics
            .insert(SeenDiagnostic { pid, diagnostic });
    }
}

fn read_log(path: &Path, pid: u32, evidence: &mut Evidence) -> LeakLog {
    let mut log = LeakLog::default();
    let mut this_check = Sightings::default();
    let result = parse_file(path, |item| match item {
        Item::Block(mut block) => {
            block.pid = Some(pid);
            if block.is_leak() {
                this_check.add(*block);
            } else {
                evidence.sightings.add(*block);
            }
        }
        Item::Scanning => {
            log.scanned = true;
            log.leaks.supersede_with(mem::take(&mut this_check));
        }
        Item::LeakRuleTable(rows) => log.rule_rows = rows,
        Item::RaceRuleTable(rows) => evidence.race_rule_rows.extend(rows),
        Item::Diagnostic(diagnostic) => add_diagnostic(evidence, Some(pid), diagnostic),
    });
    log.leaks.supersede_with(this_check);
    evidence.note_if_unreadable(path, result);
    log
}

/// Reports land in the output from processes that lost our options, and from GPU drivers.
fn read_output(path: &Path, evidence: &mut Evidence) {
    let mut printed = PrintedReports::default();
    let result = parse_file(path, |item| match item {
        Item::Block(block) if is_more_than_prose(&block) && !evidence.sightings.has(&block) => {
            printed.add(*block)
        }
        Item::Diagnostic(diagnostic) => add_diagnostic(evidence, None, diagnostic),
        _ => {}
    });
    evidence.sightings.merge(printed.sightings);
    // A command that never started has left no output.
    if evidence.outcome.pid != 0 {
        evidence.note_if_unreadable(path, result);
    }
}

/// The reports in a test's own output.
#[derive(Default)]
struct PrintedReports {
    sightings: Sightings,
    /// How many pairs of report and process have been seen.
    shares: usize,
}

impl PrintedReports {
    fn add(&mut self, mut block: Block) {
        if self.sightings.has(&block) {
            // A process makes the same error report only once, so this is a script's echo of it.
            if block.pid.is_some() && !block.is_leak() {
                return;
            }
        } else {
            self.shares += 1;
            if self.shares > MAX_SHARES_IN_OUTPUT {
                block.pid = None;
            }
        }
        self.sightings.add(block);
    }
}

/// A test may talk about reports. A real one has a stack, or is worded as only its runtime would.
fn is_more_than_prose(block: &Block) -> bool {
    match block.reporter {
        Reporter::Gpu => true,
        Reporter::Ubsan => {
            !block.stacks.is_empty() || ubsan::rule_type_of_kind(&block.kind).is_some()
        }
        _ => !block.stacks.is_empty() || block.device.is_some(),
    }
}
