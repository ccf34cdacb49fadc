//! `suppressions lint`, `audit` and `suggest`.

use std::path::{Path, PathBuf};

use annotate_snippets::Level;
use jiff::ToSpan;

use super::common::RocmArgs;
use crate::coverage::{PROFILE_FILE, Profile};
use crate::error::{Mistake, Result};
use crate::finding::Disposition;
use crate::history::audit::{Audit, CodeState as Code, RuleState as State};
use crate::report::exit::Exit;
use crate::report::{self, describe};
use crate::suppressions::{Circumstances, lint, suggest};
use crate::sys::console::Console;
use crate::sys::files::{self, Limit};
use crate::text;

const SUGGESTED_DAYS: i64 = 90;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find rules that hide too much, can never match, or are not kept up
    Lint {
        /// Rule files, or folders of them
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
    },
    /// Show how much each rule was used, over one run or many
    Audit {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Output folders of runs
        #[arg(value_name = "RUN_DIR", required = true)]
        runs: Vec<PathBuf>,
    },
    /// Print a rule file that covers a run's unsuppressed findings
    Suggest {
        /// The output folder of a run
        #[arg(value_name = "RUN_DIR")]
        run: PathBuf,
    },
}

pub fn run(command: &Command, console: &Console) -> Result<Exit> {
    match command {
        Command::Lint { paths } => lint(paths, console),
        Command::Audit { json, runs } => audit(runs, *json, console),
        Command::Suggest { run } => suggest(run, console),
    }
}

fn lint(paths: &[PathBuf], console: &Console) -> Result<Exit> {
    let mut catalog = RocmArgs::default().catalog();
    catalog.load(paths)?;
    let rules: Vec<_> = catalog.rules().collect();
    let complaints = lint::lint(&rules, &catalog.circumstances);
    for complaint in &complaints {
        let (rule, level) = (
            complaint.rule,
            if complaint.fault.is_error() {
                Level::ERROR
            } else {
                Level::WARNING
            },
        );
        let mistake = Mistake::new(
            &rule.file,
            rule.line,
            &rule.to_string(),
            format!("`{rule}` {}", complaint.message),
        );
        console.print(&format!(
            "{}\n\n",
            mistake.help(complaint.help).render(level)
        ));
    }
    let errors = complaints
        .iter()
        .filter(|complaint| complaint.fault.is_error())
        .count();
    let tally = match complaints.len() {
        0 => "clean".into(),
        all => format!(
            "{}, {}",
            text::count(errors, "error"),
            text::count(all - errors, "warning")
        ),
    };
    console.print(&format!(
        "{} in {}: {tally}\n",
        text::count(rules.len(), "rule"),
        text::count(catalog.files().len(), "file")
    ));
    Ok(if errors > 0 {
        Exit::Findings
    } else {
        Exit::Success
    })
}

fn audit(runs: &[PathBuf], json: bool, console: &Console) -> Result<Exit> {
    let (mut audit, today) = (Audit::default(), Circumstances::now(None).today);
    let mut profile = Profile::default();
    for run in runs {
        let report = report::load(run)?;
        audit.add(&report, today);
        // Code that ran where nothing counted leaks says nothing about a leak rule.
        let counted = report.rules.iter().any(|rule| rule.hits.is_some());
        let path = if run.is_dir() {
            run.join(PROFILE_FILE)
        } else {
            run.with_file_name(PROFILE_FILE)
        };
        if counted && path.is_file() {
            profile.merge(&Profile::parse(
                &path.to_string_lossy(),
                &files::read_text(&path, Limit::PROFILE)?,
            )?);
        }
    }
    audit.explain_unused(&profile);
    if json {
        console.print(&format!(
            "{:#}\n",
            serde_json::json!({ "runs": audit.runs, "rules": audit.rules().collect::<Vec<_>>() })
        ));
        return Ok(Exit::Success);
    }
    let groups = [
        (State::Used, "Used"),
        (State::Unused, "Unused: counted, and never hit"),
        (State::Expired, "Expired: no longer applied"),
        (
            State::OtherRocm,
            "For another ROCm: not applied in these runs",
        ),
        (
            State::Unknown,
            "Unknown: their sanitizer did not run, or does not count (for UBSan, run with --count-ubsan-rules)",
        ),
    ];
    for (state, heading) in groups
        .into_iter()
        .filter(|(state, _)| audit.rules().any(|rule| rule.state == *state))
    {
        console.print(&format!("{heading}\n"));
        for rule in audit.rules().filter(|rule| rule.state == state) {
            let used = rule
                .hits
                .filter(|&hits| hits > 0)
                .map(|hits| describe::rule_use(&rule.rule, hits, rule.bytes.unwrap_or(0)));
            let used = used
                .map(|used| format!("  {used}, in {}", text::listing(&rule.tests, 3)))
                .unwrap_or_default();
            let used = match rule.code {
                Some(Code::Ran) => "  the code ran and no longer needs it: delete this rule".into(),
                Some(Code::NeverRan) => "  the code never ran, so this shows nothing".into(),
                None => used,
            };
            console.print(&format!(
                "  {}\n",
                text::one_line(
                    &format!("{}  {}:{}{used}", rule.rule, rule.file, rule.line),
                    600
                )
            ));
        }
        console.print("\n");
    }
    console.print(&format!(
        "{} over {}\n",
        text::count(audit.rules().count(), "rule"),
        text::count(audit.runs, "run")
    ));
    if audit.silent_tests > 0 {
        console.print(&format!(
            "{} skipped or not checked, and may need a rule that looks unused.\n",
            text::count(audit.silent_tests, "test")
        ));
    }
    Ok(Exit::Success)
}

fn suggest(run: &Path, console: &Console) -> Result<Exit> {
    let report = report::load(run)?;
    let findings = report
        .findings
        .iter()
        .filter(|finding| finding.disposition == Disposition::Unsuppressed);
    let file = suggest::suggest(
        findings,
        Circumstances::now(None)
            .today
            .saturating_add(SUGGESTED_DAYS.days()),
    );
    console.print(&if file.is_empty() {
        "# The run has no unsuppressed finding.\n".into()
    } else {
        file.trim_end().to_owned() + "\n"
    });
    Ok(Exit::Success)
}
