//! Limits of rule files, and properties that span the reader, the annotations and the patterns.

use std::cell::Cell;
use std::sync::Arc;

use jiff::civil::{Date, date};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use regex::Regex;

use super::annotations::Annotations;
use super::*;
use crate::error::Mistake;
use crate::finding::Frame;
use crate::toolchain::{Version, VersionRange};

const UNITS: [&str; 4] = ["", "KiB", "mib", "GiB"];

fn dotted(numbers: &[u32]) -> String {
    let words: Vec<String> = numbers.iter().map(u32::to_string).collect();
    words.join(".")
}

/// A model of one bound in a version range, which compares as many numbers as the bound has.
fn bound_holds(version: &[u32], operator: &str, bound: &[u32]) -> bool {
    let mut padded = version.to_vec();
    padded.resize(bound.len(), 0);
    let order = padded.as_slice().cmp(bound);
    match operator {
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        "!=" => order.is_ne(),
        _ => order.is_eq(),
    }
}

/// How many of `rule_count` rules are tried on a frame that only the last of them matches.
fn rules_tried(rule_count: usize) -> usize {
    let mut rules = Vec::new();
    for number in (0..rule_count).rev() {
        let rule = Rule::from_text(&format!("leak:a_shared_namespace::*part{number}::*alloc"));
        rules.push((RuleId(number), Arc::new(rule.unwrap())));
    }
    let rules = RuleSet::from_iter(rules);
    let frame = Frame {
        function: "a_shared_namespace::part0::alloc(int)".into(),
        module: "/lib/libvendor.so".into(),
        ..Frame::default()
    };
    let tried = Cell::new(0);
    let found = rules.leak_rule_for(&frame, |_| {
        tried.set(tried.get() + 1);
        true
    });
    assert_eq!(found.map(|(id, _)| id), Some(RuleId(0)));
    tried.get()
}

#[test]
fn a_frame_is_tried_against_no_more_rules_when_there_are_more() {
    assert_eq!([rules_tried(100), rules_tried(1000)], [1, 1]);
}

fn any_day() -> impl Strategy<Value = Date> {
    (2000_i16..2100, 1_i8..13, 1_i8..29).prop_map(|(year, month, day)| date(year, month, day))
}

#[test]
fn a_file_of_another_kind_is_given_up_on() {
    let mistakes = file::parse("f", &"x\n".repeat(10_000)).unwrap_err();
    assert_eq!(mistakes.len(), Mistake::MOST + 1);
}

#[test]
fn one_comment_cannot_be_copied_without_bound() {
    let text = format!("# {}\n{}", "x".repeat(1 << 20), "leak:name\n".repeat(300));
    let mistakes = file::parse("f", &text).unwrap_err();
    assert!(mistakes[0].message.contains("limit of 256 MiB"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn written_rules_are_read_back(
        written in vec(
            (
                "leak|Race|vptr|interceptor_via_lib",
                "[a-c*^é](#?[a-c:*$(]| [a-c]){0,4}",
                "[a-z]{1,4}",
                "[ \t]{0,2}",
            ),
            0..6,
        ),
    ) {
        let mut text = String::new();
        for (rule_type, pattern, why, gap) in &written {
            text += &format!("{gap}#{gap}{why}\n");
            text += &format!("{gap}{rule_type}{gap}:{gap}{pattern} # too{gap}\n");
        }
        let rules = file::parse("f", &text).unwrap();
        prop_assert_eq!(rules.len(), written.len());
        for (index, (rule_type, pattern, why, _)) in written.iter().enumerate() {
            let rule = &rules[index];
            prop_assert_eq!(rule.to_string(), format!("{}:{pattern}", rule_type.to_lowercase()));
            prop_assert_eq!(rule.line, 2 * (index + 1));
            prop_assert_eq!(&rule.reason, &format!("{why} too"));
        }
    }

    #[test]
    fn written_annotations_reach_their_rule_only(
        size in option::of((any::<u32>(), 0..UNITS.len())),
        max_objects in option::of(any::<u64>()),
        until in option::of(any_day()),
        issue in option::of("https://[a-z]{1,4}/[0-9#?]{0,3}"),
        window in any::<bool>(),
        equals in " ?= ?",
        gap in " |\t|\n#:",
    ) {
        let mut words = Vec::new();
        let mut max_bytes = None;
        if let Some((number, unit)) = size {
            words.push(format!("max-bytes{equals}{number}{}", UNITS[unit]));
            max_bytes = Some(u64::from(number) << (10 * unit));
        }
        if let Some(number) = max_objects {
            words.push(format!("MAX_OBJECTS{equals}{number}"));
        }
        if let Some(day) = until {
            words.push(format!("until{equals}{day}"));
        }
        if let Some(link) = &issue {
            words.push(format!("issue{equals}{link}"));
        }
        if window {
            words.push(format!("window{equals}shutdown"));
        }
        let expected = Annotations { window, match_owner: false, max_bytes, max_objects, until, rocm: None, issue };

        let above = format!("#: {}\nleak:a\nleak:b", words.join(&gap));
        let behind = format!("leak:a #: {}\nleak:b", words.join(&gap.replace('\n', " ")));
        for text in [above, behind] {
            let rules = file::parse("f", &text).unwrap();
            prop_assert_eq!(&rules[0].annotations, &expected);
            prop_assert_eq!(&rules[0].annotation_lints, &[]);
            prop_assert_eq!(&rules[1].annotations, &Annotations::default());
        }
    }

    #[test]
    fn no_annotation_behind_a_rule_is_lost_in_silence(
        before in "( |\t|#|#:|why|:){0,5}",
        after in "( #| #:| why){0,3}",
    ) {
        let rules = file::parse("f", &format!("leak:foo{before}#: max-bytes=10{after}")).unwrap();
        let is_applied = rules[0].annotations.max_bytes == Some(10);
        prop_assert!(is_applied || !rules[0].annotation_lints.is_empty());
    }

    #[test]
    fn a_version_is_read_back_without_its_suffix(
        numbers in vec(any::<u32>(), 1..5),
        suffix in "(-[0-9a-z.]{1,5}|\n)?",
    ) {
        let version: Version = (dotted(&numbers) + &suffix).parse().unwrap();
        prop_assert_eq!(version.to_string(), dotted(&numbers));
    }

    #[test]
    fn a_range_compares_as_many_numbers_as_each_bound_has(
        version in vec(9_u32..12, 1..4),
        bounds in vec(("[<>]=?|!=|={0,2}", vec(9_u32..12, 1..4)), 1..3),
    ) {
        let mut written = Vec::new();
        let mut all_hold = true;
        for (operator, bound) in &bounds {
            written.push(format!("{operator}{}", dotted(bound)));
            all_hold &= bound_holds(&version, operator, bound);
        }
        let range: VersionRange = written.join(",").parse().unwrap();
        prop_assert_eq!(range.contains(&dotted(&version).parse().unwrap()), all_hold);
    }

    /// Only before a `$` does it matter that the runtimes never backtrack.
    #[test]
    fn a_pattern_never_matches_more_than_its_regular_expression(
        pattern in r"\^?[ab*]{0,5}\$?",
        names in vec("[abé]{1,6}", 8),
    ) {
        let model = Regex::new(&pattern.replace('*', ".*"))?;
        for name in names {
            let ours = Pattern::new(&pattern).matches(&name);
            let theirs = model.is_match(&name);
            prop_assert!(ours == theirs || (theirs && pattern.ends_with('$')), "{name}");
        }
    }
}
