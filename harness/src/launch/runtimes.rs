//! Finds the shared runtime to preload into a program that was linked without one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::binary::Binary;
use crate::sanitizer::Sanitizer;
use crate::sys::sync::lock;
use crate::toolchain::{Compiler, Family, Toolchain, rocm};

/// Who built the code that needs the runtime.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Maker {
    Anyone,
    Gcc,
    Clang { major: u32 },
}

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

    /// For plain code. An ASan runtime checks leaks too.
    pub fn any(&self, sanitizer: Sanitizer) -> Option<PathBuf> {
        let stand_in =
            || (sanitizer == Sanitizer::Lsan).then(|| self.find(Maker::Anyone, Sanitizer::Asan))?;
        self.find(Maker::Anyone, sanitizer).or_else(stand_in)
    }

    /// The very runtime that `library` needs in its process: any other would make two.
    pub fn for_library(&self, library: &Binary, library_path: Option<&OsStr>) -> Option<PathBuf> {
        let sanitizer = library.runtime_needed_first()?;
        let name = library.named_runtime().map(|(name, _)| name);
        if let Some(path) = name.and_then(|name| library.find_library(name, library_path)) {
            return Some(path);
        }
        match (name, library.clang) {
            (Some(name), _) if !name.contains("libclang_rt") => Some(name.into()),
            (_, Some(major)) => self.find(Maker::Clang { major }, sanitizer),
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
        let rocm = rocm::root_or_usual().to_string_lossy().into_owned();
        let names = match maker {
            Maker::Clang { major } => {
                vec![
                    format!("clang-{major}"),
                    "amdclang".into(),
                    format!("{rocm}/llvm/bin/clang"),
                    "clang".into(),
                ]
            }
            Maker::Gcc | Maker::Anyone => vec!["gcc".into()],
        };
        let others: Vec<Compiler> = names.iter().map(|name| Compiler::new(name)).collect();
        let fits = |compiler: &&Compiler| match maker {
            Maker::Anyone => true,
            Maker::Gcc => compiler.family() == Ok(Family::Gcc),
            Maker::Clang { major } => compiler
                .version()
                .is_ok_and(|version| version.contains(&format!("clang version {major}."))),
        };
        let from_compiler = std::iter::once(&self.toolchain.cc)
            .chain(&others)
            .filter(fits)
            .find_map(|compiler| compiler.runtime(sanitizer));
        from_compiler.or_else(|| (maker == Maker::Anyone).then(|| installed(sanitizer))?)
    }
}

/// A machine that only runs tests may have gcc's runtimes without gcc.
fn installed(sanitizer: Sanitizer) -> Option<PathBuf> {
    let folders = [
        format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH),
        "/usr/lib64".into(),
    ];
    let files = folders
        .iter()
        .flat_map(|folder| Path::new(folder).read_dir())
        .flatten()
        .flatten();
    files
        .filter(|file| {
            file.file_name()
                .to_string_lossy()
                .starts_with(&format!("lib{sanitizer}.so."))
        })
        .map(|file| file.path())
        .max()
}
