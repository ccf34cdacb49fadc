//! Fills in what a report lacks if it was written before tests had ids and proofs, findings
//! variants, and rules findings. Only what the report's other fields show is restored.

use super::{Report, RunInfo, TestResult};
use crate::id::TestId;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::text::base_name;
use crate::verdict::{Proof, Proofs, Standing};

pub fn fill_in(report: &mut Report) {
    for test in &mut report.tests {
        if test.id.name.is_empty() {
            test.id = id_of(test, &report.run);
        }
        if test.verdict.proofs().is_empty() {
            test.verdict.restore_proofs(proofs_of(test, &report.run));
        }
    }
    for finding in report.findings.iter_mut().chain(&mut report.fixed) {
        finding.restore_first_variant();
    }
    if report.rules.iter().all(|rule| rule.findings.is_empty()) {
        restore_findings_of_rules(report);
    }
}

/// Before rules listed their findings, a suppressed finding already named its rule.
fn restore_findings_of_rules(report: &mut Report) {
    for finding in &report.findings {
        let Some(excuse) = &finding.suppressed_by else {
            continue;
        };
        // The folders may differ in a merged report.
        let rule = report.rules.iter_mut().find(|rule| {
            rule.line == excuse.line
                && rule.rule == excuse.rule
                && base_name(&rule.file) == base_name(&excuse.file)
        });
        if let Some(rule) = rule {
            rule.findings.insert(finding.fingerprint.clone());
        }
    }
}

fn id_of(test: &TestResult, run: &RunInfo) -> TestId {
    let mut id = TestId {
        name: test.name.clone(),
        variant: run.sanitizers.to_string(),
        arguments: Vec::new(),
    };
    // `merge` writes "NAME [SANITIZERS]" where it joins runs under different sanitizers.
    if let Some((name, variant)) = test
        .name
        .strip_suffix(']')
        .and_then(|rest| rest.rsplit_once(" ["))
        && let Ok(sanitizers) = variant.parse::<Sanitizers>()
        && sanitizers != run.sanitizers
    {
        id.name = name.into();
        id.variant = sanitizers.to_string();
    }
    if run.name == "exec" {
        let words = shlex::split(&test.details.command).unwrap_or_default();
        id.arguments = words.into_iter().skip(1).collect();
    }
    id
}

fn proofs_of(test: &TestResult, run: &RunInfo) -> Proofs {
    // A problem does not say which proof it stands against, so a test that has one shows none.
    let is_sound = test.verdict.problems().is_empty();
    if run.from_saved_logs {
        return proofs_with(&[Proof::LogReadWhole], is_sound);
    }
    let mut owed = vec![Proof::RanToEnd];
    if is_sound && test.checked {
        owed.extend(sanitizer_proofs(test, run));
    }
    proofs_with(&owed, is_sound)
}

/// The proofs that a checked test must have shown.
fn sanitizer_proofs(test: &TestResult, run: &RunInfo) -> Vec<Proof> {
    let mut proofs = Vec::new();
    let asked: Sanitizers = test.id.variant.parse().unwrap_or_default();
    for sanitizers in test.details.instrumented_modules.values() {
        let looked = sanitizers
            .iter()
            .filter(|&one| one != Sanitizer::Lsan && (asked.is_empty() || asked.contains(one)));
        proofs.extend(looked.map(Proof::Instrumented));
    }
    let options = if test.details.options.is_empty() {
        &run.options
    } else {
        &test.details.options
    };
    let is_leak_check_on = options.values().any(|list| list.contains("detect_leaks=1"));
    if asked.checks_leaks() && is_leak_check_on && !run.no_leak_check {
        proofs.push(Proof::LeakCheck);
    }
    proofs
}

fn proofs_with(owed: &[Proof], are_shown: bool) -> Proofs {
    let mut proofs = Proofs::owing(owed.iter().cloned());
    if are_shown {
        for proof in owed {
            proofs.set(proof, Standing::Shown);
        }
    }
    proofs
}
