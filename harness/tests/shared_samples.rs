//! Checks against other people's files, which are not part of the project. `.ci/run` names their
//! folder in `HARNESS_SAMPLES` and runs these with `--ignored`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::profiles::coverage_json;
use crate::reports::hostile_run;
use crate::support::{Cc, Sandbox, repository};

fn sample(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HARNESS_SAMPLES").expect("HARNESS_SAMPLES is not set"))
        .join(path)
}

/// The rows below the header.
fn table(path: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(sample(path)).unwrap();
    let rows: Vec<Vec<String>> = text
        .lines()
        .skip(1)
        .map(|row| row.split('\t').map(String::from).collect())
        .collect();
    assert!(!rows.is_empty());
    rows
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn junit_validates_against_jenkins_schema() {
    let sandbox = Sandbox::new();
    let junit = hostile_run(&sandbox).out.join("junit.xml");
    duct::cmd!(
        "xmllint",
        "--noout",
        "--schema",
        sample("schemas/junit-10.xsd"),
        junit
    )
    .run()
    .unwrap();
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn real_rule_files_load_and_the_runtimes_accept_what_we_make_of_them() {
    let sandbox = Sandbox::with_app(&Cc::named("clang").unwrap(), "-fsanitize=address,undefined");
    for row in table("rule-files/index.tsv") {
        let run = sandbox.harness(&format!(
            "exec --suppressions '{}' -- ./app",
            sample("rule-files").join(&row[0]).display()
        ));
        match &*row[4] {
            "yes" => assert_eq!(
                run.exits(0).list("rules").len().to_string(),
                row[3],
                "{}",
                row[0]
            ),
            _ => drop(run.exits(2).says("ignorelist")),
        }
    }
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn v1_has_upstreams_rules() {
    for sanitizer in ["lsan", "ubsan"] {
        let rules = |path: PathBuf| {
            std::fs::read_to_string(path)
                .unwrap()
                .lines()
                .filter(|line| line.starts_with(char::is_alphabetic))
                .map(String::from)
                .collect::<Vec<_>>()
        };
        let ours = repository(&format!("suppressions/rocprofiler/v1/{sanitizer}.supp"));
        assert_eq!(
            rules(ours.into()),
            rules(sample(&format!("seeds/rocprofiler-{sanitizer}.supp")))
        );
    }
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn real_logs_give_their_expected_values_however_they_are_dressed() {
    let sandbox = Sandbox::new();
    for row in table("logs/expected.tsv") {
        let (name, log) = (
            &row[0],
            std::fs::read_to_string(sample("logs").join(&row[0])).unwrap(),
        );
        let run = sandbox.write("a.log", &log).harness("triage a.log");
        assert!(matches!(run.code, 1 | 3), "{name}: {run}");
        let findings: Vec<_> = run
            .list("findings")
            .iter()
            .filter(|finding| finding["sanitizer"] != "gpu")
            .collect();
        let sum = |field: &str| {
            findings
                .iter()
                .map(|finding| finding[field].as_u64().unwrap())
                .sum::<u64>()
                .to_string()
        };
        assert_eq!(
            (&sum("occurrences"), &sum("bytes")),
            (&row[3], &row[5]),
            "{name}"
        );
        let kinds = findings.iter().map(|finding| {
            if finding["sanitizer"] == "ubsan" {
                "ubsan"
            } else {
                finding["kind"].as_str().unwrap()
            }
        });
        assert_eq!(
            kinds.collect::<BTreeSet<_>>(),
            row[4].split(',').filter(|kind| *kind != "-").collect(),
            "{name}"
        );
        assert!(
            row[6] == "-"
                || findings
                    .iter()
                    .any(|finding| finding["stacks"].to_string().contains(&row[6])),
            "{name}"
        );

        let dressed: String = log
            .lines()
            .enumerate()
            .map(|(n, line)| format!("2026-01-02T03:04:05.{n:07}Z job_1  | 7: \x1b[0m{line}\r\n"))
            .collect();
        let again = sandbox.write("a.log", dressed).harness("triage a.log");
        assert_eq!(
            (again.code, again.column("findings", "fingerprint")),
            (run.code, run.column("findings", "fingerprint")),
            "{name}"
        );
    }
}

/// What `llvm-profdata-19 show` prints, if it accepts the file.
fn shown_by_llvm(flags: &[&str], file: &str) -> Option<String> {
    duct::cmd(
        "llvm-profdata-19",
        [&["show", "--all-functions"], flags, &[file]].concat(),
    )
    .stderr_null()
    .read()
    .ok()
}

/// A list of `coverage --json`, as one field by name.
fn by_name<T: serde::de::DeserializeOwned>(
    list: &serde_json::Value,
    field: &str,
) -> BTreeMap<String, T> {
    let entry = |item: &serde_json::Value| {
        serde_json::from_value(serde_json::json!([item["name"], item[field]]))
    };
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| entry(item).unwrap())
        .collect()
}

fn profiles(kind: &str) -> Vec<String> {
    let rows = table("profiles/index.tsv")
        .into_iter()
        .filter(|row| row[2] == kind);
    let paths: Vec<_> = rows
        .map(|row| sample("profiles").join(&row[0]).display().to_string())
        .collect();
    assert!(!paths.is_empty());
    paths
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn instrumentation_profiles_read_as_llvm_shows_them() {
    let sandbox = Sandbox::new();
    for file in profiles("instr") {
        let Some(plain) = shown_by_llvm(&["--counts"], &file) else {
            sandbox
                .harness(&format!("coverage '{file}'"))
                .exits(2)
                .says("truncated");
            continue;
        };
        let shown = plain + "\n" + &shown_by_llvm(&["--counts", "--showcs"], &file).unwrap();
        let (mut expected, mut name) = (BTreeMap::new(), "");
        for line in shown.lines() {
            if let Some(function) = line
                .strip_prefix("  ")
                .and_then(|rest| rest.strip_suffix(':'))
            {
                name = function;
                expected.entry(name.to_owned()).or_insert(false);
            } else if line.starts_with("    Function count:")
                || line.starts_with("    Block counts:")
            {
                *expected.get_mut(name).unwrap() |= line.contains(|c| matches!(c, '1'..='9'));
            }
        }
        assert_eq!(
            by_name::<bool>(
                &coverage_json(&sandbox, &format!("'{file}'"))["functions"],
                "executed"
            ),
            expected
        );
    }
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn sample_profiles_read_as_llvm_shows_them() {
    let copy = regex::Regex::new(
        r"(?m)(?:^Function: (?:.* @ )?|inlined callee: )(.*): (?:CFG checksum \d+\n)?(\d+), ",
    )
    .unwrap();
    for file in profiles("sample") {
        let mut expected = BTreeMap::<String, u64>::new();
        let shown = shown_by_llvm(&["--sample"], &file).unwrap();
        // LLVM 19 takes the newer `vtables` lines for inlined functions.
        for found in copy
            .captures_iter(&shown)
            .filter(|found| !found[1].starts_with("vtables "))
        {
            *expected.entry(found[1].into()).or_default() += found[2].parse::<u64>().unwrap();
        }
        let ours = coverage_json(&Sandbox::new(), &format!("--samples '{file}'"));
        assert_eq!(
            by_name::<u64>(&ours["hot_unexercised"], "samples"),
            expected,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn the_seed_profiles_are_read() {
    let (profile, samples) = (
        sample("seeds/instrumentation.proftext"),
        sample("seeds/sample-unindented.prof"),
    );
    let arguments = format!("--samples '{}' '{}'", samples.display(), profile.display());
    let json = coverage_json(&Sandbox::new(), &arguments);
    let functions = by_name::<bool>(&json["functions"], "executed");
    assert_eq!(functions.len(), 25);
    assert_eq!(
        functions
            .iter()
            .filter(|(_, ran)| **ran)
            .map(|(name, _)| name)
            .collect::<Vec<_>>(),
        ["main"]
    );
    assert_eq!(json["hot_unexercised"].as_array().unwrap().len(), 10);
    assert_eq!(
        json["hot_unexercised"][0],
        serde_json::json!({"name": "test", "samples": 63067})
    );
    Sandbox::new()
        .harness(&format!("coverage {arguments}"))
        .says("nesting is lost");
}
