//! Turns what a test says into commands: its own, the tool host's, and the attacher's.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::attempt::Attempt;
use super::runtime_choice::RuntimeChoice;
use crate::process::{AttachJob, Invocation, PID_PLACEHOLDER};
use crate::protocol::split_preload;
use crate::sanitizer::Sanitizer;
use crate::suite::{Attach, Host, Late, Template, Values};
use crate::tool::{HOST_REPORT_FILE, rocprofv3};
use crate::toolchain::programs;

const TOOL_LIST: &str = "ROCP_TOOL_LIBRARIES";

impl Attempt<'_> {
    /// The test's command, in the test's environment.
    pub fn command(&self, values: Values<'_>) -> Result<Invocation, String> {
        let test = self.test();
        let argv = test.command.argv(values)?;
        let mut command = self.invocation(
            test.host
                .as_ref()
                .map_or(Ok(argv.clone()), |host| self.host_argv(host, &argv))?,
            values,
        )?;
        self.set_devices(&mut command);
        if !test.tools.is_empty() {
            let listable = |tool: &OsString| {
                self.context
                    .scratch
                    .for_library_list(&self.library(tool))
                    .map(PathBuf::into_os_string)
            };
            let tools = Template::all_words(&test.tools, values)?
                .iter()
                .map(listable)
                .collect::<Result<Vec<_>, _>>()
                .map_err(|error| error.to_string())?;
            let own = test
                .env
                .contains_key(TOOL_LIST)
                .then(|| command.variable(TOOL_LIST))
                .flatten();
            command.set(
                TOOL_LIST,
                tools
                    .into_iter()
                    .chain(own)
                    .collect::<Vec<_>>()
                    .join(OsStr::new(":")),
            );
        }
        if test.attach.is_some()
            && command.variable("ROCP_TOOL_ATTACH").is_none()
            && !test.env.contains_key("ROCP_TOOL_ATTACH")
        {
            command.set("ROCP_TOOL_ATTACH", "1");
        }
        Ok(command)
    }

    /// The tool libraries that some process must load.
    pub fn expected_tools(&self, command: &Invocation) -> Vec<PathBuf> {
        let test = self.test();
        let list = (!test.tools.is_empty() || test.env.contains_key(TOOL_LIST))
            .then(|| command.variable(TOOL_LIST))
            .flatten();
        let tools = list
            .iter()
            .flat_map(std::env::split_paths)
            .filter(|tool| !tool.as_os_str().is_empty() && !test.helper);
        tools
            .map(|tool| {
                if tool.components().count() > 1 {
                    Path::new(&command.cwd).join(tool)
                } else {
                    tool
                }
            })
            .collect()
    }

    /// A bare name that is not beside the suite is left for the loader to find.
    fn library(&self, name: &OsStr) -> PathBuf {
        let beside: PathBuf = self.context.suite.folder.join(name).components().collect();
        if beside.exists() || name.as_encoded_bytes().contains(&b'/') {
            beside
        } else {
            name.into()
        }
    }

    fn host_argv(&self, host: &Host, library: &[OsString]) -> Result<Vec<OsString>, String> {
        let own = std::env::current_exe()
            .map_err(|error| format!("cannot find harness itself, to host the tool: {error}"))?;
        let grace = self
            .scaled(self.test().shutdown_grace)
            .as_millis()
            .min(u64::MAX.into())
            .to_string();
        let mut argv = vec![
            own.into(),
            "__host".into(),
            "--grace-ms".into(),
            grace.into(),
            "--report".into(),
            self.folder.join(HOST_REPORT_FILE).into(),
        ];
        argv.extend(
            host.attach_cycles
                .map(|cycles| format!("--cycles={cycles}").into()),
        );
        let has_window = self
            .context
            .rules
            .of_test(self.position)
            .iter()
            .any(|(_, rule)| rule.annotations.window);
        argv.extend(has_window.then(|| "--measure".into()));
        argv.extend(
            ["--".into()]
                .into_iter()
                .chain(library.iter().map(|name| self.library(name).into())),
        );
        Ok(argv)
    }

    /// The attacher gets the test's environment, without anything of the sanitizer.
    pub fn attach_job(&self, attach: &Attach, values: Values<'_>) -> Result<AttachJob, String> {
        let with_pid = |late: &Late| {
            if *late == Late::Pid {
                Ok(vec![char::from(PID_PLACEHOLDER).to_string().into()])
            } else {
                values(late)
            }
        };
        let mut attacher = self.invocation(attach.command.argv(&with_pid)?, values)?;
        let preload = attacher.variable("LD_PRELOAD").unwrap_or_default();
        attacher.env.push((
            "LD_PRELOAD".into(),
            Some(split_preload(&preload).1.join(OsStr::new(":"))).filter(|list| !list.is_empty()),
        ));
        attacher
            .env
            .extend(Sanitizer::ALL.map(|sanitizer| (sanitizer.options_variable().into(), None)));
        Ok(AttachJob {
            attacher,
            ready_thread: attach.ready_thread.clone(),
            ready_output: attach.ready_output.as_ref().map(ToString::to_string),
            expect_output: attach
                .expect_output
                .iter()
                .map(ToString::to_string)
                .collect(),
            cycles: attach.cycles,
            hold: attach.hold,
            stop_signal: attach.stop_signal as i32,
        })
    }

    /// rocprofv3 puts its own libraries ahead of the application's, where ASan's runtime must be.
    pub fn preload_through_rocprofv3(
        &self,
        command: &mut Invocation,
        choice: &RuntimeChoice,
    ) -> std::io::Result<()> {
        let Some(name) = rocprofv3::application(&command.argv) else {
            return Ok(());
        };
        let binary = find_program(name, command, &self.context.suite.folder)
            .ok()
            .and_then(|path| self.context.binaries.get(path));
        let runtime = match binary {
            Some(binary) if binary.is_sanitized() => {
                let needs_one = binary.named_runtime().is_some();
                needs_one
                    .then(|| {
                        self.context
                            .runtimes
                            .for_library(&binary, command.variable("LD_LIBRARY_PATH").as_deref())
                    })
                    .flatten()
            }
            // What a script starts is the probe's to serve.
            binary => binary
                .filter(|_| choice.is_asked || !programs::is_launcher(&name.to_string_lossy()))
                .and(choice.runtime.clone()),
        };
        if let Some(runtime) = runtime {
            let default = command.variable("ROCPROF_PRELOAD").unwrap_or_default();
            rocprofv3::preload_first(
                &mut command.argv,
                self.context.scratch.for_library_list(&runtime)?.as_os_str(),
                &default.to_string_lossy(),
            );
        }
        Ok(())
    }

    fn invocation(&self, argv: Vec<OsString>, values: Values<'_>) -> Result<Invocation, String> {
        let (test, base) = (self.test(), &self.context.suite.folder);
        let cwd = test.cwd.as_ref().map_or(Ok(base.clone()), |cwd| {
            cwd.text(values).map(|cwd| base.join(cwd))
        })?;
        if !cwd.is_dir() {
            return Err(format!(
                "its working directory, {}, does not exist",
                cwd.display()
            ));
        }
        let variable = |(name, value): (&String, &Option<Template>)| {
            Ok((
                name.into(),
                value.as_ref().map(|value| value.text(values)).transpose()?,
            ))
        };
        let own: Vec<_> = test
            .env
            .iter()
            .map(variable)
            .collect::<Result<_, String>>()?;
        let env = [("PWD".into(), Some(cwd.clone().into()))]
            .into_iter()
            .chain(own)
            .collect();
        let mut invocation = Invocation {
            program: OsString::new(),
            argv,
            cwd: cwd.into(),
            env,
        };
        invocation.program = find_program(
            invocation.argv.first().ok_or("its command is empty")?,
            &invocation,
            base,
        )?
        .into();
        Ok(invocation)
    }
}

/// A path starts at the working directory or, failing that, at the suite file.
fn find_program(
    name: &OsStr,
    invocation: &Invocation,
    suite_folder: &Path,
) -> Result<PathBuf, String> {
    let search = |folder: &Path| {
        which::which_in(
            name,
            invocation
                .variable("PATH")
                .or_else(|| Some("/usr/bin:/bin".into())),
            folder,
        )
    };
    search(invocation.cwd.as_ref())
        .or_else(|_| search(suite_folder))
        .map_err(|_| match Path::new(&invocation.cwd).join(name).is_file() {
            true if name.as_encoded_bytes().contains(&b'/') => {
                format!("`{}` is not executable", name.display())
            }
            true => {
                format!(
                    "`{0}` is not on PATH; for the file in the working directory, write `./{0}`",
                    name.display()
                )
            }
            false => format!("the program `{}` was not found", name.display()),
        })
}
