//! ROCm's real libraries, without a GPU.

use rstest::rstest;

use crate::support::{Sandbox, has, repository};

#[rstest]
fn hsa_hip_and_comgr_run_clean(#[values("lsan", "asan,ubsan")] sanitizer: &str) {
    if !has("hipcc") {
        return;
    }
    let suite = repository("suites/rocprof.yaml");
    Sandbox::new()
        .harness(&format!(
            "run --sanitizer {sanitizer} --label rocm '{suite}'"
        ))
        .exits(0)
        .has_statuses(&["passed"; 3]);
}

#[test]
fn a_leak_inside_comgr_is_found_and_then_suppressed() {
    if !has("hipcc") {
        return;
    }
    let suite = r"
        builds:
          - name: app
            sources: 'SOURCE'
            flags: ['-I${rocm}/include', '-L${rocm}/lib', '-Wl,-rpath,${rocm}/lib']
            link: -lamd_comgr
        tests:
          - {name: a, command: ['${build.app}', --keep-handles]}"
        .replace(
            "SOURCE",
            &repository("suites/workloads/rocm/comgr_compile.c"),
        );
    let sandbox = Sandbox::new();
    let found = sandbox.run_suite("--sanitizer lsan", &suite).exits(1);
    for finding in found.list("findings") {
        let stacks = finding["stacks"].to_string();
        assert!(stacks.contains("libamd_comgr.so"), "{found}");
    }

    let rules = repository("suppressions/rocprofiler/v3");
    let excused = sandbox
        .run_suite(
            &format!("--sanitizer lsan --suppressions '{rules}'"),
            &suite,
        )
        .exits(0);
    let bytes = &excused.rule("leak:libamd_comgr.so")["bytes"];
    assert!(bytes.as_u64().unwrap() > 0);
}

#[test]
fn the_gpu_workload_compiles_and_reaches_hip() {
    if !has("hipcc") {
        return;
    }
    // A mock topology lets the test start. Whether it gets further depends on the machine.
    let sandbox = Sandbox::new();
    sandbox.write(
        "kfd/nodes/1/properties",
        "simd_count 4\ngfx_target_version 90010\n",
    );
    let env = [
        ("HARNESS_KFD_TOPOLOGY", "kfd"),
        ("HCC_AMDGPU_TARGET", "gfx90a"),
    ];
    let suite = repository("suites/rocprof.yaml");
    let line = format!("run --sanitizer asan --filter '^hip-streams$' '{suite}'");
    let run = sandbox.harness_with(&line, &env);
    let test = run.test("hip-streams");
    assert_eq!(test["checked"], true, "{run}");
    assert!(
        test["status"] == "passed" || run.output().contains("HIP error"),
        "{run}"
    );
}
