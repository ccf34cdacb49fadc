//! Whether this machine and this run have what a test requires.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use crate::build::Builder;
use crate::sanitizer::{Sanitizer, Sanitizers};
use crate::suite::{Requirement, Suite, Test, ValueError, Values};
use crate::sys::sync::lock;
use crate::sys::{Interrupted, helper};
use crate::text;
use crate::toolchain::Toolchain;
use crate::verdict::{Cause, StartCause};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Requirements<'a> {
    suite: &'a Suite,
    toolchain: &'a Toolchain,
    sanitizers: &'a Sanitizers,
    /// Whether each command succeeded. A command runs once, however many tests require it.
    commands: Mutex<HashMap<Vec<OsString>, bool>>,
}

/// What trying one requirement showed.
struct Trial {
    is_met: bool,
    /// Completes "needs …".
    what: String,
}

impl<'a> Requirements<'a> {
    pub fn new(suite: &'a Suite, toolchain: &'a Toolchain, sanitizers: &'a Sanitizers) -> Self {
        Self {
            suite,
            toolchain,
            sanitizers,
            commands: Mutex::default(),
        }
    }

    /// Fails with the cause to skip `test`, which also needs what its builds need.
    pub fn check(&self, test: &Test, builder: &Builder<'_>) -> Result<(), Cause> {
        let builds = self.suite.builds_behind(test.templates());
        let of_builds = builds.into_iter().flat_map(|build| &build.requires);
        for requirement in test.requires.iter().chain(of_builds) {
            let cause = match self.try_out(requirement, &|late| builder.value(late)) {
                Ok(trial) if trial.is_met => continue,
                // A command that a signal has ended says nothing about the machine.
                _ if Interrupted::check().is_err() => StartCause::InterruptedBefore.into(),
                Ok(trial) => StartCause::RequirementUnmet(trial.what).into(),
                Err(error) => StartCause::RequirementUnknown(error.to_string()).into(),
            };
            return Err(cause);
        }
        Ok(())
    }

    fn try_out(&self, requirement: &Requirement, values: Values<'_>) -> Result<Trial, ValueError> {
        Ok(match requirement {
            Requirement::Program(template) => {
                let name = template.text(values)?;
                Trial {
                    is_met: self.find_program(&name).is_some(),
                    what: format!("the program {}", name.display()),
                }
            }
            Requirement::File(template) => {
                let path = template.text(values)?;
                Trial {
                    is_met: self.suite.folder.join(&path).exists(),
                    what: format!("the file {}", path.display()),
                }
            }
            Requirement::Variable(name) => Trial {
                is_met: std::env::var_os(name).is_some_and(|value| !value.is_empty()),
                what: format!("the environment variable {name}"),
            },
            Requirement::Sanitizer(choices) => {
                let names: Vec<String> = choices.iter().map(Sanitizer::to_string).collect();
                let is_asked = choices
                    .iter()
                    .any(|&choice| self.sanitizers.contains(choice));
                Trial {
                    is_met: is_asked || self.sanitizers.is_empty(),
                    what: names.join(" or "),
                }
            }
            Requirement::Compiler(family) => Trial {
                is_met: self.toolchain.cc.family() == Ok(*family),
                what: family.to_string(),
            },
            Requirement::Command(command) => {
                let argv = command.argv(values)?;
                let shown = text::one_line(&text::shell_line(&argv), 120);
                let mut commands = lock(&self.commands);
                let is_met = *commands
                    .entry(argv)
                    .or_insert_with_key(|argv| self.succeeds(argv));
                Trial {
                    is_met,
                    what: format!("`{shown}` to succeed"),
                }
            }
        })
    }

    fn find_program(&self, name: &OsStr) -> Option<PathBuf> {
        which::which_in(name, std::env::var_os("PATH"), &self.suite.folder).ok()
    }

    fn succeeds(&self, argv: &[OsString]) -> bool {
        let Some(program) = argv.first().and_then(|name| self.find_program(name)) else {
            return false;
        };
        let command = duct::cmd(program, &argv[1..])
            .dir(&self.suite.folder)
            .stdin_null()
            .stdout_null()
            .stderr_null();
        helper::run_within(&command, COMMAND_TIMEOUT).is_ok()
    }
}
