//! Joins the reports of shards, or of whole runs, into one.

use std::collections::{HashMap, HashSet};

use indexmap::map::Entry;
use indexmap::{IndexMap, IndexSet};

use super::excused::notices_of_overreach;
use super::rule_keys::{RuleKey, rule_keys};
use super::settle::settle;
use super::{Baseline, Report, RuleResult, RunInfo, TestResult, Unconfirmed};
use crate::finding::{Finding, Findings, Fingerprint};
use crate::record::Commit;
use crate::suppressions::{RuleFile, RuleId};
use crate::text;

/// No run has more shards than this, so a damaged report cannot make the list of gaps endless.
const MAX_SHARDS: usize = 100_000;

/// `gaps` are those that the caller knows of already, such as a folder without a report.
pub fn merge(mut parts: Vec<Report>, mut gaps: Vec<String>, baseline: Option<&Baseline>) -> Report {
    for part in &mut parts {
        // The joint report gives these anew, with the bytes of all its parts.
        let partial = notices_of_overreach(&part.rules);
        part.run.notices.retain(|notice| !partial.contains(notice));
    }
    let runs: Vec<&RunInfo> = parts.iter().map(|part| &part.run).collect();
    gaps.extend(gaps_within(&runs));
    gaps.extend(gaps_between(&runs));
    let run = joint_run(&runs, gaps);
    let mut joint = Joint {
        is_matrix: runs.iter().any(|part| part.sanitizers != run.sanitizers),
        ..Joint::default()
    };
    for part in parts {
        joint.add(part);
    }
    let mut report = joint.into_report(run);
    settle(&mut report, baseline);
    report
}

/// The parts that have been joined so far.
#[derive(Default)]
struct Joint {
    /// True if the parts ran under different sanitizers, which the tests' names must then say.
    is_matrix: bool,
    tests: Vec<(Place, TestResult)>,
    names: HashSet<String>,
    findings: Findings,
    fixed: IndexMap<Fingerprint, Finding>,
    unconfirmed: IndexMap<Fingerprint, Unconfirmed>,
    rules: IndexMap<RuleKey, RuleResult>,
    /// By their name and hash, since their folders differ between machines.
    rule_files: IndexMap<(String, String), RuleFile>,
}

/// Where a test goes in the joint report.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    sanitizers: String,
    /// Its position among the tests of all shards.
    position: Option<usize>,
}

impl Joint {
    fn add(&mut self, part: Report) {
        let rule_ids = self.add_rules(part.rules);
        let mut new_names = HashMap::new();
        for (index, mut test) in part.tests.into_iter().enumerate() {
            let name = self.claim_name(&test.name, &part.run);
            new_names.insert(std::mem::replace(&mut test.name, name.clone()), name);
            test.rule_hits.retain(|hit| hit.rule.0 < rule_ids.len());
            for hit in &mut test.rule_hits {
                hit.rule = rule_ids[hit.rule.0];
            }
            let place = Place {
                sanitizers: part.run.sanitizers.to_string(),
                position: part
                    .run
                    .shard
                    .as_ref()
                    .and_then(|shard| shard.positions.get(index).copied()),
            };
            self.tests.push((place, test));
        }
        for mut finding in part.findings {
            finding.change_tests(|names| {
                *names = names
                    .iter()
                    .filter_map(|name| new_names.get(name).cloned())
                    .collect();
            });
            self.findings.add(finding);
        }
        for finding in part.fixed {
            self.fixed.insert(finding.fingerprint.clone(), finding);
        }
        for finding in part.unconfirmed {
            self.unconfirmed
                .entry(finding.fingerprint.clone())
                .or_insert(finding);
        }
        for file in part.rule_files {
            let key = (text::base_name(&file.path).to_owned(), file.sha256.clone());
            self.rule_files.insert(key, file);
        }
    }

    /// Returns the joint id of each of the `rules`.
    fn add_rules(&mut self, rules: Vec<RuleResult>) -> Vec<RuleId> {
        let mut ids = Vec::new();
        for (key, rule) in rule_keys(&rules).into_iter().zip(rules) {
            let entry = self.rules.entry(key);
            ids.push(RuleId(entry.index()));
            match entry {
                Entry::Vacant(vacant) => {
                    vacant.insert(rule);
                }
                Entry::Occupied(occupied) => occupied.into_mut().absorb(rule),
            }
        }
        ids
    }

    /// A name for a test of `run` that no other test in the joint report has.
    fn claim_name(&mut self, name: &str, run: &RunInfo) -> String {
        let wanted = if self.is_matrix {
            format!("{name} [{}]", run.sanitizers)
        } else {
            name.to_owned()
        };
        let mut candidate = wanted.clone();
        let mut number = 1;
        while !self.names.insert(candidate.clone()) {
            number += 1;
            candidate = format!("{wanted} ({number})");
        }
        candidate
    }

    fn into_report(mut self, run: RunInfo) -> Report {
        let rules = self.rules.into_values().collect();
        let mut report = Report::new(run, rules, self.rule_files.into_values().collect());
        self.tests
            .sort_by(|(ours, _), (theirs, _)| ours.cmp(theirs));
        report.tests = self.tests.into_iter().map(|(_, test)| test).collect();
        report.findings = self.findings.into_vec();

        let mut met = HashSet::new();
        let mut reported = HashSet::new();
        for finding in &mut report.findings {
            // Shards may have been built in different folders.
            let mut lines = HashSet::new();
            finding
                .locations
                .retain(|location| lines.insert(text::base_name(location).to_owned()));
            met.insert(finding.fingerprint.clone());
            if !finding.is_suppressed() {
                reported.insert(finding.fingerprint.clone());
            }
        }
        self.fixed
            .retain(|fingerprint, _| !met.contains(fingerprint));
        self.unconfirmed.retain(|fingerprint, _| {
            !reported.contains(fingerprint) && !self.fixed.contains_key(fingerprint)
        });
        report.fixed = self.fixed.into_values().collect();
        report.unconfirmed = self.unconfirmed.into_values().collect();
        report
    }
}

fn joint_run(runs: &[&RunInfo], gaps: Vec<String>) -> RunInfo {
    let names: IndexSet<&String> = runs.iter().map(|run| &run.name).collect();
    let hosts: IndexSet<&String> = runs.iter().map(|run| &run.host).collect();
    let notices: IndexSet<&String> = runs.iter().flat_map(|run| &run.notices).collect();
    // Every shard is partial, and all of them together need not be.
    let is_filtered = runs.iter().any(|run| run.is_filtered);
    let has_partial_run = runs.iter().any(|run| run.is_partial && run.shard.is_none());
    let earliest = runs
        .iter()
        .min_by_key(|run| (&run.started, run.started_nanos));
    RunInfo {
        name: text::listing(names, 8),
        host: text::listing(hosts, 8),
        harness_version: env!("CARGO_PKG_VERSION").into(),
        started: earliest.map(|run| run.started.clone()).unwrap_or_default(),
        started_nanos: earliest.and_then(|run| run.started_nanos),
        commit: joint_commit(runs),
        merged_from: runs.iter().flat_map(|run| run.parts()).collect(),
        seconds: runs.iter().map(|run| run.seconds).fold(0.0, f64::max),
        sanitizers: runs.iter().flat_map(|run| run.sanitizers.iter()).collect(),
        from_saved_logs: runs.iter().all(|run| run.from_saved_logs),
        is_partial: is_filtered || has_partial_run || !gaps.is_empty(),
        is_filtered,
        no_leak_check: runs.iter().any(|run| run.no_leak_check),
        baseline: runs.iter().find_map(|run| run.baseline.clone()),
        notices: notices.into_iter().cloned().collect(),
        options: runs
            .first()
            .map(|run| run.options.clone())
            .unwrap_or_default(),
        gaps,
        ..RunInfo::default()
    }
}

/// The commit of the runs that know theirs, unless those disagree.
fn joint_commit(runs: &[&RunInfo]) -> Option<Commit> {
    let mut commits = runs.iter().filter_map(|run| run.commit.as_ref());
    let mut joint = commits.next()?.clone();
    for commit in commits {
        if commit.id != joint.id {
            return None;
        }
        joint.is_dirty = joint.is_dirty.max(commit.is_dirty);
    }
    Some(joint)
}

/// Why some of the runs are incomplete in themselves.
fn gaps_within(runs: &[&RunInfo]) -> Vec<String> {
    let mut gaps = Vec::new();
    for run in runs {
        let name = match &run.shard {
            Some(shard) => format!("shard {}/{}", shard.index, shard.count),
            None => format!("the run on {}", run.host),
        };
        if let Some(signal) = run.interrupted_by {
            gaps.push(format!("{name} was stopped by signal {signal}"));
        }
        gaps.extend(run.gaps.iter().map(|gap| format!("{name}: {gap}")));
    }
    gaps
}

/// One way of dividing the tests among shards, under one list of sanitizers.
#[derive(PartialEq, Eq, Hash)]
struct Split<'a> {
    sanitizers: String,
    count: usize,
    hash: &'a str,
}

/// Why the shards among the runs do not add up to one whole run per sanitizer.
fn gaps_between(runs: &[&RunInfo]) -> Vec<String> {
    let mut splits: IndexMap<Split<'_>, HashMap<usize, usize>> = IndexMap::new();
    for run in runs {
        if let Some(shard) = &run.shard {
            let split = Split {
                sanitizers: run.sanitizers.to_string(),
                count: shard.count,
                hash: &shard.split,
            };
            *splits
                .entry(split)
                .or_default()
                .entry(shard.index)
                .or_default() += 1;
        }
    }

    let mut gaps = Vec::new();
    for (split, times_given) in &splits {
        let mut missing = Vec::new();
        let mut doubled = Vec::new();
        for index in 1..=split.count.min(MAX_SHARDS) {
            match times_given.get(&index) {
                None => missing.push(format!("{index}/{}", split.count)),
                Some(1) => {}
                Some(_) => doubled.push(format!("{index}/{}", split.count)),
            }
        }
        let under = if split.sanitizers.is_empty() {
            String::new()
        } else {
            format!(" under {}", split.sanitizers)
        };
        if !missing.is_empty() {
            let mut gap = format!("shard {}{under} is missing", text::listing(missing, 10));
            if splits
                .keys()
                .any(|other| other != split && other.sanitizers == split.sanitizers)
            {
                gap += " (others were split differently: give all shards the same suite, \
                        selection and --balance)";
            }
            gaps.push(gap);
        }
        if !doubled.is_empty() {
            gaps.push(format!(
                "shard {}{under} was given twice",
                text::listing(doubled, 10)
            ));
        }
    }
    gaps
}
