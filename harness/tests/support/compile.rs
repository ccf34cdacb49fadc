//! Compiles the test programs, each recipe once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::{repository, skip};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cc(pub String);

impl Cc {
    pub fn gcc() -> Self {
        Self("gcc".into())
    }

    /// `gcc` or `clang`. `None`, with a word on the skip, if there is no clang with its runtimes.
    pub fn named(family: &str) -> Option<Self> {
        static CLANG: LazyLock<Option<Cc>> = LazyLock::new(|| {
            let names = ["clang-19".into(), "clang".into()]
                .into_iter()
                .chain((14..30).rev().map(|major| format!("clang-{major}")));
            names.map(Cc).find(|cc| cc.runtime("asan").is_some())
        });
        if family == "gcc" {
            return Some(Self::gcc());
        }
        if CLANG.is_none() {
            skip("clang with its sanitizer runtimes");
        }
        CLANG.clone()
    }

    pub fn is_gcc(&self) -> bool {
        self.0 == "gcc"
    }

    /// The shared runtime.
    pub fn runtime(&self, sanitizer: &str) -> Option<String> {
        let clangs = [
            format!("libclang_rt.{sanitizer}-{}.so", std::env::consts::ARCH),
            format!("libclang_rt.{sanitizer}.so"),
        ];
        let names = if self.is_gcc() {
            vec![format!("lib{sanitizer}.so")]
        } else {
            clangs.into()
        };
        let ask = |name: &String| {
            duct::cmd!(&self.0, format!("-print-file-name={name}"))
                .read()
                .ok()
        };
        names
            .iter()
            .filter_map(ask)
            .find(|path| path.starts_with('/'))
    }
}

pub fn programs_folder() -> PathBuf {
    repository("harness/tests/programs").into()
}

/// `recipe` is a source file in programs/, then flags.
pub fn compile(cc: &Cc, recipe: &str, name: &str) -> PathBuf {
    type Products = HashMap<PathBuf, Arc<OnceLock<()>>>;
    static PRODUCTS: LazyLock<Mutex<Products>> = LazyLock::new(Mutex::default);
    let mut hasher = DefaultHasher::new();
    (cc, recipe).hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(hasher.finish().to_string());
    let product = folder.join(name);
    let once = Arc::clone(PRODUCTS.lock().unwrap().entry(product.clone()).or_default());
    once.get_or_init(|| {
        let mut words = shlex::split(recipe).unwrap();
        let source = programs_folder().join(words.remove(0));
        let is_cpp = source.extension().unwrap() == "cpp";
        let compiler = if is_cpp {
            cc.0.replace("gcc", "g++").replace("clang", "clang++")
        } else {
            cc.0.clone()
        };
        if recipe.contains("-shared-libsan") {
            words.push(format!(
                "-Wl,-rpath,{}",
                Path::new(&cc.runtime("asan").unwrap())
                    .parent()
                    .unwrap()
                    .display()
            ));
        }
        std::fs::create_dir_all(&folder).unwrap();
        // Renamed into place, because test processes may share the folder.
        let partial = folder.join(format!("{name}.{}", std::process::id()));
        let mut command = std::process::Command::new(compiler);
        command
            .args([
                "-g",
                "-O1",
                "-fno-omit-frame-pointer",
                "-fno-optimize-sibling-calls",
                "-pthread",
            ])
            .arg(source);
        let output = command
            .args(words)
            .arg("-ldl")
            .arg("-o")
            .arg(&partial)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{recipe}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        std::fs::rename(partial, &product).unwrap();
    });
    product
}
