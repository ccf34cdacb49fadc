//! How a test is skipped on a machine that lacks what it needs.

use std::io::Write;

/// The variable that lists, with commas between them, the needs that CI may lack.
const ACCEPTED_SKIPS: &str = "HARNESS_ACCEPTED_SKIPS";

/// Says that the current test is skipped for lack of `need`.
///
/// `need` is a short name: that of a program, `root` or `mount-namespaces`. With `CI` set the test
/// fails instead, unless `HARNESS_ACCEPTED_SKIPS` names the need, so that CI never tests less than
/// its script admits.
pub fn skip(need: &str) {
    if std::env::var_os("CI").is_some() {
        let accepted = std::env::var(ACCEPTED_SKIPS).unwrap_or_default();
        assert!(
            accepted.split(',').any(|name| name.trim() == need),
            "this test needs `{need}`: provide it, or name it in {ACCEPTED_SKIPS}"
        );
    }
    let thread = std::thread::current();
    let line = format!("skipped {}: needs {need}\n", thread.name().unwrap_or("?"));
    // The test runner would swallow what `eprintln!` prints in a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether `program` is on `PATH`. If it is not, the test is skipped, and should return.
pub fn has(program: &str) -> bool {
    let is_found = which::which(program).is_ok();
    if !is_found {
        skip(program);
    }
    is_found
}
