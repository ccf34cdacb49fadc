//! Work grows no faster than the job. These tests count bytes, and the benchmark shows the times.

use std::fs;

use rstest::rstest;

use crate::support::{Cc, Sandbox};

fn with_crowds() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.add_program(
        "crowds",
        &Cc::gcc(),
        "crowds.c -fsanitize=leak -pthread -ldl",
    );
    sandbox
}

/// `counters` holds a process's `io` file, which includes the children that it has waited for.
fn bytes_read(counters: &str) -> u64 {
    let (_, rest) = counters.split_once("rchar:").unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn a_child_of_many_threads_has_only_its_own_leak_and_reads_in_proportion() {
    let sandbox = with_crowds();
    let [few, many] = [120, 1200].map(|threads| {
        let run = sandbox
            .harness(&format!("exec -- ./crowds threads {threads} 1 leak"))
            .exits(1);
        assert_eq!(run.numbers("findings", "bytes"), [77]);
        bytes_read(&run.output())
    });
    assert!(many < 15 * few, "{many} bytes were read, against {few}");
}

#[test]
fn a_reload_records_only_what_is_new_and_no_library_is_missed() {
    const LIBRARIES: usize = 50;
    const RELOADS: usize = 100;
    let sandbox = with_crowds();
    sandbox.write("lib.c", "int answer(void) { return 42; }");
    sandbox.prepare("gcc -shared -fPIC lib.c -o plugin.so");
    for number in 0..LIBRARIES {
        let copy = sandbox.path(format!("lib{number}.so"));
        fs::copy(sandbox.path("plugin.so"), copy).unwrap();
    }
    let run = sandbox
        .harness(&format!("exec -- ./crowds libraries {LIBRARIES} {RELOADS}"))
        .exits(0);
    let logs = run.list("tests")[0]["logs"].as_str().unwrap().to_owned();
    let events = run.file(&format!("{logs}/probe-events"));
    let mut modules: Vec<&str> = events.lines().collect();
    modules.retain(|event| event.contains("\tmodule\t"));
    assert!(
        modules.len() < 3 * (LIBRARIES + RELOADS),
        "{}",
        modules.len()
    );
    for number in 0..LIBRARIES {
        let name = format!("/lib{number}.so");
        assert!(modules.iter().any(|event| event.contains(&name)), "{name}");
    }
}

/// The program's unwind tables grow with its leaks, so reading them for each leak would be quadratic.
#[test]
fn more_leaks_do_not_read_their_program_again() {
    let [few, many] = [30, 300].map(|count| {
        let mut source = String::from("#include <stdlib.h>\nvoid *volatile lost;\n");
        let mut calls = String::new();
        for number in 0..count {
            source += &format!("void leak{number}(void) {{ lost = malloc(8); }}\n");
            calls += &format!("leak{number}();");
        }
        let sandbox = Sandbox::new();
        sandbox
            .write(
                "app.c",
                format!("{source}int main(void) {{ {calls} lost = 0; }}"),
            )
            .prepare("gcc -fsanitize=leak app.c -o app");
        let run = sandbox.shell("$HARNESS exec -- ./app; cat /proc/$$/io >counters");
        assert_eq!(run.list("findings").len(), count);
        bytes_read(&sandbox.read("counters"))
    });
    // A leak's own lines are read a few times, and have a few hundred bytes.
    let per_leak = many.saturating_sub(few) / 270;
    assert!(per_leak < 4000, "each further leak cost {per_leak} bytes");
}

#[test]
fn a_tests_record_does_not_grow_with_the_rules_that_it_leaves_unused() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    let [few, many] = [100, 1000].map(|count| {
        let rules = (0..count).map(|number| format!("# A vendor's.\nleak:vendor{number}_alloc\n"));
        let run = sandbox
            .write("rules.supp", rules.collect::<String>())
            .harness("exec --suppressions rules.supp -- ./app")
            .exits(0);
        assert_eq!(run.numbers("rules", "hits"), vec![0; count]);
        run.file("journal.jsonl").lines().nth(1).unwrap().len()
    });
    assert!(many < few + 100, "{many} bytes, against {few}");
}

/// Each of 30 jobs needs two descriptors, and harness has some of its own.
#[rstest]
#[case::harness_raises_its_own("-Sn", false)]
#[case::fewer_run_at_a_time("-n", true)]
fn more_jobs_than_descriptors_break_no_test_and_change_no_limit(
    #[case] flag: &str,
    #[case] is_throttled: bool,
) {
    // Where they can, all tests wait until the last one has started.
    let wait = if is_throttled {
        "true"
    } else {
        "until [ -e t29 ]; do sleep 0.1; done"
    };
    let has_limit = "ulimit -Sn | grep -qx 64";
    let mut suite = String::from("defaults: {timeout: 60}\ntests:\n");
    for number in 0..30 {
        let command = format!("touch t{number}; {wait}; {has_limit} && ./app");
        suite += &format!("- {{name: t{number}, command: '{command}'}}\n");
    }
    let run = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak")
        .write("suite.yaml", suite)
        .shell(&format!("ulimit {flag} 64; $HARNESS run -j30 suite.yaml"))
        .has_statuses(&["passed"; 30]);
    let notices = run.report["run"]["notices"].to_string();
    assert_eq!(notices.contains("ulimit -Hn"), is_throttled, "{notices}");
}
