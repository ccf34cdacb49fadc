//! The verdict table: what each cause is called, what status it gives, and how it is worded.
//!
//! Scripts match on the codes, so a code is never changed or used again. The words may improve.

use super::{Cause, Status};
use crate::finding::{MAX_PER_RUN, MAX_PER_TEST};
use crate::process::MAX_OUTPUT_GIB;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::text;

const NARROW_THE_RULE: &str = "remove the rule, or make it narrower";
const USE_ONE_RUNTIME: &str = "build the program and its libraries with one compiler and one \
                               sanitizer, and preload no other runtime";

/// One row of the table.
pub(super) struct CauseInfo {
    pub code: &'static str,
    pub status: Status,
    pub message: String,
    pub cure: Option<String>,
    /// True if a finding may have been lost, which makes the whole run incomplete.
    pub is_gap: bool,
}

impl Cause {
    /// The match has no `_`, so a new cause does not compile until it has its row.
    pub(super) fn info(&self) -> CauseInfo {
        match self {
            // The test was not started.
            Self::Disabled => skipped("disabled", "it is DISABLED"),
            Self::NothingToCheck => skipped(
                "nothing-to-check",
                "its leak check is off, and lsan checks nothing else",
            ),
            Self::RequirementUnmet(requirement) => {
                skipped("requirement-unmet", format!("needs {requirement}"))
            }
            Self::RequirementUnknown(error) => skipped("requirement-unknown", error),
            Self::TooFewGpus { needed, available } => skipped(
                "too-few-gpus",
                format!("needs {needed}, and {}", gpus_at_hand(available)),
            ),
            Self::DependencyNotMet { test, status } => skipped(
                "dependency-not-met",
                format!("it depends on `{test}`, which was {}", status.name()),
            ),
            Self::InterruptedBefore => {
                skipped("interrupted-before", "the run was interrupted before it")
            }
            Self::NotInJournal => skipped(
                "not-in-journal",
                "the run ended before this test was recorded",
            ),
            Self::Unbuilt => broken("ctest-program-missing", "ctest cannot find its program")
                .with_cure("build it; in a multi-config tree, pass --ctest-config"),
            Self::InvalidCTestEntry(error) => broken("ctest-entry-invalid", error),
            Self::RequiredFileMissing(path) => broken(
                "required-file-missing",
                format!("it requires the missing {path}"),
            ),
            Self::BuildFailed(summary) => broken("build-failed", summary),
            Self::VariableWithoutValue(error) => broken("variable-without-value", error),
            Self::NoWorkingDirectory(path) => broken(
                "no-working-directory",
                format!("its working directory, {path}, does not exist"),
            ),
            Self::EmptyCommand => broken("empty-command", "its command is empty"),
            Self::ProgramNotFound(program) => broken(
                "program-not-found",
                format!("the program `{program}` was not found"),
            ),
            Self::ProgramNotExecutable(program) => broken(
                "program-not-executable",
                format!("`{program}` is not executable"),
            ),
            Self::ProgramNotOnPath(program) => broken(
                "program-not-on-path",
                format!(
                    "`{program}` is not on PATH; for the file in the working directory, write \
                       `./{program}`"
                ),
            ),
            Self::RuntimeNotFound(path) => broken(
                "runtime-not-found",
                format!("the runtime to preload, {path}, does not exist"),
            ),
            Self::HostNotFound(error) => broken(
                "host-not-found",
                format!("cannot find harness itself, to host the tool: {error}"),
            ),
            Self::CannotPrepare { what, error } => {
                broken("cannot-prepare", format!("cannot prepare {what}: {error}")).into_gap()
            }
            Self::CouldNotStart(error) => {
                broken("could-not-start", format!("could not be started: {error}"))
            }

            // The test did not go as it should.
            Self::SupervisorLost(error) => broken(
                "supervisor-lost",
                format!("lost its supervisor process: {error}"),
            ),
            Self::OutputTooLarge => broken(
                "output-too-large",
                format!("printed more than the limit of {MAX_OUTPUT_GIB} GiB"),
            ),
            Self::OutputNotSaved(error) => broken(
                "output-not-saved",
                format!("its output could not be saved: {error}"),
            ),
            Self::Interrupted => broken("interrupted", "was interrupted"),
            Self::TimedOut { limit } => broken(
                "timed-out",
                format!("timed out after {}", text::duration(*limit)),
            )
            .with_cure("raise `timeout`, or pass --timeout-multiplier"),
            Self::SurvivedKill => broken("survived-kill", "one of its processes survived SIGKILL")
                .with_cure("look for a hung GPU in the kernel log"),
            Self::WrongExit { exit, expected } => {
                broken("wrong-exit", format!("{exit}; expected {expected}"))
            }
            Self::OutputNotSearched => broken(
                "output-not-searched",
                "its output could not be searched to the end",
            ),
            Self::OutputMissing(pattern) => broken(
                "output-missing",
                format!("its output lacks the expected `{pattern}`"),
            ),
            Self::OutputRejected(pattern) => broken(
                "output-rejected",
                format!("its output has the rejected `{pattern}`"),
            ),
            Self::CTestSkipStatus { status } => skipped(
                "ctest-skip-status",
                format!("it exited with {status}, its SKIP_RETURN_CODE"),
            ),
            Self::CTestSkipPattern(pattern) => skipped(
                "ctest-skip-pattern",
                format!("its output has `{pattern}`, a SKIP_REGULAR_EXPRESSION"),
            ),
            Self::CTestFailPattern(pattern) => broken(
                "ctest-fail-pattern",
                format!("its output has `{pattern}`, a FAIL_REGULAR_EXPRESSION"),
            ),
            Self::CTestNoPassPattern(patterns) => broken(
                "ctest-no-pass-pattern",
                format!("its output has no PASS_REGULAR_EXPRESSION: {patterns}"),
            ),
            Self::CTestWillFail => broken(
                "ctest-will-fail",
                "it succeeded, and WILL_FAIL says that it must not",
            ),

            // A tool library or an attach went wrong.
            Self::ToolNotLoaded(tool) => unchecked(
                "tool-not-loaded",
                format!("no process loaded {tool}"),
                "ROCm drops a tool silently: check its path and dependencies, and that the \
                   application starts a runtime that links rocprofiler-register",
            ),
            Self::HostDidNotStart => broken("host-did-not-start", "the host process did not start"),
            Self::ToolEndedProcess(call) => broken(
                "tool-ended-process",
                format!("the tool ended the process in {call}"),
            ),
            Self::ToolDidNotOpen(error) => broken(
                "tool-did-not-open",
                format!("the tool library did not load: {error}"),
            ),
            Self::ToolHasNoEntryPoint => broken(
                "tool-has-no-entry-point",
                "the library has no `rocprofiler_configure`",
            )
            .with_cure("export it with C linkage and default visibility"),
            Self::ToolDeclined => broken(
                "tool-declined",
                "the tool declined: `rocprofiler_configure` returned null",
            )
            .with_cure("give the test the `env` that enables the tool"),
            Self::ToolCannotAttach => broken(
                "tool-cannot-attach",
                "the tool has no attach hooks: `rocprofiler_configure_attach` is missing or \
                   declined",
            )
            .with_cure("set `attach_cycles: 0` for a tool that does not attach"),
            Self::SdkRefusedTool { status } => broken(
                "sdk-refused-tool",
                format!(
                    "the SDK refused the tool: `rocprofiler_force_configure` returned {status}"
                ),
            ),
            Self::CyclesNeedAttachTest => unchecked(
                "cycles-need-attach-test",
                "the tool links the rocprofiler SDK and was handed to it, so attach cycles need \
                   an `attach:` test",
                "remove `attach_cycles` here, and add such a test",
            ),
            Self::ToolFinalizedEarly { cycles } => broken(
                "tool-finalized-early",
                format!(
                    "the tool finalized itself after {}",
                    text::count(*cycles, "attach cycle")
                ),
            ),
            Self::TargetEndedEarly { exit, sign } => broken(
                "target-ended-early",
                format!("the target {exit} before it had {sign}"),
            ),
            Self::TargetNeverReady { sign } => broken(
                "target-never-ready",
                format!("timed out waiting for the target to have {sign}"),
            )
            .with_cure(
                "correct `ready_thread` or `ready_output`; the SDK starts no attach thread if a \
                   tool is active from the start",
            ),
            Self::AttacherFailed { cycle, how } => broken(
                "attacher-failed",
                format!("in cycle {cycle} the attacher {how}"),
            ),
            Self::AttacherLacksRights { cycle, how } => broken(
                "attacher-lacks-rights",
                format!("the attacher has no ptrace rights: in cycle {cycle} it {how}"),
            )
            .with_cure(
                "grant ptrace rights: run as root or with CAP_SYS_PTRACE (docker: --cap-add \
                   SYS_PTRACE), or lower kernel.yama.ptrace_scope",
            ),
            Self::TargetStillTraced => broken(
                "target-still-traced",
                "the target was still traced when `shutdown_grace` had passed since the \
                   attacher's end",
            )
            .with_cure("make the attacher detach before it exits"),
            Self::TargetDidNotStop => broken(
                "target-did-not-stop",
                "the target was still running when `shutdown_grace` had passed since its stop \
                   signal",
            )
            .with_cure("raise `shutdown_grace`, or set `stop_signal`"),

            // The evidence is not whole.
            Self::LostWrites => unchecked(
                "lost-writes",
                "its logs could not be written in full, so a finding may be lost",
                "free the output folder's disk, or lift the quota, `ulimit -f` or `ulimit -n`",
            )
            .into_gap(),
            Self::LogUnreadable(error) => unchecked(
                "log-unreadable",
                format!("a log could not be read: {error}"),
                "keep the test from removing the output folder",
            ),
            Self::UnknownEvent(event) => unchecked(
                "unknown-event",
                format!("the probe's record holds `{event}`, which harness does not know"),
                "keep the test from writing into its log folder, and from preloading another \
                   harness's probe",
            ),
            Self::CheckpointUnanswered { program } => unchecked(
                "checkpoint-unanswered",
                format!("`{program}` stopped at a checkpoint, and got no answer from harness"),
                "let it connect to a Unix socket in the temporary folder, and keep a descriptor \
                   free",
            ),
            Self::TooManyFindingsInTest => unchecked(
                "too-many-findings-in-test",
                format!(
                    "it has more than the limit of {MAX_PER_TEST} distinct findings, and the \
                       rest were dropped"
                ),
                "fix some of them, or split the test",
            )
            .into_gap(),
            Self::TooManyFindingsInRun => unchecked(
                "too-many-findings-in-run",
                format!(
                    "the run has more than the limit of {MAX_PER_RUN} distinct findings, and \
                       some of this test's were dropped"
                ),
                "fix some of them, or split the run",
            )
            .into_gap(),
            Self::SavedLogUnreadable(error) => unchecked(
                "saved-log-unreadable",
                format!("the log could not be read: {error}"),
                "give it whole, as text or gzip",
            ),
            Self::SavedLogTooLarge(error) => unchecked(
                "saved-log-too-large",
                format!("the log could not be read: {error}"),
                "split it into smaller files",
            )
            .into_gap(),
            Self::NotText => unchecked(
                "not-text",
                "the log holds NUL bytes, so it is not text, or not all of it is",
                "unpack it, or save it as UTF-8; if a program printed those bytes, remove them \
                   first",
            ),
            Self::ReportPastLimit(line) => unchecked(
                "report-past-limit",
                format!("a report could not be read whole: {line}"),
                "keep other output out of the reports' lines",
            )
            .into_gap(),
            Self::ReportFragment(line) => unchecked(
                "report-fragment",
                format!("only part of a report is there: {line}"),
                "get the whole log",
            ),

            // A runtime said that it failed. Each of these holds the line in which it did.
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

            // A sanitizer was not there, or not to the end.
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
                compile_with(*sanitizer),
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
            Self::NoDeviceCode => unchecked(
                "no-device-code",
                "no instrumented module has device code for an xnack+ target, so nothing was \
                   checked on the GPU",
                "build with -fsanitize=address -shared-libsan and an --offload-arch that ends in \
                   :xnack+",
            ),

            // A process had no leak check.
            Self::NoLeakRuntime => unchecked(
                "no-leak-runtime",
                "no process of the test had a leak-checking runtime",
                "build it with -fsanitize=leak; for a script that loads the code under test, set \
                   `preload_runtime: true` (exec: --preload-runtime); mark a test that only \
                   checks files `helper: true`",
            ),
            Self::OtherRuntime { program, runtime } => unchecked(
                "other-runtime",
                format!(
                    "`{program}` ran without a leak check: it has the {runtime} runtime, and a \
                       second cannot be added"
                ),
                link_or_allow(program),
            ),
            Self::RuntimeNotPreloaded { program } => unchecked(
                "runtime-not-preloaded",
                format!(
                    "`{program}` ran without a leak check: it has its own malloc, or no \
                       liblsan.so could be preloaded"
                ),
                link_or_allow(program),
            ),
            Self::CannotPreload { program } => unchecked(
                "cannot-preload",
                format!(
                    "`{program}` ran without a leak check: it is static or set-uid, or did not \
                       load, so nothing can be preloaded"
                ),
                link_or_allow(program),
            ),
            Self::EndedInsideMalloc { program } => unchecked(
                "ended-inside-malloc",
                format!(
                    "`{program}` ended inside malloc, as from a signal handler, where no leak \
                       check can run"
                ),
                or_allow(
                    "let the handler set a flag, and leave from the main loop",
                    program,
                ),
            ),
            Self::LeakCheckSwitchedOff { program } => unchecked(
                "leak-check-switched-off",
                format!("the leak check in `{program}` is switched off"),
                or_allow("remove its `__lsan_is_turned_off`", program),
            ),
            Self::LeakLogNotOpened { program } => unchecked(
                "leak-log-not-opened",
                format!("the leak check in `{program}` could not open its log"),
                "keep a descriptor free and the output folder writable",
            ),
            Self::OutlivedGrace { program } => unchecked(
                "outlived-grace",
                format!(
                    "`{program}` outlived `shutdown_grace` and was stopped before its leak check"
                ),
                or_allow("make it exit, or raise `shutdown_grace`", program),
            ),
            Self::KilledBeforeLeakCheck { program, exit } => unchecked(
                "killed-before-leak-check",
                format!("`{program}` {exit} before its leak check"),
                or_allow("let it exit by itself", program),
            ),
            Self::EndedWithoutLeakCheck { program } => unchecked(
                "ended-without-leak-check",
                format!(
                    "`{program}` ended without a leak check: by a signal, by a raw exit system \
                       call, or unable to write its logs"
                ),
                or_allow("let it end through exit or _exit", program),
            ),

            // A check ran, but could not have seen.
            Self::OwnAllocator { program } => unchecked(
                "own-allocator",
                format!("the runtime does not see the allocations of `{program}`"),
                "build it without its own malloc",
            ),
            Self::TrackingDisabled { program } => unchecked(
                "tracking-disabled",
                format!("`{program}` left __lsan_disable on"),
                "end it with __lsan_enable",
            ),
            Self::StackCapReached { program } => unchecked(
                "stack-cap-reached",
                format!(
                    "`{program}` leaks from so many suppressed stacks that the runtime's cap of \
                       5000 may hide others"
                ),
                "fix some of the suppressed leaks, or shorten the test",
            )
            .into_gap(),
            Self::DeepBind { program, library } => unchecked(
                "deep-bind",
                format!(
                    "`{program}` loads {library} with RTLD_DEEPBIND, which takes its allocations \
                       past the runtime"
                ),
                "load it without RTLD_DEEPBIND in sanitizer builds",
            ),
            Self::FibersUnseen { program } => unchecked(
                "fibers-unseen",
                format!(
                    "`{program}` runs code on fibers, where the fast unwinder hides every leak, and \
                       no run with the slow one checked it"
                ),
                "pass `--unwinder slow`, or set `unwinder: slow` for the test",
            ),
            Self::CanaryUnseen { program } => unchecked(
                "canary-unseen",
                format!("a leak that was planted in `{program}` went unseen"),
                "see that the program does not leave __lsan_disable on, and has fewer than 5000 \
                   leaking stacks",
            ),
            Self::RuleHidesAllocator { rule } => unchecked(
                "rule-hides-allocator",
                format!(
                    "{rule} hides every leak of an allocator: it matches that allocator's own frame"
                ),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesProgramStart { rule, frame } => unchecked(
                "rule-hides-program-start",
                format!(
                    "{rule} hides every leak: it matches `{frame}`, which lies below every \
                       allocation"
                ),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesProgram { rule, path } => unchecked(
                "rule-hides-program",
                format!("{rule} hides every leak: it matches the program's own path, {path}"),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesSourceFolder { rule, folder } => unchecked(
                "rule-hides-source-folder",
                format!(
                    "{rule} hides every leak: it matches the folder of main's source, {folder}"
                ),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesOperatorNew { rule } => unchecked(
                "rule-hides-operator-new",
                format!("{rule} hides every leak made with `new`"),
                NARROW_THE_RULE,
            ),
            Self::RuleHidesEveryRace { rule } => unchecked(
                "rule-hides-every-race",
                format!("{rule} hides every race"),
                "remove it, or make it narrower",
            ),
            Self::RuleHidesSavedLog { rule, how } => unchecked(
                "rule-hides-saved-log",
                format!("{rule} {how}"),
                NARROW_THE_RULE,
            ),

            // Something else that the test owes is not shown.
            Self::FunctionNeverRan {
                function,
                missing_data,
            } => unchecked(
                "function-never-ran",
                format!("`{function}` never ran{}", because(missing_data)),
                "make the test reach it",
            ),
            Self::NoCoverageData {
                function,
                missing_data,
            } => unchecked(
                "no-coverage-data",
                format!(
                    "no coverage data shows that `{function}` ran{}",
                    because(missing_data)
                ),
                "build with clang and -fprofile-instr-generate, and do not strip",
            ),
            Self::FunctionNotInProfile {
                function,
                missing_data,
            } => unchecked(
                "function-not-in-profile",
                format!(
                    "the profile has no function `{function}`{}",
                    because(missing_data)
                ),
                "check the name, and that its library was loaded and built with \
                   -fprofile-instr-generate",
            ),
            Self::ProofNotShown(proof) => unchecked(
                "proof-not-shown",
                format!("the proof `{proof}` is not shown, and the evidence does not say why"),
                "read the test's logs, and report this to harness's maintainers",
            ),
        }
    }
}

impl CauseInfo {
    fn new(code: &'static str, status: Status, message: String) -> Self {
        Self {
            code,
            status,
            message,
            cure: None,
            is_gap: false,
        }
    }

    fn with_cure(self, cure: impl Into<String>) -> Self {
        Self {
            cure: Some(cure.into()),
            ..self
        }
    }

    fn into_gap(self) -> Self {
        Self {
            is_gap: true,
            ..self
        }
    }
}

fn skipped(code: &'static str, message: impl Into<String>) -> CauseInfo {
    CauseInfo::new(code, Status::Skipped, message.into())
}

fn broken(code: &'static str, message: impl Into<String>) -> CauseInfo {
    CauseInfo::new(code, Status::Broken, message.into())
}

/// Whatever leaves a test unchecked must come with a cure.
fn unchecked(code: &'static str, message: impl Into<String>, cure: impl Into<String>) -> CauseInfo {
    CauseInfo::new(code, Status::Unchecked, message.into()).with_cure(cure)
}

fn gpus_at_hand(targets: &[String]) -> String {
    if targets.is_empty() {
        "there is none".into()
    } else {
        format!("this job has {}", text::listing(targets, 8))
    }
}

fn only_with(built_with: &Sanitizers) -> String {
    if built_with.is_empty() {
        String::new()
    } else {
        format!(", only with {built_with}")
    }
}

fn because(missing_data: &Option<String>) -> String {
    match missing_data {
        Some(reason) => format!("; data is missing, because {reason}"),
        None => String::new(),
    }
}

fn compile_with(sanitizer: Sanitizer) -> String {
    format!(
        "compile and link with -fsanitize={}, or mark a test that only checks files `helper: true`",
        sanitizer.compiler_word()
    )
}

fn link_or_allow(program: &str) -> String {
    format!("link it with -fsanitize=leak, or add `allow_unchecked: [{program}]` to the test")
}

fn or_allow(cure: &str, program: &str) -> String {
    format!(
        "{cure}; if this is expected, say `allow_unchecked: [{program}]` (exec: --allow-unchecked)"
    )
}
