//! Checks a suite file and applies its defaults and variables. All mistakes are gathered in one pass.

mod builds;
mod ctest_entry;
mod test_entries;
mod tool_entries;
mod values;

use std::cell::RefCell;

use indexmap::IndexMap;
use serde_saphyr::Location;

use super::format::SuiteFile;
use super::load::Source;
use super::{Suite, Template};
use crate::error::Mistake;

struct Resolver<'a> {
    source: &'a Source,
    variables: IndexMap<String, Vec<Template>>,
    /// The builds that may be named so far.
    builds: Vec<String>,
    mistakes: RefCell<Vec<Mistake>>,
}

impl Resolver<'_> {
    fn complain<T>(&self, at: Location, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        let mistake = self.source.mistake(at, message).help(help);
        let mut mistakes = self.mistakes.borrow_mut();
        // A mistake in the defaults is met once per test.
        if !mistakes.iter().any(|known| known.line == mistake.line && known.message == mistake.message) {
            mistakes.push(mistake);
        }
        None
    }
}

pub fn suite(source: &Source, file: &SuiteFile) -> Result<Suite, Vec<Mistake>> {
    let builds = file.builds.iter().map(|build| build.value.name.value.clone()).collect();
    let mut resolver = Resolver { source, variables: IndexMap::new(), builds, mistakes: RefCell::default() };
    for (name, words) in &file.variables {
        resolver.define(name, words);
    }
    let sanitizers = file.sanitizer.as_ref().and_then(|words| {
        let names: Vec<String> = source.items(words).into_iter().map(|name| name.value).collect();
        let parsed = names.join(",").parse();
        parsed.map_or_else(|advice: String| resolver.complain(words.referenced, "invalid `sanitizer`", advice), Some)
    });
    let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
    // First, because the tests may name what is built.
    let builds = resolver.builds(&file.builds);
    let import = file.ctest.as_ref().and_then(|entry| resolver.ctest(file, entry));
    let (mut tests, notices) = import.map(|import| (import.tests, import.notices)).unwrap_or_default();
    tests.extend(resolver.tests(file, &tests));
    let suite = Suite {
        name: file.name.as_ref().map_or_else(|| stem.into(), |name| name.value.clone()),
        folder: source.folder.clone(),
        sanitizers,
        suppressions: resolver.rule_paths(file.suppressions.as_ref()),
        builds,
        tests,
        prefers_one_job: file.ctest.is_some(),
        notices,
    };
    let mut mistakes = resolver.mistakes.into_inner();
    mistakes.sort_by_key(|mistake| mistake.line);
    if mistakes.is_empty() { Ok(suite) } else { Err(mistakes) }
}
