//! Checks a suite file, and applies its defaults and variables.
//!
//! All mistakes are gathered in one pass. A method that meets one records it, and returns `None` or
//! leaves the item out, so that its caller can go on.

mod allowance;
mod builds;
mod ctest_entry;
mod test_entries;
mod test_keys;
mod tool_entries;
mod values;
mod variables;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde_saphyr::Location;

use self::allowance::Allowance;
use self::variables::Variable;
use super::ctest::Import;
use super::format::{SuiteFile, Words};
use super::source::Source;
use super::spanned::Spanned;
use super::suite_error::SuiteError;
use super::{DisabledTests, Suite};
use crate::error::{Advice, Mistake};
use crate::output::OutputPattern;
use crate::sanitizer::Sanitizers;

/// The suite that `file` describes, or its mistakes in the order of their lines.
pub fn suite(
    source: &Source,
    file: SuiteFile,
    disabled_tests: DisabledTests,
) -> Result<Suite, Vec<Mistake>> {
    let mut resolver = Resolver::new(source, &file);
    let suite = resolver.suite(file, disabled_tests);
    let mut mistakes = resolver.mistakes;
    if mistakes.is_empty() {
        return Ok(suite);
    }
    mistakes.sort_by_key(|mistake| (mistake.message != Mistake::TOO_MANY, mistake.line));
    Err(mistakes)
}

/// What is known of a suite so far. Each file in this folder adds the methods for one part of it.
struct Resolver<'a> {
    source: &'a Source,
    variables: IndexMap<String, Variable>,
    build_names: IndexSet<String>,
    /// Each pattern is compiled once, since tests that share an anchor share its patterns.
    patterns: HashMap<String, OutputPattern>,
    allowance: Allowance,
    mistakes: Vec<Mistake>,
    /// The suite is refused, and whatever else is wrong with it may only follow from that.
    has_given_up: bool,
}

impl<'a> Resolver<'a> {
    fn new(source: &'a Source, file: &SuiteFile) -> Self {
        let builds = file.builds.iter();
        Self {
            source,
            variables: IndexMap::new(),
            build_names: builds.map(|build| build.value.name.value.clone()).collect(),
            patterns: HashMap::new(),
            allowance: Allowance::default(),
            mistakes: Vec::new(),
            has_given_up: false,
        }
    }

    fn suite(&mut self, mut file: SuiteFile, disabled_tests: DisabledTests) -> Suite {
        for (name, words) in &file.variables {
            self.define(name, words);
        }
        let sanitizers = self.sanitizers(file.sanitizer.as_ref());
        let builds = self.builds(&file.builds);
        let Import { mut tests, notices } = self.ctest(&file, disabled_tests).unwrap_or_default();
        self.add_tests(&mut file, &mut tests);
        Suite {
            name: self.name(&file),
            folder: self.source.folder.clone(),
            sanitizers,
            suppressions: self.rule_paths(file.suppressions.as_ref()),
            builds,
            tests,
            prefers_one_job: file.ctest.is_some(),
            notices,
        }
    }

    /// A suite without a `name` is named after its file.
    fn name(&self, file: &SuiteFile) -> String {
        if let Some(name) = &file.name {
            return name.value.clone();
        }
        let stem = self.source.path.file_stem().unwrap_or_default();
        stem.to_string_lossy().into_owned()
    }

    fn sanitizers(&mut self, words: Option<&Words>) -> Option<Sanitizers> {
        let words = words?;
        let items = self.source.items(words);
        let names: Vec<String> = items.into_iter().map(Spanned::into_value).collect();
        let parsed = names.join(",").parse().map_err(SuiteError::Sanitizer);
        self.accept(words.referenced, parsed)
    }

    /// Records a mistake.
    fn report(&mut self, location: Location, error: SuiteError) {
        if self.has_given_up {
            return;
        }
        // A mistake in the defaults is met once per test.
        let message = error.to_string();
        let line = location.line().max(1);
        let is_same = |known: &Mistake| known.line as u64 == line && known.message == message;
        if self.mistakes.iter().any(is_same) {
            return;
        }
        let mistake = if self.mistakes.len() == Mistake::MOST {
            self.has_given_up = true;
            self.source.mistake(location, Mistake::TOO_MANY)
        } else {
            self.source.mistake(location, message).help(error.help())
        };
        self.mistakes.push(mistake);
    }

    /// Records a mistake in place of a value.
    fn refuse<T>(&mut self, location: Location, error: SuiteError) -> Option<T> {
        self.report(location, error);
        None
    }

    /// Gives the value, or records the mistake.
    fn accept<T>(&mut self, location: Location, result: Result<T, SuiteError>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => self.refuse(location, error),
        }
    }

    /// Counts `bytes` against the allowance, and says whether resolving may go on.
    fn can_afford(&mut self, location: Location, bytes: usize) -> bool {
        self.allowance.spend_on_text(bytes);
        if self.allowance.is_exceeded() {
            self.report(location, SuiteError::TooLarge);
            self.has_given_up = true;
        }
        !self.has_given_up
    }
}
