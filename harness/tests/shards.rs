//! Shards, `merge`, and retries.

use crate::support::{Cc, Outcome, Sandbox};

const SUITE: &str = "suppressions: a.supp
tests:
  - {name: setup, command: [./app, vendor-leak]}
  - {name: user, command: [./app, vendor-leak], depends_on: setup}
  - {name: leaky-1, command: [./app, leak]}
  - {name: leaky-2, command: [./app, leak, vendor-leak]}";

/// The suite in two folders, as on two machines.
fn machines() -> Sandbox {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    for folder in ["one", "two"] {
        sandbox
            .write(&format!("{folder}/suite.yaml"), SUITE)
            .write(&format!("{folder}/a.supp"), "leak:vendor_leak\n");
        std::fs::hard_link(sandbox.path("app"), sandbox.path(folder).join("app")).unwrap();
    }
    sandbox
}

#[test]
fn merged_shards_equal_the_whole_run() {
    let sandbox = machines();
    let whole = sandbox.harness("run --out whole one/suite.yaml").exits(1);
    for (shard, folder, code) in [(1, "one", 0), (2, "two", 1), (3, "one", 1), (4, "two", 0)] {
        sandbox
            .harness(&format!(
                "run --shard {shard}/4 --out s{shard} {folder}/suite.yaml"
            ))
            .exits(code);
    }
    let merged = sandbox.harness("merge s4 s2 s3 s1").exits(1);
    for (list, field) in [
        ("tests", "name"),
        ("tests", "status"),
        ("findings", "occurrences"),
        ("findings", "bytes"),
        ("findings", "tests"),
        ("rules", "hits"),
    ] {
        let column = |run: &Outcome| {
            run.list(list)
                .iter()
                .map(|item| item[field].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(column(&merged), column(&whole), "{list} {field}");
    }
    sandbox
        .harness("merge --baseline whole s1 s2 s3 s4")
        .exits(0);
    assert_eq!(
        sandbox.harness("list --shard 1/4 one/suite.yaml").stdout,
        "setup\nuser\n"
    );
    sandbox.harness("list --shard 0/4 one/suite.yaml").exits(2);
}

#[test]
fn a_merge_is_never_green_with_a_shard_missing_doubled_or_split_differently() {
    let sandbox = machines();
    for (shard, selection, out) in [
        (1, "leaky", "a"),
        (2, "leaky", "b"),
        (2, "leaky", "b2"),
        (2, "'leaky|user'", "other"),
    ] {
        sandbox
            .harness(&format!(
                "run --shard {shard}/2 --exclude {selection} --out {out} one/suite.yaml"
            ))
            .exits(0);
    }
    sandbox.harness("merge a b").exits(0);
    for (runs, cause) in [
        ("a", "shard 2/2 is missing"),
        ("a crashed", "holds no report.json"),
        ("a b b2", "given twice"),
        ("a b a", "given twice"),
        ("a other", "split differently"),
    ] {
        let merged = sandbox
            .harness(&format!("merge --findings-only {runs}"))
            .exits(3)
            .says(cause);
        assert!(
            ["junit.xml", "report.html", "report.sarif"]
                .iter()
                .all(|name| merged
                    .file(name)
                    .contains(cause.rsplit("2/2").next().unwrap()))
        );
    }
    sandbox.harness("merge --out a a b").exits(2);
}

#[test]
fn a_retry_shows_as_flaky_and_never_erases_a_finding() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let run = sandbox.run_suite(
        "--retries 2",
        "tests:
  - {name: flaky, command: './app; [ -e 1 ] || { touch 1; exit 1; }'}
  - {name: leaks once, command: './app; [ -e 2 ] || { touch 2; ./app leak; exit 1; }'}
  - {name: hopeless, command: 'echo >> 3; ./app exit 1'}",
    );
    let run = run
        .has_statuses(&["passed", "failed", "broken"])
        .says("1 of them flaky");
    assert_eq!(
        (
            sandbox.read("3").len(),
            run.file("junit.xml").matches("<flakyError").count()
        ),
        (3, 1)
    );
}
