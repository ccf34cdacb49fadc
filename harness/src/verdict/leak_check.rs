//! Whether every process that could leak was checked, by a check that could have seen a leak.

use super::sanitizer_proof::Look;
use super::{BlindCause, Case, Cause, LeakCheckCause, Standing, blindness, expected};
use crate::evidence::{Image, Lineage};
use crate::sanitizer::Sanitizer;
use crate::suite::{ExpectedExit, PreloadRuntime};
use crate::sys::Exit;
use crate::text::base_name;
use crate::toolchain::programs;

pub fn look_for(case: &Case<'_>) -> Look {
    let mut causes = Vec::new();
    let mut is_any_checked = false;
    let mut is_any_declared = false;
    let mut blind_wrapper = None;
    for image in images_that_owe_a_check(case) {
        let has_finished = image.ended && image.checks.returned && image.checks.scanned;
        if !has_finished {
            if is_declared(case, image) {
                is_any_declared = true;
            } else if image.reached_main || image.ended {
                causes.extend(why_unfinished(case, image));
            }
            continue;
        }
        match blindness::of(case, image) {
            None => is_any_checked = true,
            // `leak:bash` may blind a wrapper, as long as something else was checked.
            Some(cause) if image.is_utility && image.instrumented.is_empty() => {
                blind_wrapper.get_or_insert(cause);
            }
            Some(cause) => causes.push(cause),
        }
    }
    let has_fibers = |image: &&Image| image.checks.scanned && image.has_fibers();
    if !case.evidence.sees_into_fibers
        && let Some(image) = case.evidence.images.iter().find(has_fibers)
    {
        causes.push(
            BlindCause::FibersUnseen {
                program: image.name().into(),
            }
            .into(),
        );
    }
    let mut is_any_left_out = is_any_declared;
    for (path, cause) in workloads_without_runtime(case) {
        if case.allows_unchecked(path) {
            is_any_left_out = true;
        } else {
            causes.push(cause);
        }
    }

    if !causes.is_empty() {
        Look::Hindered(causes)
    } else if is_any_checked {
        Look::Settled(if is_any_left_out {
            Standing::ShownInPart
        } else {
            Standing::Shown
        })
    } else if let Some(cause) = blind_wrapper {
        Look::Absent(cause)
    } else if is_any_declared {
        Look::Settled(Standing::Waived)
    } else {
        Look::Absent(LeakCheckCause::NoLeakRuntime.into())
    }
}

/// A child that only forked owes none, unless it is the target of an attach.
fn images_that_owe_a_check<'a>(case: &Case<'a>) -> Vec<&'a Image> {
    let images = &case.evidence.images;
    let target = images
        .iter()
        .rposition(|image| Some(image.pid) == case.evidence.outcome.target);
    let mut owing = Vec::new();
    for (index, image) in images.iter().enumerate() {
        if is_bystander(image) {
            continue;
        }
        if image.checks_leaks() && (image.lineage == Lineage::Started || Some(index) == target) {
            owing.push(image);
        }
    }
    owing
}

/// True for a utility that got a runtime from its wrapper's `LD_PRELOAD`, and ran only the system's
/// code. The probe does not check those.
fn is_bystander(image: &Image) -> bool {
    let Some(runtime) = &image.runtime else {
        return false;
    };
    let is_no_code_of_the_test =
        |path: &String| *path == runtime.path || programs::is_in_system_folder(path);
    image.is_utility
        && !programs::is_interpreter(&image.executable)
        && !image.has_static_runtime
        && image.instrumented.is_empty()
        && image.checks.logs.is_empty()
        && image.modules.iter().all(is_no_code_of_the_test)
}

/// True if `allow_unchecked` names it, or if it died as `expect_finding` or `expect_exit` says.
pub(super) fn is_declared(case: &Case<'_>, image: &Image) -> bool {
    if case.allows_unchecked(&image.executable) || expected::ended(case, image) {
        return true;
    }
    let Exit::Signal(signal) = case.evidence.outcome.exit else {
        return false;
    };
    let is_expected = |expected: &ExpectedExit| matches!(expected, ExpectedExit::Signal(wanted) if *wanted as i32 == signal);
    case.is_command(image) && case.test.expect_exit.iter().any(is_expected)
}

/// `None` if its runtime ended the process, which the review of all sanitizers has named.
fn why_unfinished(case: &Case<'_>, image: &Image) -> Option<Cause> {
    if image.died {
        return None;
    }
    let outcome = &case.evidence.outcome;
    let program = image.name().to_owned();
    Some(if image.checks.stuck {
        LeakCheckCause::EndedInsideMalloc { program }.into()
    } else if image.ended && image.checks.returned {
        LeakCheckCause::LeakCheckSwitchedOff { program }.into()
    } else if image.ended {
        LeakCheckCause::LeakLogNotOpened { program }.into()
    } else if outcome
        .stragglers
        .iter()
        .any(|process| process.pid == image.pid)
    {
        let hang = case.evidence.diagnosis();
        LeakCheckCause::OutlivedGrace { program, hang }.into()
    } else if case.is_command(image) && matches!(outcome.exit, Exit::Signal(_)) {
        LeakCheckCause::KilledBeforeLeakCheck {
            program,
            exit: outcome.exit.clone(),
        }
        .into()
    } else {
        LeakCheckCause::EndedWithoutLeakCheck { program }.into()
    })
}

/// The path of each workload that should have been given a runtime, with why it has none.
fn workloads_without_runtime<'a>(case: &Case<'a>) -> Vec<(&'a str, Cause)> {
    // Under asan, a plain program beside an instrumented one is simply not the test's subject.
    let gives_all_a_runtime = case.asked.contains(Sanitizer::Lsan)
        && !case.test.helper
        && case.test.preload_runtime != PreloadRuntime::Never;
    if !gives_all_a_runtime {
        return Vec::new();
    }
    let mut workloads = Vec::new();
    for image in case.evidence.started_images() {
        if image.is_utility || image.checks_leaks() {
            continue;
        }
        let program = image.name().to_owned();
        let cause = match &image.runtime {
            Some(runtime) => LeakCheckCause::OtherRuntime {
                program,
                runtime: runtime.kind,
            }
            .into(),
            None => LeakCheckCause::RuntimeNotPreloaded { program }.into(),
        };
        workloads.push((image.executable.as_str(), cause));
    }
    for unentered in &case.evidence.unentered {
        if unentered.is_workload && !unentered.is_sanitized {
            let program = base_name(&unentered.path).to_owned();
            workloads.push((
                unentered.path.as_str(),
                LeakCheckCause::CannotPreload { program }.into(),
            ));
        }
    }
    workloads
}
