//! The HTML pages in a real browser, report.sarif, and what GitHub Actions is given.

use serde_json::{Value, json};

use crate::reports::save_log_of_vendor_leaks;
use crate::support::{Browser, Outcome, Sandbox, has, repository};

/// A program that leaks on line 3, beside a comment that looks like HTML.
const SOURCE: &str = "\
#include <stdlib.h>
void *volatile kept;
void lose(void) { kept = malloc(40); kept = 0; } /* <img src=x> */
int main(void) { lose(); return 0; }
";

const SUITE: &str = r#"
name: "</title><img src=x>"
suppressions: [rules.supp]
tests:
  - name: plain
    command: [/bin/true]
  - name: "noisy ##[error]"
    command: "echo '<script>document.body.remove()</script>'; echo ::error::forged; exit 1"
  - name: leaky
    command: [./app]
"#;

const RULES: &str = "\
# Why.
#: issue=https://example.org/1
leak:never_called
";

/// Runs an unchecked test, a broken one with hostile output, and one that leaks in `src/a b,c.c`.
fn run_three_tests(sandbox: &Sandbox, env: &[(&str, &str)]) -> Outcome {
    sandbox
        .write("src/a b,c.c", SOURCE)
        .write("suite.yaml", SUITE)
        .write("rules.supp", RULES);
    let source = sandbox.path("src/a b,c.c");
    sandbox.prepare(&format!(
        "gcc -g -fsanitize=address '{}' -o app",
        source.display()
    ));
    sandbox
        .harness_with("run --sanitizer asan suite.yaml", env)
        .exits(1)
        .has_statuses(&["unchecked", "broken", "failed"])
}

/// The element's name of each item that the page's filter lets through.
fn visible_items(body: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for after_bracket in body.split('<') {
        let Some((tag, _)) = after_bracket.split_once('>') else {
            continue;
        };
        if tag.contains("class=\"item") && !tag.contains("hidden") {
            names.push(tag.split(' ').next().unwrap());
        }
    }
    names
}

/// One browser serves all the pages, since starting it takes longer than the rest.
#[test]
fn the_pages_work_in_a_browser() {
    if !has("chromium") {
        return;
    }
    let mut browser = Browser::start();
    the_page_leads_with_findings_filters_and_keeps_text_inert(&mut browser);
    the_page_leads_from_a_rule_to_its_findings_and_back(&mut browser);
    the_pages_of_the_planted_bugs_and_their_history_are_readable(&mut browser);
}

/// Asserts that the open page can be read at any width and in either scheme, and behaves.
#[track_caller]
fn assert_readable(browser: &mut Browser) {
    for (width, scheme) in [
        (1280, "light"),
        (1280, "dark"),
        (360, "light"),
        (360, "dark"),
    ] {
        browser.emulate(width, scheme);
        let flaws = browser.evaluate(include_str!("support/looks.js"));
        assert_eq!(flaws, json!([]), "{width} pixels wide, {scheme}");
    }
    assert_eq!(browser.complaints(), Vec::<&Value>::new());
}

fn the_pages_of_the_planted_bugs_and_their_history_are_readable(browser: &mut Browser) {
    let sandbox = Sandbox::new();
    let suite = repository("suites/planted-bugs.yaml");
    let run = format!("run --filter 'growth|forgotten|deadlock' '{suite}'");
    sandbox.harness(&run).exits(1);
    browser.open(&sandbox.path("harness-out/report.html"));
    assert_ne!(
        browser.evaluate("document.querySelectorAll('.plot').length"),
        0
    );
    assert_readable(browser);

    let runs = repository("harness/tests/released/v1/project/runs");
    // These have what the planted bugs lack: a baseline, a shutdown window and coverage.
    let merge = format!("merge --out merged '{runs}/night' '{runs}/coverage'");
    sandbox.harness(&merge).exits(1);
    browser.open(&sandbox.path("merged/report.html"));
    assert_readable(browser);

    let history = format!("history harness-out '{runs}/night' '{runs}/shard-1'");
    sandbox.harness(&history).exits(0);
    browser.open(&sandbox.path("harness-history/history.html"));
    assert_readable(browser);
    let filtered = browser.body_at("filter=open+growth");
    assert_eq!(visible_items(&filtered)[0], "article");
    assert!(
        filtered.contains("<section id=\"nights\" hidden"),
        "{filtered}"
    );
}

fn the_page_leads_with_findings_filters_and_keeps_text_inert(browser: &mut Browser) {
    let sandbox = Sandbox::new();
    run_three_tests(&sandbox, &[]);
    browser.open(&sandbox.path("harness-out/report.html"));
    let body = browser.body_at("findings");
    let in_order = [
        "direct-leak",
        "kept = malloc(40)",
        "<dt>Cure",
        "leak:never_called",
        "<h2>Tests",
    ];
    let positions = in_order.map(|mark| body.find(mark).expect(mark));
    assert!(positions.is_sorted(), "{body}");
    assert_eq!(
        visible_items(&body)[..4],
        ["details", "article", "article", "tr"]
    );
    assert!(body.contains("<a href=\"https://example.org/1\""), "{body}");

    // The workload's markup is shown as text, and the only script is the page's own.
    assert!(
        body.contains("&lt;script&gt;document.body.remove()"),
        "{body}"
    );
    assert!(body.contains("/* &lt;img src=x&gt; */"), "{body}");
    assert_eq!(body.matches("<script").count(), 1);
    assert_eq!(body.matches("<img").count(), 0);
    assert_readable(browser);

    let filtered = browser.body_at("filter=LEAKY+direct-leak");
    assert_eq!(visible_items(&filtered), ["details", "tr"]);
    assert!(
        filtered.contains("<section id=\"rules\" hidden"),
        "{filtered}"
    );
}

fn the_page_leads_from_a_rule_to_its_findings_and_back(browser: &mut Browser) {
    let sandbox = Sandbox::new();
    save_log_of_vendor_leaks(&sandbox);
    sandbox
        .harness("triage --suppressions a.supp job.log")
        .exits(0);

    let page = sandbox.path("harness-out/report.html");
    browser.open(&page);
    let at_rule = browser.body_at("rule-1");
    let (_, list) = at_rule.split_once("class=\"excused\" open").unwrap();
    let (_, link) = list.split_once("href=\"#").unwrap();
    let (largest, _) = link.split_once('"').unwrap();

    browser.open(&page);
    let at_finding = browser.body_at(largest);
    assert_eq!(at_finding.matches(" open=\"\"").count(), 1);
    let (_, from_card) = at_finding.split_once(" open=\"\"").unwrap();
    let (card, _) = from_card.split_once("</dl>").unwrap();
    assert!(card.contains("value=\"1\">vendor_5"), "{card}");
    assert!(card.contains("href=\"#rule-1\""), "{card}");
    assert_readable(browser);
}

#[test]
fn sarif_places_findings_and_tells_of_tests_that_went_wrong() {
    let sandbox = Sandbox::new();
    let run = run_three_tests(&sandbox, &[]);
    // Outside GitHub Actions, no workflow command is printed.
    assert!(
        !run.stdout.lines().any(|line| line.starts_with("::")),
        "{run}"
    );

    let sarif: Value = serde_json::from_str(&run.file("report.sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        place["artifactLocation"],
        json!({ "uri": "src/a%20b%2Cc.c", "uriBaseId": "%SRCROOT%" })
    );
    assert_eq!(place["region"]["startLine"], 3);
    assert_eq!(
        result["partialFingerprints"]["harness/v1"],
        run.column("findings", "fingerprint")[0]
    );
    assert_eq!(result.get("baselineState"), None);

    let invocation = &sarif["runs"][0]["invocations"][0];
    assert_eq!(invocation["executionSuccessful"], false);
    let notifications = invocation["toolExecutionNotifications"].to_string();
    assert!(
        notifications.contains("plain is unchecked"),
        "{notifications}"
    );
    assert!(notifications.contains("is broken"), "{notifications}");
}

#[test]
fn github_gets_annotations_and_a_summary_but_no_commands_from_the_workload() {
    let sandbox = Sandbox::new();
    sandbox.write("summary.md", "earlier\n");
    let workspace = sandbox.path("src").display().to_string();
    let env = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_WORKSPACE", &workspace),
        ("GITHUB_STEP_SUMMARY", "summary.md"),
    ];
    let run = run_three_tests(&sandbox, &env);

    // GitHub obeys no command between `::stop-commands::TOKEN` and `::TOKEN::`.
    let (before, from_token) = run.stdout.split_once("::stop-commands::").unwrap();
    let (token, rest) = from_token.split_once('\n').unwrap();
    let (fenced, after) = rest.split_once(&format!("\n::{token}::\n")).unwrap();
    assert!(!before.contains("##["), "{run}");
    assert!(fenced.contains("::error::forged"), "{run}");
    assert!(!after.contains("forged"), "{run}");

    let error = "::error file=a b%2Cc.c,line=3,title=direct-leak in lose";
    let warning = "\n::warning title=unchecked%3A plain%2C noisy";
    assert!(after.starts_with(error), "{run}");
    assert!(after.contains(warning), "{run}");

    let summary = sandbox.read("summary.md");
    assert!(summary.starts_with("earlier\n"), "{summary}");
    assert!(summary.contains(r"| direct\-leak in lose"), "{summary}");
}
