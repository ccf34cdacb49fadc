//! What the end-to-end tests share: a scratch folder, real compilers, and the real binary.

mod compile;
mod outcome;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub use compile::{Cc, compile, programs_folder};
pub use outcome::Outcome;

pub const HARNESS: &str = env!("CARGO_BIN_EXE_harness");

pub fn repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Says that a test is skipped for lack of `what`. In CI that is a failure.
pub fn skip(what: &str) {
    assert!(
        std::env::var_os("CI").is_none(),
        "{what} is missing, and CI must have it"
    );
    skip_anywhere(what);
}

/// For what CI cannot install.
pub fn skip_anywhere(what: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    // Not eprintln!, which the test runner would swallow.
    std::io::stderr()
        .write_all(format!("skipped {test}: needs {what}\n").as_bytes())
        .unwrap();
}

pub fn has(program: &str) -> bool {
    which::which(program).is_ok() || {
        skip(program);
        false
    }
}

/// Fails after a minute.
pub fn eventually(mut condition: impl FnMut() -> bool) {
    assert!((0..6000).any(|_| condition() || {
        std::thread::sleep(Duration::from_millis(10));
        false
    }));
}

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        // Digits only: a random word in a program's path could match a rule.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!(
            "e2e-{}-{}",
            std::process::id(),
            NEXT.fetch_add(1, Ordering::Relaxed)
        );
        Self(
            tempfile::Builder::new()
                .prefix(&name)
                .rand_bytes(0)
                .tempdir()
                .unwrap(),
        )
    }

    /// With `./app`, which is programs/steps.c.
    pub fn with_app(cc: &Cc, flags: &str) -> Self {
        let sandbox = Self::new();
        sandbox.add_program("app", cc, &format!("steps.c {flags}"));
        sandbox
    }

    /// With `./app`, which is programs/pressure.c.
    pub fn with_pressure(cc: &Cc, sanitizer: &str) -> Self {
        let sandbox = Self::new();
        sandbox.add_program("app", cc, &format!("pressure.c -fsanitize={sanitizer}"));
        sandbox
    }

    pub fn with_ubsan_pressure() -> Self {
        Self::with_pressure(&Cc::gcc(), "undefined")
    }

    pub fn add_program(&self, name: &str, cc: &Cc, recipe: &str) {
        // A link, because a copy could be held open by another thread's fork when it is run.
        let (built, path) = (compile(cc, recipe, name), self.path(name));
        fs::hard_link(&built, &path)
            .or_else(|_| duct::cmd!("cp", &built, &path).run().map(drop))
            .unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// harness, in an environment that says nothing about sanitizers, compilers, colours or CI.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(HARNESS);
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("HARNESS_CACHE_DIR", self.path("cache"));
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"));
        command
    }

    /// Runs harness with a shell-like argument line.
    pub fn harness(&self, line: &str) -> Outcome {
        self.harness_with(line, &[])
    }

    pub fn harness_with(&self, line: &str, env: &[(&str, &str)]) -> Outcome {
        let words = shlex::split(line).unwrap();
        let out = words
            .iter()
            .position(|word| word == "--out")
            .map_or("harness-out", |at| &words[at + 1]);
        Outcome::new(
            &self
                .command(&words)
                .envs(env.iter().copied())
                .output()
                .unwrap(),
            self.path(out),
        )
    }

    /// Runs a script in which `$HARNESS` is the binary.
    pub fn shell(&self, script: &str) -> Outcome {
        self.shell_under(&[], script)
    }

    pub fn shell_under(&self, launcher: &[&str], script: &str) -> Outcome {
        let words = [launcher, &["sh", "-c", script]].concat();
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(self.0.path())
            .env_clear()
            .env("HARNESS", HARNESS);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        Outcome::new(&command.output().unwrap(), self.path("harness-out"))
    }

    /// Writes `suite.yaml`, and runs it.
    pub fn run_suite(&self, flags: &str, suite: &str) -> Outcome {
        self.write("suite.yaml", suite)
            .harness(&format!("run {flags} suite.yaml"))
    }
}
