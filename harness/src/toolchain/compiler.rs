//! The compilers, their sanitizer flags, and their runtimes.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::sys::helper;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Gcc,
    Clang,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Gcc { "gcc" } else { "clang" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Linkage {
    Static,
    Shared,
}

#[derive(Debug)]
pub struct Compiler {
    /// Several words for such as `ccache gcc`.
    pub words: Vec<OsString>,
    version: OnceLock<Result<String, String>>,
}

impl Compiler {
    pub fn new(command: &str) -> Self {
        let words = if Path::new(command).is_file() {
            None
        } else {
            shlex::split(command).filter(|words| !words.is_empty())
        };
        // Builds run in the suite's folder.
        let anchored = |word: String| match Path::new(&word).is_file() && word.contains('/') {
            true => std::path::absolute(&word).map_or_else(|_| word.into(), Into::into),
            false => word.into(),
        };
        Self {
            words: words
                .unwrap_or_else(|| vec![command.into()])
                .into_iter()
                .map(anchored)
                .collect(),
            version: OnceLock::new(),
        }
    }

    fn ask(&self, question: &str) -> Result<String, String> {
        let arguments = self.words[1..].iter().cloned().chain([question.into()]);
        let answer = helper::read(
            &duct::cmd(&self.words[0], arguments)
                .stdin_null()
                .stderr_null(),
        );
        answer.map_err(|error| {
            format!(
                "cannot run the compiler `{}`: {error}",
                text::shell_line(&self.words)
            )
        })
    }

    pub fn version(&self) -> Result<&str, String> {
        self.version
            .get_or_init(|| self.ask("--version"))
            .as_deref()
            .map_err(Clone::clone)
    }

    pub fn family(&self) -> Result<Family, String> {
        Ok(if self.version()?.contains("clang version") {
            Family::Clang
        } else {
            Family::Gcc
        })
    }

    /// The shared runtime. clang has none for LSan alone, and finds gcc's.
    pub fn runtime(&self, sanitizer: Sanitizer) -> Option<PathBuf> {
        let names = match (self.family().ok()?, sanitizer) {
            (Family::Gcc, _) | (_, Sanitizer::Lsan) => vec![format!("lib{sanitizer}.so")],
            (Family::Clang, _) => {
                let stem = if sanitizer == Sanitizer::Ubsan {
                    "ubsan_standalone"
                } else {
                    sanitizer.name()
                };
                vec![
                    format!("libclang_rt.{stem}-{}.so", std::env::consts::ARCH),
                    format!("libclang_rt.{stem}.so"),
                ]
            }
        };
        names.iter().find_map(|name| self.library(name))
    }

    fn library(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.ask(&format!("-print-file-name={name}")).ok()?);
        let path = path.is_absolute().then(|| path.canonicalize().ok())??;
        // On Red Hat systems the development link is a linker script that names the library.
        if path.metadata().ok()?.len() > 4096 {
            return Some(path);
        }
        library_in_script(&std::fs::read_to_string(&path).ok()?)
    }
}

/// The first file that a linker script names by an absolute path.
fn library_in_script(script: &str) -> Option<PathBuf> {
    script
        .split(['(', ')', ' '])
        .map(PathBuf::from)
        .find(|word| word.is_absolute() && word.is_file())
}

#[derive(Debug)]
pub struct Toolchain {
    pub cc: Compiler,
    pub cxx: Compiler,
    linkage: Option<Linkage>,
    /// Sanitized builds count what runs, if the compiler is clang.
    pub adds_coverage: bool,
}

impl Toolchain {
    /// A compiler that is not given is the other one's sibling.
    pub fn new(cc: Option<&str>, cxx: Option<&str>, linkage: Option<Linkage>) -> Self {
        const SIBLINGS: [(&str, &str); 2] = [("clang", "clang++"), ("gcc", "g++")];
        let swap = |given: &str, from: &str, to: &str| {
            let (before, after) = given
                .rsplit_once(from)
                .filter(|(_, after)| !after.contains('/'))?;
            Some(format!("{before}{to}{after}"))
        };
        let (cc, cxx) = (
            cc.filter(|name| !name.trim().is_empty()),
            cxx.filter(|name| !name.trim().is_empty()),
        );
        let cc_sibling = || {
            SIBLINGS
                .iter()
                .find_map(|(c, cpp)| swap(cxx?, cpp, c))
                .unwrap_or_else(|| "cc".into())
        };
        let cxx_sibling = || {
            SIBLINGS
                .iter()
                .find_map(|(c, cpp)| swap(cc?, c, cpp))
                .unwrap_or_else(|| "c++".into())
        };
        Self {
            cc: Compiler::new(&cc.map_or_else(cc_sibling, Into::into)),
            cxx: Compiler::new(&cxx.map_or_else(cxx_sibling, Into::into)),
            linkage,
            adds_coverage: false,
        }
    }

    /// Findings stay recoverable, so that rules apply and one finding does not hide the next.
    pub fn compile_flags(&self, sanitizers: &Sanitizers) -> Vec<OsString> {
        let is_implied =
            |sanitizer| sanitizer == Sanitizer::Lsan && sanitizers.contains(Sanitizer::Asan);
        let words: Vec<_> = sanitizers
            .iter()
            .filter(|&one| !is_implied(one))
            .map(Sanitizer::compiler_word)
            .collect();
        let mut flags = Vec::from(
            [
                "-g",
                "-fno-omit-frame-pointer",
                "-fno-optimize-sibling-calls",
            ]
            .map(OsString::from),
        );
        flags.extend((!words.is_empty()).then(|| format!("-fsanitize={}", words.join(",")).into()));
        if self.adds_coverage
            && !sanitizers.is_empty()
            && [&self.cc, &self.cxx]
                .iter()
                .all(|compiler| compiler.family() == Ok(Family::Clang))
        {
            flags.extend(
                ["-fprofile-instr-generate", "-fprofile-update=atomic"].map(OsString::from),
            );
        }
        flags
    }

    pub fn link_flags(
        &self,
        sanitizers: &Sanitizers,
        library: bool,
    ) -> Result<Vec<OsString>, String> {
        let mut flags = self.compile_flags(sanitizers);
        match (self.cc.family()?, self.linkage, sanitizers.main()) {
            (Family::Gcc, Some(Linkage::Static), Some(Sanitizer::Lsan)) => {
                return Err("gcc's static LSan runtime dies at start-up: use --runtime-linkage shared, or asan".into());
            }
            (Family::Gcc, Some(Linkage::Static), Some(_)) => {
                flags.extend(
                    sanitizers
                        .iter()
                        .map(|sanitizer| format!("-static-lib{sanitizer}").into()),
                );
                // Libraries that are loaded late find the runtime in the executable.
                flags.extend((!library).then(|| "-rdynamic".into()));
            }
            (Family::Clang, Some(Linkage::Shared), Some(Sanitizer::Lsan)) => {
                return Err(
                    "clang has no shared LSan runtime: use --runtime-linkage static, or asan"
                        .into(),
                );
            }
            (Family::Clang, Some(Linkage::Shared), Some(sanitizer)) => {
                let runtime = self.cc.runtime(sanitizer).ok_or(format!(
                    "clang's shared {sanitizer} runtime is not installed"
                ))?;
                flags.extend(
                    ["-shared-libsan", "-Xlinker", "-rpath", "-Xlinker"].map(OsString::from),
                );
                flags.extend(runtime.parent().map(Into::into));
            }
            _ => {}
        }
        Ok(flags)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_linker_script_leads_to_its_first_library_that_exists(
            start in r"(/\* GNU ld script \*/\n)?(OUTPUT_FORMAT\(elf64-x86-64\)\n)?(INPUT|GROUP) ?\( ?",
            others in "(-lm |libgcc.a |/no/such.so |/ ){0,3}",
            name in r"lib[a-z_+é-]{1,6}\.so(\.[0-9]){0,3}",
            end in r"( AS_NEEDED \( /proc/self/exe \))? ?\)\n?",
        ) {
            let folder = tempfile::tempdir()?;
            let library = folder.path().join(name);
            std::fs::write(&library, "")?;
            prop_assert_eq!(library_in_script(&format!("{start}{others}{}{end}", library.display())), Some(library));
            prop_assert_eq!(library_in_script(&format!("{start}{others})")), None);
        }
    }

    #[test]
    fn one_compiler_implies_its_sibling() {
        let names = |cc, cxx| {
            let toolchain = Toolchain::new(cc, cxx, None);
            [toolchain.cc, toolchain.cxx].map(|compiler| text::shell_line(compiler.words))
        };
        assert_eq!(
            names(Some("/x/gcc/amdclang-19"), None),
            ["/x/gcc/amdclang-19", "/x/gcc/amdclang++-19"]
        );
        assert_eq!(
            names(None, Some("ccache g++-13")),
            ["ccache gcc-13", "ccache g++-13"]
        );
        assert_eq!(names(None, Some("clang++")), ["clang", "clang++"]);
        assert_eq!(names(None, None), ["cc", "c++"]);
    }
}
