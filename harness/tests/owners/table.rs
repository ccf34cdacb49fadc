//! The stacks that a `match=owner` rule for HIP excuses, and those that it does not.

use rstest::rstest;

use super::{Bench, OWNER_RULES, VENDOR_BUILDS, assert_leaks, findings_of};
use crate::support::{Sandbox, has, repository};

enum Leak {
    Excused(u64),
    Stands(u64),
}

/// A stack from the allocator outward, the steps that make it, and what becomes of its leak.
const ROWS: [(&str, &str, Leak); 6] = [
    ("HIP, main", "hip:hip_leak", Leak::Excused(101)),
    (
        "libc, libdrm, HIP, main",
        "hip:hip_open_device",
        Leak::Excused(1002),
    ),
    (
        "callback, HIP, main",
        "tool:subscribe_leak hip:hip_dispatch",
        Leak::Stands(103),
    ),
    (
        "libc, callback, HIP's thread",
        "tool:subscribe_leak_through_libc hip:hip_dispatch_on_thread",
        Leak::Stands(1004),
    ),
    (
        "HIP, callback, HIP, main",
        "tool:subscribe_call_of_hip hip:hip_dispatch",
        Leak::Excused(101),
    ),
    (
        "std::vector in HIP's copy, tool",
        "tool:tool_leaks_vector",
        Leak::Stands(106),
    ),
];

#[rstest]
fn a_rule_for_hip_excuses_what_hip_owns_and_nothing_of_the_tools(
    #[values(
        "gcc-lsan",
        "gcc-asan",
        "clang-asan-static",
        "clang-asan-shared",
        "preloaded"
    )]
    toolchain: &str,
) {
    let Some(bench) = Bench::new(toolchain) else {
        return;
    };
    let mut tests = Vec::new();
    for (build, _) in VENDOR_BUILDS {
        for (stack, steps, _) in ROWS {
            tests.push(bench.test(&format!("{stack}; {build}"), build, steps));
        }
    }
    let run = bench.run(OWNER_RULES, &tests).exits(1);
    for (build, _) in VENDOR_BUILDS {
        for (stack, _, leak) in ROWS {
            let name = format!("{stack}; {build}");
            match leak {
                Leak::Excused(size) => assert_leaks(&run, &name, "passed", &[], &[size]),
                Leak::Stands(size) => assert_leaks(&run, &name, "failed", &[size], &[]),
            }
        }
    }
}

/// This shows that each stack of the table really passes through HIP.
#[test]
fn a_plain_rule_for_hip_excuses_every_row() {
    let bench = Bench::new("gcc-lsan").unwrap();
    let mut tests = Vec::new();
    for (stack, steps, _) in ROWS {
        tests.push(bench.test(stack, "frame-pointers", steps));
    }
    let run = bench.run("leak:libamdhip64.so\n", &tests);
    for (stack, _, Leak::Excused(size) | Leak::Stands(size)) in ROWS {
        assert_leaks(&run, stack, "passed", &[], &[size]);
    }
}

#[test]
fn under_the_shipped_rules_the_real_comgr_is_excused_and_its_callback_is_not() {
    if !has("hipcc") {
        return;
    }
    let suite = r"
        suppressions: 'ROOT/suppressions/rocprofiler/v3'
        builds:
          - name: own
            sources: 'ROOT/suites/workloads/rocm/comgr_compile.c'
            flags: &flags ['-I${rocm}/include', '-L${rocm}/lib', '-Wl,-rpath,${rocm}/lib']
            link: -lamd_comgr
          - name: callback
            sources: 'ROOT/suites/workloads/planted/comgr_callback.c'
            flags: *flags
            link: -lamd_comgr
        tests:
          - {name: own, command: ['${build.own}', --keep-handles]}
          - {name: callback, command: ['${build.callback}']}"
        .replace("ROOT/", &repository(""));
    let run = Sandbox::new()
        .run_suite("--sanitizer asan", &suite)
        .has_statuses(&["passed", "failed"]);
    assert!(!findings_of(&run, run.rule("leak:libamd_comgr.so")).is_empty());

    let mut standing = findings_of(&run, run.test("callback"));
    standing.retain(|finding| finding["disposition"] == "unsuppressed");
    assert_eq!(standing.len(), 1, "{run}");
    let stack = standing[0]["stacks"].to_string();
    assert!(stack.contains("forget_property_name"), "{run}");
    assert!(stack.contains("libamd_comgr.so"), "{run}");
}
