//! Whether every process that could leak was checked, by a check that could have seen a leak.

use super::findings::{canary_row, is_canary, rows_without_canary};
use super::proof::allows_unchecked;
use super::{Case, Problem};
use crate::evidence::{Image, Lineage};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suite::{ExpectedExit, PreloadRuntime};
use crate::suppressions::{CANARY_PATTERN, Pattern, hides_operator_new, names_program_start};
use crate::sys::Exit;
use crate::text;

const NARROW_IT: &str = "remove the rule, or make it narrower";

#[derive(Default)]
pub struct LeakProof {
    pub problems: Vec<Problem>,
    /// Why no process at all was checked.
    pub absence: Option<Problem>,
    /// None was, and the test declared as much.
    pub was_waived: bool,
}

pub fn review(case: &Case<'_>, sanitizers: &Sanitizers) -> LeakProof {
    let mut proof = LeakProof::default();
    let (mut any_checked, mut any_declared) = (false, false);
    // The target of an attach owes a check even if it only forked.
    let last_of_target = case
        .evidence
        .images
        .iter()
        .rfind(|image| Some(image.pid) == case.evidence.outcome.target);
    let owes_proof = |image: &&Image| {
        image.lineage == Lineage::Started
            || last_of_target.is_some_and(|target| std::ptr::eq(target, *image))
    };
    for image in case.evidence.images.iter().filter(owes_proof) {
        if !image.has_runtime(Sanitizer::checks_leaks) {
            continue;
        }
        let was_checked = image.ended && image.checks.returned && image.checks.scanned;
        if !was_checked && is_declared(case, image) {
            any_declared = true;
        } else if !was_checked {
            proof.problems.extend(unfinished(case, image));
        } else if let Some(problem) = blindness(case, image) {
            // `leak:bash` may blind a wrapper, as long as something else was checked.
            if image.is_utility && image.instrumented.is_empty() {
                proof.absence.get_or_insert(problem);
            } else {
                proof.problems.push(problem);
            }
        } else {
            any_checked = true;
        }
    }
    // Under asan, a plain program beside an instrumented one is simply not the test's subject.
    if sanitizers.contains(Sanitizer::Lsan)
        && !case.asked.is_empty()
        && !case.test.helper
        && case.test.preload_runtime != PreloadRuntime::Never
    {
        proof.problems.extend(workloads_without_runtime(case));
    }
    proof.was_waived = !any_checked && any_declared && proof.absence.is_none();
    proof.absence = (!any_checked && !proof.was_waived).then(|| {
        let cure = "build it with -fsanitize=leak; for a script that loads the code under test, set `preload_runtime: true` (exec: --preload-runtime); mark a test that only checks files `helper: true`";
        proof.absence.take().unwrap_or_else(|| Problem::unchecked("no process of the test had a leak-checking runtime", cure))
    });
    proof
}

/// `allow_unchecked` names it, or it is the command and died of the signal that `expect_exit` names.
fn is_declared(case: &Case<'_>, image: &Image) -> bool {
    let outcome = &case.evidence.outcome;
    let expects = |signal: i32| {
        case.test.expect_exit.iter().any(
            |expected| matches!(expected, ExpectedExit::Signal(wanted) if *wanted as i32 == signal),
        )
    };
    allows_unchecked(case, &image.executable)
        || (image.pid == outcome.pid
            && matches!(outcome.exit, Exit::Signal(signal) if expects(signal)))
}

/// `None` where the general review has already named the cause.
fn unfinished(case: &Case<'_>, image: &Image) -> Option<Problem> {
    let (name, outcome) = (image.name(), &case.evidence.outcome);
    let declare =
        format!("if this is expected, say `allow_unchecked: [{name}]` (exec: --allow-unchecked)");
    let (cause, cure) = if image.died || (!image.reached_main && !image.ended) {
        return None;
    } else if image.checks.stuck {
        (
            format!(
                "`{name}` ended inside malloc, as from a signal handler, where no leak check can run"
            ),
            format!("let the handler set a flag, and leave from the main loop; {declare}"),
        )
    } else if image.ended && image.checks.returned {
        (
            format!("the leak check in `{name}` is switched off"),
            format!("remove its `__lsan_is_turned_off`; {declare}"),
        )
    } else if image.ended {
        (
            format!("the leak check in `{name}` could not open its log"),
            "keep a descriptor free and the output folder writable".into(),
        )
    } else if outcome.stragglers.iter().any(|(pid, _)| *pid == image.pid) {
        (
            format!("`{name}` outlived `shutdown_grace` and was stopped before its leak check"),
            format!("make it exit, or raise `shutdown_grace`; {declare}"),
        )
    } else if image.pid == outcome.pid && matches!(outcome.exit, Exit::Signal(_)) {
        (
            format!("`{name}` {} before its leak check", outcome.exit),
            format!("let it exit by itself; {declare}"),
        )
    } else {
        (
            format!(
                "`{name}` ended without a leak check: by a signal, by a raw exit system call, or unable to write its logs"
            ),
            format!("let it end through exit or _exit; {declare}"),
        )
    };
    Some(Problem::unchecked(cause, cure))
}

/// Why a finished check could not have seen a leak.
fn blindness(case: &Case<'_>, image: &Image) -> Option<Problem> {
    let (name, checks) = (image.name(), &image.checks);
    if checks.not_intercepted {
        return Some(Problem::unchecked(
            format!("the runtime does not see the allocations of `{name}`"),
            "build it without its own malloc",
        ));
    }
    if checks.untracked {
        return Some(Problem::unchecked(
            format!("`{name}` left __lsan_disable on"),
            "end it with __lsan_enable",
        ));
    }
    if checks.capped {
        let cause = format!(
            "`{name}` leaks from so many suppressed stacks that the runtime's cap of 5000 may hide others"
        );
        return Some(
            Problem::unchecked(
                cause,
                "fix some of the suppressed leaks, or shorten the test",
            )
            .into_gap(),
        );
    }
    if let Some((library, _)) = image.requested.iter().find(|(_, deepbind)| **deepbind) {
        let cause = format!(
            "`{name}` loads {} with RTLD_DEEPBIND, which takes its allocations past the runtime",
            text::base_name(library)
        );
        return Some(Problem::unchecked(
            cause,
            "load it without RTLD_DEEPBIND in sanitizer builds",
        ));
    }
    hidden_canary(case, image).or_else(|| blinding_rule(case, image))
}

fn cite(case: &Case<'_>, pattern: &str) -> String {
    let compiled_in =
        || format!("`leak:{pattern}` (compiled in through __lsan_default_suppressions)");
    case.rules
        .leak_rule(pattern)
        .map_or_else(compiled_in, |(_, rule)| rule.cited())
}

fn hidden_canary(case: &Case<'_>, image: &Image) -> Option<Problem> {
    let name = image.name();
    match canary_row(image) {
        _ if !image.checks.has_canary => None,
        Some(row) if row.pattern == CANARY_PATTERN => None,
        _ if case.evidence.sightings.iter().any(is_canary) => Some(Problem::unchecked(
            format!(
                "the runtime in `{name}` cannot name functions, so rules that name them do not work"
            ),
            "install llvm-symbolizer for this clang, or correct `external_symbolizer_path`",
        )),
        Some(row) => Some(Problem::unchecked(
            format!(
                "{} hides every leak: it matches the allocator's own frame",
                cite(case, &row.pattern)
            ),
            NARROW_IT,
        )),
        None => Some(Problem::unchecked(
            format!("a leak that was planted in `{name}` went unseen"),
            "see that the program does not leave __lsan_disable on, and has fewer than 5000 leaking stacks",
        )),
    }
}

/// A rule that matches a frame which lies below all the program's allocations, but not below the canary.
fn blinding_rule(case: &Case<'_>, image: &Image) -> Option<Problem> {
    let built_in = image
        .checks
        .built_in_rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("leak:"))
        .map(Pattern::new);
    let source_folder = image
        .checks
        .main_source
        .rfind('/')
        .map_or("", |slash| &image.checks.main_source[..=slash]);
    let was_hit =
        |pattern: &Pattern| rows_without_canary(image).any(|row| row.pattern == pattern.as_str());
    case.rules
        .leak_rules()
        .map(|(_, rule)| rule.pattern.clone())
        .chain(built_in)
        .find_map(|pattern| {
            let matched = if let Some(frame) = names_program_start(&pattern) {
                format!("hides every leak: it matches `{frame}`, which lies below every allocation")
            } else if pattern.matches(&image.executable) {
                format!(
                    "hides every leak: it matches the program's own path, {}",
                    image.executable
                )
            } else if was_hit(&pattern) && pattern.matches(source_folder) {
                format!("hides every leak: it matches the folder of main's source, {source_folder}")
            } else if was_hit(&pattern) && hides_operator_new(&pattern) {
                "hides every leak made with `new`".into()
            } else {
                return None;
            };
            Some(Problem::unchecked(
                format!("{} {matched}", cite(case, pattern.as_str())),
                NARROW_IT,
            ))
        })
}

/// Under lsan every workload is given a runtime, so one without is a gap.
fn workloads_without_runtime(case: &Case<'_>) -> Vec<Problem> {
    let evidence = case.evidence;
    let is_gap = |image: &&Image| {
        image.lineage == Lineage::Started
            && !image.is_utility
            && !image.has_runtime(Sanitizer::checks_leaks)
    };
    let entered = evidence.images.iter().filter(is_gap).map(|image| {
        let why = match &image.runtime {
            Some(runtime) => format!(
                "it has the {} runtime, and a second cannot be added",
                runtime.kind
            ),
            None => "it has its own malloc, or no liblsan.so could be preloaded".into(),
        };
        (&image.executable, why)
    });
    let unentered = evidence
        .unentered
        .iter()
        .filter(|program| program.is_workload && !program.is_sanitized);
    let unentered = unentered.map(|program| {
        (
            &program.path,
            "it is static or set-uid, or did not load, so nothing can be preloaded".into(),
        )
    });
    let problem = |(path, why): (&String, String)| {
        let name = text::base_name(path);
        Problem::unchecked(
            format!("`{name}` ran without a leak check: {why}"),
            format!("link it with -fsanitize=leak, or add `allow_unchecked: [{name}]` to the test"),
        )
    };
    entered
        .chain(unentered)
        .filter(|(path, _)| !allows_unchecked(case, path))
        .map(problem)
        .collect()
}
