//! From evidence to causes. Each case changes one thing in the evidence of a clean test.

use std::sync::Arc;
use std::time::Duration;

use rstest::rstest;

use super::{Case, Judgement, Measured, Proof, Standing, Status, judge};
use crate::binary::{Binary, UnsupportedBuild};
use crate::evidence::attach::{AttachedTool, HookCalls, Hooks};
use crate::evidence::{
    Evidence, Image, InstrumentedModule, LibraryWithoutRuntime, Lineage, Runtime, SeenDiagnostic,
    Unentered,
};
use crate::finding::{Block, Reporter};
use crate::output::{CaseCounts, OutputPattern};
use crate::parse::{Diagnostic, DiagnosticKind, RuleRow};
use crate::process::{AttachFailure, Hindrance, LaunchFailure, RunningProcess};
use crate::protocol::{CANARY_BLOCK_BYTES, Checkpoint};
use crate::sanitizer::Sanitizer;
use crate::suite::{Host, Test};
use crate::suppressions::{Rule, RuleId, RuleSet};
use crate::sys::Exit;
use crate::tool::HostReport;

const PID: u32 = 7;

/// A test and its evidence. At first, an ASan build has exited with 0 after a leak check.
struct Scene {
    test: Test,
    asked: &'static str,
    rules: Vec<&'static str>,
    evidence: Evidence,
    builds: super::Builds,
    libraries: Vec<super::RequiredLibrary>,
    counts: CaseCounts,
    output_matches: Option<Vec<bool>>,
    coverage: Option<Measured>,
}

fn checked_image(pid: u32, executable: &str) -> Image {
    let mut image = Image {
        pid,
        executable: executable.into(),
        reached_main: true,
        ended: true,
        ..Image::default()
    };
    image.runtime = Some(Runtime {
        kind: Sanitizer::Asan,
        path: "/lib/libasan.so.8".into(),
        preloaded: false,
    });
    image.instrumented.push(InstrumentedModule {
        path: executable.into(),
        sanitizers: "asan".parse().unwrap(),
    });
    image.checks.returned = true;
    image.checks.scanned = true;
    image
}

fn detaches(begun: u32, ended: u32) -> Hooks {
    Hooks::Watched(HookCalls {
        has_detach: true,
        attaches: 2,
        detaches_begun: begun,
        detaches_ended: ended,
    })
}

impl Scene {
    fn clean() -> Self {
        let mut evidence = Evidence::default();
        evidence.outcome.pid = PID;
        evidence.outcome.exit = Exit::Code(0);
        evidence.images.push(checked_image(PID, "/build/app"));
        evidence.pids.insert(PID);
        Self {
            test: Test::blank(),
            asked: "asan",
            rules: Vec::new(),
            evidence,
            builds: super::Builds::default(),
            libraries: Vec::new(),
            counts: CaseCounts::default(),
            output_matches: Some(Vec::new()),
            coverage: None,
        }
    }

    fn app(&mut self) -> &mut Image {
        &mut self.evidence.images[0]
    }

    fn judge(&self) -> Judgement {
        let rules = self.rules.iter().enumerate();
        let rules: RuleSet = rules
            .map(|(index, text)| (RuleId(index), Arc::new(Rule::from_text(text).unwrap())))
            .collect();
        judge(&Case {
            test: &self.test,
            asked: &self.asked.parse().unwrap_or_default(),
            owes_leak_check: true,
            rules: &rules,
            evidence: &self.evidence,
            builds: &self.builds,
            libraries: &self.libraries,
            counts: self.counts,
            output_matches: self.output_matches.as_deref(),
            coverage: self.coverage.as_ref(),
        })
    }

    fn add_plain_child(&mut self) {
        let child = Image {
            pid: 8,
            executable: "/build/child".into(),
            reached_main: true,
            ended: true,
            ..Image::default()
        };
        self.evidence.images.push(child);
    }

    fn add_killed_child(&mut self) {
        let mut child = checked_image(8, "/build/child");
        child.ended = false;
        self.evidence.images.push(child);
    }

    fn add_unentered(&mut self, is_sanitized: bool) {
        self.evidence.unentered.push(Unentered {
            path: "/build/static".into(),
            is_sanitized,
            is_workload: true,
        });
    }

    fn make_plain(&mut self) {
        self.app().runtime = None;
        self.app().instrumented.clear();
    }

    /// Gives the program a file that has no checks.
    fn build_as(&mut self, binary: Binary) {
        self.app().instrumented.clear();
        self.builds
            .files
            .insert("/build/app".into(), Arc::new(binary));
    }

    fn require(&mut self, name: &str) {
        self.libraries.push(super::RequiredLibrary {
            name: name.into(),
            copies: vec![name.into()],
        });
    }

    fn die_of_finding(&mut self) {
        let mut block = Block::new(Reporter::Asan, "heap-use-after-free", "");
        block.pid = Some(PID);
        self.evidence.sightings.add(block);
        self.app().died = true;
    }

    fn say(&mut self, kind: DiagnosticKind) {
        let diagnostic = Diagnostic {
            kind,
            line: "what the runtime said".into(),
        };
        self.evidence.diagnostics.insert(SeenDiagnostic {
            pid: Some(PID),
            diagnostic,
        });
    }

    fn host(&mut self, report: Option<HostReport>) {
        self.test.host = Some(Host {
            attach_cycles: Some(2),
        });
        self.evidence.tools.host = report;
    }

    /// Makes it an attach test of two cycles, whose target has a tool with each of `hooks`.
    fn attach(&mut self, hooks: &[Hooks]) {
        self.test.attach = Some(crate::suite::Attach {
            command: self.test.command.clone(),
            ready_thread: None,
            ready_output: None,
            expect_output: Vec::new(),
            expect_tool: true,
            cycles: 2,
            hold: Duration::ZERO,
            stop_signal: nix::sys::signal::Signal::SIGINT,
        });
        for &hooks in hooks {
            let name = "libtool.so".into();
            self.evidence
                .attached_tools
                .push(AttachedTool { name, hooks });
        }
    }

    fn fail_attacher(&mut self, hindrance: Option<Hindrance>) {
        self.evidence.outcome.attach_failure = Some(AttachFailure::Attacher {
            cycle: 1,
            how: "exited".into(),
            last_words: None,
            hindrance,
        });
    }

    /// Makes `rule` the only one, and has it take some leaks.
    fn hit(&mut self, rule: &'static str, bytes: u64) {
        self.rules = vec![rule];
        let pattern = rule.trim_start_matches("leak:").into();
        self.app().checks.rule_rows.push(RuleRow {
            pattern,
            objects: 1,
            bytes,
        });
    }

    fn search_for(&mut self, is_expected: bool) {
        let patterns = if is_expected {
            &mut self.test.expect_output
        } else {
            &mut self.test.reject_output
        };
        patterns.push(OutputPattern::new("word").unwrap());
        self.output_matches = Some(vec![!is_expected]);
    }
}

fn judge_after(change: fn(&mut Scene)) -> Judgement {
    let mut scene = Scene::clean();
    change(&mut scene);
    scene.judge()
}

fn codes(judgement: &Judgement) -> Vec<&str> {
    judgement
        .verdict
        .problems()
        .iter()
        .map(|problem| problem.code.as_str())
        .collect()
}

#[test]
fn a_clean_test_shows_all_that_it_owes() {
    let verdict = Scene::clean().judge().verdict;
    assert_eq!(
        (verdict.status(false), verdict.is_checked()),
        (Status::Passed, true)
    );
    for proof in [
        Proof::RanToEnd,
        Proof::LogReadWhole,
        Proof::Instrumented(Sanitizer::Asan),
        Proof::LeakCheck,
    ] {
        assert!(verdict.proofs().shows(&proof), "{proof}");
    }
}

#[rstest]
fn no_evidence_is_no_pass(#[values("", "asan", "lsan", "ubsan", "tsan")] asked: &'static str) {
    let mut scene = Scene::clean();
    scene.asked = asked;
    scene.evidence.images.clear();
    assert_eq!(scene.judge().verdict.status(false), Status::Unchecked);
}

/// Defines a test for each row, which is named after the one code that its change must give.
macro_rules! causes {
    ($($code:ident: $change:expr;)*) => {$(
        #[test]
        fn $code() {
            let judgement = judge_after($change);
            assert_eq!(codes(&judgement), [stringify!($code).replace('_', "-")]);
        }
    )*};
}

causes! {
    could_not_start: |scene| {
        scene.evidence.outcome.failure = Some(LaunchFailure::CouldNotStart("no".into()));
    };
    output_too_large: |scene| scene.evidence.outcome.failure = Some(LaunchFailure::OutputOverLimit);
    interrupted: |scene| scene.evidence.outcome.interrupted = true;
    timed_out: |scene| scene.evidence.outcome.timed_out = Some(Duration::from_secs(1));
    survived_kill: |scene| scene.evidence.outcome.is_stuck = true;
    wrong_exit: |scene| scene.evidence.outcome.exit = Exit::Code(2);
    output_not_searched: |scene| scene.output_matches = None;
    output_missing: |scene| scene.search_for(true);
    output_rejected: |scene| scene.search_for(false);

    tool_not_loaded: |scene| scene.evidence.tools.absent.push("libtool.so".into());
    host_did_not_start: |scene| scene.host(None);
    tool_ended_process: |scene| scene.host(Some(HostReport::In("tool_init".into())));
    tool_did_not_open: |scene| scene.host(Some(HostReport::DidNotLoad("no such file".into())));
    tool_has_no_entry_point: |scene| scene.host(Some(HostReport::NoEntryPoint));
    tool_declined: |scene| scene.host(Some(HostReport::Declined));
    tool_cannot_attach: |scene| scene.host(Some(HostReport::CannotAttach));
    sdk_refused_tool: |scene| scene.host(Some(HostReport::SdkRefused(1)));
    cycles_need_attach_test: |scene| scene.host(Some(HostReport::HandedToSdk));
    tool_finalized_early: |scene| {
        scene.host(Some(HostReport::Finalized { cycles: 1, threads_left: 0 }));
    };
    target_ended_early: |scene| {
        scene.evidence.outcome.attach_failure = Some(AttachFailure::EndedEarly);
    };
    target_never_ready: |scene| {
        scene.evidence.outcome.attach_failure = Some(AttachFailure::NeverReady);
    };
    attacher_failed: |scene| scene.fail_attacher(None);
    attacher_lacks_rights: |scene| scene.fail_attacher(Some(Hindrance::NoRights));
    attacher_lacks_runtime: |scene| scene.fail_attacher(Some(Hindrance::NoRuntime));
    attacher_met_symbolizer: |scene| scene.fail_attacher(Some(Hindrance::Symbolizer));
    attacher_did_not_end: |scene| {
        scene.evidence.outcome.attach_failure = Some(AttachFailure::AttacherDidNotEnd { cycle: 1 });
    };
    no_tool_entered: |scene| scene.attach(&[]);
    hooks_not_asked_for: |scene| scene.attach(&[Hooks::Absent, Hooks::NotAskedFor]);
    detach_did_not_run: |scene| scene.attach(&[detaches(2, 2), detaches(1, 1)]);
    detach_did_not_return: |scene| scene.attach(&[detaches(2, 1)]);

    lost_writes: |scene| scene.evidence.lost_writes = true;
    log_unreadable: |scene| scene.evidence.unreadable.push("report.7".into());
    unknown_event: |scene| scene.evidence.unknown_events.push("novel".into());
    checkpoint_unanswered: |scene| {
        scene.app().unanswered_checkpoints.push(Checkpoint::CycleEnded(1));
    };
    too_many_findings_in_test: |scene| scene.evidence.sightings.has_overflowed = true;
    report_past_limit: |scene| scene.say(DiagnosticKind::PastLimit);
    runtime_not_first: |scene| scene.say(DiagnosticKind::RuntimeNotFirst);
    runtimes_met: |scene| scene.say(DiagnosticKind::MixedRuntimes);
    no_address_space: |scene| scene.say(DiagnosticKind::AddressSpace);
    options_refused: |scene| scene.say(DiagnosticKind::BadRulesOrOptions);
    runtime_log_unwritable: |scene| scene.say(DiagnosticKind::LogUnwritable);
    library_refused: |scene| scene.say(DiagnosticKind::DeepBind);
    runtime_failed: |scene| scene.say(DiagnosticKind::CheckFailed);
    leak_check_failed: |scene| scene.say(DiagnosticKind::LeakCheckFailed);
    too_many_leaks: |scene| scene.say(DiagnosticKind::TooManyLeaks);

    no_sanitizer: |scene| {
        scene.asked = "";
        scene.make_plain();
    };
    not_built_with: |scene| scene.asked = "tsan";
    not_instrumented: |scene| scene.app().instrumented.clear();
    checks_left_out: |scene| {
        scene.build_as(Binary { compiled_for: "asan".parse().unwrap(), ..Binary::default() });
    };
    unsupported_build: |scene| {
        scene.build_as(Binary { unsupported: Some(UnsupportedBuild::Msan), ..Binary::default() });
    };
    library_not_loaded: |scene| scene.require("/liba.so");
    library_not_instrumented: |scene| {
        scene.require("/liba.so");
        scene.app().modules.insert("/liba.so".into());
    };
    no_case_ran: |scene| scene.counts.empty_runs = 1;
    all_cases_skipped: |scene| scene.counts.skipped = 1;
    probe_never_ran: |scene| scene.add_unentered(true);
    library_lacks_runtime: |scene| {
        let library = LibraryWithoutRuntime { path: "/libt.so".into(), needs: Sanitizer::Tsan };
        scene.app().libraries_without_runtime.push(library);
    };
    two_runtimes: |scene| scene.app().has_mixed_runtimes = true;
    static_runtime_stripped: |scene| {
        scene.app().has_static_runtime = true;
        scene.app().runtime = None;
    };
    ended_before_main: |scene| {
        scene.app().reached_main = false;
        scene.app().ended = false;
    };
    died_of_finding: Scene::die_of_finding;
    died_without_report: |scene| scene.app().died = true;
    no_device_code: |scene| scene.test.gpus.device_asan = true;

    no_leak_runtime: |scene| {
        scene.asked = "lsan";
        scene.make_plain();
        scene.app().is_utility = true;
    };
    other_runtime: |scene| {
        scene.asked = "lsan";
        scene.app().runtime.as_mut().unwrap().kind = Sanitizer::Tsan;
    };
    runtime_not_preloaded: |scene| {
        scene.asked = "lsan";
        scene.add_plain_child();
    };
    cannot_preload: |scene| {
        scene.asked = "lsan";
        scene.add_unentered(false);
    };
    ended_inside_malloc: |scene| {
        scene.app().checks.stuck = true;
        scene.app().checks.returned = false;
    };
    leak_check_switched_off: |scene| scene.app().checks.scanned = false;
    leak_log_not_opened: |scene| scene.app().checks.returned = false;
    outlived_grace: |scene| {
        scene.add_killed_child();
        scene.evidence.outcome.stragglers.push(RunningProcess { pid: 8, name: "child".into() });
    };
    killed_before_leak_check: |scene| {
        scene.test.expect_exit = vec!["any".parse().unwrap()];
        scene.evidence.outcome.exit = Exit::Signal(9);
        scene.app().ended = false;
    };
    ended_without_leak_check: Scene::add_killed_child;

    own_allocator: |scene| scene.app().checks.not_intercepted = true;
    tracking_disabled: |scene| scene.app().checks.untracked = true;
    stack_cap_reached: |scene| scene.app().checks.capped = true;
    deep_bind: |scene| scene.app().deep_bound.extend(["libplugin.so".to_owned()]);
    fibers_unseen: |scene| scene.app().has_switched_stacks = true;
    canary_unseen: |scene| scene.app().checks.has_canary = true;
    rule_hides_allocator: |scene| {
        scene.app().checks.has_canary = true;
        scene.hit("leak:libasan", CANARY_BLOCK_BYTES);
    };
    rule_hides_program_start: |scene| scene.rules = vec!["leak:^main$"];
    rule_hides_program: |scene| scene.rules = vec!["leak:build/app"];
    rule_hides_source_folder: |scene| {
        scene.app().checks.main_source = "/project/src/main.c".into();
        scene.hit("leak:project/src", 1);
    };
    rule_hides_operator_new: |scene| scene.hit("leak:operator new", 1);
    no_coverage_data: |scene| {
        scene.test.must_run.push("tool_init".into());
        scene.coverage = Some(Measured::default());
    };
    // Nothing measured the coverage, so no review speaks for or against this proof.
    proof_not_shown: |scene| scene.test.must_run.push("tool_init".into());
}

#[test]
fn a_helper_is_spared_the_absence_of_a_sanitizer_and_nothing_else() {
    let mut scene = Scene::clean();
    scene.test.helper = true;
    scene.app().checks.untracked = true;
    assert_eq!(codes(&scene.judge()), ["tracking-disabled"]);

    scene.make_plain();
    let verdict = scene.judge().verdict;
    assert_eq!(
        (verdict.status(false), verdict.is_checked()),
        (Status::Passed, false)
    );
}

#[test]
fn a_process_that_may_go_unchecked_leaves_the_proof_partial() {
    let mut scene = Scene::clean();
    scene.add_killed_child();
    scene.test.allow_unchecked.push("child".into());
    let verdict = scene.judge().verdict;
    assert_eq!(
        (verdict.status(false), verdict.is_checked()),
        (Status::Passed, true)
    );
    assert_eq!(
        verdict.proofs().standing(&Proof::LeakCheck),
        Some(Standing::ShownInPart)
    );
}

#[test]
fn a_child_that_only_forked_owes_nothing() {
    let mut scene = Scene::clean();
    scene.add_killed_child();
    scene.evidence.images[1].lineage = Lineage::Forked;
    assert!(scene.judge().verdict.proofs().shows(&Proof::LeakCheck));
}

#[test]
fn only_a_broken_test_that_can_have_no_finding_is_retried() {
    let mut scene = Scene::clean();
    assert!(scene.judge().reason_to_retry().is_none());
    scene.evidence.outcome.exit = Exit::Code(2);
    assert!(scene.judge().reason_to_retry().is_some());
    scene.evidence.lost_writes = true;
    assert!(scene.judge().reason_to_retry().is_none());
    scene.evidence.lost_writes = false;
    scene
        .evidence
        .sightings
        .add(Block::new(Reporter::Ubsan, "null-pointer-use", ""));
    assert!(scene.judge().reason_to_retry().is_none());
}
