//! A test, what the run asked of it, and what it left behind.

use super::{Builds, Measured, Proof, RequiredLibrary, ctest};
use crate::evidence::{Evidence, Image};
use crate::output::{CaseCounts, OutputPattern};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suite::Test;
use crate::suppressions::RuleSet;
use crate::text::base_name;

/// All that a judgement goes by.
pub struct Case<'a> {
    pub test: &'a Test,
    /// The sanitizers that the run asked for. If it asked for none, those count that were linked.
    pub asked: &'a Sanitizers,
    pub owes_leak_check: bool,
    pub rules: &'a RuleSet,
    pub evidence: &'a Evidence,
    pub builds: &'a Builds,
    /// What the test's `instrumented` names.
    pub libraries: &'a [RequiredLibrary],
    /// What gtest or Catch2 said in the test's output.
    pub counts: CaseCounts,
    /// Whether each of the test's `output_patterns` occurred, if the output could be searched.
    pub output_matches: Option<&'a [bool]>,
    /// The test's coverage, if it was measured.
    pub coverage: Option<&'a Measured>,
}

impl Case<'_> {
    /// The proofs that the test must show in order to pass.
    pub(super) fn owed(&self) -> Vec<Proof> {
        let mut owed = vec![Proof::RanToEnd, Proof::LogReadWhole];
        owed.extend(self.owed_by_sanitizers());
        if self.test.host.is_some() || self.evidence.tools.is_expected {
            owed.push(Proof::ToolLoaded);
        }
        if self.test.track_handles {
            owed.push(Proof::Handles);
        }
        if self.test.attach.is_some() {
            owed.push(Proof::Attached);
        }
        if self.test.max_growth.is_some() {
            owed.push(Proof::GrowthMeasured);
        }
        if !self.test.expect_finding.is_empty() {
            owed.push(Proof::ExpectedFinding);
        }
        if self.test.gpus.device_asan && self.asked.contains(Sanitizer::Asan) {
            owed.push(Proof::DeviceCode);
        }
        owed.extend(self.libraries.iter().map(RequiredLibrary::proof));
        owed.extend(self.test.must_run.iter().cloned().map(Proof::Ran));
        owed
    }

    /// The proofs that the sanitizers looked. There is always at least one.
    pub(super) fn owed_by_sanitizers(&self) -> Vec<Proof> {
        let sanitizers = self.sanitizers();
        let instrumenting = sanitizers
            .iter()
            .filter(|&sanitizer| sanitizer != Sanitizer::Lsan);
        let mut owed: Vec<Proof> = instrumenting.map(Proof::Instrumented).collect();
        if self.owes_leak_check && sanitizers.checks_leaks() {
            owed.push(Proof::LeakCheck);
        }
        if owed.is_empty() {
            owed.push(Proof::AnySanitizer);
        }
        owed
    }

    /// The sanitizers that were to look.
    pub(super) fn sanitizers(&self) -> Sanitizers {
        if self.asked.is_empty() {
            self.linked_sanitizers()
        } else {
            self.asked.clone()
        }
    }

    /// The sanitizers that the test's programs and libraries were built with.
    pub(super) fn linked_sanitizers(&self) -> Sanitizers {
        let mut linked = Vec::new();
        for image in self.evidence.started_images() {
            for module in &image.instrumented {
                linked.extend(module.sanitizers.iter());
            }
            if self.owes_leak_check
                && image.checks_leaks()
                && !image.is_instrumented_for(Sanitizer::Asan)
            {
                linked.push(Sanitizer::Lsan);
            }
        }
        linked.into_iter().collect()
    }

    /// True if `pattern`, which is one of the test's own, occurred in its output.
    pub(super) fn has_output(&self, pattern: &OutputPattern) -> bool {
        let mut searched = self
            .test
            .output_patterns()
            .zip(self.output_matches.unwrap_or_default());
        searched.any(|(own, has_occurred)| *has_occurred && std::ptr::eq(own, pattern))
    }

    /// True if the test's `allow_unchecked` names the program at `path`.
    pub(super) fn allows_unchecked(&self, path: &str) -> bool {
        let mut names = self.test.allow_unchecked.iter();
        names.any(|name| name == "*" || base_name(name) == base_name(path))
    }

    /// True if the test need not run anything sanitized.
    pub(super) fn is_helper(&self) -> bool {
        self.test.helper || ctest::is_helper(self)
    }

    /// True if `image` is that of the test's own command.
    pub(super) fn is_command(&self, image: &Image) -> bool {
        image.pid == self.evidence.outcome.pid
    }
}
