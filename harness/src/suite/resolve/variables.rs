//! Defines the suite's own variables, and reads the texts that use variables.

use std::ffi::OsString;
use std::sync::Arc;

use super::Resolver;
use crate::suite::format::{Text, Words};
use crate::suite::suite_error::SuiteError;
use crate::suite::template::Part;
use crate::suite::{Late, Template, ValueError};
use crate::text;

const SUITE_DIR: &str = "suite_dir";
const MAX_VARIABLE_BYTES: usize = 100_000;
/// Expanding a variable is recursive, so this bounds the stack.
const MAX_VARIABLE_DEPTH: usize = 256;

/// One of the suite's own variables.
pub struct Variable {
    words: Arc<[Template]>,
    /// What each use of it counts against the allowance.
    weight: usize,
}

/// Where a template stands, which decides the variables that it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// A variable's value may use anything, because it is checked wherever it is used.
    Definition,
    /// The text is needed before anything is built.
    Early,
    Build,
    BuildCommand,
    Test,
    Attacher,
}

impl Place {
    fn allows(self, late: &Late) -> bool {
        if self == Self::Definition {
            return true;
        }
        match late {
            Late::Pid => self == Self::Attacher,
            Late::Output => self == Self::BuildCommand,
            Late::TestDir => matches!(self, Self::Test | Self::Attacher),
            Late::Build(_) => self != Self::Early,
            _ => true,
        }
    }
}

impl Resolver<'_> {
    /// Defines a variable. One that is past a limit is left empty, so that its uses cost nothing.
    pub fn define(&mut self, name: &str, words: &Words) {
        let location = words.referenced;
        if name == SUITE_DIR || Late::named(name).is_some() || name.contains('.') {
            self.report(location, SuiteError::ReservedName(name.into()));
        }
        let mut templates = self.templates(Some(words), Place::Definition);
        if let Err(error) = check_limits(name, &templates) {
            self.report(location, error);
            templates.clear();
        }
        let variable = Variable {
            weight: templates.iter().map(Template::weight).sum(),
            words: templates.into(),
        };
        self.variables.insert(name.into(), variable);
    }

    pub fn template(&mut self, text: &Text, place: Place) -> Option<Template> {
        let location = text.referenced;
        if !self.can_afford(location, text.value.len()) {
            return None;
        }
        let parsed = Template::parse(&text.value, |name| self.look_up(name));
        // The variables have been counted by now, and must be affordable before they are walked.
        let most_parts = 1 + 2 * text.value.matches("${").count();
        if !self.can_afford(location, most_parts * size_of::<Part>()) {
            return None;
        }
        let template = self.accept(location, parsed)?;
        let used = template.late_variables();
        if !used.into_iter().all(|late| place.allows(late)) {
            return self.refuse(location, SuiteError::MisplacedVariable);
        }
        Some(template)
    }

    pub fn templates(&mut self, words: Option<&Words>, place: Place) -> Vec<Template> {
        self.each_item(words, |resolver, text| resolver.template(text, place))
    }

    /// Expands a text that is needed while the suite is read.
    pub fn early_text(&mut self, text: &Text) -> Option<OsString> {
        let expanded = self.template(text, Place::Early)?.text(&early_value);
        self.accept(text.referenced, expanded.map_err(SuiteError::NoValue))
    }

    /// What `${name}` stands for.
    fn look_up(&mut self, name: &str) -> Result<Part, SuiteError> {
        if let Some(variable) = self.variables.get(name) {
            self.allowance.spend_on_text(variable.weight);
            return Ok(Part::Words(Arc::clone(&variable.words)));
        }
        if name == SUITE_DIR {
            return Ok(Part::Words([Template::literal(&self.source.folder)].into()));
        }
        if let Some(reference) = name.strip_prefix("env.") {
            return Ok(Part::Late(environment_variable(reference)));
        }
        if let Some(build) = name.strip_prefix("build.")
            && self.build_names.contains(build)
        {
            return Ok(Part::Late(Late::Build(build.into())));
        }
        match Late::named(name) {
            Some(late) => Ok(Part::Late(late)),
            None => Err(self.unknown_variable(name)),
        }
    }

    fn unknown_variable(&self, name: &str) -> SuiteError {
        // A name in capitals, such as `HOME`, is most likely meant for the shell.
        if !name.contains(char::is_lowercase) {
            return SuiteError::ShellVariable(name.into());
        }
        let mut known: Vec<String> = self.variables.keys().cloned().collect();
        known.extend(Late::NAMED.map(|(late, _)| late.to_owned()));
        for build in &self.build_names {
            known.push(format!("build.{build}"));
        }
        known.push(SUITE_DIR.into());
        SuiteError::UnknownVariable {
            name: name.into(),
            suggestion: text::suggest(name, &known),
        }
    }
}

fn check_limits(name: &str, value: &[Template]) -> Result<(), SuiteError> {
    if value.iter().map(Template::size).sum::<usize>() > MAX_VARIABLE_BYTES {
        return Err(SuiteError::VariableTooLarge(name.into()));
    }
    if value.iter().any(|word| word.depth() > MAX_VARIABLE_DEPTH) {
        return Err(SuiteError::VariableTooDeep {
            name: name.into(),
            limit: MAX_VARIABLE_DEPTH,
        });
    }
    Ok(())
}

/// Reads `NAME` or `NAME:-default`.
fn environment_variable(reference: &str) -> Late {
    match reference.split_once(":-") {
        Some((name, default)) => Late::Env {
            name: name.into(),
            default: Some(default.into()),
        },
        None => Late::Env {
            name: reference.into(),
            default: None,
        },
    }
}

fn early_value(late: &Late) -> Result<Vec<OsString>, ValueError> {
    late.environment_value()
        .unwrap_or(Err(ValueError::NotKnownYet))
}
