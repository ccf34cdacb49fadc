//! `coverage` on profiles of each format.

use serde_json::{Value, json};

use crate::support::{Cc, Sandbox};

const PROFILE: &str =
    ":ir\nmain\n1\n1\n1\n\n_ZN4tool6detachEv\n2\n1\n0\n\n/src/a.c;flush\n3\n1\n0\n";
const SAMPLES: &str = "main:900:1\n 1: flush:20\n  1: 20\n_ZN4tool6detachEv:300:2\n 1: 300\n";

pub fn coverage_json(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_str(
        &sandbox
            .harness(&format!("coverage --json {arguments}"))
            .exits(0)
            .stdout,
    )
    .unwrap()
}

/// With `a.profraw`, of a program in which `used` ran and `unused` did not.
fn with_raw_profile(cc: &Cc) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "void used(void) {}\nvoid unused(void) {}\nint main(void) { used(); }\n",
    );
    duct::cmd!(&cc.0, "-fprofile-instr-generate", "a.c", "-o", "app")
        .dir(sandbox.path(""))
        .run()
        .unwrap();
    duct::cmd!(sandbox.path("app"))
        .env("LLVM_PROFILE_FILE", sandbox.path("a.profraw"))
        .run()
        .unwrap();
    sandbox
}

#[test]
fn runs_and_files_merge_however_they_were_saved() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> = "\u{feff}/src/a.c;flush\r\n3\r\n1\r\n7\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    sandbox
        .write("run/coverage.proftext", PROFILE)
        .write("b.txt", utf16)
        .write("s.prof", SAMPLES);
    let expected = json!({
        "functions": [
            {"name": "/src/a.c;flush", "executed": true},
            {"name": "_ZN4tool6detachEv", "executed": false},
            {"name": "main", "executed": true},
        ],
        "hot_unexercised": [{"name": "_ZN4tool6detachEv", "samples": 300}],
    });
    assert_eq!(
        coverage_json(&sandbox, "--samples s.prof run b.txt"),
        expected
    );
}

#[test]
fn people_see_demangled_names() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("p", PROFILE)
        .write("s", SAMPLES)
        .harness("coverage --samples s p")
        .exits(0);
    run.says("Never ran (2)\n  flush in a.c\n  tool::detach()\n")
        .says("  300  tool::detach()\n   20  flush\n")
        .says("1 of 3 functions ran (33%)");
}

#[test]
fn no_data_is_never_a_percentage() {
    let sandbox = Sandbox::new();
    sandbox
        .write("run/report.json", "{}")
        .write("empty.profraw", "")
        .write("s", SAMPLES)
        .write("other/file", "");
    for (arguments, code) in [
        ("run", 0),
        ("empty.profraw", 0),
        ("--samples s", 0),
        ("other", 2),
        ("", 2),
    ] {
        let run = sandbox
            .harness(&format!("coverage {arguments}"))
            .exits(code)
            .says("no coverage data");
        assert!(!run.stdout.contains('%'), "{run}");
    }
}

#[test]
fn lost_indentation_is_a_warning_and_a_bad_file_an_error() {
    let sandbox = Sandbox::new();
    sandbox
        .write("flat", "f:5:0\n1: 5\n")
        .write("cut", "f\n1\n2\n1\n")
        .write("s", SAMPLES)
        .write("p", PROFILE);
    let run = sandbox.harness("coverage --json --samples flat").exits(0);
    assert!(
        run.stderr
            .contains("flat:2: the indentation is missing, so the nesting is lost"),
        "{run}"
    );
    sandbox
        .harness("coverage cut")
        .exits(2)
        .says("cut:4")
        .says("truncated");
    sandbox.harness("coverage s").exits(2).says("s:2");
    sandbox.harness("coverage --samples p").exits(2).says("p:1");
}

#[test]
fn raw_and_indexed_profiles_are_read() {
    let Some(cc) = Cc::named("clang") else { return };
    let sandbox = with_raw_profile(&cc);
    let profdata = duct::cmd!(&cc.0, "-print-prog-name=llvm-profdata")
        .read()
        .unwrap();
    duct::cmd!(profdata, "merge", "a.profraw", "-o", "a.profdata")
        .dir(sandbox.path(""))
        .run()
        .unwrap();
    for odd_name in ["#a, b", "a\nb"] {
        std::fs::copy(sandbox.path("a.profraw"), sandbox.path(odd_name)).unwrap();
    }
    let expected = json!([
        {"name": "main", "executed": true},
        {"name": "unused", "executed": false},
        {"name": "used", "executed": true},
    ]);
    for arguments in [
        "a.profraw",
        "a.profdata",
        "a.profraw a.profdata",
        "'#a, b'",
        "'a\nb'",
    ] {
        assert_eq!(
            coverage_json(&sandbox, arguments)["functions"],
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn an_unreadable_raw_profile_is_explained() {
    let Some(cc) = Cc::named("clang") else { return };
    let sandbox = with_raw_profile(&cc);
    let mut raw = std::fs::read(sandbox.path("a.profraw")).unwrap();
    sandbox.write("cut.profraw", &raw[..raw.len() / 2]);
    sandbox
        .harness("coverage a.profraw cut.profraw")
        .exits(2)
        .says("cut.profraw")
        .says("truncated");
    raw[8] = 99;
    sandbox
        .write("new.profraw", raw)
        .harness("coverage new.profraw")
        .exits(2)
        .says("raw format version 99");
    sandbox
        .harness_with("coverage a.profraw", &[("LLVM_PROFDATA", "./none")])
        .exits(2)
        .says("check LLVM_PROFDATA");
}
