//! What a user asked for, as plain data. `cli/` makes it from the flags, and nothing else sees those.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::OsText;
use crate::sanitizer::Sanitizers;
use crate::suite::shard::ShardChoice;
use crate::suite::{DisabledTests, Selection, Unwinder};
use crate::toolchain::{Linkage, Version};

/// One call of `run`, `exec` or `triage`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRequest {
    /// The name by which harness was started.
    pub program: OsText,
    /// The working directory, at which relative paths start.
    pub folder: OsText,
    pub source: Source,
    /// `None` leaves it to the suite or, failing that, to what the programs link.
    pub sanitizers: Option<Sanitizers>,
    /// Rule files and folders of them, besides the suite's.
    pub rules: Vec<OsText>,
    /// What `rocm=` annotations are held against, in place of the installed version.
    pub rocm_version: Option<Version>,
    pub baseline: Option<OsText>,
    pub samples: Option<OsText>,
    pub findings_only: bool,
    pub out: OsText,
    /// Saved logs use none of these.
    pub live: LiveOptions,
}

/// Where the tests come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// `run`.
    Suite {
        suite: SuiteSource,
        #[serde(default)]
        disabled_tests: DisabledTests,
        selection: Selection,
        shard: Option<ShardChoice>,
        /// The report whose times make the shards even.
        balance: Option<OsText>,
    },
    /// `exec`.
    Command(CommandSource),
    /// `triage`. `-` stands for standard input.
    Logs(Vec<OsText>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuiteSource {
    File(OsText),
    #[serde(rename = "ctest")]
    CTest {
        build_dir: OsText,
        config: Option<String>,
    },
}

/// The one test of `exec`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandSource {
    pub argv: Vec<OsText>,
    pub timeout: Option<Duration>,
    pub preload_runtime: bool,
    pub allow_unchecked: Vec<String>,
    #[serde(default)]
    pub tools: Vec<OsText>,
    #[serde(default)]
    pub instrumented: Vec<OsText>,
    pub input: StandardInput,
}

/// What harness has as its standard input, and hands on under `exec`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StandardInput {
    /// A terminal, or something that is known to be empty. The command reads /dev/null.
    Nothing,
    /// A file, which a second run reads again from the same `offset`.
    File {
        /// `None` if it has no name, as a here-document has none.
        path: Option<OsText>,
        offset: u64,
    },
    /// A pipe, a socket or a device, which can be read only once.
    Stream,
}

/// How the tests of `run` and `exec` are built and started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveOptions {
    pub no_leak_check: bool,
    pub count_ubsan_rules: bool,
    pub require_gpu: bool,
    /// True if every test's handles are tracked, and not only those of tests that ask for it.
    pub track_handles: bool,
    pub fail_on_skip: bool,
    /// True if every test's coverage is measured, and not only that of those with `must_run`.
    pub coverage: bool,
    pub timeout_multiplier: f64,
    /// It takes the place of each test's own.
    pub unwinder: Option<Unwinder>,
    pub cc: Option<String>,
    pub cxx: Option<String>,
    pub runtime_linkage: Option<Linkage>,
    pub cache_dir: Option<OsText>,
    pub jobs: Option<NonZeroUsize>,
    pub retries: u32,
    /// The `*SAN_OPTIONS` that harness was started with. They may bring rules and options.
    pub inherited_options: BTreeMap<String, OsText>,
    /// The `ROCP_TOOL_LIBRARIES` that harness was started with, unless it is empty.
    pub inherited_tools: Option<OsText>,
}

impl Default for LiveOptions {
    fn default() -> Self {
        Self {
            no_leak_check: false,
            count_ubsan_rules: false,
            require_gpu: false,
            track_handles: false,
            fail_on_skip: false,
            coverage: false,
            timeout_multiplier: 1.0,
            unwinder: None,
            cc: None,
            cxx: None,
            runtime_linkage: None,
            cache_dir: None,
            jobs: None,
            retries: 0,
            inherited_options: BTreeMap::new(),
            inherited_tools: None,
        }
    }
}

impl RunRequest {
    pub fn rule_paths(&self) -> Vec<PathBuf> {
        self.rules
            .iter()
            .map(|path| path.as_path().into())
            .collect()
    }

    pub fn standard_input(&self) -> &StandardInput {
        match &self.source {
            Source::Command(command) => &command.input,
            Source::Suite { .. } | Source::Logs(_) => &StandardInput::Nothing,
        }
    }
}
