//! harness does no harm: a correct program prints and ends as it does on its own, and passes.

use std::fmt::Write;

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, has, programs_folder, skip, text};

/// What one program of programs/correct.c does without harness.
struct Conduct {
    name: String,
    output: String,
    code: i32,
}

fn run_each_bare(sandbox: &Sandbox) -> Vec<Conduct> {
    let mut corpus = Vec::new();
    for name in sandbox.shell("./correct").exits(0).stdout.lines() {
        // What a runtime says for itself goes to stderr here, and into a log under harness.
        let bare = sandbox.shell(&format!("./correct {name}"));
        assert!(!bare.stderr.contains("ERROR"), "{name}: {bare}");
        corpus.push(Conduct {
            name: name.into(),
            output: bare.stdout,
            code: bare.code,
        });
    }
    assert!(corpus.len() > 10);
    corpus
}

/// Runs the programs as one suite, in their order, and describes each difference.
fn differences(sandbox: &Sandbox, flags: &str, programs: &[&Conduct]) -> String {
    let mut suite = String::from("tests:\n");
    for Conduct { name, code, .. } in programs {
        let test = format!("name: {name}, command: [./correct, {name}], expect_exit: {code}");
        writeln!(suite, "  - {{{test}, timeout: 60s}}").unwrap();
    }
    let run = sandbox.run_suite(&format!("-j1 {flags}"), &suite);
    let mut found = String::new();
    for Conduct { name, output, .. } in programs {
        let test = run.test(name);
        let printed = run.file(&format!("{}/output.log", text(&test["logs"])));
        if test["status"] != "passed" || printed != *output {
            let reason = &test["reason"];
            writeln!(found, "{name}: {reason}, {printed:?} for {output:?}").unwrap();
        }
    }
    found
}

/// The first test of a run proves its setup, and the others rely on that. So each program runs
/// alone, and after others.
#[rstest]
#[case("gcc", "-fsanitize=leak", "lsan")]
#[case("gcc", "-fsanitize=address,undefined", "asan,ubsan")]
#[case("clang", "-fsanitize=address", "asan")]
fn correct_programs_do_the_same_as_without_harness(
    #[case] family: &str,
    #[case] build_flags: &str,
    #[case] sanitizers: &str,
) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    sandbox.add_program("correct", &cc, &format!("correct.c {build_flags}"));
    let corpus = run_each_bare(&sandbox);
    let flags = format!("--sanitizer {sanitizers}");

    let mut programs: Vec<&Conduct> = corpus.iter().collect();
    let mut found = differences(&sandbox, &flags, &programs);
    programs.reverse();
    found += &differences(&sandbox, &flags, &programs);
    for program in programs {
        found += &differences(&sandbox, &flags, &[program]);
    }
    assert!(found.is_empty(), "{found}");
}

#[test]
fn a_sandbox_that_forbids_the_check_leaves_the_program_alive_and_unchecked() {
    let sandbox = Sandbox::new();
    sandbox.add_program("correct", &Cc::gcc(), "correct.c -fsanitize=leak");
    let run = sandbox
        .harness("exec -- ./correct strict-sandbox")
        .has_statuses(&["unchecked"])
        .says("seccomp");
    assert_eq!(run.list("tests")[0]["exit"]["code"], 0, "{run}");
}

/// `libfirst.so` is a mock of libpthread before glibc 2.34, which takes the loader's first place.
#[test]
fn verdicts_do_not_depend_on_the_first_constructor() {
    let sandbox = Sandbox::new();
    let programs = programs_folder();
    let programs = programs.display();
    let sanitize = "-g -fsanitize=address,undefined";
    let link = "-pthread -ldl -Wl,--no-as-needed,-rpath,'$ORIGIN' -L. -lfirst";
    sandbox.prepare(&format!(
        "gcc -shared -xc /dev/null -Wl,-z,initfirst -o libfirst.so && \
         gcc -shared -fPIC '{programs}/early_library.c' -o libplain.so && \
         gcc -shared -fPIC {sanitize} '{programs}/early_library.c' -o libchecked.so && \
         gcc -g -c '{programs}/steps.c' && gcc steps.o {link} -lplain -o plain && \
         gcc {sanitize} steps.o {link} -lchecked -o app"
    ));

    let leaky = sandbox.harness("exec --sanitizer asan -- ./app leak");
    let leaky = leaky.has_statuses(&["failed"]);
    assert_eq!(leaky.list("tests")[0]["exit"]["code"], 0, "{leaky}");
    assert_eq!(leaky.numbers("findings", "objects"), [1]);
    sandbox
        .harness("exec --sanitizer asan,ubsan -- sh -c './app print overflow-early 2>/dev/null'")
        .says("signed-integer-overflow in construct");
    // The probe starts this program again to give it a runtime.
    let relaunched = sandbox.harness("exec --sanitizer lsan -- ./plain").exits(0);
    assert_eq!(relaunched.output(), "constructed\n");
}

#[test]
fn a_plugin_may_throw_in_a_c_host_however_that_got_its_runtime() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let gcc = Cc::gcc();
    let library = "-fsanitize=address -shared -fPIC";
    sandbox.add_program("plain", &gcc, "steps.c");
    sandbox.add_program(
        "libthrow.so",
        &gcc,
        &format!("throwing_plugin.cpp {library}"),
    );
    // This library names no runtime, so the planner must put one first for its host to load.
    let programs = programs_folder();
    let programs = programs.display();
    sandbox.prepare(&format!(
        "gcc -fsanitize=address -fPIC -c '{programs}/early_library.c' && \
         gcc -shared early_library.o -o libbare.so && \
         gcc '{programs}/steps.c' -pthread -ldl -o linked -L. \
         -Wl,--no-as-needed,--allow-shlib-undefined,-rpath,'$ORIGIN' -lbare"
    ));
    let suite = r"
        tests:
          - {name: own, command: [./app, call, ./libthrow.so, throw_and_catch]}
          - {name: relaunched, command: [./plain, call, ./libthrow.so, throw_and_catch]}
          - {name: planned, command: [./linked, call, ./libthrow.so, throw_and_catch]}";
    sandbox
        .run_suite("--sanitizer asan", suite)
        .has_statuses(&["passed"; 3]);
}

#[rstest]
#[case("gcc", "", "clang")]
#[case("clang", "-shared-libsan", "gcc")]
fn a_library_gets_its_own_compilers_runtime(
    #[case] maker: &str,
    #[case] flags: &str,
    #[case] known: &str,
) {
    let (Some(maker), Some(known)) = (Cc::named(maker), Cc::named(known)) else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.add_program("plain", &Cc::gcc(), "steps.c -Wl,-rpath,$ORIGIN");
    let recipe = format!("plugin.c -fsanitize=address {flags} -shared -fPIC -DNAME=plugin");
    sandbox.add_program("libplugin.so", &maker, &recipe);
    let run = |function: &str| -> Outcome {
        sandbox.harness(&format!(
            "exec --cc {} --sanitizer asan --preload-runtime -- ./plain call-hidden {function}",
            known.0
        ))
    };
    run("plugin_clean").exits(0);
    run("plugin_use_after_free")
        .exits(1)
        .says("heap-use-after-free");
}

#[test]
fn a_runtime_that_a_script_exports_blames_no_utility() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    let runtime = Cc::gcc().runtime("asan").unwrap();
    // `sort` leaks, and `yes` is killed.
    let script = format!("export LD_PRELOAD={runtime}; yes | head -n 1 | sort; env ./app");
    let suite = format!(
        "tests:\n- {{name: clean, command: '{script}'}}\n- {{name: leaky, command: '{script} leak'}}"
    );
    sandbox
        .run_suite("--sanitizer asan", &suite)
        .has_statuses(&["passed", "failed"]);
}

#[test]
fn a_process_that_gives_up_root_is_judged() {
    if !nix::unistd::geteuid().is_root() {
        return skip("root");
    }
    if !has("setpriv") {
        return;
    }
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=address");
    sandbox.prepare("chmod 755 .");
    let suite = r"
        tests:
          - {name: clean, command: [setpriv, --reuid=65534, ./app]}
          - {name: leaky, command: [setpriv, --reuid=65534, ./app, leak]}";
    sandbox
        .run_suite("--sanitizer asan", suite)
        .has_statuses(&["passed", "failed"]);
}

#[test]
fn a_test_that_reaches_for_the_terminal_is_not_stopped() {
    if !has("script") {
        return;
    }
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.write("test.sh", "stty -echo </dev/tty; ./app");
    sandbox
        .shell("script -qec '$HARNESS exec --timeout 30s -- sh test.sh' /dev/null")
        .has_statuses(&["passed"]);
}

#[test]
fn coverage_counters_do_not_race_under_tsan() {
    let Some(cc) = Cc::clang() else { return };
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.c",
        "#include <pthread.h>\n#include <unistd.h>\n\
         static void *tick(void *unused) { for (;;) usleep(1000); }\n\
         int main(void) { pthread_t thread; pthread_create(&thread, 0, tick, 0); usleep(50000); }",
    );
    let suite = r#"
        builds: [{name: app, sources: [app.c]}]
        tests:
          - name: ticks
            command: ["${build.app}"]
            env: {TSAN_OPTIONS: atexit_sleep_ms=0}
            must_run: [tick]"#;
    sandbox
        .run_suite(&format!("--cc {} --sanitizer tsan", cc.0), suite)
        .has_statuses(&["passed"]);
}
