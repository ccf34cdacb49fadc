//! A scratch folder for one test, and the ways to call harness in it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Cc, HARNESS, Outcome, compile};

const DEFAULT_OUT: &str = "harness-out";

/// A folder that is removed when the test ends. Names of files are relative to it.
pub struct Sandbox(Arc<tempfile::TempDir>);

impl Sandbox {
    pub fn new() -> Self {
        // Only digits vary, because a random word in a program's path could match a rule.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        let name = format!("e2e-{}-{number}", std::process::id());
        let folder = tempfile::Builder::new()
            .prefix(&name)
            .rand_bytes(0)
            .tempdir();
        Self(Arc::new(folder.unwrap()))
    }

    /// A sandbox with `./app`, which is programs/steps.c built with `flags`.
    pub fn with_app(cc: &Cc, flags: &str) -> Self {
        let sandbox = Self::new();
        sandbox.add_program("app", cc, &format!("steps.c {flags}"));
        sandbox
    }

    /// A sandbox with `./app`, which is programs/pressure.c built with `-fsanitize=SANITIZER`.
    pub fn with_pressure(cc: &Cc, sanitizer: &str) -> Self {
        let sandbox = Self::new();
        sandbox.add_program("app", cc, &format!("pressure.c -fsanitize={sanitizer}"));
        sandbox
    }

    pub fn with_ubsan_pressure() -> Self {
        Self::with_pressure(&Cc::gcc(), "undefined")
    }

    /// Adds what [`compile`] makes of `recipe`.
    pub fn add_program(&self, name: &str, cc: &Cc, recipe: &str) {
        let built = compile(cc, recipe, name);
        let path = self.path(name);
        if fs::hard_link(&built, &path).is_err() {
            duct::cmd!("cp", &built, &path).run().unwrap();
        }
    }

    /// Adds an executable script.
    ///
    /// Another process writes it. A file that this one wrote could still be held open by the fork
    /// of another test's thread, and running it would then fail with "Text file busy".
    pub fn add_script(&self, name: &str, script: &str) {
        duct::cmd!(
            "sh",
            "-c",
            r#"cat >"$0" && chmod 755 "$0""#,
            self.path(name)
        )
        .stdin_bytes(script)
        .run()
        .unwrap();
    }

    /// Adds a GPU of the target gfx90a to a mock of the kernel's topology, in the folder `kfd`.
    pub fn add_mock_gpu(&self, node: u32) {
        self.write(
            &format!("kfd/nodes/{node}/properties"),
            "cpu_cores_count 0\nsimd_count 4\ngfx_target_version 90010\n",
        );
    }

    /// Runs a shell line that sets a test up, and fails if it does.
    #[track_caller]
    pub fn prepare(&self, line: &str) {
        duct::cmd!("sh", "-c", line)
            .dir(self.0.path())
            .stdout_null()
            .run()
            .unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// A call of harness whose environment says nothing about sanitizers, compilers, colour or CI.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(HARNESS);
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("HARNESS_CACHE_DIR", self.path("cache"));
        for name in ["PATH", "HOME"] {
            if let Some(value) = std::env::var_os(name) {
                command.env(name, value);
            }
        }
        command
    }

    /// The outcome of a [`Self::command`] that wrote to the default output folder.
    pub fn outcome(&self, output: &Output) -> Outcome {
        Outcome::new(output, self.path(DEFAULT_OUT)).keeping(&self.0)
    }

    /// Runs harness with the arguments in `line`, which is split as a shell would split it.
    pub fn harness(&self, line: &str) -> Outcome {
        self.harness_with(line, &[])
    }

    /// Like [`Self::harness`], with more variables in the environment.
    pub fn harness_with(&self, line: &str, env: &[(&str, &str)]) -> Outcome {
        let words = shlex::split(line).unwrap();
        let out = match words.iter().position(|word| word == "--out") {
            Some(index) => &words[index + 1],
            None => DEFAULT_OUT,
        };
        let output = self.command(&words).envs(env.iter().copied()).output();
        Outcome::new(&output.unwrap(), self.path(out)).keeping(&self.0)
    }

    /// Runs a shell script in which `$HARNESS` is the binary.
    pub fn shell(&self, script: &str) -> Outcome {
        self.shell_under(&[], script)
    }

    /// Like [`Self::shell`], with the shell started by the command `launcher`.
    pub fn shell_under(&self, launcher: &[&str], script: &str) -> Outcome {
        let words = [launcher, &["sh", "-c", script]].concat();
        let output = Command::new(words[0])
            .args(&words[1..])
            .current_dir(self.0.path())
            .env_clear()
            .env("HARNESS", HARNESS)
            .env("PATH", std::env::var_os("PATH").unwrap())
            .output();
        self.outcome(&output.unwrap())
    }

    /// Writes `suite.yaml`, and runs it with `flags`.
    pub fn run_suite(&self, flags: &str, suite: &str) -> Outcome {
        self.write("suite.yaml", suite);
        self.harness(&format!("run {flags} suite.yaml"))
    }
}
