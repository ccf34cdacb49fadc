//! One compiler, and what it says about itself: its version, its family and its runtimes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::sanitizer::Sanitizer;
use crate::sys::helper;
use crate::text;

/// A file that is no larger than this is a linker script, and not a library.
const MAX_LINKER_SCRIPT_BYTES: u64 = 4096;

/// Whose sanitizer runtimes and flags a compiler has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Gcc,
    Clang,
}

/// A compiler did not start, or failed when it was asked about itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot run the compiler `{command}`: {reason}")]
pub struct CompilerError {
    command: String,
    /// The system's message. It is kept as text so that the error can be remembered and cloned.
    reason: String,
}

/// A compiler's command. It is not run until something is asked of it.
#[derive(Debug)]
pub struct Compiler {
    /// There is at least one word, and there are several in a command such as `ccache gcc`.
    pub words: Vec<OsString>,
    version: OnceLock<Result<String, CompilerError>>,
}

impl Compiler {
    /// `command` is either the path of a file or a command line, as `CC` may hold.
    pub fn new(command: &str) -> Self {
        Self {
            words: split_command(command).into_iter().map(anchored).collect(),
            version: OnceLock::new(),
        }
    }

    /// Returns all that `--version` prints. The compiler is asked only once.
    pub fn version(&self) -> Result<&str, CompilerError> {
        let answer = self.version.get_or_init(|| self.ask("--version"));
        answer.as_deref().map_err(CompilerError::clone)
    }

    pub fn family(&self) -> Result<Family, CompilerError> {
        if self.version()?.contains("clang version") {
            Ok(Family::Clang)
        } else {
            Ok(Family::Gcc)
        }
    }

    /// Returns whether it is anyone's clang of this major version.
    pub fn is_clang(&self, major: u32) -> bool {
        let wanted = format!("clang version {major}.");
        self.version().is_ok_and(|text| text.contains(&wanted))
    }

    /// Returns whether it is ROCm's own clang.
    pub fn is_amdclang(&self) -> bool {
        self.version()
            .is_ok_and(|text| text.contains("AMD clang version"))
    }

    /// Finds the compiler's shared runtime for a sanitizer.
    pub fn runtime(&self, sanitizer: Sanitizer) -> Option<PathBuf> {
        let names = runtime_names(self.family().ok()?, sanitizer);
        names.iter().find_map(|name| self.library(name))
    }

    fn library(&self, name: &str) -> Option<PathBuf> {
        let answer = PathBuf::from(self.ask(&format!("-print-file-name={name}")).ok()?);
        // A compiler that does not have the file only repeats its name.
        if !answer.is_absolute() {
            return None;
        }
        let path = answer.canonicalize().ok()?;
        if path.metadata().ok()?.len() > MAX_LINKER_SCRIPT_BYTES {
            return Some(path);
        }
        // On Red Hat systems the development link is a linker script that names the library.
        library_in_script(&std::fs::read_to_string(&path).ok()?)
    }

    /// Runs the compiler with one more flag, and returns what it prints.
    fn ask(&self, flag: &str) -> Result<String, CompilerError> {
        let mut arguments = self.words[1..].to_vec();
        arguments.push(flag.into());
        let command = duct::cmd(&self.words[0], arguments)
            .stdin_null()
            .stderr_null();
        helper::read(&command).map_err(|error| CompilerError {
            command: text::shell_line(&self.words),
            reason: error.to_string(),
        })
    }
}

/// Splits a command as a shell would, unless all of it is the path of a file.
fn split_command(command: &str) -> Vec<String> {
    if !Path::new(command).is_file()
        && let Some(words) = shlex::split(command)
        && !words.is_empty()
    {
        return words;
    }
    vec![command.into()]
}

/// Makes a word absolute if it is the path of a file, because builds run in the suite's folder.
fn anchored(word: String) -> OsString {
    if word.contains('/')
        && Path::new(&word).is_file()
        && let Ok(path) = std::path::absolute(&word)
    {
        return path.into();
    }
    word.into()
}

/// Lists the file names that a shared runtime may have.
pub(super) fn runtime_names(family: Family, sanitizer: Sanitizer) -> Vec<String> {
    // clang has no shared runtime for LSan alone, but it finds gcc's.
    if family == Family::Gcc || sanitizer == Sanitizer::Lsan {
        return vec![format!("lib{sanitizer}.so")];
    }
    let stem = match sanitizer {
        Sanitizer::Ubsan => "ubsan_standalone",
        other => other.name(),
    };
    vec![
        format!("libclang_rt.{stem}-{}.so", std::env::consts::ARCH),
        format!("libclang_rt.{stem}.so"),
    ]
}

/// Finds the first file that a linker script names by an absolute path.
fn library_in_script(script: &str) -> Option<PathBuf> {
    script
        .split(['(', ')', ' '])
        .map(PathBuf::from)
        .find(|word| word.is_absolute() && word.is_file())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_linker_script_leads_to_its_first_library_that_exists(
            heading in r"(/\* GNU ld script \*/\n)?(OUTPUT_FORMAT\(elf64-x86-64\)\n)?",
            opening in r"(INPUT|GROUP) ?\( ?",
            others in "(-lm |libgcc.a |/no/such.so |/ ){0,3}",
            name in r"lib[a-z_+é-]{1,6}\.so(\.[0-9]){0,3}",
            end in r"( AS_NEEDED \( /proc/self/exe \))? ?\)\n?",
        ) {
            let folder = tempfile::tempdir()?;
            let library = folder.path().join(name);
            std::fs::write(&library, "")?;
            let start = format!("{heading}{opening}{others}");
            let script = format!("{start}{}{end}", library.display());
            prop_assert_eq!(library_in_script(&script), Some(library));
            prop_assert_eq!(library_in_script(&format!("{start})")), None);
        }
    }

    #[test]
    fn a_compiler_that_is_missing_is_named_in_the_error() {
        let error = Compiler::new("/no/such/cc -m64").family().unwrap_err();
        let start = "cannot run the compiler `/no/such/cc -m64`: ";
        assert!(error.to_string().starts_with(start), "{error}");
    }
}
