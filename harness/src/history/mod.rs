//! Draws conclusions from the reports of many runs together.
//!
//! `runs` orders the stored runs, and a [`Chronicle`] takes one report at a time. `night` groups
//! them, while `findings`, `test_trends` and `rules` each keep the little that they need. `table`
//! and `page` show the resulting [`History`]. `audit` needs no order, and stands apart.

pub mod audit;
mod findings;
mod night;
pub mod page;
mod rules;
mod runs;
pub mod table;
mod test_trends;
#[cfg(test)]
mod tests;
mod words;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use jiff::Timestamp;
use serde::Serialize;

use findings::{FindingHistory, Findings};
use night::{Moment, Night, Tonight};
use rules::{RuleHistory, Rules};
use runs::Listing;
use test_trends::{TestTrend, TestTrends};

use crate::error::Result;
use crate::finding::Finding;
use crate::report::fixed::Sight;
use crate::report::{Report, RunInfo, TestResult};

/// What many runs show together. `history --json` prints these fields.
#[derive(Debug, Serialize)]
pub struct History {
    findings: Vec<FindingHistory>,
    tests: Vec<TestTrend>,
    rules: Vec<RuleHistory>,
    nights: Vec<Night>,
    /// Why some of the given paths were left out.
    pub notices: Vec<String>,
}

impl History {
    /// Reads output folders or reports, which may be given in any order.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let listing = Listing::of(paths)?;
        let mut chronicle = Chronicle::default();
        for run in &listing.runs {
            chronicle.add(run.start, run.path.display().to_string(), run.load()?);
        }
        Ok(chronicle.finish(listing.notices))
    }
}

/// The tests of a run by the names in their ids.
type TestsByName<'a> = HashMap<&'a str, Vec<&'a TestResult>>;

/// A report, taken apart so that a part can be kept without the rest.
struct Run {
    moment: Rc<Moment>,
    info: RunInfo,
    sight: Rc<Sight>,
    tests: Vec<Rc<TestResult>>,
    findings: Vec<Rc<Finding>>,
}

impl Run {
    fn new(moment: Moment, mut report: Report) -> Self {
        for test in &mut report.tests {
            // A result may be kept for many nights, and this is the one part of it that is large.
            test.details.output = String::new();
        }
        Self {
            moment: Rc::new(moment),
            sight: Rc::new(Sight::of(&report)),
            info: report.run,
            tests: report.tests.into_iter().map(Rc::new).collect(),
            findings: report.findings.into_iter().map(Rc::new).collect(),
        }
    }

    fn tests_by_name(&self) -> TestsByName<'_> {
        let mut tests = TestsByName::new();
        for test in &self.tests {
            tests.entry(&test.id.name).or_default().push(test);
        }
        tests
    }
}

/// The history of the runs that have been added so far.
#[derive(Default)]
struct Chronicle {
    nights: Vec<Night>,
    tonight: Option<Tonight>,
    findings: Findings,
    tests: TestTrends,
    rules: Rules,
}

impl Chronicle {
    /// Runs must be added in the order of their starts.
    fn add(&mut self, started: Timestamp, path: String, report: Report) {
        if let Some(tonight) = &self.tonight
            && !tonight.takes(started, &report)
        {
            self.end_night();
        }
        let moment = Moment {
            night: self.nights.len(),
            started,
            run: path,
            commit: report.run.commit.clone(),
        };
        let tonight = self.tonight.get_or_insert_with(|| Tonight::new(started));
        tonight.add(&moment, &report);
        self.rules.add(moment.night, &report.rules);
        let run = Run::new(moment, report);
        self.findings.add(&run);
        self.tests.add(&run);
    }

    fn end_night(&mut self) {
        if let Some(tonight) = self.tonight.take() {
            let index = self.nights.len();
            let reported = self.findings.end_night(index, &tonight);
            self.tests.end_night(index, &tonight);
            self.nights.push(tonight.end(reported));
        }
    }

    fn finish(mut self, notices: Vec<String>) -> History {
        self.end_night();
        night::make_names_distinct(&mut self.nights);
        History {
            findings: self.findings.into_histories(),
            tests: self.tests.into_trends(),
            rules: self.rules.into_histories(self.nights.len()),
            nights: self.nights,
            notices,
        }
    }
}
