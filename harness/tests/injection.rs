//! `attach:` tests whose attacher borrows a thread of the target, as rocprofiler's does.
//!
//! The SDK and the attacher are the stand-ins of the shipped suite. The tool is
//! programs/attach_tool.c, and the variable `DEED` says what it does.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, compile, items, repository, skip, text};

/// The paths of some files of the stand-in, as the words of a recipe.
fn standin_sources(names: &[&str]) -> String {
    let mut words = String::new();
    for name in names {
        let path = repository(&format!("suites/workloads/standin/{name}.c"));
        words += &format!("'{path}' ");
    }
    words
}

/// A sandbox with `./target`, `./attacher` and `./libtool.so`. If the attacher cannot work here the
/// test is skipped, and should return.
pub fn with_standin(cc: &Cc, sanitizers: &str) -> Option<Sandbox> {
    if std::env::consts::ARCH != "x86_64" {
        skip("x86-64");
        return None;
    }
    let flags = format!("-fsanitize={sanitizers}");
    let sources = standin_sources(&["standin", "tools", "buffer", "attach"]);
    let standin = compile(
        cc,
        &format!("{sources} {flags} -shared -fPIC"),
        "libstandin.so",
    );
    let sandbox = Sandbox::new();
    let target = format!("attach_target.c {flags} '{}'", standin.display());
    sandbox.add_program("target", cc, &target);
    let tool = format!("attach_tool.c {flags} -shared -fPIC");
    sandbox.add_program("libtool.so", cc, &tool);
    let attacher = standin_sources(&["attacher/main", "attacher/tracee", "attacher/process"]);
    sandbox.add_program("attacher", &Cc::gcc(), &attacher);
    Some(sandbox)
}

/// One test of two cycles.
struct Row {
    name: &'static str,
    env: &'static str,
    attacher: &'static str,
    /// More keys of the test, each with a comma after it.
    keys: &'static str,
}

fn row(name: &'static str, env: &'static str) -> Row {
    Row {
        name,
        env,
        attacher: "./attacher ${pid} ./libtool.so 20",
        keys: "",
    }
}

impl Row {
    fn attached_by(self, attacher: &'static str) -> Self {
        Self { attacher, ..self }
    }
}

fn run(sandbox: &Sandbox, flags: &str, rows: &[Row]) -> Outcome {
    let mut suite = String::from("tests:\n");
    for row in rows {
        suite += &format!(
            "- {{name: {}, command: [./target], env: {{{}}}, {} \
             attach: {{command: '{}', ready_output: ready, cycles: 2}}}}\n",
            row.name, row.env, row.keys, row.attacher
        );
    }
    sandbox.run_suite(&format!("-j3 {flags}"), &suite)
}

fn codes<'a>(run: &'a Outcome, test: &str) -> Vec<&'a str> {
    let problems = items(&run.test(test)["problems"]).iter();
    problems.map(|problem| text(&problem["code"])).collect()
}

#[test]
fn a_test_passes_only_if_a_tool_entered_and_each_detach_ran() {
    let Some(sandbox) = with_standin(&Cc::gcc(), "leak") else {
        return;
    };
    for (name, flags) in [("stripped", "-s -DCONSTANT_HOOKS"), ("plain", "-DNO_HOOKS")] {
        let recipe = format!("attach_tool.c -shared -fPIC {flags}");
        sandbox.add_program(&format!("lib{name}.so"), &Cc::gcc(), &recipe);
    }
    let only_once = "[ -e once ] || ./attacher ${pid} ./libtool.so 20; touch once";
    let rows = [
        row("clean", ""),
        row("main-thread", "STANDIN_ROCM_7_1: 1"),
        row("stripped", "").attached_by("./attacher ${pid} ./libstripped.so 20"),
        row("no-hooks", "").attached_by("./attacher ${pid} ./libplain.so 20"),
        row("no-tool", "").attached_by("true"),
        row("declines", "DEED: decline"),
        row("refused", "STANDIN_REFUSE_DETACH: 1"),
        row("one-of-two", "").attached_by(only_once),
        row("quits", "DEED: quit"),
        Row {
            keys: "timeout: 3s, kill_grace: 100ms,",
            ..row("hangs", "DEED: hang")
        },
    ];
    let run = run(&sandbox, "", &rows);
    for test in ["clean", "main-thread", "stripped", "no-hooks"] {
        assert_eq!(run.test(test)["status"], "passed", "{run}");
        assert_eq!(run.test(test)["proofs"]["attached"], "shown", "{run}");
    }
    for (test, code) in [
        ("no-tool", "no-tool-entered"),
        ("declines", "hooks-not-asked-for"),
        ("refused", "detach-did-not-run"),
        ("one-of-two", "detach-did-not-run"),
        ("quits", "detach-did-not-return"),
        ("hangs", "attacher-did-not-end"),
        ("hangs", "detach-did-not-return"),
    ] {
        assert!(codes(&run, test).contains(&code), "{test}: {run}");
    }
}

#[rstest]
#[case("gcc", "address")]
#[case("clang", "address,undefined")]
fn a_crash_in_the_borrowed_thread_is_a_finding(#[case] family: &str, #[case] sanitizers: &str) {
    let Some(sandbox) = Cc::named(family).and_then(|cc| with_standin(&cc, sanitizers)) else {
        return;
    };
    let rows = [
        row("in-detach", "DEED: crash"),
        row("in-initialize", "DEED: crash-at-start"),
        row("in-output-thread", "DEED: crash-in-thread"),
    ];
    let run = run(&sandbox, "", &rows).has_statuses(&["failed"; 3]);
    let crashes = run.failing_kinds().into_iter();
    assert_eq!(crashes.filter(|kind| *kind == "SEGV").count(), 3, "{run}");
    run.says("tool_detach").says("tool_initialize");
}

#[test]
fn frames_below_an_injected_call_match_no_rule_and_cut_nothing_off() {
    let Some(sandbox) = with_standin(&Cc::gcc(), "address") else {
        return;
    };
    sandbox.write("below.supp", "leak:^_start$\nleak:^main$\nleak:/target$\n");
    sandbox.write("within.supp", "leak:rocprofiler_register_detach\n");
    let with_rules = |name, env, keys| Row {
        keys,
        ..row(name, env)
    };
    let on_main_thread = "DEED: leak, STANDIN_ROCM_7_1: 1";
    let rows = [
        with_rules("parked", "DEED: leak", "suppressions: below.supp,"),
        with_rules("main", on_main_thread, "suppressions: below.supp,"),
        with_rules("excused", on_main_thread, "suppressions: within.supp,"),
    ];
    let run = run(&sandbox, "", &rows).has_statuses(&["failed", "failed", "passed"]);
    for test in run.list("tests") {
        let second_look = run.out.join(text(&test["logs"])).join("second-look");
        assert!(!second_look.exists(), "{run}");
    }
}

#[rstest]
#[case("gcc", "thread")]
#[case("clang", "thread")]
#[case::stripped_runtime("clang", "thread -shared-libsan")]
fn under_tsan_only_a_real_race_fails(#[case] family: &str, #[case] flags: &str) {
    let Some(sandbox) = Cc::named(family).and_then(|cc| with_standin(&cc, flags)) else {
        return;
    };
    // The tool needs time to see a dispatch.
    let patient = "./attacher ${pid} ./libtool.so 300";
    let rows = [
        row("locks", "DEED: publish").attached_by(patient),
        row("locks-on-main-thread", "STANDIN_ROCM_7_1: 1").attached_by(patient),
        row("races", "DEED: race").attached_by(patient),
        row("races-on-main-thread", "DEED: race, STANDIN_ROCM_7_1: 1").attached_by(patient),
    ];
    run(&sandbox, "", &rows)
        .has_statuses(&["passed", "passed", "failed", "failed"])
        .says("standin_on_dispatch");
}

/// The stand-in's attacher fails on a child of the target, and on a second mapping of the SDK.
#[rstest]
fn excused_ub_brings_no_symbolizer_into_the_target(#[values("gcc", "clang")] family: &str) {
    let cc = Cc::named(family);
    let Some(sandbox) = cc.and_then(|cc| with_standin(&cc, "address,undefined")) else {
        return;
    };
    let rules = "signed-integer-overflow:known_overflow\ninterceptor_via_lib:libother.so\n";
    sandbox.write("known.supp", rules);
    let rows = [
        Row {
            keys: "suppressions: known.supp,",
            ..row("excused", "DEED: overflow")
        },
        row("reported", "DEED: overflow"),
    ];
    let run = run(&sandbox, "", &rows).has_statuses(&["passed", "failed"]);
    assert_eq!(codes(&run, "reported"), [""; 0], "{run}");
    run.says("known_overflow");
}

#[test]
fn leak_rules_that_are_compiled_in_keep_their_symbolizer() {
    let Some(sandbox) = with_standin(&Cc::gcc(), "address,undefined") else {
        return;
    };
    let source = r#"const char *__lsan_default_suppressions(void) { return "leak:tool_detach"; }"#;
    sandbox.write("rules.c", source);
    sandbox.prepare("gcc -shared -fPIC rules.c -o librules.so");
    let rows = [row("excused", "DEED: leak, LD_PRELOAD: ./librules.so")];
    run(&sandbox, "", &rows).has_statuses(&["passed"]);
}

#[rstest]
fn an_attacher_that_loads_a_sanitized_library_gets_the_runtime(
    #[values("leak", "address")] sanitizer: &str,
) {
    let Some(sandbox) = with_standin(&Cc::gcc(), sanitizer) else {
        return;
    };
    sandbox.add_program("load", &Cc::gcc(), "loads_library.c");
    let attacher = "./load ./libtool.so && ./attacher ${pid} ./libtool.so 20";
    let without_any = "env -u LD_PRELOAD ./load ./libtool.so";
    let rows = [
        row("starts", "").attached_by(attacher),
        row("cannot", "").attached_by(without_any),
    ];
    let run = run(&sandbox, "", &rows).has_statuses(&["passed", "broken"]);
    assert_eq!(codes(&run, "cannot"), ["attacher-lacks-runtime"]);
}
