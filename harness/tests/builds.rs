//! Build steps and their cache.

use std::process::Stdio;

use crate::support::Sandbox;

const SUITE: &str = "
builds: [{name: app, sources: [main.c], flags: [-O1]}]
tests: [{name: a, command: ['${build.app}']}, {name: b, command: ['${build.app}']}]";

/// With `cc.sh`, a compiler that notes each compilation in `compiled`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("suite.yaml", SUITE)
        .write("word.h", "#define WORD \"one\"\n")
        .write("compiled", "");
    sandbox.write(
        "main.c",
        "#include <stdio.h>\n#include \"word.h\"\nint main(void) { return puts(WORD) < 0; }\n",
    );
    sandbox.write(
        "cc.sh",
        "case \"$*\" in *' -c '*) echo >> compiled;; esac\nexec gcc \"$@\"\n",
    );
    sandbox
}

#[test]
fn a_build_runs_again_only_when_a_header_or_the_sanitizer_changes() {
    let sandbox = sandbox();
    let run = |sanitizer: &str| {
        let output = sandbox
            .harness(&format!(
                "run --cc 'sh cc.sh' --sanitizer {sanitizer} suite.yaml"
            ))
            .exits(0)
            .output();
        (output, sandbox.read("compiled").len())
    };
    assert_eq!(
        [run("lsan"), run("lsan"), run("ubsan"), run("lsan")].map(|(_, compilations)| compilations),
        [1, 1, 2, 2]
    );
    sandbox.write("word.h", "#define WORD \"two\"\n");
    assert_eq!(run("lsan"), ("two\n".into(), 3));
}

#[test]
fn runs_that_share_a_suite_build_it_once() {
    let sandbox = sandbox();
    let start = |out| {
        sandbox
            .command([
                "run",
                "--cc",
                "sh cc.sh",
                "--sanitizer",
                "asan",
                "--out",
                out,
                "suite.yaml",
            ])
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    assert_eq!(
        ["1", "2", "3"]
            .map(start)
            .map(|mut run| run.wait().unwrap().code()),
        [Some(0); 3]
    );
    assert_eq!(sandbox.read("compiled").len(), 1);
}

#[test]
fn a_failed_build_breaks_its_tests_and_shows_the_compilers_words() {
    let run = sandbox()
        .write("word.h", "#error no word\n")
        .harness("run --sanitizer lsan suite.yaml")
        .exits(3)
        .says("the build `app` failed")
        .says("no word");
    run.has_statuses(&["broken", "broken"]);
}

#[test]
fn a_build_can_be_any_command() {
    let suite = "
builds: [{name: app, command: 'echo >> compiled; ${cc} ${sanitizer_flags} main.c -o ${output}', inputs: [main.c, word.h]}]
tests: [{name: a, command: ['${build.app}']}]";
    let sandbox = sandbox();
    assert_eq!(
        [1, 2].map(|_| sandbox
            .run_suite("--sanitizer asan", suite)
            .exits(0)
            .output()),
        ["one\n"; 2]
    );
    assert_eq!(sandbox.read("compiled").len(), 1);
    sandbox
        .run_suite("", suite)
        .exits(2)
        .says("needs a sanitizer");
}
