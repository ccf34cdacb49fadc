//! The symbolizer that clang's runtimes share. All of it runs against the real llvm-symbolizer.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rstest::rstest;

use crate::support::{Cc, Outcome, Sandbox, has};

const NO_RULE_WORKS: &str = "cannot name functions";

/// With `./app`, a rule for `vendor_leak`, and `./llvm-symbolizer-spy`, which runs `first` and notes what it is asked.
fn sandbox(flags: &str, first: &str) -> Option<Sandbox> {
    let cc = Cc::named("clang")?;
    let real = cc.0.replace("clang", "llvm-symbolizer");
    let sandbox = has(&real).then(|| Sandbox::with_app(&cc, flags))?;
    let notes = sandbox.path("asked").display().to_string();
    let spy = format!(
        "#!/bin/sh\n{first}\necho \"started $$\" >>{notes}\ntee -a {notes} | {real} \"$@\"\n"
    );
    sandbox
        .write("a.supp", "leak:vendor_leak\n")
        .write("spy", spy);
    // Through cp, because a file that this process wrote could be held open by another thread's fork when it is run.
    fs::set_permissions(sandbox.path("spy"), fs::Permissions::from_mode(0o755)).unwrap();
    duct::cmd!("cp", "spy", "llvm-symbolizer-spy")
        .dir(sandbox.path(""))
        .run()
        .unwrap();
    Some(sandbox)
}

fn run_with_spy(sandbox: &Sandbox, commands: &[&str]) -> Outcome {
    let test = |(at, command)| serde_json::json!({ "name": format!("t{at}"), "command": command });
    let suite =
        serde_json::json!({ "tests": commands.iter().enumerate().map(test).collect::<Vec<_>>() });
    let option = format!(
        "external_symbolizer_path={}",
        sandbox.path("llvm-symbolizer-spy").display()
    );
    let line = "run -j1 --sanitizer asan --suppressions a.supp suite.yaml";
    sandbox
        .write("suite.yaml", suite.to_string())
        .harness_with(line, &[("ASAN_OPTIONS", &option)])
}

#[rstest]
#[case("-fsanitize=address,undefined", "vendor-leak leak overflow")]
#[case("-fsanitize=address -shared-libsan", "use-after-free")]
#[case("-fsanitize=leak", "vendor-leak leak")]
#[case("-fsanitize=thread", "race")]
fn reports_are_the_same_with_and_without_it(#[case] flags: &str, #[case] steps: &str) {
    let Some(sandbox) = sandbox(flags, "") else {
        return;
    };
    let suite = format!(
        "tests: [{{name: cold, command: ./app {steps}}}, {{name: warm, command: ./app {steps}}}]"
    );
    let [shared, alone] = ["", "--no-symbolizer-cache"].map(|flag| {
        sandbox
            .run_suite(&format!("-j1 --suppressions a.supp {flag}"), &suite)
            .exits(1)
    });
    let addresses_and_ids = regex::Regex::new(r"0x[0-9a-f]{9,}|(==|pid.?[=:]|tid=)\d+").unwrap();
    for part in ["findings", "rules"] {
        let text = |run: &Outcome| {
            addresses_and_ids
                .replace_all(&run.report[part].to_string(), "")
                .into_owned()
        };
        assert_eq!(text(&shared), text(&alone));
    }
    assert!(
        shared.report["findings"].to_string().contains("steps.c"),
        "{shared}"
    );
}

#[test]
fn one_symbolizer_is_asked_each_address_once_for_all_tests_and_copies() {
    let Some(sandbox) = sandbox("-fsanitize=address", "") else {
        return;
    };
    // Not `app` itself, which changes whenever another test links to it.
    duct::cmd!("sh", "-c", "cp app own && cp app copy")
        .dir(sandbox.path(""))
        .run()
        .unwrap();
    run_with_spy(
        &sandbox,
        &[
            "./own vendor-leak",
            "./own vendor-leak",
            "./copy vendor-leak",
            "./own leak",
        ],
    )
    .has_statuses(&["passed", "passed", "passed", "failed"]);

    let asked = sandbox.read("asked");
    let (starts, requests): (Vec<_>, Vec<_>) =
        asked.lines().partition(|line| line.starts_with("started"));
    let distinct: std::collections::HashSet<_> = requests.iter().collect();
    assert!(
        starts.len() == 1 && requests.len() > 3 && distinct.len() == requests.len(),
        "{asked}"
    );
    assert!(!asked.contains("/copy"), "{asked}");
    assert!(
        !fs::exists(starts[0].replace("started ", "/proc/")).unwrap(),
        "the symbolizer outlived the run"
    );
}

#[test]
fn a_file_with_the_same_build_id_but_other_names_gets_its_own_answers() {
    let Some(sandbox) = sandbox("-fsanitize=address", "") else {
        return;
    };
    let rename = "sed s/vendor_leak/vendor_leek/g app";
    let commands = [
        "cp app used && ./used vendor-leak",
        &format!("{rename} >twin && chmod +x twin && ./twin vendor-leak"),
        &format!("{rename} >used && ./used vendor-leak"),
        "cat app >used && ./used vendor-leak",
    ];
    run_with_spy(&sandbox, &commands)
        .has_statuses(&["passed", "failed", "failed", "passed"])
        .says("vendor_leek");
}

#[rstest]
#[case::its_symbolizer_dies("[ -n \"$HARNESS_PROBE\" ] || exit 1", "")]
#[case::its_socket_is_gone("", "rm -f \"$(dirname \"${LD_PRELOAD%%:*}\")/private/symbols\";")]
#[case::the_stand_in_is_gone("", "rm -f \"$(dirname \"${LD_PRELOAD%%:*}\")/llvm-symbolizer\";")]
fn the_real_symbolizer_takes_over(#[case] first: &str, #[case] damage: &str) {
    let Some(sandbox) = sandbox("-fsanitize=address", first) else {
        return;
    };
    let commands =
        ["vendor-leak", "leak"].map(|step| format!("{damage} ./app {step}").replace("${", "$${"));
    run_with_spy(&sandbox, &[&commands[0], &commands[1]])
        .has_statuses(&["passed", "failed"])
        .says("planted_leak");
    assert_eq!(sandbox.read("asked").matches("started").count(), 2);
}

#[test]
fn a_symbolizer_that_never_works_leaves_the_test_unchecked() {
    let Some(sandbox) = sandbox("-fsanitize=address", "exit 1") else {
        return;
    };
    run_with_spy(&sandbox, &["./app"])
        .has_statuses(&["unchecked"])
        .says(NO_RULE_WORKS);
    let missing = [("ASAN_SYMBOLIZER_PATH", "/nowhere/llvm-symbolizer")];
    sandbox
        .harness_with("exec ./app", &missing)
        .has_statuses(&["unchecked"])
        .says(NO_RULE_WORKS);
}

#[test]
fn the_runtime_still_closes_the_programs_descriptors_for_its_symbolizer() {
    let Some(sandbox) = sandbox("-fsanitize=address", "[ ! -e /proc/$$/fd/300 ] || exit 1") else {
        return;
    };
    let option = [("ASAN_SYMBOLIZER_PATH", "./llvm-symbolizer-spy")];
    let line = "exec --no-symbolizer-cache --suppressions a.supp -- bash -c './app vendor-leak 300</dev/null'";
    sandbox
        .harness_with(line, &option)
        .has_statuses(&["passed"]);
    assert!(sandbox.read("asked").contains("CODE"));
}

#[test]
fn a_debug_file_that_appears_or_changes_is_read_again() {
    let Some(sandbox) = sandbox("-fsanitize=address", "") else {
        return;
    };
    let strip = |from: &str| {
        format!(
            "objcopy --only-keep-debug {from} names && objcopy -S --add-gnu-debuglink=names {from} {from}-bare"
        )
    };
    let commands = [
        &format!(
            "{} && mv names aside && ./app-bare vendor-leak",
            strip("app")
        ),
        "mv aside names && ./app-bare vendor-leak",
        &format!(
            "sed s/vendor_leak/vendor_leek/g app >twin && chmod +x twin && {} && ./twin-bare vendor-leak",
            strip("twin")
        ),
    ];
    run_with_spy(&sandbox, &commands)
        .has_statuses(&["failed", "passed", "failed"])
        .says("vendor_leek");
}

#[test]
fn split_debug_info_is_found_from_the_tests_own_folder() {
    let (Some(cc), sandbox) = (Cc::named("clang"), Sandbox::new()) else {
        return;
    };
    let source = "#include <stdlib.h>\nvoid *volatile sink;\n\
                  static inline void vendor_inlined(void) { sink = malloc(9); sink = 0; }\nint main(void) { vendor_inlined(); }";
    sandbox
        .write("sub/a.c", source)
        .write("sub/a.supp", "leak:vendor_inlined\n");
    let flags = "-g -O2 -gsplit-dwarf -gno-pubnames -fdebug-compilation-dir=. -fsanitize=address a.c -o app";
    duct::cmd(&cc.0, flags.split(' '))
        .dir(sandbox.path("sub"))
        .run()
        .unwrap();
    sandbox.write(
        "sub/suite.yaml",
        "suppressions: a.supp\ntests: [{name: a, command: [./app]}]",
    );
    sandbox.harness("run sub/suite.yaml").exits(0);
}

#[test]
fn a_runtime_obeys_only_its_own_variable() {
    let Some(sandbox) = sandbox("-fsanitize=leak", "exit 1") else {
        return;
    };
    let run = |variable| sandbox.harness_with("exec ./app", &[(variable, "./llvm-symbolizer-spy")]);
    run("ASAN_SYMBOLIZER_PATH").has_statuses(&["passed"]);
    run("LSAN_SYMBOLIZER_PATH").has_statuses(&["unchecked"]);
}
