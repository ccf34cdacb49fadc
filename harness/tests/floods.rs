//! Floods of output, of a runtime's diagnostics, of processes and of findings.

use std::path::Path;

use rstest::rstest;

use crate::support::Sandbox;

#[rstest]
fn a_finding_after_a_flood_is_found(#[values("lines", "endless", "junk")] kind: &str) {
    // After 4 MiB of noise, one report goes to the output and one to the runtime's log.
    let steps = format!("flood {kind} 4 reports nothing 1 overflow");
    let run = Sandbox::with_ubsan_pressure()
        .harness(&format!("exec -- ./app {steps}"))
        .exits(1);
    assert_eq!(
        run.column("findings", "kind"),
        ["signed-integer-overflow", "heap-use-after-free"]
    );
}

#[test]
fn harmless_diagnostics_do_not_crowd_out_a_grave_one() {
    let harmless =
        "seq -f '==1==Running thread %g was not suspended. False leaks are possible.' 200";
    let grave = "echo '==2==LeakSanitizer has encountered a fatal error.'";
    Sandbox::with_ubsan_pressure()
        .harness(&format!(r#"exec -- sh -c "./app; {harmless}; {grave}""#))
        .exits(3);
}

#[test]
fn a_thousand_children_are_all_heard_and_all_stopped() {
    let sandbox = Sandbox::with_ubsan_pressure();
    sandbox.harness("exec -- ./app children 1000").exits(0);

    let suite = r"
        tests:
          - name: a
            command: ./app ignore-term orphans 1000 linger
            shutdown_grace: 300ms
            kill_grace: 100ms";
    let orphans = sandbox
        .run_suite("", suite)
        .says("stopped what was still running");
    for line in orphans.output().lines() {
        let pid = &line["pid ".len()..];
        assert!(!Path::new("/proc").join(pid).exists(), "{line} lives on");
    }

    let reports = sandbox.harness("exec -- ./app reports pid 1000").exits(1);
    assert_eq!(reports.list("findings")[0]["occurrences"], 1000);
}

fn overflow_report(file: &str, line: u32) -> String {
    format!("{file}:{line}:1: runtime error: signed integer overflow: 1 + 1\n")
}

#[test]
fn excused_findings_that_fill_a_limit_never_make_a_pass() {
    let limit = "more than the limit of 10000 distinct findings";
    let noise: String = (1..=10_001)
        .map(|line| overflow_report("noisy.c", line))
        .collect();
    let sandbox = Sandbox::with_ubsan_pressure();
    sandbox
        .write("noisy.supp", "signed-integer-overflow:noisy\n")
        .write("noise.log", &noise)
        .write("all.log", noise + &overflow_report("new.c", 1));

    // A rule excuses the noise. A live run has lost the new finding, and `triage` still has it.
    sandbox
        .harness("exec --findings-only --suppressions noisy.supp -- sh -c './app; cat all.log'")
        .exits(3)
        .says(limit);
    sandbox
        .harness("triage --suppressions noisy.supp all.log")
        .exits(1)
        .says("new.c");

    // A baseline knows the noise.
    sandbox
        .harness("triage --out known noise.log")
        .exits(1)
        .says(limit);
    sandbox
        .harness("triage --findings-only --baseline known all.log")
        .exits(3)
        .says(limit);
}
