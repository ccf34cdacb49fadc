//! The terminal, junit.xml, and the JSON Schemas.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{Cc, HARNESS, Outcome, Sandbox, has};

/// A run with every status, and with names and output that XML cannot take as they are.
pub fn hostile_run(sandbox: &Sandbox) -> Outcome {
    let mut noise = b"\0\x01\x1b[31m\xff\xef\xbf\xbf]]><a b='&'>\r".to_vec();
    noise.extend(b"x".repeat(300_000));
    noise.extend(b"\x0bthe end");
    let suite = r#"
        name: "<&\">"
        tests:
          - {name: "a\tb", command: cat noise; ./app overflow leak}
          - {name: "a b", command: cat noise; ./app exit 1}
          - {name: "\e]]>../../x", command: [./app, raw-exit]}
          - {name: skipped, command: [./app], requires: {files: "<none>"}}
          - {name: passed, command: cat noise; ./app}"#;
    sandbox.add_program("app", &Cc::gcc(), "steps.c -fsanitize=address,undefined");
    sandbox.write("noise", noise).run_suite("-j1", suite)
}

fn is_unfit_for_xml(character: char) -> bool {
    character == '\u{ffff}' || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[test]
fn junit_holds_one_element_per_verdict_whatever_the_workload_prints() {
    let sandbox = Sandbox::new();
    let run = hostile_run(&sandbox).exits(1);
    let xml = run.file("junit.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let mut names = HashSet::new();
    let mut verdicts = Vec::new();
    for element in document.descendants() {
        match element.tag_name().name() {
            "testcase" => assert!(names.insert(element.attribute("name")), "{element:?}"),
            verdict @ ("failure" | "error" | "skipped") => verdicts.push(verdict),
            _ => {}
        }
    }
    assert_eq!(verdicts, ["failure", "error", "error", "skipped"]);
    assert!(xml.contains("signed-integer-overflow in overflow_sum"));
    assert!(xml.contains("direct-leak in lose_block"));
    assert!(xml.contains("the end"));
    assert!(xml.len() < 100_000);
    assert!(!xml.contains(is_unfit_for_xml));
    assert!(!run.stdout.contains('\x1b'));
}

/// What a terminal receives from a run that lasts long enough to draw its progress bar.
fn shown_on_terminal(sandbox: &Sandbox, variables: &str) -> String {
    let line =
        format!("env -u CI -u NO_COLOR TERM=xterm {variables} '{HARNESS}' exec -- ./app sleep 600");
    duct::cmd!("script", "-qec", line, "/dev/null")
        .dir(sandbox.path(""))
        .stdin_null()
        .read()
        .unwrap()
}

#[test]
fn a_terminal_gets_a_bar_and_colour_unless_told_otherwise() {
    const BAR: &str = "] 0/1";
    const GREEN: &str = "\x1b[32m";
    if !has("script") {
        return;
    }
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let usual = shown_on_terminal(&sandbox, "");
    assert!(usual.contains(BAR) && usual.contains(GREEN), "{usual:?}");
    let plain = shown_on_terminal(&sandbox, "NO_COLOR=1");
    assert!(plain.contains(BAR) && !plain.contains(GREEN), "{plain:?}");
    let in_ci = shown_on_terminal(&sandbox, "CI=true");
    assert!(!in_ci.contains(BAR), "{in_ci:?}");
}

#[test]
fn a_closed_stdout_is_no_pass_and_the_reports_are_still_written() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = sandbox.command(["exec", "./app"]).stdout(writer).output();
    sandbox
        .outcome(&output.unwrap())
        .exits(2)
        .says("cannot write to standard output")
        .has_statuses(&["passed"]);
}

/// Whether `instance` fits the schema that `harness schema FORMAT` prints.
///
/// It asks the program `jsonschema`, since the crate would add a minute to the tests' build.
fn fits_schema(sandbox: &Sandbox, format: &str, instance: &Value) -> bool {
    let schema = sandbox.harness(&format!("schema {format}")).exits(0);
    sandbox.write("schema.json", schema.stdout);
    let validation = duct::cmd!("jsonschema", sandbox.path("schema.json"))
        .stdin_bytes(instance.to_string())
        .stderr_null()
        .unchecked()
        .run();
    validation.unwrap().status.success()
}

#[test]
fn the_schemas_accept_real_suites_and_reports_and_refuse_mistakes() {
    if !has("jsonschema") {
        return;
    }
    let sandbox = Sandbox::new();
    let shipped = serde_saphyr::from_str(include_str!("../../suites/rocprof.yaml")).unwrap();
    assert!(fits_schema(&sandbox, "suite", &shipped));
    let misspelt = serde_saphyr::from_str("tests: [{name: a, comand: b}]").unwrap();
    assert!(!fits_schema(&sandbox, "suite", &misspelt));

    let mut report = hostile_run(&sandbox).report;
    assert!(fits_schema(&sandbox, "report", &report));
    report["tests"][0]["status"] = "fine".into();
    assert!(!fits_schema(&sandbox, "report", &report));
}
