//! A suite as it will run, after it has been checked and its defaults have been applied.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;

use super::{CTestTerms, ExpectedExit, ExpectedKind, Late, NotRun, Template, Values};
use crate::output::OutputPattern;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::toolchain::Family;

/// The tests of a run, and what they share.
#[derive(Debug)]
pub struct Suite {
    pub name: String,
    /// The absolute path at which the suite's relative paths start.
    pub folder: PathBuf,
    pub sanitizers: Option<Sanitizers>,
    pub suppressions: Vec<PathBuf>,
    pub builds: IndexMap<String, Build>,
    pub tests: Vec<Test>,
    /// Whether to run one test at a time unless `-j` is given, as ctest does.
    pub prefers_one_job: bool,
    /// What the run is to tell the user about the suite.
    pub notices: Vec<String>,
}

/// A command, as a list of words or as one string for `/bin/sh`.
#[derive(Clone, Debug)]
pub enum CommandLine {
    Words(Vec<Template>),
    Shell(Template),
}

impl CommandLine {
    /// The program and its arguments, with the variables filled in.
    pub fn argv<E>(&self, values: Values<'_, E>) -> Result<Vec<OsString>, E> {
        match self {
            Self::Words(words) => Template::all_words(words, values),
            Self::Shell(script) => Ok(vec![
                "/bin/sh".into(),
                "-c".into(),
                script.shell_script(values)?,
            ]),
        }
    }

    pub fn templates(&self) -> &[Template] {
        match self {
            Self::Words(words) => words,
            Self::Shell(script) => std::slice::from_ref(script),
        }
    }
}

/// One test. docs/suites.md describes the fields that are named after a key.
#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub command: CommandLine,
    /// The changes to the environment, in which `None` removes a variable.
    pub env: IndexMap<String, Option<Template>>,
    pub cwd: Option<Template>,
    pub timeout: Duration,
    pub shutdown_grace: Duration,
    pub kill_grace: Duration,
    pub expect_exit: Vec<ExpectedExit>,
    pub expect_output: Vec<OutputPattern>,
    pub reject_output: Vec<OutputPattern>,
    pub expect_finding: Vec<ExpectedKind>,
    pub labels: Vec<String>,
    pub requires: Vec<Requirement>,
    pub suppressions: Vec<PathBuf>,
    pub leak_check: bool,
    pub track_handles: bool,
    /// How many bytes the live heap may grow by per attach cycle.
    pub max_growth: Option<u64>,
    pub preload_runtime: PreloadRuntime,
    /// The names of programs that may end without a leak check, or `*` for all.
    pub allow_unchecked: Vec<String>,
    /// The names or paths of libraries that must be loaded and instrumented.
    pub instrumented: Vec<Template>,
    pub helper: bool,
    pub depends_on: Vec<String>,
    pub serial: bool,
    pub locks: Vec<String>,
    /// With this, `command` is a tool library and our host drives it.
    pub host: Option<Host>,
    /// The libraries to list in `ROCP_TOOL_LIBRARIES`.
    pub tools: Vec<Template>,
    pub attach: Option<Attach>,
    pub unwinder: Unwinder,
    /// Tests that finish first if they are in the run, whatever their outcome.
    pub after: Vec<String>,
    /// Tests that are selected along with this one, such as a fixture's cleanup.
    pub brings: Vec<String>,
    /// How many job slots it fills.
    pub processors: usize,
    pub gpus: GpuNeed,
    /// How many further attempts it gets if it is broken, or `None` to leave that to the run.
    pub retries: Option<u32>,
    /// Functions without which the test proves nothing.
    pub must_run: Vec<String>,
    /// Only a test from a CTest tree has these.
    pub ctest: Option<CTestTerms>,
    pub not_run: Option<NotRun>,
}

/// The GPUs that a test asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuNeed {
    pub count: usize,
    /// The targets that will do, such as `gfx90a` or `gfx94*`. If there are none, any GPU will.
    pub targets: Vec<String>,
    /// Whether its device code is instrumented, so that it needs XNACK and ROCm's ASan libraries.
    pub device_asan: bool,
    /// For each of CTest's resource groups, the resource type of each GPU that it gets.
    pub groups: Vec<Vec<String>>,
}

/// How our host drives a tool library.
#[derive(Clone, Debug)]
pub struct Host {
    /// How often to attach and detach. `None` means once, if the tool can attach.
    pub attach_cycles: Option<u32>,
}

/// A second command, which attaches to the test while it runs.
#[derive(Clone, Debug)]
pub struct Attach {
    pub command: CommandLine,
    /// The test is ready to be attached to once it has a thread of this name.
    pub ready_thread: Option<String>,
    pub ready_output: Option<OutputPattern>,
    pub expect_output: Vec<OutputPattern>,
    /// True if a tool must be seen to enter the target, and to be detached in each cycle.
    pub expect_tool: bool,
    pub cycles: u32,
    pub hold: Duration,
    pub stop_signal: nix::sys::signal::Signal,
}

/// How the stacks of allocations are taken.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Unwinder {
    /// By frame pointers, and a leak whose stack is cut off gets one rerun with the slow unwinder
    Auto,
    /// By frame pointers, with no rerun
    Fast,
    /// By unwind tables from the start
    Slow,
}

impl Test {
    /// How often the test says that its tool is attached.
    pub fn attach_cycles(&self) -> u32 {
        match (&self.host, &self.attach) {
            (Some(host), _) => host.attach_cycles.unwrap_or(1),
            (None, Some(attach)) => attach.cycles,
            (None, None) => 0,
        }
    }

    /// A test with every default.
    pub fn new(name: String, command: CommandLine) -> Self {
        Self {
            name,
            command,
            env: IndexMap::new(),
            cwd: None,
            timeout: Duration::from_secs(600),
            shutdown_grace: Duration::from_secs(10),
            kill_grace: Duration::from_secs(2),
            expect_exit: vec![ExpectedExit::Code(0)],
            expect_output: Vec::new(),
            reject_output: Vec::new(),
            expect_finding: Vec::new(),
            labels: Vec::new(),
            requires: Vec::new(),
            suppressions: Vec::new(),
            leak_check: true,
            track_handles: false,
            max_growth: None,
            preload_runtime: PreloadRuntime::IntoWorkloads,
            allow_unchecked: Vec::new(),
            instrumented: Vec::new(),
            helper: false,
            depends_on: Vec::new(),
            serial: false,
            locks: Vec::new(),
            host: None,
            tools: Vec::new(),
            attach: None,
            unwinder: Unwinder::Auto,
            after: Vec::new(),
            brings: Vec::new(),
            processors: 1,
            gpus: GpuNeed::default(),
            retries: None,
            must_run: Vec::new(),
            ctest: None,
            not_run: None,
        }
    }

    /// A test that has no name and no command yet.
    pub fn blank() -> Self {
        Self::new(String::new(), CommandLine::Words(Vec::new()))
    }

    /// Every pattern that its output is searched for.
    pub fn output_patterns(&self) -> impl Iterator<Item = &OutputPattern> {
        let of_ctest: [&[OutputPattern]; 3] = match &self.ctest {
            Some(terms) => [&terms.pass, &terms.fail, &terms.skip],
            None => [&[]; 3],
        };
        let own = self.expect_output.iter().chain(&self.reject_output);
        own.chain(of_ctest.into_iter().flatten())
    }

    /// Every text that is filled in when the test runs.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let runtime = match &self.preload_runtime {
            PreloadRuntime::This(path) => Some(path),
            _ => None,
        };
        let attacher = match &self.attach {
            Some(attach) => attach.command.templates(),
            None => &[],
        };
        self.command
            .templates()
            .iter()
            .chain(self.env.values().flatten())
            .chain(&self.cwd)
            .chain(runtime)
            .chain(&self.tools)
            .chain(&self.instrumented)
            .chain(attacher)
    }
}

/// Where the runtime goes in a process that was not linked with one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PreloadRuntime {
    Never,
    IntoWorkloads,
    /// The runtime goes into the command itself, and into interpreters too.
    Asked,
    /// This runtime goes wherever `Asked` would put one.
    This(Template),
}

/// Something without which a test is skipped.
#[derive(Clone, Debug)]
pub enum Requirement {
    Program(Template),
    File(Template),
    Variable(String),
    /// The run must have one of these.
    Sanitizer(Vec<Sanitizer>),
    Compiler(Family),
    /// This command must exit 0.
    Command(CommandLine),
}

/// A program or library that is built for the tests.
#[derive(Debug)]
pub struct Build {
    pub name: String,
    pub recipe: Recipe,
    /// The product's file name.
    pub output: String,
    /// Further files whose change makes the product stale.
    pub inputs: Vec<Template>,
    pub library: bool,
    pub sanitize: bool,
    pub requires: Vec<Requirement>,
}

/// How a build makes its product.
#[derive(Debug)]
pub enum Recipe {
    Compile {
        sources: Vec<Template>,
        flags: Vec<Template>,
        link: Vec<Template>,
    },
    Command(CommandLine),
}

impl Build {
    /// Every text that is filled in when the build runs.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let parts: [&[Template]; 3] = match &self.recipe {
            Recipe::Compile {
                sources,
                flags,
                link,
            } => [sources, flags, link],
            Recipe::Command(command) => [command.templates(), &[], &[]],
        };
        parts.into_iter().flatten().chain(&self.inputs)
    }
}

impl Suite {
    /// A suite that has nothing but its tests.
    pub fn of_tests(name: &str, folder: PathBuf, tests: Vec<Test>) -> Self {
        Self {
            name: name.into(),
            folder,
            sanitizers: None,
            suppressions: Vec::new(),
            builds: IndexMap::new(),
            tests,
            prefers_one_job: false,
            notices: Vec::new(),
        }
    }

    /// The builds that `templates` name, and those that they name in turn.
    pub fn builds_behind<'a>(
        &'a self,
        templates: impl Iterator<Item = &'a Template>,
    ) -> Vec<&'a Build> {
        let mut pending: Vec<&Template> = templates.collect();
        let mut found = IndexMap::new();
        while let Some(template) = pending.pop() {
            for late in template.late_variables() {
                if let Late::Build(name) = late
                    && let Some(build) = self.builds.get(name)
                    && found.insert(name, build).is_none()
                {
                    pending.extend(build.templates());
                }
            }
        }
        found.into_values().collect()
    }
}
