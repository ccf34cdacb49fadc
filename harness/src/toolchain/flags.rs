//! A run's pair of compilers, and the flags that make them build with a sanitizer.

use std::ffi::OsString;

use super::{Compiler, CompilerError, Family};
use crate::sanitizer::{Sanitizer, Sanitizers};

/// These give every build, sanitized or not, whole stacks with names and lines.
const STACK_FLAGS: [&str; 3] = [
    "-g",
    "-fno-omit-frame-pointer",
    "-fno-optimize-sibling-calls",
];

/// How the sanitizer's runtime is linked.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Linkage {
    Static,
    Shared,
}

/// What a link makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linked {
    Program,
    Library,
}

/// Why the toolchain cannot link with a sanitizer's runtime in the way that was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error(transparent)]
    Compiler(#[from] CompilerError),
    #[error("gcc's static LSan runtime dies at start-up: use --runtime-linkage shared, or asan")]
    GccStaticLsan,
    #[error("clang has no shared LSan runtime: use --runtime-linkage static, or asan")]
    ClangSharedLsan,
    #[error("clang's shared {0} runtime is not installed")]
    ClangRuntimeMissing(Sanitizer),
}

/// The C and C++ compilers of a run.
#[derive(Debug)]
pub struct Toolchain {
    pub cc: Compiler,
    pub cxx: Compiler,
    /// `None` leaves the choice to the compiler.
    linkage: Option<Linkage>,
    /// Sanitized builds count what runs, if both compilers are clang.
    pub adds_coverage: bool,
}

impl Toolchain {
    /// A compiler that is not given, or is blank, is the other one's sibling.
    pub fn new(cc: Option<&str>, cxx: Option<&str>, linkage: Option<Linkage>) -> Self {
        let cc = cc.filter(|command| !command.trim().is_empty());
        let cxx = cxx.filter(|command| !command.trim().is_empty());
        let sibling_of_cxx = cxx.and_then(c_sibling);
        let sibling_of_cc = cc.and_then(cxx_sibling);
        Self {
            cc: Compiler::new(cc.or(sibling_of_cxx.as_deref()).unwrap_or("cc")),
            cxx: Compiler::new(cxx.or(sibling_of_cc.as_deref()).unwrap_or("c++")),
            linkage,
            adds_coverage: false,
        }
    }

    /// Returns the flags for compiling with these sanitizers.
    ///
    /// Findings stay recoverable, so that rules apply and one finding does not hide the next.
    pub fn compile_flags(&self, sanitizers: &Sanitizers) -> Vec<OsString> {
        let mut flags = Vec::from(STACK_FLAGS.map(OsString::from));
        if sanitizers.is_empty() {
            return flags;
        }
        let mut words = Vec::new();
        for sanitizer in sanitizers.iter() {
            let is_implied = sanitizer == Sanitizer::Lsan && sanitizers.contains(Sanitizer::Asan);
            if !is_implied {
                words.push(sanitizer.compiler_word());
            }
        }
        flags.push(format!("-fsanitize={}", words.join(",")).into());
        if self.adds_coverage && self.is_all_clang() {
            flags.extend(coverage_flags(sanitizers).map(OsString::from));
        }
        flags
    }

    /// Returns the flags for linking with these sanitizers. They include the flags for compiling.
    pub fn link_flags(
        &self,
        sanitizers: &Sanitizers,
        linked: Linked,
    ) -> Result<Vec<OsString>, LinkError> {
        let mut flags = self.compile_flags(sanitizers);
        let family = self.cc.family()?;
        let Some(main) = sanitizers.main() else {
            return Ok(flags);
        };
        match (family, self.linkage) {
            (Family::Gcc, Some(Linkage::Static)) => {
                flags.extend(gcc_static_flags(sanitizers, linked)?);
            }
            (Family::Clang, Some(Linkage::Shared)) => flags.extend(self.clang_shared_flags(main)?),
            // The other choices are what the compilers do by default.
            _ => {}
        }
        Ok(flags)
    }

    fn is_all_clang(&self) -> bool {
        self.cc.family() == Ok(Family::Clang) && self.cxx.family() == Ok(Family::Clang)
    }

    fn clang_shared_flags(&self, sanitizer: Sanitizer) -> Result<Vec<OsString>, LinkError> {
        if sanitizer == Sanitizer::Lsan {
            return Err(LinkError::ClangSharedLsan);
        }
        let runtime = self.cc.runtime(sanitizer);
        let Some(folder) = runtime.as_ref().and_then(|path| path.parent()) else {
            return Err(LinkError::ClangRuntimeMissing(sanitizer));
        };
        let mut flags =
            Vec::from(["-shared-libsan", "-Xlinker", "-rpath", "-Xlinker"].map(OsString::from));
        flags.push(folder.into());
        Ok(flags)
    }
}

/// TSan passes over plain updates of the counters. It watches atomic ones, and would report their
/// race with the profile's writer whenever a thread outlives `main`.
fn coverage_flags(sanitizers: &Sanitizers) -> [&'static str; 2] {
    let update = if sanitizers.contains(Sanitizer::Tsan) {
        "-fprofile-update=single"
    } else {
        "-fprofile-update=atomic"
    };
    ["-fprofile-instr-generate", update]
}

fn gcc_static_flags(sanitizers: &Sanitizers, linked: Linked) -> Result<Vec<OsString>, LinkError> {
    if sanitizers.main() == Some(Sanitizer::Lsan) {
        return Err(LinkError::GccStaticLsan);
    }
    let mut flags = Vec::new();
    for sanitizer in sanitizers.iter() {
        flags.push(format!("-static-lib{sanitizer}").into());
    }
    if linked == Linked::Program {
        // This lets a library that is loaded late find the runtime in the executable.
        flags.push("-rdynamic".into());
    }
    Ok(flags)
}

fn c_sibling(cxx: &str) -> Option<String> {
    rename(cxx, "clang++", "clang").or_else(|| rename(cxx, "g++", "gcc"))
}

fn cxx_sibling(cc: &str) -> Option<String> {
    rename(cc, "clang", "clang++").or_else(|| rename(cc, "gcc", "g++"))
}

/// Replaces the last `old` in a command, unless that is part of a folder's name.
fn rename(command: &str, old: &str, new: &str) -> Option<String> {
    let (before, after) = command.rsplit_once(old)?;
    if after.contains('/') {
        return None;
    }
    Some(format!("{before}{new}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text;

    fn commands(cc: Option<&str>, cxx: Option<&str>) -> [String; 2] {
        let toolchain = Toolchain::new(cc, cxx, None);
        [toolchain.cc, toolchain.cxx].map(|compiler| text::shell_line(compiler.words))
    }

    #[test]
    fn one_compiler_implies_its_sibling() {
        assert_eq!(
            commands(Some("/x/gcc/amdclang-19"), None),
            ["/x/gcc/amdclang-19", "/x/gcc/amdclang++-19"]
        );
        assert_eq!(
            commands(None, Some("ccache g++-13")),
            ["ccache gcc-13", "ccache g++-13"]
        );
        assert_eq!(commands(None, Some("clang++")), ["clang", "clang++"]);
        assert_eq!(commands(None, None), ["cc", "c++"]);
    }
}
