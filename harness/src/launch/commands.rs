//! Turns what a test says into commands: its own, or the tool host's.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::planner::Draft;
use super::{PlanError, RuntimeChoice};
use crate::binary;
use crate::process::Invocation;
use crate::sanitizer::Sanitizer;
use crate::suite::{Host, Template};
use crate::text;
pub(super) use crate::tool::TOOL_LIST;
use crate::tool::{HOST_REPORT_FILE, rocprofv3};
use crate::toolchain::programs;

const SDK_LIBRARY: &str = "librocprofiler-sdk.so";
const TOOL_ATTACH: &str = "ROCP_TOOL_ATTACH";

impl Draft<'_> {
    /// The test's command, in the test's environment.
    pub fn command(&self) -> Result<Invocation, PlanError> {
        let mut argv = self.test.command.argv(self.values)?;
        let mut tools = Vec::new();
        if let Some(host) = &self.test.host {
            // Whatever starts the SDK before the host hands the tool over must find the tool too.
            tools.extend(argv.iter().filter(|name| self.links_sdk(name)).cloned());
            argv = self.host_argv(host, &argv)?;
        }
        tools.extend(Template::all_words(&self.test.tools, self.values)?);
        let mut command = self.invocation(argv)?;
        self.set_devices(&mut command);
        if !tools.is_empty() {
            command.set(TOOL_LIST, self.tool_list(&tools, &command)?);
        }
        let names_attach =
            command.variable(TOOL_ATTACH).is_some() || self.test.env.contains_key(TOOL_ATTACH);
        if self.test.attach.is_some() && !names_attach {
            command.set(TOOL_ATTACH, "1");
        }
        Ok(command)
    }

    /// A variable's value, if the test itself sets it and does not merely inherit it.
    pub fn own_variable(&self, command: &Invocation, name: &str) -> Option<OsString> {
        if self.test.env.contains_key(name) {
            command.variable(name)
        } else {
            None
        }
    }

    fn links_sdk(&self, library: &OsStr) -> bool {
        let Some(binary) = self.planner.binaries.get(self.library(library)) else {
            return false;
        };
        let mut needed = binary.needed.iter();
        needed.any(|name| text::base_name(name).starts_with(SDK_LIBRARY))
    }

    /// The libraries with these `names`, and then those that the test's `env` lists.
    fn tool_list(&self, names: &[OsString], command: &Invocation) -> Result<OsString, PlanError> {
        let mut tools = Vec::new();
        for name in names {
            tools.push(self.listable(&self.library(name))?);
        }
        if let Some(own) = self.own_variable(command, TOOL_LIST) {
            tools.push(own);
        }
        let mut list = tools.join(OsStr::new(":"));
        // Of a list with several entries, SDK 1.0.0 loads only those that a colon follows.
        if tools.len() > 1 {
            list.push(":");
        }
        Ok(list)
    }

    /// The tool libraries that some process must load.
    pub fn expected_tools(&self, command: &Invocation) -> Vec<OsString> {
        let names_tools = !self.test.tools.is_empty() || self.test.env.contains_key(TOOL_LIST);
        if self.test.helper || !names_tools {
            return Vec::new();
        }
        let mut tools = Vec::new();
        for tool in std::env::split_paths(&command.variable(TOOL_LIST).unwrap_or_default()) {
            match tool.components().count() {
                0 => {}
                1 => tools.push(tool.into()),
                _ => tools.push(Path::new(&command.cwd).join(tool).into()),
            }
        }
        tools
    }

    /// Finds a library. A bare name that is not beside the suite is left for the loader to find.
    fn library(&self, name: &OsStr) -> PathBuf {
        let beside_suite: PathBuf = self.planner.suite.folder.join(name).components().collect();
        if has_slash(name) || beside_suite.exists() {
            beside_suite
        } else {
            name.into()
        }
    }

    /// The arguments with which harness starts itself to drive a tool library.
    fn host_argv(&self, host: &Host, libraries: &[OsString]) -> Result<Vec<OsString>, PlanError> {
        let harness = std::env::current_exe().map_err(PlanError::HostNotFound)?;
        let grace_ms =
            u64::try_from(self.scaled(self.test.shutdown_grace).as_millis()).unwrap_or(u64::MAX);
        let mut argv: Vec<OsString> = vec![
            harness.into(),
            "__host".into(),
            "--grace-ms".into(),
            grace_ms.to_string().into(),
            "--report".into(),
            self.launch.folder.join(HOST_REPORT_FILE).into(),
        ];
        if let Some(cycles) = host.attach_cycles {
            argv.push(format!("--cycles={cycles}").into());
        }
        if self.takes_snapshots() {
            argv.push("--measure".into());
        }
        if self.test.max_growth.is_some() {
            argv.push("--list-heap".into());
        }
        argv.push("--".into());
        argv.extend(libraries.iter().map(|name| self.library(name).into()));
        Ok(argv)
    }

    /// rocprofv3 puts its own libraries ahead of the application's, where ASan's runtime must be.
    pub fn preload_through_rocprofv3(
        &self,
        command: &mut Invocation,
        choice: &RuntimeChoice,
    ) -> Result<(), PlanError> {
        let Some(runtime) = self.runtime_of_application(command, choice) else {
            return Ok(());
        };
        // TSan crashes as it starts if rocprofv3's `sigaction` is behind it. It works where the
        // application links it, and the probe serves an application that does not.
        if binary::runtime_kind(&runtime.to_string_lossy()) == Some(Sanitizer::Tsan) {
            return Ok(());
        }
        let default = command.variable("ROCPROF_PRELOAD").unwrap_or_default();
        rocprofv3::preload_first(
            &mut command.argv,
            &self.listable(&runtime)?,
            &default.to_string_lossy(),
        );
        Ok(())
    }

    /// The shared runtime that the application of a rocprofv3 command needs, if there is one.
    fn runtime_of_application(
        &self,
        command: &Invocation,
        choice: &RuntimeChoice,
    ) -> Option<PathBuf> {
        let name = rocprofv3::application(&command.argv)?;
        let path = self.find_program(name, command).ok()?;
        let binary = self.planner.binaries.get(path)?;
        if binary.is_sanitized() {
            binary.named_runtime()?;
            let library_path = command.variable("LD_LIBRARY_PATH");
            return self
                .planner
                .runtimes
                .for_library(&binary, library_path.as_deref());
        }
        // What a launcher starts is the probe's to serve.
        if programs::is_launcher(&name.to_string_lossy()) && !choice.is_asked {
            return None;
        }
        choice.path.as_ref().map(PathBuf::from)
    }

    pub fn invocation(&self, argv: Vec<OsString>) -> Result<Invocation, PlanError> {
        let suite_folder = &self.planner.suite.folder;
        let cwd = match &self.test.cwd {
            Some(cwd) => suite_folder.join(cwd.text(self.values)?),
            None => suite_folder.clone(),
        };
        if !cwd.is_dir() {
            return Err(PlanError::NoWorkingDirectory(cwd));
        }
        let mut invocation = Invocation {
            program: OsString::new(),
            argv,
            cwd: cwd.clone().into(),
            env: Vec::new(),
        };
        invocation.set("PWD", cwd);
        for (name, value) in &self.test.env {
            match value {
                Some(template) => invocation.set(name, template.text(self.values)?),
                None => invocation.unset(name),
            }
        }
        let name = invocation.argv.first().ok_or(PlanError::EmptyCommand)?;
        invocation.program = self.find_program(name, &invocation)?.into();
        Ok(invocation)
    }

    /// A path starts at the working directory or, failing that, at the suite file.
    pub fn find_program(
        &self,
        name: &OsStr,
        invocation: &Invocation,
    ) -> Result<PathBuf, PlanError> {
        let cwd = Path::new(&invocation.cwd);
        let search_path = invocation
            .variable("PATH")
            .unwrap_or_else(|| "/usr/bin:/bin".into());
        for folder in [cwd, &self.planner.suite.folder] {
            if let Ok(program) = which::which_in(name, Some(&search_path), folder) {
                return Ok(program);
            }
        }
        Err(if !cwd.join(name).is_file() {
            PlanError::ProgramNotFound(name.into())
        } else if has_slash(name) {
            PlanError::ProgramNotExecutable(name.into())
        } else {
            PlanError::ProgramNotOnPath(name.into())
        })
    }
}

pub(super) fn has_slash(name: &OsStr) -> bool {
    name.as_encoded_bytes().contains(&b'/')
}
