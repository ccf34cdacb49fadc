//! The terminal, junit.xml, and the JSON Schemas.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Cc, HARNESS, Outcome, Sandbox, has, items, text};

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

/// A tool that leaks in its initializer, which a library reaches through `std::call_once`.
const CALLBACK: &str = r#"
#include <mutex>
void *volatile kept;
void tool_init() { kept = new char[1234]; kept = nullptr; }
void invoke_clients() { static std::once_flag once; std::call_once(once, tool_init); }
void initialize() { static std::once_flag once; std::call_once(once, invoke_clients); }
template <int depth> void layer() { layer<depth - 1>(); }
template <> void layer<0>() { initialize(); }
int main() { layer<70>(); }
"#;

#[test]
fn a_long_stack_is_folded_around_its_owner_its_caller_and_main() {
    let sandbox = Sandbox::new();
    sandbox.write("app.cpp", CALLBACK).shell(
        "g++ -g -pthread -fsanitize=address app.cpp -o app
         ASAN_OPTIONS=fast_unwind_on_malloc=0:malloc_context_size=128 ./app 2> job.log",
    );
    let run = sandbox.harness("triage job.log").exits(1);
    let frames = items(&run.list("findings")[0]["stacks"][0]["frames"]);
    for shown in [run.stdout.clone(), run.file("junit.xml")] {
        for function in ["tool_init", "invoke_clients", "main"] {
            let is_named = |frame: &Value| text(&frame["function"]).starts_with(function);
            let number = frames.iter().position(is_named).unwrap();
            assert!(shown.contains(&format!("#{number} {function}")), "{shown}");
        }
        assert_eq!(shown.matches("standard-library frames").count(), 2);
        assert!(shown.contains("more frames"), "{shown}");
        assert!(!shown.contains("call_once"), "{shown}");
    }
    let page = run.file("report.html");
    assert_eq!(page.matches("standard-library frames</summary>").count(), 2);
    assert!(page.contains("call_once"));
}

/// Saves the log of a program in which `vendor_1` to `vendor_5` leak 10 to 50 bytes.
pub fn save_log_of_vendor_leaks(sandbox: &Sandbox) {
    let source = "
#include <stdlib.h>
void *volatile kept;
#define LEAK(n) void vendor_##n(void) { kept = malloc(n * 10); kept = 0; }
LEAK(1) LEAK(2) LEAK(3) LEAK(4) LEAK(5)
int main(void) { vendor_1(); vendor_2(); vendor_3(); vendor_4(); vendor_5(); }";
    sandbox
        .write("app.c", source)
        .write("a.supp", "leak:never_called\nleak:vendor_\n")
        .shell("gcc -g -fsanitize=address app.c -o app && ./app 2> job.log");
}

#[test]
fn a_rule_leads_to_what_it_hid_also_after_a_merge_and_in_an_audit() {
    let sandbox = Sandbox::new();
    save_log_of_vendor_leaks(&sandbox);
    sandbox.write("b.supp", "leak:vendor_5\n");
    let first = sandbox
        .harness("triage --out 1 --suppressions a.supp job.log")
        .exits(0);
    assert!(!first.stdout.contains("vendor_5"), "{first}");
    assert!(!first.file("report.sarif").contains("vendor_5"));
    sandbox
        .harness("triage --out 2 --suppressions b.supp --suppressions a.supp job.log")
        .exits(0);

    let merged = sandbox.harness("merge 1 2").exits(0);
    let mut fingerprints = merged.column("findings", "fingerprint");
    fingerprints.sort_unstable();
    assert_eq!(merged.rule("leak:vendor_")["findings"], json!(fingerprints));
    assert_eq!(items(&merged.rule("leak:vendor_5")["findings"]).len(), 1);
    assert_eq!(merged.rule("leak:never_called")["findings"], json!([]));

    let audit = sandbox
        .harness("suppressions audit 1 2")
        .says("    direct-leak in vendor_4 at app.c:5  80 bytes in 2 objects  ")
        .says("    … and 2 more findings\n")
        .says("--json lists all");
    assert!(!audit.stdout.contains("vendor_1"), "{audit}");
    let audit = sandbox.harness("suppressions audit --json 1 2").json();
    let findings = items(&audit["rules"][1]["findings"]);
    let bytes: Vec<&Value> = findings.iter().map(|finding| &finding["bytes"]).collect();
    assert_eq!(bytes, [80, 60, 50, 40, 20]);
    assert_eq!(
        findings[0]["stacks"][0]["frames"][1]["function"],
        "vendor_4"
    );
}
