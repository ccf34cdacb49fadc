//! The generated options, the user's own, and paths that neither can easily spell.

use rstest::rstest;

use crate::support::{Cc, Sandbox, items, programs_folder, text};

#[test]
fn harmless_options_are_kept_and_blinding_ones_are_overridden_with_a_notice() {
    let suite = r"
        tests:
          - name: a
            command: [./app, print-env, ASAN_OPTIONS, leak]
            env: {ASAN_OPTIONS: 'redzone=32 color=always include=more.opts'}";
    let inherited = [("ASAN_OPTIONS", "use_sigaltstack=0:detect_leaks=0:nonsense")];
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address")
        .write("more.opts", "max_leaks=1\nprint_legend=0\n")
        .write("suite.yaml", suite)
        .harness_with("run suite.yaml", &inherited)
        .exits(1)
        .says("`detect_leaks=0` is overridden")
        .says("`color=always` is overridden")
        .says("`max_leaks=1` is overridden")
        .says("dropped `nonsense`");

    let seen = run.output();
    let kept = "use_sigaltstack=0:redzone=32:print_legend=0:";
    assert!(seen.contains(kept), "{seen}");
    assert!(text(&run.test("a")["options"]["ASAN_OPTIONS"]).contains("redzone=32"));
    assert!(text(&run.report["run"]["options"]["LSAN_OPTIONS"]).contains("rules/lsan.supp"));
}

#[test]
fn suppressions_in_options_are_one_more_rule_file() {
    let suite = r"
        tests:
          - name: own
            command: [./app, leak, vendor-leak]
            env: {LSAN_OPTIONS: suppressions=own.supp}
          - name: other
            command: [./app, leak, vendor-leak]";
    let inherited = [("LSAN_OPTIONS", "suppressions=inherited.supp")];
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
        .write("inherited.supp", "leak:vendor_leak\n")
        .write("own.supp", "leak:planted_leak\n")
        .write("suite.yaml", suite)
        .harness_with("run suite.yaml", &inherited)
        .has_statuses(&["passed", "failed"]);
    assert_eq!(run.rule("leak:vendor_leak")["hits"], 2);
    assert_eq!(run.rule("leak:planted_leak")["bytes"], 1234);
}

#[rstest]
fn any_folder_name_works(
    #[values("gcc", "clang")] family: &str,
    #[values("a b:c,d", "it's \"so\" 100%p $x")] folder: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let source = std::fs::read(programs_folder().join("steps.c")).unwrap();
    let rules = "leak:vendor_leak\nshift-exponent:bad_shift\n";
    let suite = r"
        suppressions: a.supp
        builds:
          - {name: app, sources: steps.c}
        tests:
          - {name: excused, command: '${build.app} chdir vendor-leak shift'}
          - {name: buggy, command: ['${build.app}', overflow, leak]}";
    let sandbox = Sandbox::new();
    sandbox
        .write(&format!("{folder}/steps.c"), source)
        .write(&format!("{folder}/a.supp"), rules)
        .write(&format!("{folder}/suite.yaml"), suite);

    // The suite, the output, the builds and the temporary files all lie in that folder.
    let quoted = shlex::try_quote(folder).unwrap();
    let line = format!(
        "run --sanitizer asan,ubsan --cc {} --out {quoted}/out --cache-dir {quoted}/cache \
         {quoted}/suite.yaml",
        cc.0
    );
    let absolute = sandbox.path(folder).display().to_string();
    let run = sandbox
        .harness_with(&line, &[("TMPDIR", &absolute)])
        .has_statuses(&["passed", "failed"]);
    assert_eq!(
        run.failing_kinds(),
        ["signed-integer-overflow", "direct-leak"]
    );
    let frame = &run.list("findings")[0]["stacks"][0]["frames"][0];
    assert_eq!(frame["file"], format!("{absolute}/steps.c"));
}

#[test]
fn a_tests_own_preload_asks_for_the_runtime_but_never_makes_two() {
    let lsan = Cc::gcc().runtime("lsan").unwrap();
    let suite = format!(
        r"
        tests:
          - name: a
            command: [./app]
            env:
              LD_PRELOAD: {lsan}"
    );
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address")
        .run_suite("--sanitizer lsan", &suite)
        .exits(0);
    let [runtime] = items(&run.test("a")["runtimes"]) else {
        panic!("{}", run.test("a"))
    };
    assert!(text(runtime).contains("libasan"), "{runtime}");
}
