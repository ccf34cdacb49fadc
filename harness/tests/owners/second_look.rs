//! When a leak whose stack is cut off makes its test run again, and what is said of the rerun.

use rstest::rstest;

use super::findings_of;
use crate::support::{Cc, Sandbox, repository};

/// A sandbox with `./app`, a library without frame pointers, and two files of one rule each.
fn with_vendor() -> Sandbox {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let recipe = "no_frame_pointer.c -O2 -fomit-frame-pointer -shared -fPIC";
    sandbox.add_program("libvendor.so", &Cc::gcc(), recipe);
    sandbox
        .write("absent.supp", "leak:^in_no_module$\n")
        // The program has this function, but the leak does not come through it.
        .write("present.supp", "leak:^planted_leak$\n");
    sandbox
}

/// Runs a test that leaks with a cut-off stack, and returns its status and how often it ran.
fn status_and_runs(sandbox: &Sandbox, flags: &str) -> (String, usize) {
    let suite = r"
        tests:
          - name: a
            command: echo >>runs; ./app call ./libvendor.so vendor_cuts_stack";
    let run = sandbox
        .write("runs", "")
        .run_suite(&format!("--sanitizer lsan {flags}"), suite);
    let status = run.column("tests", "status")[0].to_owned();
    (status, sandbox.read("runs").lines().count())
}

#[test]
fn a_test_runs_again_only_if_a_rule_could_match_the_rest_of_the_stack() {
    let sandbox = with_vendor();
    sandbox.write("caller.supp", "leak:^use_plugin$\n");
    let shipped = format!(
        "--suppressions '{}'",
        repository("suppressions/rocprofiler/v3")
    );
    for (flags, status, runs) in [
        ("", "failed", 1),
        ("--suppressions absent.supp", "failed", 1),
        (&shipped, "failed", 1),
        ("--suppressions present.supp", "failed", 2),
        ("--suppressions caller.supp", "passed", 2),
    ] {
        let found = status_and_runs(&sandbox, flags);
        assert_eq!(found, (status.to_owned(), runs), "with `{flags}`");
    }
}

#[rstest]
fn a_known_leak_stays_known_whether_or_not_either_run_took_a_second_look(
    #[values("absent", "present")] before: &str,
    #[values("absent", "present")] now: &str,
) {
    let sandbox = with_vendor();
    status_and_runs(
        &sandbox,
        &format!("--suppressions {before}.supp --out before"),
    );
    let flags = format!("--suppressions {now}.supp --baseline before/report.json");
    let (status, _) = status_and_runs(&sandbox, &flags);
    assert_eq!(status, "passed");
}

#[test]
fn a_rerun_that_cannot_explain_a_leak_says_why() {
    let sandbox = with_vendor();
    let tests = [
        (
            "cp libvendor.so lib$$.so; ./app call ./lib$$.so vendor_cuts_stack",
            "had no module named lib",
        ),
        (
            "mkdir once && ./app call ./libvendor.so vendor_cuts_stack",
            "see that the test can run twice",
        ),
    ];
    for (command, note) in tests {
        let run = sandbox
            .harness(&format!(
                "exec --sanitizer lsan --suppressions present.supp -- sh -c '{command}'"
            ))
            .has_statuses(&["failed"]);
        let details = findings_of(&run, &run.list("tests")[0])[0]["details"].to_string();
        assert!(details.contains(note), "{details}");
        assert!(!details.contains("did not leak here"), "{details}");
    }
}
