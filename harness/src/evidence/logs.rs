//! Parses the runtimes' logs and the test's output, counting no report twice.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{io, mem};

use super::exchange::RoundSummary;
use super::{Evidence, Image, SeenDiagnostic};
use crate::finding::{Block, Reporter, Sightings};
use crate::output::OUTPUT_FILE;
use crate::parse::{self, Diagnostic, DiagnosticKind, Item, RuleRow, Source, ubsan};
use crate::protocol::REPORT_LOG_PREFIX;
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

/// `rounds` are those of the probe's leak checks that were read at a checkpoint.
pub fn read(folder: &Path, rounds: &HashMap<String, RoundSummary>, evidence: &mut Evidence) {
    for (pid, paths) in report_logs(folder, evidence) {
        // A program may run leak checks of its own, each of which repeats the one before.
        let mut leaks = Sightings::default();
        for path in paths {
            leaks.supersede_with(read_log(&path, pid, evidence).leaks);
        }
        evidence.sightings.merge(leaks);
    }
    for image in 0..evidence.images.len() {
        for name in evidence.images[image].checks.logs.clone() {
            let round = match rounds.get(&name) {
                Some(round) => round.clone(),
                None => read_unlisted_round(&folder.join(name), image, evidence),
            };
            let checks = &mut evidence.images[image].checks;
            checks.scanned = round.scanned;
            checks.rule_rows = round.rule_rows;
            checks.canary = round.canary;
            checks.capped |= round.is_capped;
        }
    }
    read_output(&folder.join(OUTPUT_FILE), evidence);
}

/// Reads a round that found nothing, or whose process was killed before it could say what.
fn read_unlisted_round(path: &Path, image: usize, evidence: &mut Evidence) -> RoundSummary {
    let log = read_log(path, evidence.images[image].pid, evidence);
    // Only a checkpoint tells which leak is the canary. Without one, it counts as unseen.
    if !evidence.images[image].checks.has_canary {
        evidence.sightings.merge(log.leaks);
    }
    RoundSummary {
        scanned: log.scanned,
        rule_rows: log.rule_rows,
        ..RoundSummary::default()
    }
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
    add_foreign_logs(&mut evidence.images, &mut logs);
    logs
}

/// Adds the files to which programs pointed their reports, and notes the places that are no files.
fn add_foreign_logs(images: &mut [Image], logs: &mut ReportLogs) {
    // The first image is the command's, whose standard error is read as the test's output.
    let mut outputs = images.iter().map(|image| &image.output);
    let test_output = outputs.find(|output| !output.is_empty()).cloned();
    let mut known = BTreeSet::new();
    for image in images {
        for place in &image.foreign_logs {
            if Some(place) == test_output.as_ref() {
                continue;
            }
            match fs::canonicalize(place) {
                Ok(path) if path.is_file() => {
                    if known.insert(path.clone()) {
                        logs.entry(image.pid).or_default().insert(path);
                    }
                }
                _ => image.lost_logs.push(place.clone()),
            }
        }
    }
}

/// Lists `report.PID`, `report.ALIAS.PID`, those of second runtimes, and those that were moved aside.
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

fn parse_file(path: &Path, source: Source, emit: impl FnMut(Item)) -> io::Result<()> {
    parse::parse_from(source, Interruptible::regular(path)?, emit)
}

fn add_diagnostic(evidence: &mut Evidence, pid: Option<u32>, diagnostic: Diagnostic) {
    // gcc's libubsan sends its SUMMARY to ASan's log. A report that really was cut off ends its
    // process, which shows by itself.
    if diagnostic.kind == DiagnosticKind::Fragment {
        return;
    }
    // A program can have its runtime print any line, so one counts only if nothing else explains a death.
    if diagnostic.kind == DiagnosticKind::LastWords {
        let has_died = evidence
            .images
            .iter()
            .any(|image| image.died && Some(image.pid) == pid);
        let has_report = evidence
            .sightings
            .iter()
            .any(|sighting| sighting.shares.contains_key(&pid));
        if !has_died || has_report {
            return;
        }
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
    let result = parse_file(path, Source::RuntimeLog, |item| match item {
        Item::Block(mut block) if block.is_leak() => {
            block.pid = Some(pid);
            this_check.add(*block);
        }
        Item::Scanning => {
            log.scanned = true;
            log.leaks.supersede_with(mem::take(&mut this_check));
        }
        Item::LeakRuleTable(rows) => log.rule_rows = rows,
        other => add_other_item(evidence, pid, other),
    });
    log.leaks.supersede_with(this_check);
    evidence.note_if_unreadable(path, result);
    log
}

/// Takes something from a runtime's log that is no part of a leak check.
pub fn add_other_item(evidence: &mut Evidence, pid: u32, item: Item) {
    match item {
        Item::Block(mut block) => {
            block.pid = Some(pid);
            evidence.sightings.add(*block);
        }
        Item::RaceRuleTable(rows) => evidence.race_rule_rows.extend(rows),
        Item::Diagnostic(diagnostic) => add_diagnostic(evidence, Some(pid), diagnostic),
        Item::Scanning | Item::LeakRuleTable(_) | Item::Case(_) => {}
    }
}

/// Reports land in the output from processes that lost our options, and from GPU drivers.
fn read_output(path: &Path, evidence: &mut Evidence) {
    let mut printed = PrintedReports::default();
    let result = parse_file(path, Source::Output, |item| match item {
        Item::Block(block) if is_more_than_prose(&block) && !evidence.sightings.has(&block) => {
            printed.add(*block)
        }
        Item::Diagnostic(diagnostic) => add_diagnostic(evidence, None, diagnostic),
        Item::Case(mark) => evidence.cases.add(mark),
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
