//! GPU handles that are never released.
//!
//! comgr and hiprtc are the real libraries. HIP and HSA need a device, so they are the MOCKS of
//! programs/mock_handles.c.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Cc, Outcome, Sandbox, compile, has, items, repository, text};

const MEMORY: &str = "HIP memory from hipMalloc: 1 of 4096";
const STREAM: &str = "HIP stream from hipStreamCreate: 1 of 0";
const SIGNAL: &str = "HSA signal from hsa_signal_create: 1 of 0";

/// A command, and the leaks or the codes of the problems that it should get.
type Row = (&'static str, &'static [&'static str]);

#[rustfmt::skip]
const TRAPS: &[Row] = &[
    ("./app leak_memory leak_stream", &[MEMORY, STREAM]),
    ("./app leak_memory free_memory free_in_other_ways allocate_nothing", &[]),
    ("./app leak_memory destroy_as_stream", &[MEMORY]),
    ("./app leak_by_odd_calls", &[
        "HIP IPC mapping from hipIpcOpenMemHandle: 1 of 0",
        "HIP memory from hipMalloc3D: 1 of 1536",
        "HSA queue from hsa_queue_create: 1 of 0",
    ]),
    // The runtimes' own calls.
    ("./app start_hip", &[]),
    ("./app leak_host", &["HIP memory from hipHostAlloc: 1 of 100"]),
    ("./app leak_in_callback", &[MEMORY]),
    // Calls that fail.
    ("./app fail_next try_malloc", &[]),
    ("./app leak_memory fail_next try_free", &[MEMORY]),
    // References.
    ("./app create_counted retain release", &["HIP allocation handle from hipMemCreate: 1 of 64"]),
    ("./app create_counted retain release release_in_tail_call", &[]),
    ("./app capture_to_graph", &[]),
    ("./app capture", &["HIP graph from hipStreamEndCapture_spt: 1 of 0"]),
    // An address that is used again.
    ("./app leak_memory free_memory leak_memory", &[MEMORY]),
    ("./app leak_memory release_unseen leak_memory free_memory", &[]),
    // A reset, and a shutdown.
    ("./app leak_memory leak_stream leak_event reset", &["HIP event from hipEventCreate: 1 of 0"]),
    ("./app leak_memory device_1 leak_stream device_0 leak_on_stream reset",
        &["HIP memory from hipMallocAsync: 1 of 50", STREAM]),
    ("./app start_hsa leak_signal leak_reader stop_hsa",
        &["HSA code object reader from hsa_code_object_reader_create_from_file: 1 of 0"]),
    ("./app start_hsa start_hsa leak_signal stop_hsa",
        &["HSA runtime reference from hsa_init: 1 of 0", SIGNAL]),
    ("./app start_hip start_hsa leak_signal stop_hsa", &[SIGNAL]),
    // Pointers to the functions.
    ("./app leak_memory free_by_address leak_by_address", &[STREAM]),
    ("./loader direct ./libamdhip64.so", &["HIP memory from hipMalloc: 1 of 32"]),
    ("./loader direct ./libamdhip64.so free", &[]),
    // Libraries that come and go, or never come.
    ("./loader local ./libsteps.so leak_memory free_memory leak_stream", &[STREAM]),
    ("./loader probe", &[]),
    // Children, and threads.
    ("./app leak_memory child_exits child_leaks free_memory", &[STREAM]),
    ("./app churn_in_threads", &["HIP memory from hipMalloc: 8 of 8"]),
];

#[rustfmt::skip]
const ENDINGS: &[Row] = &[
    ("./app leak_memory", &[MEMORY]),
    ("./app leak_memory free_at_exit", &[]),
    ("./app leak_memory end_at_once", &[MEMORY]),
    ("./app leak_memory end_quickly", &[MEMORY]),
    ("./app leak_memory end_by_exec", &[MEMORY]),
    ("./app leak_memory fail_to_exec free_memory", &[]),
    ("./app leak_memory leak_stream become_daemon free_memory", &[STREAM]),
    ("./app child_is_killed", &["handles-not-listed"]),
    ("env -i ./app leak_memory", &[MEMORY]),
];

/// A sandbox with the mocks, and `./app`, which is programs/handle_steps.c built with `flags`.
pub fn with_mocks(cc: &Cc, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let versions = repository("harness/tests/programs/mock_handles.map");
    let mock = format!(
        "mock_handles.c -shared -fPIC -Wl,-rpath,$ORIGIN '-Wl,--version-script={versions}'"
    );
    let mut libraries = String::new();
    for (name, define) in [
        ("libhsa-runtime64.so", "-DMOCK_HSA"),
        ("libamdhip64.so", ""),
    ] {
        let recipe = format!("{mock} -Wl,-soname,{name} {define} {libraries}");
        sandbox.add_program(name, &Cc::gcc(), &recipe);
        libraries += &format!(" '{}'", compile(&Cc::gcc(), &recipe, name).display());
    }
    let steps = format!("handle_steps.c -Wl,-rpath,$ORIGIN {libraries}");
    sandbox.add_program("libsteps.so", &Cc::gcc(), &format!("{steps} -shared -fPIC"));
    sandbox.add_program("app", cc, &format!("{steps} -rdynamic {flags}"));
    sandbox.add_script("not-a-program", "neither ELF nor a script");
    sandbox
}

fn suite_of(rows: &[Row]) -> String {
    let mut tests = Vec::new();
    for (command, _) in rows {
        let words = Vec::from_iter(command.split(' '));
        tests.push(json!({"name": command, "command": words}));
    }
    json!({"defaults": {"track_handles": true}, "tests": tests}).to_string()
}

/// What one test got, as its own record has it. The report adds up the findings of all tests.
fn results_of(run: &Outcome, position: usize) -> Vec<String> {
    let mut results = Vec::new();
    for line in run.file("journal.jsonl").lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        let record = &entry["test"];
        if record["position"] != position {
            continue;
        }
        for finding in items(&record["judgement"]["findings"]) {
            assert_eq!(finding["kind"], "handle-leak", "{run}");
            let (objects, bytes) = (&finding["objects"], &finding["bytes"]);
            results.push(format!(
                "{}: {objects} of {bytes}",
                text(&finding["message"])
            ));
        }
    }
    let problems = run.list("tests")[position]["problems"].as_array();
    for problem in problems.into_iter().flatten() {
        results.push(text(&problem["code"]).into());
    }
    results.sort();
    results
}

fn check_rows(sandbox: &Sandbox, flags: &str, rows: &[Row]) -> Outcome {
    let run = sandbox.run_suite(flags, &suite_of(rows));
    for (position, (command, expected)) in rows.iter().enumerate() {
        assert_eq!(results_of(&run, position), *expected, "{command}\n{run}");
        let has_passed = run.test(command)["status"] == "passed";
        assert_eq!(has_passed, expected.is_empty(), "{command}\n{run}");
    }
    run
}

fn functions_of(finding: &Value) -> Vec<&str> {
    let frames = items(&finding["stacks"][0]["frames"]).iter();
    frames.map(|frame| text(&frame["function"])).collect()
}

#[rstest]
fn each_trap_is_minded(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = with_mocks(&cc, "-fsanitize=address");
    sandbox.add_program("loader", &cc, "handle_loader.c -fsanitize=address");
    let run = check_rows(&sandbox, "--sanitizer asan", TRAPS);
    assert_eq!(run.test(TRAPS[1].0)["tracked_calls"], 8);
    assert_eq!(run.test("./loader probe")["tracked_calls"], 0);
    // Only a frame that has kept its names gives the fingerprint of the program's own leak.
    let unloaded = run.test("./loader local ./libsteps.so leak_memory free_memory leak_stream");
    let fingerprint = &unloaded["findings"][0];
    let linked = items(&run.test(TRAPS[0].0)["findings"]);
    assert!(linked.contains(fingerprint), "{run}");
}

#[rstest]
#[case("gcc", "lsan", "")]
#[case("gcc", "tsan", "-fsanitize=thread")]
#[case("gcc", "ubsan", "-fsanitize=undefined")]
#[case("clang", "asan", "-fsanitize=address")]
fn handles_are_listed_at_every_ending(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] flags: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = with_mocks(&cc, flags);
    check_rows(&sandbox, &format!("--sanitizer {sanitizer}"), ENDINGS);
}

#[test]
fn calls_that_escape_leave_the_test_unchecked_and_give_no_leak() {
    let sandbox = with_mocks(&Cc::gcc(), "-fsanitize=undefined");
    sandbox.add_program("loader", &Cc::gcc(), "handle_loader.c -fsanitize=undefined");
    let rows: &[Row] = &[
        ("./app leak_stream fill_table", &["handles-lost"]),
        (
            "./loader deep ./libsteps.so leak_memory",
            &["handles-bypassed"],
        ),
    ];
    check_rows(&sandbox, "--sanitizer ubsan", rows).has_statuses(&["unchecked"; 2]);
}

#[test]
fn memory_follows_the_live_handles_and_not_the_calls() {
    with_mocks(&Cc::gcc(), "")
        .harness("exec --sanitizer lsan --track-handles -- ./app churn_in_little_memory")
        .exits(0)
        .says("799996 calls tracked");
}

#[test]
fn a_target_that_is_stopped_owes_only_the_handles_of_its_tools() {
    let sandbox = with_mocks(&Cc::gcc(), "");
    let tool = "handle_steps.c -shared -fPIC -DIS_TOOL";
    sandbox.add_program("libtool.so", &Cc::gcc(), tool);
    let suite = r"
        tests:
          - name: stopped
            command: [./app, leak_memory, serve]
            track_handles: true
            attach: {command: 'true', ready_output: serving, expect_tool: false}";
    let run = sandbox.run_suite("--sanitizer lsan", suite).exits(1);
    assert_eq!(results_of(&run, 0), [STREAM], "{run}");
}

#[test]
fn nothing_is_tracked_unless_asked_for() {
    let sandbox = with_mocks(&Cc::gcc(), "");
    let run = sandbox.harness("exec --sanitizer lsan -- ./app leak_memory");
    assert!(run.exits(0).list("tests")[0]["tracked_calls"].is_null());
    sandbox
        .harness("exec --sanitizer lsan --track-handles -- ./app leak_memory")
        .exits(1)
        .says("HIP memory from hipMalloc was never released: 4096 bytes in 1 handle")
        .says("1 call tracked");
}

#[rstest]
fn a_stack_is_whole_without_frame_pointers(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let run = with_mocks(&cc, "-O2 -fomit-frame-pointer")
        .harness("exec --sanitizer lsan --track-handles -- ./app leak_under_odd_frame")
        .exits(1);
    let functions = functions_of(&run.list("findings")[0]);
    assert_eq!(
        functions[..3],
        ["leak_memory", "leak_under_odd_frame", "main"]
    );
}

#[rstest]
#[case::owner("#: match=owner\nleak:^leak_memory$", &[])]
#[case::a_caller("leak:libamdhip64.so", &[])]
#[case::beyond_the_owner("#: match=owner\nleak:libamdhip64.so", &["handle-leak"])]
#[case::window("#: window=shutdown max-bytes=4096\nleak:^leak_in_callback$", &[])]
#[case::bytes("#: max-bytes=4095\nleak:^leak_memory$", &["leak-over-budget"])]
fn leak_rules_apply(#[case] rule: &str, #[case] failing: &[&str]) {
    let sandbox = with_mocks(&Cc::gcc(), "-fsanitize=undefined");
    sandbox.write("rules.supp", format!("# A reason.\n{rule}\n"));
    let run = sandbox.harness(
        "exec --sanitizer ubsan --track-handles --suppressions rules.supp -- ./app leak_in_callback",
    );
    assert_eq!(run.failing_kinds(), failing, "{run}");
    if rule.contains("window") {
        assert_eq!(run.list("tests")[0]["window"]["bytes"], 4096, "{run}");
    }
    run.exits(i32::from(!failing.is_empty()));
}

#[test]
fn a_suggested_rule_and_a_baseline_cover_a_leak_and_no_more() {
    let sandbox = with_mocks(&Cc::gcc(), "");
    let run = |flags: &str, steps: &str| {
        let suite = format!("tests: [{{name: a, command: ./app {steps}}}]");
        sandbox.run_suite(&format!("--sanitizer lsan {flags}"), &suite)
    };
    run("--track-handles --out first", "leak_stream").exits(1);
    let suggested = sandbox.harness("suppressions suggest first").exits(0);
    sandbox.write("rules.supp", &suggested.stdout);
    let with_rules = "--track-handles --suppressions rules.supp";
    run(with_rules, "leak_stream").exits(0);
    run(with_rules, "leak_stream leak_stream leak_stream").exits(1);

    let with_baseline = "--track-handles --baseline first/report.json";
    run(with_baseline, "leak_stream").exits(0);
    run(with_baseline, "leak_stream leak_memory").exits(1);
    assert_eq!(run(with_baseline, "").list("fixed").len(), 1);
    let untracked = run("--baseline first/report.json", "leak_stream");
    assert_eq!(untracked.list("unconfirmed").len(), 1, "{untracked}");
}

#[rstest]
fn a_handle_of_the_real_comgr_and_hiprtc_is_named_by_its_line(
    #[values("gcc", "clang")] family: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    if !has("hipcc") {
        return;
    }
    let source = repository("harness/tests/programs/handle_rocm.c");
    let suite = json!({
        "suppressions": [repository("suppressions/rocprofiler/v3")],
        "builds": [{
            "name": "app",
            "sources": [source],
            "flags": ["-I${rocm}/include", "-L${rocm}/lib", "-Wl,-rpath,${rocm}/lib"],
            "link": ["-lamd_comgr", "-lamdhip64"],
        }],
        "tests": [
            {"name": "releases", "command": ["${build.app}"]},
            {"name": "forgets", "command": ["${build.app}", "forget"]},
        ],
    });
    let sandbox = Sandbox::new();
    sandbox.write("suite.yaml", suite.to_string());
    let run = sandbox
        .harness_with(
            "run --sanitizer lsan --track-handles suite.yaml",
            &[("CC", &cc.0)],
        )
        .has_statuses(&["passed", "failed"]);
    assert_eq!(run.test("releases")["tracked_calls"], 8);

    let source = fs::read_to_string(source).unwrap();
    let mut functions = BTreeSet::new();
    for finding in run.list("findings") {
        if finding["kind"] == "handle-leak" {
            let function = text(&finding["message"]).rsplit(' ').next().unwrap();
            let line = finding["stacks"][0]["frames"][0]["line"].as_u64().unwrap();
            let call = source.lines().nth(line as usize - 1).unwrap();
            assert!(call.contains(&format!("CHECK({function}(")), "{finding}");
            functions.insert(function);
        }
    }
    let expected = ["amd_comgr_action_data_get_data", "hiprtcCreateProgram"];
    assert_eq!(functions, BTreeSet::from(expected));
}

#[test]
fn the_table_fits_the_installed_headers() {
    if !has("hipcc") {
        return;
    }
    let source = repository("harness/tests/programs/handle_table.cpp");
    let rocm = std::env::var("ROCM_PATH").unwrap_or("/opt/rocm".into());
    let include = format!("-I{rocm}/include");
    let mut flags = Vec::from(["-std=c++17", "-w", &include, &source].map(String::from));
    let headers = duct::cmd("g++", [&flags[..], &["-E".into()]].concat());
    let headers = headers.read().unwrap();
    let words: BTreeSet<&str> = headers
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();

    let table = fs::read_to_string(repository("harness/shim/table.def")).unwrap();
    let mut declared = 0;
    for row in Regex::new(r"(?m)^[A-Z]+\((\w+),")
        .unwrap()
        .captures_iter(&table)
    {
        let is_declared = u32::from(words.contains(&row[1]));
        declared += is_declared;
        flags.push(format!("-DDECLARED_{}={is_declared}", &row[1]));
    }
    // Even ROCm 5.2 has that many.
    assert!(declared >= 110, "only {declared} functions are declared");
    flags.extend(["-DCHECKS_TABLE".into(), "-fsyntax-only".into()]);
    let output = duct::cmd("g++", flags)
        .stderr_capture()
        .unchecked()
        .run()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
