//! How a runtime said that it failed. Each cause holds the line in which it did.

use super::row::{CauseInfo, unchecked};

const USE_ONE_RUNTIME: &str = "build the program and its libraries with one compiler and one \
                               sanitizer, and preload no other runtime";
/// This stands where the runtime's words point to no cure that harness knows.
const READ_THE_LOG: &str = "harness knows no cure for this: read the lines around it in the log";

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum RuntimeCause {
    RuntimeNotFirst(String),
    RuntimesMet(String),
    NoAddressSpace(String),
    OptionsRefused(String),
    RuntimeLogUnwritable(String),
    LibraryRefused(String),
    RuntimeFailed(String),
    LeakCheckFailed(String),
    TooManyLeaks(String),
    OverMemoryLimit(String),
    ThreadAfterFork(String),
    RuntimeNotLoaded(String),
    RuntimeNotUnderstood(String),
}

impl RuntimeCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::RuntimeNotFirst(line) => unchecked(
                "runtime-not-first",
                format!("ASan did not start: {line}"),
                "put its runtime first in LD_PRELOAD; for rocprofv3, in --preload",
            ),
            Self::RuntimesMet(line) => unchecked(
                "runtimes-met",
                format!("two sanitizer runtimes met in one process: {line}"),
                USE_ONE_RUNTIME,
            ),
            Self::NoAddressSpace(line) => unchecked(
                "no-address-space",
                format!("the runtime could not map its memory: {line}"),
                "lift any `ulimit -v`; with vm.mmap_rnd_bits above 28, run under `setarch -R` or \
                   use a newer compiler",
            ),
            Self::OptionsRefused(line) => unchecked(
                "options-refused",
                format!("the runtime refused its options or rules: {line}"),
                "remove the option or rule type that this runtime does not know",
            ),
            Self::RuntimeLogUnwritable(line) => unchecked(
                "runtime-log-unwritable",
                format!("the runtime could not write its log: {line}"),
                "keep the log's folder writable, also after the test changes its user",
            ),
            Self::LibraryRefused(line) => unchecked(
                "library-refused",
                format!("ASan refused a library: {line}"),
                "load it without RTLD_DEEPBIND",
            ),
            Self::RuntimeFailed(line) => unchecked(
                "runtime-failed",
                format!("the runtime itself failed: {line}"),
                READ_THE_LOG,
            ),
            Self::LeakCheckFailed(line) => unchecked(
                "leak-check-failed",
                format!("the leak check could not stop the process: {line}"),
                "run without strace or gdb, and allow ptrace in the container",
            ),
            Self::TooManyLeaks(line) => unchecked(
                "too-many-leaks",
                format!("the leak check stopped at its cap of 5000 stacks: {line}"),
                "fix or suppress some leaks, then run again",
            ),
            Self::OverMemoryLimit(line) => unchecked(
                "over-memory-limit",
                format!("the runtime ended a process at its memory limit: {line}"),
                "raise `hard_rss_limit_mb` in the sanitizer's options, or remove it",
            ),
            // With `die_after_fork=0` the child goes on, but TSan reports nothing in it.
            Self::ThreadAfterFork(line) => unchecked(
                "thread-after-fork",
                format!("TSan cannot check a child that starts a thread: {line}"),
                "fork before the parent starts a thread, or let the child exec first; \
                 `die_after_fork=0` only leaves the child unchecked",
            ),
            Self::RuntimeNotLoaded(line) => unchecked(
                "runtime-not-loaded",
                format!("a sanitizer's runtime was not loaded: {line}"),
                "put the runtime's folder in LD_LIBRARY_PATH or, for a program that was built \
                 without it, its whole path in LD_PRELOAD",
            ),
            Self::RuntimeNotUnderstood(line) => unchecked(
                "runtime-not-understood",
                format!("a runtime said something that is not known to be harmless: {line}"),
                READ_THE_LOG,
            ),
        }
    }
}

#[cfg(test)]
super::manual::examples! {
    RuntimeCause;
    runtime_not_first: Unchecked, RuntimeNotFirst("LINE".into());
    runtimes_met: Unchecked, RuntimesMet("LINE".into());
    no_address_space: Unchecked, NoAddressSpace("LINE".into());
    options_refused: Unchecked, OptionsRefused("LINE".into());
    runtime_log_unwritable: Unchecked, RuntimeLogUnwritable("LINE".into());
    library_refused: Unchecked, LibraryRefused("LINE".into());
    runtime_failed: Unchecked, RuntimeFailed("LINE".into());
    leak_check_failed: Unchecked, LeakCheckFailed("LINE".into());
    too_many_leaks: Unchecked, TooManyLeaks("LINE".into());
    over_memory_limit: Unchecked, OverMemoryLimit("LINE".into());
    thread_after_fork: Unchecked, ThreadAfterFork("LINE".into());
    runtime_not_loaded: Unchecked, RuntimeNotLoaded("LINE".into());
    runtime_not_understood: Unchecked, RuntimeNotUnderstood("LINE".into());
}
