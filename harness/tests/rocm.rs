//! ROCm's real libraries, without a GPU.

use rstest::rstest;

use crate::support::{Sandbox, has, repository};

#[rstest]
fn hsa_hip_and_comgr_run_clean(#[values("lsan", "asan,ubsan")] sanitizer: &str) {
    if has("hipcc") {
        Sandbox::new()
            .harness(&format!(
                "run --sanitizer {sanitizer} --label rocm '{}'",
                repository("suites/rocprof.yaml")
            ))
            .exits(0)
            .has_statuses(&["passed"; 3]);
    }
}

#[test]
fn a_leak_inside_comgr_is_found_and_then_suppressed() {
    if !has("hipcc") {
        return;
    }
    let source = repository("suites/workloads/rocm/comgr_compile.c");
    let suite = format!(
        "builds: [{{name: app, sources: '{source}', flags: ['-I${{rocm}}/include', '-L${{rocm}}/lib', '-Wl,-rpath,${{rocm}}/lib'], link: -lamd_comgr}}]
tests: [{{name: a, command: ['${{build.app}}', --keep-handles]}}]"
    );
    let sandbox = Sandbox::new();
    let found = sandbox.run_suite("--sanitizer lsan", &suite).exits(1);
    assert!(
        found
            .list("findings")
            .iter()
            .all(|finding| finding["stacks"].to_string().contains("libamd_comgr.so")),
        "{found}"
    );
    let excused = sandbox
        .run_suite(
            &format!(
                "--sanitizer lsan --suppressions '{}'",
                repository("suppressions/rocprofiler/v2")
            ),
            &suite,
        )
        .exits(0);
    assert!(
        excused.rule("leak:libamd_comgr.so")["bytes"]
            .as_u64()
            .unwrap()
            > 0
    );
}

/// A MOCK topology lets the test start. Whether it gets further depends on the machine.
#[test]
fn the_gpu_workload_compiles_and_reaches_hip() {
    if !has("hipcc") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "kfd/nodes/1/properties",
        "simd_count 4\ngfx_target_version 90010\n",
    );
    let line = format!(
        "run --sanitizer asan --filter '^hip-streams$' '{}'",
        repository("suites/rocprof.yaml")
    );
    let run = sandbox.harness_with(
        &line,
        &[
            ("HARNESS_KFD_TOPOLOGY", "kfd"),
            ("HCC_AMDGPU_TARGET", "gfx90a"),
        ],
    );
    let test = run.test("hip-streams");
    assert!(
        test["checked"] == true
            && (test["status"] == "passed" || run.output().contains("HIP error")),
        "{run}"
    );
}
