//! `--baseline`: new against known.

use crate::support::{Cc, Outcome, Sandbox};

/// Builds and runs a program in `folder` whose function `work` has this body.
fn run(sandbox: &Sandbox, folder: &str, cc: &Cc, body: &str, flags: &str) -> Outcome {
    let source = format!(
        "#include <stdlib.h>\nvoid *volatile sink;\nvoid lose(void) {{ sink = malloc(8); sink = 0; }}\nvoid other(void) {{ lose(); }}\n\
         void work(void) {{\n{body}\n}}\nint main(void) {{ work(); return 0; }}\n"
    );
    sandbox.write(&format!("{folder}/a.c"), source).write(
        &format!("{folder}/suite.yaml"),
        "builds: [{name: app, sources: a.c}]\ntests: [{name: a, command: ['${build.app}']}, {name: b, command: 'true', helper: true}]",
    );
    sandbox.harness(&format!(
        "run --sanitizer asan --cc {} {flags} {folder}/suite.yaml",
        cc.0
    ))
}

#[test]
fn known_findings_pass_and_new_ones_fail() {
    let (sandbox, gcc, against) = (Sandbox::new(), Cc::gcc(), "--baseline old/report.json");
    let direct = "sink = malloc(1); sink = 0;";
    run(
        &sandbox,
        "one",
        &gcc,
        &format!("lose();\n{direct}"),
        "--out old",
    )
    .exits(1);

    let elsewhere = run(
        &sandbox,
        "two",
        &Cc::named("clang").unwrap_or_else(Cc::gcc),
        &format!("\n\nlose();\n\n{direct}"),
        against,
    )
    .exits(0);
    assert_eq!(
        elsewhere
            .says("Known from the baseline (2)")
            .column("findings", "disposition"),
        ["known"; 2]
    );
    // Known findings stay known when that report is the next baseline, even in place.
    run(
        &sandbox,
        "one",
        &gcc,
        &format!("lose();\n{direct}"),
        "--baseline harness-out/report.json",
    )
    .exits(0);

    for gained in [
        format!("lose();\n{direct}\n{direct}"),
        format!("lose();\nlose();\n{direct}"),
    ] {
        let run = run(&sandbox, "three", &gcc, &gained, against)
            .exits(1)
            .says("has gained source locations");
        assert_eq!(
            run.column("findings", "disposition"),
            ["unsuppressed", "known"]
        );
    }

    let changed = run(&sandbox, "four", &gcc, "lose();\nother();", against)
        .exits(1)
        .says("Fixed since the baseline (1)");
    assert_eq!(
        changed.list("fixed")[0]["stacks"][0]["frames"][1]["function"],
        "work"
    );
    assert!(
        run(&sandbox, "four", &gcc, "", &format!("{against} --filter b"))
            .list("fixed")
            .is_empty(),
        "its test did not run"
    );
    assert!(
        run(
            &sandbox,
            "four",
            &gcc,
            "",
            &format!("{against} --no-leak-check")
        )
        .list("fixed")
        .is_empty(),
        "nothing looked for leaks"
    );
}

#[test]
fn a_baseline_that_is_not_a_report_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .write("cut.json", "{\"schema_version\": 1, ")
        .harness("exec --baseline cut.json -- true")
        .exits(2)
        .says("not a whole report.json");
    sandbox
        .write(
            "new.json",
            "{\"schema_version\": 9, \"fingerprint_version\": 1}",
        )
        .harness("exec --baseline new.json -- true")
        .exits(2)
        .says("upgrade");
}

#[test]
fn a_known_race_passes_only_if_the_program_ran_to_its_end() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=thread");
    sandbox.harness("exec --out old -- ./app race").exits(1);
    let suite = "tests:
      - {name: finished, command: ./app race print done, expect_output: done}
      - {name: silent, command: ./app race, expect_output: done}
      - {name: halted, command: ./app race, env: {TSAN_OPTIONS: halt_on_error=1}}";
    sandbox
        .run_suite("--baseline old/report.json", suite)
        .has_statuses(&["passed", "broken", "unchecked"]);
}
