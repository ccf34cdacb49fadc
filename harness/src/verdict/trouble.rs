//! The cure for each thing that a runtime can complain of.

use super::Problem;
use crate::parse::{Trouble, TroubleKind};

pub const ONE_RUNTIME: &str = "build the program and its libraries with one compiler and one sanitizer, and preload no other runtime";

/// `None` where the check still stands.
pub fn problem(trouble: &Trouble) -> Option<Problem> {
    let (cause, cure) = match trouble.kind {
        TroubleKind::ThreadNotSuspended => return None,
        TroubleKind::RuntimeNotFirst => (
            "ASan did not start",
            "put its runtime first in LD_PRELOAD; for rocprofv3, in --preload",
        ),
        TroubleKind::MixedRuntimes => ("two sanitizer runtimes met in one process", ONE_RUNTIME),
        TroubleKind::AddressSpace => (
            "the runtime could not map its memory",
            "lift any `ulimit -v`; with vm.mmap_rnd_bits above 28, run under `setarch -R` or use a newer compiler",
        ),
        TroubleKind::BadRulesOrOptions => (
            "the runtime refused its options or rules",
            "remove the option or rule type that this runtime does not know",
        ),
        TroubleKind::LogUnwritable => (
            "the runtime could not write its log",
            "keep the output folder writable, also after the test changes its user",
        ),
        TroubleKind::DeepBind => ("ASan refused a library", "load it without RTLD_DEEPBIND"),
        TroubleKind::CheckFailed => (
            "the runtime itself failed",
            "look for a second runtime or a memory limit, or try a newer compiler",
        ),
        TroubleKind::LeakCheckFailed => (
            "the leak check could not stop the process",
            "run without strace or gdb, and allow ptrace in the container",
        ),
        TroubleKind::TooManyLeaks => (
            "the leak check stopped at its cap of 5000 stacks",
            "fix or suppress some leaks, then run again",
        ),
        TroubleKind::PastLimit => (
            "a report could not be read whole",
            "keep other output out of the reports' lines",
        ),
        TroubleKind::Fragment => ("only part of a report is there", "get the whole log"),
    };
    let problem = Problem::unchecked(
        format!("{cause}: {}", trouble.line.trim_end_matches('.')),
        cure,
    );
    // What our own limit has cut off may be a finding, so no flag waives it.
    Some(if trouble.kind == TroubleKind::PastLimit {
        problem.into_gap()
    } else {
        problem
    })
}
