//! `triage`: saved logs give what a live run gives.

use std::io::Write;

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox};

/// What `./app` prints without harness.
fn bare_log(sandbox: &Sandbox, steps: &str) -> String {
    let app = duct::cmd(sandbox.path("app"), steps.split(' '))
        .full_env([("UBSAN_OPTIONS", "print_stacktrace=1")]);
    app.stderr_to_stdout().unchecked().read().unwrap() + "\n"
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[rstest]
fn a_saved_log_has_the_fingerprints_of_the_live_run(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    for (flags, steps) in [
        ("address,undefined", "overflow shift leak"),
        ("address,undefined", "use-after-free"),
        ("thread", "race"),
    ] {
        let sandbox = Sandbox::with_app(&cc, &format!("-fsanitize={flags}"));
        let saved = sandbox
            .write("a.log", bare_log(&sandbox, steps))
            .harness("triage a.log")
            .exits(1);
        let live = sandbox.harness(&format!("exec -- ./app {steps}")).exits(1);
        assert_eq!(
            saved.column("findings", "fingerprint"),
            live.column("findings", "fingerprint"),
            "{saved}{live}"
        );
    }
}

#[test]
fn folders_gzip_utf16_and_stdin_are_all_read() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let log = bare_log(&sandbox, "leak");
    let utf16: Vec<u8> = log
        .replace('\n', "\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    sandbox
        .write("night/a.gz", gzip(log.as_bytes()))
        .write(
            "night/b/marked.log.gz",
            gzip(&[b"\xff\xfe", &*utf16].concat()),
        )
        .write("night/b/tail.log", utf16);
    sandbox
        .write("night/clean.log", "all good\n")
        .write("night/cut.gz", &gzip(&[b'x'; 100_000])[..60])
        .write("night/other.xz", b"\xfd7zXZ\0");
    sandbox.write("piped", &log);
    let output = sandbox
        .command(["triage", "night", "-"])
        .stdin(std::fs::File::open(sandbox.path("piped")).unwrap())
        .output()
        .unwrap();
    let run = Outcome::new(&output, sandbox.path("harness-out")).exits(1);
    let run = run.has_statuses(&[
        "failed",
        "failed",
        "unchecked",
        "passed",
        "unchecked",
        "unchecked",
        "failed",
    ]);
    assert_eq!(
        (
            run.list("findings").len(),
            &run.list("findings")[0]["bytes"]
        ),
        (1, &(3 * 1234).into())
    );
    assert_eq!(run.stdout.matches("no proof").count(), 1);
    assert_eq!(
        sandbox
            .harness("triage night/clean.log")
            .exits(0)
            .list("tests")[0]["checked"],
        false
    );
    sandbox.harness("triage missing.log").exits(2);
}

#[test]
fn a_log_that_is_not_text_never_passes_and_hides_no_finding() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let log = bare_log(&sandbox, "leak");
    let utf32: Vec<u8> = log
        .chars()
        .map(u32::from)
        .flat_map(u32::to_le_bytes)
        .collect();
    sandbox
        .write("utf32.log", utf32)
        .write("mixed.log", format!("\0\0{log}"));
    let run = sandbox
        .harness("triage utf32.log mixed.log")
        .has_statuses(&["unchecked", "failed"]);
    assert_eq!(run.test("utf32.log")["problems"][0]["code"], "not-text");
}

#[test]
fn findings_only_needs_one_log_that_was_read_whole() {
    let sandbox = Sandbox::new();
    sandbox
        .write("clean.log", "all good\n")
        .write("cut.gz", &gzip(&[b'x'; 100_000])[..60]);
    sandbox
        .harness("triage --findings-only clean.log cut.gz")
        .exits(0);
    sandbox
        .harness("triage --findings-only cut.gz")
        .exits(3)
        .says("No log was read");
}

#[test]
fn our_matcher_applies_rules_and_budgets_but_not_a_rule_that_hides_everything() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address,undefined");
    sandbox.write("a.log", bare_log(&sandbox, "leak shift"));
    let with = |rules: &str| {
        sandbox
            .write("a.supp", format!("shift-exponent:bad_shift\n{rules}"))
            .harness("triage --suppressions a.supp a.log")
    };
    let run = with("#: window=shutdown\nleak:planted_leak")
        .exits(0)
        .says("Shutdown window");
    assert_eq!(run.column("findings", "disposition"), ["suppressed"; 2]);
    assert_eq!(
        (
            &run.rule("leak:planted_leak")["bytes"],
            &run.rule("shift-exponent:bad_shift")["hits"]
        ),
        (&1234.into(), &1.into())
    );
    with("#: max-bytes=1000\nleak:planted_leak")
        .exits(1)
        .says("over its budget");
    with("leak:libsanitizer").exits(3).says("hides every leak");
}

#[rstest]
#[case(
    "Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x2. Reason: Unknown.",
    "failed"
)]
#[case(
    ":0:devhostcall.cpp:122 : 18 us:  Hostcall: no handler found for service ID 4",
    "failed"
)]
#[case(
    "==7==ERROR: AddressSanitizer: heap-buffer-overflow on amdgpu device 0 at pc 0x1",
    "failed"
)]
#[case(
    "==7==ASan runtime does not come first in initial library list",
    "unchecked"
)]
#[case("==7==LeakSanitizer has encountered a fatal error.", "unchecked")]
fn saved_and_live_runs_recognize_what_gpus_and_failing_runtimes_print(
    #[case] line: &str,
    #[case] status: &str,
) {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox
        .write("a.log", line)
        .harness("triage a.log")
        .has_statuses(&[status]);
    sandbox
        .harness(&format!("exec -- ./app print '{line}'"))
        .has_statuses(&[status]);
}

#[test]
fn logs_inside_the_output_folder_are_not_cleared_before_they_are_read() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.harness("exec -- ./app leak").exits(1);
    sandbox
        .harness("triage harness-out/logs")
        .exits(2)
        .says("choose another --out");
    assert_eq!(
        sandbox
            .harness("triage --out again harness-out/logs")
            .exits(1)
            .list("findings")
            .len(),
        1
    );
}

#[test]
fn a_rule_for_one_global_does_not_excuse_another_with_the_same_stack() {
    let report = |global: &str| {
        format!(
            "==1==ERROR: AddressSanitizer: odr-violation (0x1):\n  [1] size=4 '{global}' a.c\n  [1]:\n    \
             #0 0x1 in asan.module_ctor (/l.so+0x1)\n==1==ABORTING\n"
        )
    };
    let sandbox = Sandbox::new();
    sandbox
        .write("one.log", report("vendor_table"))
        .write("two.log", report("vendor_table") + &report("mine"));
    sandbox.write("rules.supp", "odr_violation:^vendor_table$\n");
    sandbox
        .harness("triage --suppressions rules.supp one.log two.log")
        .has_statuses(&["passed", "failed"]);
}
