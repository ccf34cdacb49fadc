//! Whether the sanitizers that were asked for looked, and could have seen.

use super::{
    BlindCause, Case, Cause, Proof, Review, SanitizerCause, Standing, builds, conduct, device,
    diagnostic, expected, findings, leak_check,
};
use crate::evidence::Image;
use crate::parse::DiagnosticKind;
use crate::sanitizer::Sanitizer;
use crate::suppressions::hides_every_race;
use crate::text::base_name;

/// What the evidence says about one sanitizer.
pub enum Look {
    /// It looked, or the test declared that it would not.
    Settled(Standing),
    /// It was in no process, which is in order for a helper.
    Absent(Cause),
    /// It was there, and something kept it from seeing.
    Hindered(Vec<Cause>),
}

pub fn review(case: &Case<'_>, review: &mut Review) {
    review.notices.extend(notices(case));
    if case.evidence.was_cut_short() {
        return;
    }
    let mut hindrances = hindrances_to_all(case);
    let are_processes_sound = hindrances.is_empty();
    let is_helper = case.is_helper();
    let mut absences = Vec::new();
    for proof in case.owed_by_sanitizers() {
        match look_for(case, &proof) {
            Look::Settled(standing) if are_processes_sound => review.proofs.set(&proof, standing),
            Look::Settled(_) => {}
            Look::Absent(_) if is_helper => review.proofs.set(&proof, Standing::Waived),
            // The leak check comes last, and a missing sanitizer already explains its absence.
            Look::Absent(_) if proof == Proof::LeakCheck && !absences.is_empty() => {}
            Look::Absent(cause) => {
                absences.push(builds::explain_absence(case, &proof).unwrap_or(cause))
            }
            Look::Hindered(causes) => hindrances.extend(causes),
        }
    }

    // A particular cause says more than that nothing was checked.
    if !hindrances.is_empty() {
        review.causes.extend(
            hindrances
                .into_iter()
                .map(|cause| builds::name_other_runtime(case, cause)),
        );
    } else if conduct::reason_to_skip(case).is_none() {
        review.causes.extend(absences);
        device::review(case, review);
    }
}

fn look_for(case: &Case<'_>, proof: &Proof) -> Look {
    match *proof {
        Proof::Instrumented(sanitizer) => look_for_checks(case, sanitizer),
        Proof::LeakCheck => leak_check::look_for(case),
        _ => Look::Absent(SanitizerCause::NoSanitizer.into()),
    }
}

/// What went wrong in the test's processes, whichever sanitizer was asked for.
fn hindrances_to_all(case: &Case<'_>) -> Vec<Cause> {
    let evidence = case.evidence;
    let main_sanitizer = case.sanitizers().main();
    let diagnostics = evidence.diagnostics.iter();
    let mut causes: Vec<Cause> = diagnostics
        .filter_map(|seen| diagnostic::cause_of(&seen.diagnostic))
        .collect();
    causes.extend(
        evidence
            .images
            .iter()
            .filter_map(|image| hindrance_in(case, image, main_sanitizer)),
    );
    for program in &evidence.unentered {
        if program.is_sanitized && !case.allows_unchecked(&program.path) {
            causes.push(
                SanitizerCause::ProbeNeverRan {
                    program: base_name(&program.path).into(),
                }
                .into(),
            );
        }
    }
    causes.extend(super::blindness::reports::hindrances(case));
    causes
}

fn hindrance_in(
    case: &Case<'_>,
    image: &Image,
    main_sanitizer: Option<Sanitizer>,
) -> Option<Cause> {
    let program = image.name().to_owned();
    if let Some(unserved) = image.libraries_without_runtime.first() {
        let library = unserved.path.file_name().unwrap_or_default();
        return Some(
            SanitizerCause::LibraryLacksRuntime {
                program,
                library: library.display().to_string(),
                needs: unserved.needs,
            }
            .into(),
        );
    }
    if image.has_mixed_runtimes {
        return Some(SanitizerCause::TwoRuntimes { program }.into());
    }
    if image.has_static_runtime
        && image.runtime.is_none()
        && main_sanitizer != Some(Sanitizer::Ubsan)
    {
        return Some(SanitizerCause::StaticRuntimeStripped { program }.into());
    }
    if expected::ended(case, image) {
        return None;
    }
    if let Some(cause) = death(case, image) {
        return Some(cause);
    }
    let never_began = image.runtime.is_some() && !image.reached_main && !image.ended;
    if never_began
        && !case.allows_unchecked(&image.executable)
        && !case.evidence.has_failed_runtime()
    {
        return Some(SanitizerCause::EndedBeforeMain { program }.into());
    }
    None
}

/// What ended a process, if its runtime did. Such a process did not run the rest of the test.
fn death(case: &Case<'_>, image: &Image) -> Option<Cause> {
    let is_marked = image.died || image.has_reported_races;
    if image.ended && !is_marked {
        return None;
    }
    let program = image.name().to_owned();
    let Some(last_error) = case.evidence.last_error_of(image) else {
        let is_unexplained = is_marked && !case.evidence.has_failed_runtime();
        return is_unexplained.then_some(SanitizerCause::DiedWithoutReport { program }.into());
    };
    if image.has_reported_races {
        return None;
    }
    let kind = last_error.block.kind.clone();
    match findings::excusing_rule(case, last_error) {
        // A runtime prints a report that one of its own rules covers only when it is about to die.
        Some((_, rule)) if image.died || !case.rules.holds_back(rule) => Some(
            SanitizerCause::DiedOfExcusedFinding {
                program,
                kind,
                rule: rule.cited(),
            }
            .into(),
        ),
        _ if image.died => Some(SanitizerCause::DiedOfFinding { program, kind }.into()),
        _ => None,
    }
}

/// Looks for a process that had `sanitizer`'s checks. A runtime alone sees no access.
fn look_for_checks(case: &Case<'_>, sanitizer: Sanitizer) -> Look {
    if sanitizer == Sanitizer::Tsan {
        let causes = rules_that_hide_every_race(case);
        if !causes.is_empty() {
            return Look::Hindered(causes);
        }
    }
    let running: Vec<&Image> = case
        .evidence
        .images
        .iter()
        .filter(|image| image.reached_main)
        .collect();
    if running
        .iter()
        .any(|image| has_working_checks(image, sanitizer))
    {
        // These sanitizers report at once, so a process owes them no orderly end. One that was
        // killed may not have come as far as it did in another run, though.
        let mut checked = case
            .evidence
            .started_images()
            .filter(|image| image.is_instrumented_for(sanitizer));
        let have_all_ended = checked.all(|image| image.ended);
        return Look::Settled(if have_all_ended {
            Standing::Shown
        } else {
            Standing::ShownInPart
        });
    }
    if running.iter().any(|image| image.has_runtime(sanitizer)) {
        Look::Absent(SanitizerCause::NotInstrumented { sanitizer }.into())
    } else {
        Look::Absent(
            SanitizerCause::NotBuiltWith {
                sanitizer,
                built_with: case.linked_sanitizers(),
            }
            .into(),
        )
    }
}

fn has_working_checks(image: &Image, sanitizer: Sanitizer) -> bool {
    // UBSan's checks work under any runtime.
    let is_served = sanitizer == Sanitizer::Ubsan
        || (image.has_runtime(sanitizer) && !image.checks.not_intercepted);
    is_served && image.is_instrumented_for(sanitizer)
}

fn rules_that_hide_every_race(case: &Case<'_>) -> Vec<Cause> {
    let mut causes = Vec::new();
    for (_, rule) in case.rules.iter() {
        let mut images = case.evidence.images.iter();
        if images.any(|image| {
            image.has_runtime(Sanitizer::Tsan) && hides_every_race(rule, &image.executable)
        }) {
            causes.push(BlindCause::RuleHidesEveryRace { rule: rule.cited() }.into());
        }
    }
    causes
}

fn notices(case: &Case<'_>) -> Vec<String> {
    let evidence = case.evidence;
    let mut notices = Vec::new();
    for variable in evidence
        .images
        .iter()
        .flat_map(|image| &image.changed_options)
    {
        notices.push(format!(
            "a wrapper changed {variable}: harness's options and rules were put back after its own"
        ));
    }

    let was_thread_held = evidence.diagnostics.iter().any(|seen| {
        seen.diagnostic.kind == DiagnosticKind::ThreadNotSuspended
            && evidence
                .started_images()
                .any(|image| Some(image.pid) == seen.pid)
    });
    if was_thread_held {
        notices.push(
            "a tracer held a thread during the leak check: a block that only that thread uses \
             shows as a leak"
                .into(),
        );
    }
    notices
}
