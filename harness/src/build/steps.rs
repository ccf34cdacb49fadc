//! The commands that make up a build: how they are worded, and how they are run.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::error::BuildFailure;
use super::headers;
use crate::sanitizer::Sanitizers;
use crate::sys::helper;
use crate::text;
use crate::toolchain::{Compiler, LinkError, Linked, Toolchain};

/// One command of a build, as a program and its arguments.
pub type Step = Vec<OsString>;

/// A build from `sources`, with all its variables replaced by their values.
pub struct Compilation<'a> {
    pub toolchain: &'a Toolchain,
    pub sanitizers: &'a Sanitizers,
    /// The sources are relative to this folder.
    pub suite_folder: &'a Path,
    pub sources: Vec<OsString>,
    /// These are given both to the compiler and to the linker.
    pub flags: Vec<OsString>,
    /// These follow the object files when linking.
    pub link: Vec<OsString>,
    pub linked: Linked,
}

impl Compilation<'_> {
    /// Returns a step for each source, and then the one that links `output`.
    pub fn steps(&self, workspace: &Path, output: &Path) -> Result<Vec<Step>, LinkError> {
        let mut steps = Vec::new();
        let mut objects = Vec::new();
        for (index, source) in self.sources.iter().enumerate() {
            let object = headers::object_file(workspace, index);
            steps.push(self.compile_step(source, &object));
            objects.push(object.into());
        }
        steps.push(self.link_step(objects, output)?);
        Ok(steps)
    }

    fn compile_step(&self, source: &OsStr, object: &Path) -> Step {
        let mut step = compiler_for(self.toolchain, source).words.clone();
        step.extend(self.toolchain.compile_flags(self.sanitizers));
        step.extend_from_slice(&self.flags);
        step.extend(["-fPIC", "-pthread", "-MD", "-c"].map(OsString::from));
        // An absolute path puts a name into the debug info that an editor can open from anywhere.
        step.push(self.suite_folder.join(source).into());
        step.extend(["-o".into(), object.into()]);
        step
    }

    fn link_step(&self, objects: Vec<OsString>, output: &Path) -> Result<Step, LinkError> {
        let linker = if self.sources.iter().all(|source| is_c(source)) {
            &self.toolchain.cc
        } else {
            &self.toolchain.cxx
        };
        let mut step = linker.words.clone();
        step.extend(self.toolchain.link_flags(self.sanitizers, self.linked)?);
        step.extend_from_slice(&self.flags);
        step.extend(objects);
        step.extend_from_slice(&self.link);
        if self.linked == Linked::Library {
            step.push("-shared".into());
        }
        step.extend(["-pthread".into(), "-o".into(), output.into()]);
        Ok(step)
    }
}

pub fn compiler_for<'a>(toolchain: &'a Toolchain, source: &OsStr) -> &'a Compiler {
    if is_c(source) {
        &toolchain.cc
    } else {
        &toolchain.cxx
    }
}

/// Assembly counts as C, and every other source as C++.
fn is_c(source: &OsStr) -> bool {
    let extension = Path::new(source).extension().and_then(OsStr::to_str);
    matches!(extension, Some("c" | "s" | "S"))
}

/// Runs a step in the suite's folder.
pub fn run(step: &[OsString], suite_folder: &Path) -> Result<(), BuildFailure> {
    let (name, arguments) = step.split_first().ok_or(BuildFailure::EmptyCommand)?;
    let program = if name.as_encoded_bytes().contains(&b'/') {
        suite_folder.join(name).into()
    } else {
        name.clone()
    };
    let command = duct::cmd(&program, arguments)
        .dir(suite_folder)
        .stdin_null()
        .stderr_to_stdout()
        .stdout_capture()
        .unchecked();
    let output =
        helper::run(&command).map_err(|source| BuildFailure::CannotRun { program, source })?;
    if output.status.success() {
        return Ok(());
    }

    let printed = String::from_utf8_lossy(&output.stdout);
    let summary = match printed.lines().find(|line| line.contains("error")) {
        Some(line) => line.into(),
        None => output.status.to_string(),
    };
    let messages = format!("$ {}\n{printed}", text::shell_line(step));
    Err(BuildFailure::StepFailed { summary, messages })
}
