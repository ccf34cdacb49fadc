//! Folds a run's records into its report, in whatever order they arrive.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::settle::{explain, settle};
use super::{Baseline, FindingShare, Report, RuleHit, TestResult, describe};
use crate::finding::{Disposition, Finding, Findings, Fingerprint, MAX_PER_RUN};
use crate::record::{RunEnd, RunStart, StoredRun, TestDetails, TestRecord};
use crate::text;
use crate::verdict::{Cause, LogCause, StartCause};

const MAX_GAPS_OF_TESTS: usize = 10;

/// The part of a report that the records so far make.
pub struct Fold {
    start: RunStart,
    /// The result of each planned test that has a record.
    results: Vec<Option<TestResult>>,
    findings: Findings,
}

/// What one test adds to the findings of the run.
#[derive(Default)]
struct Contribution {
    fingerprints: Vec<Fingerprint>,
    unsuppressed: Vec<FindingShare>,
    /// The headlines of those that fail the test.
    new: Vec<String>,
    has_dropped_unsuppressed: bool,
    has_dropped_suppressed: bool,
}

impl Fold {
    pub fn new(start: RunStart) -> Self {
        Self {
            results: vec![None; start.tests.len()],
            start,
            findings: Findings::default(),
        }
    }

    /// The report of a run that wrote none itself. Its records say which findings were known.
    pub fn of_journal(run: StoredRun) -> Report {
        let mut fold = Self::new(run.start);
        for record in run.records {
            fold.add(record);
        }
        fold.finish(run.end, None)
    }

    /// Returns the test's result so far. Only the whole run shows whether a known finding has
    /// spread. A record for no planned test, or a second one, is ignored.
    pub fn add(&mut self, record: TestRecord) -> Option<&TestResult> {
        let TestRecord {
            position,
            mut details,
            judgement,
        } = record;
        if self.results.get(position)?.is_some() {
            return None;
        }
        let id = self.start.tests[position].id.clone();
        let contribution = self.add_findings(&id.name, judgement.findings);
        let mut verdict = judgement.verdict;
        if contribution.has_dropped_unsuppressed {
            verdict.add_cause(&LogCause::TooManyFindingsInRun.into());
        }
        if contribution.has_dropped_suppressed {
            details.notices.push(format!(
                "only the run's first {MAX_PER_RUN} suppressed findings are listed"
            ));
        }
        details.notices.extend(judgement.notices);
        self.complete_details(position, &mut details);

        let mut rule_hits = Vec::new();
        for (rule, used) in judgement.rule_uses {
            if let Some(total) = self.start.rules.get_mut(rule.0) {
                total.add_use(used);
            }
            if used.hits > 0 {
                rule_hits.push(RuleHit {
                    rule,
                    hits: used.hits,
                    bytes: used.bytes,
                });
            }
        }

        // A finding that the run's limit dropped is nothing that a rule could lead to.
        let listed: HashSet<&Fingerprint> = contribution.fingerprints.iter().collect();
        for (rule, mut fingerprints) in judgement.rule_findings {
            if let Some(total) = self.start.rules.get_mut(rule.0) {
                fingerprints.retain(|fingerprint| listed.contains(fingerprint));
                total.findings.extend(fingerprints);
            }
        }

        let mut result = TestResult {
            name: id.name.clone(),
            status: verdict.status(!contribution.new.is_empty()),
            checked: verdict.is_checked(),
            reason: String::new(),
            findings: contribution.fingerprints,
            id,
            unsuppressed: contribution.unsuppressed,
            expected_findings: judgement.expected_findings,
            verdict,
            rule_hits,
            built_in_rule_hits: judgement.built_in_rule_hits,
            window: judgement.window,
            details,
        };
        result.reason = explain(&result, &contribution.new);
        Some(self.results[position].insert(result))
    }

    fn add_findings(&mut self, test: &str, findings: Vec<Finding>) -> Contribution {
        let mut contribution = Contribution::default();
        for mut finding in findings {
            finding.change_tests(|tests| *tests = vec![test.to_owned()]);
            let is_suppressed = finding.is_suppressed();
            let is_new = finding.disposition == Disposition::Unsuppressed;
            let headline = if is_new {
                Some(describe::with_cases(&finding.headline(), &finding.cases))
            } else {
                None
            };
            let share = FindingShare {
                fingerprint: finding.fingerprint.clone(),
                occurrences: finding.occurrences,
                bytes: finding.bytes,
                objects: finding.objects,
                cases: finding.cases.clone(),
            };
            // Past the limit too, a test keeps one finding to fail by.
            let limit = if is_new && contribution.new.is_empty() {
                usize::MAX
            } else {
                MAX_PER_RUN
            };
            if !self.findings.add_within(finding, limit) {
                contribution.has_dropped_suppressed |= is_suppressed;
                contribution.has_dropped_unsuppressed |= !is_suppressed;
                continue;
            }
            contribution.fingerprints.push(share.fingerprint.clone());
            if !is_suppressed {
                contribution.unsuppressed.push(share);
            }
            if let Some(headline) = headline {
                contribution.new.push(headline);
            }
        }
        contribution
    }

    /// Adds what follows from the run's start, and takes out what that says for all tests.
    fn complete_details(&self, position: usize, details: &mut TestDetails) {
        let planned = &self.start.tests[position];
        details.labels.clone_from(&planned.labels);
        details.reproduce = self
            .start
            .request
            .for_one_test(position, &planned.id)
            .shell_line();
        let distinct: IndexSet<String> = details.notices.drain(..).collect();
        details.notices = distinct
            .into_iter()
            .filter(|notice| !self.start.run.notices.contains(notice))
            .collect();
        if details.options == self.start.run.options {
            details.options.clear();
        }
    }

    /// Without an `end`, the run was killed, and its report says that it is incomplete.
    pub fn finish(mut self, end: Option<RunEnd>, baseline: Option<&Baseline>) -> Report {
        let interrupted_by = end.and_then(|end| end.interrupted_by);
        let cause: Cause = if interrupted_by.is_some() {
            StartCause::InterruptedBefore.into()
        } else {
            StartCause::NotInJournal.into()
        };
        let unrecorded = self
            .results
            .iter()
            .filter(|result| result.is_none())
            .count();
        for position in 0..self.results.len() {
            if self.results[position].is_none() {
                self.add(TestRecord::not_run(position, cause.clone()));
            }
        }

        let mut report = Report::new(self.start.run, self.start.rules, self.start.rule_files);
        report.tests = self.results.into_iter().flatten().collect();
        report.findings = self.findings.into_vec();
        report.run.seconds = end.map_or(0.0, |end| end.seconds);
        report.run.interrupted_by = interrupted_by;
        if interrupted_by.is_none() && (end.is_none() || unrecorded > 0) {
            report.run.gaps.push(format!(
                "it was killed, or is still running: its journal has {} of {}",
                report.tests.len() - unrecorded,
                text::count(report.tests.len(), "test")
            ));
        }
        report.run.gaps.extend(gaps_of(&report.tests));
        settle(&mut report, baseline);
        report
    }
}

/// "`a`, `b`: CAUSE", for the first few causes that are gaps.
fn gaps_of(tests: &[TestResult]) -> Vec<String> {
    let mut tests_by_cause: IndexMap<&str, Vec<String>> = IndexMap::new();
    for test in tests {
        for problem in test
            .verdict
            .problems()
            .iter()
            .filter(|problem| problem.is_gap())
        {
            let name = format!("`{}`", text::one_line(&test.name, 80));
            tests_by_cause.entry(&problem.cause).or_default().push(name);
        }
    }
    let first_few = tests_by_cause.into_iter().take(MAX_GAPS_OF_TESTS);
    first_few
        .map(|(cause, names)| format!("{}: {cause}", text::listing(names, 3)))
        .collect()
}

#[cfg(test)]
pub(super) mod tests {
    use std::ops::Range;

    use super::*;
    use crate::finding::{Block, Reporter};
    use crate::id::TestId;
    use crate::record::{LiveOptions, OsText, PlannedTest, RunInfo, RunRequest, Source};
    use crate::suppressions::{Catalog, Circumstances, RuleSet};
    use crate::verdict::{SavedLog, Status};

    pub const END: RunEnd = RunEnd {
        seconds: 1.0,
        interrupted_by: None,
    };

    fn fold_of(names: &[&str]) -> Fold {
        fold_with_rules(names, &Catalog::new(Circumstances::now(None)))
    }

    pub fn fold_with_rules(names: &[&str], catalog: &Catalog) -> Fold {
        let request = RunRequest {
            program: OsText::new("harness"),
            folder: OsText::new("/"),
            source: Source::Logs(names.iter().map(OsText::new).collect()),
            sanitizers: None,
            rules: Vec::new(),
            rocm_version: None,
            baseline: None,
            samples: None,
            findings_only: false,
            out: OsText::new("out"),
            live: LiveOptions::default(),
        };
        let mut tests = Vec::new();
        for &name in names {
            tests.push(PlannedTest {
                id: TestId {
                    name: name.into(),
                    ..TestId::default()
                },
                labels: Vec::new(),
            });
        }
        Fold::new(RunStart::new(request, RunInfo::default(), tests, catalog))
    }

    /// The record of a whole log with one distinct finding for each of the `numbers`.
    fn record(position: usize, numbers: Range<usize>) -> TestRecord {
        let mut judgement = SavedLog::new(&RuleSet::default(), &Default::default()).conclude();
        let finding = Finding::new(Block::new(Reporter::Asan, "SEGV", ""), None);
        for number in numbers {
            let fingerprint = Fingerprint::of_text("", &number.to_string());
            judgement.findings.push(Finding {
                fingerprint,
                ..finding.clone()
            });
        }
        TestRecord {
            position,
            details: TestDetails::default(),
            judgement,
        }
    }

    #[test]
    fn past_the_limit_of_a_run_a_test_still_fails() {
        let mut fold = fold_of(&["fills", "late"]);
        fold.add(record(0, 0..MAX_PER_RUN));
        fold.add(record(1, MAX_PER_RUN..MAX_PER_RUN + 5));
        let report = fold.finish(Some(END), None);

        assert_eq!(
            (report.summary.failed, report.findings.len()),
            (2, MAX_PER_RUN + 1)
        );
        let gaps = report.run.gaps;
        assert!(
            gaps[0].starts_with("`late`: the run has more than the limit"),
            "{gaps:?}"
        );
    }

    #[test]
    fn the_order_of_the_records_does_not_matter() {
        let report_of = |order: [usize; 3]| {
            let mut fold = fold_of(&["a", "b", "c"]);
            for position in order {
                fold.add(record(position, position..position + 2));
            }
            serde_json::to_string(&fold.finish(Some(END), None)).unwrap()
        };
        assert_eq!(report_of([0, 1, 2]), report_of([2, 0, 1]));
    }

    #[test]
    fn a_run_that_lacks_a_record_or_its_end_is_incomplete() {
        for (records, end) in [(1, Some(END)), (1, None), (2, None)] {
            let mut fold = fold_of(&["a", "b"]);
            for position in 0..records {
                fold.add(record(position, 0..0));
            }
            assert!(
                fold.add(record(7, 0..1)).is_none(),
                "no such test was planned"
            );
            let report = fold.finish(end, None);
            assert_eq!(report.tests[0].status, Status::Passed);
            assert!(report.run.gaps[0].ends_with(&format!("has {records} of 2 tests")));
        }
    }
}
