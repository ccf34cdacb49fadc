//! Finds the compilers, and builds each test program once for all tests.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, Once};

use super::{repository, skip};

/// The flags of every build. They keep each function of a test program on the stack.
const COMMON_FLAGS: &[&str] = &[
    "-g",
    "-O1",
    "-fno-omit-frame-pointer",
    "-fno-optimize-sibling-calls",
    "-pthread",
];

/// The command of a C compiler.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cc(pub String);

impl Cc {
    pub fn gcc() -> Self {
        Self("gcc".into())
    }

    /// A clang that has its runtimes. If there is none the test is skipped, and should return.
    pub fn clang() -> Option<Self> {
        static CLANG: LazyLock<Option<Cc>> = LazyLock::new(find_clang);
        if CLANG.is_none() {
            skip("clang");
        }
        CLANG.clone()
    }

    /// [`Self::gcc`] or [`Self::clang`], for a test that runs with each.
    pub fn named(family: &str) -> Option<Self> {
        if family == "gcc" {
            Some(Self::gcc())
        } else {
            Self::clang()
        }
    }

    pub fn is_gcc(&self) -> bool {
        self.0 == "gcc"
    }

    /// The path of the shared runtime of `sanitizer`, such as `asan`.
    pub fn runtime(&self, sanitizer: &str) -> Option<String> {
        if self.is_gcc() {
            return self.find_library(&format!("lib{sanitizer}.so"));
        }
        let arch = std::env::consts::ARCH;
        self.find_library(&format!("libclang_rt.{sanitizer}-{arch}.so"))
            .or_else(|| self.find_library(&format!("libclang_rt.{sanitizer}.so")))
    }

    fn find_library(&self, name: &str) -> Option<String> {
        let answer = duct::cmd!(&self.0, format!("-print-file-name={name}")).read();
        // A compiler that lacks the library prints the bare name.
        answer.ok().filter(|path| path.starts_with('/'))
    }

    fn cxx(&self) -> String {
        self.0.replace("gcc", "g++").replace("clang", "clang++")
    }
}

fn find_clang() -> Option<Cc> {
    let mut names = vec!["clang-19".to_owned(), "clang".to_owned()];
    for major in (14..30).rev() {
        names.push(format!("clang-{major}"));
    }
    names
        .into_iter()
        .map(Cc)
        .find(|cc| cc.runtime("asan").is_some())
}

pub fn programs_folder() -> PathBuf {
    repository("harness/tests/programs").into()
}

/// Builds `recipe`, which is a source file in programs/ and then flags, and returns a file `name`.
///
/// The compiler runs once per recipe. Each name is a copy of its own, so that harness sees two
/// names as two programs.
pub fn compile(cc: &Cc, recipe: &str, name: &str) -> PathBuf {
    let words = shlex::split(recipe).unwrap();
    let mut hasher = DefaultHasher::new();
    (cc, &words).hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(hasher.finish().to_string());

    let original = folder.join(".original");
    make_once(&original, |partial| run_compiler(cc, &words, partial));
    let copy = folder.join(name);
    make_once(&copy, |partial| {
        duct::cmd!("cp", &original, partial).run().unwrap();
    });
    copy
}

/// Has `make` write the file at `path`, unless another test has done so or is doing so.
fn make_once(path: &Path, make: impl FnOnce(&Path)) {
    static FILES: LazyLock<Mutex<HashMap<PathBuf, Arc<Once>>>> = LazyLock::new(Mutex::default);
    let once = FILES
        .lock()
        .unwrap()
        .entry(path.into())
        .or_insert_with(|| Arc::new(Once::new()))
        .clone();
    // Forced, so that after a failed build each test shows the compiler's error.
    once.call_once_force(|_| {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        // The file is renamed into place, because other test processes may share the folder.
        let partial = path.with_added_extension(std::process::id().to_string());
        make(&partial);
        std::fs::rename(partial, path).unwrap();
    });
}

fn run_compiler(cc: &Cc, recipe: &[String], product: &Path) {
    let (source, flags) = recipe.split_first().unwrap();
    let compiler = if source.ends_with(".cpp") {
        cc.cxx()
    } else {
        cc.0.clone()
    };
    let mut command = Command::new(compiler);
    command
        .args(COMMON_FLAGS)
        .arg(programs_folder().join(source))
        .args(flags);
    if flags.iter().any(|flag| flag == "-shared-libsan") {
        // The loader does not search the folder of clang's shared runtimes by itself.
        let runtime = PathBuf::from(cc.runtime("asan").unwrap());
        let folder = runtime.parent().unwrap();
        command.arg(format!("-Wl,-rpath,{}", folder.display()));
    }
    let output = command.args(["-ldl", "-o"]).arg(product).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
}
