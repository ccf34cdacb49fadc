//! Reads single values: lists, commands, durations, patterns, paths and requirements.

use std::path::PathBuf;
use std::time::Duration;

use super::Resolver;
use super::variables::Place;
use crate::output::OutputPattern;
use crate::suite::format::{OneOrMany, RequiresEntry, Text, Words};
use crate::suite::spanned::Spanned;
use crate::suite::suite_error::SuiteError;
use crate::suite::{CommandLine, Requirement, parse_duration};
use crate::toolchain::Family;

/// The most that one item of a list takes besides its text, which is when it becomes a pattern.
const ITEM_BYTES: usize = size_of::<OutputPattern>();

impl Resolver<'_> {
    /// The items of a list. A key that is absent has none.
    pub fn items(&mut self, words: Option<&Words>) -> Vec<Text> {
        let Some(words) = words else {
            return Vec::new();
        };
        if self.has_given_up {
            return Vec::new();
        }
        let items = self.source.items(words);
        let bytes = items.iter().map(|item| ITEM_BYTES + item.value.len()).sum();
        if self.can_afford(words.referenced, bytes) {
            items
        } else {
            Vec::new()
        }
    }

    /// Reads each item of a list with `read`, and leaves out those that it refuses.
    pub fn each_item<T>(
        &mut self,
        words: Option<&Words>,
        read: impl Fn(&mut Self, &Text) -> Option<T>,
    ) -> Vec<T> {
        let items = self.items(words);
        items.iter().filter_map(|item| read(self, item)).collect()
    }

    /// The items of a list as they are written, in which `${` has no meaning.
    pub fn strings(&mut self, words: Option<&Words>) -> Vec<String> {
        let items = self.items(words);
        items.into_iter().map(Spanned::into_value).collect()
    }

    /// A list is the command's words, and a single value is a line for the shell.
    pub fn command(&mut self, words: &Words, place: Place) -> Option<CommandLine> {
        let items = self.source.items(words);
        let program = items.first().map_or("", |first| &first.value);
        if program.trim().is_empty() {
            return self.refuse(words.referenced, SuiteError::EmptyCommand);
        }
        let mut templates = self.templates(Some(words), place);
        match words.value {
            OneOrMany::Many(_) => Some(CommandLine::Words(templates)),
            OneOrMany::One(_) | OneOrMany::OneTyped => templates.pop().map(CommandLine::Shell),
        }
    }

    /// The duration that a key gives, or `default` if the key is absent or has a mistake.
    pub fn duration_or(&mut self, text: Option<&Text>, default: Duration) -> Duration {
        let Some(text) = text else {
            return default;
        };
        match parse_duration(&text.value) {
            Ok(duration) => duration,
            Err(error) => {
                self.report(
                    text.referenced,
                    SuiteError::Duration(text.value.clone(), error),
                );
                default
            }
        }
    }

    pub fn pattern(&mut self, text: &Text) -> Option<OutputPattern> {
        if text.value.is_empty() {
            return self.refuse(text.referenced, SuiteError::EmptyPattern);
        }
        // A pattern's size is known only once it is compiled, so this checks the ones before it.
        if !self.can_afford(text.referenced, 0) {
            return None;
        }
        if let Some(known) = self.patterns.get(&text.value) {
            return Some(known.clone());
        }
        let compiled = OutputPattern::new(&text.value).map_err(SuiteError::Pattern);
        let pattern = self.accept(text.referenced, compiled)?;
        self.allowance.spend_on_pattern(pattern.memory_usage());
        self.patterns.insert(text.value.clone(), pattern.clone());
        Some(pattern)
    }

    pub fn patterns(&mut self, words: Option<&Words>) -> Vec<OutputPattern> {
        self.each_item(words, Self::pattern)
    }

    /// A path that must exist when the suite is read.
    pub fn existing_path(&mut self, text: &Text) -> Option<PathBuf> {
        let path = self.source.folder.join(self.early_text(text)?);
        if !path.exists() {
            return self.refuse(text.referenced, SuiteError::MissingPath(path));
        }
        Some(path)
    }

    pub fn rule_paths(&mut self, words: Option<&Words>) -> Vec<PathBuf> {
        self.each_item(words, Self::existing_path)
    }

    /// The requirements in the order in which they are checked, with the command last.
    pub fn requirements(&mut self, entry: Option<&RequiresEntry>) -> Vec<Requirement> {
        let mut requirements = Vec::new();
        let Some(entry) = entry else {
            return requirements;
        };
        if let Some(words) = &entry.sanitizer {
            requirements.push(self.sanitizer_requirement(words));
        }
        if let Some(name) = &entry.compiler
            && let Some(family) = self.compiler(name)
        {
            requirements.push(Requirement::Compiler(family));
        }
        for name in self.strings(entry.env.as_ref()) {
            requirements.push(Requirement::Variable(name));
        }
        for program in self.templates(entry.programs.as_ref(), Place::Early) {
            requirements.push(Requirement::Program(program));
        }
        for file in self.templates(entry.files.as_ref(), Place::Early) {
            requirements.push(Requirement::File(file));
        }
        if let Some(words) = &entry.command
            && let Some(command) = self.command(words, Place::Early)
        {
            requirements.push(Requirement::Command(command));
        }
        requirements
    }

    fn sanitizer_requirement(&mut self, words: &Words) -> Requirement {
        let mut sanitizers = Vec::new();
        for name in self.source.items(words) {
            match name.value.parse() {
                Ok(sanitizer) => sanitizers.push(sanitizer),
                Err(error) => self.report(name.referenced, SuiteError::Sanitizer(error)),
            }
        }
        Requirement::Sanitizer(sanitizers)
    }

    fn compiler(&mut self, name: &Text) -> Option<Family> {
        match name.value.as_str() {
            "gcc" => Some(Family::Gcc),
            "clang" => Some(Family::Clang),
            other => self.refuse(name.referenced, SuiteError::Compiler(other.into())),
        }
    }
}
