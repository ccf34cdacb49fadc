//! The contract of `match=owner` on written stacks, and the rounds of a check on written lists.

use std::sync::Arc;

use rstest::rstest;

use super::*;
use crate::finding::{
    Block, DIRECT_LEAK, Frame, INDIRECT_LEAK, MAX_PER_TEST, PROBE_FILE_NAME, Reporter, Sighting,
    Stack,
};
use crate::suppressions::{Rule, RuleId, RuleSet};

/// libc and every function whose name ends in `!` keep no frame pointer.
struct FastUnwinder;

impl Modules for FastUnwinder {
    fn is_under_test(&self, module: &str) -> bool {
        Installations::default().is_under_test(module)
    }

    fn shows_caller(&self, frame: &Frame) -> bool {
        !frame.module.contains("libc.so") && !frame.function.ends_with('!')
    }
}

/// Each word is a frame, from the allocator's caller outward.
fn stack(words: &str) -> Vec<Frame> {
    let mut frames = Vec::new();
    for (index, word) in format!("malloc {words}").split(' ').enumerate() {
        let (function, module) = match word {
            "malloc" => ("__interceptor_malloc", "/usr/lib/libasan.so.8"),
            "libc" => ("__strdup", "/usr/lib/libc.so.6"),
            "tls" => ("__tls_get_addr", "/lib64/ld-linux-x86-64.so.2"),
            "drm" => ("drmMalloc", "/usr/lib/libdrm.so.2"),
            "hip" | "hip!" => (word, "/opt/rocm/lib/libamdhip64.so.7"),
            "hips-vector" => (
                "std::vector<int>::reserve()",
                "/opt/rocm/lib/libamdhip64.so.7",
            ),
            "tools-vector" => ("std::vector<int>::reserve()", "/build/libtool.so"),
            "tools-invoker" => (
                "std::_Function_handler<f>::_M_invoke()",
                "/build/libtool.so",
            ),
            "main" | "_start" => (word, "/build/app"),
            "stripped" => ("", "/build/app"),
            "probe" => ("", PROBE_FILE_NAME),
            "injected" => (
                "rocprofiler_register_attach",
                "/opt/rocm/lib/librocprofiler-register.so",
            ),
            "unknown" => ("", ""),
            _ => (word, "/build/libtool.so"),
        };
        frames.push(Frame {
            function: function.into(),
            module: module.into(),
            offset: index as u64,
            ..Frame::default()
        });
    }
    frames
}

fn basis(pattern: &str, match_owner: bool, words: &str, modules: &impl Modules) -> Option<Basis> {
    let mut rule = Rule::from_text(&format!("leak:{pattern}")).unwrap();
    rule.annotations.match_owner = match_owner;
    let rules = RuleSet::from_iter([(RuleId(0), Arc::new(rule))]);
    match Referee::new(&rules).owner_of(&stack(words), modules) {
        LeakOwner::Rule(excusal) => Some(excusal.basis),
        LeakOwner::Program | LeakOwner::Glibc => None,
    }
}

#[rstest]
#[case("hip main", true)]
#[case("libc drm hip main", true)]
#[case("callback hip main", false)]
#[case("libc callback hip", false)]
#[case("hip callback hip main", true)]
#[case("hips-vector callback hip", false)]
#[case("hips-vector callback", false)]
#[case("tools-vector hip main", true)]
#[case("tools-invoker hip main", false)]
#[case("unknown hip main", false)]
fn an_owner_rule_ends_at_the_code_under_test(#[case] words: &str, #[case] is_excused: bool) {
    let modules = Installations::default();
    let by_owner_rule = basis("libamdhip64.so", true, words, &modules);
    assert_eq!(by_owner_rule, is_excused.then_some(Basis::Frame));

    let expected = if is_excused {
        Basis::Frame
    } else {
        Basis::BeyondOwner
    };
    assert_eq!(
        basis("libamdhip64.so", false, words, &modules),
        Some(expected)
    );
}

#[rstest]
#[case::caller_may_be_skipped("libamdhip64.so", true, "libc hip main", None)]
#[case::plain_rule_sees_it("libamdhip64.so", false, "libc hip main", Some(Basis::Frame))]
#[case::own_frame_is_true("libamdhip64.so", true, "hip! main", Some(Basis::Frame))]
#[case::first_frame_under_test("^callback$", true, "callback hip", Some(Basis::Frame))]
#[case::second_frame_under_test("^outer$", true, "callback outer", None)]
#[case::libc_is_nobodys("strdup", true, "libc main", None)]
#[case::plain_rule_for_libc("strdup", false, "libc main", Some(Basis::Frame))]
#[case::allocator("libasan", false, "hip main", Some(Basis::Allocator))]
#[case::no_module("<unknown module>", false, "unknown main", Some(Basis::Frame))]
#[case::made_up_frame("<unknown module>", false, "callback! unknown", None)]
#[case::injected_call(
    "register_attach",
    false,
    "hook injected _start",
    Some(Basis::BeyondOwner)
)]
#[case::interrupted_code("amdhip", false, "hook probe injected _start hip main", None)]
#[case::return_into_start("/build/app", false, "hook _start", None)]
#[case::stripped_target("amdhip", false, "hook injected stripped hip", None)]
#[case::skipped_into_interrupted_code("amdhip", false, "hook probe sdk! hip main", None)]
#[case::called_by_program("^main$", false, "hook probe injected main", Some(Basis::BeyondOwner))]
fn a_rule_sees_only_what_it_may(
    #[case] pattern: &str,
    #[case] match_owner: bool,
    #[case] words: &str,
    #[case] expected: Option<Basis>,
) {
    assert_eq!(basis(pattern, match_owner, words, &FastUnwinder), expected);
}

#[rstest]
#[case("tls callback", LeakOwner::Glibc)]
#[case("cache_tls_get_addr main", LeakOwner::Program)]
#[case("callback tls", LeakOwner::Program)]
fn only_glibc_itself_keeps_blocks(#[case] words: &str, #[case] owner: LeakOwner) {
    let rules = RuleSet::default();
    assert_eq!(
        Referee::new(&rules).owner_of(&stack(words), &FastUnwinder),
        owner
    );
}

#[rstest]
#[case("callback main libc", false, true)]
#[case("callback! main", true, true)]
#[case("libc callback main", true, false)]
#[case("hip! main", true, false)]
#[case("hook probe injected _start hip!", false, true)]
#[case("hook probe injected stripped", false, true)]
#[case("hook! injected _start", true, true)]
#[case("hook probe probe sdk!", true, true)]
fn a_view_ends_at_a_function_without_a_frame_pointer(
    #[case] words: &str,
    #[case] is_cut_off: bool,
    #[case] has_owner: bool,
) {
    let frames = stack(words);
    let view = View::of(&frames, &FastUnwinder);
    assert_eq!(
        (view.is_cut_off(None), view.has_owner(&FastUnwinder)),
        (is_cut_off, has_owner)
    );
}

fn excusal(rule: usize, basis: Basis) -> Excusal {
    Excusal {
        rule: RuleId(rule),
        basis,
    }
}

/// Each object has 10 bytes.
fn entry(kind: &str, function: &str, addresses: &[u64], rule: Option<usize>) -> Entry {
    let mut block = Block::new(Reporter::Lsan, kind, "");
    block.stacks.push(Stack {
        title: String::new(),
        frames: stack(function),
    });
    Entry {
        block,
        objects: addresses
            .iter()
            .map(|&address| LeakedObject { address, bytes: 10 })
            .collect(),
        owner: rule.map_or(LeakOwner::Program, |rule| {
            LeakOwner::Rule(excusal(rule, Basis::Frame))
        }),
    }
}

/// Returns the bytes that stand, and those that are excused on each ground.
fn totals(check: Check) -> (u64, Vec<(Excusal, u64)>) {
    let (standing, excused) = check.conclude();
    let excused = excused
        .listed()
        .map(|(excusal, sighting)| (excusal, sighting.bytes()));
    (
        standing.iter().map(Sighting::bytes).sum(),
        excused.collect(),
    )
}

#[test]
fn one_round_is_enough_without_an_unmatched_indirect_leak() {
    let mut check = Check::default();
    let list = vec![
        entry(DIRECT_LEAK, "own", &[1], None),
        entry(INDIRECT_LEAK, "vendor", &[2, 3], Some(0)),
    ];
    assert_eq!(check.add_round(list, Cap::NotReached), Next::Done);
    assert_eq!(totals(check), (10, vec![(excusal(0, Basis::Frame), 20)]));
}

#[test]
fn a_held_block_goes_to_the_rule_whose_block_holds_it() {
    let mut check = Check::default();
    let small = || entry(DIRECT_LEAK, "small", &[3], Some(1));
    let held = |addresses| entry(INDIRECT_LEAK, "held", addresses, None);
    let list = vec![
        entry(DIRECT_LEAK, "large", &[1, 2], Some(0)),
        small(),
        held(&[4, 5, 6, 7]),
    ];
    assert_eq!(
        check.add_round(list, Cap::NotReached),
        Next::Ignore(vec![1, 2])
    );
    let list = vec![small(), held(&[5, 6, 7])];
    assert_eq!(
        check.add_round(list, Cap::NotReached),
        Next::Ignore(vec![3])
    );
    assert_eq!(
        check.add_round(vec![held(&[7])], Cap::NotReached),
        Next::Done
    );

    let excused = vec![
        (excusal(0, Basis::Frame), 20),
        (excusal(0, Basis::Held), 10),
        (excusal(1, Basis::Frame), 10),
        (excusal(1, Basis::Held), 20),
    ];
    assert_eq!(totals(check), (10, excused));
}

#[test]
fn a_check_that_broke_off_keeps_its_direct_leaks_only() {
    let mut check = Check::default();
    let list = vec![
        entry(DIRECT_LEAK, "own", &[1], None),
        entry(DIRECT_LEAK, "vendor", &[2], Some(0)),
        entry(INDIRECT_LEAK, "held", &[3, 4], None),
    ];
    assert_eq!(
        check.add_round(list, Cap::NotReached),
        Next::Ignore(vec![2])
    );
    assert_eq!(totals(check).0, 10);
}

#[test]
fn full_lists_are_cleared_until_there_have_been_too_many() {
    let mut check = Check::default();
    let mut answers = Vec::new();
    for address in 0..64 {
        let list = vec![entry(DIRECT_LEAK, "vendor", &[address], Some(0))];
        answers.push(check.add_round(list, Cap::ReachedByList));
    }
    assert_eq!(answers[62..], [Next::Ignore(vec![62]), Next::GiveUp]);
}

#[test]
fn past_the_limit_on_stacks_every_byte_is_still_counted() {
    let mut of_check = Excused::default();
    for number in 0..MAX_PER_TEST + 2 {
        let mut block = entry(DIRECT_LEAK, &format!("f{number}"), &[], None).block;
        block.bytes = 10;
        of_check.add(excusal(0, Basis::Frame), Sighting::of(block));
    }
    let mut of_test = Excused::default();
    of_test.update(of_check.clone());
    of_test.update(of_check);
    let bytes: u64 = of_test
        .shares()
        .iter()
        .map(|(_, _, share)| share.bytes)
        .sum();
    assert_eq!(
        (of_test.listed().count(), bytes),
        (MAX_PER_TEST, 10 * MAX_PER_TEST as u64 + 20)
    );
}
