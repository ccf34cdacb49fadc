//! The cure for each thing that a runtime can complain of.

use super::Problem;
use crate::parse::{Diagnostic, DiagnosticKind};

pub const ONE_RUNTIME: &str = "build the program and its libraries with one compiler and one sanitizer, and preload no other runtime";

/// `None` where the check still stands.
pub fn problem(diagnostic: &Diagnostic) -> Option<Problem> {
    let (cause, cure) = match diagnostic.kind {
        DiagnosticKind::ThreadNotSuspended => return None,
        DiagnosticKind::RuntimeNotFirst => (
            "ASan did not start",
            "put its runtime first in LD_PRELOAD; for rocprofv3, in --preload",
        ),
        DiagnosticKind::MixedRuntimes => ("two sanitizer runtimes met in one process", ONE_RUNTIME),
        DiagnosticKind::AddressSpace => (
            "the runtime could not map its memory",
            "lift any `ulimit -v`; with vm.mmap_rnd_bits above 28, run under `setarch -R` or use a newer compiler",
        ),
        DiagnosticKind::BadRulesOrOptions => (
            "the runtime refused its options or rules",
            "remove the option or rule type that this runtime does not know",
        ),
        DiagnosticKind::LogUnwritable => (
            "the runtime could not write its log",
            "keep the output folder writable, also after the test changes its user",
        ),
        DiagnosticKind::DeepBind => ("ASan refused a library", "load it without RTLD_DEEPBIND"),
        DiagnosticKind::CheckFailed => (
            "the runtime itself failed",
            "look for a second runtime or a memory limit, or try a newer compiler",
        ),
        DiagnosticKind::LeakCheckFailed => (
            "the leak check could not stop the process",
            "run without strace or gdb, and allow ptrace in the container",
        ),
        DiagnosticKind::TooManyLeaks => (
            "the leak check stopped at its cap of 5000 stacks",
            "fix or suppress some leaks, then run again",
        ),
        DiagnosticKind::PastLimit => (
            "a report could not be read whole",
            "keep other output out of the reports' lines",
        ),
        DiagnosticKind::Fragment => ("only part of a report is there", "get the whole log"),
    };
    let problem = Problem::unchecked(
        format!("{cause}: {}", diagnostic.line.trim_end_matches('.')),
        cure,
    );
    // What our own limit has cut off may be a finding, so no flag waives it.
    Some(if diagnostic.kind == DiagnosticKind::PastLimit {
        problem.into_gap()
    } else {
        problem
    })
}
