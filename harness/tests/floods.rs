//! Floods of output, of complaints, of processes and of findings.

use std::path::Path;

use rstest::rstest;

use crate::support::Sandbox;

#[rstest]
fn a_finding_after_a_flood_is_found(#[values("lines", "endless", "junk")] kind: &str) {
    let run = Sandbox::with_ubsan_pressure().harness(&format!(
        "exec -- ./app flood {kind} 4 reports nothing 1 overflow"
    ));
    assert_eq!(
        run.exits(1).column("findings", "kind"),
        ["signed-integer-overflow", "heap-use-after-free"]
    );
}

#[test]
fn harmless_complaints_do_not_crowd_out_a_grave_one() {
    let harmless =
        "seq -f '==1==Running thread %g was not suspended. False leaks are possible.' 200";
    let grave = "echo '==2==LeakSanitizer has encountered a fatal error.'";
    Sandbox::with_ubsan_pressure()
        .harness(&format!("exec -- sh -c \"./app; {harmless}; {grave}\""))
        .exits(3);
}

#[test]
fn a_thousand_children_are_all_heard_and_all_stopped() {
    let sandbox = Sandbox::with_ubsan_pressure();
    sandbox.harness("exec -- ./app children 1000").exits(0);
    let suite = "tests: [{name: a, command: ./app ignore-term orphans 1000 linger, shutdown_grace: 300ms, kill_grace: 100ms}]";
    let output = sandbox
        .run_suite("", suite)
        .says("stopped what was still running")
        .output();
    assert!(
        output
            .lines()
            .all(|line| !Path::new("/proc").join(&line["pid ".len()..]).exists())
    );
    let run = sandbox.harness("exec -- ./app reports pid 1000").exits(1);
    assert_eq!(run.list("findings")[0]["occurrences"], 1000);
}

#[test]
fn excused_findings_that_fill_a_limit_never_make_a_pass() {
    let sandbox = Sandbox::with_ubsan_pressure();
    sandbox.write("noisy.supp", "signed-integer-overflow:noisy\n");
    let report =
        |place: String| format!("{place}:1: runtime error: signed integer overflow: 1 + 1\n");
    let noise: String = (1..=10_001)
        .map(|line| report(format!("noisy.c:{line}")))
        .collect();
    sandbox
        .write("noise.log", &noise)
        .write("all.log", noise + &report("new.c:1".into()));
    let limit = "more than the limit of 10000 distinct findings";

    sandbox
        .harness("exec --findings-only --suppressions noisy.supp -- sh -c './app; cat all.log'")
        .exits(3)
        .says(limit);
    sandbox
        .harness("triage --suppressions noisy.supp all.log")
        .exits(1)
        .says("new.c");
    sandbox
        .harness("triage --out known noise.log")
        .exits(1)
        .says(limit);
    sandbox
        .harness("triage --findings-only --baseline known all.log")
        .exits(3)
        .says(limit);
}
