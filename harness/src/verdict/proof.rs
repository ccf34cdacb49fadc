//! Whether the sanitizers that were asked for looked, and could have seen.

use super::{Case, Problem, Verdict, ctest, diagnostic, findings, leak_proof};
use crate::evidence::{Image, Lineage, Sighting};
use crate::parse::DiagnosticKind;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suppressions::hides_every_race;
use crate::text;

pub fn review(case: &Case<'_>, verdict: &mut Verdict) {
    let evidence = case.evidence;
    verdict.sanitizers = if case.asked.is_empty() {
        linked_sanitizers(case)
    } else {
        case.asked.clone()
    };
    verdict.notices.extend(notices(case));
    let outcome = &evidence.outcome;
    if outcome.failure.is_some() || outcome.timed_out.is_some() || outcome.interrupted {
        return;
    }

    let unreadable = |log| {
        Problem::unchecked(
            format!("a log could not be read: {log}"),
            "keep the test from removing the output folder",
        )
    };
    let mut problems: Vec<Problem> = evidence.unreadable.iter().map(unreadable).collect();
    problems.extend(
        evidence
            .diagnostics
            .iter()
            .filter_map(|(_, diagnostic)| diagnostic::problem(diagnostic)),
    );
    problems.extend(
        evidence
            .images
            .iter()
            .filter_map(|image| image_problem(case, image, &verdict.sanitizers)),
    );
    problems.extend(
        evidence
            .unentered
            .iter()
            .filter(|program| program.is_sanitized && !allows_unchecked(case, &program.path))
            .map(|program| {
                let cause = format!(
                    "`{}` was started, but the probe never ran in it",
                    text::base_name(&program.path)
                );
                Problem::unchecked(
                    cause,
                    "see that it starts at all, is linked dynamically and is not set-uid",
                )
            }),
    );

    let mut absent: Vec<Problem> = verdict
        .sanitizers
        .iter()
        .filter_map(|sanitizer| absence(case, sanitizer))
        .collect();
    if verdict.sanitizers.is_empty() {
        absent.push(Problem::unchecked(
            "no process of the test had a sanitizer",
            "build it with -fsanitize=…, or pass --sanitizer lsan, which needs no rebuild",
        ));
    }
    let mut was_waived = false;
    if case.leak_check && verdict.sanitizers.checks_leaks() {
        let proof = leak_proof::review(case, &verdict.sanitizers);
        problems.extend(proof.problems);
        was_waived = proof.was_waived;
        absent.extend(proof.absence.filter(|_| absent.is_empty()));
    }
    if verdict.sanitizers.contains(Sanitizer::Tsan) {
        let programs: Vec<_> = evidence
            .images
            .iter()
            .filter(|image| image.has_runtime(|kind| kind == Sanitizer::Tsan))
            .map(|image| &*image.executable)
            .collect();
        let blinding = case.rules.iter().filter(|(_, rule)| {
            programs
                .iter()
                .any(|program| hides_every_race(rule, program))
        });
        problems.extend(blinding.map(|(_, rule)| {
            Problem::unchecked(
                format!("{} hides every race", rule.cited()),
                "remove it, or make it narrower",
            )
        }));
    }

    verdict.checked = problems.is_empty() && absent.is_empty() && !was_waived;
    // A particular problem says more than that nothing was checked.
    let owes_check =
        !case.test.helper && !ctest::is_helper(case) && ctest::reason_to_skip(case).is_none();
    if problems.is_empty() && owes_check {
        problems = absent;
    }
    verdict.problems.extend(problems);
}

/// What stands in for `--sanitizer`.
fn linked_sanitizers(case: &Case<'_>) -> Sanitizers {
    let of_image = |image: &Image| {
        let instrumented: Vec<Sanitizer> = image
            .instrumented
            .iter()
            .flat_map(|(_, sanitizers)| sanitizers.iter())
            .collect();
        let is_leak_only = image.has_runtime(Sanitizer::checks_leaks)
            && !instrumented.contains(&Sanitizer::Asan)
            && case.leak_check;
        instrumented
            .into_iter()
            .chain(is_leak_only.then_some(Sanitizer::Lsan))
    };
    case.evidence
        .images
        .iter()
        .filter(|image| image.lineage == Lineage::Started)
        .flat_map(of_image)
        .collect()
}

pub fn allows_unchecked(case: &Case<'_>, path: &str) -> bool {
    case.test
        .allow_unchecked
        .iter()
        .any(|name| name == "*" || text::base_name(name) == text::base_name(path))
}

/// What went wrong in one process, whichever sanitizer was asked for.
fn image_problem(case: &Case<'_>, image: &Image, sanitizers: &Sanitizers) -> Option<Problem> {
    let name = image.name();
    if let Some(stranded) = image.stranded.first() {
        let library = stranded.library.file_name().unwrap_or_default().display();
        let cause = format!(
            "`{name}` loads {library}, which needs the {} runtime from the process's start",
            stranded.needs
        );
        return Some(Problem::unchecked(
            cause,
            "set `preload_runtime: true` (exec: --preload-runtime), or link the program with the same sanitizer",
        ));
    }
    if image.has_mixed_runtimes {
        return Some(Problem::unchecked(
            format!("`{name}` had two sanitizer runtimes"),
            diagnostic::ONE_RUNTIME,
        ));
    }
    if image.has_static_runtime
        && image.runtime.is_none()
        && sanitizers.main() != Some(Sanitizer::Ubsan)
    {
        return Some(Problem::unchecked(
            format!("`{name}` has a static runtime whose symbols were stripped"),
            "do not strip it, or link it with -rdynamic",
        ));
    }
    if let Some(problem) = death(case, image) {
        return Some(problem);
    }
    let never_began = image.runtime.is_some()
        && !image.reached_main
        && !image.ended
        && !allows_unchecked(case, &image.executable);
    (never_began && !case.evidence.has_failed_runtime()).then(|| {
        Problem::unchecked(
            format!("`{name}` ended before it reached main"),
            "read the test's output",
        )
    })
}

/// A process that its runtime ended did not run the rest of the test.
fn death(case: &Case<'_>, image: &Image) -> Option<Problem> {
    if image.ended && !image.died && !image.has_reported_races {
        return None;
    }
    let is_its_own = |sighting: &&Sighting| {
        !sighting.block.is_leak() && sighting.shares.contains_key(&Some(image.pid))
    };
    let last = case.evidence.sightings.iter().rfind(is_its_own);
    let name = image.name();
    match last.map(|sighting| {
        (
            &sighting.block.kind,
            findings::excusing_rule(case, sighting),
        )
    }) {
        Some(_) if image.has_reported_races => None,
        Some((kind, Some((_, rule)))) if image.died || !case.rules.holds_back(rule) => {
            Some(Problem::unchecked(
                format!(
                    "`{name}` died of a {kind} that {} covers, so the rest of the test never ran",
                    rule.cited()
                ),
                "build it recoverable: drop -fno-sanitize-recover, under which the runtime ignores rules",
            ))
        }
        _ if !image.died && !image.has_reported_races => None,
        Some((kind, _)) => Some(Problem::unchecked(
            format!("`{name}` died of a {kind}, so the rest of the test never ran"),
            "fix that finding",
        )),
        None if !case.evidence.has_failed_runtime() => Some(Problem::unchecked(
            format!("the sanitizer ended `{name}` without a report"),
            "read the test's logs, and see that the disk is not full",
        )),
        None => None,
    }
}

/// Why no process had `sanitizer`'s checks. A runtime alone sees no access.
fn absence(case: &Case<'_>, sanitizer: Sanitizer) -> Option<Problem> {
    let images = || {
        case.evidence
            .images
            .iter()
            .filter(|image| image.reached_main)
    };
    let has_runtime = |image: &Image| image.has_runtime(|kind| kind == sanitizer);
    let is_served = |image: &Image| {
        sanitizer == Sanitizer::Ubsan || (has_runtime(image) && !image.checks.not_intercepted)
    };
    if sanitizer == Sanitizer::Lsan
        || images().any(|image| image.is_instrumented_for(sanitizer) && is_served(image))
    {
        return None;
    }
    let built_with = linked_sanitizers(case);
    let cause = if images().any(has_runtime) {
        format!("the {sanitizer} runtime was there, but no loaded module is instrumented for it")
    } else if built_with.is_empty() {
        format!("no process of the test was built with {sanitizer}")
    } else {
        format!("no process of the test was built with {sanitizer}, only with {built_with}")
    };
    let cure = format!(
        "compile and link with -fsanitize={}, or mark a test that only checks files `helper: true`",
        sanitizer.compiler_word()
    );
    Some(Problem::unchecked(cause, cure))
}

fn notices(case: &Case<'_>) -> Vec<String> {
    let images = &case.evidence.images;
    let changed = images.iter().flat_map(|image| &image.changed_options);
    let mut notices: Vec<_> = changed
        .map(|name| {
            format!(
                "a wrapper changed {name}: harness's options and rules were put back after its own"
            )
        })
        .collect();
    let has_nameless_frame = case
        .evidence
        .sightings
        .iter()
        .flat_map(|sighting| sighting.block.frames())
        .any(|frame| frame.function.is_empty() && frame.module.contains('"'));
    if has_nameless_frame {
        notices.push("without the symbolizer cache, clang's runtimes cannot name the functions of a program whose path holds a `\"`, so rules that name them miss".into());
    }
    let is_started = |pid: &Option<u32>| {
        images
            .iter()
            .any(|image| Some(image.pid) == *pid && image.lineage == Lineage::Started)
    };
    if case.evidence.diagnostics.iter().any(|(pid, diagnostic)| {
        diagnostic.kind == DiagnosticKind::ThreadNotSuspended && is_started(pid)
    }) {
        notices.push(
            "a tracer held a thread during the leak check: a block that only that thread uses shows as a leak".into(),
        );
    }
    notices
}
