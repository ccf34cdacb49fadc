//! The generated options, the user's own, and paths that neither can easily spell.

use rstest::rstest;

use crate::support::{Cc, Sandbox, programs_folder};

#[test]
fn harmless_options_are_kept_and_blinding_ones_are_overridden_with_a_notice() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    sandbox.write("more.opts", "max_leaks=1\nprint_legend=0\n");
    let suite = "tests: [{name: a, command: [./app, print-env, ASAN_OPTIONS, leak], env: {ASAN_OPTIONS: 'redzone=32 color=always include=more.opts'}}]";
    let inherited = [("ASAN_OPTIONS", "use_sigaltstack=0:detect_leaks=0:nonsense")];
    let run = sandbox
        .write("suite.yaml", suite)
        .harness_with("run suite.yaml", &inherited)
        .exits(1);
    let run = run
        .says("`detect_leaks=0` is overridden")
        .says("`color=always` is overridden")
        .says("`max_leaks=1` is overridden")
        .says("dropped `nonsense`");
    assert!(
        run.output()
            .contains("use_sigaltstack=0:redzone=32:print_legend=0:"),
        "{}",
        run.output()
    );
    assert!(
        run.test("a")["options"]["ASAN_OPTIONS"]
            .as_str()
            .unwrap()
            .contains("redzone=32")
    );
    assert!(
        run.report["run"]["options"]["LSAN_OPTIONS"]
            .as_str()
            .unwrap()
            .contains("rules/lsan.supp")
    );
}

#[test]
fn suppressions_in_options_are_one_more_rule_file() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.write("inherited.supp", "leak:vendor_leak\n").write("own.supp", "leak:planted_leak\n").write(
        "suite.yaml",
        "tests:
          - {name: own, command: [./app, leak, vendor-leak], env: {LSAN_OPTIONS: suppressions=own.supp}}
          - {name: other, command: [./app, leak, vendor-leak]}",
    );
    let run = sandbox
        .harness_with(
            "run suite.yaml",
            &[("LSAN_OPTIONS", "suppressions=inherited.supp")],
        )
        .has_statuses(&["passed", "failed"]);
    assert_eq!(
        (
            &run.rule("leak:vendor_leak")["hits"],
            &run.rule("leak:planted_leak")["bytes"]
        ),
        (&2.into(), &1234.into())
    );
}

#[rstest]
fn any_folder_name_works(
    #[values("gcc", "clang")] family: &str,
    #[values("a b:c,d", "it's \"so\" 100%p $x")] name: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    let source = std::fs::read(programs_folder().join("steps.c")).unwrap();
    sandbox
        .write(&format!("{name}/steps.c"), source)
        .write(
            &format!("{name}/a.supp"),
            "leak:vendor_leak\nshift-exponent:bad_shift\n",
        )
        .write(
            &format!("{name}/suite.yaml"),
            "suppressions: a.supp
builds: [{name: app, sources: steps.c}]
tests:
  - {name: excused, command: '${build.app} chdir vendor-leak shift'}
  - {name: buggy, command: ['${build.app}', overflow, leak]}",
        );
    let quoted = shlex::try_quote(name).unwrap();
    let line = format!(
        "run --sanitizer asan,ubsan --cc {} --out {quoted}/out --cache-dir {quoted}/cache {quoted}/suite.yaml",
        cc.0
    );
    let run = sandbox
        .harness_with(&line, &[("TMPDIR", sandbox.path(name).to_str().unwrap())])
        .has_statuses(&["passed", "failed"]);
    assert_eq!(
        run.column("findings", "kind"),
        ["signed-integer-overflow", "direct-leak"]
    );
    assert_eq!(
        run.list("findings")[0]["stacks"][0]["frames"][0]["file"],
        sandbox.path(name).join("steps.c").to_str().unwrap()
    );
}

#[test]
fn a_tests_own_preload_asks_for_the_runtime_but_never_makes_two() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let suite = format!(
        "tests: [{{name: a, command: [./app], env: {{LD_PRELOAD: {}}}}}]",
        Cc::gcc().runtime("lsan").unwrap()
    );
    let run = sandbox.run_suite("--sanitizer lsan", &suite).exits(0);
    assert!(
        matches!(run.test("a")["runtimes"].as_array().unwrap().as_slice(), [only] if only.as_str().unwrap().contains("libasan"))
    );
}
