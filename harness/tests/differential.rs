//! harness's matcher against the real runtimes, on chosen and on seeded random rules.
//!
//! `triage` matches the names that a runtime printed. A live run gives the runtime no leak rules,
//! and matches names that harness looked up itself.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use regex::Regex;
use rstest::rstest;
use serde_json::json;

use crate::support::{Cc, Outcome, Sandbox, items, text};

const ROUNDS: usize = 25;

/// The runtimes' own format of a frame leaves out the module where it knows the file.
const OPTIONS: &str =
    "print_stacktrace=1:print_summary=1:stack_trace_format='#%n %p in %f\t%s:%l:%c\t(%m+%o)'";

/// Names on the stacks of programs/rule_targets.cpp. The first is listed twice, to be drawn more
/// often, because its repeated word shows whether a matcher backtracks.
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

/// A seeded source of rules.
struct RandomRules(TestRng);

impl RandomRules {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A piece of a name, perhaps with a `*` in it, anchors around it, and text after the `$`.
    fn pattern(&mut self) -> String {
        let name = self.one_of(NAMES);
        let inner_start = self.below(name.len() - 2);
        let start = self.one_of(&[0, inner_start]);
        let inner_end = start + 3 + self.below(name.len() - start - 2);
        let end = self.one_of(&[name.len(), inner_end]);
        let mut piece = name[start..end].trim().to_owned();
        if self.below(3) == 0 {
            let index = self.below(piece.len());
            let length = self.below(piece.len() - index);
            piece.replace_range(index..index + length, "*");
        }
        let prefix = self.one_of(&["", "", "^", "^*"]);
        let suffix = self.one_of(&["", "", "$", "$x", "*$"]);
        format!("{prefix}{piece}{suffix}")
    }

    /// A file of two rules.
    fn file(&mut self, rule_type: &str) -> String {
        let first = self.pattern();
        let second = self.pattern();
        format!("{rule_type}:{first}\n{rule_type}:{second}\n")
    }
}

/// Writes the two rule files, and returns what `./app` prints under them without harness.
fn bare_log(sandbox: &Sandbox, leak_rules: &str, ubsan_rules: &str) -> String {
    sandbox
        .write("leak.supp", leak_rules)
        .write("ubsan.supp", ubsan_rules);
    duct::cmd!(sandbox.path("app"))
        .dir(sandbox.path(""))
        .full_env([
            ("LSAN_OPTIONS", format!("{OPTIONS}:suppressions=leak.supp")),
            (
                "UBSAN_OPTIONS",
                format!("{OPTIONS}:suppressions=ubsan.supp"),
            ),
        ])
        .stderr_to_stdout()
        .unchecked()
        .read()
        .unwrap()
}

fn unsuppressed(run: &Outcome) -> BTreeSet<String> {
    run.list("findings")
        .iter()
        .filter(|finding| finding["disposition"] == "unsuppressed")
        .map(|finding| finding["fingerprint"].to_string())
        .collect()
}

fn bytes_by_leak_rule(run: &Outcome) -> Vec<Option<u64>> {
    run.list("rules")
        .iter()
        .filter(|rule| rule["sanitizer"] == "lsan")
        .map(|rule| rule["bytes"].as_u64())
        .collect()
}

#[rstest]
fn triage_suppresses_and_credits_as_the_runtime_does(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("app", &cc, "rule_targets.cpp -fsanitize=address,undefined");
    sandbox.write("all.log", bare_log(&sandbox, "", ""));

    let mut random = RandomRules(TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let mut distinct_results = BTreeSet::new();
    for _ in 0..ROUNDS {
        let leak_rules = random.file("leak");
        let ubsan_rules = random.file("signed-integer-overflow");
        let rules = format!("{leak_rules}{ubsan_rules}");
        sandbox.write("left.log", bare_log(&sandbox, &leak_rules, &ubsan_rules));
        let ours =
            sandbox.harness("triage --suppressions leak.supp --suppressions ubsan.supp all.log");

        // Read without rules, the runtime's log gives the findings that it let through.
        let survivors = unsuppressed(&sandbox.harness("triage left.log"));
        assert_eq!(unsuppressed(&ours), survivors, "{rules}");

        // Read with them, it gives the bytes in the runtime's table of used rules.
        let table = sandbox.harness("triage --suppressions leak.supp left.log");
        assert_eq!(
            bytes_by_leak_rule(&ours),
            bytes_by_leak_rule(&table),
            "{rules}"
        );
        distinct_results.insert(survivors);
    }
    assert!(
        distinct_results.len() > 8,
        "the rules were too tame to tell anything"
    );
}

/// The patterns of one rule file each.
const CHOSEN_FILES: &[&[&str]] = &[
    // Functions, with anchors that hold and that do not.
    &["^foo_bar_foo$", "^bar_foo", "foo$", "^vendor::templated"],
    &[
        "^file_local$",
        "^vendor::file_local(int)$",
        "^void vendor::",
    ],
    // An inlined frame comes before the one that holds it.
    &["vendor::outer", "inlined"],
    &["^vendor::inlined()$", "^vendor::outer(char const*)$"],
    // A source file and a module.
    &["/rule_targets.cpp$", "foo_bar"],
    &["^rule_targets.cpp", "app$x", "hold_payload"],
    &["/libc.so"],
    &["getcwd"],
    // A block that holds another, the one that is held, and both.
    &["^hold_payload"],
    &["make_payload"],
    &["hold_payload", "make_payload"],
];
const RANDOM_FILES: usize = 6;

/// What became of the leaks under one rule file.
#[derive(Debug, Default, PartialEq)]
struct Fate {
    /// The bytes of each leak that is left.
    left: BTreeSet<u64>,
    /// The objects and bytes of each pattern that was used.
    used: BTreeMap<String, (u64, u64)>,
}

impl Fate {
    /// Reads a runtime's log without the help of harness.
    fn in_log(log: &str) -> Self {
        let mut fate = Self::default();
        let leak = Regex::new(r"irect leak of (\d+) byte").unwrap();
        for found in leak.captures_iter(log) {
            fate.left.insert(found[1].parse().unwrap());
        }
        let row = Regex::new(r"(?m)^ +(\d+) +(\d+) (.+)$").unwrap();
        for found in row.captures_iter(log) {
            let share = (found[1].parse().unwrap(), found[2].parse().unwrap());
            fate.used.insert(found[3].to_owned(), share);
        }
        fate
    }

    /// Reads the test that has the name of its rule file.
    fn in_run(run: &Outcome, file: &str) -> Self {
        let mut fate = Self::default();
        for share in items(&run.test(file)["unsuppressed"]) {
            // The program's overflows are findings too, and have no bytes.
            if let Some(bytes @ 1..) = share["bytes"].as_u64() {
                fate.left.insert(bytes);
            }
        }
        for rule in run.list("rules") {
            let share = (
                rule["hits"].as_u64().unwrap(),
                rule["bytes"].as_u64().unwrap(),
            );
            if text(&rule["file"]).ends_with(file) && share.0 > 0 {
                let pattern = text(&rule["rule"]).strip_prefix("leak:").unwrap();
                fate.used.insert(pattern.to_owned(), share);
            }
        }
        fate
    }
}

#[rstest]
fn a_live_run_excuses_and_credits_as_the_runtime_does(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("app", &cc, "rule_targets.cpp -fsanitize=address,undefined");

    let mut files = Vec::new();
    for patterns in CHOSEN_FILES {
        files.push(format!("leak:{}\n", patterns.join("\nleak:")));
    }
    let mut random = RandomRules(TestRng::from_seed(RngAlgorithm::ChaCha, &[9; 32]));
    for _ in 0..RANDOM_FILES {
        files.push(random.file("leak"));
    }
    let mut tests = Vec::new();
    for (index, rules) in files.iter().enumerate() {
        let name = format!("rules-{index}.supp");
        sandbox.write(&name, rules);
        tests.push(json!({"name": name, "command": ["./app"], "suppressions": name}));
    }
    // A second look would see more of a stack than the bare runtime does.
    let flags = "--sanitizer asan --unwinder fast";
    let run = sandbox.run_suite(flags, &json!({"tests": tests}).to_string());

    let mut distinct_results = BTreeSet::new();
    let mut differences = Vec::new();
    for (index, rules) in files.iter().enumerate() {
        let theirs = Fate::in_log(&bare_log(&sandbox, rules, ""));
        let ours = Fate::in_run(&run, &format!("rules-{index}.supp"));
        if ours != theirs {
            differences.push(format!("{rules}harness: {ours:?}\nruntime: {theirs:?}"));
        }
        distinct_results.insert(theirs.left);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert!(
        distinct_results.len() > 5,
        "the rules were too tame to tell anything"
    );
}

/// For each argument of programs/thread_errors.c, rules for each of its stacks and other names.
#[rustfmt::skip]
const THREAD_RULES: &[(&str, &[&str])] = &[
    ("global", &[
        "race:^write_late$", "race:^write_early$", "race:^start_worker$", "race:^create_mutexes$",
        "race:^take_a_nap$", "race:^shared_bytes$", "race_top:^write_late$", "race_top:write_early",
        "race:^racer", "race:/racer$", "race:^memset$", "race:_memset$", "mutex:write_late",
    ]),
    ("heap", &["race:allocate_target", "race:/thread_errors.c$"]),
    ("thread", &["thread:^start_worker$", "thread:write_early", "race:start_worker"]),
    ("deadlock", &["deadlock:lock_forwards", "deadlock:lock_backwards", "deadlock:create_mutexes"]),
    ("mutex", &["mutex:destroy_mutex", "mutex:keep_locked", "mutex:create_mutexes", "mutex:^second$"]),
];

#[rstest]
fn triage_suppresses_what_tsan_does(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program(
        "racer",
        &cc,
        "thread_errors.c -fsanitize=thread -fno-builtin",
    );
    let log_under = |kind: &str, rule: &str| {
        sandbox.write("rule.supp", format!("{rule}\n"));
        duct::cmd!(sandbox.path("racer"), kind)
            .dir(sandbox.path(""))
            .full_env([("TSAN_OPTIONS", "suppressions=rule.supp:atexit_sleep_ms=0")])
            .stderr_to_stdout()
            .unchecked()
            .read()
            .unwrap()
    };
    let mut differences = Vec::new();
    for (kind, rules) in THREAD_RULES {
        let log = log_under(kind, "");
        assert!(log.contains("WARNING: ThreadSanitizer"), "{kind}: {log}");
        sandbox.write("all.log", log);
        for rule in *rules {
            let is_reported = log_under(kind, rule).contains("WARNING: ThreadSanitizer");
            let ours = sandbox.harness("triage --suppressions rule.supp all.log");
            if ours.code != i32::from(is_reported) {
                differences.push(format!("{kind}, {rule}: triage exits {}", ours.code));
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
