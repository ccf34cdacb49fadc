//! Saved logs as evidence. Each is one test, judged without the proof that a live run has.

mod decoding;
mod input;
mod json_lines;
#[cfg(test)]
mod properties;
mod reading;
mod xml;

use std::io;
use std::time::Instant;

use input::Log;

use crate::coverage::Samples;
use crate::error::Result;
use crate::id::TestId;
use crate::leaks::Installations;
use crate::record::{
    OutDir, PlannedTest, RunInfo, RunRequest, RunStart, Source, TestDetails, TestRecord,
};
use crate::report::{self, Baseline, Recorder, Report, terminal};
use crate::suppressions::{Catalog, RuleSet};
use crate::sys::Interrupted;
use crate::sys::console::Console;
use crate::text;
use crate::toolchain::rocm;
use crate::verdict::{Cause, ConductCause, Judgement, LogCause, SavedLog};

const NO_PROOF: &str = "a saved log carries no proof that a check ran: here a pass means only \
                        that no report in it is unexcused";

/// A request for `triage` with its files read, and its logs found.
pub struct Prepared {
    request: RunRequest,
    logs: Vec<Log>,
    catalog: Catalog,
    rules: RuleSet,
    baseline: Option<Baseline>,
    samples: Option<Samples>,
}

impl Prepared {
    pub fn new(mut request: RunRequest) -> Result<Self> {
        let mut catalog = Catalog::for_rocm(request.rocm_version.clone());
        let rules = catalog.load(&request.rule_paths())?;
        let baseline = Baseline::of_request(&request)?;
        let samples = request
            .samples
            .as_ref()
            .map(|path| Samples::load(path.as_path()))
            .transpose()?;
        let mut logs = Vec::new();
        if let Source::Logs(arguments) = &mut request.source {
            logs = input::find_logs(arguments, request.out.as_path())?;
            // The stored request names each test's own log, and not a folder of them.
            *arguments = logs.iter().map(Log::argument).collect();
        }
        Ok(Self {
            request,
            logs,
            catalog,
            rules,
            baseline,
            samples,
        })
    }
}

/// Judges the prepared logs, and returns their report.
pub fn triage(prepared: Prepared, out: &OutDir, console: &Console) -> Result<Report> {
    let started = Instant::now();
    let sanitizers = prepared.request.sanitizers.clone().unwrap_or_default();
    let mut info = RunInfo::starting_now("triage", &sanitizers, &prepared.catalog);
    info.from_saved_logs = true;
    info.notices.insert(0, NO_PROOF.into());
    let mut tests = Vec::new();
    for log in &prepared.logs {
        let id = TestId {
            name: log.name(),
            variant: sanitizers.to_string(),
            arguments: Vec::new(),
        };
        tests.push(PlannedTest {
            id,
            labels: Vec::new(),
        });
    }

    let installations = Installations {
        rocm_roots: rocm::root().into_iter().collect(),
    };
    let mut start = RunStart::new(prepared.request, info, tests, &prepared.catalog);
    // These rules are counted in every log, so a log's record needs to name only those it used.
    for (id, rule) in prepared.rules.iter() {
        if rule.is_matched_by_harness() {
            start.rules[id.0].hits = Some(0);
            start.rules[id.0].bytes = Some(0);
        }
    }
    let mut recorder = Recorder::begin(out, start, prepared.baseline.as_ref(), started)?;
    for (position, log) in prepared.logs.iter().enumerate() {
        if Interrupted::check().is_err() {
            break;
        }
        let log_started = Instant::now();
        let judgement = judge(log, &prepared.rules, &installations);
        let details = TestDetails {
            seconds: text::seconds(log_started.elapsed()),
            ..TestDetails::default()
        };
        if let Some(result) = recorder.add(TestRecord {
            position,
            details,
            judgement,
        })? {
            console.print(&terminal::test_line(result));
        }
    }
    let mut report = recorder.finish()?;
    if let Some(samples) = &prepared.samples {
        report::order_by_heat(&mut report, samples);
    }
    Ok(report)
}

/// A log that cannot be read to its end is judged by what was read, and never passes.
fn judge(log: &Log, rules: &RuleSet, installations: &Installations) -> Judgement {
    log::info!("reading {}", log.name());
    let mut saved = SavedLog::new(rules, installations);
    if let Err(error) = log.open().and_then(|raw| reading::read(raw, &mut saved)) {
        saved.add_cause(cause_of(&error));
    }
    saved.conclude()
}

fn cause_of(error: &io::Error) -> Cause {
    if Interrupted::caused(error) {
        ConductCause::Interrupted.into()
    } else if error.kind() == io::ErrorKind::FileTooLarge {
        LogCause::SavedLogTooLarge(error.to_string()).into()
    } else {
        LogCause::SavedLogUnreadable(error.to_string()).into()
    }
}
