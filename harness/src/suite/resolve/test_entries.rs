//! Reads the `tests` list, and the `defaults` that lie under each of its entries.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_saphyr::Location;

use super::Resolver;
use super::variables::Place;
use crate::suite::Test;
use crate::suite::format::{SuiteFile, TestEntry};
use crate::suite::spanned::Spanned;
use crate::suite::suite_error::SuiteError;
use crate::text;

type Entry = Spanned<TestEntry>;

impl Resolver<'_> {
    /// Applies what the suite says for all of its tests.
    pub fn apply_defaults(&mut self, file: &SuiteFile, test: &mut Test) {
        test.leak_check = file.leak_check.unwrap_or(true);
        let Some(defaults) = &file.defaults else {
            return;
        };
        let entry = &defaults.value;
        if entry.name.is_some()
            || entry.command.is_some()
            || entry.depends_on.is_some()
            || entry.tool.is_some()
            || entry.attach.is_some()
        {
            self.report(defaults.referenced, SuiteError::KeyWithoutDefault);
        }
        self.apply(entry, test);
    }

    /// Moves the file's own tests into `tests`, below those from its CTest tree.
    pub fn add_tests(&mut self, file: &mut SuiteFile, tests: &mut Vec<Test>) {
        let spent_before = self.allowance.spent_on_text();
        let mut base = Test::blank();
        self.apply_defaults(file, &mut base);
        let base_bytes = self.allowance.spent_on_text() - spent_before;

        let list = file.tests.take();
        let list_location = list.as_ref().map(|list| list.referenced);
        let entries = list.map(Spanned::into_value).unwrap_or_default();
        for entry in entries.iter().chain(&file.defaults) {
            if let Some(pattern) = &entry.value.pattern {
                self.report(pattern.referenced, SuiteError::MatchOutsideOverride);
            }
            if let Some(disabled) = &entry.value.disabled {
                self.report(disabled.referenced, SuiteError::DisabledOutsideOverride);
            }
        }
        if entries.is_empty() && file.ctest.is_none() {
            let location = list_location.unwrap_or(Location::UNKNOWN);
            self.report(location, SuiteError::NoTests);
        }
        let from_tree = tests.iter().map(|test| test.name.as_str()).collect();
        self.check_names(&entries, &from_tree);
        self.check_dependencies(&entries, from_tree);

        tests.reserve_exact(entries.len());
        // Each entry is freed as its test is made, so that a large suite is not held twice.
        for entry in entries {
            if !self.can_afford(entry.referenced, base_bytes) {
                break;
            }
            if let Some(test) = self.test(&entry, &base) {
                tests.push(test);
            }
        }
    }

    fn check_names(&mut self, entries: &[Entry], from_tree: &IndexSet<&str>) {
        let mut lines = HashMap::new();
        for entry in entries {
            let Some(written) = &entry.value.name else {
                continue;
            };
            let name = written.value.as_str();
            let location = written.referenced;
            if from_tree.contains(name) {
                self.report(location, SuiteError::NameTakenByTree(name.into()));
            }
            if let Some(other_line) = lines.insert(name, location.line()) {
                let error = SuiteError::DuplicateTest {
                    name: name.into(),
                    other_line,
                };
                self.report(location, error);
            }
        }
    }

    /// A test may depend only on those above it, which rules out cycles.
    fn check_dependencies<'a>(&mut self, entries: &'a [Entry], mut above: IndexSet<&'a str>) {
        for entry in entries {
            for dependency in self.items(entry.value.depends_on.as_ref()) {
                // A suggestion compares every name, which is too slow to do for nothing.
                if self.has_given_up {
                    return;
                }
                if !above.contains(dependency.value.as_str()) {
                    let error = SuiteError::DependencyNotAbove {
                        name: dependency.value.clone(),
                        suggestion: text::suggest(&dependency.value, &Vec::from_iter(&above)),
                    };
                    self.report(dependency.referenced, error);
                }
            }
            if let Some(name) = &entry.value.name {
                above.insert(&name.value);
            }
        }
    }

    /// The test that `entry` describes. `base` holds the defaults.
    fn test(&mut self, entry: &Entry, base: &Test) -> Option<Test> {
        let keys = &entry.value;
        let mut test = base.clone();
        self.apply(keys, &mut test);
        let name = match &keys.name {
            Some(name) if !name.value.trim().is_empty() => name,
            _ => return self.refuse(entry.referenced, SuiteError::NoName),
        };
        test.name = name.value.clone();

        if let Some(tool) = &keys.tool {
            if keys.command.is_some() || keys.attach.is_some() {
                return self.refuse(tool.referenced, SuiteError::ToolWithCommand);
            }
            return self.hosted(&tool.value, test);
        }
        let Some(command) = &keys.command else {
            return self.refuse(name.referenced, SuiteError::NoCommand(test.name));
        };
        test.command = self.command(command, Place::Test)?;
        if let Some(attach) = &keys.attach {
            test.attach = self.attach(attach);
            if test.attach.is_some() {
                test.max_growth = self.max_growth(attach.value.max_growth.as_ref(), &test);
            }
        }
        Some(test)
    }
}
