//! GPUs, from a mock of the kernel's topology.

use rstest::rstest;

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
fn require_gpu_makes_a_missing_or_hidden_gpu_inconclusive() {
    let sandbox = machine();
    let tests = r"
        - {name: host, SHOW}
        - {name: device, gfx: gfx950, SHOW}";
    for (variable, cause) in [
        (("HARNESS_KFD_TOPOLOGY", "none"), "lists no usable GPU"),
        (("ROCR_VISIBLE_DEVICES", ""), "hide all"),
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
}

const MOCK_HSA: (&str, &str) = ("HARNESS_HSA_LIBRARY", "./libhsa.so");

#[test]
fn a_gpu_that_discovery_lost_is_no_quiet_skip() {
    let sandbox = machine();
    sandbox.add_program("libhsa.so", &Cc::gcc(), "mock_hsa.c -shared -fPIC");
    let tests = r"
        - {name: host, SHOW}
        - {name: device, gfx: gfx942, SHOW}";
    for (job, cause) in [
        (&[MOCK_HSA][..], "hsa_init failed"),
        (
            &[MOCK_HSA, ("MOCK_GPUS", "gfx90a gfx90a - -")],
            "HSA sees 2",
        ),
        (&[("ROCR_VISIBLE_DEVICES", "4")], "hide all"),
    ] {
        run_tests(&sandbox, "", job, tests)
            .exits(3)
            .has_statuses(&["passed", "skipped"])
            .says(cause);
    }
    // The loss does not matter to a test that those GPUs would not have suited.
    let tests = tests.replace("gfx942", "gfx950");
    run_tests(&sandbox, "", &[MOCK_HSA], &tests).exits(0);
}

#[rstest]
fn a_gpu_that_hsa_leaves_out_does_not_shift_the_others(
    #[values("unique_id", "location_id")] identity: &str,
) {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    sandbox.add_program("libhsa.so", &Cc::gcc(), "mock_hsa.c -shared -fPIC");
    for node in 1..=3 {
        let properties = format!("simd_count 4\ngfx_target_version 90402\n{identity} {node}\n");
        sandbox.write(&format!("kfd/nodes/{node}/properties"), properties);
    }
    // HSA's word counts for the targets: it has a gfx950, which the topology lacks.
    let job = [
        MOCK_HSA,
        ("MOCK_GPUS", "- gfx950 gfx942"),
        ("MOCK_UUIDS", "1"),
    ];
    let tests = r"
        - {name: a, gfx: gfx950, SHOW}
        - {name: b, gfx: gfx942, SHOW}";
    let run = run_tests(&sandbox, "", &job, tests).exits(0);
    assert_eq!(seen(&run), ["1/", "2/"]);
}

#[rstest]
#[case("gcc", "")]
#[case("clang", "-shared-libsan")]
fn an_hsa_that_was_built_with_asan_answers(#[case] family: &str, #[case] flags: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = machine();
    let recipe = format!("mock_hsa.c -shared -fPIC -fsanitize=address {flags}");
    sandbox.add_program("libhsa.so", &cc, &recipe);
    let job = [MOCK_HSA, ("MOCK_GPUS", "gfx950")];
    run_tests(&sandbox, "", &job, " [{name: a, gfx: gfx950, SHOW}]").has_statuses(&["passed"]);
}

#[test]
fn the_list_that_slurm_writes_into_every_variable_counts_once() {
    let job = [
        ("SLURM_JOB_ID", "7"),
        ("ROCR_VISIBLE_DEVICES", "1,2"),
        ("CUDA_VISIBLE_DEVICES", "1,2"),
    ];
    let run = run_tests(&machine(), "", &job, " [{name: a, gpus: 2, SHOW}]");
    assert_eq!(seen(&run), ["1,2/"]);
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
