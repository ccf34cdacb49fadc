//! ASan on the device, and ROCm's own compiler.
//!
//! The device code is real, and so are its bundles. The GPU, HIP and amdclang are mocks, and no
//! kernel runs.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, has, items, programs_folder, text};

const CHECKED: &str = "--offload-arch=gfx90a:xnack+ -fsanitize=address";
/// The compiler of hipcc, and the only one that fits the system's device libraries.
const LINKING_CLANG: &str = "clang-15";

/// Returns each test's status, or in its place the code of its first problem.
fn verdicts(run: &Outcome) -> Vec<&str> {
    let mut verdicts = Vec::new();
    for test in run.list("tests") {
        let problems = test["problems"].as_array();
        verdicts.push(match problems.and_then(|all| all.first()) {
            Some(problem) => text(&problem["code"]),
            None => text(&test["status"]),
        });
    }
    verdicts
}

/// A machine with a mock gfx90a, and a mock HIP with and without ASan.
fn machine() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add_mock_gpu(1);
    sandbox.prepare("mkdir -p rocm/lib/asan");
    let hip = "mock_hip_log.c -shared -fPIC";
    sandbox.add_program("libamdhip64.so", &Cc::gcc(), hip);
    sandbox.prepare("mv libamdhip64.so rocm/lib");
    let instrumented = format!("{hip} -fsanitize=address");
    sandbox.add_program("libamdhip64.so", &Cc::gcc(), &instrumented);
    sandbox.prepare("mv libamdhip64.so rocm/lib/asan");
    let source = programs_folder().join("mock_hip_log.c");
    sandbox.prepare(&format!(
        "gcc -fsanitize=address -DAPP -c '{}' -o app.o",
        source.display()
    ));
    sandbox
}

fn compile_kernels(sandbox: &Sandbox, compiler: &str, flags: &str, product: &str) {
    let source = programs_folder().join("kernels.hip");
    sandbox.prepare(&format!(
        "{compiler} -w -O1 -x hip -nogpuinc --cuda-device-only {flags} '{}' -o {product}",
        source.display()
    ));
}

/// Links the program `name`, with the files `bundles` as its translation units' device code.
fn link(sandbox: &Sandbox, name: &str, bundles: &[&str]) {
    let mut assembly = String::from(".section .hip_fatbin,\"a\"\n");
    for bundle in bundles {
        assembly += &format!(".balign 4096\n.incbin \"{bundle}\"\n");
    }
    sandbox.write("bundles.s", assembly).prepare(&format!(
        "gcc -fsanitize=address -z noexecstack app.o bundles.s -Lrocm/lib -lamdhip64 -o {name}"
    ));
}

/// Runs a `device_asan` test for each row of keys, and expects the verdict beside it.
fn judge(sandbox: &Sandbox, rows: &[(&str, &str)]) -> Outcome {
    let mut suite = String::from("sanitizer: asan\ntests:\n");
    for (number, (keys, _)) in rows.iter().enumerate() {
        suite += &format!("- {{name: t{number}, device_asan: true, {keys}}}\n");
    }
    let job = [("HARNESS_KFD_TOPOLOGY", "kfd"), ("ROCM_PATH", "rocm")];
    let run = sandbox
        .write("suite.yaml", suite)
        .harness_with("run --no-leak-check suite.yaml", &job);
    let expected: Vec<&str> = rows.iter().map(|(_, verdict)| *verdict).collect();
    assert_eq!(verdicts(&run), expected, "{run}");
    run
}

#[test]
fn every_object_for_the_gpu_needs_checks_and_one_of_its_kernels_must_run() {
    if !has("hipcc") || !has(LINKING_CLANG) {
        return;
    }
    let sandbox = machine();
    let libraries = "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";
    for (bundle, flags) in [
        ("fill", "-DNAME=fill -DEXEMPT --offload-arch=gfx90a:xnack-"),
        ("host-only", "-DNAME=other -fno-gpu-sanitize"),
        ("no-kernels", "-fno-gpu-sanitize"),
    ] {
        let flags = format!("{libraries} {CHECKED} {flags}");
        compile_kernels(&sandbox, LINKING_CLANG, &flags, bundle);
    }
    let flags = format!("{libraries} -DNAME=fill --offload-arch=gfx908:xnack+ -fsanitize=address");
    compile_kernels(&sandbox, LINKING_CLANG, &flags, "other-gpu");
    sandbox.prepare("head -c 5000 fill >cut");
    link(&sandbox, "good", &["no-kernels", "fill", "other-gpu"]);
    link(&sandbox, "mixed", &["fill", "host-only"]);
    link(&sandbox, "foreign", &["other-gpu"]);
    link(&sandbox, "damaged", &["cut"]);

    let fault = "'!Callback: Queue 0x1 aborting with error : HSA_STATUS_ERROR_EXCEPTION'";
    let rows = [
        (
            "command: [./good, amdgcn.device.init, 'void app::fill<int>(int*, int)']",
            "passed",
        ),
        ("command: [./mixed, fill]", "device-code-not-instrumented"),
        (
            "command: [./mixed, fill, other], allow_unchecked: [mixed]",
            "passed",
        ),
        (
            "command: [./mixed, other], allow_unchecked: [mixed]",
            "no-kernel-ran",
        ),
        (
            "command: [./good, fill, exempt]",
            "device-code-not-instrumented",
        ),
        ("command: [./foreign, fill]", "no-device-code"),
        ("command: [./damaged, fill]", "device-code-unreadable"),
        ("command: [./good]", "no-kernel-ran"),
        (
            "command: [./good, __amd_rocclr_copyBuffer]",
            "no-kernel-ran",
        ),
        ("command: [./good, fill, 'jit(int*)']", "unknown-kernel-ran"),
        (
            "command: [./good, fill, 'jit(int*)'], allow_unchecked: [jit]",
            "passed",
        ),
        ("command: [./good, fill], env: {HSA_XNACK: 0}", "xnack-off"),
        (
            "command: 'LD_LIBRARY_PATH=rocm/lib ./good fill'",
            "hip-not-instrumented",
        ),
        // Without the log, the kernel that is exempt may have run.
        (
            "command: [./good], env: {AMD_LOG_LEVEL: 0}",
            "device-code-not-instrumented",
        ),
        (&format!("command: [./good, fill, {fault}]"), "failed"),
    ];
    let run = judge(&sandbox, &rows);
    assert_eq!(run.column("findings", "kind"), ["queue-abort"]);
}

#[test]
fn bundles_that_clang_compressed_are_read() {
    let bundler = "clang-offload-bundler-19";
    if !has("clang-19") || !has(bundler) {
        return;
    }
    let sandbox = machine();
    // The objects are left unlinked, since the system has no device libraries for this clang.
    for (bundle, flags) in [
        ("fill", "-DNAME=fill"),
        ("plain", "-DNAME=other -fno-gpu-sanitize"),
    ] {
        let flags = format!("-nogpulib -S {CHECKED} {flags}");
        compile_kernels(&sandbox, "clang-19", &flags, "kernels.s");
        sandbox.prepare(&format!(
            "clang-19 -target amdgcn-amd-amdhsa -mcpu=gfx90a:xnack+ -c kernels.s && \
             {bundler} -type=o -compress -input=/dev/null -input=kernels.o -output={bundle} \
             -targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+"
        ));
        assert!(sandbox.read(bundle).starts_with("CCOB"));
    }
    link(&sandbox, "good", &["fill"]);
    link(&sandbox, "mixed", &["fill", "plain"]);
    // kpack leaves the bundles' section empty, and adds a reference to an archive.
    let reference = serde_json::json!({"kernel_name": "packed", "kpack_search_paths": ["gone"]});
    sandbox
        .write("reference", rmp_serde::to_vec(&reference).unwrap())
        .prepare("objcopy --add-section .rocm_kpack_ref=reference good packed");
    let rows = [
        ("command: [./good, fill]", "passed"),
        ("command: [./good], env: {AMD_LOG_LEVEL: 0}", "passed"),
        ("command: [./mixed, fill]", "device-code-not-instrumented"),
        ("command: [./packed, fill]", "device-code-unreadable"),
    ];
    judge(&sandbox, &rows)
        .says("HIP kept no log")
        .says("no kpack archive holds it");
}

#[test]
fn a_device_leak_is_a_finding_that_a_baseline_may_know_and_no_rule_excuses() {
    let log = "\
Leak of 384 byte(s) in 3 allocation(s) on amdgpu device 0 from:
    #0 0x7f10 in grow(int**) at /src/list.hip:14:11
Leak of 16 byte(s) on amdgpu device 1 allocated from:
    #0 0x7f20 (<unavailable>)
SUMMARY: AddressSanitizer: 384 byte(s) leaked in 3 allocation(s) on amdgpu device 0.
SUMMARY: AddressSanitizer: 16 byte(s) leaked in 1 allocation(s) on amdgpu device 1.
";
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    sandbox
        .write("device.log", log)
        .write("lsan.supp", "leak:grow\n")
        .write("asan.supp", "interceptor_via_fun:grow\n");
    let rules = "--suppressions lsan.supp --suppressions asan.supp";
    let live = "exec --sanitizer asan -- sh -c './app; cat device.log'";
    for line in ["triage device.log", live] {
        let (command, rest) = line.split_once(' ').unwrap();
        let run = sandbox.harness(&format!("{command} {rules} {rest}"));
        assert_eq!(verdicts(&run), ["failed"], "{run}");
        let mut leaks = Vec::new();
        for finding in run.list("findings") {
            assert_eq!(finding["kind"], "device-leak");
            assert_eq!(finding["disposition"], "unsuppressed");
            let function = &items(&finding["stacks"])[0]["frames"][0]["function"];
            let amounts = (finding["bytes"].as_u64(), finding["objects"].as_u64());
            leaks.push((amounts, function.as_str().unwrap_or_default()));
        }
        leaks.sort_unstable();
        let expected = [
            ((Some(16), Some(1)), ""),
            ((Some(384), Some(3)), "grow(int**)"),
        ];
        assert_eq!(leaks, expected);
        sandbox.write("known.json", run.file("report.json"));
    }
    sandbox
        .harness(&live.replacen("exec", "exec --baseline known.json", 1))
        .exits(0);
}

#[rstest]
fn a_thread_may_replace_its_signal_stack_and_an_overflow_is_still_reported(
    #[values("gcc", "clang")] family: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("app", &cc, "signal_stack.c -fsanitize=address");
    let suite = r"
        tests:
          - {name: replaces, command: [./app]}
          - {name: overflows, command: [./app, overflow]}";
    let run = sandbox
        .run_suite("--sanitizer asan", suite)
        .has_statuses(&["passed", "failed"]);
    assert_eq!(run.column("findings", "kind"), ["stack-overflow"]);
}

#[test]
fn a_library_by_amdclang_gets_rocms_runtime_and_symbolizer() {
    let Some(clang) = Cc::clang() else { return };
    let sandbox = Sandbox::with_app(&Cc::gcc(), "");
    // The mock ROCm has a copy of clang's runtime, and no compiler to ask for it.
    let version = duct::cmd!(&clang.0, "-dumpversion").read().unwrap();
    let runtimes = format!("rocm/lib/llvm/lib/clang/{version}/lib/linux");
    sandbox.prepare(&format!(
        "mkdir -p {runtimes} rocm/lib/llvm/bin && cp '{}' {runtimes}",
        clang.runtime("asan").unwrap()
    ));
    sandbox.add_script("rocm/lib/llvm/bin/llvm-symbolizer", "#!/bin/sh\n");
    let says_runtime = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        void say(void) {
          Dl_info info;
          dladdr(dlsym(RTLD_DEFAULT, "__asan_init"), &info);
          puts(info.dli_fname);
        }"#;
    let mark = format!("\n__asm__(\".ident \\\"AMD clang version {version}\\\"\");");
    sandbox
        .write("system.c", says_runtime)
        .write("amd.c", format!("{says_runtime}{mark}"));
    let mut suite = String::from("tests:\n");
    for name in ["system", "amd"] {
        sandbox.prepare(&format!(
            "{} -fsanitize=address -shared-libsan -shared -fPIC {name}.c -o {name}.so",
            clang.0
        ));
        suite += &format!(
            "- {{name: {name}, command: [./app, call, ./{name}.so, say, print-env, ASAN_SYMBOLIZER_PATH]}}\n"
        );
    }
    let run = sandbox
        .write("suite.yaml", suite)
        .harness_with("run --sanitizer asan suite.yaml", &[("ROCM_PATH", "rocm")])
        .has_statuses(&["passed"; 2]);
    let outputs = run.column("tests", "output");
    assert!(!outputs[0].contains(&runtimes), "{run}");
    assert!(outputs[1].contains(&runtimes), "{run}");
    assert!(
        outputs[1].contains("rocm/lib/llvm/bin/llvm-symbolizer"),
        "{run}"
    );
}

#[test]
fn doctors_target_names_its_tracer_as_a_tests_does() {
    // This mock of Yama's scope 1 lets nobody attach until some process has named a tracer.
    let yama = r#"
        #include <errno.h>
        #include <fcntl.h>
        #include <linux/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int prctl(int option, long a, long b, long c, long d) {
          if (option == PR_SET_PTRACER && a == getppid()) return close(creat("named", 0600));
          return syscall(SYS_prctl, option, a, b, c, d);
        }
        long ptrace(void) { return access("named", F_OK) ? (errno = EPERM, -1) : 0; }"#;
    let sandbox = Sandbox::new();
    sandbox
        .write("yama.c", yama)
        .prepare("gcc -shared -fPIC yama.c -o yama.so");
    let library = sandbox.path("yama.so");
    // Without a compiler, doctor skips its slow checks.
    sandbox.prepare("mkdir bin && ln -s \"$(command -v cat)\" bin");
    let env = [("LD_PRELOAD", library.to_str().unwrap()), ("PATH", "bin")];
    sandbox
        .harness_with("doctor", &env)
        .says("one process attached to another");
}
