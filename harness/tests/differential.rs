//! Our matcher against the real runtimes, on seeded random rules.

use std::collections::BTreeSet;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rstest::rstest;

use crate::support::{Cc, Sandbox};

const ROUNDS: usize = 25;
/// The runtimes' own format leaves out the module where it knows the file.
const OPTIONS: &str =
    "print_stacktrace=1:print_summary=1:stack_trace_format='#%n %p in %f\t%s:%l:%c\t(%m+%o)'";
const NAMES: &[&str] = &[
    "foo_bar_foo",
    "foo_bar_foo",
    "vendor::file_local(int)",
    "file_local",
    "void vendor::templated<int>(int*)",
    "vendor::inlined()",
    "vendor::outer(char const*)",
    "operator new[](unsigned long)",
    "malloc",
    "__interceptor_calloc",
    "rule_targets.cpp",
];

/// A piece of a name, perhaps with a `*` in it, anchors around it, and text after the `$`.
fn pattern(random: &mut TestRng) -> String {
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let name = NAMES[below(NAMES.len())];
    let start = [0, below(name.len() - 2)][below(2)];
    let end = [name.len(), start + 3 + below(name.len() - start - 2)][below(2)];
    let mut piece = name[start..end].trim().to_owned();
    if below(3) == 0 {
        let at = below(piece.len());
        piece.replace_range(at..at + below(piece.len() - at), "*");
    }
    format!(
        "{}{piece}{}",
        ["", "", "^", "^*"][below(4)],
        ["", "", "$", "$x", "*$"][below(5)]
    )
}

#[rstest]
fn our_matcher_suppresses_and_credits_as_the_runtime_does(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("app", &cc, "rule_targets.cpp -fsanitize=address,undefined");
    let bare = |leak_rules: &str, ubsan_rules: &str| {
        sandbox
            .write("leak.supp", leak_rules)
            .write("ubsan.supp", ubsan_rules);
        let options = [("LSAN_OPTIONS", "leak"), ("UBSAN_OPTIONS", "ubsan")]
            .map(|(name, file)| (name, format!("{OPTIONS}:suppressions={file}.supp")));
        duct::cmd!(sandbox.path("app"))
            .dir(sandbox.path(""))
            .full_env(options)
            .stderr_to_stdout()
            .unchecked()
            .read()
            .unwrap()
    };
    sandbox.write("all.log", bare("", ""));

    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut outcomes = BTreeSet::new();
    for _ in 0..ROUNDS {
        let mut rules = |rule_type: &str| {
            (0..2)
                .map(|_| format!("{rule_type}:{}\n", pattern(&mut random)))
                .collect::<String>()
        };
        let (leak_rules, ubsan_rules) = (rules("leak"), rules("signed-integer-overflow"));
        sandbox.write("left.log", bare(&leak_rules, &ubsan_rules));
        let left = |arguments: &str| {
            let run = sandbox.harness(&format!("triage {arguments}"));
            let unsuppressed = run
                .list("findings")
                .iter()
                .filter(|finding| finding["disposition"] == "unsuppressed");
            let credit: Vec<_> = run
                .list("rules")
                .iter()
                .filter(|rule| rule["sanitizer"] == "lsan")
                .map(|rule| rule["bytes"].as_u64())
                .collect();
            (
                unsuppressed
                    .map(|finding| finding["fingerprint"].to_string())
                    .collect::<BTreeSet<_>>(),
                credit,
            )
        };
        let ours = left("--suppressions leak.supp --suppressions ubsan.supp all.log");
        // Without rules, the findings are the runtime's survivors; with them, the bytes are its table's.
        let theirs = (
            left("left.log").0,
            left("--suppressions leak.supp left.log").1,
        );
        assert_eq!(ours, theirs, "{leak_rules}{ubsan_rules}");
        outcomes.insert(ours.0);
    }
    assert!(
        outcomes.len() > 8,
        "the rules were too tame to tell anything"
    );
}
