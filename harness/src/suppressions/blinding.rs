//! Rules that would blind a run in ways that the canary cannot expose.

use super::{Pattern, Rule};

/// Frames below every allocation of the main thread, or of every other.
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

/// The start-up frame that a leak pattern names, if any.
pub fn names_program_start(pattern: &Pattern) -> Option<&'static str> {
    PROGRAM_START
        .iter()
        .copied()
        .find(|name| pattern.matches(name))
}

/// The canary comes from `malloc`.
pub fn hides_operator_new(pattern: &Pattern) -> bool {
    OPERATOR_NEW.iter().any(|name| pattern.matches(name))
}

pub fn hides_every_race(rule: &Rule, program: &str) -> bool {
    rule.rule_type.name().starts_with("race")
        && (rule.pattern.matches_everything() || rule.pattern.matches(program))
}

/// What frame 0 of a leak is called, and where it lies, under gcc, clang and ROCm's clang.
pub const ALLOCATOR_FRAMES: &[&str] = &[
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
