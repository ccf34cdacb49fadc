//! Which runtime a test's plain programs get, and which programs those are.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Context;
use crate::evidence::{Evidence, Image};
use crate::process::Invocation;
use crate::protocol::split_preload;
use crate::sanitizer::Sanitizer;
use crate::suite::{CommandLine, PreloadRuntime, ProgramKind, Test, Values};
use crate::toolchain::programs;

#[derive(Clone, Debug, Default)]
pub struct RuntimeChoice {
    pub runtime: Option<PathBuf>,
    /// The test named the runtime, or wants none.
    is_fixed: bool,
    /// The test wants it in interpreters too.
    pub is_asked: bool,
    pub subject: Option<PathBuf>,
    /// The command would not even load without it, so the probe cannot be the one to add it.
    pub goes_first: bool,
}

impl RuntimeChoice {
    pub fn make(
        context: &Context<'_>,
        test: &Test,
        command: &Invocation,
        values: Values<'_>,
    ) -> Result<Self, String> {
        // An attacher's arguments name the tool that its target will load.
        let attacher = test
            .attach
            .iter()
            .flat_map(|attach| attach.command.templates())
            .filter_map(|word| word.text(values).ok());
        let with_attacher = Invocation {
            argv: command.argv.iter().cloned().chain(attacher).collect(),
            ..command.clone()
        };
        let preload = command.variable("LD_PRELOAD").unwrap_or_default();
        let named = match &test.preload_runtime {
            PreloadRuntime::This(path) => Some(context.suite.folder.join(path.text(values)?)),
            _ => split_preload(&preload).0.map(|name| {
                if name.as_bytes().contains(&b'/') {
                    Path::new(&command.cwd).join(name)
                } else {
                    name.into()
                }
            }),
        };
        if let Some(missing) = named
            .as_ref()
            .filter(|path| path.is_absolute() && !path.is_file())
        {
            return Err(format!(
                "the runtime to preload, {}, does not exist",
                missing.display()
            ));
        }
        let is_asked = named.is_some() || test.preload_runtime == PreloadRuntime::Asked;
        let wants_none =
            !is_asked && (test.helper || test.preload_runtime == PreloadRuntime::Never);
        let by_default = || match context.settings.sanitizers.main() {
            // Plain code has leaks, but no other checks.
            Some(Sanitizer::Lsan) => context.runtimes.any(Sanitizer::Lsan),
            other => is_asked.then(|| context.runtimes.any(other.unwrap_or(Sanitizer::Lsan)))?,
        };
        let program = Path::new(&command.program)
            .canonicalize()
            .ok()
            .filter(|_| matches!(test.command, CommandLine::Words(_)));
        let is_bystander = wants_none
            || test
                .ctest
                .as_ref()
                .is_some_and(|terms| terms.program != ProgramKind::Native);
        Ok(Self {
            is_fixed: named.is_some() || wants_none,
            runtime: named.or_else(|| {
                (!wants_none)
                    .then(|| needed_by_named_library(context, &with_attacher).or_else(by_default))?
            }),
            is_asked,
            goes_first: links_library_without_runtime(context, command),
            subject: program
                .filter(|program| is_asked || !(is_bystander || is_wrapper(program, command))),
        })
    }

    /// The choice for one more attempt, if a library turned out to need another runtime.
    pub fn corrected(
        &self,
        context: &Context<'_>,
        evidence: &Evidence,
        command: &Invocation,
    ) -> Option<Self> {
        let is_ours_to_choose = |image: &&Image| {
            let is_eligible =
                !image.is_utility || (self.is_asked && programs::is_interpreter(&image.executable));
            is_eligible
                && image
                    .runtime
                    .as_ref()
                    .is_none_or(|runtime| runtime.preloaded)
        };
        let stranded = evidence
            .images
            .iter()
            .filter(is_ours_to_choose)
            .find_map(|image| image.stranded.first())
            .filter(|_| !self.is_fixed)?;
        let runtime = runtime_for(context, &stranded.library, command);
        (runtime.is_some() && runtime != self.runtime).then(|| Self {
            runtime,
            is_fixed: true,
            ..self.clone()
        })
    }
}

/// A known launcher, or a system program that is handed another program.
fn is_wrapper(program: &Path, command: &Invocation) -> bool {
    let path = program.to_string_lossy();
    let is_program = |word: &OsString| {
        word.as_bytes().contains(&b'/')
            && which::which_in(word, None::<&OsStr>, &command.cwd).is_ok()
    };
    programs::is_launcher(&path)
        || (programs::is_in_system_folder(&path) && command.argv.iter().skip(1).any(is_program))
}

fn runtime_for(context: &Context<'_>, library: &Path, command: &Invocation) -> Option<PathBuf> {
    let library = context
        .binaries
        .get(library)
        .filter(|binary| binary.is_library)?;
    context
        .runtimes
        .for_library(&library, command.variable("LD_LIBRARY_PATH").as_deref())
}

fn linked_libraries(context: &Context<'_>, command: &Invocation) -> Vec<PathBuf> {
    let (program, library_path) = (
        context.binaries.get(&command.program).unwrap_or_default(),
        command.variable("LD_LIBRARY_PATH"),
    );
    program
        .needed
        .iter()
        .filter_map(|name| program.find_library(name, library_path.as_deref()))
        .collect()
}

fn links_library_without_runtime(context: &Context<'_>, command: &Invocation) -> bool {
    let lacks_runtime = |library: &PathBuf| {
        context.binaries.get(library).is_some_and(|library| {
            !library.instrumented.is_empty() && library.named_runtime().is_none()
        })
    };
    context
        .binaries
        .get(&command.program)
        .is_some_and(|program| !program.is_sanitized())
        && linked_libraries(context, command).iter().any(lacks_runtime)
}

/// Looks at the libraries that the program links, and at those in its arguments and variables.
fn needed_by_named_library(context: &Context<'_>, command: &Invocation) -> Option<PathBuf> {
    let tools = command.variable("ROCP_TOOL_LIBRARIES");
    let texts = command
        .argv
        .iter()
        .chain(command.env.iter().filter_map(|(_, value)| value.as_ref()))
        .chain(&tools)
        .map(|text| text.as_bytes());
    let words = texts.flat_map(|text| text.split(|byte| b" :=;,'\"".contains(byte)).chain([text]));
    let named = words
        .filter(|word| memchr::memmem::find(word, b".so").is_some() || word.starts_with(b"/"))
        .map(|word| Path::new(&command.cwd).join(OsStr::from_bytes(word)));
    linked_libraries(context, command)
        .into_iter()
        .chain(named)
        .find_map(|library| runtime_for(context, &library, command))
}
