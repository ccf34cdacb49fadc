//! A temporary folder in which the doctor builds and runs things.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use crate::error::{FileContext, Result};
use crate::sanitizer::Sanitizer;
use crate::toolchain::{Compiler, Toolchain};

const PATIENCE: Duration = Duration::from_secs(60);
const SOURCE: &str = "leak.c";
const RULE_FILE: &str = "leak.supp";
/// The function in leak.c that leaks.
pub const LEAKER: &str = "doctor_planted_leak";

pub struct Workbench {
    folder: tempfile::TempDir,
    pub harness: PathBuf,
}

impl Workbench {
    pub fn new() -> Result<Self> {
        let temporary = std::env::temp_dir();
        let folder = tempfile::tempdir_in(&temporary).cannot("create a folder in", &temporary)?;
        let rule = format!("# Planted on purpose.\nleak:{LEAKER}\n");
        for (name, content) in [(SOURCE, include_str!("leak.c")), (RULE_FILE, &rule)] {
            let path = folder.path().join(name);
            std::fs::write(&path, content).cannot("write", path)?;
        }
        Ok(Self {
            folder,
            harness: std::env::current_exe().cannot("find", "this executable")?,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn rule_file(&self) -> PathBuf {
        self.path().join(RULE_FILE)
    }

    /// Builds the leaking program with the flags that a suite's builds get.
    pub fn build(&self, toolchain: &Toolchain, sanitizer: Sanitizer) -> Result<PathBuf, String> {
        let program = self.path().join(format!("planted-{sanitizer}"));
        let mut arguments = toolchain.link_flags(&[sanitizer].into_iter().collect(), false)?;
        arguments.extend([
            self.path().join(SOURCE).into(),
            "-o".into(),
            program.clone().into(),
        ]);
        ask(&toolchain.cc, arguments).map(|_| program)
    }
}

/// What the compiler prints, or its complaint.
pub fn ask(
    compiler: &Compiler,
    arguments: impl IntoIterator<Item = OsString>,
) -> Result<String, String> {
    let output = finish(&duct::cmd(
        &compiler.words[0],
        compiler.words[1..].iter().cloned().chain(arguments),
    ))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(complaint(&output)),
    }
}

pub fn finish(command: &duct::Expression) -> Result<Output, String> {
    let attempt = || {
        let handle = command
            .stdin_null()
            .stdout_capture()
            .stderr_capture()
            .unchecked()
            .start()?;
        let output = handle.wait_timeout(PATIENCE)?.cloned();
        output.map_or_else(
            || handle.kill().and(Err(std::io::ErrorKind::TimedOut.into())),
            Ok,
        )
    };
    attempt().map_err(|error| error.to_string())
}

pub fn complaint(output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    said.lines()
        .find(|line| !line.trim().is_empty())
        .map_or_else(|| output.status.to_string(), Into::into)
}
