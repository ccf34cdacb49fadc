//! One launch of a test as plain data, and the reasons for which there may be none.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::RuntimeChoice;
use crate::gpu::Gpu;
use crate::process::Job;
use crate::protocol::Settings;
use crate::suite::ValueError;

pub const LEAK_RULES_FILE: &str = "lsan.supp";

/// Everything that is needed to start a test and to read what it leaves behind.
///
/// The job's environment is a list of changes, so the plan holds no inherited variable but those
/// that it builds on, such as `LD_PRELOAD`. Paths are `OsString`s, since serde refuses a `PathBuf`
/// that is not UTF-8.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchPlan {
    pub job: Job,
    pub probe: Settings,
    pub runtime: RuntimeChoice,
    /// The GPUs that it was allotted or, if it asked for none, all those of the job.
    pub gpus: Vec<Gpu>,
    /// The tool libraries that some process must load.
    pub expected_tools: Vec<OsString>,
    /// True if rocprofv3 must bring its own tool library into the application.
    pub is_under_rocprofv3: bool,
    pub has_slow_unwinder: bool,
    pub is_second_look: bool,
    /// True if a leak whose stack is cut off may get a rerun with the slow unwinder.
    pub allows_second_look: bool,
    /// The content of `LEAK_RULES_FILE` in the log folder, if the runtime is to apply leak rules.
    pub runtimes_leak_rules: Option<String>,
    /// The `*SAN_OPTIONS` as a report shows them, with `LOGS` for the log folder.
    pub shown_options: BTreeMap<String, String>,
    pub notices: Vec<String>,
}

impl LaunchPlan {
    /// The folder that receives the launch's logs.
    pub fn folder(&self) -> &Path {
        Path::new(&self.probe.real_folder)
    }

    /// The test's own program, unless that is a wrapper or a bystander.
    pub fn subject(&self) -> Option<&Path> {
        self.runtime.subject.as_deref().map(Path::new)
    }
}

/// Why a test cannot be started. The verdict table has the words for each.
#[derive(Debug)]
pub enum PlanError {
    Value(ValueError),
    NoWorkingDirectory(PathBuf),
    EmptyCommand,
    ProgramNotFound(OsString),
    ProgramNotExecutable(OsString),
    /// The working directory has a file of this name, but a bare name is looked up on `PATH`.
    ProgramNotOnPath(OsString),
    RuntimeNotFound(PathBuf),
    /// harness cannot find its own executable, which is the host of `tool:` tests.
    HostNotFound(io::Error),
    /// Something could not be written or linked for `path`.
    CannotPrepare {
        path: PathBuf,
        error: io::Error,
    },
}

impl PlanError {
    pub fn cannot_prepare(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::CannotPrepare {
            path: path.into(),
            error,
        }
    }
}

impl From<ValueError> for PlanError {
    fn from(error: ValueError) -> Self {
        Self::Value(error)
    }
}
