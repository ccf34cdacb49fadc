//! Rule files: routing, counts, annotations, mistakes, and files as people save them.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Cc, Outcome, Sandbox};

/// Runs a program that leaks 100 bytes in `vendor_leak`, under `rules`.
fn leak_under(sandbox: &Sandbox, rules: &str) -> Outcome {
    sandbox
        .write("a.supp", rules)
        .harness("exec --suppressions a.supp -- ./app vendor-leak")
}

fn hits_and_bytes(rule: &Value) -> Value {
    json!([rule["hits"], rule["bytes"]])
}

fn utf16(text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[rstest]
fn one_file_serves_every_sanitizer_and_leak_rules_get_counts(
    #[values("gcc", "clang")] family: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::with_app(&cc, "-fsanitize=address,undefined");
    let written = "leak:vendor_leak\n\
                   leak:never_called\n\
                   shift-exponent:bad_shift\n\
                   local-bounds:nothing\n\
                   interceptor_via_lib:libx.so\n\
                   race:nothing\n";
    let run = sandbox
        .write("set/v3/all.supp", written)
        .harness("exec --suppressions set/v3 -- ./app vendor-leak vendor-leak shift")
        .exits(0);

    let rules = run.list("rules");
    assert_eq!(rules.len(), 6);
    assert_eq!(hits_and_bytes(&rules[0]), json!([2, 200]));
    assert_eq!(hits_and_bytes(&rules[1]), json!([0, 0]));
    assert_eq!(hits_and_bytes(&rules[2]), json!([null, null]));

    let file = &run.list("rule_files")[0];
    assert_eq!(file["path"], "set/v3/all.supp");
    assert_eq!(file["version"], "v3");
    let sha256sum = duct::cmd!("sha256sum", sandbox.path("set/v3/all.supp"));
    let printed = sha256sum.read().unwrap();
    assert_eq!(file["sha256"].as_str(), printed.split(' ').next());
}

#[rstest]
#[case::bom_and_crlf(b"\xef\xbb\xbf# why\r\n\r\nleak:vendor_leak\r\n".into())]
#[case::latin1_comment(b"# d\xe9j\xe0 vu\nleak:vendor_leak".into())]
#[case::sloppy(b"\t Leak : vendor_leak  # why \n".into())]
#[case::utf16(utf16("leak:vendor_leak\r\n"))]
fn files_as_people_save_them_work(#[case] rules: Vec<u8>) {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let suite = "suppressions: [a.supp]\ntests:\n  - name: a\n    command: [./app, vendor-leak]\n";
    let run = sandbox
        .write("a.supp", rules)
        .write("suite.yaml", utf16(&suite.replace('\n', "\r\n")))
        .harness("run suite.yaml")
        .exits(0);
    assert_eq!(run.rule("leak:vendor_leak")["bytes"], 100);
}

#[test]
fn an_annotation_behind_its_rule_is_applied() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    leak_under(&sandbox, "leak:vendor_leak  #: max-bytes=100").exits(0);
    leak_under(&sandbox, "leak:vendor_leak  #: max-bytes=99")
        .exits(1)
        .says("leak-over-budget");
    leak_under(&sandbox, "leak:vendor_leak # Why. #: until=2020-01-01")
        .exits(1)
        .says("expired on 2020-01-01");
}

#[test]
fn an_annotation_that_is_not_applied_gets_a_warning_from_the_run_and_the_lint() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let warning = "ignores an annotation on line 2: unknown annotation `max-byts`";
    leak_under(&sandbox, "# Why.\nleak:vendor_leak #: max-byts=10")
        .exits(0)
        .says(warning);
    sandbox
        .harness("suppressions lint a.supp")
        .exits(0)
        .says(warning)
        .says("did you mean `max-bytes`?");
}

#[test]
fn a_mistake_stops_the_run_before_anything_starts() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("a.supp", "leak:fine\n\nshift:foo\n")
        .harness("exec --suppressions a.supp -- touch ran")
        .exits(2);
    insta::assert_snapshot!(run.stderr);
    assert!(!sandbox.path("ran").exists());
    assert!(!sandbox.path("harness-out").exists());
}

#[test]
fn a_path_that_gives_no_rule_file_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .harness("exec --suppressions missing.supp -- true")
        .exits(2)
        .says("missing.supp");
    sandbox
        .write("set/v1/a.supp", "")
        .harness("exec --suppressions set -- true")
        .exits(2)
        .says("name one of its versions: v1");
}
