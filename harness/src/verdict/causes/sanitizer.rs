//! How a sanitizer was not there, or not to the end.

use super::row::{CauseInfo, unchecked};
use crate::binary::UnsupportedBuild;
use crate::sanitizer::{Sanitizer, Sanitizers};

const USE_ONE_RUNTIME: &str = "build the program and its libraries with one compiler and one \
                               sanitizer, and preload no other runtime";

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(strum::EnumCount))]
pub enum SanitizerCause {
    NoSanitizer,
    NotBuiltWith {
        sanitizer: Sanitizer,
        built_with: Sanitizers,
    },
    NotInstrumented {
        sanitizer: Sanitizer,
    },
    ChecksLeftOut {
        module: String,
        sanitizer: Sanitizer,
    },
    Unsupported {
        program: String,
        build: UnsupportedBuild,
    },
    LibraryNotLoaded {
        library: String,
    },
    LibraryNotInstrumented {
        path: String,
        sanitizer: Sanitizer,
    },
    ProbeNeverRan {
        program: String,
    },
    LibraryLacksRuntime {
        program: String,
        library: String,
        needs: Sanitizer,
    },
    TwoRuntimes {
        program: String,
    },
    StaticRuntimeStripped {
        program: String,
    },
    EndedBeforeMain {
        program: String,
    },
    DiedOfFinding {
        program: String,
        kind: String,
    },
    DiedOfExcusedFinding {
        program: String,
        kind: String,
        rule: String,
    },
    DiedWithoutReport {
        program: String,
    },
}

impl SanitizerCause {
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            Self::NoSanitizer => unchecked(
                "no-sanitizer",
                "no process of the test had a sanitizer",
                "build it with -fsanitize=…, or pass --sanitizer lsan, which needs no rebuild",
            ),
            Self::NotBuiltWith {
                sanitizer,
                built_with,
            } => unchecked(
                "not-built-with",
                format!(
                    "no process of the test was built with {sanitizer}{}",
                    only_with(built_with)
                ),
                compile_with(*sanitizer),
            ),
            Self::NotInstrumented { sanitizer } => unchecked(
                "not-instrumented",
                format!(
                    "the {sanitizer} runtime was there, but no loaded module is instrumented for \
                       it"
                ),
                format!(
                    "{}; an ignorelist that covers all its code has the same effect as no flag",
                    compile_with(*sanitizer)
                ),
            ),
            Self::ChecksLeftOut { module, sanitizer } => unchecked(
                "checks-left-out",
                format!("`{module}` was compiled for {sanitizer}, but its code has not one check"),
                "narrow the -fsanitize-ignorelist, `no_sanitize` or other flag that leaves them \
                 out, and compile all of its sources with the sanitizer",
            ),
            Self::Unsupported { program, build } => unsupported(program, *build),
            Self::LibraryNotLoaded { library } => unchecked(
                "library-not-loaded",
                format!("no checked process loaded `{library}`, which `instrumented` names"),
                "give the name of its file, or that of the program if it is linked statically",
            ),
            Self::LibraryNotInstrumented { path, sanitizer } => unchecked(
                "library-not-instrumented",
                format!("{path} was loaded, but has no checks of {sanitizer}"),
                format!(
                    "compile it with -fsanitize={}, or have the test load the copy that is",
                    sanitizer.compiler_word()
                ),
            ),
            Self::ProbeNeverRan { program } => unchecked(
                "probe-never-ran",
                format!("`{program}` was started, but the probe never ran in it"),
                "see that it starts at all, is linked dynamically and is not set-uid",
            ),
            Self::LibraryLacksRuntime {
                program,
                library,
                needs,
            } => unchecked(
                "library-lacks-runtime",
                format!(
                    "`{program}` loads {library}, which needs the {needs} runtime from the \
                       process's start"
                ),
                "set `preload_runtime: true` (exec: --preload-runtime), or link the program with \
                   the same sanitizer",
            ),
            Self::TwoRuntimes { program } => unchecked(
                "two-runtimes",
                format!("`{program}` had two sanitizer runtimes"),
                USE_ONE_RUNTIME,
            ),
            Self::StaticRuntimeStripped { program } => unchecked(
                "static-runtime-stripped",
                format!("`{program}` has a static runtime whose symbols were stripped"),
                "do not strip it, or link it with -rdynamic",
            ),
            Self::EndedBeforeMain { program } => unchecked(
                "ended-before-main",
                format!("`{program}` ended before it reached main"),
                "read the test's output",
            ),
            Self::DiedOfFinding { program, kind } => unchecked(
                "died-of-finding",
                format!("`{program}` died of a {kind}, so the rest of the test never ran"),
                "fix that finding",
            ),
            Self::DiedOfExcusedFinding {
                program,
                kind,
                rule,
            } => unchecked(
                "died-of-excused-finding",
                format!(
                    "`{program}` died of a {kind} that {rule} covers, so the rest of the test \
                       never ran"
                ),
                "build it recoverable: drop -fno-sanitize-recover, under which the runtime \
                   ignores rules",
            ),
            Self::DiedWithoutReport { program } => unchecked(
                "died-without-report",
                format!("the sanitizer ended `{program}` without a report"),
                "read the test's logs, and see that the disk is not full",
            ),
        }
    }
}

fn unsupported(program: &str, build: UnsupportedBuild) -> CauseInfo {
    let (what, cure) = match build {
        UnsupportedBuild::Msan => (
            "MSan, which harness does not run",
            "rebuild it with the flag of the run's sanitizer in place of -fsanitize=memory",
        ),
        UnsupportedBuild::Hwasan => (
            "HWASan, which harness does not run",
            "rebuild it with the flag of the run's sanitizer in place of -fsanitize=hwaddress",
        ),
        UnsupportedBuild::UbsanTrap => (
            "UBSan's checks as traps, which make no report",
            "rebuild it without -fsanitize-trap or -fsanitize-undefined-trap-on-error",
        ),
        UnsupportedBuild::UbsanMinimal => (
            "UBSan's minimal runtime, which makes no report",
            "rebuild it without -fsanitize-minimal-runtime",
        ),
    };
    let message = format!("`{program}` was built with {what}");
    unchecked("unsupported-build", message, cure)
}

fn only_with(built_with: &Sanitizers) -> String {
    if built_with.is_empty() {
        String::new()
    } else {
        format!(", only with {built_with}")
    }
}

fn compile_with(sanitizer: Sanitizer) -> String {
    format!(
        "compile and link with -fsanitize={}, or mark a test that only checks files `helper: true`",
        sanitizer.compiler_word()
    )
}

#[cfg(test)]
super::manual::examples! {
    SanitizerCause;
    no_sanitizer: Unchecked, NoSanitizer;
    not_built_with: Unchecked, NotBuiltWith { sanitizer: Sanitizer::Asan, built_with: Sanitizers::default() };
    not_instrumented: Unchecked, NotInstrumented { sanitizer: Sanitizer::Asan };
    checks_left_out: Unchecked, ChecksLeftOut { module: "MODULE".into(), sanitizer: Sanitizer::Asan };
    unsupported_build: Unchecked, Unsupported { program: "PROGRAM".into(), build: UnsupportedBuild::Msan };
    library_not_loaded: Unchecked, LibraryNotLoaded { library: "LIBRARY".into() };
    library_not_instrumented: Unchecked, LibraryNotInstrumented { path: "PATH".into(), sanitizer: Sanitizer::Asan };
    probe_never_ran: Unchecked, ProbeNeverRan { program: "PROGRAM".into() };
    library_lacks_runtime: Unchecked, LibraryLacksRuntime { program: "PROGRAM".into(), library: "LIBRARY".into(), needs: Sanitizer::Asan };
    two_runtimes: Unchecked, TwoRuntimes { program: "PROGRAM".into() };
    static_runtime_stripped: Unchecked, StaticRuntimeStripped { program: "PROGRAM".into() };
    ended_before_main: Unchecked, EndedBeforeMain { program: "PROGRAM".into() };
    died_of_finding: Unchecked, DiedOfFinding { program: "PROGRAM".into(), kind: "KIND".into() };
    died_of_excused_finding: Unchecked, DiedOfExcusedFinding { program: "PROGRAM".into(), kind: "KIND".into(), rule: "RULE".into() };
    died_without_report: Unchecked, DiedWithoutReport { program: "PROGRAM".into() };
}
