//! Tests that the command which reproduces a test can be copied from each rendering.

use serde_json::json;

use super::conclusion;
use crate::report::{Report, github, html, junit};

/// A command that is longer than any limit on text, and holds what the formats treat specially.
fn awkward_command() -> String {
    let long_word = "é".repeat(9000);
    format!("harness exec -- 'two  blanks' 'a\ttab' '##[x] ::y:: <b> &amp; \"%0A\"' {long_word} z")
}

/// A report that shows `command` twice: for a test's finding, and for the same test's problem.
fn report_with(command: &str) -> Report {
    let report = json!({
        "schema_version": 1,
        "fingerprint_version": 1,
        "run": {},
        "summary": {},
        "tests": [{
            "name": "test",
            "status": "failed",
            "checked": false,
            "reason": "it leaks",
            "findings": ["f"],
            "problems": [{ "status": "broken", "cause": "it crashed", "cure": null }],
            "reproduce": command,
        }],
        "findings": [{
            "fingerprint": "f",
            "sanitizer": "lsan",
            "kind": "direct-leak",
            "disposition": "unsuppressed",
            "occurrences": 1,
            "bytes": 1,
            "objects": 1,
            "message": "",
            "details": [],
            "stacks": [],
            "locations": [],
            "tests": ["test"],
        }],
        "rules": [],
        "rule_files": [],
    });
    serde_json::from_value(report).unwrap()
}

/// The commands in a conclusion, as one would copy them from a terminal.
fn commands_in(conclusion: &str) -> Vec<String> {
    crate::text::strip_escapes(conclusion)
        .lines()
        .filter_map(|line| line.strip_prefix("  reproduce: "))
        .map(String::from)
        .collect()
}

#[test]
fn the_terminal_prints_the_command_as_it_is_stored() {
    let command = awkward_command();
    let printed = conclusion(&report_with(&command), "out", "/repo");
    assert_eq!(commands_in(&printed), [command.as_str(); 2]);

    let printed_on_github = github::without_commands(&printed);
    assert_eq!(commands_in(&printed_on_github), [command.as_str(); 2]);
}

#[test]
fn the_command_in_a_foreign_report_cannot_steer_the_terminal() {
    let printed = conclusion(&report_with("a\x1b[2J\nb"), "out", "/repo");
    assert_eq!(commands_in(&printed), [r"a\u{1b}[2J\nb"; 2]);
}

#[test]
fn junit_holds_the_command_as_it_is_stored() {
    let command = awkward_command();
    let mut bytes = Vec::new();
    junit::write(&report_with(&command), &mut bytes).unwrap();

    let document = roxmltree::Document::parse(str::from_utf8(&bytes).unwrap()).unwrap();
    let mut nodes = document.descendants();
    let failure = nodes.find(|node| node.has_tag_name("failure")).unwrap();
    let last_line = failure.text().unwrap().lines().last().unwrap();
    assert_eq!(last_line, format!("reproduce: {command}"));
}

#[test]
fn the_html_page_holds_the_command_as_it_is_stored() {
    let command = awkward_command();
    let snippets = html::Snippets::default();
    let mut bytes = Vec::new();
    html::write(&report_with(&command), &snippets, "/repo", &mut bytes).unwrap();

    let page = String::from_utf8(bytes).unwrap();
    let fields: Vec<&str> = page.split("<dt>Reproduce</dt><dd>").skip(1).collect();
    assert_eq!(fields.len(), 2);
    for field in fields {
        let (markup, _) = field.split_once("</dd>").unwrap();
        let code = roxmltree::Document::parse(markup).unwrap();
        assert_eq!(code.root_element().text(), Some(command.as_str()));
    }
}
