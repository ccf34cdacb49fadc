//! Recognizes rules that would blind a run, also in ways that the canary cannot expose.

use std::fmt;

use super::rule_type::RuleType;
use super::{Pattern, Rule};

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

/// The functions of a runtime that allocate, under each name that some runtime gives them.
const ALLOCATORS: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "aligned_alloc",
    "__interceptor_malloc",
    "___interceptor_malloc",
    OPERATOR_NEW[0],
    OPERATOR_NEW[1],
];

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
    "__interceptor_calloc",
    "__interceptor_realloc",
    OPERATOR_NEW[0],
    OPERATOR_NEW[1],
];

/// How a rule hides all findings of its type, or nearly, under some supported toolchain.
///
/// Its `Display` says what is hidden, and follows the word "hides".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blinding {
    AnyName(RuleType),
    AllocatorFrame(&'static str),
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
            "leak" => match pattern.first_match(ALLOCATOR_FRAMES) {
                Some(frame) => Some(Self::AllocatorFrame(frame)),
                None => names_program_start(pattern).map(Self::BelowEveryAllocation),
            },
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

/// The start-up frame that a pattern names, if it names one.
pub fn names_program_start(pattern: &Pattern) -> Option<&'static str> {
    pattern.first_match(PROGRAM_START)
}

/// The allocator that a leak pattern names, if it hides a whole family of allocations.
pub fn names_allocator(pattern: &Pattern) -> Option<&'static str> {
    pattern.first_match(ALLOCATORS)
}

/// Whether a leak pattern hides C++'s allocations. The canary comes from `malloc` and cannot tell.
pub fn hides_operator_new(pattern: &Pattern) -> bool {
    pattern.first_match(OPERATOR_NEW).is_some()
}

/// Whether a rule hides every data race in the program at this path.
pub fn hides_every_race(rule: &Rule, program: &str) -> bool {
    rule.rule_type.name().starts_with("race")
        && (rule.pattern.matches_everything() || rule.pattern.matches(program))
}
