//! Finds the shared runtime to preload into a program that was linked without one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::binary::Binary;
use crate::sanitizer::Sanitizer;
use crate::sys::sync::lock;
use crate::toolchain::{Compiler, Family, Toolchain, amdclang};

/// Who built the code that needs the runtime.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Maker {
    Anyone,
    Gcc,
    Clang { major: u32 },
    AmdClang { major: u32 },
}

impl Maker {
    /// The compilers to ask if the run's own does not fit.
    fn usual_commands(self) -> Vec<String> {
        match self {
            Self::Clang { major } => vec![format!("clang-{major}"), "clang".into()],
            Self::AmdClang { .. } => vec!["amdclang".into()],
            Self::Gcc | Self::Anyone => vec!["gcc".into()],
        }
    }

    fn fits(self, compiler: &Compiler) -> bool {
        match self {
            Self::Anyone => true,
            Self::Gcc => compiler.family() == Ok(Family::Gcc),
            Self::Clang { major } => compiler.is_clang(major) && !compiler.is_amdclang(),
            Self::AmdClang { major } => compiler.is_clang(major) && compiler.is_amdclang(),
        }
    }
}

/// The runtimes of this machine. Each is searched for once, when a test first needs it.
pub struct Runtimes<'a> {
    toolchain: &'a Toolchain,
    found: Mutex<HashMap<(Maker, Sanitizer), Option<PathBuf>>>,
}

impl<'a> Runtimes<'a> {
    pub fn new(toolchain: &'a Toolchain) -> Self {
        Self {
            toolchain,
            found: Mutex::default(),
        }
    }

    /// A runtime for plain code. ASan's will do for LSan, since it checks leaks too.
    pub fn any(&self, sanitizer: Sanitizer) -> Option<PathBuf> {
        match self.find(Maker::Anyone, sanitizer) {
            None if sanitizer == Sanitizer::Lsan => self.find(Maker::Anyone, Sanitizer::Asan),
            found => found,
        }
    }

    /// The very runtime that `library` needs in its process. Any other would make two.
    pub fn for_library(&self, library: &Binary, library_path: Option<&OsStr>) -> Option<PathBuf> {
        let sanitizer = library.runtime_needed_first()?;
        let name = library.named_runtime().map(|(name, _)| name);
        if let Some(path) = name.and_then(|name| library.find_library(name, library_path)) {
            return Some(path);
        }
        // The loader finds gcc's runtimes by their names, but not clang's.
        match (name, library.clang) {
            (Some(name), _) if !name.contains("libclang_rt") => Some(name.into()),
            (_, Some(major)) => {
                // On the host either runtime serves the other's code, so each is a last resort.
                let mut makers = [Maker::Clang { major }, Maker::AmdClang { major }];
                if library.is_by_amdclang {
                    makers.reverse();
                }
                makers
                    .into_iter()
                    .find_map(|maker| self.find(maker, sanitizer))
            }
            (Some(name), None) => Some(name.into()),
            (None, None) => self.find(Maker::Gcc, sanitizer),
        }
    }

    fn find(&self, maker: Maker, sanitizer: Sanitizer) -> Option<PathBuf> {
        let mut found = lock(&self.found);
        found
            .entry((maker, sanitizer))
            .or_insert_with(|| self.search(maker, sanitizer))
            .clone()
    }

    fn search(&self, maker: Maker, sanitizer: Sanitizer) -> Option<PathBuf> {
        let others: Vec<Compiler> = maker
            .usual_commands()
            .iter()
            .map(|command| Compiler::new(command))
            .collect();
        for compiler in std::iter::once(&self.toolchain.cc).chain(&others) {
            if maker.fits(compiler)
                && let Some(runtime) = compiler.runtime(sanitizer)
            {
                return Some(runtime);
            }
        }
        match maker {
            Maker::Anyone => installed(sanitizer),
            Maker::AmdClang { major } => amdclang::runtime(sanitizer, Some(major)),
            Maker::Gcc | Maker::Clang { .. } => None,
        }
    }
}

/// The newest of gcc's runtimes, which a machine that only runs tests may have without gcc.
fn installed(sanitizer: Sanitizer) -> Option<PathBuf> {
    let prefix = format!("lib{sanitizer}.so.");
    let mut candidates = Vec::new();
    for folder in [
        format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH),
        "/usr/lib64".into(),
    ] {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                candidates.push(entry.path());
            }
        }
    }
    candidates.into_iter().max()
}
