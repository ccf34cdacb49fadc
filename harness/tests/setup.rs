//! `init`, `doctor`, `completions` and `man`, and where harness may be installed.

use std::fs;
use std::os::unix::fs::symlink;

use rstest::rstest;

use crate::support::{Cc, Sandbox, repository, skip};

fn count_files(sandbox: &Sandbox, folder: &str) -> usize {
    fs::read_dir(sandbox.path(folder)).unwrap().count()
}

#[test]
fn init_writes_every_shipped_file() {
    let sandbox = Sandbox::new();
    sandbox
        .harness("init 'new/a b'")
        .exits(0)
        .says("kept 0")
        .says("--sanitizer lsan 'new/a b/suites/rocprof.yaml'");
    for folder in ["suites", "suppressions"] {
        let written = sandbox.path("new/a b").join(folder);
        let comparison = duct::cmd!("diff", "-r", repository(folder), written);
        comparison.run().unwrap();
    }
    sandbox
        .harness("list 'new/a b/suites/planted-bugs.yaml'")
        .exits(0)
        .says("no-bug");
}

#[test]
fn init_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .write("suites/rocprof.yaml", "mine")
        .harness("init")
        .exits(0)
        .says("kept  suites/rocprof.yaml (differs")
        .says("wrote suites/planted-bugs.yaml");
    sandbox
        .harness("init")
        .exits(0)
        .says("Wrote 0 files")
        .says("planted-bugs.yaml (same as shipped)");
    assert_eq!(sandbox.read("suites/rocprof.yaml"), "mine");
}

#[test]
fn init_writes_through_no_link() {
    let sandbox = Sandbox::new();
    for folder in ["elsewhere", "suites"] {
        fs::create_dir(sandbox.path(folder)).unwrap();
    }
    // One link stands in for a folder, and one that dangles for a file.
    symlink("elsewhere", sandbox.path("suppressions")).unwrap();
    symlink("../elsewhere/absent", sandbox.path("suites/rocprof.yaml")).unwrap();
    sandbox
        .harness("init")
        .exits(0)
        .says("kept  suppressions (a symbolic link")
        .says("kept 2");
    assert_eq!(count_files(&sandbox, "elsewhere"), 0);
}

#[test]
fn init_refuses_a_file_for_its_folder() {
    Sandbox::new()
        .write("file", "")
        .harness("init file")
        .exits(2)
        .says("cannot create file");
}

#[rstest]
fn completions_offer_only_public_commands(
    #[values("bash", "zsh", "fish", "elvish", "powershell")] shell: &str,
) {
    let script = Sandbox::new()
        .harness(&format!("completions {shell}"))
        .exits(0)
        .says("doctor")
        .says("sanitizer");
    for hidden in ["__supervise", "__host"] {
        assert!(!script.stdout.contains(hidden), "{script}");
    }
}

#[test]
fn every_public_command_has_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox.harness("man new/man1").exits(0).says("new/man1");
    let page = |name: &str| fs::read_to_string(sandbox.path(format!("new/man1/{name}.1")));

    let top = page("harness").unwrap();
    assert!(top.contains("Exit codes") && !top.contains("__"), "{top}");
    assert!(page("harness-run").unwrap().contains(r"\-\-sanitizer"));
    assert!(page("harness-suppressions-lint").is_ok());
    assert!(page("harness-__host").is_err());
    // Each page that the first one refers to exists.
    for reference in top.lines().filter_map(|line| line.strip_suffix("(1)")) {
        let name = reference.replace('\\', "");
        assert!(page(&name).is_ok(), "{name} has no page");
    }

    sandbox.write("file", "");
    sandbox.harness("man file").exits(2).says("cannot create");
}

/// What the completion script in `./script` offers when Tab is pressed after `harness WORDS`.
fn offered_by_bash(sandbox: &Sandbox, words: &str) -> String {
    let press_tab = r#"
        . ./script
        COMP_WORDS=(harness WORDS_TYPED)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _harness harness "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo ${COMPREPLY[*]}"#;
    duct::cmd!("bash", "-c", press_tab.replace("WORDS_TYPED", words))
        .dir(sandbox.path(""))
        .read()
        .unwrap()
}

#[test]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    let script = sandbox.harness("completions bash").exits(0);
    sandbox.write("script", script.stdout);
    assert_eq!(offered_by_bash(&sandbox, "doc"), "doctor");
    assert_eq!(offered_by_bash(&sandbox, "run --sani"), "--sanitizer");
    assert_eq!(offered_by_bash(&sandbox, "_"), "");
}

#[rstest]
fn doctor_finds_and_then_suppresses_its_leak(#[values("gcc", "clang")] family: &str) {
    let Some(cc) = Cc::named(family) else { return };
    let sandbox = Sandbox::new();
    // The planted leak must not end up in the summary of a CI job.
    let summary = sandbox.path("summary.md");
    let in_ci = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_STEP_SUMMARY", summary.to_str().unwrap()),
    ];
    sandbox
        .harness_with(&format!("doctor --cc {}", cc.0), &in_ci)
        .exits(0)
        .says(&format!("found in doctor_planted_leak, built by {}", cc.0))
        .says("suppressed by leak:doctor_planted_leak");
    assert_eq!(count_files(&sandbox, ""), 0, "it left something behind");
}

#[test]
fn doctor_gives_the_cure_for_a_missing_compiler() {
    Sandbox::new()
        .harness_with("doctor", &[("CC", "./absent")])
        .exits(3)
        .says("cannot run the compiler `./absent`")
        .says("cure: install gcc")
        .says("does not work");
}

#[rstest]
#[case::beyond_preloading("-static -fno-sanitize=all", "was not found")]
#[case::nameless("-s", "no frame names doctor_planted_leak")]
fn doctor_fails_when_the_chain_is_broken(#[case] flags: &str, #[case] diagnosis: &str) {
    let run = Sandbox::new()
        .write("cc.sh", format!("exec gcc \"$@\" {flags}\n"))
        .harness("doctor --cc 'sh ./cc.sh'")
        .exits(3)
        .says(diagnosis)
        .says("cure: ");
    assert!(!run.stdout.contains("To cure"), "{run}");
}

#[test]
fn doctor_describes_rocm_and_gpus() {
    let sandbox = Sandbox::new();
    sandbox.add_mock_gpu(1);
    let env = [("ROCM_PATH", "rocm"), ("HARNESS_KFD_TOPOLOGY", "kfd")];
    sandbox
        .write("rocm/.info/version", "7.0.2-56\n")
        .harness_with("doctor", &env)
        .exits(0)
        .says("7.0.2 in rocm")
        .says("no shared ASan runtime")
        .says("1: gfx90a");
}

/// Root's `pip install` can put harness among the system's programs, which get no runtime.
#[test]
fn a_system_folder_keeps_no_runtime_from_the_host_or_from_a_program_with_a_plugin() {
    const LAUNCHER: &[&str] = &["unshare", "-rm"];
    const INSTALL: &str = "mount -t tmpfs none /usr/sbin && cp $HARNESS app /usr/sbin";
    let sandbox = Sandbox::with_app(&Cc::gcc(), "");
    if sandbox.shell_under(LAUNCHER, INSTALL).code != 0 {
        return skip("mount-namespaces");
    }
    let installed = |arguments: &str| {
        let script = format!("{INSTALL} && /usr/sbin/harness {arguments}");
        sandbox.shell_under(LAUNCHER, &script)
    };

    let suite = repository("suites/planted-bugs.yaml");
    let arguments = format!("run --sanitizer lsan --filter '^growth-with-each-attach$' '{suite}'");
    let in_checkout = sandbox.harness(&arguments).exits(1);
    let fingerprints = in_checkout.column("findings", "fingerprint");
    let in_system = installed(&arguments).exits(1);
    assert_eq!(in_system.column("findings", "fingerprint"), fingerprints);

    sandbox
        .write("plugin.c", "void work(void) {}")
        .prepare("gcc -shared -fPIC plugin.c -o plugin.so");
    installed("exec --sanitizer lsan -- /usr/sbin/app call ./plugin.so work leak")
        .has_statuses(&["failed"]);
}
