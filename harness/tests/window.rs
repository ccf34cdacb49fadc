//! The shutdown window: `tool:` tests, budgets and the second look.
//!
//! The tool is programs/tool.c. A variable named after each of its calls says what it does there,
//! so `detach: leak` in a test's environment makes it leak at every detach.

use rstest::rstest;
use serde_json::json;

use crate::support::{Cc, Outcome, Sandbox, compile};

/// A compiler, a sanitizer to ask harness for, and the flags that build for it.
pub struct Toolchain {
    pub cc: Cc,
    pub sanitizer: &'static str,
    pub flags: &'static str,
}

/// The toolchain of that name. If its compiler is missing the test is skipped, and should return.
pub fn toolchain(name: &str) -> Option<Toolchain> {
    let (family, sanitizer, flags) = match name {
        "gcc-lsan" => ("gcc", "lsan", "-fsanitize=leak"),
        "gcc-asan" => ("gcc", "asan", "-fsanitize=address"),
        "clang-asan-shared" => ("clang", "asan", "-fsanitize=address -shared-libsan"),
        _ => panic!("there is no toolchain `{name}`"),
    };
    Some(Toolchain {
        cc: Cc::named(family)?,
        sanitizer,
        flags,
    })
}

const RULES: &str = "\
#: window=shutdown
leak:^tool_detach$
#: window=shutdown
leak:^write_output$
";

/// A sandbox with `libtool.so`, and with rules for its shutdown window in `window.supp`.
pub fn tool_sandbox(toolchain: &Toolchain, more_flags: &str) -> Sandbox {
    let vendor_recipe = "no_frame_pointer.c -O2 -fomit-frame-pointer -shared -fPIC";
    let vendor = compile(&toolchain.cc, vendor_recipe, "libvendor.so");
    let tool_recipe = format!(
        "tool.c {} -shared -fPIC '{}' {more_flags}",
        toolchain.flags,
        vendor.display()
    );
    let sandbox = Sandbox::new();
    sandbox.add_program("libtool.so", &toolchain.cc, &tool_recipe);
    sandbox.write("window.supp", RULES);
    sandbox
}

/// Runs the tool through `cycles` attach cycles, as a test named `a` with the variables `env`.
fn drive(sandbox: &Sandbox, flags: &str, cycles: u32, env: &str) -> Outcome {
    let suite = format!(
        r"
        suppressions: window.supp
        tests:
          - name: a
            tool:
              library: ./libtool.so
              attach_cycles: {cycles}
            env: {{{env}}}"
    );
    sandbox.run_suite(flags, &suite)
}

#[rstest]
fn the_window_excuses_its_own_leaks_to_the_byte_and_nothing_else(
    #[values("gcc-lsan", "gcc-asan", "clang-asan-shared")] name: &str,
) {
    let Some(toolchain) = toolchain(name) else {
        return;
    };
    let sandbox = tool_sandbox(&toolchain, "");
    let flags = format!("--sanitizer {}", toolchain.sanitizer);
    check_that_leaks_in_the_window_are_counted(&sandbox, &flags);
    check_that_leaks_from_before_the_window_fail(&sandbox, &flags);
    if toolchain.sanitizer == "asan" {
        let run = drive(&sandbox, &flags, 1, "detach: use-after-free").exits(1);
        assert_eq!(run.column("findings", "kind"), ["heap-use-after-free"]);
    }
    check_that_budgets_hold(&sandbox, &flags);
}

fn check_that_leaks_in_the_window_are_counted(sandbox: &Sandbox, flags: &str) {
    // The last two leak through code without frame pointers, which hides the rule's frame.
    for (env, per_cycle, needs_second_look) in [
        ("detach: leak", 100, false),
        ("detach: thread", 100, false),
        ("detach: thread unjoined", 100, false),
        ("detach: cut", 55, true),
        ("skip_detach: 1", 33, true),
    ] {
        let run = drive(sandbox, flags, 3, env)
            .exits(0)
            .says("Shutdown window")
            .says(&format!("grows by {per_cycle} bytes per attach cycle"));
        let bytes = 3 * per_cycle;
        let window = json!({"objects": 3, "bytes": bytes, "bytes_per_cycle": per_cycle});
        assert_eq!(run.test("a")["window"], window, "{env}");
        let in_junit = format!("shutdown window: {bytes} bytes in 3 objects");
        assert!(run.file("junit.xml").contains(&in_junit));
        assert_eq!(
            run.stdout.contains("second look"),
            needs_second_look,
            "{run}"
        );
    }
}

fn check_that_leaks_from_before_the_window_fail(sandbox: &Sandbox, flags: &str) {
    drive(sandbox, flags, 2, "initialize: leak, detach: leak").exits(1);

    // All three leaks have the same cut stack, and only the second look tells them apart.
    let run = drive(sandbox, flags, 2, "initialize: cut, detach: cut")
        .exits(1)
        .says("tool_initialize");
    assert_eq!(run.list("findings")[0]["bytes"], 55);
    assert_eq!(run.rule("leak:^tool_detach$")["bytes"], 110);

    // A leak that merely does not recur in the second look is not excused.
    for at_detach in ["cut", "nothing"] {
        let env = format!("initialize: cut once, detach: {at_detach}");
        drive(sandbox, flags, 2, &env)
            .exits(1)
            .says("this stack is cut off");
        std::fs::remove_file(sandbox.path("has-run")).unwrap();
    }
}

fn check_that_budgets_hold(sandbox: &Sandbox, flags: &str) {
    // Three cycles lose 300 bytes with `leak`, and 165 with `cut`.
    for (budget, at_detach, code) in [
        ("max-bytes=300", "leak", 0),
        ("max-bytes=299", "leak", 1),
        ("max-objects=2", "leak", 1),
        ("max-bytes=164", "cut", 1),
    ] {
        let rule = format!("#: window=shutdown {budget}\nleak:^tool_detach$\n");
        sandbox.write("window.supp", rule);
        let run = drive(sandbox, flags, 3, &format!("detach: {at_detach}")).exits(code);
        let is_over = run.stdout.contains(&format!("over its budget {budget}"));
        assert_eq!(is_over, code == 1, "{run}");
    }
}

#[test]
fn the_host_calls_in_the_sdks_order() {
    let sandbox = tool_sandbox(&toolchain("gcc-asan").unwrap(), "");
    // `early` makes the tool ask to be finalized, which must still happen only once.
    for (cycles, env, calls) in [
        (2, "", "initialize attach detach attach detach finalize"),
        (0, "initialize: early", "initialize finalize"),
        (1, "detach: early", "initialize attach detach finalize"),
    ] {
        let run = drive(&sandbox, "", cycles, env).exits(0);
        assert_eq!(
            run.output().replace('\n', " "),
            format!("configure configure_attach {calls} ")
        );
    }
}

#[test]
fn a_tool_that_did_not_run_never_passes() {
    let gcc = toolchain("gcc-lsan").unwrap();
    let sandbox = tool_sandbox(&gcc, "-DNO_ATTACH");
    sandbox.add_program(
        "libother.so",
        &gcc.cc,
        "plugin.c -shared -fPIC -DNAME=other",
    );
    let suite = r"
        tests:
          - name: fine
            tool: {library: libtool.so}
          - name: declined
            tool: {library: libtool.so}
            env: {decline: 1}
          - name: no attach hooks
            tool: {library: libtool.so, attach_cycles: 1}
          - name: ended the process in initialize
            tool: {library: libtool.so}
            env: {initialize: quit}
          - name: has no `rocprofiler_configure`
            tool: {library: libother.so}
          - name: did not load
            tool: {library: ./missing.so}";
    sandbox
        .run_suite("--sanitizer lsan", suite)
        .has_statuses(&["passed", "broken", "broken", "broken", "broken", "broken"])
        .has_names_in_reasons(1);

    // The tool was built with LSan, so it cannot be checked under ASan.
    sandbox
        .run_suite(
            "--sanitizer asan",
            "tests: [{name: a, tool: {library: libtool.so}}]",
        )
        .has_statuses(&["unchecked"]);
}

#[test]
fn a_tool_that_links_the_sdk_is_handed_to_it() {
    let sdk = compile(
        &Cc::gcc(),
        "mock_sdk.c -shared -fPIC",
        "librocprofiler-sdk.so",
    );
    let link_sdk = format!("-Wl,--no-as-needed '{}'", sdk.display());
    let sandbox = tool_sandbox(&toolchain("gcc-asan").unwrap(), &link_sdk);
    let run = drive(&sandbox, "", 0, "")
        .exits(0)
        .says("the host emitted nothing");
    assert_eq!(
        run.output(),
        "force_configure\nconfigure\ninitialize\nfinalize\n"
    );

    drive(&sandbox, "", 0, "finalize: leak").exits(1);
    drive(&sandbox, "", 0, "decline: 1").has_statuses(&["broken"]);
    // The SDK gives such a tool no attach hooks, so the cycles that were asked for cannot run.
    drive(&sandbox, "", 2, "").has_statuses(&["unchecked"]);
}

fn had_second_look(run: &Outcome) -> bool {
    run.out.join("logs/001-a/second-look").exists()
}

#[test]
fn the_second_look_can_be_turned_off_or_made_needless() {
    let sandbox = tool_sandbox(&toolchain("gcc-lsan").unwrap(), "");
    for (flags, code) in [("--unwinder fast", 1), ("--unwinder slow", 0)] {
        let run = drive(&sandbox, flags, 1, "detach: cut").exits(code);
        assert!(!had_second_look(&run), "{flags}");
    }
    let run = drive(&sandbox, "", 1, "initialize: leak").exits(1);
    assert!(!had_second_look(&run), "a whole stack needs no second look");
}

/// A mock of rocprofv3. It prints its arguments, and builds LD_PRELOAD in the real one's order.
pub const MOCK_ROCPROFV3: &str = r#"#!/bin/sh
echo "$*"
while [ "$1" != -- ]; do
    case $1 in /*) list=$list$1:;; esac
    shift
done
shift
LD_PRELOAD=$list$LD_PRELOAD:$TOOL exec "$@"
"#;

#[test]
fn a_tool_beside_an_application_must_really_load() {
    let gcc = toolchain("gcc-asan").unwrap();
    let sandbox = tool_sandbox(&gcc, "");
    sandbox.add_program("app", &gcc.cc, "steps.c -fsanitize=address");
    sandbox.add_script("rocprofv3", MOCK_ROCPROFV3);
    let suite = r"
        tests:
          - name: profiled
            command: [./rocprofv3, --hip-trace, --, ./app]
            env: {TOOL: ./libtool.so}
          - name: profiled leak
            command: [./rocprofv3, --, ./app, leak]
            env: {TOOL: ./libtool.so}
          - name: no profiler tool
            command: [./rocprofv3, --, ./app]
          - name: loads
            command: ./app call $ROCP_TOOL_LIBRARIES vendor_skips_caller
            tools: libtool.so
            env: {LSAN_OPTIONS: suppressions=vendor.supp}
          - name: ignores it
            command: [./app]
            tools: libtool.so
          - name: ignores the variable
            command: [./app]
            env: {ROCP_TOOL_LIBRARIES: ./libtool.so}";
    let run = sandbox
        .write("vendor.supp", "leak:libvendor.so")
        .run_suite("--sanitizer asan", suite)
        .has_statuses(&[
            "passed",
            "failed",
            "unchecked",
            "passed",
            "unchecked",
            "unchecked",
        ])
        .says("no process loaded libtool.so");

    let arguments = run.output();
    assert!(
        arguments.starts_with("--hip-trace --preload "),
        "{arguments}"
    );
    assert!(arguments.contains("libasan.so"), "{arguments}");
}
