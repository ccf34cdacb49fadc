//! Implements `harness suppressions`, whose commands help to keep rule files honest.

use std::path::{Path, PathBuf};

use annotate_snippets::Level;
use jiff::ToSpan;
use jiff::civil::Date;

use crate::coverage::{PROFILE_FILE, Profile};
use crate::error::Result;
use crate::finding::Disposition;
use crate::history::audit::{Audit, AuditedFinding, AuditedRule, CodeState, RuleState};
use crate::report::exit::ExitCode;
use crate::report::{self, describe};
use crate::suppressions::{Catalog, Circumstances, lint, suggest};
use crate::sys::console::Console;
use crate::sys::files::{self, Limit};
use crate::text;

/// A suggested rule expires after this many days.
const SUGGESTED_DAYS: i64 = 90;

/// The text of an audit names this many findings of each rule.
const AUDITED_FINDINGS: usize = 3;

/// The sections of an audit, in the order in which they are printed.
const AUDIT_SECTIONS: [(RuleState, &str); 5] = [
    (RuleState::Used, "Used"),
    (RuleState::Unused, "Unused: counted, and never hit"),
    (RuleState::Expired, "Expired: no longer applied"),
    (
        RuleState::OtherRocm,
        "For another ROCm: not applied in these runs",
    ),
    (
        RuleState::Unknown,
        "Unknown: their sanitizer did not run, or does not count \
         (for UBSan, run with --count-ubsan-rules)",
    ),
];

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

pub fn run(command: &Command, console: &Console) -> Result<ExitCode> {
    match command {
        Command::Lint { paths } => lint_files(paths, console),
        Command::Audit { json, runs } => {
            let audit = audit_runs(runs)?;
            if *json {
                console.print(&audit_as_json(&audit));
            } else {
                console.print(&audit_as_text(&audit));
            }
            Ok(ExitCode::Success)
        }
        Command::Suggest { run } => {
            console.print(&suggested_rules(run)?);
            Ok(ExitCode::Success)
        }
    }
}

fn lint_files(paths: &[PathBuf], console: &Console) -> Result<ExitCode> {
    let mut catalog = Catalog::for_rocm(None);
    catalog.load(paths)?;
    let rules: Vec<_> = catalog.rules().collect();
    let mut errors = 0;
    let mut warnings = 0;
    for lint in lint::check(&rules, &catalog.circumstances) {
        let level = if lint.kind.is_error() {
            errors += 1;
            Level::ERROR
        } else {
            warnings += 1;
            Level::WARNING
        };
        console.print(&format!("{}\n\n", lint.to_mistake().render(level)));
    }
    console.print(&format!(
        "{} in {}: {}\n",
        text::count(rules.len(), "rule"),
        text::count(catalog.files().len(), "file"),
        lint_tally(errors, warnings)
    ));
    if errors > 0 {
        return Ok(ExitCode::Findings);
    }
    Ok(ExitCode::Success)
}

fn lint_tally(errors: usize, warnings: usize) -> String {
    if errors == 0 && warnings == 0 {
        return "clean".into();
    }
    format!(
        "{}, {}",
        text::count(errors, "error"),
        text::count(warnings, "warning")
    )
}

fn audit_runs(runs: &[PathBuf]) -> Result<Audit> {
    let today = today();
    let mut audit = Audit::default();
    let mut profile = Profile::default();
    for run in runs {
        let report = report::load(run)?;
        audit.add(&report, today);
        // Code that ran where nothing counted leaks says nothing about a leak rule.
        let has_counted_rules = report.rules.iter().any(|rule| rule.hits.is_some());
        if has_counted_rules {
            profile.merge(&stored_profile(run)?);
        }
    }
    audit.explain_unused(&profile);
    Ok(audit)
}

/// Reads the profile of a run, which is named by its folder or by its `report.json`. The profile
/// is empty if the run did not measure coverage.
fn stored_profile(run: &Path) -> Result<Profile> {
    let path = if run.is_dir() {
        run.join(PROFILE_FILE)
    } else {
        run.with_file_name(PROFILE_FILE)
    };
    if !path.is_file() {
        return Ok(Profile::default());
    }
    let content = files::read_text(&path, Limit::PROFILE)?;
    Ok(Profile::parse(&path.to_string_lossy(), &content)?)
}

fn audit_as_json(audit: &Audit) -> String {
    let rules: Vec<&AuditedRule> = audit.rules().collect();
    let json = serde_json::json!({ "runs": audit.runs, "rules": rules });
    format!("{json:#}\n")
}

fn audit_as_text(audit: &Audit) -> String {
    let mut page = String::new();
    for (state, heading) in AUDIT_SECTIONS {
        let lines: String = audit
            .rules()
            .filter(|rule| rule.state == state)
            .map(audit_line)
            .collect();
        if !lines.is_empty() {
            page += &format!("{heading}\n{lines}\n");
        }
    }
    let rules = text::count(audit.rules().count(), "rule");
    let runs = text::count(audit.runs, "run");
    page += &format!("{rules} over {runs}\n");
    if audit.rules().any(|rule| !rule.findings.is_empty()) {
        page += "--json lists all that each rule hid, with stacks, as does a run's report.html.\n";
    }
    if audit.silent_tests > 0 {
        let tests = text::count(audit.silent_tests, "test");
        page +=
            &format!("{tests} skipped or not checked, and may need a rule that looks unused.\n");
    }
    page
}

fn audit_line(rule: &AuditedRule) -> String {
    let mut line = format!("{}  {}:{}", rule.rule, rule.file, rule.line);
    let hits = rule.hits.unwrap_or(0);
    match rule.code {
        Some(CodeState::Ran) => line += "  the code ran and no longer needs it: delete this rule",
        Some(CodeState::NeverRan) => line += "  the code never ran, so this shows nothing",
        None if hits > 0 => {
            let amount = describe::rule_use(&rule.rule, hits, rule.bytes.unwrap_or(0));
            line += &format!("  {amount}, in {}", text::listing(&rule.tests, 3));
        }
        None => {}
    }
    format!("  {}\n{}", text::one_line(&line, 600), what_it_hid(rule))
}

fn what_it_hid(rule: &AuditedRule) -> String {
    let mut lines = String::new();
    for finding in rule.findings.iter().take(AUDITED_FINDINGS) {
        let headline = text::one_line(&finding.headline, 200);
        let fingerprint = text::one_line(&finding.fingerprint.to_string(), 40);
        lines += &format!(
            "    {headline}  {}  {fingerprint}\n",
            hidden_amount(finding)
        );
    }
    if rule.findings.len() > AUDITED_FINDINGS {
        let more = text::count(rule.findings.len() - AUDITED_FINDINGS, "more finding");
        lines += &format!("    … and {more}\n");
    }
    if rule.bytes_beyond_owner > 0 {
        let bytes = text::count(rule.bytes_beyond_owner, "byte");
        lines += &format!(
            "    the code under test allocated {bytes} of it: put `#: match=owner` above the rule\n"
        );
    }
    lines
}

fn hidden_amount(finding: &AuditedFinding) -> String {
    if finding.occurrences == 0 {
        "also met where no rule excuses it".into()
    } else if finding.objects > 0 {
        describe::leaked(finding.bytes, finding.objects)
    } else {
        text::count(finding.occurrences, "report")
    }
}

/// Returns a rule file that covers the run's unsuppressed findings.
fn suggested_rules(run: &Path) -> Result<String> {
    let report = report::load(run)?;
    let findings = describe::findings_with(&report, Disposition::Unsuppressed);
    let until = today().saturating_add(SUGGESTED_DAYS.days());
    let mut tests = Vec::new();
    for test in &report.tests {
        let shares = test.unsuppressed.iter();
        tests.push(
            shares
                .map(|share| (&share.fingerprint, share.bytes))
                .collect(),
        );
    }
    let rules = suggest::suggest(findings.into_iter(), &tests, until);
    if rules.is_empty() {
        return Ok("# The run has no unsuppressed finding.\n".into());
    }
    Ok(format!("{}\n", rules.trim_end()))
}

/// The date that a run would hold `until=` annotations against.
fn today() -> Date {
    Circumstances::now(None).today
}
