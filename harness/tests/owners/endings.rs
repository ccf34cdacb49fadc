//! The exchange between the probe and harness, at each ending and when it breaks off.

use rstest::rstest;
use serde_json::json;

use super::{Bench, OWNER_RULES, assert_leaks, problem_codes, sizes};

const TWO_RULES: &str = "\
#: match=owner
leak:libamdhip64.so
#: match=owner
leak:libdrm.so
";

const ENDINGS: [(&str, &str); 7] = [
    ("return", ""),
    ("exit from a thread", "tool:exit_from_thread"),
    ("_exit", "_exit"),
    ("quick_exit", "quick_exit"),
    ("exec", "exec true"),
    ("daemon", "daemon"),
    ("stop signal", "print ready sleep 60000"),
];

/// An attacher that only waits. A target that is stopped while it still prints has live frames
/// where the leaking function's were, and a pointer that is left in them would keep the leak alive.
const UNTIL_ASLEEP: &str = "until grep -q '^State:.S' /proc/${pid}/status; do sleep 0.01; done";

#[rstest]
fn what_an_excused_block_holds_goes_to_its_rule_and_a_cycle_stands(
    #[values("gcc-lsan", "gcc-asan", "clang-asan-static")] toolchain: &str,
) {
    let Some(bench) = Bench::new(toolchain) else {
        return;
    };
    let mut tests = Vec::new();
    for (ending, last_steps) in ENDINGS {
        for (kind, more_steps) in [("held", ""), ("cycle", "tool:leak_cycle")] {
            let steps = format!("tool:give_to_hip tool:give_to_drm {more_steps} {last_steps}");
            let mut test = bench.test(&format!("{kind}, {ending}"), "frame-pointers", &steps);
            if ending == "stop signal" {
                test["attach"] =
                    json!({"command": UNTIL_ASLEEP, "ready_output": "ready", "expect_tool": false});
            }
            tests.push(test);
        }
    }
    let run = bench.run(TWO_RULES, &tests);

    let excused = [108, 109, 201, 202];
    for (ending, _) in ENDINGS {
        assert_leaks(&run, &format!("held, {ending}"), "passed", &[], &excused);
        assert_leaks(
            &run,
            &format!("cycle, {ending}"),
            "failed",
            &[203],
            &excused,
        );
    }
    let hidden_by = |rule| sizes(&run, run.rule(rule), "suppressed");
    assert_eq!(hidden_by("leak:libamdhip64.so"), [108, 201]);
    assert_eq!(hidden_by("leak:libdrm.so"), [109, 202]);
}

/// Removes the socket on which harness answers this one test, and then runs the arguments.
const WITHOUT_SOCKET: &str = r#"#!/bin/sh
rm "$(tr '\0' '\n' <"$HARNESS_PROBE/probe-settings" | sed -n 's/^checkpoint_socket=//p')" && exec "$@"
"#;

#[test]
fn without_an_answer_nothing_passes_and_a_direct_leak_still_fails() {
    let bench = Bench::new("gcc-lsan").unwrap();
    bench.sandbox.add_script("without-socket", WITHOUT_SOCKET);
    let mut tests = Vec::new();
    for (name, steps) in [
        ("held", "tool:give_to_hip"),
        ("own", "tool:give_to_hip leak"),
    ] {
        let mut test = bench.test(name, "frame-pointers", steps);
        let command = test["command"].as_array_mut().unwrap();
        command.insert(0, json!("./without-socket"));
        tests.push(test);
    }
    let run = bench
        .run(OWNER_RULES, &tests)
        .has_statuses(&["unchecked", "failed"]);
    assert!(problem_codes(run.test("held")).contains(&"checkpoint-unanswered"));
    assert_eq!(sizes(&run, run.test("own"), "unsuppressed"), [1234]);
}

/// No check can even start then, so there is no list in which a leak could stand.
#[test]
fn without_a_free_descriptor_nothing_passes() {
    let bench = Bench::new("gcc-lsan").unwrap();
    let steps = "tool:give_to_hip tool:use_up_descriptors";
    bench
        .run(OWNER_RULES, &[bench.test("a", "frame-pointers", steps)])
        .has_statuses(&["unchecked"])
        .says("keep a descriptor free");
}
