//! Writes that fail: a full disk, a size limit, and a standard output that takes nothing.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, skip};

const LOST: &str = "its logs could not be written in full";

/// Runs `line` with a small file system at `./disk`, and copies `disk/out` to `harness-out`.
///
/// The file system lives in a mount namespace of its own. Without those, the test is skipped.
fn on_small_disk(sandbox: &Sandbox, line: &str) -> Option<Outcome> {
    const LAUNCHER: &[&str] = &["unshare", "-rm"];
    const MOUNT: &str = "mkdir -p disk && mount -t tmpfs -o size=1m,nr_inodes=64 none disk";
    if which::which("unshare").is_err() || sandbox.shell_under(LAUNCHER, MOUNT).code != 0 {
        skip("mount-namespaces");
        return None;
    }
    let script = format!(
        "{MOUNT}
        {line}
        code=$?
        cp -r disk/out harness-out
        exit $code"
    );
    Some(sandbox.shell_under(LAUNCHER, &script))
}

#[rstest]
#[case("gcc", "undefined", "fill-blocks overflow free")]
#[case("clang", "undefined", "fill-blocks overflow free")]
#[case("gcc", "thread", "fill-blocks race free")]
#[case("gcc", "address", "fill-blocks in-child use-after-free free")]
#[case("gcc", "leak", "fill-blocks in-child leak free")]
#[case("gcc", "leak", "fill-inodes in-child leak free")]
#[case("gcc", "address", "fill-inodes in-child use-after-free free")]
#[case::only_events("gcc", "undefined", "fill-blocks children 200")]
#[case::only_output(
    "gcc",
    "undefined",
    "flood lines 2 >&3; truncate -s 0 $HARNESS_PROBE/output.log"
)]
fn what_a_full_disk_swallowed_is_no_pass_once_there_is_disk_space_again(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] steps: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    // The disk is freed again however the test ends, so that the reports can be written. The
    // steps run only once, so a retry would pass. Descriptor 3 leads to the test's output.
    let suite = format!(
        r#"
        tests:
          - name: clean
            command: [./app]
          - name: full
            command: |
              trap "truncate -s 0 $HARNESS_PROBE/output.log" TERM
              exec 3>&1
              mkdir once && ./app >/dev/null 2>&1 {steps}
              ./app free"#
    );
    let sandbox = Sandbox::with_pressure(&cc, sanitizer);
    sandbox.write("suite.yaml", suite);
    let line = "$HARNESS run -j1 --retries 1 --findings-only --out disk/out suite.yaml";
    let Some(run) = on_small_disk(&sandbox, line) else {
        return;
    };
    assert_ne!(run.test("full")["status"], "passed");
    run.exits(3)
        .says(&format!("This run is incomplete: `full`: {LOST}"));
}

#[test]
fn a_known_finding_does_not_cover_for_one_that_a_full_disk_swallowed() {
    let sandbox = Sandbox::with_ubsan_pressure();
    sandbox.harness("exec --out known -- ./app shift").exits(1);
    let line =
        "$HARNESS exec --baseline known --out disk/out -- ./app fill-blocks overflow free shift";
    let Some(run) = on_small_disk(&sandbox, line) else {
        return;
    };
    run.exits(3).says(LOST);
}

#[rstest]
#[case::before_the_run("./app fill-blocks; $HARNESS exec --out disk/out -- ./app")]
#[case::no_inodes("./app fill-inodes; $HARNESS exec --out disk/out -- ./app")]
#[case::before_the_reports("$HARNESS exec --out disk/out -- ./app fill-blocks")]
#[case::triage("./app fill-blocks; $HARNESS triage --out disk/out /dev/null")]
fn a_disk_that_stays_full_is_named_and_leaves_no_report(#[case] line: &str) {
    let Some(run) = on_small_disk(&Sandbox::with_ubsan_pressure(), line) else {
        return;
    };
    assert!(run.report.is_null(), "{run}");
    run.exits(2).says("No space left on device");
}

#[test]
fn a_file_size_limit_is_an_error_and_no_pass() {
    let sandbox = Sandbox::with_ubsan_pressure();
    // The limit stops the test's output, then the reports, and then a runtime's log.
    sandbox
        .shell("ulimit -f 1000; $HARNESS exec -- ./app flood lines 2")
        .exits(3)
        .says("File too large");
    sandbox
        .shell("ulimit -f 1; $HARNESS triage /dev/null")
        .exits(2)
        .says("File too large");
    sandbox
        .harness("exec -- sh -c '(ulimit -f 0; ./app overflow); ./app'")
        .exits(3)
        .says(LOST);
}

#[rstest]
fn a_stdout_that_takes_nothing_is_no_pass(#[values(">&-", ">/dev/full")] redirection: &str) {
    Sandbox::with_ubsan_pressure()
        .shell(&format!("$HARNESS exec -- ./app {redirection}"))
        .exits(2)
        .says("cannot write to standard output")
        .has_statuses(&["passed"]);
}
