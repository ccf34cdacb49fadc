//! report.html in a real browser, report.sarif, and what GitHub Actions is given.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Cc, Outcome, Sandbox, has};

const SOURCE: &str = "#include <stdlib.h>
void *volatile kept;
void lose(void) { kept = malloc(40); kept = 0; } /* <img src=x> */
int main(void) { lose(); return 0; }
";
const SUITE: &str = r#"name: "</title><img src=x>"
suppressions: [rules.supp]
tests:
  - {name: plain, command: [/bin/true]}
  - {name: "noisy ##[error]", command: "echo '<script>document.body.remove()</script>'; echo ::error::forged; exit 1"}
  - {name: leaky, command: [./app]}"#;

/// An unchecked test, a broken one with hostile output, and a leak in `src/a b,c.c`.
fn run(sandbox: &Sandbox, env: &[(&str, &str)]) -> Outcome {
    sandbox
        .write("src/a b,c.c", SOURCE)
        .write("suite.yaml", SUITE);
    sandbox.write(
        "rules.supp",
        "# Why.\n#: issue=https://example.org/1\nleak:never_called\n",
    );
    let source = sandbox.path("src/a b,c.c");
    duct::cmd!(
        Cc::gcc().0,
        "-g",
        "-fsanitize=address",
        source,
        "-o",
        sandbox.path("app")
    )
    .run()
    .unwrap();
    let run = sandbox.harness_with("run --sanitizer asan suite.yaml", env);
    run.exits(1)
        .has_statuses(&["unchecked", "broken", "failed"])
}

/// The page's body after its script has run.
fn load(sandbox: &Sandbox, fragment: &str) -> String {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --dump-dom";
    let mut arguments: Vec<String> = flags.split(' ').map(String::from).collect();
    // Chromium does not start as root with its sandbox on.
    arguments.extend(
        nix::unistd::geteuid()
            .is_root()
            .then(|| "--no-sandbox".into()),
    );
    arguments.push(format!(
        "--user-data-dir={}",
        sandbox.path("browser").display()
    ));
    arguments.push(format!(
        "file://{}#{fragment}",
        sandbox.path("harness-out/report.html").display()
    ));
    let browser = duct::cmd("chromium", arguments)
        .stdout_capture()
        .stderr_null()
        .start()
        .unwrap();
    let Some(output) = browser.wait_timeout(Duration::from_secs(120)).unwrap() else {
        browser.kill().unwrap();
        panic!("Chromium did not finish");
    };
    String::from_utf8_lossy(&output.stdout)
        .split_once("<body>")
        .expect("a body")
        .1
        .into()
}

/// The first tag of each item that the filter lets through.
fn visible(dom: &str) -> Vec<&str> {
    let items = dom
        .split('<')
        .filter_map(|tag| Some(tag.split_once('>')?.0))
        .filter(|tag| tag.contains("class=\"item"));
    items
        .filter(|tag| !tag.contains("hidden"))
        .filter_map(|tag| tag.split(' ').next())
        .collect()
}

#[test]
fn the_page_leads_with_findings_filters_and_keeps_text_inert() {
    if !has("chromium") {
        return;
    }
    let sandbox = Sandbox::new();
    run(&sandbox, &[]);
    let dom = load(&sandbox, "");
    let marks = [
        "direct-leak",
        "kept = malloc(40)",
        "<dt>Cure",
        "leak:never_called",
        "<h2>Tests",
    ];
    assert!(
        marks.map(|mark| dom.find(mark).expect(mark)).is_sorted(),
        "{dom}"
    );
    assert!(
        dom.contains("&lt;script&gt;document.body.remove()")
            && dom.contains("/* &lt;img src=x&gt; */"),
        "{dom}"
    );
    assert_eq!(
        (dom.matches("<script").count(), dom.matches("<img").count()),
        (1, 0)
    );
    assert!(dom.contains("<a href=\"https://example.org/1\""), "{dom}");
    assert_eq!(visible(&dom)[..4], ["details", "article", "article", "tr"]);

    let filtered = load(&sandbox, "filter=LEAKY+direct-leak");
    assert_eq!(visible(&filtered), ["details", "tr"]);
    assert!(
        filtered.contains("<section id=\"rules\" hidden"),
        "{filtered}"
    );
}

#[test]
fn sarif_places_findings_and_tells_of_tests_that_went_wrong() {
    let sandbox = Sandbox::new();
    let run = run(&sandbox, &[]);
    assert!(
        !run.stdout.lines().any(|line| line.starts_with("::")),
        "{run}"
    );
    let sarif: Value = serde_json::from_str(&run.file("report.sarif")).unwrap();
    let (result, invocation) = (
        &sarif["runs"][0]["results"][0],
        &sarif["runs"][0]["invocations"][0],
    );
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
    assert_eq!(invocation["executionSuccessful"], false);
    let notifications = invocation["toolExecutionNotifications"].to_string();
    assert!(
        notifications.contains("plain is unchecked") && notifications.contains("is broken"),
        "{notifications}"
    );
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
    let run = run(&sandbox, &env);

    let (before, rest) = run.stdout.split_once("::stop-commands::").unwrap();
    let (token, rest) = rest.split_once('\n').unwrap();
    let (fenced, after) = rest.split_once(&format!("\n::{token}::\n")).unwrap();
    assert!(
        !before.contains("##[") && fenced.contains("::error::forged") && !after.contains("forged"),
        "{run}"
    );
    assert!(
        after.starts_with("::error file=a b%2Cc.c,line=3,title=direct-leak in lose"),
        "{run}"
    );
    assert!(
        after.contains("\n::warning title=unchecked%3A plain%2C noisy"),
        "{run}"
    );
    let summary = sandbox.read("summary.md");
    assert!(
        summary.starts_with("earlier\n") && summary.contains(r"| direct\-leak in lose"),
        "{summary}"
    );
}
