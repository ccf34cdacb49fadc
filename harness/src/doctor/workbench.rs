//! Provides a temporary folder with a leaking program's source, and builds that program.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tempfile::TempDir;

use super::command::{self, CommandError};
use crate::error::{FileContext, Result};
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::toolchain::{LinkError, Linked, Toolchain};

/// The function in leak.c that leaks.
pub const LEAKING_FUNCTION: &str = "doctor_planted_leak";
const SOURCE_FILE: &str = "leak.c";
const RULE_FILE: &str = "leak.supp";

/// Why the leaking program could not be built.
#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Flags(#[from] LinkError),
    #[error(transparent)]
    Compiler(#[from] CommandError),
}

/// The folder in which the doctor builds and runs things. Dropping it removes the folder.
pub struct Workbench {
    folder: TempDir,
    /// The executable of this process, which some checks run again.
    pub harness: PathBuf,
}

impl Workbench {
    pub fn new() -> Result<Self> {
        let parent = env::temp_dir();
        let bench = Self {
            folder: tempfile::tempdir_in(&parent).cannot("create a folder in", &parent)?,
            harness: env::current_exe().cannot("find", "this executable")?,
        };
        bench.write(SOURCE_FILE, include_str!("leak.c"))?;
        let rule = format!("# Planted on purpose.\nleak:{LEAKING_FUNCTION}\n");
        bench.write(RULE_FILE, &rule)?;
        Ok(bench)
    }

    fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.path().join(name);
        fs::write(&path, content).cannot("write", &path)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The file whose one rule excuses the planted leak.
    pub fn rule_file(&self) -> PathBuf {
        self.path().join(RULE_FILE)
    }

    /// Builds the leaking program with the flags that a suite's builds get, and returns its path.
    pub fn build(
        &self,
        toolchain: &Toolchain,
        sanitizer: Sanitizer,
    ) -> Result<PathBuf, BuildError> {
        let program = self.path().join(format!("planted-{sanitizer}"));
        let sanitizers = Sanitizers::from_iter([sanitizer]);
        let mut arguments = toolchain.link_flags(&sanitizers, Linked::Program)?;
        arguments.push(self.path().join(SOURCE_FILE).into());
        arguments.push("-o".into());
        arguments.push(program.clone().into());
        command::run_compiler(&toolchain.cc, &arguments)?;
        Ok(program)
    }
}
