//! `coverage` on profiles of each format.

use serde_json::{Value, json};

use crate::support::{Cc, Sandbox, utf16};

/// A profile in LLVM's text format, in which only `main` ran. Each record holds a name, a hash,
/// the number of counters, and the counters.
const PROFILE: &str = "\
:ir
main
1
1
1

_ZN4tool6detachEv
2
1
0

/src/a.c;flush
3
1
0
";

/// Samples from production, in which `flush` was inlined into `main`.
const SAMPLES: &str = "\
main:900:1
 1: flush:20
  1: 20
_ZN4tool6detachEv:300:2
 1: 300
";

/// What `coverage --json` prints.
pub fn coverage_json(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox
        .harness(&format!("coverage --json {arguments}"))
        .exits(0)
        .json()
}

/// A sandbox with `a.profraw`, of a program in which `used` ran and `unused` did not.
fn with_raw_profile(cc: &Cc) -> Sandbox {
    let source = r"
        void used(void) {}
        void unused(void) {}
        int main(void) { used(); }
    ";
    let sandbox = Sandbox::new();
    sandbox.write("a.c", source);
    sandbox.prepare(&format!("{} -fprofile-instr-generate a.c -o app", cc.0));
    sandbox.prepare("LLVM_PROFILE_FILE=a.profraw ./app");
    sandbox
}

#[test]
fn runs_and_files_merge_however_they_were_saved() {
    let flush_ran = utf16("\u{feff}/src/a.c;flush\r\n3\r\n1\r\n7\r\n");
    let sandbox = Sandbox::new();
    sandbox
        .write("run/coverage.proftext", PROFILE)
        .write("b.txt", flush_ran)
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
    Sandbox::new()
        .write("profile", PROFILE)
        .write("samples", SAMPLES)
        .harness("coverage --samples samples profile")
        .exits(0)
        .says("Never ran (2)\n  flush in a.c\n  tool::detach()\n")
        .says("  300  tool::detach()\n   20  flush\n")
        .says("1 of 3 functions ran (33%)");
}

#[test]
fn no_data_is_never_a_percentage() {
    let sandbox = Sandbox::new();
    sandbox
        .write("run/report.json", "{}")
        .write("empty.profraw", "")
        .write("samples", SAMPLES)
        .write("other/file", "");
    for (arguments, code) in [
        ("run", 0),
        ("empty.profraw", 0),
        ("--samples samples", 0),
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
        .write("samples", SAMPLES)
        .write("profile", PROFILE);
    let run = sandbox.harness("coverage --json --samples flat").exits(0);
    let warning = "flat:2: the indentation is missing, so the nesting is lost";
    assert!(run.stderr.contains(warning), "{run}");
    sandbox
        .harness("coverage cut")
        .exits(2)
        .says("cut:4")
        .says("truncated");

    // Each kind of file is refused in the place of the other.
    sandbox
        .harness("coverage samples")
        .exits(2)
        .says("samples:2");
    sandbox
        .harness("coverage --samples profile")
        .exits(2)
        .says("profile:1");
}

#[test]
fn raw_and_indexed_profiles_are_read() {
    let Some(clang) = Cc::clang() else { return };
    let sandbox = with_raw_profile(&clang);
    let profdata = format!(r#""$({} -print-prog-name=llvm-profdata)""#, clang.0);
    sandbox.prepare(&format!("{profdata} merge a.profraw -o a.profdata"));
    // These characters have a meaning in llvm-profdata's list of input files.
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
        let coverage = coverage_json(&sandbox, arguments);
        assert_eq!(coverage["functions"], expected, "{arguments}");
    }
}

#[test]
fn an_unreadable_raw_profile_is_explained() {
    let Some(clang) = Cc::clang() else { return };
    let sandbox = with_raw_profile(&clang);
    let mut raw = std::fs::read(sandbox.path("a.profraw")).unwrap();
    sandbox
        .write("cut.profraw", &raw[..raw.len() / 2])
        .harness("coverage a.profraw cut.profraw")
        .exits(2)
        .says("cut.profraw")
        .says("truncated");

    // The format's version follows the eight bytes of its magic number.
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
