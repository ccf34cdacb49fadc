//! Which runtime a test's plain programs get, and which programs those are.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::commands::{TOOL_LIST, has_slash};
use super::planner::Draft;
use super::{LaunchPlan, PlanError, Planner};
use crate::process::Invocation;
use crate::protocol::split_preload;
use crate::sanitizer::Sanitizer;
use crate::suite::{CommandLine, PreloadRuntime, ProgramKind};
use crate::toolchain::programs;

/// What separates the path of a library from the text around it in an argument or a variable.
const PATH_SEPARATORS: &[u8] = b" :=;,'\"";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuntimeChoice {
    /// The runtime for the workloads that were linked without one.
    pub path: Option<OsString>,
    /// True if the test named the runtime, or wants none.
    is_fixed: bool,
    /// True if the test wants the runtime in interpreters too.
    pub is_asked: bool,
    /// The test's own program, which is a workload even in a system folder.
    pub subject: Option<OsString>,
    /// True if the command would not even load without it, so that the probe cannot add it.
    pub goes_first: bool,
}

impl Planner<'_> {
    /// The choice for one more launch, if `library` turned out to need another runtime.
    pub fn corrected_runtime(&self, plan: &LaunchPlan, library: &Path) -> Option<RuntimeChoice> {
        if plan.runtime.is_fixed {
            return None;
        }
        let path = Some(self.runtime_for(library, &plan.job.command)?.into());
        if path == plan.runtime.path {
            return None;
        }
        Some(RuntimeChoice {
            path,
            is_fixed: true,
            ..plan.runtime.clone()
        })
    }

    /// The runtime that the file at `path` needs, if that is an instrumented library.
    fn runtime_for(&self, path: &Path, command: &Invocation) -> Option<PathBuf> {
        let library = self.binaries.get(path).filter(|binary| binary.is_library)?;
        self.runtimes
            .for_library(&library, command.variable("LD_LIBRARY_PATH").as_deref())
    }

    fn linked_libraries(&self, command: &Invocation) -> Vec<PathBuf> {
        let Some(program) = self.binaries.get(&command.program) else {
            return Vec::new();
        };
        let library_path = command.variable("LD_LIBRARY_PATH");
        program
            .needed
            .iter()
            .filter_map(|name| program.find_library(name, library_path.as_deref()))
            .collect()
    }

    /// True if a plain program links a library whose checks call a runtime that it does not name.
    fn links_library_without_runtime(&self, command: &Invocation) -> bool {
        let program = self.binaries.get(&command.program);
        if program.is_none_or(|program| program.is_sanitized()) {
            return false;
        }
        let mut libraries = self
            .linked_libraries(command)
            .into_iter()
            .filter_map(|path| self.binaries.get(path));
        libraries
            .any(|library| !library.compiled_for.is_empty() && library.named_runtime().is_none())
    }
}

impl Draft<'_> {
    pub fn choose_runtime(&self, command: &Invocation) -> Result<RuntimeChoice, PlanError> {
        let test = self.test;
        let named = self.named_runtime(command)?;
        let is_asked = named.is_some() || test.preload_runtime == PreloadRuntime::Asked;
        let wants_none =
            !is_asked && (test.helper || test.preload_runtime == PreloadRuntime::Never);
        let is_fixed = named.is_some() || wants_none;
        let path = if is_fixed {
            named
        } else {
            self.runtime_of_mentioned_library(command)
                .or_else(|| self.default_runtime(is_asked))
        };

        let is_bystander = wants_none
            || test
                .ctest
                .as_ref()
                .is_some_and(|terms| terms.program != ProgramKind::Native);
        let mut subject = None;
        if matches!(test.command, CommandLine::Words(_))
            && let Ok(program) = Path::new(&command.program).canonicalize()
            && (is_asked || !(is_bystander || self.is_wrapper(&program, command)))
        {
            subject = Some(program.into());
        }
        Ok(RuntimeChoice {
            path: path.map(OsString::from),
            is_fixed,
            is_asked,
            subject,
            goes_first: self.planner.links_library_without_runtime(command),
        })
    }

    /// True for a known launcher, or for a system program that is handed another program.
    fn is_wrapper(&self, program: &Path, command: &Invocation) -> bool {
        // The tool host is harness itself, which may be installed anywhere.
        if self.test.host.is_some() {
            return false;
        }
        let path = program.to_string_lossy();
        let mut arguments = command.argv.iter().skip(1);
        programs::is_launcher(&path)
            || (programs::is_in_system_folder(&path)
                && arguments.any(|word| self.names_program(word, command)))
    }

    fn names_program(&self, word: &OsStr, command: &Invocation) -> bool {
        if !has_slash(word) {
            return false;
        }
        let Ok(file) = which::which_in(word, None::<&OsStr>, &command.cwd) else {
            return false;
        };
        // The linker marks a library as executable too.
        let binary = self.planner.binaries.get(file);
        !binary.is_some_and(|binary| binary.is_library)
    }

    /// The runtime that the test names, in `preload_runtime` or in its own `LD_PRELOAD`.
    fn named_runtime(&self, command: &Invocation) -> Result<Option<PathBuf>, PlanError> {
        let preload = command.variable("LD_PRELOAD").unwrap_or_default();
        let path = match (&self.test.preload_runtime, split_preload(&preload)) {
            (PreloadRuntime::This(template), _) => {
                self.planner.suite.folder.join(template.text(self.values)?)
            }
            (_, (Some(name), _)) if has_slash(name) => Path::new(&command.cwd).join(name),
            (_, (Some(name), _)) => name.into(),
            (_, (None, _)) => return Ok(None),
        };
        if path.is_absolute() && !path.is_file() {
            return Err(PlanError::RuntimeNotFound(path));
        }
        Ok(Some(path))
    }

    /// Plain code has leaks but no other checks, so it gets any other runtime only on request.
    fn default_runtime(&self, is_asked: bool) -> Option<PathBuf> {
        let main = self.planner.settings.sanitizers.main();
        if main != Some(Sanitizer::Lsan) && !is_asked {
            return None;
        }
        self.planner.runtimes.any(main.unwrap_or(Sanitizer::Lsan))
    }

    /// Looks at the libraries that the program links, and at those in its arguments and variables.
    fn runtime_of_mentioned_library(&self, command: &Invocation) -> Option<PathBuf> {
        let mut texts = command.argv.clone();
        if let Some(attach) = &self.test.attach {
            // An attacher's arguments name the tool that its target will load.
            texts.extend(
                attach
                    .command
                    .templates()
                    .iter()
                    .filter_map(|word| word.text(self.values).ok()),
            );
        }
        texts.extend(command.env.iter().filter_map(|(_, value)| value.clone()));
        texts.push(command.variable(TOOL_LIST).unwrap_or_default());

        let mut libraries = self.planner.linked_libraries(command);
        for text in &texts {
            let pieces = text.as_bytes().split(|byte| PATH_SEPARATORS.contains(byte));
            for word in pieces
                .chain([text.as_bytes()])
                .filter(|word| may_name_library(word))
            {
                libraries.push(Path::new(&command.cwd).join(OsStr::from_bytes(word)));
            }
        }
        libraries
            .iter()
            .find_map(|library| self.planner.runtime_for(library, command))
    }
}

fn may_name_library(word: &[u8]) -> bool {
    word.starts_with(b"/") || memchr::memmem::find(word, b".so").is_some()
}
