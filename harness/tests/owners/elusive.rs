//! Leaks that a rule, an exception of harness's own or the unwinder could hide unnoticed.

use rstest::rstest;
use serde_json::json;

use super::{assert_leaks, problem_codes};
use crate::support::{Cc, Sandbox};

fn with_asan_program(family: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let recipe = "elusive_leaks.c -fsanitize=address";
    sandbox.add_program("app", &Cc::named(family)?, recipe);
    Some(sandbox)
}

#[test]
fn a_rule_for_a_family_of_allocations_leaves_a_test_unchecked() {
    let sandbox = with_asan_program("gcc").unwrap();
    let allocators = ["realloc", "operator new", "posix_memalign"];
    let mut tests = Vec::new();
    for allocator in allocators {
        let file = format!("{allocator}.supp");
        sandbox.write(&file, format!("leak:{allocator}\n"));
        tests.push(json!({"name": allocator, "command": ["./app"], "suppressions": file}));
    }
    sandbox
        .run_suite("--sanitizer asan", &json!({"tests": tests}).to_string())
        .has_statuses(&["unchecked"; 3])
        .has_names_in_reasons(0);
}

#[rstest]
fn no_name_and_no_size_makes_a_leak_an_exception(#[values("gcc", "clang")] family: &str) {
    let Some(sandbox) = with_asan_program(family) else {
        return;
    };
    // The size comes first, because only the first process of a program plants a canary.
    let suite = r"
        tests:
          - {name: size, command: [./app, canary-size]}
          - {name: filename, command: [./app, filename]}
          - {name: tls, command: [./app, tls]}";
    let run = sandbox.run_suite("-j1 --sanitizer asan", suite);
    assert_leaks(&run, "size", "failed", &[90007], &[]);
    assert_leaks(&run, "filename", "failed", &[301], &[]);
    assert_leaks(&run, "tls", "failed", &[302], &[]);
    assert!(run.numbers("findings", "bytes").contains(&(4 * 90007)));
}

#[rstest]
fn a_leak_on_a_fiber_is_not_lost(#[values("gcc", "clang")] family: &str) {
    let Some(sandbox) = with_asan_program(family) else {
        return;
    };
    let suite = r"
        tests:
          - {name: leak, command: [./app, fiber-leak]}
          - {name: clean, command: [./app, fiber]}";
    let run = sandbox.run_suite("--sanitizer asan", suite);
    assert_leaks(&run, "leak", "failed", &[303], &[]);
    assert_leaks(&run, "clean", "passed", &[], &[]);

    let fast = sandbox
        .harness("exec --unwinder fast -- ./app fiber")
        .has_statuses(&["unchecked"]);
    assert_eq!(problem_codes(&fast.list("tests")[0]), ["fibers-unseen"]);
}

#[rstest]
fn a_program_that_runs_its_own_check_can_rely_on_a_plain_rule(
    #[values("gcc", "clang")] family: &str,
) {
    let Some(sandbox) = with_asan_program(family) else {
        return;
    };
    let suite = r"
        suppressions: a.supp
        tests:
          - {name: recoverable, command: [./app, vendor-leak, recoverable-check]}
          - {name: final, command: [./app, vendor-leak, final-check]}
          - {name: leak before, command: [./app, vendor-leak, filename, final-check]}
          - {name: leak after, command: [./app, vendor-leak, recoverable-check, filename]}";
    sandbox
        .write("a.supp", "leak:^vendor_leak$\n")
        .run_suite("--sanitizer asan", suite)
        .has_statuses(&["passed", "passed", "failed", "failed"]);
}
