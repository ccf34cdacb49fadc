use proptest::prelude::*;
use rstest::rstest;

use super::load::Source;
use super::*;
use crate::error::Mistake;
use crate::sanitizer::{Sanitizer, Sanitizers};

fn parse(content: &str) -> Result<Suite, Vec<Mistake>> {
    Source {
        path: "/suite.yaml".into(),
        folder: "/".into(),
        content: content.into(),
    }
    .parse()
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
    assert!(
        mistake.line == line && mistake.to_string().contains(advice),
        "{mistake}"
    );
}

/// More than the YAML reader allows by default.
#[test]
fn one_anchor_may_serve_every_test_of_a_large_suite() {
    let tests: String = (0..10_001)
        .map(|number| format!("- {{<<: *base, name: t{number}}}\n"))
        .collect();
    let suite = parse(&format!(
        "tests:\n- &base {{name: base, command: b, timeout: 1.5}}\n{tests}"
    ))
    .unwrap();
    assert_eq!(suite.tests[10_001].timeout, Duration::from_millis(1500));
}

#[test]
fn variables_cannot_grow_without_bound() {
    let doubling: String = (1..64)
        .map(|number| format!("  v{number}: '${{v{0}}}${{v{0}}}'\n", number - 1))
        .collect();
    let mistakes = parse(&format!(
        "variables:\n  v0: x\n{doubling}tests: [{{name: a, command: '${{v63}}'}}]"
    ))
    .unwrap_err();
    assert!(mistakes[0].message.contains("limit"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_duration_is_read_back_in_any_spelling(millis in 0_u64..1 << 24, nonsense in "-[1-9]s?|nan|inf|[1-9]e99|[1-9]{12}[a-z]{0,2}h") {
        let duration = Duration::from_millis(millis);
        for text in [crate::text::duration(duration), format!("{millis}MS"), format!(" {}", millis as f64 / 1000.0)] {
            prop_assert_eq!(parse_duration(&text), Ok(duration));
        }
        prop_assert!(parse_duration(&nonsense).is_err());
    }

    #[test]
    fn a_list_of_sanitizers_is_read_back(chosen in prop::sample::subsequence(&Sanitizer::ALL, 1..4), comma in " ?[,+] ?") {
        let expected = Sanitizers::from_iter(chosen.clone());
        let can_share = !(expected.contains(Sanitizer::Tsan) && expected.checks_leaks());
        for spell in [Sanitizer::name, Sanitizer::compiler_word] {
            let list = chosen.iter().rev().copied().map(spell).collect::<Vec<_>>().join(&comma);
            prop_assert_eq!(list.parse().ok(), can_share.then_some(expected.clone()));
        }
    }

    #[test]
    fn a_written_suite_is_read_back(words in prop::collection::vec("[a-z][ -#%-~é]{0,5}|[0-9]\\.[0-9]0|true", 1..4)) {
        let quoted = serde_json::to_string(&words)?;
        let suite = parse(&format!("tests:\n- {{name: a, command: &words {quoted}, labels: *words}}")).unwrap();
        prop_assert_eq!(&suite.tests[0].labels, &words);
        prop_assert_eq!(suite.tests[0].command.argv::<()>(&|_| unreachable!()).unwrap(), Vec::from_iter(words.iter().map(String::as_str)));
    }

    #[test]
    fn a_damaged_suite_is_read_or_refused_within_its_lines(at in 0_usize..900, length in 0_usize..40, noise in "(?s).{0,8}|[\\[\\]{}&*:$\"' \n-]{1,6}") {
        let mut content = include_str!("../../../suites/planted-bugs.yaml").replace("suppressions:", "#");
        content.replace_range(at..at + length, &noise);
        for mistake in parse(&content).err().unwrap_or_default() {
            prop_assert!(mistake.render(annotate_snippets::Level::ERROR).contains("suite.yaml"));
        }
    }
}
