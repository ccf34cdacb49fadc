use jiff::civil::date;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use regex::Regex;

use super::annotations::Annotations;
use super::*;
use crate::error::Mistake;
use crate::toolchain::{Version, VersionRange};

fn dotted(numbers: &[u32]) -> String {
    numbers
        .iter()
        .map(u32::to_string)
        .collect::<Vec<_>>()
        .join(".")
}

#[test]
fn a_file_of_another_kind_is_given_up_on() {
    assert_eq!(
        file::parse("f", &"x\n".repeat(10_000)).unwrap_err().len(),
        Mistake::MOST + 1
    );
}

#[test]
fn one_comment_cannot_be_copied_without_bound() {
    let text = format!("# {}\n{}", "x".repeat(1 << 20), "leak:name\n".repeat(300));
    assert!(
        file::parse("f", &text).unwrap_err()[0]
            .message
            .contains("limit of 256 MiB")
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn written_rules_are_read_back(
        written in vec(("leak|Race|vptr|interceptor_via_lib", "[a-c*^é](#?[a-c:*$(]| [a-c]){0,4}", "[a-z]{1,4}", "[ \t]{0,2}"), 0..6),
    ) {
        let lines = written.iter().map(|(kind, pattern, why, gap)| {
            format!("{gap}#{gap}{why}\n{gap}{kind}{gap}:{gap}{pattern} # too{gap}\n")
        });
        let rules = file::parse("f", &lines.collect::<String>()).unwrap();
        let read = rules.into_iter().map(|rule| (rule.to_string(), rule.line, rule.reason));
        let expected = written.iter().zip(1..).map(|((kind, pattern, why, _), number)| {
            (format!("{}:{pattern}", kind.to_lowercase()), 2 * number, format!("{why} too"))
        });
        prop_assert_eq!(read.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }

    #[test]
    fn written_annotations_reach_the_next_rule_only(
        size in option::of((any::<u32>(), 0_usize..4)),
        max_objects in option::of(any::<u64>()),
        until in option::of((2000_i16..2100, 1_i8..13, 1_i8..29).prop_map(|(year, month, day)| date(year, month, day))),
        issue in option::of("https://[a-z]{1,4}/[0-9#?]{0,3}"),
        window in any::<bool>(),
        (equals, gap) in (" ?= ?", " |\t|\n#:"),
    ) {
        let words = [
            size.map(|(number, unit)| format!("max-bytes{equals}{number}{}", ["", "KiB", "mib", "GiB"][unit])),
            max_objects.map(|number| format!("MAX_OBJECTS{equals}{number}")),
            until.map(|day| format!("until{equals}{day}")),
            issue.as_ref().map(|link| format!("issue{equals}{link}")),
            window.then(|| format!("window{equals}shutdown")),
        ];
        let line = words.into_iter().flatten().collect::<Vec<_>>().join(&gap);
        let rules = file::parse("f", &format!("#: {line}\nleak:a\nleak:b")).unwrap();
        let max_bytes = size.map(|(number, unit)| u64::from(number) << (10 * unit));
        prop_assert_eq!(&rules[0].annotations, &Annotations { window, max_bytes, max_objects, until, rocm: None, issue });
        prop_assert_eq!(&rules[1].annotations, &Annotations::default());
    }

    #[test]
    fn a_version_is_read_back_without_its_suffix(numbers in vec(any::<u32>(), 1..5), suffix in "(-[0-9a-z.]{1,5}|\n)?") {
        prop_assert_eq!((dotted(&numbers) + &suffix).parse::<Version>().unwrap().to_string(), dotted(&numbers));
    }

    #[test]
    fn a_range_compares_as_many_numbers_as_each_bound_has(
        version in vec(9_u32..12, 1..4),
        bounds in vec(("[<>]=?|!=|={0,2}", vec(9_u32..12, 1..4)), 1..3),
    ) {
        let holds = |(operator, bound): &(String, Vec<u32>)| {
            let value = |numbers: &[u32]| (0..bound.len()).fold(0, |sum, at| 100 * sum + numbers.get(at).unwrap_or(&0));
            let (ours, theirs) = (value(&version), value(bound));
            match operator.as_str() {
                "<" => ours < theirs,
                "<=" => ours <= theirs,
                ">" => ours > theirs,
                ">=" => ours >= theirs,
                "!=" => ours != theirs,
                _ => ours == theirs,
            }
        };
        let written: Vec<_> = bounds.iter().map(|(operator, bound)| format!("{operator}{}", dotted(bound))).collect();
        let range: VersionRange = written.join(",").parse().unwrap();
        prop_assert_eq!(range.contains(&dotted(&version).parse().unwrap()), bounds.iter().all(holds));
    }

    /// Only before a `$` does it matter that the runtimes never backtrack.
    #[test]
    fn a_pattern_never_matches_more_than_its_regular_expression(pattern in "\\^?[ab*]{0,5}\\$?", names in vec("[abé]{1,6}", 8)) {
        let model = Regex::new(&pattern.replace('*', ".*"))?;
        for name in names {
            let (ours, theirs) = (Pattern::new(&pattern).matches(&name), model.is_match(&name));
            prop_assert!(ours == theirs || (theirs && pattern.ends_with('$')), "{name}");
        }
    }
}
