//! Chooses the one command that helps most after a red run.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::record::{Source, StoredRun, SuiteSource};
use crate::report::{Report, TestResult};
use crate::verdict::Status;

/// Where a report lies, and what made it.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// The output folder, as the user named it.
    pub out: &'a Path,
    /// False for a merged report, whose folder has no run to go on with.
    pub has_journal: bool,
}

/// The arguments for harness, or `None` if no command would help.
pub fn after(report: &Report, origin: Origin<'_>) -> Option<Vec<OsString>> {
    let out = operand(origin.out);
    let gravest = report.tests.iter().min_by_key(|test| test.status);
    if report.run.from_saved_logs {
        // A saved log cannot be run again. What is left is to excuse a finding that is not ours.
        let has_finding = report.summary.failed > 0;
        return has_finding.then(|| vec!["suppressions".into(), "suggest".into(), out]);
    }
    if origin.has_journal && report.run.interrupted_by.is_some() {
        return Some(vec!["run".into(), "--resume".into(), out]);
    }
    let Some(test) = gravest else {
        return list_of(origin.out);
    };
    let has_run = test.details.exit.is_some();
    let own_run = if origin.has_journal {
        Some(out.clone())
    } else {
        run_folder_of(test).map(operand)
    };
    match (test.status, own_run) {
        (Status::Failed | Status::Broken, Some(_)) if has_run => Some(replay(out, &test.name)),
        // The cure is printed above, and lies outside the program.
        (Status::Broken | Status::Unchecked, Some(run)) => {
            Some(vec!["run".into(), "--rerun-failed".into(), run])
        }
        // Tests were skipped or nothing was checked, which is most often the machine's doing.
        _ if origin.has_journal => Some(vec!["doctor".into()]),
        // A part is missing or was stopped, and the sentence on the gaps names it.
        _ => None,
    }
}

/// The command that shows the names of the tests, for a run that selected none.
fn list_of(out: &Path) -> Option<Vec<OsString>> {
    let run = StoredRun::read(out).ok()??;
    let Source::Suite { suite, .. } = run.start.request.source else {
        return None;
    };
    let mut words = vec!["list".into()];
    match suite {
        SuiteSource::File(path) => words.push(operand(path.as_path())),
        SuiteSource::CTest { build_dir, config } => {
            words.extend(["--ctest".into(), operand(build_dir.as_path())]);
            words.extend(config.map(|config| format!("--ctest-config={config}").into()));
        }
    }
    Some(words)
}

/// The output folder from which a merged report has a test.
pub fn run_folder_of(test: &TestResult) -> Option<&Path> {
    let logs = Path::new(test.details.logs.as_deref()?);
    let mut folders = logs.ancestors().skip(1);
    let folder = folders.find(|folder| folder.ends_with("logs"))?;
    folder.parent().filter(|folder| folder.is_absolute())
}

pub fn replay(run: OsString, test: &str) -> Vec<OsString> {
    let mut words = vec!["replay".into(), run];
    if test.starts_with('-') {
        words.push("--".into());
    }
    words.push(test.into());
    words
}

/// A path that cannot be taken for a flag.
pub fn operand(folder: &Path) -> OsString {
    if folder.as_os_str().as_encoded_bytes().starts_with(b"-") {
        Path::new(".").join(folder).into()
    } else {
        OsStr::new(folder).into()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::text;

    fn step(run: &Value, tests: &[(&str, &str, Option<&str>)], has_journal: bool) -> String {
        let mut results = Vec::new();
        for (name, status, logs) in tests {
            results.push(json!({
                "name": name, "status": status, "checked": false, "reason": "", "findings": [],
                "logs": logs, "exit": logs.map(|_| json!({"code": 0})),
            }));
        }
        let report = json!({
            "schema_version": 1, "fingerprint_version": 1, "run": run, "summary": {"failed": 1},
            "tests": results, "findings": [], "rules": [], "rule_files": [],
        });
        let out = Path::new("-o ut");
        let origin = Origin { out, has_journal };
        let words = after(&serde_json::from_value(report).unwrap(), origin);
        text::shell_line(words.unwrap_or_default())
    }

    #[rstest]
    #[case(json!({}), "failed", Some("logs/2"), "replay './-o ut' -- '-b c'")]
    #[case(json!({}), "broken", Some("logs/2"), "replay './-o ut' -- '-b c'")]
    #[case(json!({}), "broken", None, "run --rerun-failed './-o ut'")]
    #[case(json!({}), "unchecked", Some("logs/2"), "run --rerun-failed './-o ut'")]
    #[case(json!({}), "skipped", None, "doctor")]
    #[case(json!({"interrupted_by": 2}), "failed", None, "run --resume './-o ut'")]
    #[case(json!({"from_saved_logs": true}), "failed", None, "suppressions suggest './-o ut'")]
    fn the_step_suits_what_went_wrong(
        #[case] run: Value,
        #[case] status: &str,
        #[case] logs: Option<&str>,
        #[case] expected: &str,
    ) {
        let tests = [("a", "passed", Some("logs/1")), ("-b c", status, logs)];
        assert_eq!(step(&run, &tests, true), expected);
    }

    #[test]
    fn after_a_merge_it_is_the_shard_that_is_run_again() {
        let tests = [("a", "unchecked", Some("/logs/shard-2/logs/1/with-runtime"))];
        assert_eq!(
            step(&json!({}), &tests, false),
            "run --rerun-failed /logs/shard-2"
        );
    }
}
