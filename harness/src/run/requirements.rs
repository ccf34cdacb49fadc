//! Whether this machine and this run have what a test requires.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::Mutex;
use std::time::Duration;

use crate::build::Builder;
use crate::sanitizer::Sanitizers;
use crate::suite::{Requirement, Suite, Test, Values};
use crate::sys::sync::lock;
use crate::sys::{Interrupted, helper};
use crate::text;
use crate::toolchain::Toolchain;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Requirements<'a> {
    suite: &'a Suite,
    toolchain: &'a Toolchain,
    sanitizers: &'a Sanitizers,
    commands: Mutex<HashMap<Vec<OsString>, bool>>,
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

    /// The reason to skip `test`. It also needs what its builds need.
    pub fn unmet(&self, test: &Test, builder: &Builder<'_>) -> Option<String> {
        let of_builds = self
            .suite
            .builds_behind(test.templates())
            .into_iter()
            .flat_map(|build| &build.requires);
        let mut all = test.requires.iter().chain(of_builds);
        let reason =
            all.find_map(|requirement| self.check(requirement, &|late| builder.value(late)).err())?;
        Some(if Interrupted::check().is_ok() {
            reason
        } else {
            format!("{Interrupted} before it")
        })
    }

    fn check(&self, requirement: &Requirement, values: Values<'_>) -> Result<(), String> {
        let (is_met, what) = match requirement {
            Requirement::Program(name) => {
                let name = name.text(values)?;
                (
                    which::which_in(&name, std::env::var_os("PATH"), &self.suite.folder).is_ok(),
                    format!("the program {}", name.display()),
                )
            }
            Requirement::File(path) => {
                let path = path.text(values)?;
                (
                    self.suite.folder.join(&path).exists(),
                    format!("the file {}", path.display()),
                )
            }
            Requirement::Variable(name) => (
                std::env::var_os(name).is_some_and(|value| !value.is_empty()),
                format!("the environment variable {name}"),
            ),
            Requirement::Sanitizer(choices) => {
                let names: Vec<_> = choices.iter().map(|sanitizer| sanitizer.name()).collect();
                (
                    self.sanitizers.is_empty()
                        || choices.iter().any(|&one| self.sanitizers.contains(one)),
                    names.join(" or "),
                )
            }
            Requirement::Compiler(family) => (
                self.toolchain.cc.family() == Ok(*family),
                family.to_string(),
            ),
            Requirement::Command(command) => {
                let argv = command.argv(values)?;
                let shown = text::one_line(&text::shell_line(&argv), 120);
                let is_met = *lock(&self.commands)
                    .entry(argv)
                    .or_insert_with_key(|argv| self.succeeds(argv));
                (is_met, format!("`{shown}` to succeed"))
            }
        };
        if is_met {
            Ok(())
        } else {
            Err(format!("needs {what}"))
        }
    }

    fn succeeds(&self, argv: &[OsString]) -> bool {
        let Some(Ok(program)) = argv
            .first()
            .map(|name| which::which_in(name, std::env::var_os("PATH"), &self.suite.folder))
        else {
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
