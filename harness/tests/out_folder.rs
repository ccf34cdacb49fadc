//! The output folder: other people's files in it, and the names that tests give to its logs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Cc, Sandbox};

#[test]
fn the_output_folder_loses_old_results_and_nothing_else() {
    let sandbox = Sandbox::with_app(&Cc::gcc(), "-fsanitize=leak");
    sandbox.harness("exec -- ./app leak").exits(1);
    sandbox
        .write("harness-out/notes.txt", "mine")
        .write("harness-out/logs/mine/a.log", "mine");
    let run = sandbox.harness("exec -- sh -c ./app").exits(0);
    assert!(run.list("findings").is_empty() && !sandbox.path("harness-out/logs/001-app").exists());
    assert_eq!(
        [run.file("notes.txt"), run.file("logs/mine/a.log")],
        ["mine"; 2]
    );
    sandbox
        .harness("exec --out app/below -- ./app")
        .exits(2)
        .says("cannot create the output folder");
}

#[test]
fn the_output_folder_never_costs_someone_else_a_file() {
    let sandbox = Sandbox::with_ubsan_pressure();
    sandbox
        .write("theirs/junit.xml", "mine")
        .write("theirs/001-app/notes", "mine");
    sandbox
        .harness("exec --out theirs -- ./app")
        .exits(0)
        .says("it is now theirs/junit.xml.orig");
    assert!(sandbox.read("theirs/junit.xml").contains("<testsuites"));
    sandbox.harness("exec --out theirs -- ./app").exits(0);

    fs::create_dir(sandbox.path("linked")).unwrap();
    symlink(
        "../theirs/junit.xml.orig",
        sandbox.path("linked/.harness-files"),
    )
    .unwrap();
    sandbox
        .harness("exec --out linked -- ./app")
        .exits(2)
        .says("cannot write to the output folder");

    sandbox.harness("exec -- ./app").exits(0);
    fs::remove_dir_all(sandbox.path("harness-out/logs")).unwrap();
    symlink("../theirs", sandbox.path("harness-out/logs")).unwrap();
    sandbox.harness("exec -- ./app").exits(0);
    assert_eq!(
        [
            sandbox.read("theirs/junit.xml.orig"),
            sandbox.read("theirs/001-app/notes")
        ],
        ["mine"; 2]
    );

    // As a CI artifact comes back.
    fs::remove_file(sandbox.path("harness-out/.harness-files")).unwrap();
    sandbox.harness("exec -- ./app").exits(0);
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let sandbox = Sandbox::with_ubsan_pressure();
    fs::create_dir(sandbox.path("locked")).unwrap();
    fs::set_permissions(sandbox.path("locked"), fs::Permissions::from_mode(0o555)).unwrap();
    // Permissions do not stop root.
    let out = if nix::unistd::geteuid().is_root() {
        "/proc/self"
    } else {
        "locked"
    };
    sandbox
        .harness(&format!("exec --out {out} -- ./app"))
        .exits(2)
        .says("cannot write to the output folder");
}

#[test]
fn a_name_is_neither_a_path_nor_a_shell_word() {
    let sandbox = Sandbox::with_ubsan_pressure();
    let names = [
        "../../escaped",
        "..",
        "/",
        "$(touch escaped); `touch escaped`",
        "-rf",
        &"n".repeat(300),
    ];
    let tests: Vec<_> = names
        .iter()
        .map(|name| format!("{{name: '{name}', command: ./app}}"))
        .collect();
    let run = sandbox
        .run_suite("", &format!("tests: [{}]", tests.join(", ")))
        .exits(0);
    for logs in run.column("tests", "logs") {
        assert_eq!(
            run.out.join(logs).canonicalize().unwrap().parent(),
            Some(&*run.out.join("logs"))
        );
    }
    let again = sandbox.shell(run.column("tests", "reproduce")[3]).exits(0);
    assert_eq!(again.column("tests", "name"), [names[3]]);
    assert!(!sandbox.path("escaped").exists());
}
