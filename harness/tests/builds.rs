//! Build steps and their cache.

use std::process::Stdio;

use crate::support::Sandbox;

const SUITE: &str = r"
builds:
  - {name: app, sources: [main.c], flags: [-O1]}
tests:
  - {name: a, command: ['${build.app}']}
  - {name: b, command: ['${build.app}']}
";

const MAIN: &str = r#"
#include <stdio.h>
#include "word.h"
int main(void) { return puts(WORD) < 0; }
"#;

/// A compiler that adds a line to the file `compiled` for each compilation.
const COUNTING_COMPILER: &str = r#"
case "$*" in *' -c '*) echo >> compiled;; esac
exec gcc "$@"
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("suite.yaml", SUITE)
        .write("main.c", MAIN)
        .write("word.h", "#define WORD \"one\"\n")
        .write("cc.sh", COUNTING_COMPILER)
        .write("compiled", "");
    sandbox
}

fn compilations(sandbox: &Sandbox) -> usize {
    sandbox.read("compiled").lines().count()
}

#[test]
fn a_build_runs_again_only_when_a_header_or_the_sanitizer_changes() {
    let sandbox = project();
    let run = |sanitizer: &str| {
        let line = format!("run --cc 'sh cc.sh' --sanitizer {sanitizer} suite.yaml");
        sandbox.harness(&line).exits(0)
    };
    for (sanitizer, total) in [("lsan", 1), ("lsan", 1), ("ubsan", 2), ("lsan", 2)] {
        run(sanitizer);
        assert_eq!(compilations(&sandbox), total);
    }
    sandbox.write("word.h", "#define WORD \"two\"\n");
    assert_eq!(run("lsan").output(), "two\n");
    assert_eq!(compilations(&sandbox), 3);
}

#[test]
fn runs_that_share_a_suite_build_it_once() {
    let sandbox = project();
    let mut runs = Vec::new();
    for out in ["1", "2", "3"] {
        let mut command = sandbox.command(["run", "--cc", "sh cc.sh", "--sanitizer", "asan"]);
        command.args(["--out", out, "suite.yaml"]);
        runs.push(command.stdout(Stdio::null()).spawn().unwrap());
    }
    for mut run in runs {
        assert_eq!(run.wait().unwrap().code(), Some(0));
    }
    assert_eq!(compilations(&sandbox), 1);
}

#[test]
fn a_failed_build_breaks_its_tests_and_shows_the_compilers_words() {
    project()
        .write("word.h", "#error no word\n")
        .harness("run --sanitizer lsan suite.yaml")
        .exits(3)
        .says("the build `app` failed")
        .says("no word")
        .has_statuses(&["broken", "broken"]);
}

#[test]
fn a_build_can_be_any_command() {
    let suite = r"
        builds:
          - name: app
            command: echo >> compiled; ${cc} ${sanitizer_flags} main.c -o ${output}
            inputs: [main.c, word.h]
        tests:
          - {name: a, command: ['${build.app}']}";
    let sandbox = project();
    for _ in 0..2 {
        let run = sandbox.run_suite("--sanitizer asan", suite).exits(0);
        assert_eq!(run.output(), "one\n");
    }
    assert_eq!(compilations(&sandbox), 1);
    sandbox
        .run_suite("", suite)
        .exits(2)
        .says("needs a sanitizer");
}
