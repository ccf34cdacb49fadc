//! Children that only fork, in programs whose libraries keep threads, as the rocprofiler SDK does.

use rstest::rstest;

use crate::support::{Cc, Sandbox};

#[rstest]
fn a_worker_that_is_restarted_in_the_child_causes_no_false_leak_and_no_hang(
    #[values("leak", "address")] sanitizer: &str,
) {
    let sandbox = Sandbox::new();
    let gcc = Cc::gcc();
    sandbox.add_program(
        "libworker.so",
        &gcc,
        "restarted_worker.c -shared -fPIC -pthread",
    );
    sandbox.write(
        "app.c",
        "#include <stdlib.h>
         #include <sys/wait.h>
         #include <unistd.h>
         void *volatile lost;
         int main(int argc, char **argv) {
           int status;
           if (fork() == 0) {
             if (argc > 1) lost = malloc(77);
             lost = 0;
             exit(0);
           }
           return wait(&status) < 0 || status;
         }",
    );
    sandbox.prepare(&format!(
        "gcc -g -fsanitize={sanitizer} app.c -o app -Wl,--no-as-needed $PWD/libworker.so"
    ));
    let suite = "tests: [{name: clean, command: ./app}, {name: leaky, command: ./app leak}]";
    let run = sandbox
        .run_suite("", suite)
        .has_statuses(&["passed", "failed"]);
    assert_eq!(run.numbers("findings", "bytes"), [77]);
}

#[test]
fn what_running_python_code_holds_before_an_exec_is_no_leak() {
    const PYTHON: &str = "/usr/bin/python3";
    if !crate::support::has(PYTHON) {
        return;
    }
    let script = "import os
def run(words):
    held = 'x' * len(os.getcwd()) + 'y'
    os.execv(words[0], words)
run(['/bin/true'])
";
    let sandbox = Sandbox::new();
    sandbox.write("launcher.py", script);
    sandbox
        .harness(&format!(
            "exec --sanitizer lsan --preload-runtime -- {PYTHON} launcher.py"
        ))
        .has_statuses(&["passed"]);
}
