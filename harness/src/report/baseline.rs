//! Tells known findings from new ones, and lists those that are gone.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::{Report, load};
use crate::error::Result;
use crate::finding::{Disposition, Finding, Fingerprint, Reporter};
use crate::sanitizer::Sanitizer;
use crate::text;

pub struct Baseline {
    pub path: String,
    findings: HashMap<Fingerprint, Finding>,
}

impl Baseline {
    /// What a rule excused then is not known: it is new once the rule is gone.
    pub fn load(path: &Path) -> Result<Self> {
        let findings = load(path)?
            .findings
            .into_iter()
            .filter(|finding| finding.disposition != Disposition::Suppressed);
        Ok(Self {
            path: path.to_string_lossy().into_owned(),
            findings: findings
                .map(|finding| (finding.fingerprint.clone(), finding))
                .collect(),
        })
    }

    /// Lines shift and folders move, so places are only counted.
    pub fn knows(&self, finding: &Finding) -> bool {
        let places = |finding: &Finding| {
            finding
                .locations
                .iter()
                .map(|place| text::base_name(place))
                .collect::<BTreeSet<_>>()
                .len()
                .max(1)
        };
        let paths = |finding: &Finding| finding.call_paths.len().max(1);
        self.findings
            .get(&finding.fingerprint)
            .is_some_and(|old| places(finding) <= places(old) && paths(finding) <= paths(old))
    }

    pub fn mark(&self, finding: &mut Finding) {
        if finding.disposition == Disposition::Suppressed {
            return;
        }
        finding.disposition = if self.knows(finding) {
            Disposition::Known
        } else {
            Disposition::Unsuppressed
        };
        let note = "it is in the baseline, but has gained source locations".to_owned();
        if finding.disposition == Disposition::Unsuppressed
            && self.findings.contains_key(&finding.fingerprint)
            && !finding.details.contains(&note)
        {
            finding.details.insert(0, note);
        }
    }

    /// Silence means "fixed" only from a run that could have met the finding.
    pub fn fixed(&self, report: &Report) -> Vec<Finding> {
        let (run, present) = (&report.run, report.findings_by_fingerprint());
        let checked: HashMap<&str, bool> = report
            .tests
            .iter()
            .map(|test| (test.name.as_str(), test.checked))
            .collect();
        let could_see = |reporter| match reporter {
            _ if run.sanitizers.is_empty() => true,
            Reporter::Lsan => run.sanitizers.checks_leaks() && !run.no_leak_check,
            Reporter::Asan => run.sanitizers.contains(Sanitizer::Asan),
            Reporter::Ubsan => run.sanitizers.contains(Sanitizer::Ubsan),
            Reporter::Tsan => run.sanitizers.contains(Sanitizer::Tsan),
            Reporter::Gpu | Reporter::Other => true,
        };
        let was_checked = |test: &String| {
            checked
                .get(test.as_str())
                .copied()
                .unwrap_or(!run.is_partial && report.summary.checked > 0)
        };
        let is_fixed = |old: &&Finding| {
            !present.contains_key(&old.fingerprint)
                && could_see(old.sanitizer)
                && (run.from_saved_logs || old.tests.iter().all(was_checked))
        };
        let mut fixed: Vec<Finding> = self.findings.values().filter(is_fixed).cloned().collect();
        fixed.sort_by(|a, b| a.fingerprint.cmp(&b.fingerprint));
        fixed
    }
}
