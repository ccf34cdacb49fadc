//! Tests the two text formats, and the matching of names between them.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use rstest::rstest;

use super::format::Format;
use super::*;
use crate::finding::Frame;

/// The functions of an instrumentation profile, each with whether it ran.
fn functions(text: &str) -> Vec<(String, bool)> {
    let profile = Profile::parse("p", text).unwrap();
    profile
        .functions()
        .map(|(name, executed)| (name.into(), executed))
        .collect()
}

/// A profile whose one function ran.
fn profile_that_ran(name: &str) -> Profile {
    Profile::parse("p", &format!("{name}\n1\n1\n1\n")).unwrap()
}

/// The functions of a sample profile that `profile` never ran, as `name=samples name=samples`.
fn unexercised(sample_text: &str, profile: &Profile) -> String {
    let samples = Samples::parse("s", sample_text).unwrap();
    let mut words = Vec::new();
    for function in samples.hot_unexercised(profile) {
        words.push(format!("{}={}", function.name, function.samples));
    }
    words.join(" ")
}

#[rstest]
#[case::flags(":IR\n# note\n:entry_first\nf\n0xAb\n2\n0\n3\n", true)]
#[case::traces(
    ":ir\n:temporal_prof_traces\n2\n9\n1\nf,g,\n1\ng,\n\nf\n1\n1\n0\n",
    false
)]
#[case::bitmap("f\n1\n1\n0\n$2\n0x1f\n7\n", false)]
#[case::values("f\n1\n1\n0\n2\n0\n2\n0\n1\na.c;g:5\n1\n1\n1\n8:9\n", false)]
#[case::two_hashes("f\n1\n1\n4\n\nf\n2\n1\n0\n", true)]
#[case::pseudo_count("f\n1\n2\n18446744073709551615\n0\n", false)]
fn only_counters_say_that_a_function_ran(#[case] text: &str, #[case] executed: bool) {
    assert_eq!(functions(text), [("f".into(), executed)]);
}

#[rstest]
#[case(":irr\n", 1)]
#[case("f\n1\n2\n# Counter Values:\n5\n", 5)]
#[case("f\n1\n0\n", 3)]
#[case("f\n1\n18446744073709551615\n1\n", 4)]
#[case("f\n1\n1\n1\n$1\n0x100\n", 6)]
#[case("f\n1\n1\n1\n1\n0\n1\n1\ng\n", 9)]
#[case("main:10:1\n 1: 10\n", 2)]
fn a_bad_profile_names_its_line(#[case] text: &str, #[case] line: usize) {
    assert_eq!(Profile::parse("p", text).unwrap_err().line, line);
}

#[rstest]
#[case::method(
    "_ZN2ns4Tool6detachEPKc",
    &["detach", "Tool::detach", "::ns::Tool::detach", "detach(const char *)"],
    &["tach", "ool::detach", "detach(int)", "ns"],
)]
#[case::local_function(
    "/src/a.cc;_ZL4stopv",
    &["stop", "stop(void)", "_ZL4stopv", "a.cc;stop", "a.cc:stop"],
    &["b.cc;stop", "a.cc", "_ZL4stopi"],
)]
#[case::c_function(
    "a.c:tool_detach",
    &["tool_detach", "tool_detach(void*)", "a.c:tool_detach"],
    &["detach", "tool", ""],
)]
#[case::constructor(
    "_ZN12_GLOBAL__N_11AC2Ev",
    &["A::A", "(anonymous namespace)::A::A()", "_ZN12_GLOBAL__N_11AC1Ev"],
    &["A::~A"],
)]
#[case::template("_Z3maxIiET_S0_", &["max", "max<int>"], &["max<long>", "int"])]
#[case::operator("_ZN1AlsEi", &["A::operator<<", "operator<<(int)"], &["operator<"])]
#[case::clone("f.llvm.7", &["f", "f.llvm.7"], &["float", "llvm"])]
fn names_match_whole(#[case] function: &str, #[case] matching: &[&str], #[case] others: &[&str]) {
    let profile = profile_that_ran(function);
    for name in matching {
        assert_eq!(profile.has_run(name), Some(true), "{name}");
    }
    for name in others {
        assert_eq!(profile.has_run(name), None, "{name}");
    }
}

#[test]
fn any_overload_answers_for_a_name_without_parameters() {
    let profile = Profile::parse("p", "_Z1fi\n1\n1\n0\n_Z1fv\n1\n1\n1\n").unwrap();
    assert_eq!(profile.has_run("f"), Some(true));
    assert_eq!(profile.has_run("f()"), Some(true));
    assert_eq!(profile.has_run("f(int)"), Some(false));
}

#[test]
fn a_name_that_would_demangle_to_gigabytes_stays_mangled() {
    let mut name = String::from("_Z1f1AIiE");
    // Each parameter is a template that holds the parameter before it twice.
    for previous in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars() {
        name += &format!("S_IS{previous}_S{previous}_E");
    }
    assert_eq!(shown_name(&name), name);
}

#[test]
fn names_are_made_readable() {
    assert_eq!(
        readable_names("a.cc;_ZN2nsL1fEi"),
        ["ns::f(int)", "ns::f", "f"]
    );
    assert_eq!(readable_names("a.m:-[A b:]")[0], "-[A b:]");
    assert_eq!(shown_name("/src/a.cc;_ZL1fi.1"), "f(int).1 in a.cc");
}

#[rstest]
#[case::details(
    "f:9:1\n 1.2: 4 g:3 ns::h(int, int):1\n 1: vtables _ZTV1A:3\n !CFGChecksum: 1\n !Flat\n",
    "f=9"
)]
#[case::inlinees("f:9:1\n 1: g:5\n  1: h:2\n 2: h:1\nh:4:1\n", "f=9 h=7 g=5")]
#[case::recursion("f:9:1\n 1: g:5\n  1: f:2\n 2: g:1\n", "f=9 g=6")]
#[case::contexts(
    "[main:1 @ f]:3:0\n 1: 3\n[main:2.1 @ g:1 @ f]:4:0\n[main]:1:0\n",
    "f=7 main=1"
)]
#[case::saturation(
    "f:18446744073709551615:0\nf:1:0\ncold:0:0\n",
    "f=18446744073709551615"
)]
#[case::unindented("f:9:1\n1: g:5\n1: 5 h:2\nk:3:0\n", "f=9 k=3")]
fn samples_are_summed_by_function(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(unexercised(text, &Profile::default()), expected);
}

#[rstest]
#[case("f\n1\n1\n1\n", 1)]
#[case(" 1: 5\n", 1)]
#[case("f:1:1\n 1: 5 g\n", 2)]
#[case("f:1:1\n 1: 18446744073709551616\n", 2)]
#[case("f:1:1\n\n[main:1 @ g:1:1\n", 3)]
#[case("f:1:1\ng:1", 2)]
fn bad_samples_name_their_line(#[case] text: &str, #[case] line: usize) {
    assert_eq!(Samples::parse("s", text).unwrap_err().line, line);
}

#[test]
fn clones_variants_and_local_functions_count_as_run_but_overloads_do_not() {
    let mut profile = profile_that_ran("a.c;f");
    profile.merge(&profile_that_ran("_ZN1AC2Ev"));
    assert_eq!(
        unexercised("f.part.0:4:0\n_ZN1AC1Ev:3:0\n_ZN1AC1Ei:2:0\n", &profile),
        "_ZN1AC1Ei=2"
    );
}

#[rstest]
#[case(&["malloc", "ns::f(int)", "main"], 5)]
#[case(&["ns::f(std::string)", "main"], 7)]
#[case(&["f", "main"], 7)]
#[case(&["wrapper", "ns::f(long)"], 2)]
#[case(&["other::f(int)", "main"], 0)]
#[case(&["a", "b", "c", "ns::f(int)"], 0)]
#[case(&["malloc", "main"], 100)]
fn heat_goes_by_the_innermost_frames(#[case] stack: &[&str], #[case] heat: u64) {
    let samples = Samples::parse("s", "main:100:0\n_ZN2ns1fEi:5:0\n_ZN2ns1fEl:2:0\n").unwrap();
    let frames: Vec<_> = stack
        .iter()
        .map(|&name| Frame {
            function: name.into(),
            ..Frame::default()
        })
        .collect();
    assert_eq!(samples.heat(&frames), heat);
}

/// Short texts of the characters that matter to either format, perhaps after a valid start.
const PROFILE_LIKE: &str = "(f:1:1\n|f\n1\n1\n)?([ \n01:$!#.é\\[\\]]|: |0x| @ ){0,30}";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_binary_header_is_read_in_either_byte_order(
        version in any::<u32>(),
        variant in any::<u32>(),
    ) {
        let raw_magic = u64::from_be_bytes(*b"\xfflprofr\x81");
        let second_word = u64::from(variant) << 32 | u64::from(version);
        for to_bytes in [u64::to_le_bytes, u64::to_be_bytes] {
            let raw = [to_bytes(raw_magic), to_bytes(second_word)].concat();
            prop_assert_eq!(Format::of(&raw), Format::Raw { version, variant });
        }
        let indexed = [*b"\xfflprofi\x81", second_word.to_le_bytes()].concat();
        prop_assert_eq!(Format::of(&indexed), Format::Indexed { version, variant });
    }

    #[test]
    fn written_profiles_are_read_back(
        records in vec(("(a\\.c;)?[f-h]", any::<u64>(), vec(0..2_u64, 1..4)), 1..8),
    ) {
        let mut text = String::new();
        let mut expected = BTreeMap::<String, bool>::new();
        for (name, hash, counters) in records {
            text += &format!("\n{name}\n{hash:#x}\n{}", counters.len());
            for counter in &counters {
                text += &format!("\n{counter}");
            }
            *expected.entry(name).or_default() |= counters.contains(&1);
        }
        prop_assert_eq!(functions(&text), Vec::from_iter(expected));

        let (without_last_line, _) = text.rsplit_once('\n').unwrap();
        prop_assert!(Profile::parse("p", without_last_line).is_err());
    }

    #[test]
    fn written_samples_are_read_back(records in vec(("[f-h]", 1..=u64::MAX, any::<bool>()), 1..8)) {
        let mut text = String::new();
        let mut expected = BTreeMap::<String, u64>::new();
        for (name, total, is_inlined) in records {
            if is_inlined {
                text += &format!("z:0:0\n 1: {name}:{total}\n");
            } else {
                text += &format!("{name}:{total}:0\n");
            }
            let sum = expected.entry(name).or_default();
            *sum = sum.saturating_add(total);
        }
        let hot = Samples::parse("s", &text).unwrap().hot_unexercised(&Profile::default());
        prop_assert!(hot.is_sorted_by(|a, b| a.samples >= b.samples));
        let found: BTreeMap<_, _> = hot
            .into_iter()
            .map(|function| (function.name, function.samples))
            .collect();
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines(text in PROFILE_LIKE) {
        let refusals = [Profile::parse("p", &text).err(), Samples::parse("s", &text).err()];
        for mistake in refusals.into_iter().flatten() {
            let line = text.lines().nth(mistake.line - 1).map(str::trim_end);
            prop_assert_eq!(line, Some(mistake.text.as_str()));
        }
    }

    #[test]
    fn any_name_matches_itself(
        name in "f([a:;.<>()é\\[\\]-]|_Z|operator|::){0,10}",
        other in "[f:;.<>() é]{0,8}",
    ) {
        let profile = profile_that_ran(&name);
        prop_assert_eq!(profile.has_run(&name), Some(true));
        prop_assert_ne!(profile.has_run(&other), Some(false));
        prop_assert!(!readable_names(&name).is_empty());
    }
}
