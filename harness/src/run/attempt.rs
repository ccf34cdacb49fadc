//! One launch of a test, in a log folder of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::runtime_choice::RuntimeChoice;
use super::{Context, rules};
use crate::evidence::{Evidence, Launched, OUTPUT_FILE};
use crate::launch::{self, LeakCheck, OptionRequest, Options, ProbeSettings, UserOptions};
use crate::process::{Invocation, Job, Slot};
use crate::suite::{CommandLine, Late, Test, Values};
use crate::verdict::Problem;

/// Stands for the log folder where options are recorded or compared.
const LOGS: &str = "LOGS";

pub struct Attempt<'a> {
    pub context: &'a Context<'a>,
    pub position: usize,
    /// Absolute.
    pub folder: PathBuf,
}

/// An attempt that has ended.
pub struct Finished {
    pub folder: PathBuf,
    pub command: Invocation,
    pub choice: RuntimeChoice,
    /// With `LOGS` for the log folder.
    pub options: Options,
    pub leak_check: LeakCheck,
    pub evidence: Evidence,
}

impl Attempt<'_> {
    fn test(&self) -> &Test {
        &self.context.suite.tests[self.position]
    }

    fn value(&self, late: &Late) -> Result<Vec<OsString>, String> {
        let Late::TestDir = late else { return self.context.builder.value(late) };
        let folder = self.folder.join("work");
        fs::create_dir_all(&folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        Ok(vec![folder.into()])
    }

    pub fn run(&self, slot: &mut Slot<'_>, choice: Option<RuntimeChoice>) -> Result<Finished, Problem> {
        let (context, test) = (self.context, self.test());
        let values: Values<'_> = &|late| self.value(late);
        let command = self.invocation(&test.command, values).map_err(Problem::broken)?;
        let choice =
            choice.map_or_else(|| RuntimeChoice::make(context, test, &command, values), Ok).map_err(Problem::broken)?;
        let mut user = context.rules.inherited.clone();
        rules::add_options_of(test, context.suite, values, &mut user);
        let leak_check = leak_check(context, test.leak_check, &user);
        let rule_files = context.rule_files.of_test(context.rules, self.position);
        let request = OptionRequest {
            user: &user,
            log_prefix: &format!("{LOGS}/report"),
            rule_files,
            leak_check,
            slow_unwinder: false,
        };
        let options = request.generate();

        let unwritable = |error| Problem::broken(format!("cannot prepare {}: {error}", self.folder.display()));
        let probed = self.with_probe(command.clone(), &choice, &request, &options).map_err(unwritable)?;
        let scaled = |limit: Duration| {
            Duration::try_from_secs_f64(limit.as_secs_f64() * context.settings.timeout_multiplier)
                .unwrap_or(Duration::MAX)
        };
        let outcome = slot.run(&Job {
            command: probed,
            output: self.folder.join(OUTPUT_FILE).into(),
            timeout: scaled(test.timeout),
            shutdown_grace: scaled(test.shutdown_grace),
            kill_grace: test.kill_grace,
        });
        // Nobody needs it now. If the test removed the folder, the evidence says so.
        let _ = fs::remove_file(self.folder.join(launch::SETTINGS_FILE));

        let library_path = command.variable("LD_LIBRARY_PATH");
        let launched = Launched {
            folder: &self.folder,
            program: command.program.as_ref(),
            subject: choice.subject.as_deref(),
            library_path: library_path.as_deref(),
        };
        let evidence = Evidence::collect(&launched, outcome, &context.binaries);
        Ok(Finished { folder: self.folder.clone(), command, choice, options, leak_check, evidence })
    }

    /// The command as the test wrote it, in the test's environment.
    fn invocation(&self, command: &CommandLine, values: Values<'_>) -> Result<Invocation, String> {
        let (test, base) = (self.test(), &self.context.suite.folder);
        let cwd = test.cwd.as_ref().map_or(Ok(base.clone()), |cwd| cwd.text(values).map(|cwd| base.join(cwd)))?;
        if !cwd.is_dir() {
            return Err(format!("its working directory, {}, does not exist", cwd.display()));
        }
        let variable = |(name, value): (&String, &Option<crate::suite::Template>)| {
            Ok((name.into(), value.as_ref().map(|value| value.text(values)).transpose()?))
        };
        let own: Vec<_> = test.env.iter().map(variable).collect::<Result<_, String>>()?;
        let env = [("PWD".into(), Some(cwd.clone().into()))].into_iter().chain(own).collect();
        let mut invocation = Invocation { program: OsString::new(), argv: command.argv(values)?, cwd: cwd.into(), env };
        invocation.program = find_program(&invocation, base)?.into();
        Ok(invocation)
    }

    fn with_probe(
        &self,
        mut command: Invocation,
        choice: &RuntimeChoice,
        request: &OptionRequest<'_>,
        setup: &Options,
    ) -> io::Result<Invocation> {
        let scratch = &self.context.scratch;
        fs::create_dir_all(&self.folder)?;
        let folder = scratch.for_options(&self.folder)?;
        let options = OptionRequest { log_prefix: &format!("{folder}/report"), ..*request }.generate();
        let runtime = choice.runtime.as_deref().map(|runtime| scratch.for_library_list(runtime)).transpose()?;
        let settings = ProbeSettings {
            folder: &folder,
            real_folder: &self.folder,
            library: &scratch.probe(),
            runtime: runtime.as_deref(),
            subject: choice.subject.as_deref(),
            preload_interpreters: choice.is_asked,
            leak_check: request.leak_check,
            proof_prefix: &scratch.proof_prefix(&format!("{:?}", setup.whole)),
            options: &options,
        };
        fs::write(self.folder.join(launch::SETTINGS_FILE), settings.encode())?;
        fs::write(self.folder.join(launch::EVENTS_FILE), "")?;

        let preload = command.variable("LD_PRELOAD").unwrap_or_default();
        command.set("LD_PRELOAD", settings.preload_list(&preload, choice.goes_first));
        // Python keeps small objects in arenas that no leak check scans, so whatever they hold would look leaked.
        if request.leak_check != LeakCheck::Off && command.variable("PYTHONMALLOC").is_none() {
            command.set("PYTHONMALLOC", "malloc");
        }
        command.set(launch::SETTINGS_VARIABLE, &folder);
        options.whole.iter().for_each(|(variable, value)| command.set(variable.options_variable(), value));
        Ok(command)
    }
}

/// A path starts at the working directory or, failing that, at the suite file.
fn find_program(invocation: &Invocation, suite_folder: &Path) -> Result<PathBuf, String> {
    let name = invocation.argv.first().ok_or("its command is empty")?;
    let search = |folder: &Path| {
        which::which_in(name, invocation.variable("PATH").or_else(|| Some("/usr/bin:/bin".into())), folder)
    };
    search(invocation.cwd.as_ref()).or_else(|_| search(suite_folder)).map_err(|_| {
        match Path::new(&invocation.cwd).join(name).is_file() {
            true if name.as_encoded_bytes().contains(&b'/') => format!("`{}` is not executable", name.display()),
            true => {
                format!("`{0}` is not on PATH; for the file in the working directory, write `./{0}`", name.display())
            }
            false => format!("the program `{}` was not found", name.display()),
        }
    })
}

fn leak_check(context: &Context<'_>, test_wants_it: bool, user: &UserOptions) -> LeakCheck {
    let asked = &context.settings.sanitizers;
    if !context.settings.leak_check || !test_wants_it {
        LeakCheck::Off
    } else if asked.is_empty() || asked.checks_leaks() {
        LeakCheck::Owed
    } else if user.is_off("detect_leaks") {
        LeakCheck::Off
    } else {
        LeakCheck::Incidental
    }
}

/// Those of a test that sets nothing itself.
pub fn common_options(context: &Context<'_>) -> Options {
    let (user, rule_files) = (&context.rules.inherited, context.rule_files.common());
    OptionRequest {
        user,
        log_prefix: &format!("{LOGS}/report"),
        rule_files,
        leak_check: leak_check(context, true, user),
        slow_unwinder: false,
    }
    .generate()
}

pub fn by_name(options: &Options) -> BTreeMap<String, String> {
    options.whole.iter().map(|(variable, value)| (variable.options_variable().into(), value.clone())).collect()
}
