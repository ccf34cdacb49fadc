//! `max_growth`. The tool is programs/growing_tool.c, and each test is named after its deed.

use rstest::rstest;
use serde_json::{Value, json};

use crate::handles::with_mocks;
use crate::injection::with_standin;
use crate::support::{Cc, Outcome, Sandbox, items, text};

const HOSTED: &str = "tool: {library: ./libgrowing.so, attach_cycles: 4, max_growth: 1KiB}";
const ATTACHED: &str = "command: [./target], attach: {command: './attacher ${pid} \
                        ./libgrowing.so 20', ready_output: ready, cycles: 4, max_growth: 1KiB}";

fn add_tool(sandbox: &Sandbox, cc: &Cc, flags: &str) {
    let recipe = format!("growing_tool.c -shared -fPIC {flags}");
    sandbox.add_program("libgrowing.so", cc, &recipe);
}

fn with_tool(cc: &Cc, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    add_tool(&sandbox, cc, flags);
    sandbox
}

fn run(sandbox: &Sandbox, flags: &str, keys: &str, deeds: &[&str]) -> Outcome {
    let mut suite = String::from("tests:\n");
    for deed in deeds {
        suite += &format!("- {{name: {deed}, env: {{DEED: {deed}}}, {keys}}}\n");
    }
    sandbox.run_suite(&format!("-j3 {flags}"), &suite)
}

/// The live bytes after each cycle, for each stack that grows in `test`.
fn curves(run: &Outcome, test: &str) -> Value {
    let mut curves = Vec::new();
    for finding in run.list("findings") {
        if finding["kind"] == "growth" {
            let of_test = items(&finding["curves"]).iter();
            curves.extend(of_test.filter(|curve| curve["test"] == test));
        }
    }
    curves.sort_by_key(|curve| curve["bytes"][0].as_u64());
    curves.iter().map(|curve| curve["bytes"].clone()).collect()
}

fn steady() -> Value {
    json!([[2000, 4000, 6000, 8000]])
}

fn first_code<'a>(run: &'a Outcome, test: &str) -> &'a str {
    text(&run.test(test)["problems"][0]["code"])
}

#[rstest]
#[case::gcc_lsan("gcc", "lsan", "")]
#[case::gcc_asan("gcc", "asan", "-fsanitize=address")]
#[case::clang_asan("clang", "asan", "-fsanitize=address -shared-libsan")]
fn only_a_stack_that_keeps_growing_fails(
    #[case] family: &str,
    #[case] sanitizer: &str,
    #[case] flags: &str,
) {
    let Some(cc) = Cc::named(family) else {
        return;
    };
    let piling = ["piles", "swells", "behind-a-thread", "thread-local", "busy"];
    let harmless = ["cache", "replaced", "output-thread", "small"];
    let deeds = [&piling[..], &["doubles", "two-small"], &harmless].concat();
    let flags_of_run = format!("--sanitizer {sanitizer}");
    let run = run(&with_tool(&cc, flags), &flags_of_run, HOSTED, &deeds).exits(1);

    for deed in piling {
        assert_eq!(curves(&run, deed), steady(), "{deed}: {run}");
    }
    assert_eq!(curves(&run, "doubles"), json!([[2048, 4096, 8192, 8192]]));
    assert_eq!(items(&curves(&run, "two-small")).len(), 2);
    for deed in harmless {
        assert_eq!(run.test(deed)["status"], "passed", "{deed}: {run}");
    }
    assert!(run.failing_kinds().iter().all(|&kind| kind == "growth"));
    let notices = run.test("small")["notices"].to_string();
    assert!(
        notices.contains("grows by 600 bytes per cycle"),
        "{notices}"
    );
}

#[rstest]
#[case::gcc_lsan("gcc", "leak")]
#[case::clang_static_asan("clang", "address")]
fn the_target_of_an_attacher_is_measured(#[case] family: &str, #[case] sanitizer: &str) {
    let Some(cc) = Cc::named(family) else {
        return;
    };
    let Some(sandbox) = with_standin(&cc, sanitizer) else {
        return;
    };
    add_tool(&sandbox, &cc, &format!("-fsanitize={sanitizer}"));
    let deeds = ["thread-local", "output-thread"];
    let run = run(&sandbox, "", ATTACHED, &deeds).has_statuses(&["failed", "passed"]);
    assert_eq!(curves(&run, "thread-local"), steady());
    assert_eq!(run.failing_kinds(), ["growth"]);
}

#[test]
fn a_finding_has_its_rate_its_line_and_a_plot_and_can_be_known_or_excused() {
    let sandbox = with_tool(&Cc::gcc(), "");
    let first = run(&sandbox, "--sanitizer lsan --out first", HOSTED, &["piles"])
        .exits(1)
        .says("growth in pile_up at growing_tool.c:")
        .says("adds 2000 bytes per cycle");
    assert_eq!(first.numbers("findings", "bytes"), [2000]);
    let page = first.file("report.html");
    assert!(page.contains("<polyline") && page.contains("8000 bytes after cycle 4"));

    let flags = "--sanitizer lsan --baseline first/report.json";
    let known = run(&sandbox, flags, HOSTED, &["piles"]).exits(0);
    assert_eq!(known.column("findings", "disposition"), ["known"]);
    let unmeasured = HOSTED.replace(", max_growth: 1KiB", "");
    assert!(
        run(&sandbox, flags, &unmeasured, &["piles"])
            .list("fixed")
            .is_empty()
    );

    let suggested = sandbox.harness("suppressions suggest first/report.json");
    let rules = suggested.exits(0).stdout;
    sandbox.write("rules.supp", rules);
    let flags = "--sanitizer lsan --suppressions rules.supp";
    let excused = run(&sandbox, flags, HOSTED, &["piles"]).exits(0);
    assert_eq!(excused.column("findings", "disposition"), ["suppressed"]);
}

#[rstest]
#[case::window("#: window=shutdown\nleak:rocprofiler_register_detach", &["growth"])]
#[case::ordinary("leak:rocprofiler_register_detach", &[])]
#[case::ordinary_beyond_window("#: window=shutdown\nleak:^lose$\n\nleak:^detach$", &[])]
#[case::not_the_owner("#: match=owner\nleak:^detach$", &["direct-leak", "growth"])]
#[case::budget("#: max-bytes=9000\nleak:^lose$", &[])]
fn only_an_ordinary_rule_excuses_growth(#[case] rules: &str, #[case] failing: &[&str]) {
    let sandbox = with_tool(&Cc::gcc(), "");
    sandbox.write("rules.supp", format!("# A reason.\n{rules}\n"));
    let flags = "--sanitizer lsan --suppressions rules.supp";
    let run = run(&sandbox, flags, HOSTED, &["loses-at-detach"]);
    let mut kinds = run.failing_kinds();
    kinds.sort_unstable();
    assert_eq!(kinds, failing, "{run}");
    assert_eq!(curves(&run, "loses-at-detach"), steady());
}

#[test]
fn a_budget_bounds_reachable_growth_and_a_rule_excuses_what_its_blocks_hold() {
    let sandbox = with_tool(&Cc::gcc(), "");
    let rules = "# A reason.\n#: max-bytes=1999\nleak:^swell$\n\n\
                 # A reason.\n#: match=owner\nleak:^lose_a_holder$\n";
    sandbox.write("rules.supp", rules);
    let flags = "--sanitizer lsan --suppressions rules.supp";
    let run = run(&sandbox, flags, HOSTED, &["swells", "loses-a-holder"])
        .has_statuses(&["failed", "passed"]);
    assert_eq!(run.failing_kinds(), ["leak-over-budget"]);
}

#[test]
fn without_frame_pointers_growth_is_found_and_a_second_look_finds_its_rule() {
    let sandbox = with_tool(&Cc::gcc(), "-fomit-frame-pointer");
    let found = run(&sandbox, "--sanitizer lsan", HOSTED, &["piles"]).exits(1);
    assert_eq!(curves(&found, "piles"), steady());

    sandbox.write("rules.supp", "# A reason.\nleak:^attach$\n");
    let flags = "--sanitizer lsan --suppressions rules.supp";
    let excused = run(&sandbox, flags, HOSTED, &["piles"]).exits(0);
    assert_eq!(excused.column("findings", "disposition"), ["suppressed"]);
}

#[test]
fn growth_is_seen_on_a_fiber_and_among_more_stacks_than_one_list_holds() {
    let sandbox = with_tool(&Cc::gcc(), "");
    let keys = HOSTED.replace("cycles: 4", "cycles: 3");
    let run = run(
        &sandbox,
        "--sanitizer lsan",
        &keys,
        &["fiber", "many-stacks"],
    );
    for deed in ["fiber", "many-stacks"] {
        assert_eq!(curves(&run, deed), json!([[2000, 4000, 6000]]), "{run}");
    }
}

#[test]
fn handles_that_pile_up_count_even_under_a_window_rule() {
    let sandbox = with_mocks(&Cc::gcc(), "");
    let folder = sandbox.path("").display().to_string();
    let link = format!("-Wl,--no-as-needed,-rpath,$ORIGIN '-L{folder}' -lamdhip64");
    add_tool(&sandbox, &Cc::gcc(), &link);
    let rules = "# A reason.\n#: window=shutdown\nleak:^attach$\n\n\
                 # A reason.\n#: match=owner\nleak:libamdhip64.so\n";
    sandbox.write("rules.supp", rules);
    let flags = "--sanitizer lsan --track-handles --suppressions rules.supp";
    let deeds = ["device-memory", "streams", "replaced-stream"];
    let run = run(&sandbox, flags, HOSTED, &deeds).has_statuses(&["failed", "failed", "passed"]);
    assert_eq!(run.failing_kinds(), ["growth"]);
    assert!(items(&curves(&run, "device-memory")).contains(&steady()[0]));
}

#[test]
fn a_heap_that_cannot_be_listed_leaves_the_test_unchecked() {
    let sandbox = with_tool(&Cc::gcc(), "");
    let pinned = run(&sandbox, "--sanitizer lsan", HOSTED, &["pinned"]);
    assert_eq!(first_code(&pinned, "pinned"), "heap-copy-failed");
    pinned.has_statuses(&["unchecked"]);

    let sandbox = with_tool(&Cc::gcc(), "-fsanitize=undefined");
    let ubsan = run(&sandbox, "--sanitizer ubsan", HOSTED, &["piles"]);
    assert_eq!(first_code(&ubsan, "piles"), "growth-needs-leak-check");
    ubsan.has_statuses(&["unchecked"]);
}

#[rstest]
#[case::tool("tool:\n    library: ./a.so\n    attach_cycles: 2")]
#[case::attach_by_default("command: [./a]\n  attach:\n    command: [./b]")]
fn too_few_cycles_are_a_mistake_in_the_suite(#[case] keys: &str) {
    let suite = format!("tests:\n- name: a\n  {keys}\n    max_growth: 0\n");
    let run = Sandbox::new().run_suite("--sanitizer lsan", &suite);
    run.exits(2).says("suite.yaml:6").says("at least 3");
}
