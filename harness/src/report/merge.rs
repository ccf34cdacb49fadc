//! Joins the reports of shards, or of whole runs, into one.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::rule_keys::{self, RuleKey};
use super::{Baseline, Report, RuleResult, RunInfo, SCHEMA_VERSION, Summary, TestResult, assemble};
use crate::finding::{FINGERPRINT_VERSION, Findings};
use crate::suppressions::RuleId;
use crate::text;

/// `gaps` are those that the caller knows of already, such as a folder without a report.
pub fn merge(parts: Vec<Report>, mut gaps: Vec<String>, baseline: Option<&Baseline>) -> Report {
    gaps.extend(find_gaps(&parts));
    let run = joint_run(&parts, gaps);
    let is_matrix = parts
        .iter()
        .any(|part| part.run.sanitizers != run.sanitizers);
    let (mut tests, mut names) = (Vec::new(), HashSet::new());
    let (mut findings, mut fixed) = (Findings::default(), IndexMap::new());
    let (mut rules, mut rule_files) = (IndexMap::new(), IndexMap::new());

    for part in parts {
        let ids = add_rules(&mut rules, part.rules);
        let mut renamed = HashMap::new();
        for (at, mut test) in part.tests.into_iter().enumerate() {
            let wanted = if is_matrix {
                format!("{} [{}]", test.name, part.run.sanitizers)
            } else {
                test.name.clone()
            };
            let name = std::iter::once(wanted.clone())
                .chain((2..).map(|number| format!("{wanted} ({number})")))
                .find(|name| names.insert(name.clone()));
            renamed.insert(
                std::mem::replace(&mut test.name, name.unwrap_or_default()),
                test.name.clone(),
            );
            test.details
                .rule_hits
                .retain_mut(|hit| ids.get(hit.rule.0).map(|&id| hit.rule = id).is_some());
            let position = part
                .run
                .shard
                .as_ref()
                .and_then(|shard| shard.positions.get(at).copied());
            tests.push(((part.run.sanitizers.to_string(), position), test));
        }
        for mut finding in part.findings {
            finding.tests = finding
                .tests
                .iter()
                .filter_map(|name| renamed.get(name).cloned())
                .collect();
            findings.add(finding);
        }
        fixed.extend(
            part.fixed
                .into_iter()
                .map(|finding| (finding.fingerprint.clone(), finding)),
        );
        rule_files.extend(part.rule_files.into_iter().map(|file| {
            (
                (text::base_name(&file.path).to_owned(), file.sha256.clone()),
                file,
            )
        }));
    }
    tests.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut findings = findings.into_vec();
    for finding in &mut findings {
        // Shards may have been built in different folders.
        let mut places = HashSet::new();
        finding
            .locations
            .retain(|place| places.insert(text::base_name(place).to_owned()));
        fixed.shift_remove(&finding.fingerprint);
    }
    let mut report = Report {
        schema_version: SCHEMA_VERSION,
        fingerprint_version: FINGERPRINT_VERSION,
        run,
        summary: Summary::default(),
        tests: tests
            .into_iter()
            .map(|(_, test): (_, TestResult)| test)
            .collect(),
        findings,
        rules: rules.into_values().collect(),
        rule_files: rule_files.into_values().collect(),
        fixed: fixed.into_values().collect(),
        coverage: None,
    };
    assemble::settle(&mut report, baseline);
    report
}

/// Returns the joint id of each of `more`.
fn add_rules(rules: &mut IndexMap<RuleKey, RuleResult>, more: Vec<RuleResult>) -> Vec<RuleId> {
    let keys = rule_keys::rule_keys(&more);
    let add = |(key, rule): (_, RuleResult)| {
        let entry = rules.entry(key);
        let id = RuleId(entry.index());
        let add_to = |known: &mut RuleResult| {
            (known.hits, known.bytes) = (
                rule_keys::sum(known.hits, rule.hits),
                rule_keys::sum(known.bytes, rule.bytes),
            );
            known.inactive = known.inactive.and(rule.inactive);
        };
        entry.and_modify(add_to).or_insert(rule);
        id
    };
    keys.into_iter().zip(more).map(add).collect()
}

fn joint_run(parts: &[Report], gaps: Vec<String>) -> RunInfo {
    let runs = || parts.iter().map(|part| &part.run);
    let distinct = |field: fn(&RunInfo) -> &String| {
        text::listing(runs().map(field).collect::<IndexSet<_>>(), 8)
    };
    RunInfo {
        name: distinct(|run| &run.name),
        host: distinct(|run| &run.host),
        harness_version: env!("CARGO_PKG_VERSION").into(),
        started: runs()
            .map(|run| run.started.clone())
            .min()
            .unwrap_or_default(),
        seconds: runs().map(|run| run.seconds).fold(0.0, f64::max),
        sanitizers: runs().flat_map(|run| run.sanitizers.iter()).collect(),
        from_saved_logs: runs().all(|run| run.from_saved_logs),
        is_partial: !gaps.is_empty() || runs().any(|run| run.is_partial && run.shard.is_none()),
        no_leak_check: runs().any(|run| run.no_leak_check),
        baseline: runs().find_map(|run| run.baseline.clone()),
        notices: runs()
            .flat_map(|run| run.notices.clone())
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect(),
        options: runs()
            .next()
            .map(|run| run.options.clone())
            .unwrap_or_default(),
        gaps,
        ..RunInfo::default()
    }
}

/// Why these parts are not one whole run per sanitizer.
fn find_gaps(parts: &[Report]) -> Vec<String> {
    let mut gaps = Vec::new();
    let mut splits: IndexMap<_, Vec<usize>> = IndexMap::new();
    for run in parts.iter().map(|part| &part.run) {
        let name = run.shard.as_ref().map_or_else(
            || format!("the run on {}", run.host),
            |shard| format!("shard {}/{}", shard.index, shard.count),
        );
        gaps.extend(
            run.interrupted_by
                .map(|signal| format!("{name} was stopped by signal {signal}")),
        );
        gaps.extend(run.gaps.iter().map(|gap| format!("{name}: {gap}")));
        if let Some(shard) = &run.shard {
            splits
                .entry((run.sanitizers.to_string(), shard.count, &shard.split))
                .or_default()
                .push(shard.index);
        }
    }
    for ((sanitizers, count, _), given) in &splits {
        let under = if sanitizers.is_empty() {
            String::new()
        } else {
            format!(" under {sanitizers}")
        };
        let has_rival = splits
            .keys()
            .filter(|(other, ..)| other == sanitizers)
            .count()
            > 1;
        let why = if has_rival {
            " (others were split differently: give all shards the same suite, selection and --balance)"
        } else {
            ""
        };
        let shards = |indices: BTreeSet<usize>| {
            (!indices.is_empty())
                .then(|| text::listing(indices.iter().map(|index| format!("{index}/{count}")), 10))
        };
        let missing = shards(
            (1..=(*count).min(100_000))
                .filter(|index| !given.contains(index))
                .collect(),
        );
        gaps.extend(missing.map(|missing| format!("shard {missing}{under} is missing{why}")));
        let twice = shards(
            given
                .iter()
                .copied()
                .filter(|index| given.iter().filter(|other| *other == index).count() > 1)
                .collect(),
        );
        gaps.extend(twice.map(|twice| format!("shard {twice}{under} was given twice")));
    }
    gaps
}
