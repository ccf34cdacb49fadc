//! Recognizes rules that would blind a run, also in ways that the canary cannot expose.

use std::fmt;
use std::sync::LazyLock;

use super::rule_type::RuleType;
use super::{Pattern, Rule, RuleId, RuleSet};
use crate::finding::{Frame, Owner};

/// The frames below every allocation of the main thread, or of every other thread.
const PROGRAM_START: &[&str] = &[
    "main",
    "_start",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "/lib/x86_64-linux-gnu/libc.so.6",
    "/lib64/libc.so.6",
    "start_thread",
];

const OPERATOR_NEW: &[&str] = &[
    "operator new(unsigned long)",
    "operator new[](unsigned long)",
];

const C_ALLOCATORS: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "valloc",
    "pvalloc",
    "strdup",
    "strndup",
];

/// What follows the size among the parameters of each form of `operator new`.
const NEW_PARAMETERS: &[&str] = &[
    "",
    ", std::nothrow_t const&",
    ", std::align_val_t",
    ", std::align_val_t, std::nothrow_t const&",
];

/// The functions of a runtime that allocate, under each name that some runtime gives them.
static ALLOCATORS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut names = Vec::new();
    for prefix in ["", "__interceptor_", "___interceptor_"] {
        for function in C_ALLOCATORS {
            names.push(format!("{prefix}{function}"));
        }
    }
    for parameters in NEW_PARAMETERS {
        names.push(format!("operator new(unsigned long{parameters})"));
        names.push(format!("operator new[](unsigned long{parameters})"));
    }
    names
});

/// No rule can spell a control character, so a pattern that matches this path matches any library.
const ANY_LIBRARY: &str = "/\u{1}/lib\u{1}.so";

/// The C++ standard library's frames that lie below the code of every `std::thread`.
const THREAD_START: &[&str] = &[
    "/lib/x86_64-linux-gnu/libstdc++.so.6",
    "/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
    "/usr/lib64/libstdc++.so.6",
    "/usr/include/c++/12/bits/std_thread.h",
    "/usr/include/c++/12/bits/invoke.h",
    "/usr/include/c++/v1/__thread/thread.h",
    "execute_native_thread_routine",
    "std::thread::_State_impl<std::thread::_Invoker<std::tuple<",
    "std::thread::_Invoker<std::tuple<",
    "void std::__invoke_impl<void, ",
    "void* std::__1::__thread_proxy<",
];

/// A pattern that matches one of these paths matches any file of that sort.
const ANY_FILES: &[&str] = &[
    "/\u{1}/\u{1}.c",
    "/\u{1}/\u{1}.cc",
    "/\u{1}/\u{1}.cpp",
    "/\u{1}/\u{1}.cxx",
    "/\u{1}/\u{1}.h",
    "/\u{1}/\u{1}.hpp",
    "/\u{1}/\u{1}.hip",
    ANY_LIBRARY,
];

/// Words that rules use for the toolchain, and that are too short for a frame to be known by.
const TOOLCHAIN_WORDS: &[&str] = &["libasan", "liblsan", "libclang_rt", "__new_exitfn"];

/// What frame 0 of a leak is called, and where it lies, under gcc, clang and ROCm's clang.
const ALLOCATOR_FRAMES: &[&str] = &[
    "/lib/x86_64-linux-gnu/liblsan.so.0",
    "/usr/lib/x86_64-linux-gnu/libasan.so.8",
    "/usr/lib64/liblsan.so.0",
    "/usr/lib64/libasan.so.8",
    "../../../../src/libsanitizer/lsan/lsan_interceptors.cpp",
    "../../../../src/libsanitizer/asan/asan_malloc_linux.cpp",
    "../../../../src/libsanitizer/asan/asan_new_delete.cpp",
    "/usr/lib/llvm-19/lib/clang/19/lib/linux/libclang_rt.asan-x86_64.so",
    "/opt/rocm/lib/llvm/lib/clang/20/lib/x86_64-unknown-linux-gnu/libclang_rt.asan.so",
    "/src/llvm-project/compiler-rt/lib/asan/asan_malloc_linux.cpp",
    "malloc",
    "__interceptor_malloc",
    "___interceptor_malloc",
    OPERATOR_NEW[0],
    OPERATOR_NEW[1],
];

/// How a rule hides all findings of its type, or nearly, under some supported toolchain.
///
/// Its `Display` says what is hidden, and follows the word "hides".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blinding {
    AnyName(RuleType),
    AnyLibrary,
    AllocatorFrame(&'static str),
    AllocatorFamily(&'static str),
    BelowEveryAllocation(&'static str),
    BelowEveryStack(&'static str),
}

impl Blinding {
    pub fn of(rule: &Rule) -> Option<Self> {
        let pattern = &rule.pattern;
        if pattern.matches_everything() {
            return Some(Self::AnyName(rule.rule_type));
        }
        match rule.rule_type.name() {
            // Such a rule sees neither the allocator's frame nor those that lie below every stack.
            "leak" if rule.annotations.match_owner => {
                pattern.matches(ANY_LIBRARY).then_some(Self::AnyLibrary)
            }
            "leak" => (pattern
                .first_match(ALLOCATOR_FRAMES)
                .map(Self::AllocatorFrame))
            .or_else(|| names_program_start(pattern).map(Self::BelowEveryAllocation))
            .or_else(|| names_allocator(pattern).map(Self::AllocatorFamily)),
            "race" | "interceptor_via_fun" | "interceptor_via_lib" => {
                names_program_start(pattern).map(Self::BelowEveryStack)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Blinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AnyName(rule_type) => write!(f, "every finding of the type `{rule_type}`"),
            Self::AllocatorFrame(name) => write!(
                f,
                "every leak, or nearly: it matches the allocator's frame, `{name}`"
            ),
            Self::AnyLibrary => f.write_str("every leak, or nearly: it matches any library"),
            Self::AllocatorFamily(name) => {
                write!(f, "every leak from `{name}`, whoever called it")
            }
            Self::BelowEveryAllocation(name) => write!(
                f,
                "every leak: it matches `{name}`, which lies below every allocation"
            ),
            Self::BelowEveryStack(name) => write!(
                f,
                "nearly everything of its type: it matches `{name}`, which lies below every stack"
            ),
        }
    }
}

/// How a rule hides bugs in a program's own code, whatever it was written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Breadth {
    #[strum(to_string = "it matches any file of a sort, whatever its name")]
    AnyFile,
    #[strum(to_string = "it matches `{name}`, which lies below the code of every std::thread")]
    BelowEveryThread { name: &'static str },
}

impl Breadth {
    pub fn of(rule: &Rule) -> Option<Self> {
        let sees_callers = match rule.rule_type.name() {
            // These see one name, which is no path.
            "interceptor_name" | "odr_violation" | "vptr_check" => return None,
            "leak" => !rule.annotations.match_owner,
            "race" | "mutex" | "deadlock" | "signal" => true,
            "interceptor_via_fun" | "interceptor_via_lib" => true,
            _ => false,
        };
        if rule.pattern.first_match(ANY_FILES).is_some() {
            return Some(Self::AnyFile);
        }
        let name = rule.pattern.first_match(THREAD_START)?;
        sees_callers.then_some(Self::BelowEveryThread { name })
    }
}

/// The start-up frame that a pattern names, if it names one.
pub fn names_program_start(pattern: &Pattern) -> Option<&'static str> {
    pattern.first_match(PROGRAM_START)
}

/// The allocator that a leak pattern names, if it hides a whole family of allocations.
pub fn names_allocator(pattern: &Pattern) -> Option<&'static str> {
    let mut names = ALLOCATORS.iter().map(String::as_str);
    names.find(|name| pattern.matches(name))
}

impl RuleSet {
    /// The leak rules, in their order, that may name an allocator, a start-up frame or one of
    /// `paths`. Every process of every test asks, so this must not look at each rule.
    pub fn leak_rules_that_may_blind(&self, paths: &[&str]) -> Vec<(RuleId, &Rule)> {
        let allocators = ALLOCATORS.iter().map(String::as_str);
        let mut names: Vec<&str> = allocators.collect();
        names.extend(PROGRAM_START);
        names.extend(paths);
        // One search serves all the names, since a rule too many does no harm.
        let candidates = self.candidates(&names.join("\n"));
        candidates
            .filter(|(_, rule)| rule.rule_type == RuleType::LEAK)
            .collect()
    }
}

/// Whether a pattern can only be meant for the runtime, libc or the C++ standard library.
pub fn is_meant_for_toolchain(pattern: &Pattern) -> bool {
    let word = pattern.as_str().trim_start_matches('^');
    let word = word.trim_end_matches('$');
    if ALLOCATORS.iter().any(|name| name == word)
        || TOOLCHAIN_WORDS.contains(&word.trim_start_matches('/'))
    {
        return true;
    }
    // With a line, a frame is not taken for an interceptor just because it is called `open`.
    let as_function = Frame {
        function: word.into(),
        line: 1,
        ..Frame::default()
    };
    let as_module = Frame {
        module: word.into(),
        ..Frame::default()
    };
    [as_function, as_module]
        .iter()
        .any(|frame| matches!(frame.owner(), Owner::Runtime | Owner::System))
}

/// Whether a rule hides every data race in the program at this path.
pub fn hides_every_race(rule: &Rule, program: &str) -> bool {
    rule.rule_type.name().starts_with("race")
        && (rule.pattern.matches_everything() || rule.pattern.matches(program))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn of_many_rules_only_those_that_may_blind_are_looked_at() {
        let harmless = (0..1000).map(|number| format!("leak:vendor{number}::*::malloc"));
        let blinding = ["leak:^main$", "leak:new[]*align", "leak:/app", "leak:*"];
        let texts = harmless.chain(blinding.map(String::from));
        let rules = texts.map(|text| std::sync::Arc::new(Rule::from_text(&text).unwrap()));
        let set: RuleSet = (0..).map(RuleId).zip(rules).collect();
        let suspects = set.leak_rules_that_may_blind(&["/build/app"]);
        let texts: Vec<String> = suspects.iter().map(|(_, rule)| rule.to_string()).collect();
        assert_eq!(texts, blinding);
    }

    #[rstest]
    #[case("realloc", Some("realloc"))]
    #[case("^reallocarray$", Some("reallocarray"))]
    #[case("^pvalloc", Some("pvalloc"))]
    #[case("^__interceptor_strndup$", Some("__interceptor_strndup"))]
    #[case("___interceptor_memalign", Some("___interceptor_memalign"))]
    #[case("new[]*align", Some("operator new[](unsigned long, std::align_val_t)"))]
    #[case("nothrow", Some("operator new(unsigned long, std::nothrow_t const&)"))]
    #[case("my_realloc", None)]
    #[case("^pool_calloc$", None)]
    #[case("Pool::operator new", None)]
    #[case("^PyMem_RawMalloc$", None)]
    fn each_family_of_allocations_is_known(#[case] pattern: &str, #[case] name: Option<&str>) {
        assert_eq!(names_allocator(&Pattern::new(pattern)), name);
    }
}
