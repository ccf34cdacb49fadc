//! How a runtime said that it failed. Each cause holds the line in which it did.

use super::row::{CauseInfo, unchecked};

const USE_ONE_RUNTIME: &str = "build the program and its libraries with one compiler and one \
                               sanitizer, and preload no other runtime";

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
                "keep the output folder writable, also after the test changes its user",
            ),
            Self::LibraryRefused(line) => unchecked(
                "library-refused",
                format!("ASan refused a library: {line}"),
                "load it without RTLD_DEEPBIND",
            ),
            Self::RuntimeFailed(line) => unchecked(
                "runtime-failed",
                format!("the runtime itself failed: {line}"),
                "look for a second runtime or a memory limit, or try a newer compiler",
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
}
