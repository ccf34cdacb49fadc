//! The suites and rule sets that come with harness.

use std::path::Path;

use rstest::rstest;

use crate::support::{Cc, Sandbox, has, repository, skip};

/// The root of a ROCm that has the rocprofiler SDK. If there is none the test is skipped, and
/// should return.
fn rocm_with_sdk() -> Option<String> {
    let root = std::env::var("ROCM_PATH").unwrap_or_else(|_| "/opt/rocm".into());
    if Path::new(&root).join("include/rocprofiler-sdk").is_dir() {
        return Some(root);
    }
    skip("rocprofiler-sdk");
    None
}

/// Builds `libstandin.so`, without a sanitizer, and returns the flags that link it.
fn add_standin(sandbox: &Sandbox) -> &'static str {
    let folder = repository("suites/workloads/standin");
    sandbox.prepare(&format!(
        "gcc -shared -fPIC '{folder}'/*.c -o libstandin.so -ldl -pthread"
    ));
    "-L. -lstandin -Wl,-rpath,'$ORIGIN'"
}

/// Asserts what the real SDK does with programs/call_order.c, built with these flags.
fn assert_the_sdks_conduct(sandbox: &Sandbox, app_flags: &str, tool_flags: &str) {
    const START: &str = "\
main
configure with priority 0
initialize
enter
exit
";
    const END: &str = "\
the application's last handler
exit handler from a callback
finalize
buffer on a worker
flushed
exit handler from initialize
exit handler from configure
the application's first handler
";
    let source = repository("harness/tests/programs/call_order.c");
    sandbox.prepare(&format!(
        "gcc '{source}' -o app {app_flags} && \
         gcc '{source}' -DTOOL -shared -fPIC -o a.so {tool_flags} && cp a.so b.so"
    ));

    let plain = sandbox.shell("ROCP_TOOL_LIBRARIES=./a.so ./app").exits(0);
    assert_eq!(plain.stdout, [START, END].concat());
    let forking = sandbox.shell("ROCP_TOOL_LIBRARIES=./a.so ./app fork");
    assert_eq!(forking.exits(0).stdout, [START, END, END].concat());

    for (variables, tools) in [
        ("ROCP_TOOL_LIBRARIES=./a.so:./b.so", 1),
        ("ROCP_TOOL_LIBRARIES=./a.so:./b.so:", 2),
        ("ROCP_TOOL_LIBRARIES=./a.so:./a.so:", 1),
        ("ROCP_TOOL_LIBRARIES=./a.so LD_PRELOAD=./b.so", 2),
        ("LD_PRELOAD=./a.so:./b.so", 2),
    ] {
        let run = sandbox.shell(&format!("{variables} ./app")).exits(0);
        let configured = run.stdout.matches("configure with").count();
        assert_eq!(configured, tools, "{variables}: {run}");
    }
    sandbox
        .shell("ulimit -c 0; ROCP_TOOL_LIBRARIES=absent.so ./app; exit $?")
        .exits(128 + 6)
        .says("] [ROCP_TOOL_LIBRARIES] error dlopening 'absent.so'");
}

#[test]
fn the_stand_in_treats_tools_as_the_sdk_does() {
    let sandbox = Sandbox::new();
    let link = add_standin(&sandbox);
    assert_the_sdks_conduct(&sandbox, link, link);
}

#[test]
fn the_real_sdk_treats_tools_as_the_stand_in_does() {
    let Some(rocm) = rocm_with_sdk() else { return };
    let flags = format!(
        "-w -DREAL_SDK -D__HIP_PLATFORM_AMD__ -I'{rocm}/include' -L'{rocm}/lib' -Wl,-rpath,'{rocm}/lib'"
    );
    assert_the_sdks_conduct(
        &Sandbox::new(),
        &format!("{flags} -lrocprofiler-sdk-roctx"),
        &format!("{flags} -lrocprofiler-sdk"),
    );
}

#[rstest]
fn the_main_suite_passes_on_the_real_sdk(#[values("lsan", "asan,ubsan")] sanitizer: &str) {
    let Some(rocm) = rocm_with_sdk() else { return };
    let suite = repository("suites/rocprof.yaml");
    let line = format!("run --sanitizer {sanitizer} --label sdk '{suite}'");
    Sandbox::new()
        .harness_with(&line, &[("ROCM_PATH", &rocm)])
        .exits(0)
        .has_statuses(&["passed"; 3]);
}

/// Runs a compiler, but reuses the object of an earlier call with the same flags and source. The two
/// linkages differ only in their links.
const COMPILE_ONCE: &str = r#"#!/bin/sh
line="$*"
case $line in *" -c "*) ;; *) exec "$@" ;; esac
for object; do :; done
kept=$0.$(echo "${line% -o *}" | cksum | cut -d' ' -f1)
if [ -e "$kept.o" ]; then
    cp "$kept.o" "$object" && cp "$kept.d" "${object%.o}.d"
else
    "$@" && cp "${object%.o}.d" "$kept.d" && cp "$object" "$kept.o"
fi
"#;

/// gcc has no working static LSan, and clang no shared one.
#[rstest]
#[case("gcc", "lsan", &["shared"])]
#[case("gcc", "asan,ubsan", &["shared", "static"])]
#[case("gcc", "ubsan", &["shared", "static"])]
#[case("gcc", "tsan", &["shared", "static"])]
#[case("clang", "lsan", &["static"])]
#[case("clang", "asan,ubsan", &["shared", "static"])]
#[case("clang", "ubsan", &["shared", "static"])]
#[case("clang", "tsan", &["shared", "static"])]
fn the_main_suite_passes_without_rocm(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] linkages: &[&str],
) {
    let Some(cc) = Cc::named(family) else { return };
    let suite = repository("suites/rocprof.yaml");
    let sandbox = Sandbox::new();
    sandbox.add_script("once", COMPILE_ONCE);
    let compiler = format!("{} {}", sandbox.path("once").display(), cc.0);
    for linkage in linkages {
        let flags =
            format!("--cc '{compiler}' --sanitizer {sanitizer} --runtime-linkage {linkage}");
        // Most of these tests sleep, and TSan would add a second to each process.
        let line = format!("run -j4 {flags} --label standin --label detach '{suite}'");
        let run = sandbox
            .harness_with(&line, &[("TSAN_OPTIONS", "atexit_sleep_ms=0")])
            .exits(0);
        assert!(run.list("tests").len() >= 12, "{run}");
        for test in run.list("tests") {
            let needs_clang = cc.is_gcc() && test["name"] == "detach-path-ran";
            assert_eq!(test["checked"], !needs_clang, "{linkage}: {run}");
        }
        let checks_leaks = !matches!(sanitizer, "ubsan" | "tsan");
        if checks_leaks {
            let rule = run.rule("leak:rocprofiler::tool::generate_output");
            assert!(rule["hits"].as_u64().unwrap() >= 5, "{run}");
        }
    }
}

#[test]
fn the_planted_bugs_are_found() {
    let suite = repository("suites/planted-bugs.yaml");
    let run = Sandbox::new()
        .harness(&format!("run --exclude callback '{suite}'"))
        .exits(1)
        .has_statuses(&[
            "passed",
            "failed",
            "failed",
            "failed",
            "failed",
            "failed",
            "skipped",
            "unchecked",
            "failed",
            "failed",
            "failed",
            "failed",
            "broken",
        ]);
    assert_eq!(run.list("findings").len(), 7, "{run}");
    run.says("direct-leak in new_record")
        .says("heap-use-after-free in read_flushed_record")
        .says("signed-integer-overflow in sum_durations")
        .says("direct-leak in standin_on_buffer")
        .says("handle-leak in main at hip_handles.c:9")
        .says("heap-use-after-free in tool_finalize")
        .says("growth in tool_attach")
        .says("it deadlocked in detach");
}

#[rstest]
#[case("gcc", "leak-in-mock-hip-callback", "forget_launch_row")]
#[case("hipcc", "leak-in-comgr-callback", "forget_property_name")]
fn a_leak_in_a_vendors_callback_fails_although_v2_would_hide_it(
    #[case] need: &str,
    #[case] test: &str,
    #[case] callback: &str,
    #[values("lsan", "asan")] sanitizer: &str,
) {
    if !has(need) {
        return;
    }
    let suite = repository("suites/planted-bugs.yaml");
    let line = format!("run --sanitizer {sanitizer} --filter {test} '{suite}'");
    let sandbox = Sandbox::new();
    let v2 = repository("suppressions/rocprofiler/v2");
    sandbox
        .harness(&format!("{line} --suppressions '{v2}'"))
        .has_statuses(&["passed"]);
    sandbox
        .harness(&line)
        .has_statuses(&["failed"])
        .says(&format!("direct-leak in {callback}"));
}

#[rstest]
fn v3_knows_the_names_in_rocprofv3_and_no_others(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("app", &cc, "mock_rocprofv3.cpp -O0 -fsanitize=address");
    let rules = repository("suppressions/rocprofiler/v3");
    let suite = r"
        tests:
          - {name: window, command: [./app, window]}
          - {name: pool, command: [./app, pool]}
          - {name: many-pools, command: [./app, many-pools]}
          - {name: namesake, command: [./app, namesake]}";
    let run = sandbox
        .run_suite(&format!("--suppressions '{rules}'"), suite)
        .has_statuses(&["passed", "passed", "failed", "failed"])
        .says("over its budget");
    for rule in [
        "leak:^void generate_output<*rocprofiler::tool::",
        "leak:^generate_output(cleanup_mode",
        "leak:rocprofiler::tool::write_rocpd",
        "leak:rocprofiler::tool::metadata::get_string_entries",
    ] {
        assert_eq!(run.rule(rule)["hits"], 1, "{rule}: {run}");
    }
}

#[rstest]
#[case("gcc", "-fsanitize=leak", "leak:liblsan")]
#[case("clang", "-fsanitize=address -shared-libsan", "leak:llvm")]
fn v1_hides_every_leak_and_later_versions_do_not(
    #[case] family: &str,
    #[case] flags: &str,
    #[case] culprit: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::with_app(&cc, flags);
    let rule_sets = repository("suppressions/rocprofiler");
    let under_v1 = sandbox
        .harness(&format!(
            "exec --suppressions '{rule_sets}/v1' -- ./app leak"
        ))
        .exits(3)
        .says(&format!("`{culprit}` ("));
    // v1 has 18 leak rules and 35 UBSan rules.
    assert_eq!(under_v1.list("rules").len(), 18 + 35);
    for version in ["v2", "v3"] {
        let line = format!("exec --suppressions '{rule_sets}/{version}' -- ./app leak");
        sandbox.harness(&line).exits(1);
    }
}

#[rstest]
fn v3_excuses_python_but_not_the_library_that_it_calls(#[values("lsan", "asan")] sanitizer: &str) {
    if !has("python3") {
        return;
    }
    let sandbox = Sandbox::new();
    let recipe = "plugin.c -fsanitize=address -shared -fPIC -DNAME=plugin";
    sandbox.add_program("libplugin.so", &Cc::gcc(), recipe);
    let rules = repository("suppressions/rocprofiler/v3");
    let call_from_python = |function: &str, flags: &str| {
        // The other imports are there to make Python itself leak.
        let script = format!(
            r#"import ctypes, json, subprocess; ctypes.CDLL("./libplugin.so").{function}()"#
        );
        sandbox.harness(&format!(
            "exec --sanitizer {sanitizer} {flags} --suppressions '{rules}' -- python3 -c '{script}'"
        ))
    };

    call_from_python("plugin_clean", "--preload-runtime").exits(0);
    let leaky = call_from_python("plugin_leak", "--preload-runtime")
        .exits(1)
        .says("direct-leak in plugin_leak");
    assert_eq!(leaky.list("findings").len(), 1);
    call_from_python("plugin_leak", "")
        .exits(3)
        .says("preload_runtime: true");
}
