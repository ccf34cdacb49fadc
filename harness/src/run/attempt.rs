//! One launch of a test, in a log folder of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::runtime_choice::RuntimeChoice;
use super::{Context, rules};
use crate::evidence::{Evidence, Launched};
use crate::launch::OptionRequest;
use crate::output::OUTPUT_FILE;
use crate::process::{Invocation, Job, Slot};
use crate::protocol::{self, ProbeSettings};
use crate::sanitizer::{LeakCheck, Options, SYMBOLIZER_OPTION, Sanitizer, UserOptions};
use crate::suite::{Late, Test, Unwinder, Values};
use crate::symbolizer;
use crate::tool::rocprofv3;
use crate::verdict::Problem;

/// Stands for the log folder where options are recorded or compared.
const LOGS: &str = "LOGS";
/// The slow unwinder makes an allocation 25 times dearer, but no test does only that.
const SECOND_LOOK_SLOWDOWN: f64 = 10.0;

pub struct Attempt<'a> {
    pub context: &'a Context<'a>,
    pub position: usize,
    /// Absolute.
    pub folder: PathBuf,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Verdict,
    SecondLook,
}

/// An attempt that has ended.
pub struct Finished {
    pub folder: PathBuf,
    pub command: Invocation,
    pub choice: RuntimeChoice,
    /// With `LOGS` for the log folder.
    pub options: Options,
    pub leak_check: LeakCheck,
    pub wants_second_look: bool,
    pub evidence: Evidence,
}

impl Attempt<'_> {
    pub fn test(&self) -> &Test {
        &self.context.suite.tests[self.position]
    }

    fn value(&self, late: &Late) -> Result<Vec<OsString>, String> {
        let Late::TestDir = late else {
            return self.context.builder.value(late);
        };
        let folder = self.folder.join("work");
        fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        Ok(vec![folder.into()])
    }

    pub fn scaled(&self, limit: Duration) -> Duration {
        let slowdown = if self.purpose == Purpose::SecondLook {
            SECOND_LOOK_SLOWDOWN
        } else {
            1.0
        };
        Duration::try_from_secs_f64(
            limit.as_secs_f64() * self.context.settings.timeout_multiplier * slowdown,
        )
        .unwrap_or(Duration::MAX)
    }

    pub fn run(
        &self,
        slot: &mut Slot<'_>,
        choice: Option<RuntimeChoice>,
    ) -> Result<Finished, Problem> {
        let (context, test) = (self.context, self.test());
        let values: Values<'_> = &|late| self.value(late);
        let unwritable = |error| {
            Problem::unwritable(format!("cannot prepare {}", self.folder.display()), &error)
        };
        let mut command = self.command(values).map_err(Problem::broken)?;
        let choice = choice
            .map_or_else(|| RuntimeChoice::make(context, test, &command, values), Ok)
            .map_err(Problem::broken)?;
        self.preload_through_rocprofv3(&mut command, &choice)
            .map_err(unwritable)?;
        let attach = test
            .attach
            .as_ref()
            .map(|attach| self.attach_job(attach, values))
            .transpose()
            .map_err(Problem::broken)?;

        let mut user = context.rules.inherited.clone();
        rules::add_options_of(test, context.suite, values, &mut user);
        let unwinder = context.settings.unwinder.unwrap_or(test.unwinder);
        let mut rule_files = context
            .rule_files
            .of_test(context.rules, self.position)
            .clone();
        let mut leak_check = leak_check(context, test.leak_check, &user);
        if self.purpose == Purpose::SecondLook {
            // A suppressed leak prints no stack.
            rule_files.remove(&Sanitizer::Lsan);
            leak_check = LeakCheck::Incidental;
        }
        let slow_unwinder = unwinder == Unwinder::Slow || self.purpose == Purpose::SecondLook;
        let request = OptionRequest {
            user: &user,
            log_prefix: &format!("{LOGS}/report"),
            rule_files: &rule_files,
            leak_check,
            slow_unwinder,
            symbolizer: None,
        };
        let mut options = request.generate();
        if attach.as_ref().is_some_and(|attach| {
            attach.expect_output.is_empty() && rocprofv3::is_attacher(&attach.attacher.argv)
        }) {
            options.notices.push("rocprofv3 exits 0 after a failed detach: add `expect_output: 'Detaching from .* :: success'` under `attach`".into());
        }

        let outcome = slot.run(&Job {
            command: self
                .with_probe(command.clone(), &choice, &request, &options)
                .map_err(unwritable)?,
            output: self.folder.join(OUTPUT_FILE).into(),
            timeout: self.scaled(test.timeout),
            shutdown_grace: self.scaled(test.shutdown_grace),
            kill_grace: test.kill_grace,
            attach,
            input: crate::process::Input::Null,
            checkpoint_socket: None,
        });
        // Nobody needs it now. If the test removed the folder, the evidence says so.
        let _ = fs::remove_file(self.folder.join(protocol::SETTINGS_FILE));

        let library_path = command.variable("LD_LIBRARY_PATH");
        let launched = Launched {
            folder: &self.folder,
            program: command.program.as_ref(),
            subject: choice.subject.as_deref(),
            library_path: library_path.as_deref(),
            tools: &self.expected_tools(&command),
            is_under_rocprofv3: rocprofv3::application(&command.argv).is_some() && !test.helper,
        };
        let evidence = Evidence::collect(&launched, outcome, &context.binaries);
        let wants_second_look = unwinder == Unwinder::Auto && !user.is_off("fast_unwind_on_malloc");
        Ok(Finished {
            folder: self.folder.clone(),
            command,
            choice,
            options,
            leak_check,
            wants_second_look,
            evidence,
        })
    }

    /// The stand-in, unless the test names a symbolizer that it cannot stand in for.
    fn symbolizer(&self, command: &Invocation, user: &UserOptions) -> Option<&str> {
        let by_variable = Sanitizer::ALL
            .into_iter()
            .filter_map(|one| command.variable(&one.symbolizer_variable()));
        let mut named = user
            .values(SYMBOLIZER_OPTION)
            .filter(|path| !path.is_empty())
            .map(OsString::from)
            .chain(by_variable);
        let fits =
            named.all(|path| symbolizer::can_stand_in_for(&Path::new(&command.cwd).join(path)));
        let may_use_addr2line =
            user.get("allow_addr2line").is_some() && !user.is_off("allow_addr2line");
        self.context
            .symbolizer
            .as_ref()
            .filter(|_| fits && !may_use_addr2line)?
            .stand_in()
            .to_str()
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
        let symbolizer = self.symbolizer(&command, request.user);
        let options = OptionRequest {
            log_prefix: &format!("{folder}/report"),
            symbolizer,
            ..*request
        }
        .generate();
        let runtime = choice
            .runtime
            .as_deref()
            .map(|runtime| scratch.for_library_list(runtime))
            .transpose()?;
        let settings = ProbeSettings {
            folder: &folder,
            real_folder: &self.folder,
            library: &scratch.probe(),
            runtime: runtime.as_deref(),
            subject: choice.subject.as_deref(),
            preload_interpreters: choice.is_asked,
            leak_check: request.leak_check,
            coverage: self.measures_coverage(),
            proof_prefix: &scratch.proof_prefix(&setup.whole),
            options: &options,
            symbolizer,
            stop_signal: self.test().attach.as_ref().map(|attach| attach.stop_signal),
        };
        fs::write(self.folder.join(protocol::SETTINGS_FILE), settings.encode())?;
        let events = fs::File::create(self.folder.join(protocol::EVENTS_FILE))?;
        if nix::unistd::geteuid().is_root() {
            // A process that gives up root must still be able to say that it is there.
            events.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))?;
        }

        let preload = command.variable("LD_PRELOAD").unwrap_or_default();
        command.set(
            "LD_PRELOAD",
            settings.preload_list(&preload, choice.goes_first),
        );
        // Python keeps small objects in arenas that no leak check scans, so whatever they hold would look leaked.
        if request.leak_check != LeakCheck::Off && command.variable("PYTHONMALLOC").is_none() {
            command.set("PYTHONMALLOC", "malloc");
        }
        self.set_profile_file(&mut command, &folder);
        command.set(protocol::SETTINGS_VARIABLE, &folder);
        options
            .whole
            .iter()
            .for_each(|(variable, value)| command.set(variable.options_variable(), value));
        Ok(command)
    }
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
        slow_unwinder: context.settings.unwinder == Some(Unwinder::Slow),
        symbolizer: None,
    }
    .generate()
}

pub fn by_name(options: &Options) -> BTreeMap<String, String> {
    options
        .whole
        .iter()
        .map(|(variable, value)| (variable.options_variable().into(), value.clone()))
        .collect()
}
