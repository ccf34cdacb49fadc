//! `history`, over real runs.

use serde_json::{Value, json};

use crate::support::{Cc, Sandbox, has, items, repository};

fn suite(steps_of_a: &str) -> String {
    format!(
        "name: night\nsanitizer: lsan\nsuppressions: [a.supp]\ntests:\n\
         - {{name: a, command: [./app, {steps_of_a}]}}\n\
         - {{name: b, command: [./app, vendor-leak]}}\n"
    )
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    sandbox.write("a.supp", "# Why.\nleak:vendor_leak\n");
    sandbox
}

/// Runs the suite with `flags`, as a CI job at `commit` would.
fn night(sandbox: &Sandbox, flags: &str, steps_of_a: &str, commit: &str) -> i32 {
    sandbox.write("suite.yaml", suite(steps_of_a));
    let line = format!("run {flags} suite.yaml");
    sandbox
        .harness_with(&line, &[("CI_COMMIT_SHA", commit)])
        .code
}

fn history(sandbox: &Sandbox, runs: &str) -> Value {
    let printed = sandbox.harness(&format!("history --json {runs}")).exits(0);
    serde_json::from_str(&printed.stdout).unwrap()
}

#[test]
fn a_leak_is_followed_from_its_commit_to_its_fix_and_back() {
    let sandbox = sandbox();
    assert_eq!(night(&sandbox, "--out clean", "chdir", "c1"), 0);
    assert_eq!(night(&sandbox, "--out leaky", "leak", "c2"), 1);
    assert_eq!(night(&sandbox, "--out other --filter b", "chdir", "c3"), 0);
    assert_eq!(night(&sandbox, "--out mended", "chdir", "c4"), 0);
    assert_eq!(night(&sandbox, "--out back", "leak", "c5"), 1);

    let open = history(&sandbox, "other leaky clean");
    let finding = &open["findings"][0];
    assert_eq!(finding["state"], "open");
    assert_eq!(finding["commit_range"], "c1..c2");
    assert_eq!(finding["unconfirmed"], "`a` is not in this run");
    assert_eq!(open["tests"], json!([]));
    let bytes = sandbox.harness("merge clean").rule("leak:vendor_leak")["bytes"].clone();
    assert_eq!(open["rules"][0]["bytes"], json!([bytes, bytes, bytes]));

    let fixed = history(&sandbox, "mended leaky/report.json clean");
    assert_eq!(fixed["findings"][0]["state"], "fixed");
    assert_eq!(fixed["findings"][0]["gone_since"]["commit"]["id"], "c4");

    // A run that was killed has only its journal.
    sandbox.prepare("rm back/report.json && sed -i '$d' back/journal.jsonl");
    sandbox
        .harness("history --out pages back clean mended other leaky")
        .exits(0)
        .says("5 nights")
        .says("intermittent")
        .says("came in c1..c2");
    assert!(
        sandbox
            .read("pages/history.html")
            .contains("1 intermittent")
    );
}

#[test]
fn shards_their_merge_and_their_copies_make_one_night() {
    let sandbox = sandbox();
    night(&sandbox, "--out one --shard 1/2", "leak", "c1");
    night(&sandbox, "--out two --shard 2/2", "leak", "c1");
    let merged = sandbox.harness("merge --out both one two");
    assert_eq!(merged.report["run"]["commit"]["id"], "c1");
    sandbox.prepare("cp -r one copy && mkdir empty");
    for runs in ["two one", "both", "one both two", "one copy two two empty"] {
        let history = history(&sandbox, runs);
        let [night] = items(&history["nights"]) else {
            panic!("{runs}: {history}");
        };
        assert_eq!(night["tests"], 2, "{runs}");
        assert_eq!(night["is_partial"], false, "{runs}");
    }
}

#[test]
fn released_reports_are_read_and_damaged_ones_are_named() {
    let sandbox = Sandbox::new();
    let runs = repository("harness/tests/released/v1/project/runs");
    sandbox.prepare(&format!("cp -r '{runs}'/* . && cp -r night twice"));
    let all = "night twice shard-1 shard-2 interrupted triage coverage every-key";
    let history = history(&sandbox, all);
    assert_eq!(items(&history["notices"]).len(), 1, "{history}");
    let night: Value = serde_json::from_str(&sandbox.read("night/report.json")).unwrap();
    for finding in items(&night["findings"]) {
        let mut followed = items(&history["findings"]).iter();
        let is_followed = followed.any(|one| one["kind"] == finding["kind"]);
        assert!(
            is_followed || finding["disposition"] == "suppressed",
            "{finding}"
        );
    }

    sandbox.prepare("truncate -s 5000 twice/report.json && mkdir empty");
    for (runs, message) in [
        (
            "shard-1 twice",
            "twice/report.json is not a whole report.json",
        ),
        ("night nowhere", "cannot open nowhere"),
        ("empty", "empty holds no report.json"),
    ] {
        let line = format!("history {runs}");
        sandbox.harness(&line).exits(2).says(message);
    }
}

#[test]
fn git_tells_the_commit_of_the_suites_folder_and_whether_it_is_dirty() {
    if !has("git") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "code/suite.yaml",
        "tests: [{name: a, command: [/bin/true]}]\n",
    );
    sandbox.prepare(
        "cd code && git init -q && git add . && \
         git -c user.name=a -c user.email=a@example.org -c commit.gpgsign=false commit -qm a && \
         git rev-parse HEAD >../head && touch untracked",
    );
    let commit = |variable| {
        let run = sandbox.harness_with("run code/suite.yaml", &[(variable, "abc")]);
        run.report["run"]["commit"].clone()
    };
    let head = sandbox.read("head");
    let clean = json!({"id": head.trim(), "is_dirty": false, "source": "git"});
    assert_eq!(commit("GITHUB_SHA"), clean);
    assert_eq!(commit("HARNESS_COMMIT")["id"], "abc");
    sandbox.prepare("echo >>code/suite.yaml");
    assert_eq!(commit("GITHUB_SHA")["is_dirty"], true);
}
