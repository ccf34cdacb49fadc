//! What a run says of the leaks that its rules hid, or failed to hide.

use super::{Bench, OWNER_RULES, findings_of, sizes};
use crate::support::{Cc, Outcome, Sandbox, programs_folder};

const CALLBACK_LEAK: &str = "tool:subscribe_leak hip:hip_dispatch";
const OVERREACH: &str = "that the code under test allocated";

fn printed(run: &Outcome) -> String {
    format!("{}{}", run.stdout, run.stderr)
}

#[test]
fn a_plain_rule_that_reaches_past_the_owner_is_named_once() {
    let bench = Bench::new("gcc-lsan").unwrap();
    let tests = [
        bench.test("a", "frame-pointers", CALLBACK_LEAK),
        bench.test("b", "frame-pointers", CALLBACK_LEAK),
        bench.test("c", "frame-pointers", "hip:hip_leak"),
    ];
    let run = bench
        .run("leak:libamdhip64.so\n", &tests)
        .exits(0)
        .says("hid 206 bytes")
        .says("#: match=owner");
    assert_eq!(printed(&run).matches(OVERREACH).count(), 1, "{run}");
    let rule = run.rule("leak:libamdhip64.so");
    assert_eq!(rule["bytes"], 206 + 101);
    assert_eq!(rule["bytes_beyond_owner"], 206);

    // A window's rule is meant to name a caller.
    let window = bench
        .run("#: window=shutdown\nleak:^hip_dispatch$\n", &tests[..2])
        .exits(0);
    assert_eq!(window.rule("leak:^hip_dispatch$")["bytes"], 206);
    assert!(!printed(&window).contains(OVERREACH), "{window}");
}

#[test]
fn an_excused_leak_is_a_finding_with_its_stack_to_which_its_rule_leads() {
    let bench = Bench::new("gcc-lsan").unwrap();
    let steps = "tool:subscribe_call_of_hip hip:hip_dispatch";
    let tests = [bench.test("a", "frame-pointers", steps)];
    let run = bench.run(OWNER_RULES, &tests).exits(0);
    let rule = run.rule("leak:libamdhip64.so");
    assert_eq!(sizes(&run, rule, "suppressed"), [101]);

    let finding = findings_of(&run, rule)[0];
    assert_eq!(finding["suppressed_by"]["rule"], rule["rule"]);
    let stack = finding["stacks"].to_string();
    for function in ["hip_leak", "call_hip_again", "hip_dispatch", "main"] {
        assert!(stack.contains(&format!("\"{function}\"")), "{stack}");
    }
    assert!(run.file("report.html").contains("call_hip_again"));
    assert!(!printed(&run).contains("call_hip_again"), "{run}");
}

#[test]
fn a_rule_for_a_function_of_a_stripped_library_gets_a_hint() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let mocks = ["mock_hip.c", "mock_drm.c"].map(|name| programs_folder().join(name));
    let recipe = format!(
        "callback_tool.c {:?} {:?} -shared -fPIC",
        mocks[0], mocks[1]
    );
    sandbox.add_program("libwhole.so", &Cc::gcc(), &recipe);
    sandbox.prepare("strip -o libbare.so libwhole.so");
    sandbox.write("a.supp", "leak:^leak_in_callback$\n");
    let exec = |library: &str| {
        let steps = format!("call {library} subscribe_leak call {library} hip_dispatch");
        sandbox.harness(&format!("exec --suppressions a.supp -- ./app {steps}"))
    };
    let whole = exec("./libwhole.so").exits(0);
    assert!(!printed(&whole).contains("stripped"), "{whole}");
    exec("./libbare.so")
        .exits(1)
        .says("libbare.so, which is stripped")
        .says("`leak:^leak_in_callback$`");
}
