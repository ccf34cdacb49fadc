//! The terminal, junit.xml, and the JSON Schemas.

use quick_xml::events::Event;

use crate::support::{Cc, HARNESS, Outcome, Sandbox, has};

/// Every status, with names and output that XML cannot take as they are.
pub fn hostile_run(sandbox: &Sandbox) -> Outcome {
    sandbox.add_program("app", &Cc::gcc(), "steps.c -fsanitize=address,undefined");
    sandbox.write(
        "noise",
        [
            &b"\0\x01\x1b[31m\xff\xef\xbf\xbf]]><a b='&'>\r"[..],
            &vec![b'x'; 300_000],
            b"\x0bthe end",
        ]
        .concat(),
    );
    sandbox.run_suite(
        "-j1",
        r#"name: "<&\">"
tests:
  - {name: "a\tb", command: cat noise; ./app overflow leak}
  - {name: "a b", command: cat noise; ./app exit 1}
  - {name: "\e]]>../../x", command: [./app, raw-exit]}
  - {name: skipped, command: [./app], requires: {files: "<none>"}}
  - {name: passed, command: cat noise; ./app}"#,
    )
}

#[test]
fn junit_holds_one_element_per_verdict_whatever_the_workload_prints() {
    let sandbox = Sandbox::new();
    let run = hostile_run(&sandbox).exits(1);
    let xml = run.file("junit.xml");
    let mut reader = quick_xml::Reader::from_str(&xml);
    let (mut tags, mut names) = (Vec::new(), std::collections::HashSet::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Eof => break,
            Event::Start(tag) | Event::Empty(tag) => {
                let name = format!("{:?}", tag.name());
                assert!(
                    !name.contains("testcase")
                        || names.insert(format!("{:?}", tag.try_get_attribute("name").unwrap()))
                );
                tags.extend(
                    ["failure", "error", "skipped"]
                        .into_iter()
                        .filter(|verdict| name.contains(verdict)),
                );
            }
            _ => {}
        }
    }
    assert_eq!(tags, ["failure", "error", "error", "skipped"]);
    assert!(
        xml.contains("signed-integer-overflow in overflow_sum")
            && xml.contains("direct-leak in lose_block")
            && xml.contains("the end")
    );
    assert!(
        xml.len() < 100_000
            && !xml.contains(|c: char| (c.is_control() && !"\n\t".contains(c)) || c == '\u{ffff}')
    );
    assert!(!run.stdout.contains('\x1b'));
}

#[test]
fn a_terminal_gets_a_bar_and_colour_unless_told_otherwise() {
    if !has("script") {
        return;
    }
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let on_terminal = |variables: &str| {
        let line = format!(
            "env -u CI -u NO_COLOR TERM=xterm {variables} '{}' exec -- ./app sleep 600",
            HARNESS
        );
        let shown = duct::cmd!("script", "-qec", line, "/dev/null")
            .dir(sandbox.path(""))
            .stdin_null()
            .read()
            .unwrap();
        (shown.contains("] 0/1"), shown.contains("\x1b[32m"))
    };
    assert_eq!(
        ["", "NO_COLOR=1"].map(on_terminal),
        [(true, true), (true, false)]
    );
    assert!(!on_terminal("CI=true").0);
}

#[test]
fn a_closed_stdout_is_no_pass_and_the_reports_are_still_written() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let (_, writer) = std::io::pipe().unwrap();
    let output = sandbox
        .command(["exec", "./app"])
        .stdout(writer)
        .output()
        .unwrap();
    Outcome::new(&output, sandbox.path("harness-out"))
        .exits(2)
        .says("cannot write to standard output")
        .has_statuses(&["passed"]);
}

#[test]
fn the_schemas_accept_real_suites_and_reports_and_refuse_mistakes() {
    // The program, since the crate of that name would add a minute to the tests' build.
    if !crate::support::has("jsonschema") {
        return;
    }
    let sandbox = Sandbox::new();
    let is_valid = |format: &str, instance: &serde_json::Value| {
        sandbox.write(
            "schema.json",
            sandbox.harness(&format!("schema {format}")).exits(0).stdout,
        );
        let validate =
            duct::cmd!("jsonschema", sandbox.path("schema.json")).stdin_bytes(instance.to_string());
        validate
            .stderr_null()
            .unchecked()
            .run()
            .unwrap()
            .status
            .success()
    };
    let yaml = |text: &str| serde_saphyr::from_str::<serde_json::Value>(text).unwrap();
    assert!(is_valid(
        "suite",
        &yaml(include_str!("../../suites/rocprof.yaml"))
    ));
    assert!(!is_valid("suite", &yaml("tests: [{name: a, comand: b}]")));
    let mut report = hostile_run(&sandbox).report;
    assert!(is_valid("report", &report));
    report["tests"][0]["status"] = "fine".into();
    assert!(!is_valid("report", &report));
}
