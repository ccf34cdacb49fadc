//! One test, from its requirements to its verdict.

use super::attempt::{self, Attempt, Finished, Purpose};
use super::{Context, profiles, second_look};
use crate::output::{self, OUTPUT_FILE};
use crate::process::Slot;
use crate::report::TestDetails;
use crate::sanitizer::{LeakCheck, Sanitizer};
use crate::suite::{Late, NotRun, Test};
use crate::text;
use crate::verdict::{self, Case, Problem, Verdict};

const OUTPUT_BYTES_WHEN_WRONG: u64 = 16 << 10;
const OUTPUT_BYTES_WHEN_PASSED: u64 = 1 << 10;

/// The error is what kept the test from running.
pub fn execute(
    context: &Context<'_>,
    slot: &mut Slot<'_>,
    position: usize,
    details: &mut TestDetails,
) -> Result<Verdict, Problem> {
    let test = &context.suite.tests[position];
    if test.not_run == Some(NotRun::Disabled) {
        return Err(Problem::skipped("it is DISABLED"));
    }
    if !test.leak_check && context.settings.sanitizers.iter().eq([Sanitizer::Lsan]) {
        return Err(Problem::skipped(
            "its leak check is off, and lsan checks nothing else",
        ));
    }
    if let Some(reason) = context.requirements.unmet(test, &context.builder) {
        return Err(Problem::skipped(reason));
    }
    check_startable(test)?;
    let logs = context
        .out
        .new_log_folder(position, &test.name)
        .map_err(|error| Problem::unwritable("cannot create its log folder", &error))?;
    let folder = context.out.path().join(&logs);
    details.logs = Some(logs);
    build(context, test, &folder, details)?;

    let attempt = Attempt {
        context,
        position,
        folder: folder.clone(),
        purpose: Purpose::Verdict,
    };
    let mut finished = attempt.run(slot, None)?;
    if let Some(choice) = finished
        .choice
        .corrected(context, &finished.evidence, &finished.command)
    {
        let runtime = choice
            .runtime
            .as_ref()
            .map(|path| path.display().to_string())
            .unwrap_or_default();
        details.notices.push(format!("ran twice, because a library that it loads needs {runtime} first; `preload_runtime` can name it from the start"));
        let again = Attempt {
            folder: folder.join("with-runtime"),
            ..attempt
        }
        .run(slot, Some(choice))?;
        let first = std::mem::replace(&mut finished, again);
        finished.evidence.keep_findings_of(first.evidence);
    }
    details
        .notices
        .extend(second_look::take(&attempt, slot, &mut finished));
    let mut verdict = judge(context, position, &finished);
    if attempt.measures_coverage() {
        let measured = profiles::measure(context, &finished);
        details.coverage = Some(profiles::summary(&measured));
        if !verdict
            .problems
            .iter()
            .any(|problem| problem.status == verdict::Status::Skipped)
        {
            verdict::must_run::review(&test.must_run, &measured, &mut verdict);
        }
    }
    describe(context, &finished, &verdict, details);
    Ok(verdict)
}

/// What ctest reports as "Not Run", and counts as a failure.
fn check_startable(test: &Test) -> Result<(), Problem> {
    match &test.not_run {
        Some(NotRun::Unbuilt) => Err(Problem::broken("ctest cannot find its program")
            .with_cure("build it; in a multi-config tree, pass --ctest-config")),
        Some(NotRun::Invalid(cause)) => Err(Problem::broken(cause)),
        Some(NotRun::Disabled) | None => {
            let missing = test
                .ctest
                .iter()
                .flat_map(|terms| &terms.required_files)
                .find(|file| !file.exists());
            missing.map_or(Ok(()), |file| {
                Err(Problem::broken(format!(
                    "it requires the missing {}",
                    file.display()
                )))
            })
        }
    }
}

fn build(
    context: &Context<'_>,
    test: &Test,
    folder: &std::path::Path,
    details: &mut TestDetails,
) -> Result<(), Problem> {
    let mut builds = test
        .templates()
        .flat_map(|template| template.late_variables())
        .filter(|late| matches!(late, Late::Build(_)));
    let Some(failure) = builds.find_map(|late| context.builder.value(late).err()) else {
        return Ok(());
    };
    let (summary, messages) = failure.split_once('\n').unwrap_or((&failure, ""));
    let log = folder.join("build.log");
    details.output = std::fs::write(&log, messages)
        .and_then(|()| output::excerpt(&log, OUTPUT_BYTES_WHEN_WRONG))
        .unwrap_or_default();
    Err(Problem::broken(summary))
}

fn judge(context: &Context<'_>, position: usize, finished: &Finished) -> Verdict {
    let test = &context.suite.tests[position];
    let patterns: Vec<_> = test.output_patterns().collect();
    let output_matches = output::search_output(&finished.folder.join(OUTPUT_FILE), &patterns).ok();
    verdict::judge(&Case {
        test,
        asked: &context.settings.sanitizers,
        leak_check: finished.leak_check == LeakCheck::Owed,
        rules: context.rules.of_test(position),
        evidence: &finished.evidence,
        output_matches: output_matches.as_deref(),
    })
}

fn describe(
    context: &Context<'_>,
    finished: &Finished,
    verdict: &Verdict,
    details: &mut TestDetails,
) {
    let images = &finished.evidence.images;
    let runtimes: indexmap::IndexSet<_> = images
        .iter()
        .filter_map(|image| Some(image.runtime.as_ref()?.path.clone()))
        .collect();
    let went_well = verdict.problems.is_empty() && !verdict.has_unsuppressed_finding();
    let limit = if went_well {
        OUTPUT_BYTES_WHEN_PASSED
    } else {
        OUTPUT_BYTES_WHEN_WRONG
    };
    details.command = text::shell_line(&finished.command.argv);
    details.exit = Some(finished.evidence.outcome.exit.clone());
    details.logs = finished
        .folder
        .strip_prefix(context.out.path())
        .ok()
        .map(|logs| logs.to_string_lossy().into_owned());
    details.output = output::excerpt(&finished.folder.join(OUTPUT_FILE), limit).unwrap_or_default();
    details.runtimes = runtimes.into_iter().collect();
    details.instrumented_modules = images
        .iter()
        .flat_map(|image| image.instrumented.iter().cloned())
        .collect();
    details.options = attempt::by_name(&finished.options);
    details
        .notices
        .extend(finished.options.notices.iter().cloned());
}
