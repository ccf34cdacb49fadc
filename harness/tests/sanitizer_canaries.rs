//! Whether ASan, TSan and UBSan could have reported, whatever a program or a wrapper did to them.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, items, skip, text};

fn with_blinded(cc: &Cc, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add_program("app", cc, &format!("blinded.cpp {flags}"));
    sandbox
}

/// Each test's name starts with its status or, if it is unchecked, with the code of its cause.
#[track_caller]
fn assert_ends_as_named(run: &Outcome) {
    for test in run.list("tests") {
        let expected = text(&test["name"]).split(' ').next().unwrap();
        let ending = match text(&test["status"]) {
            "unchecked" => text(&test["problems"][0]["code"]),
            status => status,
        };
        assert_eq!(ending, expected, "{}\n{run}", test["name"]);
    }
}

#[rstest]
fn asan_and_ubsan_are_judged_as_they_really_run(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = r"
        tests:
          - {name: passed plainly, command: [./app]}
          - {name: passed narrowly, command: [./app], env: {OPTIONS: 'check_printf=0 novel=1'}}
          - {name: passed overridden, command: [./app], env: {OPTIONS: poison_heap=0}}
          - {name: passed halting, command: [./app], env: {UBSAN_OPTIONS: halt_on_error=1}}
          - {name: option-blinds built in, command: [./app], env: {OPTIONS: quarantine_size_mb=0}}
          - {name: option-blinds by a wrapper, command: ASAN_OPTIONS=intercept_strlen=0 ./app}
          - {name: error-unreported, command: ASAN_OPTIONS=include=forgetful.opts ./app}
          - {name: own-allocator, command: [./app], env: {ALLOCATOR: pool}}
          - {name: passed on standard error, command: [./app, path=stderr]}
          - {name: passed with a quiet file, command: [./app, fd=quiet]}
          - {name: reports-diverted, command: [./app, fd=/dev/null]}";
    let sandbox = with_blinded(&cc, "-fsanitize=address,undefined");
    // A proof is shared by the tests that have one setup, and ALLOCATOR is no part of that.
    let suite = suite.replace("{ALLOCATOR:", "{OPTIONS: redzone=16, ALLOCATOR:");
    let run = sandbox
        .write(
            "forgetful.opts",
            "quarantine_size_mb=0 thread_local_quarantine_size_kb=0",
        )
        .run_suite("--sanitizer asan,ubsan", &suite)
        .says("`check_printf=0` is kept, so findings of that kind go unseen")
        .says("`novel=1` is kept, but harness does not know")
        .says("the `operator new` in app");
    assert_ends_as_named(&run);
    assert!(!run.to_string().contains("could not be tried"), "{run}");
    assert!(!sandbox.path("hook-was-called").exists());

    let run = sandbox.harness("exec -- ./app path=own stale").exits(1);
    assert_eq!(run.failing_kinds(), ["heap-use-after-free"]);
}

#[test]
fn an_asan_that_misses_a_use_after_return_says_so() {
    let suite = r"
        tests:
          - {name: looks, command: [./app], env: {OPTIONS: detect_stack_use_after_return=1}}
          - {name: misses, command: [./app], env: {OPTIONS: detect_stack_use_after_return=0}}";
    let run = with_blinded(&Cc::gcc(), "-fsanitize=address,undefined")
        .run_suite("", suite)
        .exits(0)
        .says("does not look for a use after return");
    assert!(items(&run.test("looks")["notices"]).is_empty());
}

#[test]
fn the_canaries_of_static_runtimes_are_no_findings() {
    let flags = "-fsanitize=address,undefined -static-libasan -static-libubsan";
    let run = with_blinded(&Cc::gcc(), flags)
        .harness("exec -- ./app")
        .exits(0);
    assert!(!run.to_string().contains("could not be tried"), "{run}");
}

#[rstest]
fn tsan_is_judged_as_it_really_runs(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = r"
        tests:
          - {name: passed plainly, command: [./app]}
          - {name: passed by a narrow rule, command: [./app, race], env: {RULES: 'race:racing_store'}}
          - {name: rule-hides-every-race, command: [./app], env: {RULES: 'race:*'}}
          - {name: option-blinds, command: [./app], env: {OPTIONS: ignore_noninstrumented_modules=1}}
          - {name: failed, command: [./app, race], env: {TSAN_OPTIONS: flush_memory_ms=1}}";
    // clang's TSan does not let a program replace its `operator new`.
    let run = with_blinded(&cc, "-fsanitize=thread -Wl,--allow-multiple-definition")
        .run_suite("--sanitizer tsan", suite);
    assert_ends_as_named(&run);
    assert!(!run.to_string().contains("could not be tried"), "{run}");
}

#[test]
fn rules_for_functions_hold_where_the_runtime_has_no_names() {
    let Some(cc) = Cc::clang() else { return };
    let sandbox = Sandbox::new();
    let recipe = "blinded.cpp -fsanitize=thread -Wl,--allow-multiple-definition";
    sandbox.add_program("a\"pp", &cc, recipe);
    let suite = r#"
        suppressions: a.supp
        tests:
          - {name: excused, command: ['./a"pp', race]}"#;
    let run = sandbox
        .write("a.supp", "race:racing_store\n")
        .run_suite("", suite)
        .exits(0);
    assert_eq!(run.rule("race:racing_store")["hits"], 1);
}

#[test]
fn a_malloc_of_the_programs_own_is_named_without_a_leak_check() {
    let sandbox = Sandbox::new();
    sandbox.add_program(
        "app",
        &Cc::gcc(),
        "own_malloc.c -fno-builtin -fsanitize=address",
    );
    let run = sandbox
        .harness("exec --no-leak-check -- ./app")
        .has_statuses(&["unchecked"]);
    assert!(
        text(&run.list("tests")[0]["reason"]).contains("the `malloc` in app"),
        "{run}"
    );
}

#[test]
fn undefined_behavior_is_found_in_a_file_of_the_programs_choice() {
    let Some(cc) = Cc::clang() else { return };
    let suite = r"
        tests:
          - {name: failed by descriptor, command: [./app, fd=one, add]}
          - {name: failed by path, command: [./app, path=two, add]}
          - {name: reports-diverted, command: ./app path=stderr add 2>/dev/null}";
    assert_ends_as_named(&with_blinded(&cc, "-fsanitize=address,undefined").run_suite("", suite));
}

#[test]
fn a_library_with_a_ubsan_of_its_own_reports_to_the_log() {
    let cc = Cc::gcc();
    let sandbox = with_blinded(&cc, "-fsanitize=address,undefined");
    let recipe = "overflow_at_load.c -shared -fPIC -fsanitize=undefined -static-libubsan";
    sandbox.add_program("libown.so", &cc, recipe);
    let suite = r"
        tests:
          - {name: failed, command: 'LD_PRELOAD=$LD_PRELOAD:./libown.so ./app 2>/dev/null'}";
    let run = sandbox.run_suite("", suite);
    assert_eq!(run.failing_kinds(), ["signed-integer-overflow"], "{run}");
}

#[test]
fn two_processes_with_one_pid_keep_their_reports_and_their_budgets() {
    let boxed = "unshare -Urpf --mount-proc";
    let trial = duct::cmd!("sh", "-c", format!("{boxed} true"));
    if trial.stderr_null().run().is_err() {
        return skip("mount-namespaces");
    }
    let suite = format!(
        r"
        tests:
          - name: together
            command: >-
              {boxed} ./app tell=up await=first double tell=second &
              {boxed} sh -c './app await=up; exec ./app add tell=first await=second'; wait
          - name: in-turn
            command: {boxed} ./app leak leak; {boxed} ./app leak
            suppressions: once.supp"
    );
    let run = with_blinded(&Cc::gcc(), "-fsanitize=address,undefined")
        .write("once.supp", "#: max-objects=1\nleak:lose_block\n")
        .run_suite("", &suite)
        .has_statuses(&["failed", "failed"]);
    assert_eq!(run.rule("leak:lose_block")["hits"], 3);
    assert_eq!(items(&run.test("together")["findings"]).len(), 2);
    assert!(items(&run.test("together")["problems"]).is_empty(), "{run}");
}
