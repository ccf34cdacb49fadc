//! An example of every cause. Each is a test of its row in the table, and a row of docs/causes.md.

use std::collections::HashSet;
use std::time::Duration;

use strum::EnumCount;

use super::Cause::{self, *};
use super::{Problem, Proof, Proofs, Standing, Status, Verdict};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::sys::Exit;

/// Defines `examples()`, and for each row a test that is named after the cause's released code.
macro_rules! examples {
    ($($code:ident: $status:ident, $cause:expr;)*) => {
        fn examples() -> Vec<Cause> {
            vec![$($cause),*]
        }

        $(
            #[test]
            fn $code() {
                check_row($cause, stringify!($code), Status::$status);
            }
        )*
    };
}

examples! {
    // The test was not started.
    disabled: Skipped, Disabled;
    nothing_to_check: Skipped, NothingToCheck;
    requirement_unmet: Skipped, RequirementUnmet("REQUIREMENT".into());
    requirement_unknown: Skipped, RequirementUnknown("ERROR".into());
    too_few_gpus: Skipped, TooFewGpus { needed: "NEEDED".into(), available: Vec::new() };
    dependency_not_met: Skipped, DependencyNotMet { test: "TEST".into(), status: Status::Broken };
    interrupted_before: Skipped, InterruptedBefore;
    not_in_journal: Skipped, NotInJournal;
    ctest_program_missing: Broken, Unbuilt;
    ctest_entry_invalid: Broken, InvalidCTestEntry("ERROR".into());
    required_file_missing: Broken, RequiredFileMissing("PATH".into());
    build_failed: Broken, BuildFailed("THE BUILD AND HOW IT FAILED".into());
    variable_without_value: Broken, VariableWithoutValue("ERROR".into());
    no_working_directory: Broken, NoWorkingDirectory("PATH".into());
    empty_command: Broken, EmptyCommand;
    program_not_found: Broken, ProgramNotFound("PROGRAM".into());
    program_not_executable: Broken, ProgramNotExecutable("PROGRAM".into());
    program_not_on_path: Broken, ProgramNotOnPath("PROGRAM".into());
    runtime_not_found: Broken, RuntimeNotFound("PATH".into());
    host_not_found: Broken, HostNotFound("ERROR".into());
    cannot_prepare: Broken, CannotPrepare { what: "WHAT".into(), error: "ERROR".into() };
    could_not_start: Broken, CouldNotStart("ERROR".into());

    // The test did not go as it should.
    supervisor_lost: Broken, SupervisorLost("ERROR".into());
    output_too_large: Broken, OutputTooLarge;
    output_not_saved: Broken, OutputNotSaved("ERROR".into());
    interrupted: Broken, Interrupted;
    timed_out: Broken, TimedOut { limit: Duration::from_secs(600) };
    survived_kill: Broken, SurvivedKill;
    wrong_exit: Broken, WrongExit { exit: Exit::Code(1), expected: "EXPECTED".into() };
    output_not_searched: Broken, OutputNotSearched;
    output_missing: Broken, OutputMissing("PATTERN".into());
    output_rejected: Broken, OutputRejected("PATTERN".into());
    ctest_skip_status: Skipped, CTestSkipStatus { status: 77 };
    ctest_skip_pattern: Skipped, CTestSkipPattern("PATTERN".into());
    ctest_fail_pattern: Broken, CTestFailPattern("PATTERN".into());
    ctest_no_pass_pattern: Broken, CTestNoPassPattern("PATTERNS".into());
    ctest_will_fail: Broken, CTestWillFail;

    // A tool library or an attach went wrong.
    tool_not_loaded: Unchecked, ToolNotLoaded("TOOL".into());
    host_did_not_start: Broken, HostDidNotStart;
    tool_ended_process: Broken, ToolEndedProcess("CALL".into());
    tool_did_not_open: Broken, ToolDidNotOpen("ERROR".into());
    tool_has_no_entry_point: Broken, ToolHasNoEntryPoint;
    tool_declined: Broken, ToolDeclined;
    tool_cannot_attach: Broken, ToolCannotAttach;
    sdk_refused_tool: Broken, SdkRefusedTool { status: 1 };
    cycles_need_attach_test: Unchecked, CyclesNeedAttachTest;
    tool_finalized_early: Broken, ToolFinalizedEarly { cycles: 2 };
    target_ended_early: Broken, TargetEndedEarly { exit: Exit::Code(1), sign: "SIGN".into() };
    target_never_ready: Broken, TargetNeverReady { sign: "SIGN".into() };
    attacher_failed: Broken, AttacherFailed { cycle: 1, how: "HOW".into() };
    attacher_lacks_rights: Broken, AttacherLacksRights { cycle: 1, how: "HOW".into() };
    target_still_traced: Broken, TargetStillTraced;
    target_did_not_stop: Broken, TargetDidNotStop;

    // The evidence is not whole.
    lost_writes: Unchecked, LostWrites;
    log_unreadable: Unchecked, LogUnreadable("ERROR".into());
    unknown_event: Unchecked, UnknownEvent("EVENT".into());
    checkpoint_unanswered: Unchecked, CheckpointUnanswered { program: "PROGRAM".into() };
    too_many_findings_in_test: Unchecked, TooManyFindingsInTest;
    too_many_findings_in_run: Unchecked, TooManyFindingsInRun;
    saved_log_unreadable: Unchecked, SavedLogUnreadable("ERROR".into());
    saved_log_too_large: Unchecked, SavedLogTooLarge("ERROR".into());
    not_text: Unchecked, NotText;
    report_past_limit: Unchecked, ReportPastLimit("LINE".into());
    report_fragment: Unchecked, ReportFragment("LINE".into());

    // A runtime said that it failed. Each of these holds the line in which it did.
    runtime_not_first: Unchecked, RuntimeNotFirst("LINE".into());
    runtimes_met: Unchecked, RuntimesMet("LINE".into());
    no_address_space: Unchecked, NoAddressSpace("LINE".into());
    options_refused: Unchecked, OptionsRefused("LINE".into());
    runtime_log_unwritable: Unchecked, RuntimeLogUnwritable("LINE".into());
    library_refused: Unchecked, LibraryRefused("LINE".into());
    runtime_failed: Unchecked, RuntimeFailed("LINE".into());
    leak_check_failed: Unchecked, LeakCheckFailed("LINE".into());
    too_many_leaks: Unchecked, TooManyLeaks("LINE".into());

    // A sanitizer was not there, or not to the end.
    no_sanitizer: Unchecked, NoSanitizer;
    not_built_with: Unchecked, NotBuiltWith { sanitizer: Sanitizer::Asan, built_with: Sanitizers::default() };
    not_instrumented: Unchecked, NotInstrumented { sanitizer: Sanitizer::Asan };
    probe_never_ran: Unchecked, ProbeNeverRan { program: "PROGRAM".into() };
    library_lacks_runtime: Unchecked, LibraryLacksRuntime { program: "PROGRAM".into(), library: "LIBRARY".into(), needs: Sanitizer::Asan };
    two_runtimes: Unchecked, TwoRuntimes { program: "PROGRAM".into() };
    static_runtime_stripped: Unchecked, StaticRuntimeStripped { program: "PROGRAM".into() };
    ended_before_main: Unchecked, EndedBeforeMain { program: "PROGRAM".into() };
    died_of_finding: Unchecked, DiedOfFinding { program: "PROGRAM".into(), kind: "KIND".into() };
    died_of_excused_finding: Unchecked, DiedOfExcusedFinding { program: "PROGRAM".into(), kind: "KIND".into(), rule: "RULE".into() };
    died_without_report: Unchecked, DiedWithoutReport { program: "PROGRAM".into() };
    no_device_code: Unchecked, NoDeviceCode;

    // A process had no leak check.
    no_leak_runtime: Unchecked, NoLeakRuntime;
    other_runtime: Unchecked, OtherRuntime { program: "PROGRAM".into(), runtime: Sanitizer::Tsan };
    runtime_not_preloaded: Unchecked, RuntimeNotPreloaded { program: "PROGRAM".into() };
    cannot_preload: Unchecked, CannotPreload { program: "PROGRAM".into() };
    ended_inside_malloc: Unchecked, EndedInsideMalloc { program: "PROGRAM".into() };
    leak_check_switched_off: Unchecked, LeakCheckSwitchedOff { program: "PROGRAM".into() };
    leak_log_not_opened: Unchecked, LeakLogNotOpened { program: "PROGRAM".into() };
    outlived_grace: Unchecked, OutlivedGrace { program: "PROGRAM".into() };
    killed_before_leak_check: Unchecked, KilledBeforeLeakCheck { program: "PROGRAM".into(), exit: Exit::Signal(9) };
    ended_without_leak_check: Unchecked, EndedWithoutLeakCheck { program: "PROGRAM".into() };

    // A check ran, but could not have seen.
    own_allocator: Unchecked, OwnAllocator { program: "PROGRAM".into() };
    tracking_disabled: Unchecked, TrackingDisabled { program: "PROGRAM".into() };
    stack_cap_reached: Unchecked, StackCapReached { program: "PROGRAM".into() };
    deep_bind: Unchecked, DeepBind { program: "PROGRAM".into(), library: "LIBRARY".into() };
    fibers_unseen: Unchecked, FibersUnseen { program: "PROGRAM".into() };
    canary_unseen: Unchecked, CanaryUnseen { program: "PROGRAM".into() };
    rule_hides_allocator: Unchecked, RuleHidesAllocator { rule: "RULE".into() };
    rule_hides_program_start: Unchecked, RuleHidesProgramStart { rule: "RULE".into(), frame: "FRAME".into() };
    rule_hides_program: Unchecked, RuleHidesProgram { rule: "RULE".into(), path: "PATH".into() };
    rule_hides_source_folder: Unchecked, RuleHidesSourceFolder { rule: "RULE".into(), folder: "FOLDER".into() };
    rule_hides_operator_new: Unchecked, RuleHidesOperatorNew { rule: "RULE".into() };
    rule_hides_every_race: Unchecked, RuleHidesEveryRace { rule: "RULE".into() };
    rule_hides_saved_log: Unchecked, RuleHidesSavedLog { rule: "RULE".into(), how: "HOW".into() };

    // Something else that the test owes is not shown.
    function_never_ran: Unchecked, FunctionNeverRan { function: "FUNCTION".into(), missing_data: None };
    no_coverage_data: Unchecked, NoCoverageData { function: "FUNCTION".into(), missing_data: None };
    function_not_in_profile: Unchecked, FunctionNotInProfile { function: "FUNCTION".into(), missing_data: None };
    proof_not_shown: Unchecked, ProofNotShown(Proof::LeakCheck);
}

/// The cause alone gives its status, even to a test that has shown all that it owes.
fn check_row(cause: Cause, test_name: &str, status: Status) {
    let mut proofs = Proofs::owing([Proof::LeakCheck]);
    proofs.set(&Proof::LeakCheck, Standing::Shown);
    let verdict = Verdict::new(proofs, &[cause]);
    assert_eq!(verdict.status(false), status);
    assert_eq!(verdict.is_checked(), status == Status::Broken);

    let problem = &verdict.problems()[0];
    assert_eq!(problem.code, test_name.replace('_', "-"));
    assert!(!problem.cause.is_empty());
}

#[test]
fn every_cause_has_an_example_and_a_code_of_its_own() {
    let causes = examples();
    let variants: HashSet<_> = causes.iter().map(std::mem::discriminant).collect();
    let codes: HashSet<_> = causes.iter().map(|cause| cause.info().code).collect();
    assert_eq!((variants.len(), codes.len()), (Cause::COUNT, Cause::COUNT));
}

const PAGE_HEAD: &str = "\
# Causes

A test that has no new finding and does not pass has at least one of these. `report.json` gives the
code in `tests[].problems[].code`. Codes are stable, and the words may change. Capitals stand for
what the real message fills in, and its numbers and sanitizers are examples.

A *gap* means that a finding may have been lost: the test is not retried, and `--findings-only` does
not waive it. A problem from a report that had no codes yet has the code `unrecorded`.

This page is generated from `harness/src/verdict/table.rs` by `UPDATE_DOCS=1 cargo test --lib manual`.
";

fn page() -> String {
    let problems: Vec<Problem> = examples().iter().map(Problem::from).collect();
    let mut page = String::from(PAGE_HEAD);
    for status in [Status::Unchecked, Status::Broken, Status::Skipped] {
        page += &format!("\n## {}\n\n", status.name());
        page += "| Code | Message | Cure |\n|---|---|---|\n";
        for problem in problems.iter().filter(|problem| problem.status == status) {
            let gap = if problem.is_gap() { " (gap)" } else { "" };
            let cure = problem.cure.as_deref().unwrap_or_default();
            page += &format!("| `{}`{gap} | {} | {cure} |\n", problem.code, problem.cause);
        }
    }
    page
}

#[test]
fn the_manual_lists_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/causes.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "run `UPDATE_DOCS=1 cargo test --lib manual`");
}
