//! The planted leak, run through `harness exec`: first it must be found, then a rule must excuse it.

use std::ffi::OsString;
use std::path::Path;

use super::check::Check;
use super::compilers;
use super::workbench::{self, LEAKER, Workbench};
use crate::report::{self, Report};
use crate::sanitizer::Sanitizer;
use crate::text;
use crate::toolchain::Toolchain;
use crate::verdict::Status;

const SUBJECT: &str = "live leak";
const GENERAL_CURE: &str =
    "cure the problems above, unset *SAN_OPTIONS and LD_PRELOAD, and leave any debugger or strace";

pub enum Chain {
    Works,
    Broken,
}

pub fn check(toolchain: &Toolchain, bench: &Workbench, show: impl Fn(Check)) -> Chain {
    let steps = || {
        // Some toolchains ship ASan, which checks for leaks too, without LSan alone.
        let built = |sanitizer| {
            bench
                .build(toolchain, sanitizer)
                .map(|program| (sanitizer, program))
        };
        let (sanitizer, program) = built(Sanitizer::Lsan)
            .or_else(|_| built(Sanitizer::Asan))
            .map_err(|cause| {
                Check::problem(
                    SUBJECT,
                    format!("does not build: {cause}"),
                    compilers::install_cure(&toolchain.cc),
                )
            })?;
        let trial = Trial {
            toolchain,
            bench,
            sanitizer,
            program: &program,
        };
        show(trial.found()?);
        show(trial.excused()?);
        Ok(Chain::Works)
    };
    steps().unwrap_or_else(|problem| {
        show(problem);
        Chain::Broken
    })
}

struct Trial<'a> {
    toolchain: &'a Toolchain,
    bench: &'a Workbench,
    sanitizer: Sanitizer,
    program: &'a Path,
}

impl Trial<'_> {
    fn found(&self) -> Result<Check, Check> {
        let report = self.exec("found", None)?;
        if report.summary.failed == 0 {
            return Err(explain("was not found", &report));
        }
        let mut frames = report
            .findings
            .iter()
            .flat_map(|finding| &finding.stacks)
            .flat_map(|stack| &stack.frames);
        if !frames.any(|frame| frame.function == LEAKER) {
            let seen =
                format!("was found, but no frame names {LEAKER}, so rules cannot match functions");
            return Err(Check::problem(SUBJECT, seen, compilers::SYMBOLIZER_CURE));
        }
        let cc = text::shell_line(&self.toolchain.cc.words);
        Ok(Check::fine(
            SUBJECT,
            format!("found in {LEAKER}, built by {cc} with {}", self.sanitizer),
        ))
    }

    fn excused(&self) -> Result<Check, Check> {
        let report = self.exec("excused", Some(&self.bench.rule_file()))?;
        let is_proven =
            matches!(&report.tests[..], [test] if test.status == Status::Passed && test.checked);
        match report
            .rules
            .iter()
            .find(|rule| rule.rule.ends_with(LEAKER) && rule.hits > Some(0))
        {
            Some(rule) if is_proven => {
                Ok(Check::fine(SUBJECT, format!("suppressed by {}", rule.rule)))
            }
            _ => Err(explain("was not suppressed by its rule", &report)),
        }
    }

    fn exec(&self, name: &str, rules: Option<&Path>) -> Result<Report, Check> {
        let (out, cc) = (
            self.bench.path().join(name),
            text::shell_line(&self.toolchain.cc.words),
        );
        let mut words: Vec<OsString> = [
            "exec",
            "--timeout",
            "20s",
            "--sanitizer",
            self.sanitizer.name(),
            "--cc",
            &cc,
        ]
        .map(Into::into)
        .into();
        words.extend(
            rules
                .into_iter()
                .flat_map(|rules| ["--suppressions".into(), rules.into()]),
        );
        words.extend([
            "--out".into(),
            out.clone().into(),
            "--".into(),
            self.program.into(),
        ]);
        // The planted leak does not belong in a CI job's summary.
        let command = duct::cmd(&self.bench.harness, words).env_remove("GITHUB_ACTIONS");
        workbench::finish(&command)
            .and_then(|output| report::load(&out).map_err(|_| workbench::complaint(&output)))
            .map_err(|cause| {
                Check::problem(
                    SUBJECT,
                    format!("`harness exec` gave no report: {cause}"),
                    GENERAL_CURE,
                )
            })
    }
}

fn explain(what: &str, report: &Report) -> Check {
    let test = report.tests.first();
    let reason = test
        .map(|test| test.reason.as_str())
        .filter(|reason| !reason.is_empty());
    let cure = test.and_then(|test| {
        test.details
            .problems
            .iter()
            .find_map(|problem| problem.cure.as_deref())
    });
    Check::problem(
        SUBJECT,
        format!("{what}: {}", reason.unwrap_or("the test passed")),
        cure.unwrap_or(GENERAL_CURE),
    )
}
