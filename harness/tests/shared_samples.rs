//! Checks against other people's files, which are not part of the project.
//!
//! `.ci/run` names their folder in `HARNESS_SAMPLES` and runs these tests with `--ignored`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::profiles::coverage_json;
use crate::reports::hostile_run;
use crate::support::{Cc, Outcome, Sandbox, items, repository, text};

fn sample(path: &str) -> String {
    let folder = std::env::var("HARNESS_SAMPLES").expect("HARNESS_SAMPLES is not set");
    format!("{folder}/{path}")
}

/// The rows of a tab-separated table below its header.
fn table(path: &str) -> Vec<Vec<String>> {
    let content = fs::read_to_string(sample(path)).unwrap();
    let mut rows = Vec::new();
    for line in content.lines().skip(1) {
        rows.push(line.split('\t').map(String::from).collect());
    }
    assert!(!rows.is_empty());
    rows
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn junit_validates_against_jenkins_schema() {
    let sandbox = Sandbox::new();
    let junit = hostile_run(&sandbox).out.join("junit.xml");
    let schema = sample("schemas/junit-10.xsd");
    let validation = duct::cmd!("xmllint", "--noout", "--schema", schema, junit);
    validation.run().unwrap();
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn real_rule_files_load_and_the_runtimes_accept_what_we_make_of_them() {
    let sandbox = Sandbox::with_app(&Cc::clang().unwrap(), "-fsanitize=address,undefined");
    for row in table("rule-files/index.tsv") {
        let [name, _, _, rule_count, is_rule_file, ..] = row.as_slice() else {
            panic!("{row:?}")
        };
        let file = sample(&format!("rule-files/{name}"));
        let run = sandbox.harness(&format!("exec --suppressions '{file}' -- ./app"));
        if is_rule_file != "yes" {
            run.exits(2).says("ignorelist");
            continue;
        }
        // One of the files hides all that `realloc` allocates, so no test can pass under it.
        let run = if rules_in(&file).iter().any(|rule| rule == "leak:realloc") {
            run.exits(3).says("hides every leak of an allocator")
        } else {
            run.exits(0)
        };
        assert_eq!(&run.list("rules").len().to_string(), rule_count, "{name}");
    }
}

/// The lines of a rule file that are neither comments nor blank.
fn rules_in(path: &str) -> Vec<String> {
    let content = fs::read_to_string(path).unwrap();
    content
        .lines()
        .filter(|line| line.starts_with(char::is_alphabetic))
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn v1_has_upstreams_rules() {
    for sanitizer in ["lsan", "ubsan"] {
        let ours = repository(&format!("suppressions/rocprofiler/v1/{sanitizer}.supp"));
        let upstreams = sample(&format!("seeds/rocprofiler-{sanitizer}.supp"));
        assert_eq!(rules_in(&ours), rules_in(&upstreams));
    }
}

/// Compares what `triage` found with a row of `logs/expected.tsv`, where `-` stands for nothing.
fn assert_matches_row(run: &Outcome, row: &[String]) {
    let [name, _, _, reports, kinds, bytes, function, ..] = row else {
        panic!("{row:?}")
    };
    let mut found_reports = 0;
    let mut found_bytes = 0;
    let mut found_kinds = BTreeSet::new();
    let mut has_function = false;
    // The table counts no GPU fault lines, and does not tell UBSan's kinds apart.
    for finding in run.list("findings") {
        match text(&finding["sanitizer"]) {
            "gpu" => continue,
            "ubsan" => found_kinds.insert("ubsan"),
            _ => found_kinds.insert(text(&finding["kind"])),
        };
        found_reports += finding["occurrences"].as_u64().unwrap();
        found_bytes += finding["bytes"].as_u64().unwrap();
        has_function |= finding["stacks"].to_string().contains(function);
    }
    assert_eq!(&found_reports.to_string(), reports, "{name}");
    assert_eq!(&found_bytes.to_string(), bytes, "{name}");
    let expected_kinds = kinds.split(',').filter(|kind| *kind != "-").collect();
    assert_eq!(found_kinds, expected_kinds, "{name}");
    assert!(function == "-" || has_function, "{name}");
}

/// The log as a CI system might store it: with times, prefixes, colour codes and CRLF.
fn dressed(log: &str) -> String {
    let mut stored = String::new();
    for (index, line) in log.lines().enumerate() {
        stored += &format!("2026-01-02T03:04:05.{index:07}Z job_1  | 7: \x1b[0m{line}\r\n");
    }
    stored
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn real_logs_give_their_expected_values_however_they_are_dressed() {
    let sandbox = Sandbox::new();
    for row in table("logs/expected.tsv") {
        let name = &row[0];
        let log = fs::read_to_string(sample(&format!("logs/{name}"))).unwrap();
        let run = sandbox.write("a.log", &log).harness("triage a.log");
        assert!(matches!(run.code, 1 | 3), "{name}: {run}");
        assert_matches_row(&run, &row);

        let again = sandbox
            .write("a.log", dressed(&log))
            .harness("triage a.log");
        assert_eq!(again.code, run.code, "{name}");
        assert_eq!(
            again.column("findings", "fingerprint"),
            run.column("findings", "fingerprint"),
            "{name}"
        );
    }
}

/// What `llvm-profdata-19 show` prints, if it accepts the file.
fn shown_by_llvm(flags: &[&str], file: &str) -> Option<String> {
    let arguments = [&["show", "--all-functions"], flags, &[file]].concat();
    let command = duct::cmd("llvm-profdata-19", arguments).stderr_null();
    command.read().ok()
}

/// One field of each item in a list of `coverage --json`, by the item's name.
fn by_name<T: DeserializeOwned>(list: &Value, field: &str) -> BTreeMap<String, T> {
    let mut values = BTreeMap::new();
    for item in items(list) {
        let value = T::deserialize(&item[field]).unwrap();
        values.insert(text(&item["name"]).to_owned(), value);
    }
    values
}

/// The paths of the profiles of one kind, `instr` or `sample`.
fn profiles(kind: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for row in table("profiles/index.tsv") {
        if row[2] == kind {
            paths.push(sample(&format!("profiles/{}", row[0])));
        }
    }
    assert!(!paths.is_empty());
    paths
}

/// Whether each function has a counter above zero, in the output of `llvm-profdata show --counts`.
fn executed_by_name(shown: &str) -> BTreeMap<String, bool> {
    let mut executed = BTreeMap::new();
    let mut function = "";
    for line in shown.lines() {
        if let Some(indented) = line.strip_prefix("  ")
            && let Some(name) = indented.strip_suffix(':')
        {
            function = name;
            executed.entry(name.to_owned()).or_insert(false);
        } else if line.starts_with("    Function count:") || line.starts_with("    Block counts:") {
            *executed.get_mut(function).unwrap() |= line.contains(|c| matches!(c, '1'..='9'));
        }
    }
    executed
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
        let context_sensitive = shown_by_llvm(&["--counts", "--showcs"], &file).unwrap();
        let expected = executed_by_name(&format!("{plain}\n{context_sensitive}"));
        let ours = coverage_json(&sandbox, &format!("'{file}'"));
        assert_eq!(
            by_name::<bool>(&ours["functions"], "executed"),
            expected,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs HARNESS_SAMPLES"]
fn sample_profiles_read_as_llvm_shows_them() {
    // This captures the name and the samples of each copy of a function, inlined or not.
    let copy = regex::Regex::new(
        r"(?m)(?:^Function: (?:.* @ )?|inlined callee: )(.*): (?:CFG checksum \d+\n)?(\d+), ",
    )
    .unwrap();
    for file in profiles("sample") {
        let shown = shown_by_llvm(&["--sample"], &file).unwrap();
        let mut expected = BTreeMap::<String, u64>::new();
        for found in copy.captures_iter(&shown) {
            let (_, [name, samples]) = found.extract();
            // LLVM 19 takes the newer `vtables` lines for inlined functions.
            if !name.starts_with("vtables ") {
                *expected.entry(name.into()).or_default() += samples.parse::<u64>().unwrap();
            }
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
    let profile = sample("seeds/instrumentation.proftext");
    let samples = sample("seeds/sample-unindented.prof");
    let arguments = format!("--samples '{samples}' '{profile}'");
    let sandbox = Sandbox::new();
    let coverage = coverage_json(&sandbox, &arguments);

    let functions = by_name::<bool>(&coverage["functions"], "executed");
    assert_eq!(functions.len(), 25);
    let executed: Vec<_> = functions.keys().filter(|name| functions[*name]).collect();
    assert_eq!(executed, ["main"]);

    let hot = items(&coverage["hot_unexercised"]);
    assert_eq!(hot.len(), 10);
    assert_eq!(hot[0], json!({"name": "test", "samples": 63067}));
    sandbox
        .harness(&format!("coverage {arguments}"))
        .says("nesting is lost");
}
