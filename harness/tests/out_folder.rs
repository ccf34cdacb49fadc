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

    // This test is named `sh`, so it does not simply overwrite the logs of `app`.
    let run = sandbox.harness("exec -- sh -c ./app").exits(0);
    assert!(run.list("findings").is_empty());
    assert!(!sandbox.path("harness-out/logs/001-app").exists());
    assert_eq!(run.file("notes.txt"), "mine");
    assert_eq!(run.file("logs/mine/a.log"), "mine");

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

    // A file with the name of a report is set aside, and a second run leaves it there.
    sandbox
        .harness("exec --out theirs -- ./app")
        .exits(0)
        .says("it is now theirs/junit.xml.orig");
    assert!(sandbox.read("theirs/junit.xml").contains("<testsuites"));
    sandbox.harness("exec --out theirs -- ./app").exits(0);

    // Nothing is written through a link in place of harness's list of its files.
    fs::create_dir(sandbox.path("linked")).unwrap();
    let list = sandbox.path("linked/.harness-files");
    symlink("../theirs/junit.xml.orig", list).unwrap();
    sandbox
        .harness("exec --out linked -- ./app")
        .exits(2)
        .says("cannot write to the output folder");

    // Nothing is removed through a link in place of `logs`.
    sandbox.harness("exec -- ./app").exits(0);
    fs::remove_dir_all(sandbox.path("harness-out/logs")).unwrap();
    symlink("../theirs", sandbox.path("harness-out/logs")).unwrap();
    sandbox.harness("exec -- ./app").exits(0);
    assert_eq!(sandbox.read("theirs/junit.xml.orig"), "mine");
    assert_eq!(sandbox.read("theirs/001-app/notes"), "mine");

    // A CI artifact comes back without its hidden files, and is still usable.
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
    let shell_syntax = "$(touch escaped); `touch escaped`";
    let too_long = "n".repeat(300);
    let mut suite = String::from("tests:\n");
    for name in ["../../escaped", "..", "/", shell_syntax, "-rf", &too_long] {
        suite += &format!("- {{name: '{name}', command: ./app}}\n");
    }
    let sandbox = Sandbox::with_ubsan_pressure();
    let run = sandbox.run_suite("", &suite).exits(0);
    for logs in run.column("tests", "logs") {
        let folder = run.out.join(logs).canonicalize().unwrap();
        assert_eq!(folder.parent().unwrap(), run.out.join("logs"));
    }

    let reproduce = run.column("tests", "reproduce")[3];
    sandbox
        .shell(reproduce)
        .exits(0)
        .says(shell_syntax)
        .says("1 test in");
    assert!(!sandbox.path("escaped").exists());
}
