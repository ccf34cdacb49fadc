//! Runs each build at most once per run, when the first test needs it.

#[cfg(test)]
mod properties;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use super::cache::{self, Entry};
use crate::sanitizer::Sanitizers;
use crate::suite::{Build, CommandLine, Late, Recipe, Suite, Template};
use crate::sys::helper;
use crate::text;
use crate::toolchain::{Compiler, Toolchain, rocm};

/// They change what a compiler reads without showing in its command line.
const COMPILER_VARIABLES: [&str; 4] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
];

/// The error's first line is a summary; the compiler's messages follow.
type Product = Result<PathBuf, String>;

pub struct Builder<'a> {
    suite: &'a Suite,
    toolchain: &'a Toolchain,
    sanitizers: Sanitizers,
    cache: OnceLock<PathBuf>,
    products: HashMap<&'a str, OnceLock<Product>>,
}

impl<'a> Builder<'a> {
    pub fn new(
        suite: &'a Suite,
        toolchain: &'a Toolchain,
        sanitizers: Sanitizers,
        cache: Option<PathBuf>,
    ) -> Self {
        let products = suite
            .builds
            .keys()
            .map(|name| (name.as_str(), OnceLock::new()))
            .collect();
        Self {
            suite,
            toolchain,
            sanitizers,
            cache: cache.map_or_else(OnceLock::new, OnceLock::from),
            products,
        }
    }

    /// The value of a variable that is the same for every test. A build's path is given once it is built.
    pub fn value(&self, late: &Late) -> Result<Vec<OsString>, String> {
        match late {
            Late::Build(name) => Ok(vec![self.product(name)?.into()]),
            Late::Sanitizer => Ok(vec![self.sanitizers.to_string().into()]),
            Late::SanitizerFlags => self.toolchain.link_flags(&self.sanitizers, false),
            Late::Cc => Ok(self.toolchain.cc.words.clone()),
            Late::Cxx => Ok(self.toolchain.cxx.words.clone()),
            Late::Rocm => Ok(vec![rocm::root_or_usual().into()]),
            Late::Runtime => {
                let runtime = self
                    .sanitizers
                    .main()
                    .and_then(|sanitizer| self.toolchain.cc.runtime(sanitizer));
                runtime
                    .map(|path| vec![path.into()])
                    .ok_or_else(|| "the compiler has no shared runtime for `${runtime}`".into())
            }
            _ => late
                .environment_value()
                .unwrap_or_else(|| Err("a variable has no value here".into())),
        }
    }

    fn product(&self, name: &str) -> Product {
        let (build, product) = self
            .suite
            .builds
            .get(name)
            .zip(self.products.get(name))
            .ok_or(format!("no build is named `{name}`"))?;
        // What it depends on fails under its own name.
        let dependencies = build
            .templates()
            .flat_map(Template::late_variables)
            .filter(|late| matches!(late, Late::Build(_)));
        dependencies
            .into_iter()
            .try_for_each(|late| self.value(late).map(drop))?;
        product
            .get_or_init(|| {
                self.make(build)
                    .map_err(|cause| format!("the build `{name}` failed: {cause}"))
            })
            .clone()
    }

    fn make(&self, build: &Build) -> Product {
        let cache = self.cache.get_or_init(cache::default_folder);
        let in_cache = |error| {
            format!(
                "cannot use the cache {}: {error}; name another with --cache-dir",
                cache.display()
            )
        };
        let environment = COMPILER_VARIABLES.map(std::env::var_os);
        let inputs = self.words(&build.inputs)?;
        let recipe = (
            &self.suite.folder,
            self.steps(build, Path::new(""))?,
            &inputs,
            self.versions(build)?,
            environment,
        );
        let entry = Entry::lock(cache, &format!("{recipe:?}")).map_err(in_cache)?;
        // A command that names no inputs could depend on anything.
        let is_cacheable = !inputs.is_empty() || matches!(build.recipe, Recipe::Compile { .. });
        if let Some(product) = entry
            .find()
            .map(|folder| folder.join(&build.output))
            .filter(|product| is_cacheable && product.exists())
        {
            return Ok(product);
        }

        let (workspace, started) = (entry.workspace().map_err(in_cache)?, SystemTime::now());
        let steps = self.steps(build, workspace.path())?;
        steps.iter().try_for_each(|step| self.run(step))?;
        let product = workspace.path().join(&build.output);
        if !product.exists() {
            return Err("its command did not write `${output}`".into());
        }
        if !is_cacheable {
            return Ok(entry
                .store_by_content(workspace, &build.output)
                .map_err(in_cache)?
                .join(&build.output));
        }
        let mut read = headers_read(workspace.path());
        let named = steps
            .into_iter()
            .flat_map(|step| step.into_iter().skip(1))
            .map(|word| self.suite.folder.join(word));
        read.extend(named.filter(|path| path.is_file() && !path.starts_with(workspace.path())));
        let mut read: Vec<PathBuf> = read
            .into_iter()
            .chain(inputs.into_iter().map(Into::into))
            .map(|path| self.suite.folder.join(path))
            .collect();
        read.sort();
        read.dedup();
        Ok(entry
            .store(workspace, &read, started)
            .map_err(in_cache)?
            .join(&build.output))
    }

    fn versions(&self, build: &Build) -> Result<Vec<&str>, String> {
        match &build.recipe {
            Recipe::Compile { sources, .. } => self
                .words(sources)?
                .iter()
                .map(|source| self.compiler_for(source).version())
                .collect(),
            Recipe::Command(_) => Ok([&self.toolchain.cc, &self.toolchain.cxx]
                .into_iter()
                .flat_map(Compiler::version)
                .collect()),
        }
    }

    fn words(&self, templates: &[Template]) -> Result<Vec<OsString>, String> {
        Template::all_words(templates, &|late| self.value(late))
    }

    fn compiler_for(&self, source: &OsString) -> &Compiler {
        let is_c = Path::new(source)
            .extension()
            .is_some_and(|extension| ["c", "s", "S"].iter().any(|c| extension == *c));
        if is_c {
            &self.toolchain.cc
        } else {
            &self.toolchain.cxx
        }
    }

    /// The commands that make the product in `folder`.
    fn steps(&self, build: &Build, folder: &Path) -> Result<Vec<Vec<OsString>>, String> {
        let none = Sanitizers::default();
        let sanitizers = if build.sanitize {
            &self.sanitizers
        } else {
            &none
        };
        let output = OsString::from(folder.join(&build.output));
        let (sources, flags, link) = match &build.recipe {
            Recipe::Compile {
                sources,
                flags,
                link,
            } => (self.words(sources)?, self.words(flags)?, self.words(link)?),
            Recipe::Command(command) => {
                return Ok(vec![self.own_command(
                    command,
                    sanitizers,
                    build.library,
                    &output,
                )?]);
            }
        };
        let words = |words: &[&str]| words.iter().map(OsString::from).collect::<Vec<_>>();
        let (mut steps, mut objects, mut linker) = (Vec::new(), Vec::new(), &self.toolchain.cc);
        for (index, source) in sources.iter().enumerate() {
            let compiler = self.compiler_for(source);
            if std::ptr::eq(compiler, &self.toolchain.cxx) {
                linker = compiler;
            }
            let object = OsString::from(folder.join(format!(".{index}.o")));
            // An absolute path puts a name into the debug info that an editor can open from anywhere.
            let files = vec![
                self.suite.folder.join(source).into(),
                "-o".into(),
                object.clone(),
            ];
            let fixed = words(&["-fPIC", "-pthread", "-MD", "-c"]);
            steps.push(
                [
                    compiler.words.clone(),
                    self.toolchain.compile_flags(sanitizers),
                    flags.clone(),
                    fixed,
                    files,
                ]
                .concat(),
            );
            objects.push(object);
        }
        let fixed = words(if build.library {
            &["-shared", "-pthread", "-o"]
        } else {
            &["-pthread", "-o"]
        });
        let sanitizer_flags = self.toolchain.link_flags(sanitizers, build.library)?;
        steps.push(
            [
                linker.words.clone(),
                sanitizer_flags,
                flags,
                objects,
                link,
                fixed,
                vec![output],
            ]
            .concat(),
        );
        Ok(steps)
    }

    fn own_command(
        &self,
        command: &CommandLine,
        sanitizers: &Sanitizers,
        library: bool,
        output: &OsString,
    ) -> Result<Vec<OsString>, String> {
        command.argv(&|late| match late {
            Late::Output => Ok(vec![output.clone()]),
            Late::SanitizerFlags => self.toolchain.link_flags(sanitizers, library),
            _ => self.value(late),
        })
    }

    fn run(&self, step: &[OsString]) -> Result<(), String> {
        let (program, arguments) = step.split_first().ok_or("its command is empty")?;
        let program = if program.as_encoded_bytes().contains(&b'/') {
            self.suite.folder.join(program).into()
        } else {
            program.clone()
        };
        let command = duct::cmd(&program, arguments)
            .dir(&self.suite.folder)
            .stdin_null()
            .stderr_to_stdout()
            .stdout_capture();
        let output = helper::run(&command.unchecked())
            .map_err(|error| format!("cannot run `{}`: {error}", program.display()))?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stdout);
        let first_error = said
            .lines()
            .find(|line| line.contains("error"))
            .map_or_else(|| output.status.to_string(), Into::into);
        Err(format!(
            "{first_error}\n$ {}\n{said}",
            text::shell_line(step)
        ))
    }
}

/// The prerequisites in the make rules that `-MD` wrote.
fn headers_read(workspace: &Path) -> Vec<PathBuf> {
    let rules = (0..).map_while(|index| std::fs::read(workspace.join(format!(".{index}.d"))).ok());
    let mut words = Vec::new();
    for rule in rules {
        let mut word = Vec::new();
        let mut bytes = rule.into_iter().chain([b'\n']).peekable();
        while let Some(byte) = bytes.next() {
            match (byte, bytes.peek()) {
                (b'\\', Some(b' ' | b'#' | b':')) | (b'$', Some(b'$')) => word.extend(bytes.next()),
                (b'\\', Some(b'\n')) | (b' ' | b'\n', _) => words.push(std::mem::take(&mut word)),
                _ => word.push(byte),
            }
        }
    }
    words
        .into_iter()
        .filter(|word| !word.is_empty() && !word.ends_with(b".o:"))
        .map(|word| OsString::from_vec(word).into())
        .collect()
}
