//! GPUs, from a mock of the kernel's topology.

use crate::support::{Cc, Outcome, Sandbox, has};

/// Stands for `SHOW` in a suite: a command that prints which GPUs the test sees, as `ROCR/HIP`.
const SHOW: &str =
    "command: './app; echo $ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES$CUDA_VISIBLE_DEVICES'";

/// A machine with a CPU, two gfx90a, a node that says nothing, and two gfx942.
fn machine() -> Sandbox {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    sandbox
        .write(
            "kfd/nodes/0/properties",
            "cpu_cores_count 8\nsimd_count 0\n",
        )
        .write("kfd/nodes/3/properties", "");
    for (node, version) in [(1, 90010), (2, 90010), (4, 90402), (10, 90402)] {
        let properties = format!(
            "cpu_cores_count 0\nsimd_count 4\ngfx_target_version {version}\nunique_id {node}\n"
        );
        sandbox.write(&format!("kfd/nodes/{node}/properties"), properties);
    }
    sandbox
}

/// Runs a suite of `tests` on the mock topology, in a job that has the variables `env`.
fn run_tests(sandbox: &Sandbox, flags: &str, env: &[(&str, &str)], tests: &str) -> Outcome {
    let all_variables = [&[("HARNESS_KFD_TOPOLOGY", "kfd")], env].concat();
    sandbox
        .write(
            "suite.yaml",
            format!("tests:{}", tests.replace("SHOW", SHOW)),
        )
        .harness_with(
            &format!("run --sanitizer asan {flags} suite.yaml"),
            &all_variables,
        )
}

/// What each test printed. One that was skipped printed nothing.
fn seen(run: &Outcome) -> Vec<&str> {
    let outputs = run.column("tests", "output");
    outputs.into_iter().map(str::trim).collect()
}

#[test]
fn tests_get_gpus_by_count_and_target_or_are_skipped() {
    let tests = r"
        - {name: a, gpus: 1, SHOW}
        - {name: b, gpus: 2, gfx: gfx94*, SHOW}
        - {name: c, SHOW}
        - {name: d, gpus: 5, SHOW}
        - {name: e, gfx: gfx1100, SHOW}";
    let run = run_tests(&machine(), "-j1", &[], tests)
        .exits(0)
        .says("needs 1 GPU (gfx1100), and this job has gfx90a, gfx90a, gfx942, gfx942");
    assert_eq!(seen(&run), ["0/", "2,3/", "0,1,2,3/", "", ""]);
}

#[test]
fn the_jobs_visibility_is_resolved_and_a_tests_own_counts_within_its_share() {
    // ROCR leaves the GPUs 3, 1 and 2, of which CUDA picks the last and the first.
    let job = [
        ("ROCR_VISIBLE_DEVICES", "3,GPU-0000000000000002,2"),
        ("CUDA_VISIBLE_DEVICES", "2,0"),
    ];
    let tests = r"
        - {name: a, gpus: 2, SHOW}
        - {name: b, gpus: 2, env: {ROCR_VISIBLE_DEVICES: 1}, SHOW}
        - {name: c, env: {ROCR_VISIBLE_DEVICES: 0}, SHOW}
        - {name: d, gpus: 3, SHOW}";
    let run = run_tests(&machine(), "-j1", &job, tests);
    assert_eq!(seen(&run), ["2,3/", "3/", "2/", ""]);
}

#[test]
fn tests_that_run_together_never_share_a_gpu() {
    // `mkdir` fails if another test is holding the same GPU.
    let mut tests = String::new();
    for number in 0..6 {
        tests += &format!(
            r"
            - name: t{number}
              gpus: 1
              gfx: gfx90a
              command: >-
                mkdir gpu$ROCR_VISIBLE_DEVICES && ./app sleep 150 && rmdir gpu$ROCR_VISIBLE_DEVICES"
        );
    }
    run_tests(&machine(), "-j4", &[], &tests)
        .exits(0)
        .has_statuses(&["passed"; 6]);
}

#[test]
fn require_gpu_makes_a_missing_hidden_or_dead_gpu_inconclusive() {
    let sandbox = machine();
    sandbox.add_program("libhsa.so", &Cc::gcc(), "mock_hsa.c -shared -fPIC");
    let mock_hsa = ("HARNESS_HSA_LIBRARY", "./libhsa.so");
    let tests = r"
        - {name: host, SHOW}
        - {name: device, gfx: gfx950, SHOW}";
    for (variable, cause) in [
        (("HARNESS_KFD_TOPOLOGY", "none"), "lists no usable GPU"),
        (("ROCR_VISIBLE_DEVICES", ""), "hide all"),
        (mock_hsa, "hsa_init failed"),
    ] {
        run_tests(&sandbox, "", &[variable], tests)
            .exits(0)
            .has_statuses(&["passed", "skipped"]);
        let required = run_tests(
            &sandbox,
            "--require-gpu --findings-only",
            &[variable],
            tests,
        )
        .exits(3)
        .says(cause);
        assert!(required.file("junit.xml").contains("<error"));
    }

    // HSA's word counts: it has a gfx950, which the topology lacks.
    run_tests(
        &sandbox,
        "--require-gpu",
        &[mock_hsa, ("MOCK_GPUS", "3")],
        tests,
    )
    .exits(0)
    .has_statuses(&["passed"; 2])
    .says("HSA sees 3");
}

#[test]
fn device_asan_is_set_up_and_needs_instrumented_device_code() {
    let sandbox = machine();
    sandbox.write("rocm/lib/asan/marker", "");
    let job = [("ROCM_PATH", "rocm"), ("LD_LIBRARY_PATH", "/own")];
    let tests = r"
        - name: a
          device_asan: true
          command: [./app, print-env, HSA_XNACK, print-env, LD_LIBRARY_PATH]";
    let run = run_tests(&sandbox, "", &job, tests).exits(3).says("xnack+");
    assert_eq!(run.output(), "1\nrocm/lib/asan:/own\n");
}

#[test]
fn ctests_resource_groups_name_the_tests_own_gpus() {
    if !has("ctest") {
        return;
    }
    let test_file = r"
        add_test(a ./app
          print-env ROCR_VISIBLE_DEVICES
          print-env CTEST_RESOURCE_GROUP_COUNT
          print-env CTEST_RESOURCE_GROUP_1_GPUS)
        set_tests_properties(a PROPERTIES RESOURCE_GROUPS 2,gpus:1)
    ";
    let job = [
        ("HARNESS_KFD_TOPOLOGY", "kfd"),
        ("ROCR_VISIBLE_DEVICES", "1,3,0"),
    ];
    let run = machine()
        .write("CTestTestfile.cmake", test_file)
        .harness_with("run --ctest .", &job)
        .exits(0);
    assert_eq!(run.output(), "1,3\n2\nid:1,slots:1\n");
}
