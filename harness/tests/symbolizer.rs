//! The symbolizer that clang's runtimes share. All of it runs against the real llvm-symbolizer.

use std::collections::HashSet;

use regex::Regex;
use rstest::rstest;
use serde_json::json;

use crate::support::{Cc, Outcome, Sandbox, skip};

const NO_RULE_WORKS: &str = "cannot name functions";
const SPY: &str = "llvm-symbolizer-spy";

/// Prints `./app` with one function renamed, which leaves its build id and offsets as they are.
const RENAMED_APP: &str = "sed s/vendor_leak/vendor_leek/g app";

/// A sandbox with `./app`, a rule for `vendor_leak`, and a spy in front of the real symbolizer.
///
/// The spy first runs the shell line `prologue`. It then notes in the file `asked` that it has
/// started, and each request that it hands on.
fn with_spy(flags: &str, prologue: &str) -> Option<Sandbox> {
    let clang = Cc::clang()?;
    let real = clang.0.replace("clang", "llvm-symbolizer");
    if which::which(&real).is_err() {
        skip("llvm-symbolizer");
        return None;
    }
    let sandbox = Sandbox::with_app(&clang, flags);
    let notes = sandbox.path("asked").display().to_string();
    let spy = format!(
        r#"#!/bin/sh
        {prologue}
        echo "started $$" >>{notes}
        tee -a {notes} | {real} "$@"
        "#
    );
    sandbox.add_script(SPY, &spy);
    sandbox.write("a.supp", "leak:vendor_leak\n");
    Some(sandbox)
}

/// Runs each of the shell lines as a test, one after the other, with the spy as the symbolizer.
fn run_with_spy(sandbox: &Sandbox, commands: &[&str]) -> Outcome {
    let mut tests = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        tests.push(json!({ "name": format!("t{index}"), "command": command }));
    }
    sandbox.write("suite.yaml", json!({ "tests": tests }).to_string());
    let option = format!("external_symbolizer_path={}", sandbox.path(SPY).display());
    sandbox.harness_with(
        "run -j1 --sanitizer asan --suppressions a.supp suite.yaml",
        &[("ASAN_OPTIONS", &option)],
    )
}

/// A list of the report as text, without the addresses and ids that differ from run to run.
fn without_addresses(run: &Outcome, list: &str) -> String {
    let addresses_and_ids = Regex::new(r"0x[0-9a-f]{9,}|(==|pid.?[=:]|tid=)\d+").unwrap();
    let json = run.report[list].to_string();
    addresses_and_ids.replace_all(&json, "").into_owned()
}

#[rstest]
#[case("-fsanitize=address,undefined", "vendor-leak leak overflow")]
#[case("-fsanitize=address -shared-libsan", "use-after-free")]
#[case("-fsanitize=leak", "vendor-leak leak")]
#[case("-fsanitize=thread", "race")]
fn reports_are_the_same_with_and_without_it(#[case] flags: &str, #[case] steps: &str) {
    let Some(sandbox) = with_spy(flags, "") else {
        return;
    };
    let suite = format!(
        r"
        tests:
          - name: cold
            command: ./app {steps}
          - name: warm
            command: ./app {steps}"
    );
    let shared = sandbox
        .run_suite("-j1 --suppressions a.supp", &suite)
        .exits(1);
    let alone = sandbox
        .run_suite("-j1 --suppressions a.supp --no-symbolizer-cache", &suite)
        .exits(1);
    for list in ["findings", "rules"] {
        assert_eq!(
            without_addresses(&shared, list),
            without_addresses(&alone, list)
        );
    }
    // The two must not agree merely because neither has names.
    let findings = shared.report["findings"].to_string();
    assert!(findings.contains("steps.c"), "{shared}");
}

#[test]
fn one_symbolizer_is_asked_each_address_once_for_all_tests_and_copies() {
    let Some(sandbox) = with_spy("-fsanitize=address", "") else {
        return;
    };
    // `app` itself would not do: it counts as changed whenever another test makes a link to it.
    sandbox.prepare("cp app own && cp app copy");
    let commands = [
        "./own vendor-leak",
        "./own vendor-leak",
        "./copy vendor-leak",
        "./own leak",
    ];
    run_with_spy(&sandbox, &commands).has_statuses(&["passed", "passed", "passed", "failed"]);

    let asked = sandbox.read("asked");
    let mut pids = Vec::new();
    let mut requests = HashSet::new();
    for line in asked.lines() {
        match line.strip_prefix("started ") {
            Some(pid) => pids.push(pid),
            None => assert!(requests.insert(line), "{line} was asked twice:\n{asked}"),
        }
    }
    assert_eq!(pids.len(), 1, "{asked}");
    assert!(requests.len() > 3, "{asked}");
    assert!(!asked.contains("/copy"), "{asked}");
    assert!(
        !std::fs::exists(format!("/proc/{}", pids[0])).unwrap(),
        "the symbolizer outlived the run"
    );
}

#[test]
fn a_file_with_the_same_build_id_but_other_names_gets_its_own_answers() {
    let Some(sandbox) = with_spy("-fsanitize=address", "") else {
        return;
    };
    let commands = [
        "cp app used && ./used vendor-leak",
        &format!("{RENAMED_APP} >twin && chmod +x twin && ./twin vendor-leak"),
        &format!("{RENAMED_APP} >used && ./used vendor-leak"),
        "cat app >used && ./used vendor-leak",
    ];
    run_with_spy(&sandbox, &commands)
        .has_statuses(&["passed", "failed", "failed", "passed"])
        .says("vendor_leek");
}

/// A shell line that removes a file of harness's, which lies beside the preloaded probe.
fn remove_beside_probe(name: &str) -> String {
    // In a suite, `$${` leaves a `${` for the shell.
    format!(r#"rm -f "$(dirname "$${{LD_PRELOAD%%:*}}")/{name}";"#)
}

#[rstest]
// Only a symbolizer that a test's own process starts has this variable.
#[case::its_symbolizer_dies(r#"[ -n "$HARNESS_PROBE" ] || exit 1"#, String::new())]
#[case::its_socket_is_gone("", remove_beside_probe("private/symbols"))]
#[case::the_stand_in_is_gone("", remove_beside_probe("llvm-symbolizer"))]
fn the_real_symbolizer_takes_over(#[case] prologue: &str, #[case] damage: String) {
    let Some(sandbox) = with_spy("-fsanitize=address", prologue) else {
        return;
    };
    let excused = format!("{damage} ./app vendor-leak");
    let leaky = format!("{damage} ./app leak");
    run_with_spy(&sandbox, &[&excused, &leaky])
        .has_statuses(&["passed", "failed"])
        .says("planted_leak");
    assert_eq!(sandbox.read("asked").matches("started").count(), 2);
}

#[test]
fn a_symbolizer_that_never_works_leaves_the_test_unchecked() {
    let Some(sandbox) = with_spy("-fsanitize=address", "exit 1") else {
        return;
    };
    run_with_spy(&sandbox, &["./app"])
        .has_statuses(&["unchecked"])
        .says(NO_RULE_WORKS);
    let missing = [("ASAN_SYMBOLIZER_PATH", "/nowhere/llvm-symbolizer")];
    sandbox
        .harness_with("exec ./app", &missing)
        .has_statuses(&["unchecked"])
        .says(NO_RULE_WORKS);
}

#[test]
fn the_runtime_still_closes_the_programs_descriptors_for_its_symbolizer() {
    let dies_if_inherited = "[ ! -e /proc/$$/fd/300 ] || exit 1";
    let Some(sandbox) = with_spy("-fsanitize=address", dies_if_inherited) else {
        return;
    };
    let line = "exec --no-symbolizer-cache --suppressions a.supp -- \
                bash -c './app vendor-leak 300</dev/null'";
    sandbox
        .harness_with(line, &[("ASAN_SYMBOLIZER_PATH", &format!("./{SPY}"))])
        .has_statuses(&["passed"]);
    assert!(sandbox.read("asked").contains("CODE"));
}

/// A shell line that makes `PROGRAM-bare`, and puts its debug info in the file `names`.
fn split_off_names(program: &str) -> String {
    format!(
        "objcopy --only-keep-debug {program} names && \
         objcopy -S --add-gnu-debuglink=names {program} {program}-bare"
    )
}

#[test]
fn a_debug_file_that_appears_or_changes_is_read_again() {
    let Some(sandbox) = with_spy("-fsanitize=address", "") else {
        return;
    };
    let is_missing = format!(
        "{} && mv names aside && ./app-bare vendor-leak",
        split_off_names("app")
    );
    let appears = "mv aside names && ./app-bare vendor-leak";
    let changes = format!(
        "{RENAMED_APP} >twin && chmod +x twin && {} && ./twin-bare vendor-leak",
        split_off_names("twin")
    );
    run_with_spy(&sandbox, &[&is_missing, appears, &changes])
        .has_statuses(&["failed", "passed", "failed"])
        .says("vendor_leek");
}

#[test]
fn split_debug_info_is_found_from_the_tests_own_folder() {
    let Some(clang) = Cc::clang() else { return };
    // The name of an inlined function is only in the split file.
    let source = r"
        #include <stdlib.h>
        void *volatile sink;
        static inline void vendor_inlined(void) { sink = malloc(9); sink = 0; }
        int main(void) { vendor_inlined(); }
    ";
    let suite = r"
        suppressions: a.supp
        tests: [{name: a, command: [./app]}]";
    let sandbox = Sandbox::new();
    sandbox
        .write("sub/a.c", source)
        .write("sub/a.supp", "leak:vendor_inlined\n")
        .write("sub/suite.yaml", suite);
    let flags = "-g -O2 -gsplit-dwarf -gno-pubnames -fdebug-compilation-dir=. -fsanitize=address";
    sandbox.prepare(&format!("cd sub && {} {flags} a.c -o app", clang.0));
    sandbox.harness("run sub/suite.yaml").exits(0);
}

#[test]
fn a_runtime_obeys_only_its_own_variable() {
    let Some(sandbox) = with_spy("-fsanitize=leak", "exit 1") else {
        return;
    };
    for (variable, status) in [
        ("ASAN_SYMBOLIZER_PATH", "passed"),
        ("LSAN_SYMBOLIZER_PATH", "unchecked"),
    ] {
        sandbox
            .harness_with("exec ./app", &[(variable, &format!("./{SPY}"))])
            .has_statuses(&[status]);
    }
}
