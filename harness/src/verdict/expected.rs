//! Whether a test with `expect_finding` showed its planted bug, and what that bug's end explains.
//!
//! Such a finding is evidence about the machine, and no bug of the code under test. It is taken out
//! of the test's findings here, so that no baseline, rule or viewer ever meets it.

use indexmap::IndexSet;
use nix::libc::SIGABRT;

use super::findings::{self, Tally};
use super::{Case, ExpectedCause, Proof, Review, Standing, conduct};
use crate::evidence::Image;
use crate::finding::{Finding, GROWTH, HANDLE_LEAK, Reporter, Sighting};
use crate::sanitizer::SANITIZER_EXIT_CODE;
use crate::suite::ExpectedKind;
use crate::sys::Exit;
use crate::text;

/// A test lists no more of its expected findings than this.
const MAX_LISTED: usize = 20;
/// A shell exits with this after its last command has aborted.
const SHELL_STATUS_OF_ABORT: i32 = 128 + SIGABRT;

/// Moves the expected findings out of the tally and into the review, or says why there are none.
pub fn review(case: &Case<'_>, tally: &mut Tally, review: &mut Review) {
    let kinds = &case.test.expect_finding;
    if kinds.is_empty() {
        return;
    }
    let mut found = tally
        .findings
        .take_if(|finding| !finding.is_suppressed() && is_expected(case, &finding.kind));
    for fingerprints in tally.rule_findings.values_mut() {
        for finding in &found {
            fingerprints.remove(&finding.fingerprint);
        }
    }

    let mut causes = Vec::new();
    for kind in kinds {
        let matching = found.iter().filter(|one| kind.accepts(&one.kind));
        match matching.count() {
            0 => causes.push(why_absent(case, kind, tally).into()),
            1 => {}
            count => review.notices.push(format!(
                "`expect_finding: {kind}` accepted {}: see that all were planted",
                text::count(count, "finding")
            )),
        }
    }
    if causes.is_empty() {
        review.proofs.set(&Proof::ExpectedFinding, Standing::Shown);
    } else if !case.evidence.was_cut_short() && conduct::reason_to_skip(case).is_none() {
        // A test that was cut short, or that skipped itself, has its cause already.
        review.causes.extend(causes);
    }

    if ended_a_process(case) {
        for proof in [Proof::ToolLoaded, Proof::Attached, Proof::GrowthMeasured] {
            if review.proofs.standing(&proof) == Some(Standing::Missing) {
                review.proofs.set(&proof, Standing::Waived);
            }
        }
    }
    found.truncate(MAX_LISTED);
    for finding in &mut found {
        finding.change_tests(|tests| *tests = vec![case.test.name.clone()]);
    }
    review.expected_findings = found;
}

fn is_expected(case: &Case<'_>, kind: &str) -> bool {
    let mut expected = case.test.expect_finding.iter();
    expected.any(|expected| expected.accepts(kind))
}

fn why_absent(case: &Case<'_>, expected: &ExpectedKind, tally: &Tally) -> ExpectedCause {
    let kind = expected.to_string();
    let sanitizers = case.sanitizers();
    let seen_by = expected.seen_by();
    let can_see = seen_by.is_empty() || seen_by.iter().any(|&one| sanitizers.contains(one));
    // Where a run names no sanitizer, LSan counts as linked only while the leak check is on.
    if !can_see && !sanitizers.is_empty() {
        return ExpectedCause::NeedsSanitizer { kind, seen_by };
    }
    if let Some(setting) = missing_setting(case, expected) {
        return ExpectedCause::NeedsSetting { kind, setting };
    }
    if let Some(rule) = hiding_rule(case, expected, tally) {
        return ExpectedCause::HiddenByRule { kind, rule };
    }
    let others = tally.findings.iter().filter(|one| !one.is_suppressed());
    let instead: IndexSet<String> = others.map(|finding| finding.kind.clone()).collect();
    let instead = instead.into_iter().collect();
    ExpectedCause::NotFound { kind, instead }
}

fn missing_setting(case: &Case<'_>, expected: &ExpectedKind) -> Option<&'static str> {
    if expected.needs_leak_check() && !case.owes_leak_check {
        Some("the leak check on")
    } else if expected.accepts(HANDLE_LEAK) && !case.test.track_handles {
        Some("`track_handles: true`")
    } else if expected.accepts(GROWTH) && case.test.max_growth.is_none() {
        Some("`max_growth`")
    } else {
        None
    }
}

/// The rules that excused findings of this kind. Any of those may be the planted one.
fn hiding_rule(case: &Case<'_>, expected: &ExpectedKind, tally: &Tally) -> Option<String> {
    let is_of_kind = |finding: &&Finding| expected.accepts(&finding.kind);
    let hidden: Vec<&Finding> = tally.findings.iter().filter(is_of_kind).collect();
    let mut rules = Vec::new();
    for (&id, excused) in &tally.rule_findings {
        if hidden.iter().any(|one| excused.contains(&one.fingerprint)) {
            rules.extend(case.rules.get(id).map(|rule| rule.cited()));
        }
    }
    if rules.is_empty() {
        return None;
    }
    Some(text::listing(rules, 3))
}

/// True if an expected finding ended this process.
pub fn ended(case: &Case<'_>, image: &Image) -> bool {
    if case.test.expect_finding.is_empty() {
        return false;
    }
    let is_planted = |sighting: &Sighting| {
        is_expected(case, &sighting.block.kind) && findings::excusing_rule(case, sighting).is_none()
    };
    if image.died {
        return case.evidence.last_error_of(image).is_some_and(is_planted);
    }
    // After a report from a GPU it is ROCm that aborts, and no sanitizer's runtime tells the probe.
    let is_from_its_gpu = |sighting: &Sighting| {
        let block = &sighting.block;
        let mut pids = sighting.shares.keys();
        (block.reporter == Reporter::Gpu || block.device.is_some())
            && pids.any(|pid| pid.is_none_or(|pid| pid == image.pid))
    };
    let mut sightings = case.evidence.sightings.iter();
    !image.ended
        && has_aborted(case)
        && sightings.any(|one| is_from_its_gpu(one) && is_planted(one))
}

fn has_aborted(case: &Case<'_>) -> bool {
    matches!(
        case.evidence.outcome.exit,
        Exit::Signal(SIGABRT) | Exit::Code(SHELL_STATUS_OF_ABORT)
    )
}

/// True if an expected finding ended some process, and no runtime ended one for anything else.
pub fn ended_a_process(case: &Case<'_>) -> bool {
    let images = &case.evidence.images;
    images.iter().any(|image| ended(case, image))
        && images.iter().all(|image| !image.died || ended(case, image))
}

/// True if the test's exit status is that of a process which an expected finding ended.
pub fn ended_the_test(case: &Case<'_>) -> bool {
    let mut images = case.evidence.images.iter();
    let is_passed_on =
        case.evidence.outcome.exit == Exit::Code(SANITIZER_EXIT_CODE) || has_aborted(case);
    ended_a_process(case)
        && (is_passed_on || images.any(|image| case.is_command(image) && ended(case, image)))
}
