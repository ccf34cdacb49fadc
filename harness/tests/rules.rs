//! Rule files: routing, counts, mistakes, and files as people save them.

use rstest::rstest;

use crate::support::{Cc, Sandbox};

#[rstest]
fn one_file_serves_every_sanitizer_and_leak_rules_get_counts(
    #[values("gcc", "clang")] family: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::with_app(&cc, "-fsanitize=address,undefined");
    let rules = "leak:vendor_leak\nleak:never_called\nshift-exponent:bad_shift\nlocal-bounds:nothing\ninterceptor_via_lib:libx.so\nrace:nothing\n";
    let run = sandbox
        .write("set/v3/all.supp", rules)
        .harness("exec --suppressions set/v3 -- ./app vendor-leak vendor-leak shift")
        .exits(0);
    let counts: Vec<_> = run
        .list("rules")
        .iter()
        .map(|rule| (rule["hits"].as_u64(), rule["bytes"].as_u64()))
        .collect();
    assert_eq!(
        counts[..3],
        [(Some(2), Some(200)), (Some(0), Some(0)), (None, None)]
    );
    assert_eq!(counts.len(), 6);
    let file = &run.list("rule_files")[0];
    assert_eq!(
        (&file["path"], &file["version"]),
        (&"set/v3/all.supp".into(), &"v3".into())
    );
    assert!(
        duct::cmd!("sha256sum", sandbox.path("set/v3/all.supp"))
            .read()
            .unwrap()
            .starts_with(file["sha256"].as_str().unwrap())
    );
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[rstest]
#[case::bom_and_crlf(b"\xef\xbb\xbf# why\r\n\r\nleak:vendor_leak\r\n".into())]
#[case::latin1(b"# d\xe9j\xe0 vu\nleak:vendor_leak".into())]
#[case::sloppy(b"\t Leak : vendor_leak  # why \n".into())]
#[case::utf16(utf16("leak:vendor_leak\r\n"))]
fn files_as_people_save_them_work(#[case] rules: Vec<u8>) {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let suite = utf16(
        "suppressions: [a.supp]\r\ntests:\r\n  - name: a\r\n    command: [./app, vendor-leak]\r\n",
    );
    let run = sandbox
        .write("a.supp", rules)
        .write("suite.yaml", suite)
        .harness("run suite.yaml")
        .exits(0);
    assert_eq!(run.rule("leak:vendor_leak")["bytes"], 100);
}

#[test]
fn a_mistake_stops_the_run_before_anything_starts() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("a.supp", "leak:fine\n\nshift:foo\n")
        .harness("exec --suppressions a.supp -- touch ran")
        .exits(2);
    insta::assert_snapshot!(run.stderr);
    assert!(!sandbox.path("ran").exists() && !sandbox.path("harness-out").exists());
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
