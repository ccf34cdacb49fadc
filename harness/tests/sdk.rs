//! Tool libraries and the rocprofiler SDK: first with mocks of it, and then with an installed one.

use std::fmt::Write;
use std::path::PathBuf;

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, compile, repository, skip, text};
use crate::window::MOCK_ROCPROFV3;

const BESIDE_ITSELF: &str = "-Wl,--no-as-needed,-rpath,$ORIGIN";

/// A sandbox with a mock of the SDK, and `libtool.so` and `./app`, which link it.
fn with_mock_sdk(sanitizer: &str) -> Sandbox {
    let gcc = Cc::gcc();
    let sandbox = Sandbox::new();
    let recipe = "mock_sdk.c -shared -fPIC -Wl,-soname,librocprofiler-sdk.so";
    sandbox.add_program("librocprofiler-sdk.so", &gcc, recipe);
    let sdk = compile(&gcc, recipe, "librocprofiler-sdk.so");
    let link = format!("{BESIDE_ITSELF} '{}'", sdk.display());
    let roctx = format!("mock_roctx.c -shared -fPIC {link}");
    sandbox.add_program("librocprofiler-sdk-roctx.so.1", &gcc, &roctx);
    let tool = format!("mock_sdk_tool.cpp -shared -fPIC -fsanitize={sanitizer} {link}");
    sandbox.add_program("libtool.so", &gcc, &tool);
    // The real roctx brings libstdc++ into a C application too.
    let app = format!("marker_app.c -DMOCK_SDK -fsanitize={sanitizer} {link} -lstdc++");
    sandbox.add_program("app", &gcc, &app);
    sandbox
}

/// Adds `libplain.so`, a tool that has no sanitizer and does not link the SDK.
fn add_plain_tool(sandbox: &Sandbox) {
    sandbox.add_program("libplain.so", &Cc::gcc(), "mock_sdk_tool.cpp -shared -fPIC");
}

/// Runs `libtool.so` in the host, once for each of its deeds.
fn host(sandbox: &Sandbox, sanitizer: &str, deeds: &[&str]) -> Outcome {
    let mut suite = String::from("tests:\n");
    for deed in deeds {
        let keys = format!("name: {deed}, tool: {{library: libtool.so}}, env: {{DEED: {deed}}}");
        writeln!(suite, "  - {{{keys}}}").unwrap();
    }
    sandbox.run_suite(&format!("--sanitizer {sanitizer}"), &suite)
}

#[test]
fn the_host_emits_what_it_says_and_callbacks_run() {
    let sandbox = with_mock_sdk("address");
    let deeds = ["nothing", "register itself", "leak", "keep the message"];
    let run = host(&sandbox, "asan", &deeds)
        .has_statuses(&["passed", "passed", "failed", "failed"])
        .says("emitted 97 roctx markers and 291 ranges from 3 threads")
        .says("heap-use-after-free");
    for name in &deeds[..2] {
        let output = text(&run.test(name)["output"]);
        assert!(output.contains("388 calls from 3 threads"), "{run}");
    }

    let roctx = "librocprofiler-sdk-roctx.so.1";
    std::fs::remove_file(sandbox.path(roctx)).unwrap();
    host(&sandbox, "asan", &["leak"])
        .exits(0)
        .says("emitted nothing for its callbacks and buffers, because there is no roctx");
    sandbox.write(roctx, "damaged");
    host(&sandbox, "asan", &["leak"])
        .exits(0)
        .says("because its roctx library is unusable");
}

#[test]
fn the_hosts_threads_race_only_if_the_tool_does() {
    let run = host(&with_mock_sdk("thread"), "tsan", &["nothing", "race"]);
    run.has_statuses(&["passed", "failed"]).says("on_marker");
}

/// The tool also catches an exception, which must be harmless under each runtime.
#[rstest]
#[case("gcc", "asan", "-fsanitize=address")]
#[case("gcc", "lsan", "")]
#[case("clang", "asan", "-fsanitize=address -shared-libsan")]
fn without_the_sdk_the_host_finalizes_among_the_exit_handlers(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] flags: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    let recipe = format!("mock_sdk_tool.cpp -shared -fPIC {flags}");
    sandbox.add_program("libtool.so", &cc, &recipe);
    let run = host(
        &sandbox,
        sanitizer,
        &["nothing", "quit in attach", "quit in finalize"],
    )
    .has_statuses(&["passed", "broken", "broken"])
    .says("ended the process in tool_attach")
    .says("ended the process in finalize");
    assert_eq!(
        run.output(),
        "handler from attach\n0 calls from 0 threads\nhandler from initialize\n"
    );
}

#[test]
fn every_tool_of_a_test_loads_and_one_without_checks_is_named() {
    let sandbox = with_mock_sdk("address");
    add_plain_tool(&sandbox);
    let suite = r"
        tests:
          - {name: two, command: [./app], tools: [libtool.so, libplain.so]}
          - {name: one, command: [./app], tools: [libtool.so]}
          - name: key and variable
            command: [./app]
            tools: [libtool.so]
            env: {ROCP_TOOL_LIBRARIES: ./libplain.so}
          - {name: fatal, command: [./app], tools: [./missing.so]}
          - {name: expected, command: 'ROCP_TOOL_LIBRARIES=no.so ./app; ./app', allow_unchecked: true}";
    let run = sandbox
        .run_suite("--sanitizer asan", suite)
        .has_statuses(&["passed", "passed", "passed", "broken", "passed"])
        .says("the tool libplain.so is not instrumented for asan");
    assert_eq!(run.output().matches("0 calls").count(), 2);
    assert!(
        !run.test("one")["notices"]
            .to_string()
            .contains("instrumented")
    );
    let reason = text(&run.test("fatal")["reason"]);
    assert!(
        reason.starts_with("logged a fatal error: mock.c:1] no tool /"),
        "{run}"
    );
}

#[test]
fn a_tool_from_a_flag_or_from_the_environment_must_load() {
    let sandbox = with_mock_sdk("address");
    add_plain_tool(&sandbox);
    let inheriting = |list, line| sandbox.harness_with(line, &[("ROCP_TOOL_LIBRARIES", list)]);

    let run = inheriting("./libplain.so", "exec --tool libtool.so -- ./app").exits(0);
    assert_eq!(run.output().matches("0 calls").count(), 2);
    let again = text(&run.test("app")["reproduce"]);
    assert!(
        again.contains("ROCP_TOOL_LIBRARIES=./libplain.so"),
        "{again}"
    );
    assert!(again.contains("--tool libtool.so"), "{again}");

    sandbox
        .harness("exec --tool libtool.so -- env -u ROCP_TOOL_LIBRARIES ./app")
        .has_statuses(&["unchecked"]);
    sandbox.write("suite.yaml", "tests: [{name: a, command: [./app]}]");
    for line in ["exec -- ./app", "run suite.yaml"] {
        inheriting("./libtool.so:./libplain.so", line)
            .has_statuses(&["unchecked"])
            .says("no process loaded libplain.so");
    }
}

/// gcc links TSan's runtime as a library, and clang links it into the program.
#[rstest]
fn tsan_starts_under_rocprofv3(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_script("rocprofv3", MOCK_ROCPROFV3);
    let wrapper = "mock_sigaction_wrapper.c -shared -fPIC";
    sandbox.add_program("librocprofiler-sdk-tool.so", &Cc::gcc(), wrapper);
    let app = "marker_app.c -fsanitize=thread";
    sandbox.add_program("app", &cc, app);
    let suite = r"
        defaults: {env: {TOOL: ./librocprofiler-sdk-tool.so}}
        tests:
          - {name: clean, command: [./rocprofv3, --, ./app]}
          - {name: race, command: [./rocprofv3, --, ./app, race]}";
    let run = sandbox
        .run_suite("--sanitizer tsan", suite)
        .has_statuses(&["passed", "failed"]);
    assert_eq!(run.stdout.contains("fault handlers"), !cc.is_gcc(), "{run}");
}

/// The root of a ROCm that has the SDK. Without one the test is skipped, and should return.
fn installed_rocm() -> Option<String> {
    let root = std::env::var("ROCM_PATH").unwrap_or_else(|_| "/opt/rocm".into());
    let parts = [
        "bin/rocprofv3",
        "include/rocprofiler-sdk/rocprofiler.h",
        "lib/librocprofiler-sdk.so",
        "lib/librocprofiler-sdk-roctx.so",
    ];
    if parts
        .iter()
        .all(|part| PathBuf::from(&root).join(part).exists())
    {
        return Some(root);
    }
    skip("rocprofiler-sdk");
    None
}

/// Runs `tests` with the shipped rules, where `libtool.so` and `./app` use the installed SDK.
fn run_on_real_sdk(rocm: &str, sanitizer: &str, flags: &str, tests: &str) -> Outcome {
    let sandbox = Sandbox::new();
    let flags = format!("{flags} '-I{rocm}/include' '-L{rocm}/lib' '-Wl,-rpath,{rocm}/lib'");
    let tool =
        format!("marker_tool.c -shared -fPIC -D__HIP_PLATFORM_AMD__ {flags} -lrocprofiler-sdk");
    sandbox.add_program("libtool.so", &Cc::gcc(), &tool);
    let app = format!("marker_app.c -DREAL_SDK {flags} -lrocprofiler-sdk-roctx");
    sandbox.add_program("app", &Cc::gcc(), &app);
    sandbox.write("suite.yaml", tests);
    let rules = repository("suppressions/rocprofiler/v3");
    let line = format!("run --sanitizer {sanitizer} --suppressions '{rules}' suite.yaml");
    sandbox.harness_with(&line, &[("ROCM_PATH", rocm)])
}

#[rstest]
#[case("lsan", "")]
#[case("asan", "-fsanitize=address")]
fn on_the_real_sdk_a_clean_tool_passes(#[case] sanitizer: &str, #[case] flags: &str) {
    let Some(rocm) = installed_rocm() else { return };
    let suite = r"
        tests:
          - name: hosted
            tool: {library: libtool.so}
            expect_output: ^1358 callbacks, 679 records$
          - name: registers itself
            tool: {library: libtool.so}
            env: {REGISTER_ITSELF: 1}
            expect_output: ^1358 callbacks, 679 records$
          - name: copy
            command: [cp, libtool.so, libsecond.so]
            helper: true
          - name: two tools
            command: [./app]
            tools: [./libtool.so, ./libsecond.so]
            depends_on: copy
            expect_output: (?s)6 callbacks, 3 records.*6 callbacks, 3 records
          - name: profiled
            command: ['${rocm}/bin/rocprofv3', --marker-trace, --output-format, csv, --, ./app]
            tools: [./libtool.so]
            expect_output: ^6 callbacks, 3 records$
          - name: error dlopening
            command: [./app]
            tools: [./missing.so]";
    run_on_real_sdk(&rocm, sanitizer, flags, suite)
        .has_statuses(&["passed", "passed", "passed", "passed", "passed", "broken"])
        .has_names_in_reasons(5);
}

#[rstest]
#[case("lsan", "")]
#[case("asan", "-fsanitize=address")]
fn on_the_real_sdk_a_leak_in_any_hook_fails(#[case] sanitizer: &str, #[case] flags: &str) {
    let Some(rocm) = installed_rocm() else { return };
    let hooks = [
        "rocprofiler_configure",
        "initialize",
        "on_call",
        "on_records",
        "finalize",
    ];
    let mut suite = String::from("tests:\n");
    for hook in hooks {
        for (way, keys) in [
            ("hosted", "tool: {library: libtool.so}"),
            ("listed", "command: [./app], tools: [libtool.so]"),
        ] {
            writeln!(
                suite,
                "  - {{name: {way} {hook}, {keys}, env: {{LEAK_IN: {hook}}}}}"
            )
            .unwrap();
        }
    }
    let run = run_on_real_sdk(&rocm, sanitizer, flags, &suite).has_statuses(&["failed"; 10]);
    for finding in run.list("findings") {
        if finding["disposition"] == "suppressed" {
            continue;
        }
        let stacks = finding["stacks"].to_string();
        assert!(stacks.contains("leak_if_asked"), "{run}");
    }
}

#[test]
fn on_the_real_sdk_tsan_finds_a_race_under_rocprofv3() {
    let Some(rocm) = installed_rocm() else { return };
    let suite = r"
        variables:
          profiler: ['${rocm}/bin/rocprofv3', --marker-trace, --output-format, csv, --]
        tests:
          - {name: clean, command: ['${profiler}', ./app]}
          - {name: race, command: ['${profiler}', ./app, race]}";
    run_on_real_sdk(&rocm, "tsan", "-fsanitize=thread", suite).has_statuses(&["passed", "failed"]);
}
