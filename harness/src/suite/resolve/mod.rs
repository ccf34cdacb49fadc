//! Checks a suite file and applies its defaults and variables. All mistakes are gathered in one pass.

mod allowance;
mod builds;
mod ctest_entry;
mod test_entries;
mod tool_entries;
mod values;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde_saphyr::Location;

use self::allowance::Allowance;
use super::format::SuiteFile;
use super::load::Source;
use super::spanned::Spanned;
use super::{Suite, Template};
use crate::error::Mistake;
use crate::output::OutputPattern;

struct Resolver<'a> {
    source: &'a Source,
    variables: IndexMap<String, Variable>,
    builds: IndexSet<String>,
    /// Tests that share an anchor share its patterns.
    patterns: RefCell<HashMap<String, OutputPattern>>,
    allowance: Allowance,
    mistakes: RefCell<Vec<Mistake>>,
    /// The suite is refused, and whatever else is wrong with it may only follow from that.
    has_given_up: Cell<bool>,
}

struct Variable {
    words: Arc<[Template]>,
    weight: usize,
}

impl Resolver<'_> {
    fn complain<T>(
        &self,
        at: Location,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Option<T> {
        let (message, mut mistakes) = (message.into(), self.mistakes.borrow_mut());
        // A mistake in the defaults is met once per test.
        let is_known =
            |known: &Mistake| known.line as u64 == at.line().max(1) && known.message == message;
        if self.has_given_up.get() || mistakes.iter().any(is_known) {
            return None;
        }
        self.has_given_up.set(mistakes.len() == Mistake::MOST);
        mistakes.push(match self.has_given_up.get() {
            true => self.source.mistake(at, Mistake::TOO_MANY),
            false => self.source.mistake(at, message).help(help),
        });
        None
    }

    /// `None` once the suite has grown too large.
    fn spend(&self, at: Location, bytes: usize) -> Option<()> {
        self.allowance.spend(bytes);
        if self.allowance.is_exceeded() {
            self.complain::<()>(at, allowance::EXCEEDED, "docs/limits.md lists the limits");
            self.has_given_up.set(true);
        }
        (!self.has_given_up.get()).then_some(())
    }
}

pub fn suite(source: &Source, mut file: SuiteFile) -> Result<Suite, Vec<Mistake>> {
    let builds = file
        .builds
        .iter()
        .map(|build| build.value.name.value.clone())
        .collect();
    let mut resolver = Resolver {
        source,
        variables: IndexMap::new(),
        builds,
        patterns: RefCell::default(),
        allowance: Allowance::default(),
        mistakes: RefCell::default(),
        has_given_up: Cell::new(false),
    };
    for (name, words) in &file.variables {
        resolver.define(name, words);
    }
    let sanitizers = file.sanitizer.as_ref().and_then(|words| {
        let names: Vec<String> = source
            .items(words)
            .into_iter()
            .map(Spanned::into_value)
            .collect();
        let parsed = names.join(",").parse();
        parsed.map_or_else(
            |advice: String| resolver.complain(words.referenced, "invalid `sanitizer`", advice),
            Some,
        )
    });
    let stem = source
        .path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    // First, because the tests may name what is built.
    let builds = resolver.builds(&file.builds);
    let import = file
        .ctest
        .as_ref()
        .and_then(|entry| resolver.ctest(&file, entry));
    let (mut tests, notices) = import
        .map(|import| (import.tests, import.notices))
        .unwrap_or_default();
    resolver.add_tests(&mut file, &mut tests);
    let suite = Suite {
        name: file
            .name
            .as_ref()
            .map_or_else(|| stem.into(), |name| name.value.clone()),
        folder: source.folder.clone(),
        sanitizers,
        suppressions: resolver.rule_paths(file.suppressions.as_ref()),
        builds,
        tests,
        prefers_one_job: file.ctest.is_some(),
        notices,
    };
    let mut mistakes = resolver.mistakes.into_inner();
    mistakes.sort_by_key(|mistake| (mistake.message != Mistake::TOO_MANY, mistake.line));
    if mistakes.is_empty() {
        Ok(suite)
    } else {
        Err(mistakes)
    }
}
