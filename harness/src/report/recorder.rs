//! Takes the records of a run as they arrive, into its journal and into its report.

use std::time::{Duration, Instant};

use super::fold::Fold;
use super::{Baseline, Report, TestResult};
use crate::error::{FileContext, Result};
use crate::record::{Journal, OsText, OutDir, RunEnd, RunStart, TestRecord};
use crate::sys::Interrupt;
use crate::text;

pub struct Recorder<'a> {
    journal: Journal,
    fold: Fold,
    baseline: Option<&'a Baseline>,
    started: Instant,
    /// How long the run had taken before it was resumed.
    earlier_seconds: f64,
}

impl<'a> Recorder<'a> {
    /// `started` is when the run began its work.
    pub fn begin(
        out: &OutDir,
        mut start: RunStart,
        baseline: Option<&'a Baseline>,
        started: Instant,
    ) -> Result<Self> {
        if let Some(baseline) = baseline {
            start.run.baseline = Some(baseline.path.clone());
            // This run's report takes the baseline's place, and knows all of this run's findings.
            // To be judged as they were here, its tests must be repeated against a copy.
            if let Some(json) = baseline.replaced_text() {
                let copy = out
                    .keep_input("baseline.json", json)
                    .cannot("keep the baseline in", out.path())?;
                start.request.baseline = Some(OsText::new(start.request.out.as_path().join(copy)));
            }
        }
        Ok(Self {
            journal: Journal::begin(out, &start)?,
            fold: Fold::new(start),
            baseline,
            started,
            earlier_seconds: 0.0,
        })
    }

    /// Goes on with a stopped run, of which the `kept` records stand.
    pub fn resume(
        out: &OutDir,
        start: RunStart,
        mut kept: Vec<TestRecord>,
        earlier_seconds: f64,
        baseline: Option<&'a Baseline>,
        started: Instant,
    ) -> Result<Self> {
        let mut journal = Journal::begin_again(out, &start, &mut kept)?;
        let mut fold = Fold::new(start);
        for record in kept {
            if let Some(result) = fold.add(record) {
                journal.add_result(result)?;
            }
        }
        Ok(Self {
            journal,
            fold,
            baseline,
            started,
            earlier_seconds,
        })
    }

    /// Stores a record, and returns the test's result so far.
    pub fn add(&mut self, mut record: TestRecord) -> Result<Option<&TestResult>> {
        if let Some(baseline) = self.baseline {
            for finding in &mut record.judgement.findings {
                baseline.mark(finding, finding.occurrences);
            }
        }
        if Interrupt::get().signal().is_some() {
            self.journal.add_signal()?;
        }
        self.journal.add(&mut record)?;
        let result = self.fold.add(record);
        if let Some(result) = result {
            self.journal.add_result(result)?;
        }
        Ok(result)
    }

    pub fn finish(self) -> Result<Report> {
        let earlier = Duration::try_from_secs_f64(self.earlier_seconds).unwrap_or_default();
        let end = RunEnd {
            seconds: text::seconds(self.started.elapsed().saturating_add(earlier)),
            interrupted_by: Interrupt::get().signal(),
        };
        self.journal.end(end)?;
        Ok(self.fold.finish(Some(end), self.baseline))
    }
}
