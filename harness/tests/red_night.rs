//! The whole way from a red night to its cause and its fix, on the shipped stand-in.

use crate::again::next_step;
use crate::support::{Sandbox, items, text};

const TOOL: &str = "suites/workloads/planted/buggy_tool.cpp";

#[test]
fn a_red_night_leads_to_its_causes_a_fix_and_a_history() {
    let sandbox = Sandbox::new();
    sandbox.harness("init .").exits(0);
    let tests = "--filter ^(no-bug|leak-in-tool-buffer|deadlock-in-detach)$";
    let line = format!("run --sanitizer lsan {tests} --out monday suites/planted-bugs.yaml");
    let monday = sandbox.harness(&line).exits(1);
    let monday = monday.has_statuses(&["passed", "failed", "broken"]);
    let leak = monday.column("findings", "fingerprint")[0].to_owned();

    // The stacks show both sides of the deadlock.
    let hang = &monday.test("deadlock-in-detach")["hang"];
    assert_eq!(
        [text(&hang["phase"]), text(&hang["outlook"])],
        ["detach", "deadlocked"]
    );
    for function in ["tool_detach", "write_output"] {
        let is_shown = |line: &str| line.contains(function) && line.contains("buggy_tool.cpp:");
        assert!(monday.stdout.lines().any(is_shown), "{monday}");
    }

    // The last line replays the leak.
    let replay = next_step(&monday);
    assert!(replay.ends_with(" replay monday leak-in-tool-buffer"));
    sandbox.shell(replay).exits(1).says("standin_on_buffer");

    let fixed = sandbox
        .read(TOOL)
        .replace(r#"if (!is_planted("leak-in-buffer"))"#, "")
        .replace(r#"if (!is_planted("deadlock"))"#, "");
    sandbox.write(TOOL, fixed);
    let rerun = sandbox.harness("run --rerun-failed monday --out tuesday");
    let rerun = rerun.exits(0).has_statuses(&["passed", "passed"]);
    assert_eq!(rerun.report["summary"]["checked"], 2);

    let history = sandbox.harness("history --json tuesday monday").exits(0);
    let history = history.json();
    let nights = items(&history["nights"]).iter();
    let red: Vec<_> = nights.map(|night| &night["red"]).collect();
    assert_eq!(red, [2, 0]);
    let finding = &history["findings"][0];
    assert_eq!(
        [text(&finding["fingerprint"]), text(&finding["state"])],
        [&leak, "fixed"]
    );
    assert!(text(&finding["last"]["run"]).contains("monday"));
    assert!(text(&finding["gone_since"]["run"]).contains("tuesday"));
    // The test that the rerun left out has not gone missing.
    assert_eq!(items(&history["tests"]).len(), 0, "{history}");
}
