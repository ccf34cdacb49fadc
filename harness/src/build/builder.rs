//! Runs each build at most once in a run, when the first test needs it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use super::cache::{self, Entry};
use super::error::{BuildFailure, VariableError};
use super::steps::{self, Compilation, Step};
use super::{BuildError, headers};
use crate::sanitizer::Sanitizers;
use crate::suite::{Build, Late, Recipe, Suite, Template, ValueError};
use crate::toolchain::{Linked, Toolchain, rocm};

/// These change what a compiler reads without showing in its command line.
const COMPILER_VARIABLES: [&str; 4] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
];

/// Supplies the variables that are the same for every test of a run, which include the paths of the
/// suite's builds. Several threads may use it at once.
pub struct Builder<'a> {
    suite: &'a Suite,
    toolchain: &'a Toolchain,
    sanitizers: Sanitizers,
    /// The default folder is created when it is chosen, so the choice waits for the first build.
    cache_folder: OnceLock<PathBuf>,
    /// The result of each build that has been asked for, by its name.
    products: HashMap<&'a str, OnceLock<Result<PathBuf, ValueError>>>,
}

impl<'a> Builder<'a> {
    pub fn new(
        suite: &'a Suite,
        toolchain: &'a Toolchain,
        sanitizers: Sanitizers,
        cache_folder: Option<PathBuf>,
    ) -> Self {
        let names = suite.builds.keys();
        Self {
            suite,
            toolchain,
            sanitizers,
            cache_folder: cache_folder.map(OnceLock::from).unwrap_or_default(),
            products: names.map(|name| (name.as_str(), OnceLock::new())).collect(),
        }
    }

    /// Returns a variable's words. For a build, this waits until the product has been made.
    ///
    /// If a build has failed, the error wraps a [`BuildError`].
    pub fn value(&self, late: &Late) -> Result<Vec<OsString>, ValueError> {
        match late {
            Late::Build(name) => Ok(vec![self.product(name)?.into()]),
            Late::Sanitizer => Ok(vec![self.sanitizers.to_string().into()]),
            Late::SanitizerFlags => self.link_flags(&self.sanitizers, Linked::Program),
            Late::Cc => Ok(self.toolchain.cc.words.clone()),
            Late::Cxx => Ok(self.toolchain.cxx.words.clone()),
            Late::Rocm => Ok(vec![rocm::root_or_usual().into()]),
            Late::Runtime => Ok(vec![self.shared_runtime()?.into()]),
            _ => late
                .environment_value()
                .unwrap_or(Err(ValueError::NoValueHere)),
        }
    }

    fn words(&self, templates: &[Template]) -> Result<Vec<OsString>, ValueError> {
        Template::all_words(templates, &|late| self.value(late))
    }

    fn link_flags(
        &self,
        sanitizers: &Sanitizers,
        linked: Linked,
    ) -> Result<Vec<OsString>, ValueError> {
        let flags = self.toolchain.link_flags(sanitizers, linked);
        flags.map_err(ValueError::failed)
    }

    fn shared_runtime(&self) -> Result<PathBuf, ValueError> {
        if let Some(sanitizer) = self.sanitizers.main()
            && let Some(runtime) = self.toolchain.cc.runtime(sanitizer)
        {
            return Ok(runtime);
        }
        Err(ValueError::failed(VariableError::NoSharedRuntime))
    }

    fn product(&self, name: &str) -> Result<PathBuf, ValueError> {
        let Some((build, product)) = self.suite.builds.get(name).zip(self.products.get(name))
        else {
            return Err(ValueError::failed(VariableError::NoSuchBuild(name.into())));
        };
        // The builds that it depends on come first, so that each fails under its own name.
        for late in build.templates().flat_map(Template::late_variables) {
            if let Late::Build(dependency) = late {
                self.product(dependency)?;
            }
        }
        let result = product.get_or_init(|| {
            self.find_or_make(build).map_err(|failure| {
                let name = name.into();
                ValueError::failed(BuildError { name, failure })
            })
        });
        result.clone()
    }

    fn find_or_make(&self, build: &Build) -> Result<PathBuf, BuildFailure> {
        let cache_folder = self.cache_folder.get_or_init(cache::default_folder);
        let cache_failure = |source| BuildFailure::Cache {
            folder: cache_folder.clone(),
            source,
        };
        let inputs = self.words(&build.inputs)?;
        let recipe = self.describe_recipe(build, &inputs)?;
        let entry = Entry::lock(cache_folder, &recipe).map_err(cache_failure)?;
        // A command that names no inputs could depend on anything.
        let is_cacheable = !inputs.is_empty() || matches!(build.recipe, Recipe::Compile { .. });
        if is_cacheable
            && let Some(folder) = entry.find()
            && folder.join(&build.output).exists()
        {
            log::info!(
                "build of {}: cached in {}",
                Path::new(&build.output).display(),
                folder.display()
            );
            return Ok(folder.join(&build.output));
        }

        let workspace = entry.workspace().map_err(cache_failure)?;
        let started = SystemTime::now();
        let steps = self.steps(build, workspace.path())?;
        for step in &steps {
            log::info!(
                "build of {}: {}",
                Path::new(&build.output).display(),
                crate::sys::verbose::words(step)
            );
            steps::run(step, &self.suite.folder)?;
        }
        if !workspace.path().join(&build.output).exists() {
            return Err(BuildFailure::NoOutput);
        }

        let stored = if is_cacheable {
            let files = self.files_read(&steps, &inputs, workspace.path());
            entry.store(workspace, &files, started)
        } else {
            entry.store_by_content(workspace, &build.output)
        };
        Ok(stored.map_err(cache_failure)?.join(&build.output))
    }

    /// Spells out all that a product depends on, apart from the content of files.
    fn describe_recipe(&self, build: &Build, inputs: &[OsString]) -> Result<String, BuildFailure> {
        // The workspace is left out, since it has a new name each time.
        let steps = self.steps(build, Path::new(""))?;
        let versions = self.compiler_versions(build)?;
        let variables = COMPILER_VARIABLES.map(std::env::var_os);
        let parts = (&self.suite.folder, steps, inputs, versions, variables);
        Ok(format!("{parts:?}"))
    }

    fn compiler_versions(&self, build: &Build) -> Result<Vec<&str>, BuildFailure> {
        let mut versions = Vec::new();
        match &build.recipe {
            Recipe::Compile { sources, .. } => {
                for source in self.words(sources)? {
                    versions.push(steps::compiler_for(self.toolchain, &source).version()?);
                }
            }
            // The command may use either compiler or none, so a missing one is no error.
            Recipe::Command(_) => {
                for compiler in [&self.toolchain.cc, &self.toolchain.cxx] {
                    if let Ok(version) = compiler.version() {
                        versions.push(version);
                    }
                }
            }
        }
        Ok(versions)
    }

    /// Returns the commands that make the product in `workspace`.
    fn steps(&self, build: &Build, workspace: &Path) -> Result<Vec<Step>, BuildFailure> {
        let sanitizers = if build.sanitize {
            &self.sanitizers
        } else {
            &Sanitizers::default()
        };
        let linked = if build.library {
            Linked::Library
        } else {
            Linked::Program
        };
        let output = workspace.join(&build.output);
        match &build.recipe {
            Recipe::Compile {
                sources,
                flags,
                link,
            } => {
                let compilation = Compilation {
                    toolchain: self.toolchain,
                    sanitizers,
                    suite_folder: &self.suite.folder,
                    sources: self.words(sources)?,
                    flags: self.words(flags)?,
                    link: self.words(link)?,
                    linked,
                };
                Ok(compilation.steps(workspace, &output)?)
            }
            Recipe::Command(command) => {
                let step = command.argv(&|late| match late {
                    Late::Output => Ok(vec![output.clone().into()]),
                    Late::SanitizerFlags => self.link_flags(sanitizers, linked),
                    _ => self.value(late),
                })?;
                Ok(vec![step])
            }
        }
    }

    /// Lists what a finished build depends on: the files that its compilers read, the files that
    /// its commands name, and its `inputs`.
    fn files_read(&self, steps: &[Step], inputs: &[OsString], workspace: &Path) -> Vec<PathBuf> {
        let folder = &self.suite.folder;
        let mut files = Vec::new();
        for file in headers::files_read(workspace) {
            files.push(folder.join(file));
        }
        for argument in steps.iter().flat_map(|step| step.iter().skip(1)) {
            let path = folder.join(argument);
            if path.is_file() && !path.starts_with(workspace) {
                files.push(path);
            }
        }
        for input in inputs {
            files.push(folder.join(input));
        }
        files.sort();
        files.dedup();
        files
    }
}
