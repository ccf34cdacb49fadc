//! Whole suites, from their text to their tests or their mistakes.

use std::ffi::OsString;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use rstest::rstest;

use super::source::Source;
use super::*;
use crate::error::Mistake;
use crate::text;

/// The values for a template that is not to have late variables.
pub fn no_values(_: &Late) -> Result<Vec<OsString>, ValueError> {
    Err(ValueError::NoValueHere)
}

fn parse(content: impl AsRef<[u8]>) -> Result<Suite, Vec<Mistake>> {
    let source = Source {
        path: "/suite.yaml".into(),
        folder: "/".into(),
        content: text::decode(content.as_ref()),
    };
    source.parse(super::DisabledTests::Skip)
}

#[rstest]
#[case("tests:\n- name: a\n  comand: b", 3, "did you mean `command`?")]
#[case("tests:\n- name: a\n  command: b\n  command: c", 4, "given twice")]
#[case("tests:\n- name: a", 2, "has no command")]
#[case("tests:\n- {name: a, command: []}", 2, "command is empty")]
#[case(
    "tests:\n- {name: a, command: b, expect_output: ''}",
    2,
    "pattern is empty"
)]
#[case(
    "tests:\n- {name: a, command: b, expect_output: '('}",
    2,
    "unclosed group"
)]
#[case("tests:\n- {name: a, command: b, expect_exit: 300}", 2, "0 to 255")]
#[case("tests:\n- {name: a, command: b, timeout: -1}", 2, "not a duration")]
#[case("tests:\n- {name: a, command: 'echo ${HOME}'}", 2, "${env.HOME}")]
#[case("tests:\n- {name: a, command: 'kill ${pid}'}", 2, "no value here")]
#[case("tests:\n- name: a\n  command: [${suite_dir}/a]", 3, "needs quotes")]
#[case("tests:\n- {name: a, command: b, depends_on: a}", 2, "no test above")]
#[case(
    "builds:\n- {name: a, sources: a.c, link: '${build.a}'}\ntests: [{name: a, command: b}]",
    2,
    "not above it"
)]
#[case(
    "sanitizer: msan\ntests: [{name: a, command: b}]",
    1,
    "unknown sanitizer"
)]
#[case(
    "suppressions: [no-such-folder]\ntests: [{name: a, command: b}]",
    1,
    "does not exist"
)]
#[case("tests: []", 1, "no tests")]
#[case("", 1, "tests")]
fn a_mistake_has_its_line_and_advice(
    #[case] content: &str,
    #[case] line: usize,
    #[case] advice: &str,
) {
    let mistake = &parse(content).unwrap_err()[0];
    assert_eq!(mistake.line, line, "{mistake}");
    assert!(mistake.to_string().contains(advice), "{mistake}");
}

#[rstest]
#[case::plain(b"  cwd: caf\xe9", 4)]
#[case::quoted(b"  labels: ['a # caf\xe9']", 4)]
#[case::key(b"  caf\xe9: 1", 4)]
#[case::key_in_a_map(b"  env: {CAF\xc9: 1}", 4)]
#[case::block(b"  cwd: | # caf\xe9\n    a\n    # caf\xe9\n", 6)]
#[case::folded(b"  cwd: a\n    caf\xe9", 5)]
#[case::anchor(b"  cwd: &caf\xe9 a", 4)]
#[case::open_quote(b"  cwd: 'caf\xe9", 4)]
fn a_byte_that_is_not_utf8_is_a_mistake_outside_comments(#[case] keys: &[u8], #[case] line: usize) {
    let start = b"tests: # caf\xe9\n- name: caf\xc3\xa9\n  command: b\n";
    let mistakes = parse([start, keys].concat()).unwrap_err();
    let lines: Vec<_> = mistakes.iter().map(|mistake| mistake.line).collect();
    assert_eq!(lines, [line]);
    assert!(mistakes[0].to_string().contains("save the file as UTF-8"));
}

#[test]
fn a_byte_that_is_not_utf8_is_harmless_in_comments() {
    let lines: [&[u8]; 11] = [
        b"--- # \xe9",
        b"tests: # \xe9",
        b"- # \xe9",
        b"  name: caf\xc3\xa9 # \xe9",
        b"  command: | # \xe9",
        b"    b",
        b"  # \xe9",
        b"  labels: [ # \xe9",
        b"    'a', # \xe9",
        b"    \"\\uFFFD\" # \xe9",
        b"  ] # \xe9",
    ];
    let suite = parse(lines.join(&b'\n')).unwrap();
    assert_eq!(suite.tests[0].name, "café");
    assert_eq!(suite.tests[0].labels, ["a", "\u{fffd}"]);
}

/// That is more aliases than the YAML reader allows by default.
#[test]
fn one_anchor_may_serve_every_test_of_a_large_suite() {
    let mut content = String::from("tests:\n- &base {name: base, command: b, timeout: 1.5}\n");
    for number in 0..10_001 {
        content += &format!("- {{<<: *base, name: t{number}}}\n");
    }
    let suite = parse(content).unwrap();
    assert_eq!(suite.tests[10_001].timeout, Duration::from_millis(1500));
}

#[test]
fn variables_cannot_grow_without_bound() {
    let mut content = String::from("variables:\n  v0: x\n");
    for number in 1..64 {
        content += &format!("  v{number}: '${{v{0}}}${{v{0}}}'\n", number - 1);
    }
    content += "tests: [{name: a, command: '${v63}'}]";
    assert!(parse(content).unwrap_err()[0].message.contains("limit"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_written_suite_is_read_back(
        words in vec(r"[a-z][ -#%-~é]{0,5}|[0-9]\.[0-9]0|true", 1..4),
    ) {
        let list = serde_json::to_string(&words)?;
        let content = format!("tests:\n- {{name: a, command: &words {list}, labels: *words}}");
        let test = parse(content).unwrap().tests.remove(0);
        prop_assert_eq!(&test.labels, &words);
        let argv: Vec<OsString> = words.iter().map(Into::into).collect();
        prop_assert_eq!(test.command.argv(&no_values).unwrap(), argv);
    }

    #[test]
    fn a_damaged_suite_is_read_or_refused_within_its_lines(
        start in 0_usize..900,
        length in 0_usize..40,
        noise in "(?s).{0,8}|[\\[\\]{}&*:$\"' \n-]{1,6}",
    ) {
        let shipped = include_str!("../../../suites/planted-bugs.yaml");
        let mut content = shipped.replace("suppressions:", "#");
        content.replace_range(start..start + length, &noise);
        for mistake in parse(content).err().unwrap_or_default() {
            prop_assert!(mistake.render(annotate_snippets::Level::ERROR).contains("suite.yaml"));
        }
    }
}
