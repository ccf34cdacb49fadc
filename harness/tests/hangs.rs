//! The stacks that are taken before a test is stopped.

use rstest::rstest;
use serde_json::Value;

use crate::support::{Cc, Outcome, Sandbox, has, items, repository, text};

/// Runs one test for each way in which programs/hangs.c can hang. They all wait at the same time.
fn run_hangs(cc: &Cc, flags: &str, sanitizer: &str, ways: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.add_program("app", cc, &format!("hangs.c {flags}"));
    let mut suite = String::from("defaults: {timeout: 3s, shutdown_grace: 1s}\ntests:\n");
    for way in ways {
        let limits = match *way {
            // It has to outlast TERM, for its leak check.
            "fragile" => "kill_grace: 30s",
            // These hang in a child, after the command has ended.
            "crowd" | "orphan" => "kill_grace: 100ms, timeout: 60s",
            _ => "kill_grace: 100ms",
        };
        suite += &format!("  - {{name: {way}, command: [./app, {way}], {limits}}}\n");
    }
    sandbox.run_suite(&format!("-j9 --sanitizer {sanitizer}"), &suite)
}

/// The functions of one of a test's stacks that have a line in `file`.
fn functions<'a>(test: &'a Value, index: usize, file: &str) -> Vec<&'a str> {
    let frames = items(&test["hang"]["stacks"][index]["frames"]).iter();
    let own = frames.filter(|frame| text(&frame["file"]).ends_with(file) && frame["line"] != 0);
    own.map(|frame| text(&frame["function"])).collect()
}

#[track_caller]
fn assert_deadlock(test: &Value) {
    assert_eq!(test["hang"]["outlook"], "deadlocked", "{test:#}");
    let mut circle = [0, 1].map(|index| functions(test, index, "hangs.c"));
    circle.sort();
    assert_eq!(circle, [vec!["join_with_lock", "main"], vec!["take_lock"]]);
}

#[rstest]
#[case("gcc", "-fsanitize=leak -fomit-frame-pointer -no-pie", "lsan")]
#[case("gcc", "-fsanitize=thread", "tsan")]
#[case("clang", "-fsanitize=address,undefined", "asan,ubsan")]
fn stacks_are_whole_with_any_compiler_and_sanitizer(
    #[case] family: &str,
    #[case] flags: &str,
    #[case] sanitizer: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let ways = ["deadlock", "handler", "spin", "traced", "orphan"];
    let run = run_hangs(&cc, flags, sanitizer, &ways);
    for name in ["deadlock", "traced", "orphan"] {
        assert_deadlock(run.test(name));
    }
    let cure = |name| text(&run.test(name)["problems"][0]["cure"]);
    assert!(!cure("deadlock").contains("timeout"));
    assert!(!cure("handler").contains("timeout"), "{run}");
    assert!(cure("spin").contains("raise `timeout`"));

    let through_signal = ["wait_for_ever", "on_signal", "send_signal", "main"];
    assert_eq!(functions(run.test("handler"), 0, "hangs.c"), through_signal);
    let through_vdso = ["watch_clock", "main"];
    assert_eq!(functions(run.test("spin"), 0, "hangs.c"), through_vdso);
}

#[test]
fn crowds_kernel_waits_and_the_leak_check_are_read_without_harm() {
    let ways = [
        "crowd",
        "vfork",
        "leak-check",
        "tracer",
        "fragile",
        "orphan",
    ];
    let run = run_hangs(&Cc::gcc(), "-fsanitize=leak", "lsan", &ways);
    assert_deadlock(run.test("crowd"));
    assert_eq!(run.test("crowd")["hang"]["stacks"][2]["thread_count"], 1000);

    let vfork = run.test("vfork");
    assert_eq!(vfork["hang"]["stacks"][0]["activity"], "uninterruptible");
    assert_eq!(functions(vfork, 0, "hangs.c"), ["wait_for_vfork", "main"]);

    let reason = text(&run.test("leak-check")["reason"]);
    assert!(reason.ends_with("it hung in the leak check"), "{run}");
    let hang = &run.test("tracer")["hang"];
    assert_eq!(hang["phase"], "leak-check", "{run}");
    assert_eq!(hang["unread"], serde_json::json!([]), "{run}");

    // No call returned before TERM, and that still led to a leak check.
    assert_eq!(items(&run.test("fragile")["hang"]["stacks"]).len(), 3);
    assert!(text(&run.test("fragile")["output"]).starts_with("got signal 15\n"));
    assert_eq!(run.numbers("findings", "bytes"), [77]);

    // A forked child owes no proof, so its test passes, and its stacks are shown all the same.
    assert_eq!(run.test("orphan")["status"], "passed");
    assert!(run.file("report.html").contains(r#"id="lingering""#));
    run.says("Stopped when `shutdown_grace` ended");
}

#[test]
fn a_deadlock_in_detach_is_in_every_report_and_outlasts_a_merge() {
    let sandbox = Sandbox::new();
    let suite = repository("suites/planted-bugs.yaml");
    let run = sandbox
        .harness(&format!("run --sanitizer lsan --filter deadlock '{suite}'"))
        .exits(3)
        .says("timed out after 3s: it deadlocked in detach, at `tool_detach`");
    let test = run.test("deadlock-in-detach");
    assert_eq!(test["hang"]["phase"], "detach");
    assert_eq!(functions(test, 0, "buggy_tool.cpp"), ["tool_detach"]);

    let merged = sandbox.harness("merge --out merged harness-out").exits(3);
    let renderings = [
        run.stdout.clone(),
        run.file("junit.xml"),
        run.file("report.html"),
        run.file(&format!("{}/stacks.txt", text(&test["logs"]))),
        merged.file("junit.xml"),
    ];
    for rendering in renderings {
        for part in ["deadlocked, held up by", "write_output", "buggy_tool.cpp:"] {
            assert!(rendering.contains(part), "no `{part}` in:\n{rendering}");
        }
    }
}

#[test]
fn a_process_that_may_not_be_traced_is_named_with_the_cure() {
    if !has("setpriv") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.add_program("app", &Cc::gcc(), "hangs.c -fsanitize=undefined");
    let suite = "tests: [{name: a, command: [./app, private], timeout: 2s}]";
    sandbox.write("suite.yaml", suite);
    let launcher: &[&str] = if nix::unistd::geteuid().is_root() {
        &["setpriv", "--bounding-set=-sys_ptrace"]
    } else {
        &[]
    };
    sandbox
        .shell_under(launcher, r#""$HARNESS" run suite.yaml"#)
        .exits(3)
        .says("have no stack: the system refuses ptrace; grant CAP_SYS_PTRACE");
}
