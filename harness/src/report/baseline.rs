//! An earlier report, against which a run's findings are known, new or fixed.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::known::KnownFinding;
use super::settle::largest_shares;
use super::{Report, TestResult, stored};
use crate::error::Result;
use crate::finding::{Disposition, Finding, Fingerprint, Frame, Owner, qualified_name};
use crate::record::{OsText, OutDir, RunRequest};
use crate::text;

/// What a baseline says of a leak whose stack is cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutOffLeak {
    Known,
    /// Only the whole stack can tell.
    MayBeKnown,
    New,
}

pub struct Baseline {
    /// The path as the user gave it.
    pub path: String,
    /// The hash of the report, if this is the baseline of a run.
    pub sha256: Option<String>,
    /// What a rule excused then is left out, so that it is new once the rule is gone.
    findings: HashMap<Fingerprint, KnownFinding>,
    /// The tests that had one of those findings, by their names in the report.
    tests: HashMap<String, TestResult>,
    /// The report's text, if the run is about to replace the file.
    replaced_text: Option<String>,
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self::of(path, stored::load(path)?))
    }

    /// Call it before the output folder is cleared, since the baseline may lie there.
    pub fn of_request(request: &RunRequest) -> Result<Option<Self>> {
        let Some(path) = request.baseline.as_ref().map(OsText::as_path) else {
            return Ok(None);
        };
        let (report, json) = stored::load_with_text(path)?;
        let mut baseline = Self::of(path, report);
        baseline.sha256 = Some(text::sha256(json.as_bytes()));
        // A pipe cannot be read a second time either.
        let is_lasting = path.is_dir() || path.is_file();
        if !is_lasting || OutDir::would_replace_report(request.out.as_path(), path) {
            baseline.replaced_text = Some(json);
        }
        Ok(Some(baseline))
    }

    fn of(path: &Path, report: Report) -> Self {
        let largest_shares = largest_shares(&report.tests);
        let mut findings = HashMap::new();
        for finding in report
            .findings
            .into_iter()
            .filter(|finding| !finding.is_suppressed())
        {
            let largest_share = largest_shares
                .get(&finding.fingerprint)
                .copied()
                .unwrap_or(0);
            findings.insert(
                Fingerprint::of_stored(&finding),
                KnownFinding::new(finding, largest_share),
            );
        }
        let names: HashSet<&String> = findings
            .values()
            .flat_map(|known| &known.finding().tests)
            .collect();
        let with_findings = report
            .tests
            .into_iter()
            .filter(|test| names.contains(&test.name));
        let tests = with_findings
            .map(|test| (test.name.clone(), test))
            .collect();
        Self {
            path: path.to_string_lossy().into_owned(),
            sha256: None,
            findings,
            tests,
            replaced_text: None,
        }
    }

    pub(super) fn replaced_text(&self) -> Option<&str> {
        self.replaced_text.as_deref()
    }

    /// A stack that does not reach the code under test may stand for any number of bugs, so it is
    /// known as it stands only while it has not grown.
    pub fn of_cut_off_leak(&self, leak: &Finding, has_owner: bool) -> CutOffLeak {
        if let Some(known) = self.findings.get(&leak.fingerprint) {
            let mut marked = leak.clone();
            known.mark(&mut marked, leak.occurrences);
            let has_grown = leak.objects > known.finding().objects;
            if marked.disposition == Disposition::Known && (has_owner || !has_grown) {
                return CutOffLeak::Known;
            }
        }
        let caller = allocators_caller(leak.frames());
        for (_, known) in self.findings().filter(|(_, known)| known.is_leak()) {
            let mut stacks = known
                .variants
                .iter()
                .map(|variant| known.frames_of(variant));
            if stacks.any(|frames| allocators_caller(frames) == caller) {
                return CutOffLeak::MayBeKnown;
            }
        }
        CutOffLeak::New
    }

    /// Marks a finding and its variants as known or new. `largest_share` is the most occurrences
    /// that any one test had of it.
    pub(super) fn mark(&self, finding: &mut Finding, largest_share: u64) {
        if finding.is_suppressed() {
            return;
        }
        match self.findings.get(&finding.fingerprint) {
            Some(known) => known.mark(finding, largest_share),
            None => {
                finding.disposition = Disposition::Unsuppressed;
                for variant in &mut finding.variants {
                    variant.is_known = false;
                }
            }
        }
    }

    /// Its findings, each with the fingerprint by which a run of today would meet it.
    pub(super) fn findings(&self) -> impl Iterator<Item = (&Fingerprint, &Finding)> {
        self.findings
            .iter()
            .map(|(fingerprint, known)| (fingerprint, known.finding()))
    }

    pub(super) fn leaks_of(&self, test: &TestResult) -> impl Iterator<Item = &Finding> {
        let findings = self.findings.values().map(KnownFinding::finding);
        findings.filter(|finding| finding.is_leak() && finding.tests.contains(&test.name))
    }

    pub(super) fn test(&self, name: &str) -> Option<&TestResult> {
        self.tests.get(name)
    }
}

fn allocators_caller(frames: &[Frame]) -> Option<Cow<'_, str>> {
    let caller = frames
        .iter()
        .find(|frame| frame.owner() != Owner::Runtime)?;
    Some(qualified_name(&caller.function))
}
