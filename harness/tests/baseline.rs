//! `--baseline`: a finding is known only if it is the same bug, and fixed only if that is shown.

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox};

const AGAINST_OLD: &str = "--baseline old/report.json";

/// Builds and runs a program in `folder` whose function `work` has this body.
fn run(sandbox: &Sandbox, folder: &str, cc: &Cc, body: &str, flags: &str) -> Outcome {
    let source = format!(
        "#include <stdlib.h>
         void *volatile sink;
         void lose(void) {{ sink = malloc(8); sink = 0; }}
         void other(void) {{ lose(); }}
         void work(void) {{
           {body}
         }}
         int main(void) {{ work(); return 0; }}"
    );
    let suite = "
builds: [{name: app, sources: a.c}]
tests:
  - {name: a, command: ['${build.app}']}
  - {name: b, command: 'true', helper: true}";
    sandbox.write(&format!("{folder}/a.c"), source);
    sandbox.write(&format!("{folder}/suite.yaml"), suite);
    sandbox.harness(&format!(
        "run --sanitizer asan --cc {} {flags} {folder}/suite.yaml",
        cc.0
    ))
}

/// Runs gcc in the sandbox.
fn gcc(sandbox: &Sandbox, arguments: &str) {
    sandbox
        .shell(&format!("gcc -w -g -O0 {arguments}"))
        .exits(0);
}

#[test]
fn known_findings_pass_and_new_ones_fail() {
    let sandbox = Sandbox::new();
    let gcc = Cc::gcc();
    let direct = "sink = malloc(1); sink = 0;";
    let both = format!("lose();\n{direct}");
    run(&sandbox, "one", &gcc, &both, "--out old").exits(1);

    let other_compiler = Cc::named("clang").unwrap_or_else(Cc::gcc);
    let shifted = format!("\n\nlose();\n\n{direct}");
    let elsewhere = run(&sandbox, "two", &other_compiler, &shifted, AGAINST_OLD);
    let elsewhere = elsewhere.exits(0).says("Known from the baseline (2)");
    assert_eq!(elsewhere.column("findings", "disposition"), ["known"; 2]);
    // Known findings stay known when that report is the next baseline, even in place.
    run(
        &sandbox,
        "one",
        &gcc,
        &both,
        "--baseline harness-out/report.json",
    )
    .exits(0);

    for gained in [format!("{both}\n{direct}"), format!("lose();\n{both}")] {
        let run = run(&sandbox, "three", &gcc, &gained, AGAINST_OLD);
        let run = run.exits(1).says("has gained source locations");
        assert_eq!(
            run.column("findings", "disposition"),
            ["unsuppressed", "known"]
        );
    }

    let changed = run(&sandbox, "four", &gcc, "lose();\nother();", AGAINST_OLD);
    let changed = changed.exits(1).says("Fixed since the baseline (1)");
    assert_eq!(
        changed.list("fixed")[0]["stacks"][0]["frames"][1]["function"],
        "work"
    );
}

#[test]
fn a_baseline_that_is_not_a_report_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.json", r#"{"schema_version": 1, "#);
    sandbox.write(
        "new.json",
        r#"{"schema_version": 9, "fingerprint_version": 1}"#,
    );
    sandbox
        .harness("exec --baseline cut.json -- true")
        .exits(2)
        .says("not a whole report.json");
    sandbox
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
        .run_suite(AGAINST_OLD, suite)
        .has_statuses(&["passed", "broken", "unchecked"]);
}

const TOOL: &str = "
#include <stdlib.h>
static void *volatile held;
void tool_init(void) { held = malloc(100); held = 0; }";
const TOOL_USER: &str = r#"
#include <dlfcn.h>
int main(int argc, char **argv) {
  ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "tool_init"))();
}"#;

#[test]
fn one_tools_known_leak_does_not_vouch_for_anothers() {
    let sandbox = Sandbox::new();
    sandbox
        .write("tool.c", TOOL)
        .write("other.c", TOOL)
        .write("app.c", TOOL_USER);
    gcc(&sandbox, "-fsanitize=leak app.c -o app -ldl");
    gcc(&sandbox, "-shared -fPIC tool.c -o libvendor.so");
    gcc(&sandbox, "-shared -fPIC tool.c -o libmine.so");
    gcc(&sandbox, "-shared -fPIC other.c -o libvendor.so.2");
    sandbox
        .harness("exec --out old -- ./app ./libvendor.so")
        .exits(1);

    let suite = "tests:
      - {name: same, command: [./app, ./libvendor.so]}
      - {name: other library, command: [./app, ./libmine.so]}
      - {name: other source, command: [./app, ./libvendor.so.2]}";
    let run = sandbox.run_suite(&format!("-j1 {AGAINST_OLD}"), suite);
    let run = run
        .has_statuses(&["passed", "failed", "failed"])
        .says("but for another library");
    // They share a fingerprint, and the finding shows the stack and the test of a new one.
    let [finding] = run.list("findings") else {
        panic!("{run}")
    };
    assert!(
        finding["stacks"][0]["frames"][1]["module"]
            .as_str()
            .unwrap()
            .ends_with("libmine.so")
    );
    assert_eq!(finding["tests"][0], "other library");
    sandbox
        .harness("merge --out joint harness-out")
        .has_statuses(&["passed", "failed", "failed"]);
}

const TWO_LEAKS: &str = "
#include <stdlib.h>
void *volatile sink;
void *allocate(size_t bytes) { return malloc(bytes); }
void old_leak(void) { for (int i = 0; i < 4; i++) sink = allocate(48); sink = 0; }
void new_leak(void) { for (int i = 0; i < 4; i++) sink = allocate(96); sink = 0; }
int main(int argc, char **argv) { if (argc == 1) old_leak(); else new_leak(); }";

#[rstest]
#[case::stripped("src", "-s")]
#[case::folder_of_the_standard_library("bits", "")]
#[case::folder_of_glibc("sysdeps", "")]
fn a_leak_elsewhere_is_new_although_its_fingerprint_is_known(
    #[case] folder: &str,
    #[case] flags: &str,
) {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{folder}/app.c"), TWO_LEAKS);
    gcc(
        &sandbox,
        &format!("-fsanitize=leak {flags} $PWD/{folder}/app.c -o app"),
    );
    let old = sandbox.harness("exec --out old -- ./app").exits(1);
    sandbox
        .harness(&format!("exec {AGAINST_OLD} -- ./app"))
        .exits(0);
    let new = sandbox
        .harness(&format!("exec {AGAINST_OLD} -- ./app other"))
        .exits(1);
    assert_eq!(
        new.column("findings", "fingerprint"),
        old.column("findings", "fingerprint")
    );
}

const OVERFLOWS: &str = "
#include <string.h>
char first[8], second[8];
void fill(char *row) { row[8] = 1; }
int main(int argc, char **argv) {
  char a[8], b[8], c[8], d[8], e[8], f[8], g[8], h[8], i[8], j[8], k[8], l[8], m[8], n[8];
  char *rows[] = {first, second, m, n, a, b, c, d, e, f, g, h, i, j, k, l};
  fill(rows[argv[1][0] - '0']);
}";

#[rstest]
#[case::globals(0, 1)]
#[case::locals(2, 3)]
fn an_overflow_of_another_object_is_new(#[case] old: usize, #[case] new: usize) {
    let sandbox = Sandbox::new();
    sandbox.write("app.c", OVERFLOWS);
    gcc(&sandbox, "-fsanitize=address app.c -o app");
    sandbox
        .harness(&format!("exec --out old -- ./app {old}"))
        .exits(1);
    for (object, disposition) in [(old, "known"), (new, "unsuppressed")] {
        let run = sandbox.harness(&format!("exec {AGAINST_OLD} -- ./app {object}"));
        assert_eq!(
            run.column("findings", "disposition"),
            [disposition],
            "{run}"
        );
    }
}

/// Checks that the baseline's one finding is not listed as fixed, and that the run says why.
#[track_caller]
fn assert_unconfirmed(run: &Outcome, reason: &str) {
    assert!(run.list("fixed").is_empty(), "{run}");
    let reasons = run.column("unconfirmed", "reason");
    assert!(
        reasons[0].contains(reason) && run.stdout.contains(reasons[0]),
        "{run}"
    );
}

#[test]
fn a_leak_is_fixed_only_if_its_test_ran_to_its_end_and_was_checked() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let suite = |test: &str| format!("tests: [{{{test}}}, {{name: other, command: ./app}}]");
    let against = |flags: &str, test: &str| {
        sandbox.run_suite(
            &format!("--sanitizer asan {AGAINST_OLD} {flags}"),
            &suite(test),
        )
    };
    sandbox
        .run_suite(
            "--sanitizer asan --out old",
            &suite("name: a, command: ./app leak"),
        )
        .exits(1);
    assert_eq!(
        against("", "name: a, command: ./app").list("fixed").len(),
        1
    );

    for (flags, test, reason) in [
        (
            "",
            "name: a, command: ./app exit 2",
            "did not run to its end",
        ),
        (
            "",
            "name: a, command: ./app, requires: {env: UNSET}",
            "did not run to its end",
        ),
        ("", "name: renamed, command: ./app", "is not in this run"),
        (
            "--filter other",
            "name: a, command: ./app",
            "is not in this run",
        ),
        (
            "--no-leak-check",
            "name: a, command: ./app",
            "no whole proof",
        ),
        (
            "",
            "name: a, command: ./app, leak_check: false",
            "no whole proof",
        ),
        (
            "",
            "name: a, command: 'true', helper: true",
            "no whole proof",
        ),
        (
            "",
            "name: a, command: './app kill; ./app', allow_unchecked: app",
            "no whole proof",
        ),
    ] {
        assert_unconfirmed(&against(flags, test), reason);
    }
}

#[test]
fn under_exec_other_arguments_are_another_test() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.harness("exec --out old -- ./app leak").exits(1);
    let run = sandbox.harness(&format!("exec {AGAINST_OLD} -- ./app print usage"));
    assert_unconfirmed(&run, "is not in this run");
}

#[rstest]
#[case::leak("leak", "leak", "leak:planted_leak")]
#[case::undefined_behaviour("undefined", "shift", "shift-exponent:bad_shift")]
#[case::race("thread", "race", "race:^race$")]
fn what_a_rule_hides_is_not_fixed(#[case] sanitizer: &str, #[case] step: &str, #[case] rule: &str) {
    let sandbox = Sandbox::with_app(&Cc::gcc(), &format!("-fsanitize={sanitizer}"));
    let faulty = format!("tests: [{{name: a, command: [./app, {step}]}}]");
    sandbox.run_suite("--out old", &faulty).exits(1);
    sandbox.write("a.supp", rule);
    let hidden = sandbox
        .run_suite(&format!("--suppressions a.supp {AGAINST_OLD}"), &faulty)
        .exits(0);
    assert_unconfirmed(&hidden, "may hide it");

    let repaired = sandbox.run_suite(AGAINST_OLD, "tests: [{name: a, command: [./app]}]");
    assert_eq!(repaired.list("fixed").len(), 1, "{repaired}");
}

#[test]
fn what_a_hidden_block_holds_is_not_fixed_either() {
    let sandbox = Sandbox::new();
    let source = "
#include <stdlib.h>
void **volatile list;
void make_head(void) { list = malloc(8); }
void make_item(void) { *list = malloc(16); }
int main(void) { make_head(); make_item(); list = 0; }";
    sandbox
        .write("app.c", source)
        .write("a.supp", "leak:make_head\n");
    gcc(&sandbox, "-fsanitize=address app.c -o app");
    sandbox.harness("exec --out old -- ./app").exits(1);
    let run = sandbox
        .harness(&format!(
            "exec --suppressions a.supp {AGAINST_OLD} -- ./app"
        ))
        .exits(0);
    assert_eq!(
        (run.list("fixed").len(), run.list("unconfirmed").len()),
        (0, 2),
        "{run}"
    );
}

#[test]
fn merged_shards_fix_only_what_they_ran() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let suite = |step: &str| {
        format!(
            "tests:
               - {{name: leaky, command: [./app, {step}]}}
               - {{name: clean-1, command: [./app]}}
               - {{name: clean-2, command: [./app]}}"
        )
    };
    sandbox.run_suite("--out old", &suite("leak")).exits(1);
    for (selection, fixed, is_partial) in [("", 1, false), ("--filter clean", 0, true)] {
        for shard in [1, 2] {
            let flags = format!("{selection} --shard {shard}/2 --out s{shard}");
            sandbox.run_suite(&flags, &suite("thread")).exits(0);
        }
        let merged = sandbox
            .harness(&format!("merge {AGAINST_OLD} s1 s2"))
            .exits(0);
        assert_eq!(merged.list("fixed").len(), fixed, "{merged}");
        assert_eq!(merged.report["run"]["is_partial"], is_partial);
    }
}

#[test]
fn a_saved_log_fixes_nothing() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox
        .shell("./app leak 2> job.log; $HARNESS triage --out old job.log")
        .exits(1);
    sandbox.write("job.log", "the job did not start\n");
    let run = sandbox
        .harness(&format!("triage {AGAINST_OLD} job.log"))
        .exits(0);
    assert_unconfirmed(&run, "a saved log does not show");
}
