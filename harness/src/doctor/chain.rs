//! Tries the whole chain from compiler to verdict, on a planted leak.
//!
//! The leaking program goes through `harness exec` twice. First its leak must be found, and then a
//! rule must excuse it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::check::Check;
use super::command::{self, CommandError};
use super::compilers;
use super::workbench::{BuildError, LEAKING_FUNCTION, Workbench};
use crate::report::{self, Report};
use crate::sanitizer::Sanitizer;
use crate::text;
use crate::toolchain::{Compiler, Toolchain};
use crate::verdict::Status;

const SUBJECT: &str = "live leak";
const GENERAL_CURE: &str =
    "cure the problems above, unset *SAN_OPTIONS and LD_PRELOAD, and leave any debugger or strace";

/// Whether the planted leak was both found and excused.
pub enum Chain {
    Works,
    Broken,
}

/// Shows a check for each step, up to the first that fails.
pub fn check(toolchain: &Toolchain, bench: &Workbench, show: impl Fn(Check)) -> Chain {
    match try_steps(toolchain, bench, &show) {
        Ok(()) => Chain::Works,
        Err(error) => {
            let cure = error.cure(&toolchain.cc);
            show(Check::problem(SUBJECT, error, cure));
            Chain::Broken
        }
    }
}

fn try_steps(
    toolchain: &Toolchain,
    bench: &Workbench,
    show: impl Fn(Check),
) -> Result<(), StepError> {
    let trial = Trial::build(toolchain, bench)?;
    show(trial.find_leak()?);
    show(trial.excuse_leak()?);
    Ok(())
}

/// Why a step of the chain failed. Each message follows the words "live leak".
#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error("does not build: {0}")]
    Build(#[from] BuildError),
    #[error("`harness exec` gave no report: {0}")]
    NoReport(#[from] CommandError),
    #[error("was not found: {}", .0.reason)]
    NotFound(Explanation),
    #[error("was found, but no frame names {LEAKING_FUNCTION}, so rules cannot match functions")]
    NotSymbolized,
    #[error("was not suppressed by its rule: {}", .0.reason)]
    NotExcused(Explanation),
}

impl StepError {
    fn cure(&self, compiler: &Compiler) -> String {
        match self {
            Self::Build(_) => compilers::install_cure(compiler),
            Self::NoReport(_) => GENERAL_CURE.into(),
            Self::NotSymbolized => compilers::SYMBOLIZER_CURE.into(),
            Self::NotFound(explanation) | Self::NotExcused(explanation) => explanation.cure.clone(),
        }
    }
}

/// What a report says about why its one test ended as it did.
#[derive(Debug)]
struct Explanation {
    reason: String,
    cure: String,
}

impl Explanation {
    fn of(report: &Report) -> Self {
        let mut explanation = Self {
            reason: "the test passed".into(),
            cure: GENERAL_CURE.into(),
        };
        let Some(test) = report.tests.first() else {
            return explanation;
        };
        if !test.reason.is_empty() {
            explanation.reason.clone_from(&test.reason);
        }
        for problem in test.verdict.problems() {
            // The test's reason would repeat the cure, which gets a line of its own.
            if let Some(cure) = &problem.cure {
                explanation.reason.clone_from(&problem.cause);
                explanation.cure.clone_from(cure);
                break;
            }
        }
        explanation
    }
}

/// The leaking program, built and ready to run.
struct Trial<'a> {
    bench: &'a Workbench,
    /// The compiler's command, as one would type it.
    compiler: String,
    sanitizer: Sanitizer,
    program: PathBuf,
}

impl<'a> Trial<'a> {
    fn build(toolchain: &Toolchain, bench: &'a Workbench) -> Result<Self, BuildError> {
        // Some toolchains have no LSan of its own, but have ASan, which checks for leaks too.
        let (sanitizer, program) = match bench.build(toolchain, Sanitizer::Lsan) {
            Ok(program) => (Sanitizer::Lsan, program),
            Err(_) => (Sanitizer::Asan, bench.build(toolchain, Sanitizer::Asan)?),
        };
        Ok(Self {
            bench,
            compiler: text::shell_line(&toolchain.cc.words),
            sanitizer,
            program,
        })
    }

    fn find_leak(&self) -> Result<Check, StepError> {
        let report = self.exec("found", None)?;
        if report.summary.failed == 0 {
            return Err(StepError::NotFound(Explanation::of(&report)));
        }
        if !names_leaking_function(&report) {
            return Err(StepError::NotSymbolized);
        }
        let seen = format!(
            "found in {LEAKING_FUNCTION}, built by {} with {}",
            self.compiler, self.sanitizer
        );
        Ok(Check::fine(SUBJECT, seen))
    }

    fn excuse_leak(&self) -> Result<Check, StepError> {
        let report = self.exec("excused", Some(&self.bench.rule_file()))?;
        let used_rule = report
            .rules
            .iter()
            .find(|rule| rule.rule.ends_with(LEAKING_FUNCTION) && rule.hits.unwrap_or(0) > 0);
        if let Some(rule) = used_rule
            && let [test] = &report.tests[..]
            && test.status == Status::Passed
            && test.checked
        {
            return Ok(Check::fine(SUBJECT, format!("suppressed by {}", rule.rule)));
        }
        Err(StepError::NotExcused(Explanation::of(&report)))
    }

    /// Runs the program through `harness exec`, into an output folder of the given name.
    fn exec(&self, folder_name: &str, rule_file: Option<&Path>) -> Result<Report, CommandError> {
        let out = self.bench.path().join(folder_name);
        let mut arguments: Vec<OsString> = vec!["exec".into()];
        arguments.extend(["--timeout".into(), "20s".into()]);
        arguments.extend(["--sanitizer".into(), self.sanitizer.name().into()]);
        arguments.extend(["--cc".into(), self.compiler.clone().into()]);
        if let Some(path) = rule_file {
            arguments.extend(["--suppressions".into(), path.into()]);
        }
        arguments.extend(["--out".into(), out.clone().into()]);
        arguments.extend(["--".into(), self.program.clone().into()]);
        // The planted leak does not belong in the summary of a CI job.
        let exec = duct::cmd(&self.bench.harness, arguments).env_remove("GITHUB_ACTIONS");
        let output = command::run(&exec)?;
        report::load(&out).map_err(|_| CommandError::failed(&output))
    }
}

fn names_leaking_function(report: &Report) -> bool {
    report
        .findings
        .iter()
        .flat_map(|finding| &finding.stacks)
        .flat_map(|stack| &stack.frames)
        .any(|frame| frame.function == LEAKING_FUNCTION)
}
