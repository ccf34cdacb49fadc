//! The shutdown window: `tool:` tests, budgets and the second look.

use rstest::rstest;
use serde_json::json;

use crate::support::{Cc, Outcome, Sandbox, compile};

pub struct Toolchain {
    pub cc: Cc,
    pub sanitizer: &'static str,
    pub flags: &'static str,
}

pub fn toolchain(name: &str) -> Option<Toolchain> {
    let (family, sanitizer, flags) = match name {
        "gcc-lsan" => ("gcc", "lsan", "-fsanitize=leak"),
        "gcc-asan" => ("gcc", "asan", "-fsanitize=address"),
        _ => ("clang", "asan", "-fsanitize=address -shared-libsan"),
    };
    Some(Toolchain {
        cc: Cc::named(family)?,
        sanitizer,
        flags,
    })
}

const RULES: &str =
    "#: window=shutdown\nleak:^tool_detach$\n#: window=shutdown\nleak:^write_output$\n";

/// With `libtool.so`, which is programs/tool.c.
pub fn tool_sandbox(toolchain: &Toolchain, more_flags: &str) -> Sandbox {
    let vendor = compile(
        &toolchain.cc,
        "no_frame_pointer.c -O2 -fomit-frame-pointer -shared -fPIC",
        "libvendor.so",
    );
    let sandbox = Sandbox::new();
    sandbox.add_program(
        "libtool.so",
        &toolchain.cc,
        &format!(
            "tool.c {} -shared -fPIC '{}' {more_flags}",
            toolchain.flags,
            vendor.display()
        ),
    );
    sandbox.write("window.supp", RULES);
    sandbox
}

fn drive(sandbox: &Sandbox, flags: &str, cycles: u32, env: &str) -> Outcome {
    let suite = format!(
        "suppressions: window.supp\ntests: [{{name: a, tool: {{library: ./libtool.so, attach_cycles: {cycles}}}, env: {{{env}}}}}]"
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
    let (sandbox, flags) = (
        tool_sandbox(&toolchain, ""),
        format!("--sanitizer {}", toolchain.sanitizer),
    );
    for (env, per_cycle) in [
        ("detach: leak", 100),
        ("detach: thread", 100),
        ("detach: thread unjoined", 100),
        ("detach: cut", 55),
        ("skip_detach: 1", 33),
    ] {
        let run = drive(&sandbox, &flags, 3, env)
            .exits(0)
            .says("Shutdown window")
            .says(&format!("grows by {per_cycle} bytes per attach cycle"));
        assert_eq!(
            run.test("a")["window"],
            json!({"objects": 3, "bytes": 3 * per_cycle, "bytes_per_cycle": per_cycle}),
            "{env}"
        );
        assert!(run.file("junit.xml").contains(&format!(
            "shutdown window: {} bytes in 3 objects",
            3 * per_cycle
        )));
        assert_eq!(
            run.stdout.contains("second look"),
            per_cycle != 100,
            "{run}"
        );
    }

    drive(&sandbox, &flags, 2, "initialize: leak, detach: leak").exits(1);
    let run = drive(&sandbox, &flags, 2, "initialize: cut, detach: cut")
        .exits(1)
        .says("tool_initialize");
    assert_eq!(
        (
            &run.list("findings")[0]["bytes"],
            &run.rule("leak:^tool_detach$")["bytes"]
        ),
        (&55.into(), &110.into())
    );
    for detach in ["cut", "nothing"] {
        drive(
            &sandbox,
            &flags,
            2,
            &format!("initialize: cut once, detach: {detach}"),
        )
        .exits(1)
        .says("this stack is cut off");
        std::fs::remove_file(sandbox.path("has-run")).unwrap();
    }
    if toolchain.sanitizer == "asan" {
        assert_eq!(
            drive(&sandbox, &flags, 1, "detach: use-after-free")
                .exits(1)
                .column("findings", "kind"),
            ["heap-use-after-free"]
        );
    }

    for (budget, deed, code) in [
        ("max-bytes=300", "leak", 0),
        ("max-bytes=299", "leak", 1),
        ("max-objects=2", "leak", 1),
        ("max-bytes=164", "cut", 1),
    ] {
        sandbox.write(
            "window.supp",
            format!("#: window=shutdown {budget}\nleak:^tool_detach$\n"),
        );
        let run = drive(&sandbox, &flags, 3, &format!("detach: {deed}")).exits(code);
        assert_eq!(
            run.stdout.contains(&format!("over its budget {budget}")),
            code == 1,
            "{run}"
        );
    }
}

#[test]
fn the_host_calls_in_the_sdks_order() {
    let sandbox = tool_sandbox(&toolchain("gcc-asan").unwrap(), "");
    let calls = |cycles, env| {
        drive(&sandbox, "", cycles, env)
            .exits(0)
            .output()
            .replace('\n', " ")
    };
    assert_eq!(
        calls(2, ""),
        "configure configure_attach initialize attach detach attach detach finalize "
    );
    assert_eq!(
        calls(0, "initialize: early"),
        "configure configure_attach initialize finalize "
    );
    assert_eq!(
        calls(1, "detach: early"),
        "configure configure_attach initialize attach detach finalize "
    );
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
    let run = sandbox.run_suite(
        "--sanitizer lsan",
        "tests:
  - {name: fine, tool: {library: libtool.so}}
  - {name: declined, tool: {library: libtool.so}, env: {decline: 1}}
  - {name: no attach hooks, tool: {library: libtool.so, attach_cycles: 1}}
  - {name: ended the process in initialize, tool: {library: libtool.so}, env: {initialize: quit}}
  - {name: has no `rocprofiler_configure`, tool: {library: libother.so}}
  - {name: did not load, tool: {library: ./missing.so}}",
    );
    for test in &run
        .has_statuses(&["passed", "broken", "broken", "broken", "broken", "broken"])
        .list("tests")[1..]
    {
        assert!(
            test["reason"]
                .as_str()
                .unwrap()
                .contains(test["name"].as_str().unwrap()),
            "{test}"
        );
    }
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
    let sandbox = tool_sandbox(
        &toolchain("gcc-asan").unwrap(),
        &format!("-Wl,--no-as-needed '{}'", sdk.display()),
    );
    assert_eq!(
        drive(&sandbox, "", 0, "")
            .exits(0)
            .says("need an `attach:` test")
            .output(),
        "force_configure\nconfigure\ninitialize\nfinalize\n"
    );
    drive(&sandbox, "", 0, "finalize: leak").exits(1);
    drive(&sandbox, "", 0, "decline: 1").has_statuses(&["broken"]);
    drive(&sandbox, "", 2, "").has_statuses(&["unchecked"]);
}

#[test]
fn the_second_look_can_be_turned_off_or_made_needless() {
    let sandbox = tool_sandbox(&toolchain("gcc-lsan").unwrap(), "");
    for (unwinder, code) in [("fast", 1), ("slow", 0)] {
        let run = drive(
            &sandbox,
            &format!("--unwinder {unwinder}"),
            1,
            "detach: cut",
        )
        .exits(code);
        assert!(!run.out.join("logs/001-a/second-look").exists());
    }
    let run = drive(&sandbox, "", 1, "initialize: leak").exits(1);
    assert!(
        !run.out.join("logs/001-a/second-look").exists(),
        "a whole stack needs no second look"
    );
}

#[test]
fn a_tool_beside_an_application_must_really_load() {
    let gcc = toolchain("gcc-asan").unwrap();
    let sandbox = tool_sandbox(&gcc, "");
    sandbox.add_program("app", &gcc.cc, "steps.c -fsanitize=address");
    // A mock of rocprofv3: it builds LD_PRELOAD in the same order, and says what it was given.
    let mock = "#!/bin/sh\necho \"$*\"\nwhile [ \"$1\" != -- ]; do case $1 in /*) list=$list$1:;; esac; shift; done; shift\nLD_PRELOAD=$list$LD_PRELOAD:$TOOL exec \"$@\"\n";
    sandbox
        .write("mock", mock)
        .write("vendor.supp", "leak:libvendor.so");
    duct::cmd!("install", "-m755", "mock", "rocprofv3")
        .dir(sandbox.path(""))
        .run()
        .unwrap();
    let run = sandbox.run_suite(
        "--sanitizer asan",
        "tests:
  - {name: profiled, command: [./rocprofv3, --hip-trace, --, ./app], env: {TOOL: ./libtool.so}}
  - {name: profiled leak, command: [./rocprofv3, --, ./app, leak], env: {TOOL: ./libtool.so}}
  - {name: no profiler tool, command: [./rocprofv3, --, ./app]}
  - {name: loads, command: './app call $ROCP_TOOL_LIBRARIES vendor_skips_caller', tools: libtool.so, env: {LSAN_OPTIONS: suppressions=vendor.supp}}
  - {name: ignores it, command: [./app], tools: libtool.so}
  - {name: ignores the variable, command: [./app], env: {ROCP_TOOL_LIBRARIES: ./libtool.so}}",
    );
    let run = run
        .has_statuses(&[
            "passed",
            "failed",
            "unchecked",
            "passed",
            "unchecked",
            "unchecked",
        ])
        .says("no process loaded libtool.so");
    assert!(
        run.output().starts_with("--hip-trace --preload ") && run.output().contains("libasan.so"),
        "{}",
        run.output()
    );
}
