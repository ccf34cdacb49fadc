//! Single values: templates, durations, patterns, paths and requirements.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::{Resolver, Variable};
use crate::output::OutputPattern;
use crate::suite::format::{OneOrMany, RequiresEntry, Text, Words};
use crate::suite::spanned::Spanned;
use crate::suite::template::{Complaint, Part};
use crate::suite::{CommandLine, Late, Requirement, Template, parse_duration};
use crate::text;
use crate::toolchain::Family;

const MAX_VARIABLE_BYTES: usize = 100_000;
/// Expanding one is recursive.
const MAX_VARIABLE_DEPTH: usize = 256;

/// Where a template stands, which decides the variables that it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Definition,
    /// Needed before anything is built.
    Early,
    Build,
    BuildCommand,
    Test,
    Attacher,
}

impl Place {
    fn allows(self, late: &Late) -> bool {
        match late {
            _ if self == Self::Definition => true,
            Late::Pid => self == Self::Attacher,
            Late::Output => self == Self::BuildCommand,
            Late::TestDir => matches!(self, Self::Test | Self::Attacher),
            Late::Build(_) => self != Self::Early,
            _ => true,
        }
    }
}

impl Resolver<'_> {
    pub fn define(&mut self, name: &str, words: &Words) {
        let is_taken = name == "suite_dir"
            || Late::NAMED.iter().any(|(taken, _)| *taken == name)
            || name.contains('.');
        if is_taken {
            self.complain::<()>(
                words.referenced,
                format!("`{name}` cannot be a variable's name"),
                "it is built in, or holds a dot",
            );
        }
        let mut templates = self.templates(Some(words), Place::Definition);
        if templates.iter().map(Template::size).sum::<usize>() > MAX_VARIABLE_BYTES {
            self.complain::<()>(
                words.referenced,
                format!("`{name}` is larger than the limit"),
                "a variable holds at most 100,000 bytes",
            );
            templates.clear();
        }
        if templates
            .iter()
            .any(|template| template.depth() > MAX_VARIABLE_DEPTH)
        {
            let message = format!(
                "`{name}` is nested deeper than the limit of {MAX_VARIABLE_DEPTH} variables"
            );
            self.complain::<()>(words.referenced, message, "write some of them out");
            templates.clear();
        }
        let weight = templates.iter().map(Template::weight).sum();
        self.variables.insert(
            name.into(),
            Variable {
                words: templates.into(),
                weight,
            },
        );
    }

    fn variable(&self, name: &str) -> Result<Part, Complaint> {
        if let Some(variable) = self.variables.get(name) {
            self.allowance.spend(variable.weight);
            return Ok(Part::Words(variable.words.clone()));
        }
        if name == "suite_dir" {
            return Ok(Part::Words([Template::literal(&self.source.folder)].into()));
        }
        if let Some(rest) = name.strip_prefix("env.") {
            let (name, default) = rest
                .split_once(":-")
                .map_or((rest, None), |(name, default)| (name, Some(default.into())));
            return Ok(Part::Late(Late::Env {
                name: name.into(),
                default,
            }));
        }
        if let Some(build) = name
            .strip_prefix("build.")
            .and_then(|build| self.builds.get(build))
        {
            return Ok(Part::Late(Late::Build(build.clone())));
        }
        if let Some((_, late)) = Late::NAMED.into_iter().find(|(known, _)| *known == name) {
            return Ok(Part::Late(late));
        }
        let builds = self.builds.iter().map(|build| format!("build.{build}"));
        let names = (self.variables.keys().cloned())
            .chain(Late::NAMED.map(|(name, _)| name.into()))
            .chain(builds)
            .chain(["suite_dir".into()]);
        let help = if name.chars().any(|c| c.is_lowercase()) {
            text::suggest(name, &names.collect::<Vec<_>>())
        } else {
            format!(
                "write `${{env.{name}}}` for the environment, or `$${{{name}}}` to leave it to the shell"
            )
        };
        Err((format!("unknown variable `${{{name}}}`"), help))
    }

    pub fn template(&self, text: &Text, place: Place) -> Option<Template> {
        self.spend(text.referenced, text.value.len())?;
        let parsed = Template::parse(&text.value, |name| self.variable(name));
        // Before anything walks through the variables.
        self.spend(
            text.referenced,
            size_of::<Part>() * (1 + 2 * text.value.matches("${").count()),
        )?;
        match parsed {
            Err((message, help)) => self.complain(text.referenced, message, help),
            Ok(template) if template.late_variables().iter().all(|late| place.allows(late)) => Some(template),
            Ok(_) => self.complain(
                text.referenced,
                "a variable in this text has no value here",
                "`${pid}` is for an attacher, `${output}` for a build's command, `${test_dir}` and `${build.…}` for what a test runs",
            ),
        }
    }

    pub fn items(&self, words: Option<&Words>) -> Vec<Text> {
        let Some(words) = words.filter(|_| !self.has_given_up.get()) else {
            return Vec::new();
        };
        let items = self.source.items(words);
        let bytes = items
            .iter()
            .map(|item| size_of::<OutputPattern>() + item.value.len())
            .sum();
        self.spend(words.referenced, bytes)
            .map_or_else(Vec::new, |()| items)
    }

    pub fn strings(&self, words: Option<&Words>) -> Vec<String> {
        self.items(words)
            .into_iter()
            .map(Spanned::into_value)
            .collect()
    }

    pub fn templates(&self, words: Option<&Words>, place: Place) -> Vec<Template> {
        self.items(words)
            .iter()
            .filter_map(|text| self.template(text, place))
            .collect()
    }

    pub fn command(&self, words: &Words, place: Place) -> Option<CommandLine> {
        if self
            .source
            .items(words)
            .first()
            .is_none_or(|first| first.value.trim().is_empty())
        {
            return self.complain(
                words.referenced,
                "this command is empty",
                "give a list of words, or one string for the shell",
            );
        }
        let mut templates = self.templates(Some(words), place);
        match words.value {
            OneOrMany::Many(_) => Some(CommandLine::Words(templates)),
            OneOrMany::One(_) | OneOrMany::OneTyped => templates.pop().map(CommandLine::Shell),
        }
    }

    pub fn duration(&self, text: &Text) -> Option<Duration> {
        let invalid = |advice| {
            self.complain(
                text.referenced,
                format!("`{}` is not a duration", text.value),
                advice,
            )
        };
        parse_duration(&text.value).map_or_else(invalid, Some)
    }

    pub fn pattern(&self, text: &Text) -> Option<OutputPattern> {
        if text.value.is_empty() {
            return self.complain(
                text.referenced,
                "this pattern is empty, so it matches everything",
                "write a regular expression",
            );
        }
        self.spend(text.referenced, 0)?;
        if let Some(known) = self.patterns.borrow().get(&text.value) {
            return Some(known.clone());
        }
        let help = "put `\\` before any of ( ) [ ] { } + * ? that is meant literally";
        let invalid = |cause| {
            self.complain(
                text.referenced,
                format!("invalid regular expression: {cause}"),
                help,
            )
        };
        let pattern = OutputPattern::new(&text.value).map_or_else(invalid, Some)?;
        self.allowance.spend_on_pattern(pattern.memory_usage());
        self.patterns
            .borrow_mut()
            .insert(text.value.clone(), pattern.clone());
        Some(pattern)
    }

    pub fn patterns(&self, words: Option<&Words>) -> Vec<OutputPattern> {
        self.items(words)
            .iter()
            .filter_map(|text| self.pattern(text))
            .collect()
    }

    /// Text that is needed while the suite is read.
    pub fn early_text(&self, text: &Text) -> Option<OsString> {
        let from_environment = |late: &Late| {
            late.environment_value()
                .unwrap_or(Err(crate::suite::ValueError::NotKnownYet))
        };
        let value = self.template(text, Place::Early)?.text(&from_environment);
        value.map_or_else(
            |cause| {
                self.complain(
                    text.referenced,
                    "this value cannot be worked out",
                    cause.to_string(),
                )
            },
            Some,
        )
    }

    pub fn existing_path(&self, text: &Text) -> Option<PathBuf> {
        let path = self.source.folder.join(self.early_text(text)?);
        if path.exists() {
            return Some(path);
        }
        let message = format!("{} does not exist", path.display());
        self.complain(
            text.referenced,
            message,
            "paths are relative to the suite file",
        )
    }

    pub fn rule_paths(&self, words: Option<&Words>) -> Vec<PathBuf> {
        self.items(words)
            .iter()
            .filter_map(|text| self.existing_path(text))
            .collect()
    }

    pub fn requirements(&self, entry: Option<&RequiresEntry>) -> Vec<Requirement> {
        let Some(entry) = entry else {
            return Vec::new();
        };
        let sanitizers = entry.sanitizer.as_ref().map(|words| {
            let parse = |name: &Text| {
                name.value.parse().map_or_else(
                    |advice: String| self.complain(name.referenced, "invalid `sanitizer`", advice),
                    Some,
                )
            };
            Requirement::Sanitizer(self.source.items(words).iter().filter_map(parse).collect())
        });
        let compiler = entry.compiler.as_ref().and_then(|name| match &*name.value {
            "gcc" => Some(Requirement::Compiler(Family::Gcc)),
            "clang" => Some(Requirement::Compiler(Family::Clang)),
            other => self.complain(
                name.referenced,
                format!("unknown compiler `{other}`"),
                "say `gcc` or `clang`",
            ),
        });
        let command = entry
            .command
            .as_ref()
            .and_then(|words| self.command(words, Place::Early))
            .map(Requirement::Command);
        (sanitizers.into_iter().chain(compiler))
            .chain(
                self.strings(entry.env.as_ref())
                    .into_iter()
                    .map(Requirement::Variable),
            )
            .chain(
                self.templates(entry.programs.as_ref(), Place::Early)
                    .into_iter()
                    .map(Requirement::Program),
            )
            .chain(
                self.templates(entry.files.as_ref(), Place::Early)
                    .into_iter()
                    .map(Requirement::File),
            )
            .chain(command)
            .collect()
    }
}
