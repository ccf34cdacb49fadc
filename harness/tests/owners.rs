//! Who owns a leak: `match=owner` on real stacks, and all that could make harness lose a leak.
//!
//! HIP and libdrm are mocks here: programs/mock_hip.c and programs/mock_drm.c. Each planted leak
//! has blocks of a size of its own.

mod elusive;
mod endings;
mod second_look;
mod shown;
mod table;

use serde_json::{Value, json};

use crate::support::{Cc, Outcome, Sandbox, compile, items, programs_folder, text};

const OWNER_RULES: &str = "#: match=owner\nleak:libamdhip64.so\n";

/// The folders of ROCm's `lib/` that hold a build of the mocks each, and the flags of that build.
const VENDOR_BUILDS: [(&str, &str); 2] = [
    ("frame-pointers", ""),
    ("no-frame-pointers", "-O2 -fomit-frame-pointer"),
];

/// A sandbox with `./app`, `./libtool.so`, and the mocks installed as ROCm's in `rocm/`.
struct Bench {
    sandbox: Sandbox,
    sanitizer: &'static str,
    is_preloaded: bool,
}

impl Bench {
    /// If the toolchain's compiler is missing the test is skipped, and should return.
    fn new(toolchain: &str) -> Option<Self> {
        let (family, sanitizer, flags) = match toolchain {
            "gcc-lsan" => ("gcc", "lsan", "-fsanitize=leak"),
            "gcc-asan" => ("gcc", "asan", "-fsanitize=address"),
            "clang-asan-static" => ("clang", "asan", "-fsanitize=address"),
            "clang-asan-shared" => ("clang", "asan", "-fsanitize=address -shared-libsan"),
            "preloaded" => ("gcc", "lsan", ""),
            _ => panic!("there is no toolchain `{toolchain}`"),
        };
        let sandbox = Sandbox::with_app(&Cc::named(family)?, flags);
        add_mocks_and_tool(&sandbox);
        Some(Self {
            sandbox,
            sanitizer,
            is_preloaded: flags.is_empty(),
        })
    }

    /// A test in which `./app` takes `steps`, with the mocks in the folder `vendor_build`.
    ///
    /// A step `hip:NAME` or `tool:NAME` calls that function of the library.
    fn test(&self, name: &str, vendor_build: &str, steps: &str) -> Value {
        let line = format!("./app {steps}")
            .replace("hip:", "call libamdhip64.so ")
            .replace("tool:", "call ./libtool.so ");
        let libraries = self.sandbox.path(format!("rocm/lib/{vendor_build}"));
        let mut test = json!({
            "name": name,
            "command": Vec::from_iter(line.split_whitespace()),
            "env": {"LD_LIBRARY_PATH": libraries},
        });
        if self.is_preloaded {
            test["preload_runtime"] = json!(true);
        }
        test
    }

    fn run(&self, rules: &str, tests: &[Value]) -> Outcome {
        let suite = json!({"suppressions": "a.supp", "tests": tests});
        let rocm = self.sandbox.path("rocm");
        self.sandbox
            .write("a.supp", rules)
            .write("suite.yaml", suite.to_string())
            .harness_with(
                &format!("run --sanitizer {} suite.yaml", self.sanitizer),
                &[("ROCM_PATH", rocm.to_str().unwrap())],
            )
    }
}

/// None of the libraries is instrumented, so one build of each serves every toolchain.
fn add_mocks_and_tool(sandbox: &Sandbox) {
    let gcc = Cc::gcc();
    let template = programs_folder().join("shared_template.cpp");
    let mut links = Vec::new();
    for (folder, flags) in VENDOR_BUILDS {
        let shared = format!("{flags} -shared -fPIC -Wl,--no-as-needed");
        let drm_recipe = format!("mock_drm.c {shared} -Wl,-soname,libdrm.so");
        let drm = compile(&gcc, &drm_recipe, "libdrm.so");
        let hip_recipe = format!(
            "mock_hip.c {template:?} -DIN_HIP {shared} -Wl,-soname,libamdhip64.so {drm:?} -lstdc++"
        );
        let hip = compile(&gcc, &hip_recipe, "libamdhip64.so");
        let installed = format!("rocm/lib/{folder}");
        sandbox.prepare(&format!(
            "mkdir -p {installed} && cp {drm:?} {hip:?} {installed}"
        ));
        links.push(format!("{hip:?} {drm:?}"));
    }
    // The tool names the mocks by their sonames, so it runs with either build.
    let tool_recipe = format!("callback_tool.c {template:?} -shared -fPIC {}", links[0]);
    sandbox.add_program("libtool.so", &gcc, &tool_recipe);
}

/// The size of each block of a finding.
fn block_size(finding: &Value) -> u64 {
    finding["bytes"].as_u64().unwrap() / finding["objects"].as_u64().unwrap()
}

/// The findings that a test's or a rule's entry in the report leads to.
fn findings_of<'a>(run: &'a Outcome, entry: &Value) -> Vec<&'a Value> {
    let fingerprints = items(&entry["findings"]);
    let all = run.list("findings").iter();
    all.filter(|finding| fingerprints.contains(&finding["fingerprint"]))
        .collect()
}

/// The sorted block sizes of those of [`findings_of`] that have this disposition.
fn sizes(run: &Outcome, entry: &Value, disposition: &str) -> Vec<u64> {
    let mut findings = findings_of(run, entry);
    findings.retain(|finding| finding["disposition"] == disposition);
    let mut sizes = Vec::from_iter(findings.into_iter().map(block_size));
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// Asserts a test's status, and the block sizes of the leaks that stand and that are excused.
#[track_caller]
fn assert_leaks(run: &Outcome, name: &str, status: &str, standing: &[u64], excused: &[u64]) {
    let test = run.test(name);
    let found = (
        text(&test["status"]),
        sizes(run, test, "unsuppressed"),
        sizes(run, test, "suppressed"),
    );
    let expected = (status, standing.to_vec(), excused.to_vec());
    assert_eq!(found, expected, "in `{name}`:\n{run}");
}

fn problem_codes(test: &Value) -> Vec<&str> {
    let problems = items(&test["problems"]).iter();
    problems.map(|problem| text(&problem["code"])).collect()
}
