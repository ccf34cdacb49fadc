//! Checks against other people's files, which are not part of the project. `.ci/run` names their
//! folder in `HARNESS_SAMPLES` and runs these with `--ignored`.

use std::path::PathBuf;

use crate::support::{Cc, Sandbox};

fn sample(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HARNESS_SAMPLES").expect("HARNESS_SAMPLES is not set")).join(path)
}

/// The rows below the header.
fn table(path: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(sample(path)).unwrap();
    let rows: Vec<Vec<String>> = text.lines().skip(1).map(|row| row.split('\t').map(String::from).collect()).collect();
    assert!(!rows.is_empty());
    rows
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn junit_validates_against_jenkins_schema() {
    let sandbox = Sandbox::new();
    let junit = crate::reports::hostile_run(&sandbox).out.join("junit.xml");
    duct::cmd!("xmllint", "--noout", "--schema", sample("schemas/junit-10.xsd"), junit).run().unwrap();
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn real_rule_files_load_and_the_runtimes_accept_what_we_make_of_them() {
    let sandbox = Sandbox::with_app(&Cc::named("clang").unwrap(), "-fsanitize=address,undefined");
    for row in table("rule-files/index.tsv") {
        let run = sandbox
            .harness(&format!("exec --suppressions '{}' -- ./app", sample("rule-files").join(&row[0]).display()));
        match &*row[4] {
            "yes" => assert_eq!(run.exits(0).list("rules").len().to_string(), row[3], "{}", row[0]),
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
        let ours = crate::support::repository(&format!("suppressions/rocprofiler/v1/{sanitizer}.supp"));
        assert_eq!(rules(ours.into()), rules(sample(&format!("seeds/rocprofiler-{sanitizer}.supp"))));
    }
}
